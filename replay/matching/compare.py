"""Walk two JSON trees, and find where they differ in meaning."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

from ...traffic.limits import JSON_DEPTH
from ...traffic.wire import edits, jsontree
from ...traffic.wire.alignment import changed_blocks, changed_span
from ...traffic.wire.edits import Edit
from ...traffic.wire.jsontree import Json, JsonPath
from ..difference import ABSENT, Difference, Side

MOST_DIFFERENCES = 1000
_DEPTH_OF_A_MESSAGE = 3
"""As in `$.messages[4]`."""
_MOST_PARALLEL = 128
_LONG_TEXT = 100_000
_COST_OF_A_DIFFERENCE = 20
_LARGEST_SIZE_COUNTED = 200
_MOST_PAIRINGS = 400
"""Past this many ways to pair the changed items of two arrays, they are paired in order."""


class Judge:
    """Decide which unequal values count as the same. This base class lets nothing pass."""

    def has_passed(self, path: JsonPath, recorded: Json, actual: Json) -> bool:
        """Tell whether this very pair passed in an earlier request."""
        return False

    def note_passed(self, path: JsonPath, recorded: Json, actual: Json) -> None:
        """Remember a pair that passed. A conversation sends it again with every turn."""

    def must_change(self, path: JsonPath, recorded: Json) -> bool:
        """Tell whether it holds a value that this run has replaced, so that "equal" is wrong."""
        return False

    def respelled(self, path: JsonPath, recorded: Side, actual: Side) -> Side:
        """Return `actual` in the recorded spelling: `recorded` itself, if it passes as a whole."""
        return actual

    def reads_as_text(self, path: JsonPath, recorded: str) -> bool:
        """Tell whether JSON in this string has to be tried as text before it is taken apart."""
        return False

    def is_written_alike(self, path: JsonPath, recorded: str, actual: str) -> bool:
        """Tell whether two JSON texts whose values have passed may be written as they are."""
        return True

    def may_reorder(self, path: JsonPath, recorded: list[Json], actual: list[Json]) -> bool:
        """Tell whether an object's keys may come in this other order."""
        return True

    def text_edits(self, path: JsonPath, recorded: str, actual: str) -> list[Edit]:
        """Return the tolerated changes to `recorded`. If they give `actual`, the text passes."""
        return []

    def counterpart(self, path: JsonPath, candidates: Iterable[Json], actual: Json) -> int:
        """Choose which of an array's remaining items `actual` is compared with."""
        return 0

    def note_paired(self, path: JsonPath, recorded_index: int) -> None:
        """Learn which recorded item the live one at this path is about to be compared with."""

    def trial(self) -> Self:
        """Return a copy to try a pairing on, so that what it remembers can be thrown away."""
        return self


type _Pair = tuple[int | None, int | None]
"""An index into the recorded array and one into the live array. `None`: it has no such item."""


def matches(recorded: Json, actual: Json, judge: Judge) -> bool:
    """Tell whether the judge finds no difference. Stop at the first one."""
    return next(_Walk(judge, align=False).values((), recorded, actual), None) is None


def differences(recorded: Json, actual: Json, judge: Judge) -> list[Difference]:
    """List the first thousand. Arrays are aligned, so one inserted item is one difference."""
    return list(islice(_Walk(judge, align=True).values((), recorded, actual), MOST_DIFFERENCES))


