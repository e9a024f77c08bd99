"""One run with another model: its plan and its judgement, and the result of many.

`sweep --model` and the test runners differ only in who starts the agent.

- Each run is a `fork --live llm` from step 1. Under `sweep` it runs in a copy of the project.
- The model changes in a call's body and URL. A server at `@URL` gets only the body and the headers
  that name its format. A call that is signed for AWS is signed again, or else not sent.
- A WebSocket to a model other than OLD answers from the cassette.
- A server that does not know a model is asked once, by each of xdist's workers. Those share the
  cost limit equally. The JavaScript runners run all tests once for each model and repeat.
- Cost, tokens and time are means of the judged runs, and time counts from a run's first call. A run
  is compared only with runs of the same test.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...replay.rewriting.fork import Fork
from ...replay.verdict.findings import Finding, Verdict, name_of_call, one_line
from ...session.live.swapping import ModelChoice, ModelSwap, chat_models_in
from ...session.plan import Mode, Plan
from ...settings.model import Settings
from ...traffic.cassette.model import Cassette
from ...traffic.errors import WiretapeError
from ...traffic.text import clip
from ...trajectory.build import build_trajectory
from ...trajectory.compare.judging import Judgement
from ...trajectory.compare.models import ModelRun, ModelsResult
from ...trajectory.compare.runs import Origin, RunSummary, summarise
from ...trajectory.model import Trajectory
from ...trajectory.review.reviewing import changes_between
from ..budget import Budget
from .keeping import keep, unused_path
from .outages import outage_of

_NOT_IN_A_FILE_NAME = re.compile(r"^\.|[^\w.-]+")


@dataclass(frozen=True)
class ModelTrial:
    choice: ModelChoice
    test: str
    recording: Path
    recorded: Trajectory
    recording_failed: bool
    judgement: Judgement
    cassette: Cassette | None = None


def plan_with(choice: ModelChoice, replay: Plan, path: Path, budget: Budget) -> Plan:
    """Turn the plan of a replay into one in which only model calls go live, recorded to `path`."""
    plan = Plan(Mode.FORK, replay.settings, path, replay.cassette, forked_from=replay.path)
    return replace(plan, fork=Fork(0, "llm"), watch=budget, swap=ModelSwap(choice))


def judgement_of(
    plan: Plan, verdict: Verdict, run: Trajectory, by_its_test: Judgement
) -> Judgement:
    """Let the test's word stand only if the run tried the model, and had every answer."""
    assert plan.swap
    if unknown := plan.swap.choice.why_unknown(run.cassette, chat_models_in(plan.cassette)):
        return Judgement(None, unknown)
    for finding in verdict.findings:
        if finding.kind not in ("outcome", "missing"):
            return Judgement(None, _lack_of(finding))
    if not plan.swap.replaced:
        why = f": {by_its_test.reason}" if by_its_test.reason else ""
        return Judgement(None, f"it never called the model{why}")
    is_answered = any(call.kind == "model" and not call.error for call in run.calls)
    if run.calls and not (by_its_test.passed and is_answered):
        if outage := outage_of(build_trajectory(plan.cassette, plan.settings), run):
            return Judgement(None, outage)
    return by_its_test


def why_not_run(error: WiretapeError, plan: Plan) -> str:
    """Word an error without the trial's temporary path, so that equal reasons are told once."""
    return str(error).rpartition(f"{plan.path} was not written: ")[2]


def _lack_of(finding: Finding) -> str:
    call = name_of_call(finding.method, finding.url)
    if finding.differences:  # The finding then names the nearest recorded call.
        call = f"a call like {call}, with {'; '.join(map(one_line, finding.differences[:3]))}"
    return f"neither the cassette nor a stub answers {call}"


@dataclass(frozen=True)
class Spending:
    live_calls: int
    cost: float | None
    stopped: str | None


def result_of(
    choices: Sequence[ModelChoice],
    trials: Iterable[ModelTrial],
    spending: Spending,
    settings: Settings,
    output: Path | None,
    models_by_test: Mapping[str, Sequence[str]],
) -> ModelsResult:
    """Sum the trials up, and keep each in `output`, in a folder for its model."""
    runs: list[ModelRun] = []
    numbers = Counter[tuple[str, str]]()
    not_recorded: set[str] = set()
    for trial in trials:
        choice = trial.choice
        numbers[choice.name, trial.test] += 1
        name = f"{choice.name}: {trial.test} #{numbers[choice.name, trial.test]}"
        runs.append(_run_of(trial, name, settings, output))
        if not runs[-1].is_baseline:
            not_recorded.add(choice.name)
    names = [choice.name for choice in choices]
    baseline = next((run.model for run in runs if run.model not in not_recorded), None)
    left_out = {c.name: tests for c in choices if (tests := _left_out(c, models_by_test))}
    return ModelsResult(
        names, baseline, runs, spending.live_calls, spending.cost, spending.stopped, left_out
    )


def _left_out(choice: ModelChoice, models_by_test: Mapping[str, Sequence[str]]) -> list[str]:
    tests = models_by_test.items()
    return sorted(test for test, models in tests if models and not choice.applies_to(models))


def _run_of(trial: ModelTrial, name: str, settings: Settings, output: Path | None) -> ModelRun:
    judgement, cassette = trial.judgement, trial.cassette
    summary, changes, path = RunSummary(name, judgement), [], None
    if cassette and cassette.exchanges:
        if output:
            path = unused_path(output / _file_name(trial.choice.name), _file_name(trial.test))
            keep(judgement.kept_in(cassette), path)
            name = str(path)
        run = build_trajectory(cassette, settings)
        summary = summarise(name, run, judgement, Origin(trial.recorded, settings))
        summary = replace(summary, seconds=_time_from_first_call(run))
        if judgement.passed is not None:  # A run that was cut short leaves out everything.
            changes = changes_between(trial.recorded, run, settings)
    return ModelRun(
        name=name,
        model=trial.choice.name,
        test=trial.test,
        passed=judgement.passed,
        reason=judgement.reason,
        path=path and str(path),
        recording=str(trial.recording),
        summary=summary,
        changes=changes,
        recording_failed=trial.recording_failed,
        stubbed=cassette.stubbed_steps if cassette else 0,
        is_baseline=trial.choice.changes_nothing_in(chat_models_in(trial.recorded.cassette)),
    )


def _time_from_first_call(run: Trajectory) -> float | None:
    """Leave out the start, in which only the first run of a process imports its SDK."""
    start = run.cassette.exchanges[0].start
    return None if run.duration is None or start is None else max(run.duration - start, 0)


def _file_name(name: str) -> str:
    return _NOT_IN_A_FILE_NAME.sub("_", clip(name, 80)).strip("_") or "run"
