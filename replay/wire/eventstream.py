"""AWS event streams: the checksummed binary frames that Bedrock streams in."""

import struct
import zlib
from collections.abc import Iterable
from typing import NamedTuple

_PRELUDE = struct.Struct(">III")
_CHECKSUM = struct.Struct(">I")


class Frame(NamedTuple):
    headers: bytes
    """As on the wire."""
    payload: bytes


def split(data: bytes) -> tuple[list[Frame], bytes]:
    """The whole frames at the start of `data`, and what is left: all of it, if it is no stream."""
    frames: list[Frame] = []
    start = 0
    while start + _PRELUDE.size <= len(data):
        length, headers_length, checksum = _PRELUDE.unpack_from(data, start)
        payload_start, end = start + _PRELUDE.size + headers_length, start + length
        payload_end = end - _CHECKSUM.size
        if zlib.crc32(data[start : start + 8]) != checksum or not payload_start <= payload_end:
            break
        if end > len(data):
            break
        headers = data[start + _PRELUDE.size : payload_start]
        frames.append(Frame(headers, data[payload_start:payload_end]))
        start = end
    return frames, data[start:]


def join(frames: Iterable[Frame]) -> bytes:
    return b"".join(map(_encode, frames))


def _encode(frame: Frame) -> bytes:
    length = _PRELUDE.size + len(frame.headers) + len(frame.payload) + _CHECKSUM.size
    lengths = struct.pack(">II", length, len(frame.headers))
    message = lengths + _CHECKSUM.pack(zlib.crc32(lengths)) + frame.headers + frame.payload
    return message + _CHECKSUM.pack(zlib.crc32(message))
