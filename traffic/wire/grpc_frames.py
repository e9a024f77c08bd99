"""Split the bytes of a gRPC stream into its messages, and frame a message."""

from collections.abc import Iterator
from typing import NamedTuple

from ..errors import LimitError
from ..limits import BODY_BYTES, TOO_LARGE
from . import compression

_PREFIX = 5
"""One byte says whether the message is compressed, and four give its length."""


class GrpcFrame(NamedTuple):
    raw: bytes
    """As it was sent, with its prefix."""
    message: bytes
    """Decompressed."""


def framed(message: bytes) -> bytes:
    return b"\0" + len(message).to_bytes(4) + message


class FrameReader:
    """Read one direction. Raise `ValueError` for bad bytes, and `LimitError` for too many."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[GrpcFrame]:
        self._buffer += data
        while len(self._buffer) >= _PREFIX:
            size = int.from_bytes(self._buffer[1:_PREFIX])
            if size > BODY_BYTES:
                raise LimitError(TOO_LARGE)
            if len(self._buffer) < _PREFIX + size:
                return
            raw = bytes(self._buffer[: _PREFIX + size])
            del self._buffer[: _PREFIX + size]
            yield GrpcFrame(raw, self._plain(raw[0], raw[_PREFIX:]))

    def end(self) -> None:
        if self._buffer:
            raise ValueError("its last message is cut off")

    def _plain(self, flag: int, data: bytes) -> bytes:
        if flag == 0:
            return data
        if flag != 1 or not compression.is_supported(self._encoding):
            raise ValueError(f"a message is compressed in an unknown way ({self._encoding!r})")
        return compression.Inflater(self._encoding).feed(data)
