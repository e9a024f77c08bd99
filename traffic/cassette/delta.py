"""Store a request body as its changes against an earlier one, its *base*.

A change sets or removes a value, or splices an array or a string. None copies from elsewhere, so
a body is never larger than its base and its changes together.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import NotRequired, TypedDict

from ..errors import LimitError
from ..limits import EXPANDED_BYTES, JSON_DEPTH, MIB
from ..wire import jsontree
from ..wire.alignment import changed_blocks, changed_span
from ..wire.jsontree import Json

_SMALL = 1024
"""A body or string below this size is stored whole, where it is easiest to read and edit."""
_BYTES_PER_ITEM = 8
_MOST_ITEMS_PAIRED = 200
_LAST_ITEMS_SEARCHED = 32


class BodyChange(TypedDict):
    path: list[str | int]
    set: NotRequired[Json]
    remove: NotRequired[bool]
    at: NotRequired[int]
    drop: NotRequired[int]
    insert: NotRequired[Json]


class BodyEncoder:
    """Choose a base for each body, among the bodies that were written before it."""

    def __init__(self) -> None:
        self._bodies: dict[str, Json] = {}
        self._latest_by_url: dict[str, str] = {}
        self._latest_by_item: dict[int, str] = {}
        self._decoder = BodyDecoder()

    def encode(self, exchange: str, url: str, body: Json) -> tuple[str, list[BodyChange]] | None:
        """Return a base's ID and the changes against it, or `None` to store the body whole."""
        size = len(jsontree.dumps(body))
        if size < _SMALL:
            return None
        best: tuple[str, list[BodyChange]] | None = None
        bases = (self._earlier_turn(exchange, body), self._latest_by_url.get(url))
        for base in dict.fromkeys(filter(None, bases)):
            changes = list(_changes([], self._bodies[base], body))
            cost = 100 + len(jsontree.dumps(changes))  # pyright: ignore[reportArgumentType]
            if cost < 0.8 * size:  # Changes are harder to read, so they have to save something.
                best = (base, changes)
                size = cost
        self._bodies[exchange] = body
        self._latest_by_url[url] = exchange
        if best is None:
            return None
        base, changes = best
        try:
            self._decoder.decode(self._bodies[base], changes)
        except LimitError:  # A large file is better than one that the reader refuses.
            return None
        return best

    def _earlier_turn(self, exchange: str, body: Json) -> str | None:
        """Find the request that this one continues: the one that ended with one of its messages."""
        values = body.values() if isinstance(body, dict) else [body]
        found: str | None = None
        most_added = -1
        for items in values:
            if not isinstance(items, list) or not items:
                continue
            newest_first = reversed(items[-_LAST_ITEMS_SEARCHED:])
            keys = [hash(jsontree.dumps(item)) for item in newest_first]
            for added, key in enumerate(keys):
                if base := self._latest_by_item.get(key):
                    # A list that has grown says more than one resent as it was, such as the tools.
                    if added > most_added:
                        found, most_added = base, added
                    break
            self._latest_by_item[keys[0]] = exchange
        if found == exchange:
            return None
        return found


