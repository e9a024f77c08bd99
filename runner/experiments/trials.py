"""Runs an agent many times against its cassette, and judges each run.

`bisect`, `sweep` and `faults` say which trials to make. This keeps them within the budget, and
stops them if one changes the project's files.

With only `--reset`, trials go one at a time. A service's inbound requests are played from the
cassette: they are no live calls, and no steps to fork or fault.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from ...replay.rewriting.fork import Fork
from ...replay.verdict.findings import Finding
from ...session.plan import Mode, Plan, read_for_replay
from ...settings.model import Settings
from ...traffic.cassette.model import Cassette
from ...traffic.errors import WiretapeError
from ...traffic.text import plural
from ...traffic.wire.jsontree import Json
from ...trajectory import figures
from ...trajectory.build import build_trajectory
from ...trajectory.compare.judging import Judgement, PassCriteria
from ...trajectory.compare.runs import Origin
from ...trajectory.model import Call, Totals, Trajectory

# Loading `serving` now keeps the first agent from waiting for it, and from taking that for a fault.
from .. import serving as serving
from ..budget import Budget
from ..files_guard import FilesGuard
from ..many import in_parallel
from ..process import signals
from ..result import RunResult
from ..running import run
from ..spec import Agent, RunSpec
from ..suites.problems import end_of_stderr
from ..surroundings.scratch import temporary_folder
from .judge_command import JudgeCommand
from .messages import Messages
from .outages import outage_of


@dataclass(frozen=True, eq=False)
class Scenario:
    """A recorded run, how to run it again, and what counts as passing."""

    name: str
    path: Path
    settings: Settings
    agent: Agent
    criteria: PassCriteria
    judge_command: str | None
    recorded: Trajectory

    @property
    def steps(self) -> list[Call]:
        """List the agent's own calls. A service's clients are played, and are no part of it."""
        is_side_traffic = self.settings.side_traffic
        calls = [call for call in self.recorded.calls if call.kind != "inbound"]
        return [call for call in calls if not is_side_traffic(call.exchange.request)]

    @property
    def origin(self) -> Origin:
        return Origin(self.recorded, self.settings)

    @property
    def must_run_alone(self) -> bool:
        """A reset command with no workspace would pull the ground from under other runs."""
        return bool(self.agent.files.reset) and not self.agent.files.workspace


def load_scenario(
    name: str,
    path: Path,
    settings: Settings,
    agent: Agent,
    criteria: PassCriteria,
    judge_command: str | None = None,
) -> Scenario:
    recorded = build_trajectory(read_for_replay(path), settings)
    return Scenario(name, path, settings, agent, criteria, judge_command, recorded)


@dataclass(frozen=True)
class Trial:
    result: RunResult
    trajectory: Trajectory
    judgement: Judgement

    @property
    def drifts(self) -> list[Finding]:
        """List where its calls or files left the recording. Its outcome is the judge's matter."""
        findings = self.result.verdict.findings
        return [each for each in findings if each.kind != "outcome" or each.is_about_files]

    def describe_drift(self) -> str:
        first = self.drifts[0]
        text = f"{first.headline}: {first.message}"
        if self.result.exit_code and not self.result.verdict.served:
            text += "".join(f" ({line})" for line in end_of_stderr(self.result)[-1:])
        return text

    @property
    def judgement_if_on_course(self) -> Judgement:
        """Give no judgement on a trial that left the recording before it was to go live."""
        if self.drifts:
            return Judgement(None, f"it left the recording at {self.describe_drift()}")
        return self.judgement

    @property
    def cassette(self) -> Cassette:
        """Give the run as it is to be kept, with its judgement."""
        return self.judgement_if_on_course.kept_in(self.trajectory.cassette)


