"""Cuts a changed value down to the words that changed."""

from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256

from ...replay.difference import ABSENT, Side
from ...replay.verdict.changes import Change
from ...traffic.text import clip
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json
from ...traffic.wire.word_diff import hunks

_SHORT_TEXT = 40
_FEW_WORDS = 3
_CONTEXT = 30
_LONGEST_KEPT = 2000


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A value that gave way to another, or some words of a text that did."""

    old: str | None
    """`None` if there was no value."""
    new: str | None
    digest: bytes
    """The same for the same change, whatever text is around it. `old` and `new` may be cut."""
    is_text: bool = False
    """Whether these are words of a longer text. If not, they are whole values, as JSON."""
    before: str = ""
    after: str = ""

    def as_json(self) -> dict[str, Json]:
        context: Json = {"before": self.before, "after": self.after} if self.is_text else None
        return {"old": self.old, "new": self.new, "context": context}


def excerpts_of(change: Change) -> tuple[Excerpt, ...]:
    """Return the changed words of two texts, or else the two values."""
    old, new = change.old, change.new
    if old is ABSENT and new is ABSENT:
        return ()
    if isinstance(old, str) and isinstance(new, str) and (_is_text(old) or _is_text(new)):
        return _changed_words(old, new)
    old_json, new_json = _as_json_text(old), _as_json_text(new)
    return (Excerpt(_cut(old_json), _cut(new_json), _digest(old_json, new_json)),)


def _is_text(value: str) -> bool:
    return len(value) > _SHORT_TEXT or len(value.split()) > _FEW_WORDS


@lru_cache(maxsize=8)  # A suite's cassettes share their prompts.
def _changed_words(old: str, new: str) -> tuple[Excerpt, ...]:
    found = hunks(old, new)
    return tuple(_in_context(old, hunk.old_start, *hunk.sides(old, new)) for hunk in found)


def _in_context(text: str, start: int, old: str, new: str) -> Excerpt:
    end = start + len(old)
    # The context stops at a line break, and at the last whole word that fits.
    before = text[max(start - _CONTEXT, 0) : start]
    if "\n" in before:
        before = before.rpartition("\n")[2]
    elif start > _CONTEXT:
        before = "…" + before[before.find(" ") + 1 :]
    after = text[end : end + _CONTEXT]
    if "\n" in after:
        after = after.partition("\n")[0]
    elif end + _CONTEXT < len(text):
        after = (after.rpartition(" ")[0] or after) + "…"
    return Excerpt(_cut(old), _cut(new), _digest(old, new), True, before, after)


def _as_json_text(value: Side) -> str | None:
    return None if value is ABSENT else jsontree.text(value, sort=True)


def _cut(text: str | None) -> str | None:
    return text and clip(text, _LONGEST_KEPT)


def _digest(old: str | None, new: str | None) -> bytes:
    return sha256(jsontree.dumps([old, new])).digest()[:16]
