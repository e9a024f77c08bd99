"""Make recorded text safe and short enough to show."""

import re
from collections.abc import Callable, Iterable, Sequence

from .wire.edits import Edit
from .wire.word_diff import Hunk, hunks

_CONTROL = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
    # GitHub's runner obeys these at the start of a line, where wrapping may put them.
    r"|#(?=#\[)|:(?<![\w:]:)(?=:(?:error|warning|notice|debug|echo|(?:end)?group|\w+-\w+)\b)"
)
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_CONTEXT = 32
_LONGEST_CHANGE = 120
_MOST_HUNKS = 3


def printable(text: str) -> str:
    """Escape a text into one line that no terminal or CI runner takes for a command."""
    return _CONTROL.sub(lambda m: _NAMED.get(m[0]) or f"\\u{ord(m[0]):04x}", text)


def clip(text: str, width: int) -> str:
    if len(text) <= width:
        return text
    return text[: width - 1] + "…"


def shortened[T](
    items: Sequence[T], most: int, show: Callable[[T], str] = str, rest: str = "and {} more"
) -> list[str]:
    """Show the first items, and then say how many are left. `rest` has a `{}` for that number."""
    shown = [show(item) for item in items[:most]]
    return [*shown, rest.format(len(items) - most)] if len(items) > most else shown


def first_few(names: Iterable[object], most: int | None = 3) -> str:
    """Write `a, b, c and 2 more`. `None` is all of them."""
    listed = list(names)
    most = len(listed) if most is None else most
    shown = shortened(listed, most)
    return " ".join([", ".join(shown[:most]), *shown[most:]])


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"


def excerpts(old: str, new: str, tolerated: Sequence[Edit] = ()) -> tuple[str, str]:
    """Cut two long texts down to where they differ, leaving out the tolerated changes to `old`."""
    shown = hunks(old, new, tolerated)[:_MOST_HUNKS] or [Hunk(0, 0, 0, 0)]
    old_changes = [(hunk.old_start, hunk.old_end) for hunk in shown]
    new_changes = [(hunk.new_start, hunk.new_end) for hunk in shown]
    return _excerpt(old, old_changes), _excerpt(new, new_changes)


def _excerpt(text: str, changes: list[tuple[int, int]]) -> str:
    """Show each change with a little context, cut at a space where there is one."""
    excerpt = ""
    shown_until = 0
    for change_start, change_end in changes:
        start = max(change_start - _CONTEXT, shown_until)
        end = min(change_end + _CONTEXT, change_start + _LONGEST_CHANGE)
        if start > shown_until:
            excerpt += "…"
            space = text.find(" ", start, change_start - _CONTEXT // 2)
            if space >= 0:
                start = space + 1
        if end < len(text):
            space = text.rfind(" ", change_end + _CONTEXT // 2, end)
            if space > 0:
                end = space
        excerpt += text[start:end]
        shown_until = max(end, shown_until)
    if shown_until < len(text):
        excerpt += "…"
    return excerpt
