"""`wiretape update`: finds out offline which runs need a live call, and then makes only those."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

from ...replay.answering.stubs import unused_stubs_note
from ...replay.rewriting.reuse import Reusable
from ...replay.verdict.causes import SharedCauses
from ...replay.verdict.findings import Finding
from ...session.plan import Plan
from ...settings.model import Settings
from ...traffic.cassette.model import Cassette
from ...traffic.cassette.versions import MISSING, Version
from ...traffic.providers.decode import is_to_a_model
from ...trajectory.build import build_trajectory
from ...trajectory.model import Totals
from ...trajectory.review.model import Review
from ...trajectory.review.reviewing import review
from .. import advice, policy
from ..budget import Budget, hosts_that_refused
from ..experiments.messages import Progress
from ..files_guard import FilesGuard
from ..process import signals
from ..result import RunResult
from .attempts import Attempt, attempt_all, survey_plan
from .problems import end_of_stderr, has_crashed, problems_of
from .suite import Suite, SuiteRun

type _Updated = tuple[str, Cassette | None, Cassette]
"""A run's name, with its old cassette and its new one."""

_CURE = "Give its [[run]] a workspace or a reset command."


@dataclass(frozen=True)
class Need:
    """A run that has to go live, and what that may take if it goes as its recording did."""

    run: SuiteRun
    why: Literal["missing", "drifted", "stale"]
    from_start: bool
    version: Version | None
    """Of the cassette that this was worked out from."""
    difference: int | None = None
    """The index at which its offline run left the cassette."""
    first_live: int = 0
    """The index of the first exchange that is not replayed."""
    calls: int | None = None
    cost: float | None = None
    """`None` is unknown."""
    reusable: int = 0
    """How many of those calls are not made if their request turns out to be unchanged."""


class Survey:
    """The offline half. It sorts a suite's runs by what a replay shows."""

    def __init__(self, *, refreshes_stale: bool, from_start: bool, live: policy.AskedLive) -> None:
        self.live: policy.AskedLive = live
        self.refreshes_stale, self._from_start = refreshes_stale, from_start
        self.needs: list[Need] = []
        self.unchanged: list[str] = []
        self.failed: list[str] = []
        """The runs with a problem that no new recording would mend."""
        self.problems = SharedCauses()
        self.highest_call_cost = 0.0
        self.refusing_hosts: set[str] = set()

    @property
    def exit_code(self) -> int:
        kinds = {shared.finding.kind for shared in self.problems.rarest_first()}
        if kinds == {"could not run"}:
            return 2
        return 1 if kinds else 0

    def replay(self, suite: Suite, runs: list[SuiteRun], jobs: int, progress: Progress) -> None:
        recorded = [run for run in runs if run.cassette.exists()]
        in_place = [run for run in recorded if not run.agent.files.are_given]
        guard = FilesGuard([run.cassette for run in suite.runs]) if in_place else None
        others = [run for run in recorded if run.agent.files.are_given]
        for group in (in_place, others):
            attempts = attempt_all(group, survey_plan, jobs)
            for attempt in progress(attempts, len(group), "replaying"):
                self._add(attempt)
            signals.raise_if_signalled()
            if guard and group is in_place and self.needs:
                guard.check(_CURE)
        missing = [run for run in runs if not run.cassette.exists()]
        self.needs += [Need(run, "missing", from_start=True, version=MISSING) for run in missing]
        self.needs.sort(key=lambda need: need.run.name)

    def fail(self, name: str, problems: list[Finding]) -> None:
        self.problems.add(name, problems)
        self.failed.append(name)

    def _add(self, attempt: Attempt) -> None:
        run, result = attempt.run, attempt.result
        if result and not result.timed_out and (need := self._need_of(run, result)):
            self.needs.append(need)
        elif problems := problems_of(attempt):
            self.fail(run.name, problems)
        else:
            self.unchanged.append(run.name)

    def _need_of(self, run: SuiteRun, result: RunResult) -> Need | None:
        plan, findings = result.spec.plan, result.verdict.findings
        cassette = plan.cassette
        drift = policy.first_difference(result.verdict, cassette, has_failed=bool(result.exit_code))
        early = policy.early_start(cassette, drift, refreshes=self.refreshes_stale)
        start = drift if early is None else early
        if start is None:
            return None
        first = 0 if self._from_start else start
        why = "stale" if drift is None else "drifted"
        need = Need(run, why, self._from_start, plan.version, drift, first)
        only_the_result = findings and all(each.is_about_reported_result for each in findings)
        if first == len(cassette.exchanges) and only_the_result:
            return replace(need, calls=0, cost=0)
        calls = build_trajectory(cassette, run.settings).calls
        self.highest_call_cost = max(self.highest_call_cost, *(call.cost or 0 for call in calls))
        self.refusing_hosts |= hosts_that_refused(cassette)
        later = calls[first:]
        if self.live == "llm":
            later = [call for call in later if is_to_a_model(call.exchange.request)]
        if not (self._from_start or self.refreshes_stale):
            reusable = Reusable(cassette.exchanges)
            need = replace(need, reusable=sum(call.number - 1 in reusable for call in later[1:]))
        totals = Totals.of(later)
        cost = None if totals.without_cost else totals.cost
        return replace(need, calls=max(len(later), 1), cost=cost)


