"""Finds a text in a passage, whatever its letter case and Unicode form."""

import re
import unicodedata
from bisect import bisect_right
from typing import NamedTuple

from ...traffic.errors import WiretapeError
from .passages import Passage

_CONTEXT = 60


class Snippet(NamedTuple):
    before: str
    match: str
    after: str


class TextSearch:
    def __init__(self, text: str, *, whole_words: bool = False) -> None:
        if not text.strip():
            raise WiretapeError("the text to look for is empty")
        literal = re.escape(_fold(text))
        self._as_word = re.compile(rf"(?<![a-z0-9]){literal}(?![a-z0-9])")
        self._usual = self._as_word if whole_words else re.compile(literal)

    def find(self, passage: Passage) -> Snippet | None:
        """Return the first match, with the text around it."""
        # Incidental text is full of generated IDs, many of which hold "42" by chance.
        pattern = self._as_word if passage.incidental else self._usual
        for text in dict.fromkeys((passage.text, passage.written)):
            if match := pattern.search(_fold(text)):
                start = _before_folding(text, match.start())
                end = _before_folding(text, match.end())
                return _snippet(text, start, end)
        return None


def _fold(text: str) -> str:
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    # Turkish İ folds to i and a combining dot, which nobody types.
    return folded.replace("i\u0307", "i")


def _before_folding(text: str, offset: int) -> int:
    """Map a place in the folded text back. Folding changes lengths: ß becomes two letters."""
    if text.isascii():
        return offset
    return bisect_right(range(len(text) + 1), offset, key=lambda n: len(_fold(text[:n]))) - 1


def _snippet(text: str, start: int, end: int) -> Snippet:
    before = text[max(start - _CONTEXT, 0) : start]
    if start > _CONTEXT:
        before = "…" + before
    after = text[end : end + _CONTEXT]
    if end + _CONTEXT < len(text):
        after += "…"
    return Snippet(before, text[start:end], after)
