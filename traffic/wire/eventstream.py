"""AWS event streams: the checksummed binary frames that Bedrock streams in."""

import struct
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from . import utf8

_PRELUDE = struct.Struct(">III")
_CHECKSUM = struct.Struct(">I")


class Frame(NamedTuple):
    headers: bytes
    """As on the wire."""
    payload: bytes


def starts_with_frame(data: bytes) -> bool:
    return _frame_at(data, 0) is not None


def split(data: bytes) -> tuple[list[Frame], bytes]:
    """Return the whole frames at the start of `data`, and the bytes that follow them."""
    frames: list[Frame] = []
    start = 0
    while found := _frame_at(data, start):
        frame, start = found
        frames.append(frame)
    return frames, data[start:]


def _frame_at(data: bytes, start: int) -> tuple[Frame, int] | None:
    """Return the frame that starts here and where it ends, if a whole one does."""
    headers_start = start + _PRELUDE.size
    if headers_start > len(data):
        return None
    length, headers_length, checksum = _PRELUDE.unpack_from(data, start)
    if zlib.crc32(data[start : start + 8]) != checksum:
        return None
    end = start + length
    payload_start = headers_start + headers_length
    payload_end = end - _CHECKSUM.size
    if payload_start > payload_end or end > len(data):
        return None
    return Frame(data[headers_start:payload_start], data[payload_start:payload_end]), end


def join(frames: Iterable[Frame]) -> bytes:
    return b"".join(map(_encode, frames))


def _encode(frame: Frame) -> bytes:
    length = _PRELUDE.size + len(frame.headers) + len(frame.payload) + _CHECKSUM.size
    lengths = struct.pack(">II", length, len(frame.headers))
    message = lengths + _CHECKSUM.pack(zlib.crc32(lengths)) + frame.headers + frame.payload
    return message + _CHECKSUM.pack(zlib.crc32(message))


_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
"""The size of a header's value, by its type. Types 6 (bytes) and 7 (text) give their own length."""
_TEXT = 7


def text_headers(frame: Frame) -> dict[str, str]:
    """Return the frame's headers whose values are text, such as `:event-type`."""
    found: dict[str, str] = {}
    data = frame.headers
    position = 0
    # Each header is the length of its name, its name, its type, perhaps a size, and its value.
    while position < len(data):
        name_end = position + 1 + data[position]
        if name_end >= len(data):
            break
        name = utf8.decode(data[position + 1 : name_end])
        kind = data[name_end]
        position = name_end + 1
        size = _FIXED_SIZES.get(kind)
        if size is None:
            size = int.from_bytes(data[position : position + 2])
            position += 2
        if kind == _TEXT:
            found[name] = utf8.decode(data[position : position + size])
        position += size
    return found