class Update:
    """The live half. It stops at the budget's first objection."""

    def __init__(self, survey: Survey, settings: Settings, max_cost: float | None) -> None:
        self._survey, self._settings = survey, settings
        self._needs = {need.run.name: need for need in survey.needs}
        self.budget = Budget(settings, max_cost, survey.highest_call_cost, survey.refusing_hosts)
        self.saved: list[str] = []
        self.warnings: list[str] = []
        self.reused = 0
        """How many answers of a model did not have to be paid for again."""
        self.reused_loosely = 0
        self._stubs_used: set[str] = set()
        self._stubs_offered: list[str] = []

    @property
    def left(self) -> list[str]:
        """The runs that needed an update and still do."""
        return sorted(self._needs.keys() - set(self.saved))

    @property
    def exit_code(self) -> int:
        return 2 if self.budget.stopped and self.left else self._survey.exit_code

    def run(
        self,
        jobs: int,
        progress: Progress,
        noting: Callable[[Iterator[_Updated]], Iterator[_Updated]] = iter,
    ) -> Review:
        """Return what changed in the cassettes that were saved, and in the runs that failed.

        The old and the new cassettes pass through `noting`, as they are not kept.
        """
        runs = [need.run for need in self._survey.needs]
        # The first goes alone, so that a wrong key costs one call and replaces nothing.
        tried = chain(self._run_some(runs[:1], 1), self._run_some(runs[1:], jobs))
        pairs = filter(None, progress(tried, len(runs), "updating"))
        changed = review(noting(pairs), self._settings, self._survey.failed)
        unused = unused_stubs_note(
            name for name in self._stubs_offered if name not in self._stubs_used
        )
        if unused and self._survey.live == "llm":
            self.warnings.append(unused)
        return changed

    def _run_some(self, runs: Sequence[SuiteRun], jobs: int) -> Iterator[_Updated | None]:
        """Yield once for each run that was tried: what it recorded, if that was saved or failed."""
        again: list[SuiteRun] = []
        for attempt in attempt_all(runs, self._plan, jobs, lambda: bool(self.budget.stopped)):
            setback, name = attempt.result and attempt.result.session.setback, attempt.run.name
            if setback and setback.cause == "expired ID" and not self._needs[name].from_start:
                self._needs[name] = replace(self._needs[name], from_start=True)
                self.warnings.append(f"{name}: {setback.reason}")
                again.append(attempt.run)
            else:
                yield self._take(attempt)
        if again:
            yield from self._run_some(again, jobs)

    def _plan(self, run: SuiteRun) -> Plan:
        need = self._needs[run.name]
        self.budget.make_room_for(need.cost or 0)
        asked = "refresh" if self._survey.refreshes_stale else "update"
        plan = policy.plan_for(
            asked,
            run.cassette,
            run.settings,
            run.contract,
            difference=need.difference,
            live=self._survey.live,
        )
        if need.from_start:
            plan = policy.from_start(plan)
        return replace(plan, is_update=True, version=need.version, watch=self.budget)

    def _take(self, attempt: Attempt) -> _Updated | None:
        name, result = attempt.run.name, attempt.result
        if result and has_crashed(result) and not result.session.live and _ended_by_itself(result):
            words = "".join(end_of_stderr(result)[-1:])
            self.budget.stop(
                f"the agent of {name} exited with {result.exit_code} before any live call, as "
                f"it would with a key missing: {words}"
            )
        if result:
            self.reused += result.session.reused
            self.reused_loosely += result.session.reused_loosely
        if ended := result.session if result else attempt.failure:
            self._stubs_used |= ended.stubs_used
            self._stubs_offered += map(str, attempt.run.settings.stubs)
        if self.budget.stopped and not (result and result.session.saved):
            return None
        problems = problems_of(attempt)
        if attempt.error and policy.is_spoilt_by_replay(attempt.error):
            self.warnings.append(f"{name}: {advice.for_spoilt_replay(advice.COMMAND_LINE)}")
        setback = result and result.session.setback
        if result and setback and setback.cause == "agent":
            problems.append(Finding("not saved", _why_not_saved(result)))
        elif (
            result and not problems and policy.has_lost_its_calls(result.spec.plan, result.session)
        ):
            problems = [Finding("not saved", _why_not_saved(result))]
        # An agent that crashed because its service was down is not the one to blame.
        elif result and not result.session.saved and (result.session.why_not_saved or not problems):
            problems = [Finding("could not run", _why_not_saved(result))]
        if problems:
            self._survey.fail(name, problems)
        if result and result.session.saved:
            self.saved.append(name)
            self.warnings += result.warnings
        elif attempt.failure and attempt.failure.paid_for:
            return name, None, attempt.failure.paid_for
        elif not (result and problems and result.session.cassette.exchanges):
            return None
        before = None if self._needs[name].why == "missing" else result.spec.plan.cassette
        return name, before, result.session.cassette


def _ended_by_itself(result: RunResult) -> bool:
    return not result.timed_out and not result.interrupted


def _why_not_saved(result: RunResult) -> str:
    if reason := result.session.why_not_saved:
        return reason
    if result.interrupted:
        return "it was interrupted, and its cassette is left as it was"
    if result.session.cassette.exchanges:
        return "it matched its cassette this time, so the agent does not do the same in each run"
    return f"{policy.NO_CALL}. `wiretape doctor` finds calls that go past it."
