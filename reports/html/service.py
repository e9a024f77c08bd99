"""A service's recording as an overview, in which each conversation is a run."""

from functools import partial

from ...traffic.text import clip, plural
from ...trajectory import figures
from ...trajectory.model import Trajectory
from ...trajectory.service.listing import Row, notes_on, rows
from ...trajectory.service.recording import UNASSIGNED, Recording
from .overview import Block, Figure, Overview, counted
from .page import overview_page
from .shelf import Content, Label, Shelf

_HEADER = ("conversation", "began", "turns", "errors", "time", "cost", "first message")
_LONGEST_MESSAGE = 160


def service_page(recording: Recording, whole: Trajectory, title: str) -> bytes:
    shelf, found = Shelf("error-free"), rows(whole)

    def content(name: str) -> Content:
        return Content([(recording.pick(name), name)])

    for row in found:
        name = row.name or UNASSIGNED
        verdict = (plural(row.errors, "error"), "bad") if row.errors else ("", "plain")
        label = Label(name, *verdict, clip(row.first_message, _LONGEST_MESSAGE))
        shelf.add(row.name, label, partial(content, name), is_fine=not row.errors)
    named = [shelf.place(row.name) for row in found if row.name]
    failed = [shelf.place(row.name) for row in found if row.name and row.errors]
    groups = {"Conversations": failed + [each for each in named if each not in failed]}
    if unassigned := [shelf.place(row.name) for row in found if not row.name]:
        groups["Calls in no conversation"] = unassigned
    everything = shelf.listing("The whole recording", groups)
    totals = [
        ("Conversations", counted(shelf, "Conversations", named)),
        ("With errors", counted(shelf, "With errors", failed, "bad")),
        ("Steps", Figure(f"{len(whole.calls):,}", everything)),
    ]
    if cost := figures.cost(whole.totals):
        totals.append(("Cost", Figure(cost, everything)))
    headline = f"{plural(len(named), 'conversation')}, {len(failed)} with errors."
    table = Block(header=_HEADER, rows=[_cells(row, shelf) for row in found])
    overview = Overview(
        f"conversations in {title}",
        headline,
        totals,
        [table],
        [*notes_on(whole, found)],
        everything,
    )
    return overview_page(overview, shelf)


def _cells(row: Row, shelf: Shelf) -> list[Figure]:
    to = shelf.place(row.name)
    errors = Figure("0")
    if row.errors:
        errors = Figure(str(row.errors), to | {"mark": "failed"}, look="pill", tone="bad")
    return [
        Figure(row.name or UNASSIGNED, to),
        Figure(f"{row.began:%m-%d %H:%M:%S}" if row.began else "unknown"),
        Figure(str(row.turns)),
        errors,
        Figure((figures.seconds(row.duration) or "unknown") if row.name else ""),
        Figure(figures.cost(row.totals)),
        Figure(clip(row.first_message, _LONGEST_MESSAGE)),
    ]
