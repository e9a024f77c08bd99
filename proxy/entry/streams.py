"""Opens plain connections, and relays their bytes."""

import asyncio
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass

from ...traffic.passing import spelled_address
from ...traffic.proxies import Proxy
from ...traffic.wire import utf8

_PIECE = 1 << 16
_MOST_AT_ONCE = 1 << 20


@dataclass
class Stream:
    """A connection, of which some bytes may have been read already."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    seen: bytes = b""
    has_ended: bool = False

    async def see_more(self) -> bool:
        """Add to `seen`. Return False at the connection's end."""
        data = b""
        with suppress(OSError):
            data = await self.reader.read(_PIECE)
        self.seen += data
        self.has_ended = not data
        return bool(data)

    async def read(self, _size: int = 0) -> bytes:
        """Read all that has come, beginning with what has been seen.

        mitmproxy asks for 64 kB at a time, and would take each piece through all of its layers.
        """
        data, self.seen = self.seen, b""
        return data or await self.reader.read(_MOST_AT_ONCE)

    def close(self) -> None:
        self.writer.close()


async def open_stream(host: str, port: int, proxy: Proxy | None) -> Stream:
    """Connect, through a tunnel if there is a proxy. Raise `OSError` if that fails."""
    if proxy is None:
        return Stream(*await asyncio.open_connection(host, port))
    tls = ssl.create_default_context() if proxy.scheme == "https" else None
    stream = Stream(*await asyncio.open_connection(*proxy.address, ssl=tls))
    address = spelled_address(host, port)
    lines = [f"CONNECT {address} HTTP/1.1", f"Host: {address}"]
    if proxy.authorization:
        lines.append(f"Proxy-Authorization: {proxy.authorization}")
    stream.writer.write(utf8.encode("\r\n".join([*lines, "\r\n"])))
    while b"\r\n\r\n" not in stream.seen and await stream.see_more():
        pass
    head, _, stream.seen = stream.seen.partition(b"\r\n\r\n")
    if head.split()[1:2] != [b"200"]:
        stream.close()
        raise ConnectionRefusedError(f"the proxy gave no tunnel to {address}")
    return stream


async def relay(client: Stream, server: Stream) -> None:
    """Pass bytes both ways, until both sides have ended."""
    await asyncio.gather(_pass_on(client, server), _pass_on(server, client))


async def _pass_on(source: Stream, target: Stream) -> None:
    try:
        while data := await source.read():
            target.writer.write(data)
            await target.writer.drain()
        target.writer.write_eof()
    except (OSError, NotImplementedError):  # TLS cannot be closed in one direction.
        source.close()
        target.close()


def udp_socket_to(address: str, port: int) -> socket.socket:
    """Return a connected socket that does not block. To connect it sends nothing."""
    link = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    try:
        link.setblocking(False)
        link.connect((address, port))
    except OSError:
        link.close()
        raise
    return link
