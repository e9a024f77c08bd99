"""Finds the recorded exchange that a live request is, or the one that it should have been.

Exchanges are named by their index in the cassette. Each answers once. A request takes the earliest
unused exchange that equals it once the run's bindings are applied; failing that, the earliest whose
differences are all tolerated. Nearness never earns an answer: it only chooses what a finding is
compared with.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from ..cassette.model import Cassette, Request
from ..redaction.redactor import Redactor
from ..settings import Settings
from ..wire import jsontree
from ..wire.jsontree import Json, JsonPath
from .bindings import Bindings
from .candidates import FEW, Candidates
from .clock import Clock
from .compare import Difference, differences, matches, weight
from .origins import Origins
from .rules import Rule
from .tolerance import Knowledge, Tolerance
from .view import View, resembles, view_of

_NEXT_IN_ORDER, _CLOSEST_IN_SIZE = 4, 8
"""How many candidates for the nearest exchange are compared in full."""


@dataclass(frozen=True, slots=True)
class Match:
    index: int
    redacted: tuple[JsonPath, ...] = ()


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
        now: Callable[[], datetime],
        withheld: Collection[int] = (),
    ) -> None:
        self._exchanges = exchanges = cassette.exchanges
        self._headers = [name.lower() for name in settings.match_headers]
        self._rules = [rule for rule in settings.ignore if not rule.is_whole_call]
        self._views = [view_of(exchange.request, self._headers) for exchange in exchanges]
        self._candidates = Candidates(self._views)
        self._origins = Origins(exchanges, self._views)
        self.bindings = Bindings(self._origins)
        self.clock = Clock(cassette.header.recorded_at, now)
        self.used_rules: set[Rule] = set()
        self.aside = {i for i, exchange in enumerate(exchanges) if settings.aside(exchange.request)}
        """Recorded, but no part of the trajectory."""
        self._run = Knowledge(
            redactor, self._origins, self.bindings, self.clock, self._is_pinned, settings.exact
        )
        self._unused = dict.fromkeys(
            i for i in range(len(exchanges)) if i not in self.aside and i not in withheld
        )
        self._used: set[int] = set()
        self._furthest = -1
        self._by_hash: dict[int, list[int]] | None = None
        self._sizes: dict[int, int] = {}

    @property
    def unused(self) -> list[int]:
        return list(self._unused)

    def claim(self, request: Request, *, thorough: bool = True) -> Match | None:
        """Unless `thorough`, a match far ahead may be missed: for a run that has failed already."""
        view = view_of(request, self._headers)
        if (index := self._exact(view)) is not None:
            return self._use(index)
        among: Iterable[int] = self._unused
        if not (thorough and self._rules):  # A rule makes unlike requests equal: the earliest wins.
            among = self._candidates.in_order(view, self._unused, thorough=thorough)
        tolerance = self._tolerated(view, request.url, among)
        return tolerance and self.adopt(tolerance)

    def adopt(self, tolerance: Tolerance) -> Match:
        """Use the exchange that was judged, and hold the run to what that took."""
        for binding in tolerance.bound.values():
            self.bindings.add(binding)
        for binding in tolerance.clocks:
            if not self.clock.is_known(binding.recorded, binding.actual):
                self.clock.remember(binding.recorded, binding.actual)
                self.bindings.add(binding)
        self.used_rules |= tolerance.used_rules
        return self._use(tolerance.index, tuple(tolerance.redacted))

    def release(self, index: int) -> None:
        self._used.discard(index)
        self._unused = dict.fromkeys(sorted([*self._unused, index]))

    def find(self, request: Request, among: Iterable[int]) -> int | None:
        """The first of these exchanges that the request is. Nothing is used up."""
        tolerance = self._tolerated(view_of(request, self._headers), request.url, among)
        return tolerance and tolerance.index

    def repeated(self, request: Request, *, thorough: bool = True) -> int | None:
        """The latest used exchange that this request asks for again."""
        return self.find(request, sorted(self._used, reverse=True)[: None if thorough else FEW])

    def nearest(
        self, request: Request, among: Iterable[int], *, thorough: bool = True
    ) -> Nearest | None:
        view = view_of(request, self._headers)
        resembling = (i for i in among if resembles(self._views[i], view))
        alike = list(islice(resembling, None if thorough else 8 * FEW))
        size = len(jsontree.dumps(view))
        by_size = sorted(alike, key=lambda i: abs(self._size(i) - size))
        if not thorough:
            return self.compare(by_size[0], request) if by_size else None
        candidates = sorted({*alike[:_NEXT_IN_ORDER], *by_size[:_CLOSEST_IN_SIZE]})
        found = [self.compare(index, request) for index in candidates]
        return min(found, key=lambda near: weight(near.differences), default=None)

    def compare(self, index: int, request: Request) -> Nearest:
        view = view_of(request, self._headers)
        tolerance = self._tolerance(index, request.url)
        found = differences(self._expected(index), view, tolerance)
        if tolerance.bound:
            found = differences(self._expected(index, tolerance), view, _settled(tolerance))
        return Nearest(index, found, tolerance)

    def _use(self, index: int, redacted: tuple[JsonPath, ...] = ()) -> Match:
        del self._unused[index]
        self._used.add(index)
        self._furthest = max(self._furthest, index)
        self.clock.reached(self._exchanges[index].start)
        return Match(index, redacted)

    def _expected(self, index: int, tolerance: Tolerance | None = None) -> Json:
        trial = {old: b.actual for old, b in tolerance.bound.items()} if tolerance else {}
        return self.bindings.translated(self._views[index], trial)

    def _exact(self, view: View) -> int | None:
        first = next(iter(self._unused), None)
        if first is not None and jsontree.identical(self._expected(first), view):
            return first
        if self._by_hash is None:  # A run that keeps to its order never needs it.
            self._by_hash = {}
            for index in range(len(self._views)):
                key = hash(jsontree.canonical(self._views[index]))
                self._by_hash.setdefault(key, []).append(index)
        spelled = jsontree.canonical(view)
        for index in self._by_hash.get(hash(spelled), ()):
            if index in self._unused and jsontree.canonical(self._expected(index)) == spelled:
                return index
        return None

    def _tolerated(self, view: View, url: str, among: Iterable[int]) -> Tolerance | None:
        for index in among:
            if self._views[index]["method"] != view["method"]:
                continue
            tolerance = self._tolerance(index, url)
            if not matches(self._expected(index), view, tolerance):
                continue
            # A new binding holds in the whole request, also where nothing seemed to have changed.
            if not tolerance.bound or matches(
                self._expected(index, tolerance), view, _settled(tolerance)
            ):
                return tolerance
        return None

    def _tolerance(self, index: int, url: str) -> Tolerance:
        exchange = self._exchanges[index]
        rules = [r for r in self._rules if r.applies_to(url) and r.applies_to(exchange.request.url)]
        return Tolerance(self._run, index, exchange.start, rules)

    def _is_pinned(self, value: str) -> bool:
        since = range(self._origins.first_request(value) or 0, self._furthest + 1)
        return any(i in self._used and value in self._origins.tokens(self._views[i]) for i in since)

    def _size(self, index: int) -> int:
        if index not in self._sizes:
            self._sizes[index] = len(jsontree.dumps(self._views[index]))
        return self._sizes[index]


def _settled(tolerance: Tolerance) -> Tolerance:
    second = tolerance.trial()
    second.may_bind = False
    return second