class BodyDecoder:
    """Apply changes within a limit on memory. Parts that do not change are shared."""

    def __init__(self) -> None:
        self._room = EXPANDED_BYTES

    def decode(self, base: Json, changes: list[BodyChange]) -> Json:
        """Return the base with the changes applied. Raise `ValueError` if one does not fit."""
        if isinstance(base, str) and not changes:  # The reader copies a text body even so.
            self._spend(len(base))
        for change in changes:
            if len(change["path"]) > JSON_DEPTH:
                raise LimitError(f"a change lies deeper than the limit of {JSON_DEPTH} levels")
            try:
                base = self._apply(base, change["path"], change)
            except (LookupError, TypeError, RecursionError) as error:
                where = jsontree.format_path(("$", *change["path"][:20]))
                raise ValueError(f"its change at {where} does not fit its base") from error
        return base

    def _apply(self, value: Json, path: list[str | int], change: BodyChange) -> Json:
        """Return a changed copy. Raise `TypeError` or `LookupError` if the path does not fit."""
        if not path and "set" in change:
            return change["set"]
        if not isinstance(value, str | list | dict):
            raise TypeError
        self._spend(len(value) * (1 if isinstance(value, str) else _BYTES_PER_ITEM))
        if not path:
            start, insert = change.get("at", 0), change.get("insert")
            end = start + change.get("drop", 0)
            if isinstance(value, str) and isinstance(insert, str):
                return value[:start] + insert + value[end:]
            if isinstance(value, list) and isinstance(insert, list):
                return value[:start] + insert + value[end:]
            raise TypeError
        key, *rest = path
        if isinstance(value, list) and isinstance(key, int):
            items = value.copy()
            items[key] = self._apply(items[key], rest, change)
            return items
        if isinstance(value, dict) and isinstance(key, str):
            if not rest and change.get("remove"):
                return {name: child for name, child in value.items() if name != key}
            return {**value, key: self._apply(value.get(key), rest, change)}
        raise TypeError

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise LimitError(f"its requests expand past the limit of {EXPANDED_BYTES // MIB} MiB")


def reaches_too_deep(change: BodyChange) -> bool:
    """Tell whether a change puts something past the depth limit, without reading its base."""
    value: Json = change.get("set", change.get("insert"))
    for _ in change["path"]:
        value = list[Json]([value])
    return jsontree.is_too_deep(value)


def _changes(path: list[str | int], old: Json, new: Json) -> Iterator[BodyChange]:
    """Yield the changes that turn `old` into `new`."""
    if isinstance(old, dict) and isinstance(new, dict) and old is not new:
        yield from _object_changes(path, old, new)
    elif isinstance(old, list) and isinstance(new, list) and old is not new:
        yield from _list_changes(path, old, new)
    elif jsontree.identical_in_order(old, new):
        return
    elif isinstance(old, str) and isinstance(new, str) and len(new) >= _SMALL:
        dropped, added = changed_span(old, new)
        insert = new[added.start : added.stop]
        yield {"path": path, "at": dropped.start, "drop": len(dropped), "insert": insert}
    else:
        yield {"path": path, "set": new}


def _object_changes(
    path: list[str | int], old: dict[str, Json], new: dict[str, Json]
) -> Iterator[BodyChange]:
    """Yield changes that keep the order of the keys. A new key goes to the end of its object."""
    ahead = iter(old)
    in_place = set(takewhile(lambda key: key in ahead, new))
    # A large value, such as the messages, is worth more than its place among the parameters.
    if not path:
        in_place = old.keys() & new.keys()
    for key in old:
        if key not in in_place:
            yield {"path": [*path, key], "remove": True}
    for key, value in new.items():
        if key in in_place:
            yield from _changes([*path, key], old[key], value)
        else:
            yield {"path": [*path, key], "set": value}


def _list_changes(path: list[str | int], old: list[Json], new: list[Json]) -> Iterator[BodyChange]:
    """Yield changes that apply in order: each position counts in the list as it is by then."""
    same = 0
    for old_item, new_item in zip(old, new, strict=False):
        if old_item is not new_item and not jsontree.identical_in_order(old_item, new_item):
            break
        same += 1
    old, new = old[same:], new[same:]
    old_keys = [jsontree.dumps(item) for item in old]
    new_keys = [jsontree.dumps(item) for item in new]
    for dropped, added in changed_blocks(old_keys, new_keys):
        # Items that took each other's place are often alike, so store only how they differ.
        paired = 0
        if len(added) <= _MOST_ITEMS_PAIRED:
            paired = min(len(dropped), len(added))
        for i, j in zip(dropped[:paired], added[:paired], strict=True):
            yield from _changes([*path, same + j], old[i], new[j])
        drop = len(dropped) - paired
        insert = new[added.start + paired : added.stop]
        if drop or insert:
            yield {"path": path, "at": same + added.start + paired, "drop": drop, "insert": insert}
