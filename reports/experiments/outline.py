"""A result's tables and sentences, in no format yet. Recorded text in them is not escaped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...trajectory.compare.runs import RunSummary
from ...trajectory.compare.statistics import Estimate

type Look = Literal["", "pill", "strong", "effect", "sentence"]
"""A `sentence` has its names between backticks."""

TONES = {True: "good", False: "bad", None: "warn"}


@dataclass(frozen=True)
class Cell:
    """A terminal shows its text and its interval. The rest is for the page."""

    text: str
    interval: str = ""
    basis: str = ""
    """What a share is made of."""
    look: Look = ""
    share: Estimate | None = None
    """Is drawn as a bar, in the colour of `tone`."""
    tone: str = "plain"
    runs: Mapping[RunSummary, int | None] | None = None
    """The runs that it counts, each with the step to open it at."""
    among: Sequence[RunSummary] = ()
    """The runs that it is a share of."""
    sought: str = ""
    """A text of those runs, which they open at."""
    opens: tuple[RunSummary, int | None] | None = None
    """The one run that it stands for, and the step."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    long_column: int | None = None
    """The one that a narrow terminal cuts."""


@dataclass(frozen=True)
class Section:
    heading: str = ""
    table: Table | None = None
    command: str = ""
    quote: str = ""
    notes: Sequence[str] = ()
    linked_notes: Sequence[Cell] = ()
    """Notes about some runs. They stand before the others."""
    texts: Sequence[tuple[str, str]] = ()
    """Named texts, which a page compares with the first of them."""


class StepMark(NamedTuple):
    """What an experiment did or found at one step of a run."""

    step: int
    label: str
    tone: str
    meaning: str


@dataclass(frozen=True)
class Outline:
    title: str
    headline: str
    sections: Sequence[Section]
    ends_with_headline: bool = True
    """In a terminal. A page always begins with it."""
    appendix: Sequence[Section] = ()
    """What only a page has room for."""
    totals: Sequence[tuple[str, Cell]] = ()
    """The figures at the top of a page, with their labels."""
    warnings: Sequence[str] = ()
    """What a page must say before any figure."""
    marks: Mapping[RunSummary, Sequence[StepMark]] = field(
        default_factory=dict[RunSummary, Sequence[StepMark]]
    )


def counting(runs: Mapping[RunSummary, int | None], tone: str = "plain") -> Cell:
    return Cell(f"{len(runs):,}", runs=runs, tone=tone if runs else "plain")


def by_judgement(
    runs: Mapping[RunSummary, int | None], passed: str = "Passed"
) -> list[tuple[str, Cell]]:
    """Count the runs that passed, failed, and could not be judged."""
    labels = {True: passed, False: "Failed", None: "Not judged"}
    totals: list[tuple[str, Cell]] = []
    for verdict, label in labels.items():
        own = {run: step for run, step in runs.items() if run.judgement.passed is verdict}
        totals.append((label, counting(own, TONES[verdict])))
    return totals


def stopped_early(reason: str | None) -> list[str]:
    return [f"Stopped early, because {reason.removesuffix('.')}."] if reason else []
