"""Find the parts of a text that are other text in base64."""

import base64
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from .edits import Edit
from .runs import Alphabet

SHORTEST = 12

_ALPHABET = Alphabet(string.ascii_letters + string.digits + "+/-_=\\\r\n")
_BREAK = r"\r?\n|(?:\\{1,8}r)?\\{1,8}n"
_RUN = re.compile(
    r"\\(?:u[0-9a-fA-F]{4}|[nrt])"  # An escape's letters are no part of what follows it.
    rf"|(?P<wrapped>(?:[\w+/]{{60,76}}+(?:{_BREAK}))+[\w+/]+={{0,2}})"
    r"|(?P<line>(?=[\w+/\\-]{12})[\w+/-]++(?:\\/[\w+/-]*+)*+={0,2})",
    re.ASCII,
)
_SEGMENT = re.compile(r"[\w+-]{12,}={0,2}", re.ASCII)
_STANDARD, _URL_SAFE = str.maketrans("-_", "+/", "\\="), str.maketrans("+/", "-_")


class Encoded(NamedTuple):
    start: int
    end: int
    spelling: str
    """The base64, as it is written."""
    text: str

    def holding(self, text: str) -> Edit:
        """Return the edit that puts other text here, with the same alphabet and padding."""
        new = base64.b64encode(text.encode()).decode()
        if "-" in self.spelling or "_" in self.spelling:
            new = new.translate(_URL_SAFE)
        if "=" not in self.spelling and len(self.text.encode()) % 3:
            new = new.rstrip("=")
        return Edit(self.start, self.end, new)


def find_encoded(text: str, shortest: int = SHORTEST) -> Iterator[Encoded]:
    for run in _runs(text, shortest):
        if not run.lastgroup:
            continue
        if whole := _decoded(run):
            yield whole
        elif len(run[0]) < 2048 and ("/" in run[0] or run["wrapped"]):  # As in a URL's path.
            yield from filter(None, map(_decoded, _SEGMENT.finditer(text, *run.span())))


def _runs(text: str, shortest: int) -> Iterator[re.Match[str]]:
    """Run the slow pattern only on the long runs of base64's characters."""
    for start, end in _ALPHABET.runs(text, shortest):
        yield from _RUN.finditer(text, start, end)


def _decoded(run: re.Match[str]) -> Encoded | None:
    spelling = run[0]
    if run.lastgroup == "wrapped":
        spelling = re.sub(_BREAK, "", spelling)
    try:
        text = base64.b64decode(spelling.translate(_STANDARD) + "==").decode()
    except ValueError:
        return None
    return Encoded(*run.span(), run[0], text)
