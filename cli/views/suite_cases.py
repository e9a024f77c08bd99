"""A suite's runs as the cases of a CI report."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...replay.verdict.causes import SharedCause
from ...replay.verdict.findings import Finding
from ...reports.ci.cases import Case, CaseGroup, FileLine
from ...reports.ci.cases_of import passed_case
from ...reports.ci.exchange_lines import ExchangeLines
from ...reports.terminal.findings import cause_lines, who
from ...reports.terminal.style import unstyled
from ...runner.suites.attempts import Attempt
from ...runner.suites.testing import status_of


class SuiteCases:
    """Each run is a case. A problem's details stand with the first run that has it."""

    def __init__(self, folder: Path) -> None:
        self._folder = Path(os.path.relpath(folder))
        self._cases: dict[str, Case] = {}

    def add(self, attempt: Attempt, problems: list[Finding]) -> None:
        """Call this in the suite's folder."""
        name, path, result = attempt.run.name, attempt.run.cassette, attempt.result
        place = FileLine(self._folder / path)
        if not problems:
            assert result
            self._cases[name] = passed_case(name, result.verdict, place)
            return
        first = problems[0]
        message = first.message if first.is_mishap else f"{first.headline} {first.message}"
        place = replace(place, line=ExchangeLines(path).of(first.exchange).line)
        self._cases[name] = Case(name, status_of(problems), message, place)

    def as_group(self, problems: Sequence[SharedCause]) -> CaseGroup:
        cases = dict(self._cases)
        for shared in problems:
            first, *others = shared.names
            told = list(unstyled(cause_lines(shared.finding)))
            if others:
                told.append(f"The same in {who(others)}.")
            cases[first] = replace(cases[first], details=(*cases[first].details, *told))
        for name, case in cases.items():
            if case.status != "pass" and not case.details:
                cases[name] = replace(case, is_told_elsewhere=True)
        rarest_first = dict.fromkeys(name for shared in problems for name in shared.names)
        names = [*rarest_first, *sorted(cases.keys() - rarest_first.keys())]
        return CaseGroup("test", "the suite", tuple(cases[name] for name in names))
