"""Finds the calls of a run that failed, and that an older recording does not explain.

Each call must have been answered in its API's form, or have been made up for by a retry, or have
failed as it did in the old recording.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from urllib.parse import urljoin, urlsplit

from ...traffic.cassette.model import Cassette, Document, Exchange, Request, Response, header
from ...traffic.providers.decode import Decoder
from ...traffic.providers.failures import Failure, failure_of, is_a_page
from ...traffic.wire import jsontree
from ..connections import address

_PAGE = Failure("got a web page, where the recording has none", "page", "unknown")
_OTHER_FORM = Failure("got a reply in another form than the recording's JSON", "form", "unknown")

type _Form = frozenset[str] | Literal["list"] | None
"""The keys of a reply's JSON object. `None` is for a reply that is no JSON."""
type _Request = tuple[str, str, bytes]
"""Equal for calls that send the same."""


@dataclass(frozen=True)
class _Call:
    step: int
    sent: Request
    is_to_a_model: bool
    failure: Failure | None
    leads_to_a_page: bool
    reply: Response | None

    @cached_property
    def request(self) -> _Request:
        body = self.sent.body
        content = jsontree.canonical(body.value) if isinstance(body, Document) else body
        return self.sent.method, self.sent.url, hashlib.sha256(content).digest()

    @property
    def address(self) -> str:
        return address(self.sent)

    @property
    def host(self) -> str:
        return urlsplit(self.sent.url).hostname or ""


def outage_in(new: Cassette, old: Cassette) -> str | None:
    """Describe the first such failure for which the service alone can be to blame."""
    found = _surprises(new, lambda: old)
    return next((text for text, failure in found if failure.blame == "service"), None)


def failure_in(new: Cassette, read_old: Callable[[], Cassette]) -> str | None:
    """Describe the first such failure of any kind. Good model calls need no old cassette."""
    return next((text for text, _ in _surprises(new, read_old)), None)


class _Calls:
    """Some of a run's calls, in sets, since each new call is looked up among all the old ones."""

    def __init__(self, calls: Sequence[_Call]) -> None:
        self.requests = {each.request for each in calls}
        self.addresses = {each.address for each in calls}
        self.hosts = {each.host for each in calls}
        self.steps_at_hosts = {(each.step, each.host) for each in calls}
        self.steps_to_a_model = {each.step for each in calls if each.is_to_a_model}


class _OldRun:
    def __init__(self, calls: list[_Call]) -> None:
        self.all = _Calls(calls)
        self.pages = _Calls([each for each in calls if each.leads_to_a_page])
        self.failed_by_kind = {
            kind: _Calls([each for each in calls if each.failure and each.failure.kind == kind])
            for kind in {each.failure.kind for each in calls if each.failure}
        }
        self.forms_by_address = defaultdict[str, set[_Form]](set)
        self.forms_by_request = defaultdict[_Request, set[_Form]](set)
        """A call that failed counts as one with no form."""
        for call in calls:
            form = _form_of(call)
            self.forms_by_address[call.address].add(form)
            self.forms_by_request[call.request].add(None if call.failure else form)


def _surprises(new: Cassette, read_old: Callable[[], Cassette]) -> Iterator[tuple[str, Failure]]:
    calls = _calls_of(new)
    suspects = [c for c in calls if c.failure or c.leads_to_a_page or not c.is_to_a_model]
    old = _OldRun(_calls_of(read_old()) if suspects else [])
    healthy_hosts = {each.host for each in calls if not each.failure}
    for call in suspects:
        if failure := call.failure:
            is_a_surprise = _is_a_surprise(call, failure, old, healthy_hosts)
        elif call.leads_to_a_page:
            failure, is_a_surprise = _PAGE, _gave_no_page(call, old)
        else:
            failure, is_a_surprise = _OTHER_FORM, _has_lost_its_form(call, old)
        if is_a_surprise:
            yield f"{call.address} {failure.how}", failure


def _has_lost_its_form(call: _Call, old: _OldRun) -> bool:
    """Tell whether its address always gave JSON and now does not, or gives nothing like it."""
    if call.reply is None or call.reply.status > 203:  # The others need no body.
        return False
    now = _form_of(call)
    if now is None:
        forms = old.forms_by_address[call.address]
        return bool(forms) and None not in forms
    forms = old.forms_by_request[call.request]
    return bool(forms) and not any(form is None or _are_alike(form, now) for form in forms)


def _form_of(call: _Call) -> _Form:
    value = jsontree.container(call.reply.body) if call.reply else None
    if value is None:
        return None
    return frozenset(value) if isinstance(value, dict) else "list"


def _are_alike(old: _Form, new: _Form) -> bool:
    if isinstance(old, frozenset) and isinstance(new, frozenset):
        return not old or not new or not old.isdisjoint(new)
    return old == new


def _is_a_surprise(call: _Call, failure: Failure, old: _OldRun, healthy_hosts: set[str]) -> bool:
    alike = old.failed_by_kind.get(failure.kind) or _Calls([])
    if call.request in alike.requests:
        return False
    if call.is_to_a_model:
        # Every call to a model has the same address. A failure that was replayed keeps its step.
        return call.step not in alike.steps_to_a_model
    if not old.all.requests:
        return False  # With nothing to compare with, a tool's error may be what the run is about.
    if call.request in old.all.requests:
        return True
    if call.address in old.all.addresses:
        return call.address not in alike.addresses
    if (call.step, call.host) in alike.steps_at_hosts:
        return False  # Its path may hold an ID that each run makes up.
    is_up = call.host in healthy_hosts or call.host in alike.hosts
    return not (failure.blame == "request" and is_up)


def _gave_no_page(call: _Call, old: _OldRun) -> bool:
    if call.address in old.all.addresses:
        return call.address not in old.pages.addresses
    return call.host in old.all.hosts and call.host not in old.pages.hosts


def _calls_of(cassette: Cassette) -> list[_Call]:
    """List the calls, less the failed ones that a retry made up for."""
    exchanges, decoder = cassette.exchanges, Decoder(cassette.exchanges)
    calls: list[_Call] = []
    failed_steps = defaultdict[_Request, list[int]](list)
    made_up_for: set[int] = set()
    for index, exchange in enumerate(exchanges):
        step = decoder.step(exchange)
        *_, last = _with_redirects(exchanges, index)
        failure = failure_of(exchange, step)
        if last is not exchange and last.request.body == exchange.request.body:
            failure = None  # It was sent again, and that call is judged.
        is_page = last.response is not None and is_a_page(last.response)
        is_to_a_model = step is not None and step.api != "mcp"
        call = _Call(
            index + 1, exchange.request, is_to_a_model, failure, is_page, exchange.response
        )
        calls.append(call)
        if failure:
            failed_steps[call.request].append(call.step)
        elif failed_steps and not is_page:
            made_up_for.update(failed_steps.pop(call.request, ()))
    return [call for call in calls if call.step not in made_up_for]


def _with_redirects(exchanges: Sequence[Exchange], index: int) -> Iterator[Exchange]:
    """Yield an exchange, and then each one by which its client followed a redirect."""
    yield (current := exchanges[index])
    for later in range(index + 1, len(exchanges)):
        if (target := _redirect_of(current)) is None:
            return
        if exchanges[later].request.url.partition("?")[0] == target:
            yield (current := exchanges[later])


def _redirect_of(exchange: Exchange) -> str | None:
    response = exchange.response
    if response is None or not 300 <= response.status < 400:
        return None
    location = header(response.headers, "location")
    try:
        return urljoin(exchange.request.url, location).partition("?")[0] if location else None
    except ValueError:
        return None
