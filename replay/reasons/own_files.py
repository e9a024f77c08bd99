"""A part of the reason `place`: wiretape's own files, where the agent lists its folder.

While a run is recorded, its folder holds `run.jsonl.partial`. On replay it holds `run.jsonl`, which
git may or may not know by then. The agent made neither, nor any backup beside them.
"""

import re
from functools import cached_property
from pathlib import PurePosixPath

from ...traffic.cassette.spares import SUFFIX
from .explanation import Explanation, Mismatch

_KIND = "cassette"
_LONGEST_LINE = 400
_LONG_LISTING = r"-[rwxsStT-]{9}\S? +\d+ +\S+ +\S+ +[\d.,]+[KMGB]? +[\w :.+-]{10,40} "
_GIT_STATUS = r"(?:\?\?|[ AM][ M]) "
_TREE = r"[ \t│├└─|`*-]*"
_CLEAN = "\n(clean)"


class OwnFiles:
    def __init__(self, cassette_path: str) -> None:
        """Take the cassette's path, relative to the working folder."""
        self._path = PurePosixPath(cassette_path)
        self._name = self._path.name

    # Compiling these takes longer than a short replay's matching, and few runs need them.
    @cached_property
    def _lines(self) -> re.Pattern[str]:
        file = rf"(?:\S*/)?{re.escape(self._name)}(?:{SUFFIX})?"
        entries = [rf"(?:{_LONG_LISTING}|{_GIT_STATUS}|{_TREE}){file}"]
        entries += [rf"\?\? {re.escape(str(folder))}/" for folder in self._path.parents[:-1]]
        line = f"(?:{'|'.join(entries)})"
        # aider leaves a blank line between the files of its map.
        return re.compile(rf"(?:\n\n?{line}(?=\n|\Z))+|\A(?:{line}\n)+")

    @cached_property
    def _file_name(self) -> re.Pattern[str]:
        return re.compile(rf"{re.escape(self._name)}(?:{SUFFIX})?(?![\w.])")

    def explain(self, mismatch: Mismatch) -> Explanation | None:
        for start in self._line_starts(mismatch):
            if explanation := self._listed_lines(mismatch, start):
                return explanation
        for old, new in mismatch.twins(self._file_name, len(self._name) + 10):
            return Explanation("place", _KIND, old[0], new[0], old.start())
        return None

    def _line_starts(self, mismatch: Mismatch) -> list[int]:
        """List where the line at the mismatch begins: at the line feed before it."""
        earliest = max(mismatch.equal_since, mismatch.position - _LONGEST_LINE)
        before = mismatch.recorded.rfind("\n", earliest, mismatch.position)
        if before < 0 and earliest > 0:
            return [mismatch.position]
        starts = [max(before, 0), mismatch.position]
        if before > earliest and mismatch.recorded[before - 1] == "\n":
            starts.insert(0, before - 1)
        return starts

    def _listed_lines(self, mismatch: Mismatch, start: int) -> Explanation | None:
        """Explain the lines at `start` that list wiretape's files. One side may have none."""
        old = self._entries_at(mismatch.recorded, start)
        new = self._entries_at(mismatch.actual, start + mismatch.shift)
        if old == new:
            return None
        # The blank line before a list's first entry is no part of that entry.
        rest = mismatch.recorded[start + len(old) :][:2]
        if rest != mismatch.actual[start + mismatch.shift + len(new) :][:2]:
            if "\n\n" in (old[:2], new[:2]):
                return None
        # Claude Code says this where git has nothing to list.
        if not old and mismatch.recorded.startswith(_CLEAN, start):
            old = _CLEAN
        if not new and mismatch.actual.startswith(_CLEAN, start + mismatch.shift):
            new = _CLEAN
        return Explanation("place", _KIND, old, new, start)

    def _entries_at(self, text: str, start: int) -> str:
        entries = self._lines.match(text, start)
        return entries[0] if entries else ""
