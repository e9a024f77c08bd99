"""Finds the recorded exchange that a live request is, or the one that it should have been.

Exchanges are named by their index in the cassette. Each answers once. A request takes the earliest
unused exchange that equals it; failing that, the earliest whose differences are all tolerated.
Nearness never earns an answer: it only chooses what a finding is compared with.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..cassette.model import Exchange, Request
from ..redaction.redactor import Redactor
from ..wire import jsontree
from ..wire.jsontree import JsonPath
from .compare import Difference, differences, matches, weight
from .tolerance import Tolerance
from .view import View, address, view_of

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


class Matcher:
    def __init__(self, exchanges: Sequence[Exchange], redactor: Redactor) -> None:
        self._views = [view_of(exchange.request) for exchange in exchanges]
        self._tolerance = Tolerance(redactor)
        self._unused = dict.fromkeys(range(len(exchanges)))
        self._by_hash: dict[int, list[int]] | None = None
        self._sizes: dict[int, int] = {}

    @property
    def unused(self) -> list[int]:
        return list(self._unused)

    def claim(self, request: Request) -> Match | None:
        view = view_of(request)
        match = self._exact(view) or self._tolerated(view, self._unused)
        if match:
            del self._unused[match.index]
        return match

    def release(self, index: int) -> None:
        self._unused = dict.fromkeys(sorted([*self._unused, index]))

    def repeated(self, request: Request) -> int | None:
        """The latest used exchange that this request asks for again."""
        used = (i for i in reversed(range(len(self._views))) if i not in self._unused)
        match = self._tolerated(view_of(request), used)
        return match and match.index

    def nearest(self, request: Request, among: Iterable[int]) -> Nearest | None:
        view = view_of(request)
        alike = [i for i in among if _resembles(self._views[i], view)]
        size = len(jsontree.dumps(view))
        by_size = sorted(alike, key=lambda i: abs(self._size(i) - size))
        found = [
            Nearest(i, differences(self._views[i], view, self._tolerance.trial()))
            for i in sorted({*alike[:_NEXT_IN_ORDER], *by_size[:_CLOSEST_IN_SIZE]})
        ]
        return min(found, key=lambda near: weight(near.differences), default=None)

    def _exact(self, view: View) -> Match | None:
        first = next(iter(self._unused), None)
        if first is not None and jsontree.identical(self._views[first], view):
            return Match(first)
        if self._by_hash is None:  # A run that keeps to its order never needs it.
            self._by_hash = {}
            for index, recorded in enumerate(self._views):
                self._by_hash.setdefault(hash(jsontree.canonical(recorded)), []).append(index)
        spelled = jsontree.canonical(view)
        for index in self._by_hash.get(hash(spelled), ()):
            if index in self._unused and jsontree.canonical(self._views[index]) == spelled:
                return Match(index)
        return None

    def _tolerated(self, view: View, among: Iterable[int]) -> Match | None:
        for index in among:
            tolerance = self._tolerance.trial()
            if matches(self._views[index], view, tolerance):
                return Match(index, tuple(tolerance.redacted))
        return None

    def _size(self, index: int) -> int:
        if index not in self._sizes:
            self._sizes[index] = len(jsontree.dumps(self._views[index]))
        return self._sizes[index]


def _resembles(recorded: View, actual: View) -> bool:
    """The same endpoint, or one that differs in a single respect."""
    (old_origin, old_path), (new_origin, new_path) = address(recorded), address(actual)
    old, new = old_path.strip("/").split("/"), new_path.strip("/").split("/")
    if len(old) != len(new):
        return False
    segments = sum(a != b for a, b in zip(old, new, strict=True))
    changes = segments + (old_origin != new_origin) + (recorded["method"] != actual["method"])
    return changes <= 1 and segments < len(old)
