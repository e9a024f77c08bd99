"""Holds which run shows which trait, and when."""

from collections.abc import Iterator, Sequence

from .traits import Relation, RunMoment, Trait, Traits, spelled

type RunSet = int
"""Bit N stands for run N."""

_MOST_LIMITS = 40
"""How many limits are tried on the numbers of one field, in each direction."""


class TraitTable:
    def __init__(self) -> None:
        self.size = 0
        self.places: dict[str, dict[int, RunMoment]] = {}
        self._moments: dict[Trait, dict[int, RunMoment]] = {}
        self._numbers: dict[Trait, dict[int, list[tuple[float, RunMoment]]]] = {}

    def add_run(self, traits: Traits) -> None:
        for trait, moment in traits.first.items():
            self._moments.setdefault(trait, {})[self.size] = moment
        for field, numbers in traits.numbers.items():
            self._numbers.setdefault(field, {})[self.size] = numbers
        for place, moment in traits.places.items():
            self.places.setdefault(place, {})[self.size] = moment
        self.size += 1

    def moments(self, trait: Trait) -> dict[int, RunMoment]:
        """Give the first moment of the trait in each run that shows it."""
        return self._moments.get(trait, {})

    def runs_with(self, trait: Trait) -> RunSet:
        return run_set(list(self.moments(trait)))

    def values_of(self, field: Trait) -> list[Trait]:
        """List the traits that give this field one exact value."""
        return [t for t in self._moments if t[:3] == field[:3] and t.relation == "is"]

    def shared_traits(self) -> Iterator[Trait]:
        """List the traits that some runs show and others do not."""
        for field in self._numbers:
            self._add_limits(field, "at_least", 1)
            if field.kind != "tool":  # A count of calls passes every smaller number on its way.
                self._add_limits(field, "at_most", -1)
        for trait, moments in self._moments.items():
            if len(moments) < self.size:
                yield trait

    def _add_limits(self, field: Trait, relation: Relation, sign: int) -> None:
        by_run = self._numbers[field]
        extremes = [max(sign * number for number, _ in numbers) for numbers in by_run.values()]
        # The lowest limit would only say that the field is there.
        limits = sorted(set(extremes))[1:]
        for limit in _spread_over(limits):
            moments: dict[int, RunMoment] = {}
            for run, numbers in by_run.items():
                if past := [moment for number, moment in numbers if sign * number >= limit]:
                    moments[run] = min(past)
            self._moments[field._replace(relation=relation, value=spelled(sign * limit))] = moments


def run_set(runs: Sequence[int]) -> RunSet:
    return sum(1 << run for run in runs)


def _spread_over(limits: list[float]) -> list[float]:
    if len(limits) <= _MOST_LIMITS:
        return limits
    return [limits[n * len(limits) // _MOST_LIMITS] for n in range(_MOST_LIMITS)]
