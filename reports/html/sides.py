"""Spell an old and a new value for the viewer, cut into the words that changed and the rest."""

import json
import re
from collections.abc import Iterable

from ...replay.difference import ABSENT, Side
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json
from ...traffic.wire.word_diff import hunks

_ESCAPED_LETTERS = re.compile(r"\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})+)")
_ONE_LINE = 60


def sides_json(old: Side, new: Side) -> dict[str, Json]:
    """Give each side as pieces, of which every second one changed. An absent side is `None`."""
    present = [side for side in (old, new) if side is not ABSENT]
    # Unless both are texts, the quotes are what tells "60" from 60.
    are_texts = all(side and isinstance(side, str) for side in present)
    old_text, new_text = (_spelled(side, are_texts) for side in (old, new))
    if old_text == new_text and isinstance(old, str) and isinstance(new, str):
        old_text, new_text = old, new  # Two spellings of the same letters must not look the same.
    found = hunks(old_text, new_text)
    old_pieces = _pieces(old_text, ((hunk.old_start, hunk.old_end) for hunk in found))
    new_pieces = _pieces(new_text, ((hunk.new_start, hunk.new_end) for hunk in found))
    return {
        "old": None if old is ABSENT else old_pieces,
        "new": None if new is ABSENT else new_pieces,
        "isProse": are_texts and "\n" not in old_text + new_text,
    }


def _spelled(side: Side, as_text: bool) -> str:
    if side is ABSENT:
        return ""
    if as_text and isinstance(side, str):
        return _with_letters(side)
    return _laid_out(side)


def _with_letters(text: str) -> str:
    """Write out the escaped letters of a JSON text, which is then still the same JSON."""
    if "\\u" not in text or jsontree.container(text) is None:
        return text
    return _ESCAPED_LETTERS.sub(
        lambda each: json.loads(f'"{each[1]}"') if each[1] else each[0], text
    )


def _laid_out(value: Json, indent: str = "") -> str:
    """Put a long value on lines. `json.dumps` would not keep the spelling of its numbers."""
    text, inner = jsontree.text(value), indent + "  "
    if len(text) <= _ONE_LINE or len(indent) > _ONE_LINE or not isinstance(value, dict | list):
        return text
    if isinstance(value, dict):
        lines = [f"{jsontree.text(key)}: {_laid_out(each, inner)}" for key, each in value.items()]
    else:
        lines = [_laid_out(each, inner) for each in value]
    return f"{text[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{text[-1]}"


def _pieces(text: str, spans: Iterable[tuple[int, int]]) -> Json:
    pieces: list[Json] = []
    at = 0
    for start, end in spans:
        pieces += [text[at:start], text[start:end]]
        at = end
    return [*pieces, text[at:]]
