"""Stores each distinct value of a page once. `viewer/data.js` reads it back.

The pool is a list whose entries refer to earlier ones by position. The last is the whole value.

    "text", 7, true, null           itself
    ["n", "12345678901234567890"]   a number that JavaScript would round
    ["o", keys, value, ...]         an object
    ["a", item, [list, from, to]]   an array; a triple copies a stretch of an earlier array
    ["s", text, from, to, "new"]    an earlier text with one stretch replaced
"""

import math

from ...replay.wire import jsontree
from ...replay.wire.alignment import changed_span
from ...replay.wire.jsontree import Json

_SHORTEST_COPY = 4
_LONG_TEXT = 1024
_TEXT_END = 128


def pooled(value: Json) -> list[Json]:
    pool = _Pool()
    pool.add(value)
    return pool.entries


class _Pool:
    def __init__(self) -> None:
        self.entries: list[Json] = []
        self._by_content: dict[object, int] = {}
        self._by_identity: dict[int, int] = {}
        self._arrays: dict[int, tuple[int, ...]] = {}
        self._last_seen: dict[int, tuple[int, int]] = {}
        self._long_texts: dict[str, str] = {}

    def add(self, value: Json) -> int:
        if not isinstance(value, dict | list):
            return self._text(value) if isinstance(value, str) else self._scalar(value)
        # Requests share their history, so most of it is recognised without being read.
        if id(value) not in self._by_identity:
            if isinstance(value, list):
                position = self._array(tuple(map(self.add, value)))
            else:
                keys = self._array(tuple(map(self._text, value)))
                entry = ("o", keys, *map(self.add, value.values()))
                position = self._store(entry, list(entry))
            self._by_identity[id(value)] = position
        return self._by_identity[id(value)]

    def _store(self, content: object, entry: Json) -> int:
        if content not in self._by_content:
            self._by_content[content] = len(self.entries)
            self.entries.append(entry)
        return self._by_content[content]

    def _scalar(self, value: float | None) -> int:
        spelled = jsontree.dumps(value)
        is_exact = value is None or (
            type(value) in (bool, int, float) and abs(value) < 2**53 and math.isfinite(value)
        )
        return self._store(spelled, value if is_exact else ["n", spelled.decode()])

    def _text(self, text: str) -> int:
        """A prompt that grows as one text would otherwise be stored whole at every turn."""
        if text in self._by_content or len(text) < _LONG_TEXT:
            return self._store(text, text)
        entry: Json = text
        ends = text[:_TEXT_END], text[-_TEXT_END:]
        shortest = len(text) - _TEXT_END
        for base in filter(None, map(self._long_texts.get, ends)):
            dropped, added = changed_span(base, text)
            if len(added) < shortest:
                start, stop = _js_length(base[: dropped.start]), _js_length(base[: dropped.stop])
                entry = ["s", self._by_content[base], start, stop, text[added.start : added.stop]]
                shortest = len(added)
        self._long_texts |= dict.fromkeys(ends, text)
        return self._store(text, entry)

    def _array(self, items: tuple[int, ...]) -> int:
        if items in self._by_content:
            return self._by_content[items]
        entry: list[Json] = ["a"]
        at = 0
        while at < len(items):
            source, start = self._last_seen.get(items[at], (-1, 0))
            length = _shared(self._arrays.get(source, ()), start, items, at)
            entry.append([source, start, start + length] if length else items[at])
            at += length or 1
        position = self._store(items, entry)
        if len(items) >= _SHORTEST_COPY:
            self._arrays[position] = items
            self._last_seen |= {items[n]: (position, n) for n in reversed(range(len(items)))}
        return position


def _shared(old: tuple[int, ...], start: int, new: tuple[int, ...], at: int) -> int:
    """How many items are the same from these two places on, or 0 if too few to copy."""
    length, most = 0, min(len(old) - start, len(new) - at)
    while length < most and old[start + length] == new[at + length]:
        length += 1
    return length if length >= _SHORTEST_COPY else 0


def _js_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
