"""A suite's replay as an overview: each cause once, which leads to the runs that have it."""

from collections.abc import Sequence
from typing import Any

from ...replay.verdict.causes import SharedCause, causes_of
from ...replay.verdict.findings import Finding
from ...traffic.text import plural
from ..terminal.findings import changed_files_note, last_few, sentence, who
from .comparison import difference_json, sides_of
from .overview import Block, Card, Figure, Overview, counted
from .page import overview_page
from .shelf import ContentMaker, Label, Place, Shelf

_VERDICTS = {
    "fail": ("failed", "bad"),
    "unknown": ("could not run", "warn"),
    "pass": ("passed", "good"),
}


class SuitePage:
    def __init__(self) -> None:
        self._shelf = Shelf("passed")
        self._names: dict[str, list[str]] = {status: [] for status in _VERDICTS}
        self._rows: dict[tuple[str, str], int] = {}
        """The row that shows a cause, from 1, by the run's name and the cause's key."""
        self._tolerated: dict[str, int] = {}

    def add(
        self,
        name: str,
        status: str,
        problems: Sequence[Finding],
        tolerated: int,
        content: ContentMaker,
    ) -> None:
        """Add a run. Its comparison must begin with `problems`."""
        self._names[status].append(name)
        self._tolerated[name] = tolerated
        for row, finding in enumerate(problems, 1):
            for key in causes_of([finding]):
                self._rows.setdefault((name, key), row)
        label = Label(name, *_VERDICTS[status], change=title_of(problems[0]) if problems else "")
        self._shelf.add(name, label, content, is_fine=not problems)

    def written(self, causes: Sequence[SharedCause], notes: Sequence[str]) -> bytes:
        totals: list[tuple[str, Figure]] = []
        counts: list[str] = []
        for status, (word, tone) in _VERDICTS.items():
            if places := [self._shelf.place(name) for name in sorted(self._names[status])]:
                label = word.capitalize()
                totals.append((label, counted(self._shelf, label, places, tone)))
                counts.append(f"{len(places):,} {word}")
        if total := sum(self._tolerated.values()):
            names = sorted(name for name, count in self._tolerated.items() if count)
            places = [self._shelf.place(name, mark="tolerated") for name in names]
            to = self._shelf.listing("With tolerated differences", {"": places})
            totals.append(("Tolerated", Figure(f"{total:,}", to)))
        blocks = [
            Block("Causes, the rarest first", cards=[cause_card(c, self._to(c)) for c in causes]),
            Block("Notes", notes=notes),
        ]
        blocks = [block for block in blocks if block.cards or block.notes]
        return overview_page(Overview("test", f"{', '.join(counts)}.", totals, blocks), self._shelf)

    def _to(self, cause: SharedCause) -> Place:
        places = [self._shelf.place(n, change=self._rows[n, cause.key]) for n in cause.names]
        if len(places) == 1:
            return places[0]
        return self._shelf.listing(title_of(cause.finding), {"": places})


def cause_card(cause: SharedCause, to: Place | None) -> Card:
    finding = cause.finding
    parts: list[dict[str, Any]] = [{"figure": Figure(f"in {who(cause.names)}", to)}]
    for each in finding.differences:
        parts.append({"difference": [difference_json(each), sides_of(finding)]})
    if not finding.differences and not finding.is_mishap:
        parts.append({"note": sentence(finding)})
    # A hint is of one run, and may not hold for the others.
    hint = finding.hint if len(cause.names) == 1 else None
    parts += [{"note": text} for text in (changed_files_note(finding), hint) if text]
    if finding.details:
        parts.append({"quote": "\n".join(last_few(finding.details))})
    count = Figure(plural(len(cause.names), "run"), to) if len(cause.names) > 1 else None
    return Card(title_of(finding), "bad", count, parts)


def title_of(finding: Finding) -> str:
    """Say in a few words what went wrong, with no step or run named."""
    if finding.is_mishap:
        return f"{finding.kind}: {finding.message}"
    summaries = (each.summary for each in finding.differences if each.summary)
    return next(summaries, f"{finding.kind.replace('_', ' ')}: {finding.subject}")
