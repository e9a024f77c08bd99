"""Renders an outline as a comment for a pull request."""

from collections.abc import Iterator

from ..markdown.text import block, cell, code, comment
from .outline import Cell, Outline, Section, Table


def outline_markdown(outline: Outline) -> str:
    parts = [f"### wiretape: {code(outline.title)}", code(f"{outline.headline}.")]
    return comment([*parts, *("\n\n".join(_parts(each)) for each in outline.sections)])


def _parts(section: Section) -> Iterator[str]:
    if section.heading:
        yield f"#### {section.heading}"
    if section.table:
        yield _table(section.table)
    yield from (block(text.splitlines()) for text in (section.command, section.quote) if text)
    yield from (code(each.text) for each in section.linked_notes)
    yield from map(code, section.notes)


def _table(table: Table) -> str:
    rows = [table.header, ["---"] * len(table.header)]
    rows += [[_cell(each) for each in row] for row in table.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(shown: Cell) -> str:
    return cell(f"{shown.text} ({shown.interval})" if shown.interval else shown.text)
