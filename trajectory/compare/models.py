"""What came of trying models on recorded runs. `sweep`, pytest and JavaScript all end here.

A run has a name that no other has, and each figure lists the names of the runs that it counts.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import computed_field

from ...replay.verdict.changes import ACTIONS, Change, Kind
from ...traffic.validation import NOT_IN_JSON
from .runs import Group, RunSummary, group_of
from .statistics import SIGNIFICANT, TaskCounts, lead_by_task, rate

_KINDS: tuple[Kind, ...] = (*ACTIONS, "answer", "outcome")
"""Another wording is a matter of course, and a tool's other result only follows from its call."""
_WIDEST_INTERVAL = 0.3
"""Ten passes in ten runs are just enough."""


@dataclass(frozen=True)
class ModelRun:
    name: str
    model: str
    test: str
    passed: bool | None
    reason: str
    path: str | None
    """Its cassette, if it was kept."""
    recording: str
    """The cassette that it was tried on."""
    summary: RunSummary = field(metadata=NOT_IN_JSON)
    changes: Sequence[Change] = field(metadata=NOT_IN_JSON)
    """From that cassette."""
    recording_failed: bool = field(metadata=NOT_IN_JSON)
    stubbed: int = 0
    """How many of its steps a stub answered."""
    is_baseline: bool = field(default=False, metadata=NOT_IN_JSON)
    """Whether its model is the one that its own cassette was recorded with."""


@dataclass(frozen=True)
class TestScore:
    """One model on one test."""

    model: str
    test: str
    passed: int
    failed: int
    unknown: int
    worse: bool | None
    """`None` if it failed more often than before, but chance could explain that."""
    runs: list[str]


@dataclass(frozen=True)
class BehaviourChange:
    model: str
    kind: Kind
    summary: str
    tests: list[str]
    runs: list[str]
    failed: int
    """How many of those runs failed."""


