"""The list of a service's conversations, for `show`."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from ...reports.terminal.layout import columns, fit, paragraphs, room_for, table
from ...reports.terminal.style import style
from ...traffic.text import plural
from ...trajectory import figures
from ...trajectory.model import Trajectory
from ...trajectory.service.listing import Row, notes_on, rows
from ...trajectory.service.recording import UNASSIGNED

_HEADER = ("conversation", "began", "turns", "errors", "time", "cost")
_LEAST_OF_A_MESSAGE = 16


def conversation_lines(run: Trajectory, path: Path) -> Iterator[str]:
    found = rows(run)
    days = {row.began.date() for row in found if row.began}
    clock = "%H:%M:%S" if len(days) < 2 else "%m-%d %H:%M"
    cells = [_HEADER, *(_cells(row, clock) for row in found)]
    room = max(room_for([(*each, "") for each in cells], len(_HEADER)), _LEAST_OF_A_MESSAGE)
    header, *lines = table(cells, figures=True)
    yield header + style("  first message", dim=True)
    for row, line in zip(found, lines, strict=True):
        message = fit(" ".join(row.first_message[:400].split()), room)
        yield style(f"{line}  {message}".rstrip(), "red" if row.errors else None)
    yield ""
    for note in _notes(run, found, path):
        yield from paragraphs(note, columns())


def _cells(row: Row, clock: str) -> tuple[str, ...]:
    return (
        row.name or UNASSIGNED,
        row.began.strftime(clock) if row.began else "?",
        str(row.turns),
        str(row.errors),
        (figures.seconds(row.duration) or "?") if row.name else "-",
        figures.cost(row.totals) or "-",
    )


def _notes(run: Trajectory, found: list[Row], path: Path) -> Iterator[str]:
    named = [row for row in found if row.name]
    failed = [row for row in named if row.errors]
    counts = [plural(len(named), "conversation"), f"{len(failed)} with errors"]
    counts.append(plural(len(run.calls), "step"))
    if cost := figures.cost(run.totals):
        counts.append(f"cost {cost}")
    if found and (began := found[0].began):
        counts.append(f"from {began:%Y-%m-%d %H:%M %z}".strip())
    yield ", ".join(counts)
    yield from notes_on(run, found)
    if found:
        name = (failed or found)[0].name or UNASSIGNED
        yield f"To read one: {shlex.join(['wiretape', 'show', str(path), '--conversation', name])}"
