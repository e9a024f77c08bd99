"""Renders an outline as lines for a terminal."""

from collections.abc import Iterator

from ...traffic.text import printable
from ..terminal.layout import columns, fit, paragraphs, room_for, table
from ..terminal.style import style
from .outline import Outline, Section, Table

_NARROWEST_LONG_COLUMN = 36


def outline_text(outline: Outline) -> str:
    sections = list(outline.sections)
    if outline.ends_with_headline:
        sections.append(Section(f"{outline.headline}."))
    return "\n\n".join("\n".join(_lines(section)) for section in sections)


def _lines(section: Section) -> Iterator[str]:
    if section.heading:
        yield style(section.heading, bold=True)
    if section.table:
        yield from _table_lines(section.table)
    if section.command:
        yield f"  {printable(section.command)}"
    if section.quote:
        yield from (f"  {line}" for line in paragraphs(section.quote, columns() - 2))
    yield from (printable(each.text) for each in section.linked_notes)
    yield from map(printable, section.notes)


def _table_lines(cells: Table) -> list[str]:
    rows = [list(cells.header)]
    for row in cells.rows:
        rows.append([cell.text for cell in row])
        if any(cell.interval for cell in row):
            rows.append([cell.interval for cell in row])
    if (column := cells.long_column) is not None:
        room = max(room_for(rows, column), _NARROWEST_LONG_COLUMN)
        for row in rows:
            row[column] = fit(row[column], room)
    return table(rows)
