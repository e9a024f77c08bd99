"""The one word diff: find the words in which two texts differ."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from . import edits
from .alignment import changed_blocks, changed_span
from .edits import Edit
from .late_regex import late_regex

_SENTENCE = late_regex(r"[^.!?。\n]*[.!?。\n]+|[^.!?。\n]+")
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = late_regex(r"[^\W\u2e80-\u9fff]{1,40}|\s{1,40}|.")
_LONGEST_ALIGNED = 500_000
_MARGIN = 1000
"""How much unchanged text is read on each side, to find where a sentence or a word begins."""
_NEAR = 6
"""Two changes with at most this many words and spaces between them are one."""


class Hunk(NamedTuple):
    """A stretch of an old text, and the one that took its place in a new text."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int

    def sides(self, old: str, new: str) -> tuple[str, str]:
        return old[self.old_start : self.old_end], new[self.new_start : self.new_end]

    def without(self, head: int, tail: int) -> "Hunk":
        old_start, old_end, new_start, new_end = self
        return Hunk(old_start + head, old_end - tail, new_start + head, new_end - tail)


def hunks(old: str, new: str, tolerated: Sequence[Edit] = ()) -> list[Hunk]:
    """Find where two texts differ, leaving out the tolerated changes to `old`."""
    expected, made = edits.apply(old, tolerated), sorted(tolerated)
    found: list[Hunk] = []
    # Sentences are compared first, because a long prompt has too many words to align at once.
    for block in _aligned(_SENTENCE, expected, new, Hunk(0, len(expected), 0, len(new)), near=0):
        for hunk in _aligned(_WORD, expected, new, block, near=_NEAR):
            start, lead = _before_edits(hunk.old_start, made, is_end=False)
            end, tail = _before_edits(hunk.old_end, made, is_end=True)
            hunk = Hunk(start, end, hunk.new_start + lead, hunk.new_end + tail)
            # Two may reach into one tolerated change.
            if found and (start < found[-1].old_end or hunk.new_start < found[-1].new_end):
                hunk = found.pop()._replace(old_end=end, new_end=hunk.new_end)
            found.append(hunk)
    return found


def _aligned(piece: re.Pattern[str], old: str, new: str, within: Hunk, *, near: int) -> list[Hunk]:
    """Cut a stretch of both texts into pieces, and find those that changed."""
    gone, come = changed_span(*within.sides(old, new))
    head, tail = gone.start, within.old_end - within.old_start - gone.stop
    if max(len(gone), len(come)) > _LONGEST_ALIGNED:
        return [within.without(head, tail)]
    within = within.without(max(head - _MARGIN, 0), max(tail - _MARGIN, 0))
    old_pieces, new_pieces = map(piece.findall, within.sides(old, new))
    old_at = list(accumulate(map(len, old_pieces), initial=within.old_start))
    new_at = list(accumulate(map(len, new_pieces), initial=within.new_start))
    found: list[Hunk] = []
    last_changed = 0
    for gone, come in changed_blocks(old_pieces, new_pieces):
        hunk = Hunk(old_at[gone.start], old_at[gone.stop], new_at[come.start], new_at[come.stop])
        if found and gone.start - last_changed <= near:
            hunk = found.pop()._replace(old_end=hunk.old_end, new_end=hunk.new_end)
        found.append(hunk)
        last_changed = gone.stop
    return found


def _before_edits(position: int, made: Sequence[Edit], *, is_end: bool) -> tuple[int, int]:
    """Map a position in an edited text back to the text as it was.

    One that is inside an edit moves out to its edge. Also return how far it moved.
    """
    for edit in made:
        inside = position - edit.start
        if inside <= 0:
            break
        if inside < len(edit.text):
            return (edit.end, len(edit.text) - inside) if is_end else (edit.start, -inside)
        position += edit.end - edit.start - len(edit.text)
    return position, 0