@dataclass(frozen=True, slots=True)
class _Walk:
    judge: Judge
    align: bool
    """Whether to look for inserted and removed items in arrays, which is slower."""

    def values(self, path: JsonPath, recorded: Side, actual: Side) -> Iterator[Difference]:
        """Yield the differences between two values at one path."""
        if self._is_unchanged(path, recorded, actual):
            return
        has_passed = True
        for difference in self._changed(path, recorded, actual):
            has_passed = False
            yield difference
        if has_passed and len(path) <= _DEPTH_OF_A_MESSAGE:
            if recorded is not ABSENT and actual is not ABSENT:
                self.judge.note_passed(path, recorded, actual)

    def _changed(self, path: JsonPath, recorded: Side, actual: Side) -> Iterator[Difference]:
        """Let the judge respell the live value, and then look inside both."""
        respelled = self.judge.respelled(path, recorded, actual)
        if respelled is not actual and respelled is recorded:
            return
        actual = respelled
        if isinstance(recorded, str) and isinstance(actual, str):
            yield from self._texts(path, recorded, actual)
        elif isinstance(recorded, dict) and isinstance(actual, dict):
            yield from self._objects(path, recorded, actual)
        elif isinstance(recorded, list) and isinstance(actual, list):
            yield from self._arrays(path, recorded, actual)
        else:
            yield Difference(path, recorded, actual)

    def _is_unchanged(self, path: JsonPath, recorded: Side, actual: Side) -> bool:
        if recorded is ABSENT or actual is ABSENT:
            return False
        if len(path) <= _DEPTH_OF_A_MESSAGE and self.judge.has_passed(path, recorded, actual):
            return True
        if jsontree.identical_in_order(recorded, actual):
            return not self.judge.must_change(path, recorded)
        return jsontree.same_number(recorded, actual)

    def _objects(
        self, path: JsonPath, recorded: dict[str, Json], actual: dict[str, Json]
    ) -> Iterator[Difference]:
        for key in recorded | actual:
            yield from self.values((*path, key), recorded.get(key, ABSENT), actual.get(key, ABSENT))
        old: list[Json] = [key for key in recorded if key in actual]
        new: list[Json] = [key for key in actual if key in recorded]
        if old != new and not self.judge.may_reorder(path, old, new):
            yield Difference(path, old, new, is_order=True)

    def _texts(self, path: JsonPath, recorded: str, actual: str) -> Iterator[Difference]:
        # Within JSON, values are paired by their place in it, which the text alone cannot tell.
        inner = _json_inside(recorded, actual) if len(path) < JSON_DEPTH else None
        if inner and not self._passes_as_text(path, recorded, actual):
            has_passed = True
            for difference in self.values(path, *inner):
                has_passed = False
                yield difference
            if has_passed and not self.judge.is_written_alike(path, recorded, actual):
                tolerated = self.judge.trial().text_edits(path, recorded, actual)
                yield Difference(path, recorded, actual, tolerated=tuple(tolerated))
            return
        tolerated = self.judge.text_edits(path, recorded, actual)
        if edits.apply(recorded, tolerated) != actual:
            yield Difference(path, recorded, actual, tolerated=tuple(tolerated))

    def _passes_as_text(self, path: JsonPath, recorded: str, actual: str) -> bool:
        if not self.judge.reads_as_text(path, recorded):
            return False
        tolerated = self.judge.trial().text_edits(path, recorded, actual)
        return edits.apply(recorded, tolerated) == actual

    def _arrays(
        self, path: JsonPath, recorded: list[Json], actual: list[Json]
    ) -> Iterator[Difference]:
        """Pair the items in order, unless pairing them by content gives a smaller difference."""
        pairs: Iterable[_Pair] = self._paired_in_order(path, recorded, actual)
        has_a_choice = len(recorded) > 1 or len(actual) > 1
        if self.align and has_a_choice and not jsontree.identical(recorded, actual):
            weight_in_order = weight(self._trial()._arrays(path, recorded, actual))
            if weight_in_order:
                by_content = self._paired_by_content(path, recorded, actual)
                if (
                    weight(self._trial()._items(path, recorded, actual, by_content))
                    < weight_in_order
                ):
                    pairs = by_content
        return self._items(path, recorded, actual, pairs)

    def _trial(self) -> "_Walk":
        """Return a quick walk whose results the judge does not remember."""
        return _Walk(self.judge.trial(), align=False)

    def _items(
        self, path: JsonPath, recorded: list[Json], actual: list[Json], pairs: Iterable[_Pair]
    ) -> Iterator[Difference]:
        for i, j in pairs:
            if i is not None and j is not None:
                self.judge.note_paired((*path, j), i)
                yield from self.values((*path, j), recorded[i], actual[j])
            elif j is not None:
                yield from self.values((*path, j), ABSENT, actual[j])
            elif i is not None:
                yield from self.values((*path, i), recorded[i], ABSENT)

    def _paired_in_order(
        self, path: JsonPath, recorded: list[Json], actual: list[Json]
    ) -> Iterator[_Pair]:
        """Yield the changed pairs one by one, as the judge learns from each for the next."""
        shared = min(len(recorded), len(actual))
        unpaired: list[_Pair] = [(i, None) for i in range(shared, len(recorded))]
        unpaired += [(None, j) for j in range(shared, len(actual))]
        if not self.align:  # The quickest way to tell two turns of a conversation apart.
            yield from unpaired
        order = list(range(shared))
        for j in range(shared):
            if not self._is_unchanged((*path, j), recorded[order[j]], actual[j]):
                ahead = (recorded[order[n]] for n in range(j, min(j + _MOST_PARALLEL, shared)))
                if skip := self.judge.counterpart((*path, j), ahead, actual[j]):
                    order.insert(j, order.pop(j + skip))
                yield order[j], j
        if self.align:
            yield from unpaired

    def _paired_by_content(
        self, path: JsonPath, recorded: list[Json], actual: list[Json]
    ) -> list[_Pair]:
        """Line up the equal items as a diff does, and pair the items between them."""
        old_keys = [jsontree.canonical(item) for item in recorded]
        new_keys = [jsontree.canonical(item) for item in actual]
        pairs: list[_Pair] = []
        for old, new in changed_blocks(old_keys, new_keys):
            pairs += self._paired_by_likeness(path, recorded, actual, old, new)
        return pairs

    def _paired_by_likeness(
        self, path: JsonPath, recorded: list[Json], actual: list[Json], old: range, new: range
    ) -> list[_Pair]:
        """Pair each item of the shorter stretch, in order, with the one that is most like it."""

        def distance(i: int, j: int) -> int:
            return weight(self._trial()._items(path, recorded, actual, [(i, j)]))

        pairs: list[_Pair] = []
        while old and new:
            spare = 0  # How many items of the longer range may be left without a partner.
            if len(old) * len(new) <= _MOST_PAIRINGS:
                spare = abs(len(old) - len(new))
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


def _json_inside(recorded: str, actual: str) -> tuple[Json, Json] | None:
    old = jsontree.container(recorded)
    if old is not None and (new := jsontree.container(actual)) is not None:
        return old, new
    return None


def weight(found: Iterable[Difference]) -> int:
    """Measure how far apart two values are: a fixed cost for each difference, plus its size."""
    total = 0
    for difference in islice(found, MOST_DIFFERENCES):
        total += _COST_OF_A_DIFFERENCE + min(_changed_size(difference), _LARGEST_SIZE_COUNTED)
    return total


def _changed_size(difference: Difference) -> int:
    old, new = difference.expected, difference.actual
    if isinstance(old, str) and isinstance(new, str) and len(old) > _LONG_TEXT:
        return max(map(len, changed_span(old, new)))  # Too long to copy into JSON.
    old_json = b"" if old is ABSENT else jsontree.dumps(old)
    new_json = b"" if new is ABSENT else jsontree.dumps(new)
    return max(map(len, changed_span(old_json, new_json)))
