"""Read a protobuf message as JSON with no schema, and write it back byte for byte.

    {"1": "text", "2": 5, "3": {"1": "nested"}, "4": ["repeated", "field"], "5": {"float": 0.5}}

The wire does not say whether a field holds text, a message or other bytes, so that is a guess. A
wrong guess loses nothing: a reading is taken only if writing it gives the same bytes.

    a varint                   a whole number
    4 or 8 bytes               `float` or `double`; `fixed32` or `fixed64` if no likely number
    other bytes                {"bytes": "ff00"}, or hex and text in turns as a list
    a field several times      an array; after another field, its key is `1_2`, then `1_3`
    a message of another kind  {"text": "…"} or {"bytes": "…"}
"""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress

from . import jsontree, walk
from .jsontree import Json, JsonPath

type Fields = dict[str, Json]

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_FIXED = {
    "double": (_FIXED64, "<d"),
    "fixed64": (_FIXED64, "<Q"),
    "float": (_FIXED32, "<f"),
    "fixed32": (_FIXED32, "<I"),
}
_DEEPEST = 60
"""Each level may take two of JSON's."""
_HIGHEST_FIELD = 2**29 - 1
_FIELD = re.compile(r"([1-9][0-9]{0,8})(?:_[0-9]+)?")
"""A field that comes again after another is `1_2`, so that the order is kept."""
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_START_OF_A_WORD = re.compile(rb"[\w-]{2}")
_TEXT_IN_BYTES = re.compile(rb"([ -~]{8,})")
_ROLES = frozenset({"system", "developer", "user", "assistant", "model", "tool"})


def decode(data: bytes) -> Fields:
    """Return a message's fields. Other data comes back under `text` or `bytes`."""
    with suppress(ValueError):
        if jsontree.container(data) is None:  # gRPC can carry JSON too.
            return _fields(data, 0)
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return _opaque(data)


def encode(message: Json) -> bytes:
    """Undo `decode`, with the lengths that the values have now. Raise `ValueError` if it cannot."""
    try:
        return _content(message)
    except (struct.error, OverflowError) as error:
        raise ValueError(f"a number does not fit its field: {error}") from error


def is_field(key: str | int) -> bool:
    return isinstance(key, str) and _FIELD.fullmatch(key) is not None


def map_keys(value: Json) -> list[str] | None:
    """Return the keys of a repeated field that has the shape of a map with text keys."""
    if not isinstance(value, list):
        return None
    keys = [key for entry in value if (key := _key_of(entry)) is not None]
    if len(set(keys)) < len(value) or _ROLES.issuperset(keys):  # A conversation has that shape too.
        return None
    return keys


def key_above(root: Json, path: JsonPath) -> str | None:
    """Return the key of the map entry whose value is at this path, bare or in a wrapper."""
    for depth in (1, 2):
        if path[-depth:][:1] == ("2",) and is_field(path[-1]):
            if key := _key_of(jsontree.value_at(root, path[:-depth])):
                return key
    return None


def as_message(text: str) -> Fields | None:
    """Read a text as a message after all, if its bytes are one that starts with a sized field."""
    with suppress(ValueError):
        if text and ord(text[0]) % 8 == _SIZED:
            return _fields(text.encode(), _DEEPEST)
    return None


def with_texts(value: Json, change: Callable[[str | None, str], Json]) -> Json:
    """Return a copy in which `change` has had each text field, with its key if it is in a map."""

    def changed(path: JsonPath, text: str) -> Json:
        is_opaque = "bytes" in path or "text" in path
        return text if is_opaque else change(key_above(value, path), text)

    return walk.with_texts(value, changed)


def _key_of(entry: Json) -> str | None:
    if isinstance(entry, dict) and entry.keys() <= {"1", "2"}:
        if isinstance(key := entry.get("1"), str):
            return key
    return None


