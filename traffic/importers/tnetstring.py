"""The tagged netstrings of a mitmproxy flow file: `LENGTH:PAYLOAD` and a byte for the type."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from .bounds import check_depth
from .yamltree import Tree

OPENING = re.compile(rb"([0-9]{1,12}):")


def values(data: bytes) -> list[Tree]:
    """Parse each value in the file. Raise `ValueError` if it is damaged."""
    return list(_sequence(data, 0, len(data), 0))


def _sequence(data: bytes, start: int, end: int, depth: int) -> Iterator[Tree]:
    check_depth(depth)
    while start < end:
        opening = OPENING.match(data, start, end)
        if not opening or (stop := opening.end() + int(opening[1])) >= end:
            raise ValueError(f"the flow data is cut off or damaged at byte {start}")
        yield _value(data, opening.end(), stop, depth)
        start = stop + 1


def _value(data: bytes, start: int, stop: int, depth: int) -> Tree:
    kind = chr(data[stop])
    if kind in "]}":
        items = list(_sequence(data, start, stop, depth + 1))
        if kind == "]":
            return items
        if len(items) % 2 == 0:
            # Older versions wrote their keys as bytes.
            keys = (k.decode("latin-1") if isinstance(k, bytes) else str(k) for k in items[::2])
            return dict(zip(keys, items[1::2], strict=True))
    elif kind in _SCALARS:
        with suppress(ValueError):
            return _SCALARS[kind](data[start:stop])
    raise ValueError(f"the flow data is damaged at byte {start}")


_SCALARS: dict[str, Callable[[bytes], Tree]] = {
    ",": bytes,
    ";": bytes.decode,
    "#": int,
    "^": float,
    "!": lambda payload: payload == b"true",
    "~": lambda _: None,
}
