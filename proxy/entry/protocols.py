"""Tells HTTP from other protocols, by what a client sends first."""

import asyncio
import re
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Literal

from mitmproxy.net.http.url import parse_authority
from mitmproxy.proxy.layers.tls import HTTP_ALPNS, parse_client_hello

from ...mitm.wires import REQUEST_LINE
from .streams import Stream

_TLS_HANDSHAKE = b"\x16\x03"
_METHODS = (b"GET ", b"POST ", b"PUT ", b"PATCH ", b"DELETE ", b"HEAD ", b"OPTIONS ", b"CONNECT ")
_START_OF_A_REQUEST = re.compile(rb"[A-Z-]+ [/*]")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_LONGEST_HEAD = 1 << 20
_PAUSE_IN_A_WORD = 1.0
"""Seconds to wait for more, after bytes that may be the start of a method or a whole message."""
_NO_REQUEST = b"\x7f / HTTP/1.1\r\n\r\n"
"""An HTTP server refuses this by itself, so its application never sees it."""
_PATIENCE = 3.0


@dataclass(frozen=True)
class Opening:
    kind: Literal["http", "tls", "other"]
    """`http` is also TLS that offers HTTP. `tls` offers nothing, and may hold anything."""
    host: str | None = None
    """The name in the `Host` header, or in the TLS greeting."""
    tunnel_to: tuple[str, int] | None = None
    """The address in a `CONNECT` request."""
    is_for_a_proxy: bool = False
    proxy_authorization: str | None = None


async def read_opening(client: Stream) -> Opening:
    """Read as far as is needed to tell. The client has sent something already."""
    if _TLS_HANDSHAKE.startswith(client.seen) and not await _more_soon(client):
        return Opening("other")
    if client.seen.startswith(_TLS_HANDSHAKE):
        return await _read_tls(client)
    if not await _starts_with_a_request(client):
        return Opening("other")
    while not _END_OF_HEAD.search(client.seen.lstrip(b"\r\n")):
        if len(client.seen) > _LONGEST_HEAD or not await client.see_more():
            return Opening("http")  # mitmproxy's addons report it.
    return _from_head(client.seen.lstrip(b"\r\n"))


def without_head(data: bytes) -> bytes:
    return _END_OF_HEAD.split(data.lstrip(b"\r\n"), 1)[1]


def is_http2_greeting(data: bytes) -> bool:
    """Tell whether a server began with HTTP/2's settings, which it may send before any request."""
    return data[3:9] == b"\x04\x00\x00\x00\x00\x00"


async def serves_https(server: Stream, name: str) -> bool:
    """Find out whether a TLS server speaks HTTP, without making a call to it.

    Many HTTP clients name no protocol in their TLS greeting, and neither do those of Redis or
    Kafka. To look inside would break a client that trusts only its own server's CA.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # Nothing is entrusted.
    context.set_alpn_protocols(["http/1.1", "h2"])
    with closing(server):
        try:
            async with asyncio.timeout(_PATIENCE):
                await server.writer.start_tls(context, server_hostname=name)
        except TimeoutError:
            return True  # A busy HTTP server must not be reached for that.
        except (OSError, ValueError):
            return False
        if server.writer.get_extra_info("ssl_object").selected_alpn_protocol():
            return True
        server.writer.write(_NO_REQUEST)
        with suppress(TimeoutError):
            await asyncio.wait_for(server.see_more(), _PATIENCE)
        server.writer.transport.abort()
        return server.seen.startswith(b"HTTP/")


async def _more_soon(client: Stream) -> bool:
    with suppress(TimeoutError):
        return await asyncio.wait_for(client.see_more(), _PAUSE_IN_A_WORD)
    return False


async def _read_tls(client: Stream) -> Opening:
    try:
        while (hello := parse_client_hello(client.seen)) is None:
            if not await client.see_more():
                return Opening("other")
    except ValueError:
        return Opening("other")
    name = hello.sni and hello.sni.lower()
    if not hello.alpn_protocols:
        return Opening("tls", name)
    return Opening("other" if set(hello.alpn_protocols).isdisjoint(HTTP_ALPNS) else "http", name)


async def _starts_with_a_request(client: Stream) -> bool:
    while True:
        line, newline, _ = client.seen.lstrip(b"\r\n").partition(b"\n")
        if newline:
            return REQUEST_LINE.fullmatch(line) is not None
        if line.startswith(_METHODS) or _START_OF_A_REQUEST.match(line):
            if len(line) > _LONGEST_HEAD or not await client.see_more():
                return True
        elif not any(method.startswith(line) for method in _METHODS) or not await _more_soon(
            client
        ):
            return False


def _from_head(data: bytes) -> Opening:
    first, *lines = _END_OF_HEAD.split(data, 1)[0].decode("latin-1").split("\n")
    method, target = first.split()[:2]
    fields = (line.partition(":") for line in lines)
    headers = {name.lower(): value.strip() for name, _, value in fields}
    tunnel_to = None
    if method == "CONNECT":
        host, port = parse_authority(target, check=False)
        tunnel_to = (host, port) if port else None
    host = parse_authority(headers["host"], check=False)[0].lower() if "host" in headers else None
    is_for_a_proxy = method == "CONNECT" or not target.startswith(("/", "*"))
    return Opening("http", host, tunnel_to, is_for_a_proxy, headers.get("proxy-authorization"))
