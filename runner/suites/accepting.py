"""`wiretape accept`: gathers what each run would have accepted, and then writes what is chosen."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from ...replay.rewriting.accepting import Acceptance
from ...replay.verdict.causes import SharedCauses, causes_of, key_of
from ...replay.verdict.findings import Finding
from ...session.plan import Plan
from ...session.recording.accepted import save_accepted
from ...traffic.errors import CassetteError
from ..experiments.messages import Progress
from ..process import signals
from .attempts import Attempt, attempt_all, offline_plan
from .problems import has_crashed, problems_of
from .suite import SuiteRun


@dataclass(frozen=True)
class _Candidate:
    run: SuiteRun
    plan: Plan
    acceptance: Acceptance
    keys: frozenset[str]


@dataclass
class Accepted:
    names: list[str] = field(default_factory=list[str])
    """The runs whose cassette was rewritten."""
    steps: int = 0
    left: list[str] = field(default_factory=list[str])
    """The runs that have a difference which was not chosen."""
    errors: list[str] = field(default_factory=list[str])
    """Why each of the other cassettes could not be written."""


class PendingChanges:
    """What can be accepted in a suite, and what cannot."""

    def __init__(self) -> None:
        self.differences = SharedCauses()
        self.refusals = SharedCauses()
        self.refused: list[str] = []
        self._could_not_run = 0
        self.unchanged = 0
        self._candidates: list[_Candidate] = []

    def replay(self, runs: list[SuiteRun], jobs: int, progress: Progress) -> None:
        attempts = attempt_all(runs, partial(offline_plan, asked="accept"), jobs)
        for attempt in progress(attempts, len(runs), "replaying"):
            self._add(attempt)
        signals.raise_if_signalled()

    def exit_code_after(self, accepted: Accepted) -> int:
        if accepted.left or len(self.refused) > self._could_not_run:
            return 1
        return 2 if self._could_not_run or accepted.errors else 0

    def _add(self, attempt: Attempt) -> None:
        name, result = attempt.run.name, attempt.result
        if refusals := _refusals(attempt):
            self.refusals.add(name, refusals)
            self.refused.append(name)
            self._could_not_run += refusals[0].kind == "could not run"
            return
        assert result and result.session.acceptance
        acceptance, plan = result.session.acceptance, result.spec.plan
        causes = causes_of(acceptance.findings(plan.cassette))
        if not causes:
            self.unchanged += 1
            return
        self.differences.add(name, causes.values())
        self._candidates.append(_Candidate(attempt.run, plan, acceptance, frozenset(causes)))

    def write(self, keys: Collection[str]) -> Accepted:
        """Accept the differences that have these keys. A signal stops it between two cassettes."""
        accepted = Accepted()
        with signals.deferred():
            for each in sorted(self._candidates, key=lambda candidate: candidate.run.name):
                taken = each.keys.intersection(keys)
                if signals.was_signalled() or taken != each.keys:
                    accepted.left.append(each.run.name)
                if taken and not signals.was_signalled():
                    _save(each, taken, accepted)
        return accepted


def _save(candidate: _Candidate, keys: frozenset[str], accepted: Accepted) -> None:
    plan = candidate.plan
    try:
        new = save_accepted(plan, candidate.acceptance, lambda each: key_of(each) in keys)
    except CassetteError as error:
        accepted.errors.append(str(error))
        return
    pairs = zip(plan.cassette.exchanges, new.exchanges, strict=True)
    accepted.names.append(candidate.run.name)
    accepted.steps += sum(before is not after for before, after in pairs)


def _refusals(attempt: Attempt) -> list[Finding]:
    """A broken contract is none: `accept` changes no answer, so it cannot make that worse."""
    result = attempt.result
    if result is None or result.timed_out or has_crashed(result):
        return problems_of(attempt)
    assert result.session.acceptance
    reason = result.session.acceptance.refusal
    if reason is None:
        return []
    return [replace(each, not_accepted=reason) for each in problems_of(attempt)]
