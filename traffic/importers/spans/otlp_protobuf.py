"""Turns OTLP's protobuf into its JSON form: one message, or a collector's file of several."""

import base64
import struct
from collections.abc import Iterator

from ...limits import JSON_DEPTH
from ...providers.shapes import Object, items
from ...wire import compression, jsontree, protobuf, utf8
from ...wire.jsontree import Json

_ZSTD_START = b"\x28\xb5\x2f\xfd"
_MESSAGES: dict[str, dict[int, tuple[str, str]]] = {
    "Export": {1: ("resourceSpans", "*Group")},
    "Group": {1: ("resource", "Resource"), 2: ("scopeSpans", "*Batch")},
    "Resource": {1: ("attributes", "*Pair")},
    "Batch": {1: ("scope", "Scope"), 2: ("spans", "*Span")},
    "Scope": {1: ("name", "text")},
    "Span": {
        1: ("traceId", "id"),
        2: ("spanId", "id"),
        4: ("parentSpanId", "id"),
        5: ("name", "text"),
        6: ("kind", "number"),
        7: ("startTimeUnixNano", "time"),
        8: ("endTimeUnixNano", "time"),
        9: ("attributes", "*Pair"),
        10: ("droppedAttributesCount", "number"),
        11: ("events", "*Event"),
        15: ("status", "Status"),
    },
    "Event": {2: ("name", "text"), 3: ("attributes", "*Pair")},
    "Status": {2: ("message", "text"), 3: ("code", "number")},
    "LogExport": {1: ("resourceLogs", "*LogGroup")},
    "LogGroup": {2: ("scopeLogs", "*LogBatch")},
    "LogBatch": {2: ("logRecords", "*Log")},
    "Log": {
        5: ("body", "Value"),
        6: ("attributes", "*Pair"),
        9: ("traceId", "id"),
        10: ("spanId", "id"),
        11: ("observedTimeUnixNano", "time"),
        12: ("eventName", "text"),
    },
    "Pair": {1: ("key", "text"), 2: ("value", "Value")},
    "Value": {
        1: ("stringValue", "text"),
        2: ("boolValue", "number"),
        3: ("intValue", "number"),
        4: ("doubleValue", "double"),
        5: ("arrayValue", "Values"),
        6: ("kvlistValue", "Pairs"),
        7: ("bytesValue", "bytes"),
    },
    "Values": {1: ("values", "*Value")},
    "Pairs": {1: ("values", "*Pair")},
}
"""The fields that are read, by number, each with its name in JSON and its type. `*` repeats."""


def as_json(data: bytes) -> list[Json] | None:
    """Return the messages, or `None` if the data is no such protobuf."""
    has_lengths = len(data) > 4 and data[0] < 9 and data[4] in b"\n{\x28"
    if not has_lengths and not data.startswith(b"\n"):
        return None
    try:
        return [_export(each) for each in (_frames(data) if has_lengths else [data])]
    except ValueError:
        if has_lengths or b"\x12\x08" in data:  # How a span's ID starts. No text holds that.
            raise ValueError("it looks like OTLP's protobuf, and is damaged or cut off") from None
        return None


def _frames(data: bytes) -> Iterator[bytes]:
    """Split what a collector's file exporter wrote, which puts its length before each message."""
    position = 0
    while position < len(data):
        start = position + 4
        position = start + int.from_bytes(data[position:start])
        if position > len(data):
            raise ValueError("a message is cut off")
        frame = data[start:position]
        yield compression.inflate(frame, "zstd") if frame.startswith(_ZSTD_START) else frame


def _export(data: bytes) -> Json:
    if data.startswith(b"{"):
        return jsontree.loads(data)
    try:
        return _message("Export", data, 0)
    except ValueError:  # Nothing names the kind of a message, but a log's fields have other types.
        return _message("LogExport", data, 0)


def _message(kind: str, data: bytes, depth: int) -> Object:
    if depth > JSON_DEPTH:
        raise ValueError("it is nested too deeply")
    fields = _MESSAGES[kind]
    found: Object = {}
    for number, _, raw in protobuf.split(data):
        if number not in fields:
            if kind in ("Export", "LogExport"):
                raise ValueError("it is no OTLP")
            continue
        name, form = fields[number]
        value = _value(form.removeprefix("*"), raw, depth)
        if form.startswith("*"):
            found[name] = values = items(found, name)
            values.append(value)
        else:
            found[name] = value
    return found


def _value(form: str, raw: int | bytes, depth: int) -> Json:
    match form, raw:
        case "number", int():
            return raw - 2**64 if raw >> 63 else raw
        case "text", bytes():
            return utf8.decode(raw)
        case "id", bytes() if len(raw) in (0, 8, 16):
            return raw.hex()
        case "bytes", bytes():
            return base64.b64encode(raw).decode()
        case "time" | "double", bytes() if len(raw) == 8:
            return struct.unpack("<Q" if form == "time" else "<d", raw)[0]
        case _, bytes() if form in _MESSAGES:
            return _message(form, raw, depth + 1)
        case _:
            raise ValueError("a field has the wrong type")
