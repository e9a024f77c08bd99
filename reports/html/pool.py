"""Store each distinct value of a page once. `viewer/data.js` reads it back.

The pool is a list whose entries refer to earlier ones by position. The last is the whole value.

    "text", 7, true, null           itself
    ["n", "12345678901234567890"]   a number that JavaScript would round
    ["o", keys, value, ...]         an object
    ["a", item, [list, from, to]]   an array; a triple copies a stretch of an earlier array
    ["s", text, from, to, "new"]    an earlier text with one stretch replaced
    ["q", text, layers, from, to, "before", "after"]
                                    a stretch of an earlier text, with layers of escapes undone
    ["t", number]                   a text that several runs of the page share: see `shelf.py`
"""

import math
import operator
from collections.abc import Sequence
from itertools import compress, count, repeat

from ...traffic.wire import jsontree
from ...traffic.wire.alignment import shared_prefix
from ...traffic.wire.jsontree import Json
from .texts import LongTexts

_SHORTEST_COPY = 4
_FARTHEST_MOVE = 1000
_SHORTEST_HISTORY = 32
_OPENING_MESSAGES = 2
"""How many items of a history may change at every turn, as a system prompt with a clock does."""


def pooled(value: Json) -> list[Json]:
    pool = _Pool()
    pool.add(value)
    return pool.entries


def identical_prefix(old: Sequence[object], new: Sequence[object]) -> int:
    """Count the items at the start of both that are the very same objects.

    Equality would not do: for Python `1` equals `True`, and the order of keys does not count.
    """
    differing = compress(count(), map(operator.is_not, old, new))
    return next(differing, min(len(old), len(new)))


class _Pool:
    def __init__(self) -> None:
        self.entries: list[Json] = []
        self._by_content: dict[object, int] = {}
        self._by_identity: dict[int, int] = {}
        self._arrays: dict[int, tuple[int, ...]] = {}
        self._latest_array_with: dict[int, int] = {}
        self._histories: dict[int, tuple[int, list[Json]]] = {}
        """The position and items of the latest long list, by the identity of an early item."""
        self._texts = LongTexts()

    def add(self, value: Json) -> int:
        """Store a value, unless it is there already, and return its position."""
        if isinstance(value, str):
            return self._text(value)
        if not isinstance(value, dict | list):
            return self._scalar(value)
        # Requests share their history, so most of it is recognised without being read.
        position = self._by_identity.get(id(value))
        if position is None:
            position = self._container(value)
            self._by_identity[id(value)] = position
        return position

    def _container(self, value: dict[str, Json] | list[Json]) -> int:
        if isinstance(value, dict):
            keys = self._array(tuple(map(self._text, value)))
            entry = ("o", keys, *map(self.add, value.values()))
            return self._store(entry, list(entry))
        if len(value) >= _SHORTEST_HISTORY:
            return self._history(value)
        return self._list(value)

    def _list(self, values: list[Json]) -> int:
        return self._array(tuple(map(self.add, values)))

    def _history(self, values: list[Json]) -> int:
        """Store a long list as the list that it continues, plus what is new.

        A conversation lists all its messages again at each turn. To look each one up every time
        would take time in proportion to the square of its length.
        """
        opening, later = values[:_OPENING_MESSAGES], values[_OPENING_MESSAGES:]
        source, earlier = self._histories.get(id(later[0]), (0, []))
        shared = identical_prefix(earlier, later)
        if shared < _SHORTEST_COPY:
            position = self._list(values)
        else:
            first = tuple(map(self.add, opening))
            added = later[shared:]
            rest = self._list(added)
            copies: list[Json] = [
                [source, len(opening), len(opening) + shared],
                [rest, 0, len(added)],
            ]
            position = self._store(("a", first, source, shared, rest), ["a", *first, *copies])
        self._histories[id(later[0])] = position, later
        return position

    def _store(self, content: object, entry: Json) -> int:
        position = self._by_content.setdefault(content, len(self.entries))
        if position == len(self.entries):
            self.entries.append(entry)
        return position

    def _scalar(self, value: float | None) -> int:
        spelled = jsontree.dumps(value)
        if spelled in self._by_content:
            return self._by_content[spelled]
        if _is_exact_in_javascript(value):
            return self._store(spelled, value)
        return self._store(spelled, ["n", spelled.decode()])

    def _text(self, text: str) -> int:
        if text in self._by_content:
            return self._by_content[text]
        return self._store(text, self._texts.entry(text, len(self.entries)))

    def _array(self, items: tuple[int, ...]) -> int:
        """Store a list of positions, with copies of the stretches that earlier lists have."""
        if items in self._by_content:
            return self._by_content[items]
        if len(items) < _SHORTEST_COPY:
            return self._store(items, ["a", *items])
        entry: list[Json] = ["a"]
        at = 0
        while at < len(items):
            source = self._latest_array_with.get(items[at], -1)
            stretch = _shared_stretch(self._arrays.get(source, ()), items, at)
            if stretch:
                entry.append([source, stretch.start, stretch.stop])
                at += len(stretch)
            else:
                entry.append(items[at])
                at += 1
        position = self._store(items, entry)
        self._arrays[position] = items
        self._latest_array_with.update(zip(items, repeat(position)))
        return position


def _is_exact_in_javascript(value: float | None) -> bool:
    if value is None:
        return True
    return type(value) in (bool, int, float) and abs(value) < 2**53 and math.isfinite(value)


def _shared_stretch(old: tuple[int, ...], new: tuple[int, ...], at: int) -> range | None:
    """Find where `old` has the items of `new` from `at` on, if they are enough to copy."""
    try:  # Within a bound, or a long array in another order would be searched for each item.
        start = old.index(new[at], max(at - _FARTHEST_MOVE, 0), at + _FARTHEST_MOVE)
    except ValueError:
        return None
    if old[start : start + _SHORTEST_COPY] != new[at : at + _SHORTEST_COPY]:
        return None
    length = shared_prefix(old[start:], new[at:])
    if length < _SHORTEST_COPY:
        return None
    return range(start, start + length)
