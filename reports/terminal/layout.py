"""Fits recorded text to a terminal, where a character may take two columns or none."""

import shutil
import textwrap
from collections.abc import Sequence

import wcwidth

from ...traffic.text import printable
from .style import style

_GAP = "  "


def columns() -> int:
    """Return the terminal's width, kept between 60 and 140."""
    return max(min(shutil.get_terminal_size((80, 24)).columns, 140), 60)


def width(text: str) -> int:
    """Count the columns that a text takes once it is printable."""
    return wcwidth.width(printable(text))


def fit(text: str, room: int) -> str:
    """Make one printable line of at most `room` columns."""
    text = printable(text[: 4 * max(room, 0) + 2])
    if width(text) <= room:
        return text
    return wcwidth.clip(text, 0, max(room - 1, 0), fillchar="") + "…"


def paragraphs(text: str, room: int) -> list[str]:
    """Wrap all of the text into printable lines of about `room` columns."""
    lines: list[str] = []
    for line in text.replace("\r\n", "\n").expandtabs(4).split("\n"):
        lines += textwrap.wrap(with_fillers(printable(line)), room - 1) or [""]
    return [line.replace("\0", "") for line in lines]


def with_fillers(text: str) -> str:
    """Put `\\0` after each wide character, because textwrap counts characters.

    wcwidth's own `wrap` takes seconds over a long word, such as an encoded file.
    """
    if text.isascii():
        return text
    return "".join(each + "\0" if wcwidth.width(each) == 2 else each for each in text)


def table(rows: Sequence[Sequence[str]], *, figures: bool = False) -> list[str]:
    """Line up a header and its rows. With `figures`, all columns but the first are flush right."""
    first_width, *widths = _widths(rows)
    pad = wcwidth.rjust if figures else wcwidth.ljust
    lines: list[str] = []
    for row in rows:
        first, *others = map(printable, row)
        cells = [wcwidth.ljust(first, first_width), *map(pad, others, widths)]
        lines.append(_GAP.join(cells).rstrip())
    return [style(lines[0], dim=True), *lines[1:]]


def room_for(rows: Sequence[Sequence[str]], column: int) -> int:
    """Return how much of the terminal's width the other columns of a table leave to this one."""
    widths = _widths(rows)
    del widths[column]
    return columns() - sum(widths) - len(_GAP) * len(widths)


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(width, column)) for column in zip(*rows, strict=True)]
