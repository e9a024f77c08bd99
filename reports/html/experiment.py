"""An experiment's outline as an overview, in which each figure leads to the runs that it counts."""

from collections.abc import Sequence

from ...replay.difference import ABSENT
from ...traffic.wire.jsontree import Json
from ...trajectory.compare.runs import RunSummary
from ..experiments.outline import TONES, Cell, Outline, Section
from .overview import Block, Card, Figure, Overview
from .page import overview_page
from .shelf import Content, Label, Place, Shelf
from .sides import sides_json

_VERDICTS = {True: "passed", False: "failed", None: "not judged"}


def experiment_page(outline: Outline) -> bytes:
    links = _Links(outline)
    blocks = [links.block(section) for section in (*outline.sections, *outline.appendix)]
    totals = [(label, links.figure(cell, label)) for label, cell in outline.totals]
    overview = Overview(outline.title, f"{outline.headline}.", totals, blocks, outline.warnings)
    return overview_page(overview, links.shelf)


class _Links:
    """Puts each run on the shelf when a figure first leads to it."""

    def __init__(self, outline: Outline) -> None:
        self.shelf = Shelf("passed")
        self._marks = outline.marks

    def block(self, section: Section) -> Block:
        table = section.table
        rows = [self._row(row, table.header) for row in table.rows] if table else []
        rows += [[self.figure(each, section.heading)] for each in section.linked_notes]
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
            self.figure(cell, f"{subject or row[-1].text} · {column}: {cell.text}")
            for cell, column in zip(row, header, strict=True)
        ]

    def figure(self, cell: Cell, title: str) -> Figure:
        to = None
        if cell.opens:
            to = self._place(*cell.opens)
        elif cell.runs is not None:
            groups = {"": [self._place(run, at, cell.sought) for run, at in cell.runs.items()]}
            if cell.among:
                others = [self._place(run, None) for run in cell.among if run not in cell.runs]
                groups = {"Counted": groups[""], "Not counted": others}
            to = self.shelf.listing(title, groups)
        share = (cell.share.value, cell.share.low, cell.share.high) if cell.share else ()
        small = " · ".join(filter(None, (cell.interval, cell.basis)))
        return Figure(cell.text, to, small, cell.look, cell.tone, share)

    def _place(self, run: RunSummary, step: int | None, sought: str = "") -> Place:
        if run not in self.shelf:
            passed = run.judgement.passed
            own = self._marks.get(run, ())
            faults = [f"step {mark.step}: {mark.label}" for mark in own if mark.tone == "bad"]
            reason = "; ".join(filter(None, (run.judgement.reason, *faults)))
            label = Label(run.title, _VERDICTS[passed], TONES[passed], reason)
            marks: Json = [[*mark] for mark in own]
            runs = [(run.trajectory, run.title)] if run.trajectory else []
            stopped_at = len(run.trajectory.calls) if run.trajectory and passed is None else None
            content = Content(runs, marks=marks, opens_at=stopped_at)
            is_fine = bool(passed) and not reason
            self.shelf.add(run, label, lambda: content, is_fine=is_fine)
        has_step = step and run.trajectory and step <= len(run.trajectory.calls)
        return self.shelf.place(run, step=step if has_step else None, sought=sought)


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
