"""An experiment's outline as an overview, in which each figure leads to the runs that it counts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...replay.difference import ABSENT
from ...traffic.wire.jsontree import Json
from ...trajectory.compare.runs import RunSummary
from ...trajectory.diff.comparing import diff
from ...trajectory.model import Trajectory
from ..experiments.outline import TONES, Cell, Outline, Section, StepMark
from .comparison import diff_json, main_change
from .overview import Block, Card, Figure, Overview
from .page import overview_page
from .shelf import Content, Label, Place, Shelf
from .sides import sides_json

_VERDICTS = {True: "passed", False: "failed", None: "not judged"}


def experiment_page(outline: Outline) -> bytes:
    return ExperimentPage().written(outline)


class ExperimentPage:
    """A run that was not added beforehand is added when a figure first leads to it."""

    def __init__(self) -> None:
        self._shelf = Shelf("passed")
        self._marks: Mapping[RunSummary, Sequence[StepMark]] = {}
        self._steps: dict[RunSummary, dict[int, Place]] = {}
        """Where in a run each of its steps is shown."""

    def add(self, run: RunSummary, trajectory: Trajectory | None) -> None:
        label, content = self._label(run), Content([])
        is_fine = label.tone == "good" and not label.reason
        self._steps[run] = {}
        result = None
        if trajectory and run.origin:
            result = diff(run.origin.recorded, trajectory, run.origin.settings)
        if result and result.verdict == "different":
            change, row = main_change(result)
            label = replace(label, change=change)
            both = [(result.a, "Recording"), (result.b, "This run")]
            content = Content(both, diff_json(result, row))
            rows = {pair.b.number: n for n, pair in enumerate(result.pairs, 1) if pair.b}
            self._steps[run] = {step: {"change": n, "at": step} for step, n in rows.items()}
        elif trajectory:
            if result and result.verdict == "same":
                label = replace(label, change="it went as the recording did")
            content = Content([(trajectory, run.title)], opens_at=self._first_step(run, trajectory))
            self._steps[run] = {call.number: {"step": call.number} for call in trajectory.calls}
        marks: Json = [[*mark] for mark in self._marks.get(run, ())]
        self._shelf.add(run, label, lambda: replace(content, marks=marks), is_fine=is_fine)

    def written(self, outline: Outline) -> bytes:
        self._marks = outline.marks
        blocks = [self._block(section) for section in (*outline.sections, *outline.appendix)]
        totals = [(label, self._figure(cell, label)) for label, cell in outline.totals]
        overview = Overview(outline.title, f"{outline.headline}.", totals, blocks, outline.warnings)
        return overview_page(overview, self._shelf)

    def _label(self, run: RunSummary) -> Label:
        passed, marks = run.judgement.passed, self._marks.get(run, ())
        faults = [f"step {mark.step}: {mark.label}" for mark in marks if mark.tone == "bad"]
        reason = "; ".join(filter(None, (run.judgement.reason, *faults)))
        tone = "warn" if passed and faults else TONES[passed]
        return Label(run.title, _VERDICTS[passed], tone, reason)

    def _first_step(self, run: RunSummary, trajectory: Trajectory) -> int | None:
        """Give the step at which a run with nothing beside it opens."""
        if run.judgement.passed is None:
            return len(trajectory.calls) or None
        return next((mark.step for mark in self._marks.get(run, ())), None)

    def _block(self, section: Section) -> Block:
        table = section.table
        rows = [self._row(row, table.header) for row in table.rows] if table else []
        rows += [[self._figure(each, section.heading)] for each in section.linked_notes]
        return Block(
            section.heading,
            header=table.header if table else (),
            rows=rows,
            cards=_text_cards(section.texts),
            quotes=[text for text in (section.command, section.quote) if text],
            notes=section.notes,
        )

    def _row(self, row: Sequence[Cell], header: Sequence[str]) -> list[Figure]:
        words = [cell.text for cell in row if cell.runs is None and cell.look != "pill"]
        subject = ", ".join(each for each in words[:2] if each and each != row[-1].text)
        return [
            self._figure(cell, f"{subject or row[-1].text} · {column}: {cell.text}")
            for cell, column in zip(row, header, strict=True)
        ]

    def _figure(self, cell: Cell, title: str) -> Figure:
        to = None
        if cell.opens:
            to = self._place(*cell.opens)
        elif cell.runs is not None and (cell.runs or cell.among):
            groups = {"": [self._place(run, at, cell.sought) for run, at in cell.runs.items()]}
            if cell.among:
                others = [self._place(run, None) for run in cell.among if run not in cell.runs]
                groups = {"Counted": groups[""], "Not counted": others}
            to = self._shelf.listing(title, groups)
        share = (cell.share.value, cell.share.low, cell.share.high) if cell.share else ()
        small = "\n".join(filter(None, (cell.interval, cell.basis)))
        return Figure(cell.text, to, small, cell.look, cell.tone, share)

    def _place(self, run: RunSummary, step: int | None, sought: str = "") -> Place:
        if run not in self._shelf:
            self.add(run, run.trajectory)
        return self._shelf.place(run, sought=sought, **self._steps[run].get(step or 0, {}))


def _text_cards(texts: Sequence[tuple[str, str]]) -> list[Card]:
    """Show the first text whole, and each of the others beside it."""
    if not texts:
        return []
    (first_name, first), *others = texts
    cards = [Card(first_name, parts=[{"quote": first}])]
    for name, text in others:
        part = {"difference": [sides_json(first or ABSENT, text or ABSENT), [first_name, name]]}
        same = {"note": f"It is the same as {first_name}."}
        cards.append(Card(name, parts=[same if text == first else part]))
    return cards
