"""Turns another tool's recording into a redacted cassette."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..cassette.ids import ExchangeIds
from ..cassette.model import Cassette, Closing, Exchange
from ..errors import CassetteError
from ..passing import is_http_url
from ..redaction.redactor import Redactor
from ..text import first_few, plural
from .draft import Draft
from .filtered import marks_left, with_marks_filled, with_our_placeholders
from .formats import read_draft

_STEPS_NAMED = 8


def import_cassette(
    path: Path,
    environment: Mapping[str, str],
    patterns: Sequence[re.Pattern[str]] = (),
    *,
    warn: Callable[[str], None] | None = None,
    fills: Mapping[str, str] | None = None,
) -> Cassette:
    """Read a recording.

    `warn` is told what the source lacks. `fills` has the values for marks such as `<API_BASE>` in
    its URLs.
    """
    draft = read_draft(path)
    if not draft.exchanges:
        raise CassetteError(f"cannot import {path}: it holds no HTTP exchange")
    # A redactor remembers secrets, and one file's must not change another's cassette.
    redactor = Redactor(environment, patterns)
    filled = [_with_marks_replaced(exchange, fills or {}) for exchange in draft.exchanges]
    exchanges = _with_ids(_redacted(filled, redactor))
    if warn:
        for warning in _warnings(draft, exchanges):
            warn(warning)
    routes = {name: redactor.url(url) for name, url in draft.header.routes.items()}
    ends = [exchange.end for exchange in exchanges if exchange.end is not None]
    duration = max(ends) if len(ends) == len(exchanges) else None
    closing = None if draft.partial else Closing(None, duration, redactor.secrets.variables_seen)
    return Cassette(replace(draft.header, routes=routes), exchanges, closing=closing)


def _with_marks_replaced(exchange: Exchange, fills: Mapping[str, str]) -> Exchange:
    request = with_marks_filled(exchange.request, fills)
    if not is_http_url(request.url) and request.url != exchange.request.url:
        raise CassetteError("a value of --fill leaves a request without a valid http or https URL")
    return replace(exchange, request=with_our_placeholders(request))


def _redacted(exchanges: list[Exchange], redactor: Redactor) -> list[Exchange]:
    once = [redactor.exchange(exchange) for exchange in exchanges]
    redactor.forget_work()  # A secret learned late must leave the earlier exchanges too.
    return [redactor.exchange(exchange) for exchange in once]


def _with_ids(exchanges: list[Exchange]) -> tuple[Exchange, ...]:
    """Keep the source's IDs if each exchange has one of its own. Otherwise make new ones."""
    if len({exchange.id for exchange in exchanges} - {""}) == len(exchanges):
        return tuple(exchanges)
    ids = ExchangeIds()
    return tuple(replace(e, id=ids.next(e.request.method, e.request.url)) for e in exchanges)


def _warnings(draft: Draft, exchanges: tuple[Exchange, ...]) -> Iterator[str]:
    step_of = {id(exchange): step for step, exchange in enumerate(draft.exchanges, 1)}
    flaws: dict[str, list[int]] = {}
    for exchange, flaw in draft.flaws:
        flaws.setdefault(flaw, []).append(step_of[id(exchange)])
    for step, exchange in enumerate(exchanges, 1):
        for mark in dict.fromkeys(marks_left(exchange.request.url)):
            flaw = f"the URL holds the source's <{mark}>. To replay it, add --fill {mark}=VALUE"
            flaws.setdefault(flaw, []).append(step)
    for flaw, steps in flaws.items():
        noun = "step" if len(steps) == 1 else "steps"
        yield f"{noun} {first_few(steps, _STEPS_NAMED)}: {flaw}"
    for reason, count in draft.skipped.items():
        yield f"left out {plural(count, 'item')}: {reason}"
    yield from draft.notes
