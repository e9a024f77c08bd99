"""Hold what a command found as a group of cases. Every CI report is written from these.

All text here is as recorded. Each format makes it safe in its own way.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, slots=True)
class FileLine:
    """The file, and the line in it, that a case points to."""

    file: Path
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Case:
    """One thing that was checked, and how that went."""

    name: str
    status: Literal["pass", "fail", "unknown"]
    message: str
    place: FileLine | None = None
    details: tuple[str, ...] = ()
    """The lines that follow the message."""
    is_told_elsewhere: bool = False
    """Whether another case has the same problem, and says that this one shares it."""


@dataclass(frozen=True, slots=True)
class CaseGroup:
    """The cases that one command found."""

    command: str
    subject: str
    """The cassette, or the two that were compared."""
    cases: tuple[Case, ...]

    @property
    def counts(self) -> Counter[str]:
        return Counter(case.status for case in self.cases)

    @property
    def problems(self) -> list[Case]:
        return [case for case in self.cases if case.status != "pass" and not case.is_told_elsewhere]


def could_not_run(command: str, reason: str) -> CaseGroup:
    """Return the group to report when an error stopped the command."""
    return CaseGroup(command, "could not run", (Case("run", "unknown", reason),))
