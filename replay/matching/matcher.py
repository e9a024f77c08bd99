"""Find the recorded exchange that matches a live request, or the one that came nearest.

Exchanges are named by their index in the cassette, and each answers once. A request takes:

1. the next unused exchange, if it matches without a user's rule or a redacted value;
2. else the earliest unused one that is exactly equal;
3. else the earliest unused one whose differences are all tolerated.

Being near never earns an answer. It only chooses what a finding is compared with.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import islice

from ...settings.model import Settings
from ...settings.rules import Rule
from ...traffic.cassette import grpc
from ...traffic.cassette.model import Cassette, Exchange, Request
from ...traffic.providers.decode import api_of
from ...traffic.providers.model_input import is_for_a_model
from ...traffic.redaction.redactor import Redactor
from ...traffic.wire import jsontree, walk
from ...traffic.wire.jsontree import JsonPath
from ..difference import Difference
from ..inbound.replies import recorded_reply
from ..reasons.evidence import Evidence
from .candidates import FEW, Candidates
from .compare import differences, matches, weight
from .headers import ComparedHeaders
from .reasons import Reasons
from .text_tolerance import Recorded
from .tolerance import Passed, Tolerance
from .view import View, resembles, view_of

_NEXT_IN_ORDER, _CLOSEST_IN_SIZE = 4, 8
"""How many candidates for the nearest exchange are compared in full."""


@dataclass(frozen=True, slots=True)
class Match:
    index: int
    redacted: tuple[JsonPath, ...] = ()
    has_tolerated: bool = False


@dataclass(frozen=True, slots=True)
class Nearest:
    index: int
    differences: list[Difference]
    tolerance: Tolerance


class Matcher:
    def __init__(
        self,
        cassette: Cassette,
        settings: Settings,
        redactor: Redactor,
        evidence: Evidence,
        now: Callable[[], datetime],
        withheld: Collection[int] = (),
    ) -> None:
        self._exchanges = exchanges = cassette.exchanges
        self.headers = ComparedHeaders(cassette, settings.match_headers)
        self._rules = [rule for rule in settings.ignore if not rule.is_whole_call]
        self._views = [self._recorded_view(exchange) for exchange in exchanges]
        self._candidates = Candidates(self._views)
        self._redactor = redactor
        self._is_imported = cassette.header.source is not None
        self._has_key_order = cassette.header.key_order
        self.reasons = Reasons(
            cassette,
            self._views,
            evidence,
            redactor,
            now,
            self._was_sent_unchanged,
            settings,
        )
        self.used_rules: set[Rule] = set()
        self.side_traffic = {
            i for i, exchange in enumerate(exchanges) if settings.side_traffic(exchange.request)
        }
        """The exchanges that were recorded, but are not part of the trajectory."""
        self._unused = dict.fromkeys(
            i
            for i, exchange in enumerate(exchanges)
            if i not in self.side_traffic and i not in withheld and not exchange.inbound
        )
        self._used: set[int] = set()
        self._furthest = -1
        self._by_hash: dict[int, list[int]] | None = None
        self._passed: dict[tuple[object, ...], Passed] = {}
        """The messages that have passed, by the API and the rules under which they did."""
        self._sizes: dict[int, int] = {}

    @property
    def unused(self) -> list[int]:
        return list(self._unused)

    @property
    def next_unused(self) -> int | None:
        return next(iter(self._unused), None)

    def claim(self, request: Request, *, thorough: bool = True) -> Match | None:
        """Find the exchange that answers the request, and mark it as used.

        Without `thorough`, a match far ahead may be missed. Use that once the run has failed.
        """
        view = self._view_of(request)
        self.reasons.note_kept_paths(request)
        next_unused = self.next_unused
        if next_unused is None:
            return None
        if self._equals(next_unused, view):
            return self._use_as_it_is(next_unused)
        tolerance = self._tolerated(next_unused, view, request.url)
        # A rule or a placeholder makes unlike requests equal, so a match without one is better.
        if tolerance and not tolerance.used_rules and not tolerance.redacted:
            return self.adopt(next_unused, tolerance)
        for index in self._with_equal_values(view):
            if self._equals(index, view):
                return self._use_as_it_is(index)
            if tolerance := self._tolerated(index, view, request.url):
                return self.adopt(index, tolerance)
        among: Iterable[int] = self._unused
        if not (thorough and self._rules):  # With rules, the earliest has to win.
            among = self._candidates.in_order(view, self._unused, thorough=thorough)
        for index in among:
            if tolerance := self._tolerated(index, view, request.url):
                return self.adopt(index, tolerance)
        return None

    def adopt(self, index: int, tolerance: Tolerance) -> Match:
        """Use this exchange, and keep the live values that its comparison found."""
        self._accept(tolerance)
        match = self._use(index, tuple(dict.fromkeys(tolerance.redacted)))
        has_tolerated = any(each.reason != "secret" for each, _ in tolerance.explanations)
        return replace(match, has_tolerated=has_tolerated)

    def compare_files(self, recorded: View, actual: View, at: float | None) -> list[Difference]:
        """Compare what two runs did to their files, with the same reasons as their requests."""
        rules = [rule for rule in self._rules if not rule.host and not rule.path]
        self.reasons.origins.add_files(recorded)
        return self._compare_and_accept(Recorded(recorded, None, at, rules), actual)

    def compare_reply(self, index: int, recorded: View, actual: View) -> list[Difference]:
        """Compare what a service answered to an inbound request, with the same reasons again."""
        exchange = self._exchanges[index]
        rules = [rule for rule in self._rules if rule.applies_to(exchange.request.url)]
        return self._compare_and_accept(Recorded(recorded, index + 1, exchange.end, rules), actual)

    def _compare_and_accept(self, recorded: Recorded, actual: View) -> list[Difference]:
        tolerance = Tolerance(self.reasons, self._redactor, recorded, past_changes=True)
        found = differences(recorded.view, actual, tolerance)
        if tolerance.new_ids:
            found = differences(recorded.view, actual, tolerance.for_second_look())
        self._accept(tolerance)
        return found

    def release(self, index: int) -> None:
        """Make a used exchange available again."""
        self._used.discard(index)
        self._unused = dict.fromkeys(sorted([*self._unused, index]))

    def find(self, request: Request, among: Iterable[int]) -> int | None:
        """Return the first of these exchanges that matches the request. Nothing is used up."""
        view = self._view_of(request)
        return next((i for i in among if self._tolerated(i, view, request.url)), None)

    def find_all(self, request: Request, among: Iterable[int]) -> dict[int, Tolerance]:
        """Return each of these exchanges that is unused and matches, ready for `adopt`."""
        view = self._view_of(request)
        found = {i: self._tolerated(i, view, request.url) for i in among if i in self._unused}
        return {index: tolerance for index, tolerance in found.items() if tolerance}

    def repeated(self, request: Request, *, thorough: bool = True) -> int | None:
        """Return the latest used exchange that this request asks for again."""
        latest_first = sorted(self._used, reverse=True)
        if not thorough:
            latest_first = latest_first[:FEW]
        return self.find(request, latest_first)

    def nearest(
        self, request: Request, among: Iterable[int], *, thorough: bool = True
    ) -> Nearest | None:
        """Compare the request with the likeliest of these exchanges, and return the nearest."""
        view = self._view_of(request)
        resembling = (i for i in among if resembles(self._views[i], view))
        alike = list(islice(resembling, None if thorough else 8 * FEW))
        size = len(jsontree.dumps(view))
        by_size = sorted(alike, key=lambda i: abs(self._size(i) - size))
        if not thorough:
            return self.compare(by_size[0], request) if by_size else None
        candidates = sorted({*alike[:_NEXT_IN_ORDER], *by_size[:_CLOSEST_IN_SIZE]})
        found: list[Nearest] = []
        for index in candidates:
            # To line up two turns of a long session takes seconds, for which its agent waits.
            is_another_turn = _lengths_in(self._views[index]) != _lengths_in(view)
            if not (is_another_turn and any(map(_differs_only_in_results, found))):
                found.append(self.compare(index, request))
        return min(found, key=lambda near: weight(near.differences), default=None)

    def alike(self, request: Request, among: Iterable[int]) -> list[int]:
        """List the first few of these exchanges that have its method and as long a path."""
        shape = request.method, request.url.partition("?")[0].count("/")
        recorded = ((index, self._exchanges[index].request) for index in among)
        found = (i for i, r in recorded if (r.method, r.url.partition("?")[0].count("/")) == shape)
        return list(islice(found, FEW))

    def compare(self, index: int, request: Request) -> Nearest:
        """List how the request differs from one exchange. Nothing is used up."""
        view = self._view_of(request)
        tolerance = self._tolerance(index, request.url)
        tolerance.past_changes = True
        found = differences(self._views[index], view, tolerance)
        if tolerance.new_ids:
            found = differences(self._views[index], view, tolerance.for_second_look())
        return Nearest(index, found + tolerance.unknown_notices(), tolerance)

    def _view_of(self, request: Request) -> View:
        return view_of(request, self.headers.of(request))

    def _recorded_view(self, exchange: Exchange) -> View:
        """Return what the agent sent. Of an inbound exchange, that is the reply."""
        if exchange.inbound:
            return view_of(Request("", "")) | recorded_reply(exchange).view()
        return self._view_of(exchange.request)

    def _accept(self, tolerance: Tolerance) -> None:
        for explanation, path in tolerance.explanations:
            self.reasons.accept(explanation, tolerance.recorded.step, path)
        self.reasons.notices.came.update(tolerance.notices_that_came)
        tolerance.passed_before |= tolerance.passed
        self.used_rules |= tolerance.used_rules

    def _use_as_it_is(self, index: int) -> Match:
        self.reasons.notices.came_in(index)
        return self._use(index)

    def _use(self, index: int, redacted: tuple[JsonPath, ...] = ()) -> Match:
        del self._unused[index]
        self._used.add(index)
        self._furthest = max(self._furthest, index)
        self.reasons.clock.reached(self._exchanges[index].start)
        return Match(index, redacted)

    def _equals(self, index: int, view: View) -> bool:
        """Tell whether the request is exactly as recorded, and no ID in it had to change."""
        recorded = self._views[index]
        if recorded.keys() != view.keys():
            return False
        # Part by part, since the body may be the recorded object itself, and need no comparing.
        if not all(jsontree.identical_in_order(recorded[part], view[part]) for part in view):
            return False
        bound = self.reasons.minted.live
        return not bound or bound.keys().isdisjoint(self.reasons.origins.in_request(index))

    def _with_equal_values(self, view: View) -> Iterator[int]:
        """Yield the unused exchanges that differ at most in the order of their keys."""
        if self._by_hash is None:  # A run that keeps to its order never needs it.
            self._by_hash = {}
            for index in range(len(self._views)):
                key = hash(jsontree.canonical(self._views[index]))
                self._by_hash.setdefault(key, []).append(index)
        for index in self._by_hash.get(hash(jsontree.canonical(view)), ()):
            if index in self._unused:
                yield index

    def _tolerated(self, index: int, view: View, url: str) -> Tolerance | None:
        """Return the finished comparison if every difference is tolerated, and else `None`."""
        recorded = self._views[index]
        if recorded["method"] != view["method"]:
            return None
        tolerance = self._tolerance(index, url)
        if not matches(recorded, view, tolerance) or tolerance.unknown_notices():
            return None
        # An ID that changed in one place has to change everywhere in the request. So look again.
        if tolerance.new_ids and not matches(recorded, view, tolerance.for_second_look()):
            return None
        return tolerance

    def _tolerance(self, index: int, url: str) -> Tolerance:
        """Make a judge for comparing a request to this URL with one exchange."""
        request = self._exchanges[index].request
        api = api_of(request)
        recorded = Recorded(
            view=self._views[index],
            step=index + 1,
            at=self._exchanges[index].start,
            rules=[r for r in self._rules if r.applies_to(url) and r.applies_to(request.url)],
            model_api=None if api == "mcp" else api,
            is_routed=request.route is not None,
            is_imported=self._is_imported,
            is_protobuf=grpc.is_grpc(request.headers),
            is_for_a_model=is_for_a_model(self._exchanges[index]),
            has_key_order=self._has_key_order or index == self._first_for_a_model,
        )
        passed = self._passed.setdefault((recorded.model_api, *recorded.rules), {})
        return Tolerance(self.reasons, self._redactor, recorded, passed_before=passed)

    @cached_property
    def _first_for_a_model(self) -> int | None:
        """Find the request that every cassette stores whole, and so with its keys in order."""
        return next((i for i, each in enumerate(self._exchanges) if is_for_a_model(each)), None)

    def _was_sent_unchanged(self, value: str) -> bool:
        """Tell whether this run has already sent the recorded value as it was."""
        origins = self.reasons.origins
        since = range(origins.first_request(value) or 0, self._furthest + 1)
        return any(i in self._used and value in origins.in_request(i) for i in since)

    def _size(self, index: int) -> int:
        if index not in self._sizes:
            self._sizes[index] = len(jsontree.dumps(self._views[index]))
        return self._sizes[index]


def _lengths_in(view: View) -> list[int]:
    return [len(value) for _, value in walk.children(view.get("$")) if isinstance(value, list)]


def _differs_only_in_results(near: Nearest) -> bool:
    return all(near.tolerance.call_answered_at(each.path) for each in near.differences)
