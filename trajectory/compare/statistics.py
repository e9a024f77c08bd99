"""Exact tests and intervals. Every interval is a 95% one."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, product
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

SIGNIFICANT = 0.05

_Z = NormalDist().inv_cdf(0.975)
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)
"""The 97.5% points of Student's t, for 1 to 10 degrees of freedom."""
_ROUNDING = 1 + 1e-9
"""Two tables that are equally likely may differ by this factor in floating point."""


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float | None
    """`None` if there was only one sample."""
    high: float | None


def rate(hits: int, total: int) -> Estimate | None:
    """Estimate a share with Wilson's interval, which holds for few samples too."""
    if not total:
        return None
    middle = (hits + _Z**2 / 2) / (total + _Z**2)
    spread = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    low, high = round(middle - spread, 12), round(middle + spread, 12)
    return Estimate(hits / total, max(0.0, low), min(1.0, high))


def mean(samples: Sequence[float | None]) -> Estimate | None:
    """Estimate the mean of amounts that cannot be negative. It is unknown if any amount is."""
    known = [sample for sample in samples if sample is not None]
    if not known or len(known) < len(samples):
        return None
    value = fmean(known)
    if len(known) == 1:
        return Estimate(value, None, None)
    spread = _student(len(known) - 1) * stdev(known) / math.sqrt(len(known))
    return Estimate(value, max(value - spread, 0.0), value + spread)


def _student(freedom: int) -> float:
    if freedom <= len(_STUDENT):
        return _STUDENT[freedom - 1]
    # The first terms of its series in 1/freedom are right to two decimals from here on.
    first = (_Z**3 + _Z) / 4
    second = (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96
    return _Z + first / freedom + second / freedom**2


def fisher(hits_a: int, size_a: int, hits_b: int, size_b: int) -> float:
    """Return the two-sided p-value of Fisher's exact test that two shares are the same."""
    return _p_values(hits_a + hits_b, size_a, size_b)[hits_a]


@lru_cache(maxsize=4096)
def _p_values(hits: int, size_a: int, size_b: int) -> dict[int, float]:
    """Give the p-value for each number of the hits that could fall in the first group."""
    chances = _chances(hits, size_a, size_b)
    ascending = sorted(chances.values())
    sums = [min(total, 1.0) for total in accumulate(ascending, initial=0.0)]
    return {n: sums[bisect_right(ascending, c * _ROUNDING)] for n, c in chances.items()}


class TaskCounts(NamedTuple):
    """Two groups of runs on one task."""

    hits_a: int
    size_a: int
    hits_b: int
    size_b: int


def lead_by_task(tasks: Sequence[TaskCounts]) -> float:
    """Return the p-value of an exact test that group A does no better than B, on any task.

    Runs of one task are alike, so hits are shuffled only within a task. The tail is doubled, since
    either group might have been the one in the lead.
    """
    totals = {0: 1.0}
    lead = 0
    for hits_a, size_a, hits_b, size_b in tasks:
        chances = _chances(hits_a + hits_b, size_a, size_b)
        before, totals = totals, defaultdict[int, float](float)
        for (total, so_far), (in_a, chance) in product(before.items(), chances.items()):
            totals[total + in_a] += so_far * chance
        lead += hits_a
    return min(2 * sum(chance for total, chance in totals.items() if total >= lead), 1.0)


def _chances(hits: int, size_a: int, size_b: int) -> dict[int, float]:
    """Give the chance of each number of the hits in the first group, if they fall at random."""
    ways = _log_choose(size_a + size_b, hits)
    chances: dict[int, float] = {}
    for in_a in range(max(hits - size_b, 0), min(hits, size_a) + 1):
        own_ways = _log_choose(size_a, in_a) + _log_choose(size_b, hits - in_a)
        chances[in_a] = math.exp(own_ways - ways)
    return chances


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


class ManyTests:
    """Corrects a p-value for all the tests that were made beside it.

    Bonferroni would multiply it by their number. But a word that two runs hold can never look
    very unlikely, however the runs fall. So each test adds only its own chance of giving a
    p-value this small. The sum still bounds the chance that any of them does.
    """

    def __init__(self, hits_of_each: Iterable[int], size_a: int, size_b: int) -> None:
        self._tests: list[tuple[int, list[float]]] = []
        for hits, count in Counter(hits_of_each).items():
            self._tests.append((count, [0.0, *sorted(_p_values(hits, size_a, size_b).values())]))

    def corrected(self, p: float) -> float:
        total = 0.0
        for count, possible in self._tests:
            total += count * possible[bisect_right(possible, p * _ROUNDING) - 1]
        return min(total, 1.0)
