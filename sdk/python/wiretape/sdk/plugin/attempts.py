"""The attempts at one test. A plugin that retries failed tests makes more than one.

Such plugins drop or rename the reports of a failed attempt, each in its own way. So none of them is
known here: whatever problem has not been logged as a failure when the test is over gets a report.
"""

from dataclasses import dataclass, field
from pathlib import Path

import pytest

from .cassette import TestCassette, TestProblem
from .failures import fail


@dataclass
class TestAttempt:
    item: pytest.Item
    number: int
    cassette: TestCassette | None = None
    imported_paths: list[Path] = field(default_factory=list[Path])
    """Where its cassette may be if it came from VCR.py."""
    old_cassettes: list[Path] = field(default_factory=list[Path])
    """Those with no test that answer its calls, if it has none of its own."""
    problem: TestProblem | None = None
    """What goes into the report of the phase that is running."""
    ran: bool = False
    stopped_early: bool = False
    """Whether its body raised."""
    error: str | None = None
    """What it raised, unless that was a way to leave, such as a skip."""
    reported: bool = False
    """Whether its body's report was made. It is not after an interrupt."""
    failed: bool = False
    """Whether it failed, as expected or not."""
    skipped: bool = False
    failure: str | None = None
    """The text of its first failure that was not expected."""

    @property
    def ending(self) -> str:
        """Tell the program how it ended. Unless its body was reported, nothing may be saved."""
        if self.skipped or not self.reported:
            return "skipped"
        return "failed" if self.failed else "passed"

    def excuses(self, problem: TestProblem, *, has_stopped: bool) -> bool:
        """Tell whether it stopped for a reason that makes the problem no news."""
        if self.failure is not None:
            return "failure" in problem.excuses
        return has_stopped and "skip" in problem.excuses


@dataclass(frozen=True)
class _Mismatch:
    attempt: int
    problem: TestProblem
    report: pytest.TestReport | None
    is_own_failure: bool = False


class TestAttempts:
    def __init__(self, item: pytest.Item, *, is_survey: bool = False) -> None:
        self.item, self.is_survey = item, is_survey
        self.count = 0
        """How many have begun. One that fails in a wider fixture gets no `TestAttempt`."""
        self._started: list[TestAttempt] = []
        self._mismatches: list[_Mismatch] = []
        self._told: list[TestProblem] = []

    @property
    def has_mismatch(self) -> bool:
        return bool(self._mismatches)

    def start(self) -> TestAttempt:
        for earlier in self._started:
            self.keep_unreported(earlier)
        self._started.append(TestAttempt(self.item, self.count))
        return self._started[-1]

    def earlier(self) -> list[dict[str, object]]:
        """Tell the program of the attempts before the one that has just started."""
        return [
            {
                # A plugin may retry before any report is made.
                "ending": "failed" if each.failure or each.error else each.ending,
                "has_problem": self.has_mismatch,
                "went_live": bool(each.cassette and each.cassette.went_live),
                "was_saved": bool(each.cassette and each.cassette.was_saved),
            }
            for each in self._started[:-1]
        ]

    def fail_last(self, reason: str) -> None:
        """Keep the failure of the attempt before this one, which no retry may undo."""
        last = self._started[-2]
        problem = TestProblem(f"{reason}\n{last.failure or last.error or ''}")
        self._mismatches.append(_Mismatch(last.number, problem, None, is_own_failure=True))

    def note(self, report: pytest.TestReport, problems: list[TestProblem]) -> None:
        """Keep the problems that were written into a report."""
        self._mismatches += [_Mismatch(self.count, problem, report) for problem in problems]

    def keep_unreported(self, attempt: TestAttempt) -> None:
        """Keep a problem of a phase for which no report was made."""
        problem, attempt.problem = attempt.problem, None
        if problem is None or (problem.excuses and attempt.error and not attempt.reported):
            return
        if not attempt.excuses(problem, has_stopped=attempt.stopped_early or not attempt.ran):
            self._mismatches.append(_Mismatch(attempt.number, problem, None))

    def note_logged(self, report: pytest.TestReport) -> None:
        if not report.failed:
            return
        for each in self._mismatches:
            # A plugin may log a copy of the report, as pytest does for a subtest.
            if each.report is report or each.problem.text in report.longreprtext:
                self._told.append(each.problem)

    def hidden_problems(self) -> list[TestProblem]:
        """List the problems that no logged failure has told."""
        return [each.problem for each in self._hidden()]

    def report_of_hidden(self) -> pytest.TestReport | None:
        """Make a failed report of those problems, if there are any."""
        hidden = self._hidden()
        if not hidden:
            return None
        problems: dict[object, TestProblem] = {}
        for each in hidden:
            problems.setdefault(_identity(each.problem), each.problem)
        numbers = sorted({each.attempt for each in hidden})
        noun = "attempts" if len(numbers) > 1 else "attempt"
        which = f"{noun} {', '.join(map(str, numbers))} of {self.count}"
        text = f"wiretape: {which} did not match. A mismatch in any attempt fails the test."
        if all(each.is_own_failure for each in hidden):
            text = f"wiretape: {which} failed."
        item = self.item
        keywords = dict.fromkeys(item.keywords, 1)
        report = pytest.TestReport(item.nodeid, item.location, keywords, "failed", text, "teardown")  # pyright: ignore[reportArgumentType]
        fail(report, list(problems.values()), is_late=True)
        return report

    def _hidden(self) -> list[_Mismatch]:
        for attempt in self._started:
            self.keep_unreported(attempt)
        told = {_identity(problem) for problem in self._told}
        return [each for each in self._mismatches if _identity(each.problem) not in told]


def _identity(problem: TestProblem) -> object:
    return frozenset(problem.causes) or problem.text
