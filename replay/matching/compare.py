"""Walks two JSON trees and finds where they differ in meaning."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import Enum
from typing import Literal, Protocol, Self

from ..wire import jsontree
from ..wire.jsontree import Json, JsonPath

_MOST_PAIRINGS = 400
"""Past this many ways to pair the changed items of two arrays, they are paired in order."""


class _Absent(Enum):
    ABSENT = "absent"


ABSENT = _Absent.ABSENT
type Side = Json | Literal[_Absent.ABSENT]


@dataclass(frozen=True, slots=True)
class Difference:
    path: JsonPath
    recorded: Side
    actual: Side


class Judge(Protocol):
    """Says which unequal values are no difference, and remembers what it let pass."""

    def excuses(self, path: JsonPath, recorded: Side, actual: Side) -> bool: ...

    def trial(self) -> Self:
        """A copy to try a pairing on, so that what it remembers can be thrown away."""
        ...


def matches(recorded: Json, actual: Json, judge: Judge, path: JsonPath = ()) -> bool:
    return next(_Walk(judge, align=False).values(path, recorded, actual), None) is None


def differences(recorded: Json, actual: Json, judge: Judge) -> list[Difference]:
    """All of them. Arrays are aligned first, so one inserted item is one difference."""
    return list(_Walk(judge, align=True).values((), recorded, actual))


@dataclass(frozen=True, slots=True)
class _Walk:
    judge: Judge
    align: bool

    def values(self, path: JsonPath, recorded: Side, actual: Side) -> Iterator[Difference]:
        if recorded is not ABSENT and actual is not ABSENT:
            if jsontree.identical(recorded, actual) or jsontree.same_number(recorded, actual):
                return
        if self.judge.excuses(path, recorded, actual):
            return
        if isinstance(recorded, dict) and isinstance(actual, dict):
            for key in recorded | actual:
                yield from self.values(
                    (*path, key), recorded.get(key, ABSENT), actual.get(key, ABSENT)
                )
        elif isinstance(recorded, list) and isinstance(actual, list):
            yield from self._arrays(path, recorded, actual)
        else:
            yield Difference(path, recorded, actual)

    def _arrays(
        self, path: JsonPath, recorded: list[Json], actual: list[Json]
    ) -> Iterator[Difference]:
        if self.align and not matches(recorded, actual, self.judge.trial(), path):
            pairs = self._aligned(path, recorded, actual)
        else:
            # From the end, where two turns of one conversation first differ in length.
            shared = min(len(recorded), len(actual))
            pairs = [(i, None) for i in range(shared, len(recorded))]
            pairs += [(None, j) for j in range(shared, len(actual))]
            pairs += [(i, i) for i in range(shared)]
        for i, j in pairs:
            yield from self.values(
                (*path, j if j is not None else i or 0),
                ABSENT if i is None else recorded[i],
                ABSENT if j is None else actual[j],
            )

    def _aligned(
        self, path: JsonPath, recorded: list[Json], actual: list[Json]
    ) -> list[tuple[int | None, int | None]]:
        old, new = ([jsontree.canonical(item) for item in side] for side in (recorded, actual))
        if len(old) == len(new) and sum(a != b for a, b in zip(old, new, strict=True)) == 1:
            return [(i, i) for i in range(len(old))]
        pairs: list[tuple[int | None, int | None]] = []
        for tag, i, i_end, j, j_end in SequenceMatcher(None, old, new).get_opcodes():
            if tag != "equal":
                pairs += self._paired(path, recorded, actual, range(i, i_end), range(j, j_end))
        return pairs

    def _paired(
        self, path: JsonPath, recorded: list[Json], actual: list[Json], old: range, new: range
    ) -> list[tuple[int | None, int | None]]:
        """Pair each item of the shorter stretch, in order, with the one that is most like it."""

        def distance(i: int, j: int) -> int:
            walk = _Walk(self.judge.trial(), align=False)
            return weight(list(walk.values((*path, j), recorded[i], actual[j])))

        pairs: list[tuple[int | None, int | None]] = []
        while old and new:
            spare = abs(len(old) - len(new)) if len(old) * len(new) <= _MOST_PAIRINGS else 0
            if spare and len(old) < len(new):
                skip = min(range(spare + 1), key=lambda n: distance(old[0], new[n]))
                pairs += [(None, j) for j in new[:skip]]
                new = new[skip:]
            elif spare:
                skip = min(range(spare + 1), key=lambda n: distance(old[n], new[0]))
                pairs += [(i, None) for i in old[:skip]]
                old = old[skip:]
            pairs.append((old[0], new[0]))
            old, new = old[1:], new[1:]
        return pairs + [(i, None) for i in old] + [(None, j) for j in new]


def weight(found: list[Difference]) -> int:
    """How far apart two values are: a toll for each difference, and more for a large one."""
    return sum(20 + min(_changed_size(difference), 200) for difference in found)


def _changed_size(difference: Difference) -> int:
    old, new = (
        set[bytes]() if side is ABSENT else set(jsontree.dumps(side).split())
        for side in (difference.recorded, difference.actual)
    )
    return sum(map(len, old ^ new))
