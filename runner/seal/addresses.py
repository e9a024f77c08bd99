"""Reads the addresses and messages that a paused call points to."""

import socket
import struct
from typing import NamedTuple

from ...traffic.wire import utf8
from .call import PausedCall

_LONGEST_ADDRESS = 128
_MESSAGE = struct.Struct("=QI4xQQ")
"""The start of a `msghdr`: its address and that one's size, its pieces and their count."""
_SIZE_OF_A_MESSAGE = 56
_SIZE_IN_A_BATCH = 64
_MOST_IN_A_BATCH = 1024
_LONGEST_DATAGRAM = 1 << 16


class SocketAddress(NamedTuple):
    host: str
    port: int
    raw: bytes
    """As the caller wrote it."""


class Datagram(NamedTuple):
    to: SocketAddress
    pieces: list[tuple[int, int]]
    """Where each piece of its data is, and its size."""


def read_address(call: PausedCall, pointer: int, size: int) -> SocketAddress | None:
    """Return an Internet address, or `None` for any other."""
    raw = _raw(call, pointer, size)
    family, port = int.from_bytes(raw[:2], "little"), int.from_bytes(raw[2:4])
    if family == socket.AF_INET and len(raw) >= 16:
        return SocketAddress(socket.inet_ntop(family, raw[4:8]), port, raw[:16])
    if family == socket.AF_INET6 and len(raw) >= 24:
        return SocketAddress(socket.inet_ntop(family, raw[8:24]), port, raw[:28])
    return None


def read_path(call: PausedCall, pointer: int, size: int) -> str:
    """Return the name of a Unix socket. One that is no file starts with `@`."""
    name = _raw(call, pointer, size)[2:]
    if name.startswith(b"\0"):
        name = b"@" + name[1:]
    return utf8.decode(name.partition(b"\0")[0])


def read_datagrams(call: PausedCall) -> list[Datagram]:
    """List what a `sendto`, `sendmsg` or `sendmmsg` sends to an address that it names."""
    _, pointer, count, _, address, size = call.arguments
    if call.name == "sendto":
        to = read_address(call, address, size)
        return [Datagram(to, [(pointer, count)])] if to else []
    found: list[Datagram] = []
    for index in range(min(count, _MOST_IN_A_BATCH) if call.name == "sendmmsg" else 1):
        header = call.read(pointer + index * _SIZE_IN_A_BATCH, _MESSAGE.size)
        address, size, pieces, piece_count = _MESSAGE.unpack(header)
        if to := read_address(call, address, size):
            table = call.read(pieces, 16 * min(piece_count, _MOST_IN_A_BATCH))
            found.append(Datagram(to, list(struct.iter_unpack("=QQ", table))))
    return found


def read_data(call: PausedCall, datagram: Datagram) -> bytes:
    return b"".join(call.read(at, min(size, _LONGEST_DATAGRAM)) for at, size in datagram.pieces)


def report_sent(call: PausedCall, size: int) -> None:
    """Answer as if the call's first datagram had been sent."""
    if call.name == "sendmmsg":
        call.write(call.arguments[1] + _SIZE_OF_A_MESSAGE, struct.pack("=I", size))
        size = 1
    call.succeed(size)


def claim_sender(call: PausedCall, sender: SocketAddress) -> None:
    """Make a `recvfrom` or `recvmsg` name this sender. A resolver drops a stranger's reply.

    The address is written now, and its room is set to 0, so that the kernel writes none over it.
    """
    if call.name == "recvfrom":
        pointer, room_at = call.arguments[4:]
    else:
        room_at = call.arguments[1] + 8
        (pointer,) = struct.unpack("=Q", call.read(call.arguments[1], 8))
    if pointer and int.from_bytes(call.read(room_at, 4), "little") >= len(sender.raw):
        call.write(pointer, sender.raw)
        call.write(room_at, bytes(4))


def _raw(call: PausedCall, pointer: int, size: int) -> bytes:
    return call.read(pointer, min(size & 0xFFFFFFFF, _LONGEST_ADDRESS)) if pointer else b""
