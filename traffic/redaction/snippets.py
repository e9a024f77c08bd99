"""Undo the ways in which a tool dresses up a text, and keep track of where each part came from.

A table may come with line numbers and colours, inside a JSON string. Its reader gets it bare.
"""

import re
import string
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Self

from ..wire.edits import Edit
from ..wire.runs import Alphabet

STRING = r""""(?<!\\")(?:[^"\\\n]++|\\.)*+"|'(?<![\\'].)(?<!\w{2}')(?:[^'\\\n]++|\\.)*+'"""
"""A string in quotes. An escaped quote opens none, and nor does an apostrophe."""

_STRING = re.compile(STRING)
_ENDS_A_STRING = re.compile(r'\n|"(?<!\\")')
_TEXT = Alphabet(string.printable.replace("?", ""))
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[mK]")
_LINE_NUMBER = re.compile(r"(?m)^ {0,8}(\d{1,6})(?:\t|→|: ?|\| ?)")
_STARTS_DIFF = re.compile(r"(?m)\A\+.*\n\+(?!-)|^@@ ")
_DIFF_MARK = re.compile(r"(?m)^[+ -]")


class Snippet(str):
    """A part of a text that knows its place."""

    start: int
    end: int

    def __new__(cls, text: str, start: int, end: int | None = None) -> Self:
        snippet = super().__new__(cls, text)
        snippet.start = start
        snippet.end = start + len(text) if end is None else end
        return snippet

    def part(self, start: int, end: int) -> "Snippet":
        """Cut out a part, less the white space around it."""
        text = self[start:end]
        return Snippet(text.strip(), self.start + start + len(text) - len(text.lstrip()))

    def unquoted(self) -> "Snippet":
        if len(self) > 1 and self[0] == self[-1] and self[0] in "\"'`":
            return Snippet(self[1:-1], self.start + 1)
        return self


class EditedText:
    """A text after some edits, which can tell where its characters stood before them."""

    def __init__(self, text: str, edits: Iterable[Edit]) -> None:
        self._starts, self._shifts = [0], [0]
        self._replaces: list[bool] = []
        """For each edit, whether it left a text in the place of the one that it removed."""
        parts: list[str] = []
        done = length = 0
        for edit in edits:
            parts += text[done : edit.start], edit.text
            length += edit.start - done + len(edit.text)
            done = edit.end
            self._replaces.append(bool(edit.text))
            self._starts.append(length)
            self._shifts.append(done - length)
        self.text = "".join(parts) + text[done:]

    def before(self, start: int, end: int) -> tuple[int, int]:
        """Return where this span stood. What was removed just after it is no part of it."""
        last = bisect_right(self._starts, end - 1) - 1
        is_replaced = self._starts[last + 1 : last + 2] == [end] and self._replaces[last]
        return self._shifted(start), end + self._shifts[last + is_replaced]

    def _shifted(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._starts, position) - 1]


def lines_of(text: str, start: int = 0) -> list[Snippet]:
    lines: list[Snippet] = []
    for line in text.split("\n"):
        lines.append(Snippet(line.rstrip(), start))
        start += len(line) + 1
    return lines


def stretches_of_text(data: str) -> Iterator[Snippet]:
    """Yield the parts of binary data that are text, and long enough to be no accident."""
    for start, end in _TEXT.runs(data, 24):
        yield Snippet(data[start:end], start)


def escaped_strings(text: str) -> Iterator[Snippet]:
    """Yield the content of each string that may hold lines or a document of its own."""
    if "\\" not in text:
        return
    if "\\n" in text and not _ENDS_A_STRING.search(text):  # As a stream's deltas are joined.
        yield Snippet(text, 0)
        return
    for quoted in _STRING.finditer(text):
        if "\\n" in quoted[0] or '\\"' in quoted[0] or "\\t" in quoted[0]:
            yield Snippet(quoted[0][1:-1], quoted.start() + 1)


def unescaped(text: str) -> EditedText:
    return EditedText(
        text, (Edit(*each.span(), _character(each)) for each in _ESCAPE.finditer(text))
    )


def without_margins(text: str) -> EditedText | None:
    """Remove the colours, or else the line numbers, or else the marks of a diff, if it has any."""
    marks = list(_COLOUR.finditer(text)) or _line_numbers(text)
    if not marks and _STARTS_DIFF.search(text):
        marks = list(_DIFF_MARK.finditer(text))
    return EditedText(text, (Edit(*mark.span(), "") for mark in marks)) if marks else None


def _line_numbers(text: str) -> list[re.Match[str]]:
    """Find the numbers before the lines. A table's first column has none beside its heading."""
    marks = list(_LINE_NUMBER.finditer(text))
    if not marks or not any(int(a[1]) + 1 == int(b[1]) for a, b in pairwise(marks)):
        return marks if len(marks) == 1 and marks[0].start() == 0 else []
    if marks[0].start() == 0 or marks[0][0][0] == " ":
        return [mark for mark in marks if mark[0].strip()[-1] != "|" or marks[0].start() == 0]
    return [mark for mark in marks if "→" in mark[0]]


def _character(escape: re.Match[str]) -> str:
    if escape[1]:
        return chr(int(escape[1], 16))
    return _ESCAPED.get(escape[2], escape[2])
