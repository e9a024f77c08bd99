"""Has the program sum up the run, and prints that as parts of pytest's summary.

A failed test's report carries its differences, so they reach xdist's controller with it. One that
many tests share is told once, but only in the terminal: a JUnit file has each failure whole.
"""

import copy
import json
import subprocess
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from .cassette import Services, TestProblem
from .outside import ADVICE, OutsideCalls
from .printing import printable
from .program import Executable
from .settings import FLAGS

_FAILURES = "wiretape_failures"
_IS_ITS_OWN = "wiretape_is_its_own"
_OUTCOMES = ("failed", "error")
_NOTHING: dict[str, Any] = {"sections": [], "shared": {}, "last_line": ""}


@dataclass(frozen=True)
class SummarySection:
    title: str
    lines: Sequence[str]
    colour: str

    def write(self, reporter: Any) -> None:
        """Print the section with pytest's terminal reporter, unless it has no lines."""
        if not self.lines:
            return
        reporter.section(f"wiretape: {self.title}", **{self.colour: True})
        for line in self.lines:
            reporter.line(printable(line))


def attach_causes(report: pytest.TestReport, problems: list[TestProblem], *, is_late: bool) -> None:
    """Note on a report the differences that explain its failure."""
    failures = [{"name": report.nodeid, "causes": p.causes, "remedy": p.remedy} for p in problems]
    setattr(report, _FAILURES, failures)
    # The advice for a test with no call is its own, as is the attempt that did not match.
    setattr(report, _IS_ITS_OWN, is_late or any(each.remedy == "delete" for each in problems))


def _failures(report: object) -> list[Any]:
    return getattr(report, _FAILURES, [])


def ask_for_summary(program: Executable, root: Path, **facts: object) -> Any:
    run: dict[str, object] = {"flags": FLAGS, "notes": [], "failures": [], "outside": [], **facts}
    asked = subprocess.run(
        [*program.command, "summary"],
        cwd=root,
        env=program.environment,
        input=json.dumps(run).encode(),
        capture_output=True,
    )
    if not asked.returncode:
        return json.loads(asked.stdout)
    lines = asked.stderr.decode(errors="replace").splitlines()
    return {**_NOTHING, "sections": [{"title": "no summary", "lines": lines, "colour": "red"}]}


class Summary:
    def __init__(
        self, program: Executable, root: Path, services: Services, outside: OutsideCalls
    ) -> None:
        self._program, self._root, self._services, self._outside = program, root, services, outside
        self._short_reports: dict[str, list[Any]] = {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        """Keep the shared failures out of pytest's FAILURES, and tell them at the very end."""
        stats = terminalreporter.stats
        whole = {outcome: stats[outcome] for outcome in _OUTCOMES if outcome in stats}
        reports = [report for outcome in whole for report in whole[outcome]]
        self._told = told = self._ask([each for report in reports for each in _failures(report)])
        if not told["shared"]:
            return (yield)
        if terminalreporter.config.getoption("tbstyle") != "long":
            for outcome in whole:
                stats[outcome] = self._set_aside(outcome, whole[outcome], told["shared"])
        try:
            return (yield)
        finally:
            stats.update(whole)
            SummarySection(**told["differences"]).write(terminalreporter)
            if self._short_reports:
                terminalreporter.line("To see each of these failures in full, pass --tb=long.")

    @pytest.hookimpl(specname="pytest_terminal_summary", tryfirst=True)
    def pytest_after_failures(self, terminalreporter: Any) -> None:
        """FAILURES is printed by now, so each shared failure can get its short line back."""
        for outcome, reports in self._short_reports.items():
            terminalreporter.stats[outcome].extend(reports)
        for section in self._told["sections"]:
            SummarySection(**section).write(terminalreporter)
        if self._told["last_line"]:
            terminalreporter.line(self._told["last_line"], yellow=True)

    def _ask(self, failures: list[Any]) -> Any:
        notes, outside = self._services.notes, self._outside.calls
        if not notes and not outside and len(failures) < 2:
            return _NOTHING
        run = {"notes": notes, "failures": failures, "outside": outside, "outside_advice": ADVICE}
        return ask_for_summary(self._program, self._root, **run)

    def _set_aside(self, outcome: str, reports: list[Any], shared: Mapping[str, int]) -> list[Any]:
        """Shorten the reports that have only shared differences, and return the others."""
        others: list[Any] = []
        for report in reports:
            keys = {key for failure in _failures(report) for key in failure["causes"]}
            if not keys or not keys <= shared.keys() or getattr(report, _IS_ITS_OWN):
                others.append(report)
                continue
            short = copy.copy(report)
            listed = ", ".join(map(str, sorted(shared[key] for key in keys)))
            short.longrepr = f"wiretape: difference {listed}"
            self._short_reports.setdefault(outcome, []).append(short)
        return others
