"""wiretape's own messages. They go to stderr, so that the agent's stdout stays its own."""

import os
from functools import cache

import click

from ..replay.text import printable


def style(text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Recorded text is made printable here, before any escape of ours is added."""
    text = printable(text)
    if os.environ.get("NO_COLOR"):
        return text
    return click.style(text, fg=colour, bold=bold or None, dim=dim or None)


def line(message: str, colour: str | None = None) -> str:
    return f"{style('wiretape:', dim=True)} {style(message, colour)}"


def say(message: str, colour: str | None = None) -> None:
    detail(line(message, colour))


def warn(message: str) -> None:
    say(message, "yellow")


@cache
def warn_once(message: str) -> None:
    warn(message)


def detail(text: str = "") -> None:
    """Lines of our own words, or of text that has been through `style`."""
    click.echo(text, err=True)