def _fields(data: bytes, depth: int) -> Fields:
    runs: dict[str, list[Json]] = {}
    counts: dict[int, int] = {}
    key, last = "", 0
    for number, kind, raw in list(split(data)):  # Fail before any work on its parts.
        if number != last:
            counts[number] = counts.get(number, 0) + 1
            key = str(number) if counts[number] == 1 else f"{number}_{counts[number]}"
            last = number
        runs.setdefault(key, []).append(_value(kind, raw, depth))
    return {key: values[0] if len(values) == 1 else values for key, values in runs.items()}


def split(data: bytes) -> Iterator[tuple[int, int, int | bytes]]:
    """Yield each field's number, wire type and raw value."""
    position = 0
    while position < len(data):
        tag, position = _read_varint(data, position)
        number, kind = divmod(tag, 8)
        if not 0 < number <= _HIGHEST_FIELD or kind not in (_VARINT, _FIXED64, _SIZED, _FIXED32):
            raise ValueError("no field starts here")
        size = 8 if kind == _FIXED64 else 4
        if kind in (_VARINT, _SIZED):
            size, position = _read_varint(data, position)
        if kind == _VARINT:
            yield number, kind, size
            continue
        if position + size > len(data):
            raise ValueError("a field is cut off")
        yield number, kind, data[position : position + size]
        position += size


def _read_varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for offset, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * offset
        if byte < 0x80:
            if (offset and not byte) or value >> 64:
                break  # It would be written back in other bytes.
            return value, start + offset + 1
    raise ValueError("no number starts here")


def _value(kind: int, raw: int | bytes, depth: int) -> Json:
    if isinstance(raw, int):
        return raw - 2**64 if raw >> 63 else raw
    if kind != _SIZED:
        return _fixed(raw)
    text = None
    with suppress(UnicodeDecodeError):
        text = raw.decode()
    with suppress(ValueError):
        if depth < _DEEPEST and (text is None or _may_be_a_message(raw)):
            return _fields(raw, depth + 1)
    return _opaque(raw) if text is None else text


def _may_be_a_message(text: bytes) -> bool:
    """Tell whether valid text may be fields. A tag and a length can both be printable."""
    if _CONTROL.search(text):
        return True
    if not text or _START_OF_A_WORD.match(text):
        return False
    return all(kind == _SIZED for _, kind, _ in split(text))


def _fixed(raw: bytes) -> Fields:
    real, whole = ("double", "fixed64") if len(raw) == 8 else ("float", "fixed32")
    layout = _FIXED[real][1]
    (number,) = struct.unpack(layout, raw)
    if any(raw) and not 1e-15 < abs(number) < 1e15:
        return {whole: int.from_bytes(raw, "little")}
    short = float(f"{number:.7g}")
    return {real: short if struct.pack(layout, short) == raw else number}


def _opaque(data: bytes) -> Fields:
    """Spell bytes as hex and text in turns, so that redaction sees the text in them."""
    parts: list[Json] = []
    for position, part in enumerate(_TEXT_IN_BYTES.split(data)):
        parts.append(part.decode() if position % 2 else part.hex())
    return {"bytes": parts[0] if len(parts) == 1 else parts}


def _content(value: Json) -> bytes:
    match value:
        case str():
            return value.encode()
        case {"text": str(text)}:
            return text.encode()
        case {"bytes": parts}:
            texts = enumerate(map(str, _each(parts)))
            return b"".join(text.encode() if n % 2 else bytes.fromhex(text) for n, text in texts)
        case dict():
            return b"".join(_field(key, one) for key in value for one in _each(value[key]))
        case _:
            raise ValueError("a value is no text, whole number or message")


def _field(key: str, value: Json) -> bytes:
    name = _FIELD.fullmatch(key)
    if name is None:
        raise ValueError(f"{key!r} is no field number")
    tag = int(name[1]) * 8
    if isinstance(value, int):
        return _varint(tag + _VARINT) + _varint(value % 2**64)
    if isinstance(value, dict):
        for form in value.keys() & _FIXED.keys():
            kind, layout = _FIXED[form]
            return _varint(tag + kind) + struct.pack(layout, value[form])
    content = _content(value)
    return _varint(tag + _SIZED) + _varint(len(content)) + content


def _each(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def _varint(value: int) -> bytes:
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])