class Trials:
    def __init__(
        self, scenarios: list[Scenario], jobs: int, max_cost: float | None, messages: Messages
    ) -> None:
        self.budget = Budget(scenarios[0].settings, max_cost)
        for scenario in scenarios:
            self.budget.expect_calls_like(scenario.recorded)
        self.jobs = 1 if any(each.must_run_alone for each in scenarios) else jobs
        self.messages = messages
        self._guard: FilesGuard | None = None

    @property
    def stopped(self) -> str | None:
        """Why no more trials begin."""
        return "it was interrupted" if signals.was_signalled() else self.budget.stopped

    def reproduce(self, scenario: Scenario, own_paths: Collection[Path] = ()) -> Trial:
        """Replay a run that must keep to its recording, and watch the project's files from now on.

        `own_paths` are what wiretape writes meanwhile.
        """
        if not scenario.agent.files.are_given:
            self._guard = FilesGuard([scenario.path, *own_paths])
        trial = self.replay(scenario)
        self._check_files()
        if trial.drifts:
            raise WiretapeError(
                f"{scenario.path} does not replay, so nothing can be tried on it. "
                f"{trial.describe_drift()}. `wiretape replay` tells more."
            )
        return trial

    def replay(self, scenario: Scenario) -> Trial:
        """Replay with nothing live. The outcome is read only if something is expected of it."""
        cassette = scenario.recorded.cassette
        plan = Plan(Mode.REPLAY, scenario.settings, scenario.path, cassette, keeps_waits=True)
        return run_trial(scenario, plan, scenario.criteria.expected)

    def fork(self, scenario: Scenario, fork: Fork) -> Trial:
        return self._record(scenario, Mode.FORK, fork=fork)

    def go_live(self, scenario: Scenario, step: int) -> Trial:
        """Go live at this step, or at an earlier one that differs."""
        return self._record(scenario, Mode.UPDATE, live_from=step - 1)

    def each[Job, Tried](
        self, work: Callable[[Job], Tried], jobs: Iterable[Job], at_once: int
    ) -> Iterator[tuple[Job, Tried]]:
        """Yield each job with its trial. One that was cut short tells nothing, and is dropped."""

        def attempt(job: Job) -> tuple[Job, Tried | None]:
            try:
                trial = work(job)
            except WiretapeError as error:
                self.budget.stop(str(error))
                return job, None
            return job, None if signals.was_signalled() else trial

        for job, trial in in_parallel(attempt, jobs, at_once, lambda: bool(self.stopped)):
            try:
                self._check_files()
            except WiretapeError as error:
                self.budget.stop(str(error))
            if trial:
                yield job, trial

    def tell_what_was_spent(self) -> None:
        if self.budget.calls:
            self.messages.say(self.budget.describe())

    def _check_files(self) -> None:
        if self._guard:
            self._guard.check()

    def _record(self, scenario: Scenario, mode: Mode, **from_where: Fork | int) -> Trial:
        with temporary_folder() as folder:
            plan = Plan(mode, scenario.settings, folder / "trial.jsonl", scenario.recorded.cassette)
            plan = replace(plan, forked_from=scenario.path, watch=self.budget, **from_where)
            return run_trial(scenario, plan)


def estimate(calls: Sequence[Call]) -> str:
    """Say what it takes to make these recorded calls live."""
    totals = Totals.of(calls)
    cost = "of unknown cost" if totals.without_cost else f"for {figures.dollars(totals.cost)}"
    return f"{plural(len(calls), 'live call')} {cost}"


def run_trial(scenario: Scenario, plan: Plan, expected: Json = None) -> Trial:
    with ExitStack() as kept:
        command = JudgeCommand(scenario.judge_command, scenario.agent, kept)
        result = run(RunSpec(plan, command.agent, expected=expected))
        signals.raise_if_signalled()
        trajectory = build_trajectory(_cassette_of(result), scenario.settings)
        judgement = scenario.criteria.judge(trajectory)
        if result.timed_out:
            judgement = Judgement(False, f"it had not ended after {scenario.agent.timeout:g} s")
        if judgement.passed:
            judgement = command.judge(result)
    has_failed_live = not judgement.passed and result.session.live and trajectory.calls
    if has_failed_live and (outage := outage_of(scenario.recorded, trajectory)):
        judgement = Judgement(None, outage)
    return Trial(result, trajectory, judgement)


def _cassette_of(result: RunResult) -> Cassette:
    """Give the run as it went. A replay's cassette would hold the recorded ending."""
    cassette, outcome = result.session.cassette, result.session.outcome
    if result.spec.plan.mode.records:
        return cassette
    events = [event for event in cassette.events if event.kind != "outcome"]
    events += [outcome] if outcome else []
    closing = cassette.closing and replace(cassette.closing, judged=None)
    return replace(cassette, events=tuple(events), closing=closing)
