"""Put recorded text in Markdown. It is always code, where no image, link or @mention works."""

import re
from collections.abc import Iterable, Sequence

from ...traffic.text import plural, printable

_MOST_CHARACTERS = 60_000
"""A comment on GitHub holds 65,536."""


def code(text: str) -> str:
    """Write a text as code within a line."""
    text = printable(text)
    if text and "`" not in text:
        return f"`{text}`"
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}"


def cell(text: str) -> str:
    """Write a text as code for a table's cell."""
    # Renderers disagree on a bar that follows a backslash, so that one is spelled out.
    return code(text).replace("\\|", "\\\\u007c").replace("|", "\\|")


def block(lines: Iterable[str], language: str = "text") -> str:
    """Write lines as a block of code."""
    text = "\n".join(map(printable, lines))
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def comment(sections: Sequence[str]) -> str:
    """Join as many of the sections as fit in a comment on a pull request."""
    parts = ["<!-- wiretape -->"]
    length = 0
    for number, section in enumerate(sections):
        length += len(section) + len("\n\n")
        if length > _MOST_CHARACTERS:
            parts.append(f"Cut for length: {plural(len(sections) - number, 'more section')}.")
            break
        parts.append(section)
    return "\n\n".join(parts) + "\n\n"


def _fence(text: str, shortest: int) -> str:
    """Return a row of backticks that is longer than any in the text."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(shortest, longest + 1)
