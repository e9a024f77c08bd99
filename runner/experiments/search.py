"""Searches for the step that doomed a run, when each fork is a matter of chance. No I/O.

A fork at step N replays the steps before N and goes live from N. If step K doomed the run, forks
up to K pass some of the time, and later ones hardly ever. A plain binary search takes one unlucky
fork for proof, and never recovers. This one keeps a probability for each explanation, updates
them all after each fork, and forks next where it expects to learn most for the calls it pays.

Its confidence assumes that 15% or more of early forks pass, and at most 10% of late ones.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

CONFIDENT = 0.95
REPEATS = 12
MOST_FORKS = 80

type Shape = Literal["never", "gradual"]
type Answer = int | Shape
"""A step; or no fork passes; or the chance to pass fades over the whole run."""

_RESCUE_RATES = {0.15: 0.1, 0.3: 0.2, 0.5: 0.25, 0.7: 0.2, 0.9: 0.1, 0.99: 0.15}
"""How often a fork passes if it is early enough, and how likely each rate is thought at first."""
_LATE_RATES = {0.002: 0.9, 0.1: 0.1}
"""How often a fork passes though it is too late, as a model may mend its own mistake."""
_PRIOR_OF_SHAPE: dict[Shape, float] = {"never": 0.2, "gradual": 0.03}
_COST_OF_A_START = 10
"""In live calls. Without it, the search would spend its tries on the last steps."""
_NEGLIGIBLE = 1e-6


@dataclass
class _Explanation:
    early_rate: float
    late_rate: float
    probability: float

    def rate(self, earliness: float) -> float:
        return self.late_rate + (self.early_rate - self.late_rate) * earliness


class Search:
    def __init__(self, steps: Sequence[int], repeats: int) -> None:
        """`steps` are those that can be forked at. Each is tried at most `repeats` times."""
        self._steps, self._repeats = list(steps), repeats
        self._position = {step: position for position, step in enumerate(steps)}
        self._tries = Counter[int]()
        prior_of_step = (1 - sum(_PRIOR_OF_SHAPE.values())) / len(steps)
        self._explanations: dict[Answer, list[_Explanation]] = {
            step: _explanations(prior_of_step) for step in steps
        }
        self._explanations["never"] = [_Explanation(0, 0, _PRIOR_OF_SHAPE["never"])]
        if len(steps) > 3:  # With fewer, a slope cannot be told from a step.
            self._explanations["gradual"] = _explanations(_PRIOR_OF_SHAPE["gradual"])
        self._normalise()

    def add(self, step: int, passed: bool | None) -> None:
        """Take in one fork. One whose result is unknown only uses up a try."""
        self._tries[step] += 1
        if passed is None:
            return
        for answer, explanations in self._explanations.items():
            earliness = self._earliness(answer, step)
            for each in explanations:
                rate = each.rate(earliness)
                each.probability *= rate if passed else 1 - rate
        self._normalise()

    def probabilities(self) -> dict[Answer, float]:
        """Give each answer's probability, the likeliest first."""
        sums: dict[Answer, float] = {}
        for answer, explanations in self._explanations.items():
            sums[answer] = sum(each.probability for each in explanations)
        return dict(sorted(sums.items(), key=lambda item: -item[1]))

    @property
    def confidence(self) -> float:
        return max(self.probabilities().values())

    def answer(self) -> Answer | None:
        """Give the answer that is likelier than all others together, if there is one."""
        answer, probability = next(iter(self.probabilities().items()))
        return answer if probability > 0.5 else None

    def next_steps(self, count: int = 1) -> list[int]:
        """Choose up to `count` forks to run at the same time, or none if the search is over."""
        if self.confidence >= CONFIDENT:
            return []
        worth = self._worth_of_steps()
        chosen: list[int] = []
        for step in sorted(self._steps, key=lambda step: -worth[step]):
            chosen += [step] * min(self._repeats - self._tries[step], count - len(chosen))
        return chosen

    def _worth_of_steps(self) -> dict[int, float]:
        """Divide what a fork at each step would tell about the answer by what it would cost."""
        answers: dict[Answer, _Explanation] = {}
        for answer, explanations in self._explanations.items():
            if (merged := _merged(explanations)).probability > _NEGLIGIBLE:
                answers[answer] = merged
        worth: dict[int, float] = {}
        for position, step in enumerate(self._steps):
            chance = noise = 0.0
            for answer, each in answers.items():
                rate = each.rate(self._earliness(answer, step))
                chance += each.probability * rate
                noise += each.probability * _entropy(rate)
            live_calls = len(self._steps) - position
            worth[step] = (_entropy(chance) - noise) / (live_calls + _COST_OF_A_START)
        return worth

    def _earliness(self, answer: Answer, step: int) -> float:
        """Give 1 if a fork at this step is early enough, and 0 if it is too late."""
        if answer == "gradual":
            return 1 - self._position[step] / (len(self._steps) - 1)
        return float(answer != "never" and step <= answer)

    def _normalise(self) -> None:
        total = sum(self.probabilities().values())
        for explanations in self._explanations.values():
            for each in explanations:
                each.probability /= total


def _explanations(prior: float) -> list[_Explanation]:
    found: list[_Explanation] = []
    for early_rate, early_prior in _RESCUE_RATES.items():
        for late_rate, late_prior in _LATE_RATES.items():
            found.append(_Explanation(early_rate, late_rate, prior * early_prior * late_prior))
    return found


def _merged(explanations: list[_Explanation]) -> _Explanation:
    total = sum(each.probability for each in explanations)
    if not total:
        return _Explanation(0, 0, 0)
    early_rate = sum(each.probability * each.early_rate for each in explanations) / total
    late_rate = sum(each.probability * each.late_rate for each in explanations) / total
    return _Explanation(early_rate, late_rate, total)


def _entropy(chance: float) -> float:
    if not 0 < chance < 1:
        return 0.0
    return -chance * math.log(chance) - (1 - chance) * math.log(1 - chance)
