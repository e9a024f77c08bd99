"""`wiretape test`: replays every run, and sums up. It keeps little of each, so memory is flat."""

from collections import Counter
from typing import Literal

from ...replay.verdict.causes import SharedCauses
from ...replay.verdict.findings import Finding, LiveUse
from .. import policy
from ..result import RunResult
from .attempts import Attempt
from .problems import has_crashed, problems_of

type Status = Literal["pass", "fail", "unknown"]


def status_of(problems: list[Finding]) -> Status:
    if not problems:
        return "pass"
    return "unknown" if problems[0].kind == "could not run" else "fail"


class Tally:
    def __init__(self) -> None:
        self.problems = SharedCauses()
        self.statuses = Counter[Status]()
        self.tolerated = Counter[str]()
        """By reason."""
        self.notes = Counter[str]()
        """By how many runs have each."""
        self.live = Counter[LiveUse]()
        self.stale: list[int] = []
        """The stale steps of each cassette that has any."""
        self.remedies: list[str | None] = []
        """What would mend each run that differs."""
        self.has_unseen_steps = False

    @property
    def exit_code(self) -> int:
        if self.statuses["fail"]:
            return 1
        return 2 if self.statuses["unknown"] else 0

    def add(self, attempt: Attempt) -> list[Finding]:
        problems = problems_of(attempt)
        self.problems.add(attempt.run.name, problems)
        self.statuses[status_of(problems)] += 1
        if attempt.result:
            self._count(attempt.result)
        return problems

    def _count(self, result: RunResult) -> None:
        verdict = result.verdict
        self.tolerated.update(each.reason for each in verdict.tolerated)
        self.notes.update(verdict.notes)
        self.live += verdict.live
        self.notes.update(f"not watched: {what}" for what in verdict.unwatched)
        if stale := stale_steps(result):
            self.stale.append(stale)
        if verdict.findings and not has_crashed(result):
            self.remedies.append(policy.remedy_for(verdict, result.session.remedy))
            self.has_unseen_steps |= policy.has_unseen_steps(verdict, result.spec.plan)


def stale_steps(result: RunResult) -> int:
    return sum(exchange.stale for exchange in result.spec.plan.cassette.exchanges)