@dataclass(frozen=True)
class ModelsResult:
    models: Sequence[str] = field(metadata=NOT_IN_JSON)
    baseline: str | None
    """The one of them that all its tests' cassettes were recorded with."""
    runs: Sequence[ModelRun]
    live_calls: int
    spent: float | None
    stopped: str | None
    left_out: dict[str, list[str]] = field(default_factory=dict[str, list[str]])
    """For a model, the tests that have no call to the one that it replaces."""

    @computed_field
    @cached_property
    def variants(self) -> list[Group]:
        """List the models, the highest pass rate first."""
        groups = [
            group_of(model, [run.summary for run in self.runs if run.model == model])
            for model in self.models
        ]
        return sorted(groups, key=lambda each: -each.pass_rate.value if each.pass_rate else 1)

    @computed_field
    @cached_property
    def p(self) -> float | None:
        """Test the leader against its closest rival. It has to beat all, so needs no correction."""
        if len(self.variants) < 2 or not all(each.pass_rate for each in self.variants):
            return None
        leader, *others = [each.name for each in self.variants]
        rivals = [list(self._counts_by_task(leader, other)) for other in others]
        return max(map(lead_by_task, rivals)) if all(rivals) else None

    @computed_field
    @property
    def winner(self) -> str | None:
        return self.variants[0].name if self.p is not None and self.p <= SIGNIFICANT else None

    @computed_field
    @property
    def too_few(self) -> bool:
        """Tell whether the runs leave a pass rate wide open, and show no winner either."""
        rates = [each.pass_rate for each in self.variants]
        widths = [(each.high or 0) - (each.low or 0) if each else 1 for each in rates]
        return not self.winner and max(widths) > _WIDEST_INTERVAL

    @computed_field
    @cached_property
    def tests(self) -> list[TestScore]:
        return [self._score(model, test) for model, test in self._runs_of]

    @computed_field
    @cached_property
    def changes(self) -> list[BehaviourChange]:
        """List what the runs did otherwise than their recordings. What goes with failure leads."""
        having = defaultdict[tuple[str, Kind, str], dict[str, ModelRun]](dict)
        for run in self.runs:
            for change in run.changes:
                if change.kind in _KINDS and not change.is_implied:
                    having[run.model, change.kind, change.summary][run.name] = run
        changes: list[BehaviourChange] = []
        for key, runs in having.items():
            tests = sorted({run.test for run in runs.values()})
            failed = sum(run.passed is False for run in runs.values())
            changes.append(BehaviourChange(*key, tests, list(runs), failed))
        return sorted(changes, key=lambda c: (c.kind not in ACTIONS, -c.failed, -len(c.runs)))

    @property
    def worse(self) -> list[TestScore]:
        return [each for each in self.tests if each.worse]

    @property
    def in_doubt(self) -> list[TestScore]:
        return [each for each in self.tests if each.worse is None]

    @property
    def exit_code(self) -> int:
        if self.worse and not self.stopped:
            return 1
        is_whole = all(each.size and not each.unknown for each in self.variants)
        return 0 if is_whole and not self.stopped and not self.in_doubt else 2

    @cached_property
    def _runs_of(self) -> dict[tuple[str, str], list[ModelRun]]:
        """Group the runs by model and test."""
        groups: dict[tuple[str, str], list[ModelRun]] = {}
        for run in sorted(self.runs, key=lambda run: (self.models.index(run.model), run.test)):
            groups.setdefault((run.model, run.test), []).append(run)
        return groups

    def _counts(self, model: str | None, test: str) -> tuple[int, int]:
        """Return how many runs passed, and how many could be judged."""
        endings = [run.passed for run in self._runs_of.get((model or "", test), [])]
        return endings.count(True), len(endings) - endings.count(None)

    def _counts_by_task(self, a: str, b: str) -> Iterator[TaskCounts]:
        for test in {test for _, test in self._runs_of}:
            if (a, test) in self._runs_of and (b, test) in self._runs_of:
                yield TaskCounts(*self._counts(a, test), *self._counts(b, test))

    @cached_property
    def _baselines(self) -> dict[str, str]:
        """Give each test its own, as a suite may have been recorded with several models."""
        return {run.test: run.model for run in reversed(self.runs) if run.is_baseline}

    def _score(self, model: str, test: str) -> TestScore:
        runs = self._runs_of[model, test]
        passed, judged = self._counts(model, test)
        worse, names = self._is_worse(model, test), [run.name for run in runs]
        return TestScore(model, test, passed, judged - passed, len(runs) - judged, worse, names)

    def _is_worse(self, model: str, test: str) -> bool | None:
        """Hold it to the recorded model's own runs, if there are any, and else to the recording."""
        passed_before, judged_before, passed, judged = counts = self._to_baseline[model][test]
        if not judged_before:
            if passed == judged or self._runs_of[model, test][0].recording_failed:
                return False
            return _mostly_fails([counts]) or model in self._mostly_failing or None
        if passed * judged_before >= passed_before * judged:
            return False
        # Each test that ever failed is one more chance for a false alarm.
        others = self._to_baseline[model].values()
        chances = sum(each.hits_b < each.size_b for each in others)
        return lead_by_task([counts]) * chances <= SIGNIFICANT or model in self._behind or None

    @cached_property
    def _to_baseline(self) -> dict[str, dict[str, TaskCounts]]:
        """For each model and test, count the recorded model's runs as A, and its own as B."""
        found = defaultdict[str, dict[str, TaskCounts]](dict)
        for model, test in self._runs_of:
            baseline = self._baselines.get(test, self.baseline)
            before = (0, 0) if model == baseline else self._counts(baseline, test)
            found[model][test] = TaskCounts(*before, *self._counts(model, test))
        return found

    @cached_property
    def _behind(self) -> set[str]:
        """The models that pass less often than the recorded one, on all their tests together."""
        return {
            model
            for model, tests in self._to_baseline.items()
            if lead_by_task(list(tests.values())) <= SIGNIFICANT
        }

    @cached_property
    def _mostly_failing(self) -> set[str]:
        """The models that fail most runs of the tests whose recordings passed."""
        left_out = {run.test for run in self.runs if run.recording_failed}
        return {
            model
            for model, tests in self._to_baseline.items()
            if _mostly_fails([tests[test] for test in tests.keys() - left_out])
        }


def _mostly_fails(tests: Sequence[TaskCounts]) -> bool:
    """Ask for much: the recording is one good run, and its model may have failed at times too."""
    passes = rate(sum(each.hits_b for each in tests), sum(each.size_b for each in tests))
    return passes is not None and (passes.high or 0) < 0.5
