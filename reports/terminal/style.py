"""Colours for text in a terminal."""

import os
from collections.abc import Iterable

import click

from ...traffic.text import printable


def style(text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Recorded text is made printable here, before any escape of ours is added."""
    text = printable(text)
    if os.environ.get("NO_COLOR"):
        return text
    return click.style(text, fg=colour, bold=bold or None, dim=dim or None)


def line(message: str, colour: str | None = None) -> str:
    return f"{style('wiretape:', dim=True)} {style(message, colour)}"


def unstyled(lines: Iterable[str]) -> tuple[str, ...]:
    """Take the colours out again, for a report that shows the terminal's lines."""
    return tuple(map(click.unstyle, lines))
