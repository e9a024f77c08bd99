"""Find the names and patterns in the settings that miss a cassette's calls by a slip."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from ..traffic.cassette.model import Cassette
from ..traffic.cassette.texts import all_texts
from ..traffic.errors import LimitError
from ..traffic.redaction.patterns import any_pattern_matches
from ..traffic.user_names import is_slip
from ..traffic.user_patterns import other_readings
from .model import Settings


def slips_in(settings: Settings, recorded: Cassette) -> Iterator[str]:
    """Tell of all that shows in a new recording."""
    yield from _missed_by_redaction(settings, recorded)
    yield from misspelled_addresses(settings, recorded)
    if slip := misspelled_header(settings, recorded):
        yield slip


def misspelled_header(settings: Settings, cassette: Cassette) -> str | None:
    """Say why a header that has to match was not compared, if so."""
    if not settings.match_headers:
        return None
    sent = {name for exchange in cassette.exchanges for name, _ in exchange.request.headers}
    for name in settings.match_headers:
        if meant := _meant(name.lower(), sent):
            return f"match_headers names {name}, which no request has. Did you mean {meant}?"
    return None


def misspelled_addresses(settings: Settings, cassette: Cassette) -> Iterator[str]:
    """Tell of each rule and passed host that misses a recorded call by a slip."""
    if not settings.ignore and not settings.passed:
        return
    urls = {exchange.request.url.partition("?")[0] for exchange in cassette.exchanges}
    hosts = {urlsplit(url).hostname or "" for url in urls}
    for entry in settings.passed:
        if meant := _meant(entry.lower().partition(":")[0], hosts):
            yield f"no call goes to the passed host {entry}. Did you mean {meant}?"
    for rule in settings.ignore:
        if any(map(rule.applies_to, urls)):
            continue
        meant = rule.host and _meant(rule.host.lower().partition(":")[0], hosts)
        if rule.path and not meant:
            on_host = filter(replace(rule, path="*").applies_to, urls)
            meant = _meant(rule.path, {unquote(urlsplit(url).path) for url in on_host})
        if meant:
            yield f"no call meets the rule {rule}. Did you mean {meant}?"


def _missed_by_redaction(settings: Settings, cassette: Cassette) -> Iterator[str]:
    """Tell of each `redact` pattern that left a text readable which it may be meant for."""
    for written in settings.redact:
        for pattern, how in other_readings(written.pattern):
            # The pattern itself was quick enough, and has done its work.
            with suppress(LimitError):
                if any(any_pattern_matches(text, [pattern]) for text in all_texts(cassette)):
                    yield f"a text is not masked that redact = '{written.pattern}' matches {how}"


def _meant(written: str, real: set[str]) -> str | None:
    near: Iterable[str] = () if written in real else sorted(real)
    return next((name for name in near if is_slip(written, name)), None)
