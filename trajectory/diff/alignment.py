"""Decides which step of one run stands for which step of the other.

Each step has several keys, from "the same in everything" down to "the same kind of call". The first
round pairs steps in order by the first key. The next round pairs what is left between those pairs
by the second key, and so on. After each round, the steps that are left and have equal keys are
paired out of order. A pair is not thereby equal: each is compared in full afterwards.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from ...replay.matching.order import last_byte
from ...traffic.wire.alignment import changed_span
from ..model import Call
from .pair import Pair

type _Link = tuple[int, int]
"""A position in run A, and one in run B."""

type _Keys = Callable[[Call], Sequence[Hashable]]

_MOST_CELLS = 40_000
"""Past this many possible pairs, a stretch is aligned by a rougher method that stays linear."""


def align(a: Sequence[Call], b: Sequence[Call], keys: _Keys) -> list[Pair]:
    """Return the steps of both runs in B's order, with each removed step where it stood."""
    return _Aligner(a, b, keys).align()


class _Aligner:
    def __init__(self, a: Sequence[Call], b: Sequence[Call], keys: _Keys) -> None:
        self._a, self._b = a, b
        # The keys of each step that has no partner yet, by its position.
        self._unpaired_a = dict(enumerate(map(keys, a)))
        self._unpaired_b = dict(enumerate(map(keys, b)))
        self._in_order: list[_Link] = []
        self._out_of_order: dict[int, Pair] = {}
        """By the position in run B."""

    def align(self) -> list[Pair]:
        rounds = len(self._unpaired_a[0]) if self._a else 0
        for level in range(rounds):
            self._pair_in_order(level)
            self._pair_out_of_order(level)

        pairs: list[Pair] = []
        for gap_a, gap_b in self._gaps():
            pairs += [Pair(self._a[i], None) for i in gap_a if i in self._unpaired_a]
            pairs += [self._out_of_order.get(j) or Pair(None, self._b[j]) for j in gap_b]
            if gap_a.stop < len(self._a):
                pairs.append(Pair(self._a[gap_a.stop], self._b[gap_b.stop]))
        return pairs

    def _gaps(self) -> list[tuple[range, range]]:
        """Return the stretches before, between and after the pairs that are in order."""
        links = [(-1, -1), *self._in_order, (len(self._a), len(self._b))]
        return [
            (range(i + 1, next_i), range(j + 1, next_j))
            for (i, j), (next_i, next_j) in pairwise(links)
        ]

    def _pair_in_order(self, level: int) -> None:
        for gap_a, gap_b in self._gaps():
            old = [i for i in gap_a if i in self._unpaired_a]
            new = [j for j in gap_b if j in self._unpaired_b]
            for x, y in _links_in_order(*self._keys_at(level, old, new)):
                self._in_order.append((old[x], new[y]))
                del self._unpaired_a[old[x]], self._unpaired_b[new[y]]
        self._in_order.sort()

    def _pair_out_of_order(self, level: int) -> None:
        old, new = list(self._unpaired_a), list(self._unpaired_b)
        for x, y in _by_occurrence(*self._keys_at(level, old, new)):
            i, j = old[x], new[y]
            has_moved = self._has_moved(i, j)
            # Only a step that is the same in everything is taken to have moved.
            if level == 0 or not has_moved:
                self._out_of_order[j] = Pair(self._a[i], self._b[j], moved=has_moved)
                del self._unpaired_a[i], self._unpaired_b[j]

    def _keys_at(
        self, level: int, old: list[int], new: list[int]
    ) -> tuple[list[Hashable], list[Hashable]]:
        return [self._unpaired_a[i][level] for i in old], [self._unpaired_b[j][level] for j in new]

    def _has_moved(self, i: int, j: int) -> bool:
        """Tell whether the step changed places with one that it overlapped in neither run."""
        rank_in_a = bisect_left(self._in_order, i, key=lambda link: link[0])
        rank_in_b = bisect_left(self._in_order, j, key=lambda link: link[1])
        for crossed in range(min(rank_in_a, rank_in_b), max(rank_in_a, rank_in_b)):
            x, y = self._in_order[crossed]
            if _are_in_turn(self._a[i], self._a[x]) and _are_in_turn(self._b[j], self._b[y]):
                return True
        return False


def _are_in_turn(one: Call, other: Call) -> bool:
    """Tell whether one was over before the other began. Calls without times count as in turn."""
    first, second = sorted((one, other), key=lambda call: call.number)
    end = last_byte(first.exchange) or first.exchange.end
    start = second.exchange.start
    return end is None or start is None or end <= start


def _links_in_order(old: list[Hashable], new: list[Hashable]) -> list[_Link]:
    links = _common_subsequence(old, new)
    if len(old) != len(new):
        return links
    # A repeated call can pair with either of its twins. The one in its own place is the likelier:
    # the other would turn one changed step into an added step and a removed one.
    in_place = [(x, x) for x in range(len(old)) if old[x] == new[x]]
    return in_place if len(in_place) >= len(links) else links


def _common_subsequence(old: list[Hashable], new: list[Hashable]) -> list[_Link]:
    """Find a long run of keys that both lists have in the same order, and return their places."""
    shared = set(old) & set(new)
    old_places = [x for x, key in enumerate(old) if key in shared]
    new_places = [y for y, key in enumerate(new) if key in shared]
    old, new = [old[x] for x in old_places], [new[y] for y in new_places]
    gone, come = changed_span(old, new)
    links = list(zip(old_places[: gone.start], new_places[: come.start], strict=True))
    links += zip(old_places[gone.stop :], new_places[come.stop :], strict=True)
    for x, y in _match_middle(old[gone.start : gone.stop], new[come.start : come.stop]):
        links.append((old_places[gone[x]], new_places[come[y]]))
    return links


def _match_middle(old: list[Hashable], new: list[Hashable]) -> list[_Link]:
    if len(old) * len(new) > _MOST_CELLS:
        return _without_crossings(list(_by_occurrence(old, new)))
    links: list[_Link] = []
    for x, y, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        links += [(x + offset, y + offset) for offset in range(size)]
    return links


def _by_occurrence(old: list[Hashable], new: list[Hashable]) -> Iterator[_Link]:
    """Link the first of each key in one list to the first in the other, then the second, and on."""
    places: dict[Hashable, deque[int]] = {}
    for y, key in enumerate(new):
        places.setdefault(key, deque()).append(y)
    for x, key in enumerate(old):
        if places.get(key):
            yield x, places[key].popleft()


def _without_crossings(links: list[_Link]) -> list[_Link]:
    """Keep the most links that do not cross each other. This is patience sorting."""
    pile_tops: list[_Link] = []
    previous: dict[_Link, _Link | None] = {}
    for link in links:
        pile = bisect_left(pile_tops, link[1], key=lambda top: top[1])
        previous[link] = pile_tops[pile - 1] if pile else None
        pile_tops[pile : pile + 1] = [link]
    chain = pile_tops[-1:]
    while chain and (earlier := previous[chain[-1]]):
        chain.append(earlier)
    return chain
