"""Read Linux's tables of sockets, such as `/proc/net/tcp`, only as far as is needed."""

import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path


def rows_of(table: Path) -> Iterator[list[str]]:
    with suppress(OSError), table.open(errors="replace") as lines:
        yield from (row for row in map(str.split, islice(lines, 1, None)) if len(row) > 6)


def own_address(row: list[str]) -> tuple[str, int]:
    """Return the host and the port that a TCP or UDP socket is bound to."""
    host, port = row[1].split(":")
    words = [int(host[at : at + 8], 16) for at in range(0, len(host), 8)]
    family = socket.AF_INET if len(words) == 1 else socket.AF_INET6
    return socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words)), int(port, 16)
