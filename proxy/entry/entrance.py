"""Takes each connection of one port, and sends it to mitmproxy, relays it or refuses it.

A connection comes to the port by itself, asks there for a tunnel, or is caught by the seal. What
carries HTTP goes to mitmproxy. For anything else the session says whether it may go on.
"""

import asyncio
import errno
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Literal

from ...addons.access import Access
from ...mitm.origin import Origin
from ...session.connections import Link
from ...session.own_servers import LiveServers
from ...session.session import ActiveSession, Session
from ...traffic.cassette.model import Request
from ...traffic.passing import passing_entry, spelled_address
from ...traffic.proxies import Proxies, Proxy
from . import dns
from .destination import DNS_PORT, WEB_PORTS, Destination, is_address_here
from .names import Names, is_made_up
from .protocols import Opening, is_http2_greeting, read_opening, serves_https, without_head
from .streams import Stream, open_stream, relay

_SILENCE = 0.2
"""Seconds after which a silent client may be waiting for its server to speak first."""
_SILENCE_BEFORE_REFUSAL = 2.0
"""The same, if the server may not be asked, so that a wrong guess cannot be taken back."""
_LONGEST_TRY = 1.0
_TUNNEL_IS_OPEN = b"HTTP/1.1 200 Connection established\r\n\r\n"


class Entrance:
    def __init__(
        self,
        active: ActiveSession,
        port: int,
        access: Access,
        servers: LiveServers,
        proxies: Proxies | None,
        serve_http: Callable[[Stream, Origin], Awaitable[None]],
    ) -> None:
        self._active, self._port, self._access = active, port, access
        self._servers, self._proxies, self._serve_http = servers, proxies, serve_http
        self.names = Names(proxies)
        self._speaks_first: set[tuple[str, int]] = set()
        self._spare: dict[Destination, Stream] = {}
        """The connections that `try_server` opened, until it is known whether they are needed."""
        self._had_http: set[tuple[str, int]] = set()
        self._is_https: dict[tuple[str, int], bool] = {}

    async def take(self, client: Stream) -> None:
        """Serve a connection that came to the port by itself."""
        coming = self._active.session.context.seal.coming_to(self._port)
        origin = self.origin_now(coming.popleft() if coming else None)
        origin.session.connections.proxied += 1
        if not await client.see_more():
            return
        if client.seen.startswith(b"CONNECT "):
            opening = await read_opening(client)
            if opening.tunnel_to and self._access.admits(opening.proxy_authorization):
                await self._open_tunnel(client, opening.tunnel_to, origin)
                return
        await self._serve_http(client, origin)

    async def take_caught(self, client: Stream, to: Destination, origin: Origin) -> None:
        if to.port == DNS_PORT:
            await self._answer_dns(client, to)
            return
        try:
            await self._sort(client, to, origin)
        finally:
            self._drop_spare(to)

    async def try_server(self, to: Destination) -> bool:
        """Connect before the client has said what for. Return False only for a plain refusal."""
        if is_made_up(to.host) or (
            self._proxies and self._proxies.choose("https", to.name, to.port)
        ):
            return True
        try:
            # The agent's `connect` waits meanwhile, even one that should not block.
            server = await asyncio.wait_for(open_stream(to.host, to.port, None), _LONGEST_TRY)
        except OSError as error:
            return error.errno not in (errno.ECONNREFUSED, errno.ENETUNREACH, errno.EHOSTUNREACH)
        self._drop_spare(to)
        self._spare[to] = server
        return True

    def origin_now(self, process: str | None) -> Origin:
        return Origin(self._active.session, time.time(), process)

    def link_to(self, to: Destination, transport: Literal["tcp", "udp"]) -> Link:
        place = "machine" if to.is_local else "elsewhere"
        if transport == "tcp" and self.is_own_server(to):
            place = "run"
        return Link(transport, to.name, to.port, to.process, place, to.pid, to.host)

    def is_own_server(self, to: Destination) -> bool:
        """Tell whether the run started it. It may listen on any address of this machine."""
        if not to.is_local and not is_address_here(to.host):
            return False
        return self._servers.owner_of(to.port) == "run"

    async def _open_tunnel(self, client: Stream, address: tuple[str, int], origin: Origin) -> None:
        client.seen = without_head(client.seen)
        client.writer.write(_TUNNEL_IS_OPEN)
        to = replace(self.names.destination(*address, origin.process), is_tunnel=True)
        if to.is_local and to.port == self._port:
            await self._serve_http(client, replace(origin, server=address, is_for_elsewhere=True))
        else:
            await self._sort(client, to, origin)

    async def _sort(self, client: Stream, to: Destination, origin: Origin) -> None:
        origin = replace(origin, is_for_elsewhere=True)
        if to.is_surely_passed(self._servers.passed):
            await self._carry(client, to, origin, None)
            return
        with ExitStack() as stack:
            server = None if client.seen else await self._wait_for_a_word(client, to, origin)
            if server:
                stack.enter_context(closing(server))
            if not client.seen:
                is_unused = client.has_ended and (to.is_local or self._expects_http(to))
                if not is_unused:
                    await self._carry(client, to, origin, server)
                return
            opening = await read_opening(client)
            if not await self._is_for_mitmproxy(opening, to):
                await self._carry(client, to, origin, server)
                return
        await self._serve_calls(client, to, origin, opening)

    async def _serve_calls(
        self, client: Stream, to: Destination, origin: Origin, opening: Opening
    ) -> None:
        self._drop_spare(to)
        if not to.is_tunnel:
            origin.session.connections.caught += 1
        if not to.is_local:  # A port on loopback may soon be another server's.
            self._had_http.add((to.host, to.port))
        if not opening.is_for_a_proxy or to.is_tunnel:
            server = (to.host_for(opening.host), to.port)
            await self._serve_http(client, replace(origin, server=server, names=to.names))
            return
        # The client has a proxy of its own. Its calls go that way only if they go live.
        origin = replace(
            origin, proxy=Proxy("http", (to.name, to.port), opening.proxy_authorization)
        )
        if opening.tunnel_to:
            await self._open_tunnel(client, opening.tunnel_to, origin)
        else:
            await self._serve_http(client, origin)

    async def _wait_for_a_word(
        self, client: Stream, to: Destination, origin: Origin
    ) -> Stream | None:
        """Wait until the client or its server speaks. Return the server, if it was asked."""
        if self._expects_http(to):
            await client.see_more()
            return None
        patience = 0 if (to.host, to.port) in self._speaks_first else _SILENCE
        hearing = asyncio.create_task(client.see_more())
        try:
            if (await asyncio.wait([hearing], timeout=patience))[0]:
                return None
            if not self._may_reach(to):
                await asyncio.wait([hearing], timeout=_SILENCE_BEFORE_REFUSAL)
                return None
            try:
                server = await self._connect(to, origin)
            except OSError:
                await asyncio.wait([hearing], timeout=_SILENCE_BEFORE_REFUSAL)
                return None
            greeting = asyncio.create_task(server.see_more())
            await asyncio.wait([hearing, greeting], return_when=asyncio.FIRST_COMPLETED)
            await _stop(greeting)
            if is_http2_greeting(server.seen):
                await hearing
            elif server.seen:
                self._speaks_first.add((to.host, to.port))
            return server
        finally:
            await _stop(hearing)

    async def _is_for_mitmproxy(self, opening: Opening, to: Destination) -> bool:
        host = to.host_for(opening.host)
        if opening.kind == "other" or passing_entry(self._servers.passed, host, to.port):
            return False
        if opening.is_for_a_proxy and not to.is_tunnel:
            return not self.is_own_server(to)  # What the run's own proxy sends on is caught then.
        if opening.kind == "http" or to.is_tunnel or self._expects_http(to):
            return True
        if to.passing_entry(self._servers.passed) or not self._may_reach(to):
            return False
        if (host, to.port) not in self._is_https:
            try:
                server = await self._connect(to, None)
            except OSError:
                return True  # Its calls are then recorded as failed.
            self._is_https[host, to.port] = await serves_https(server, host)
        return self._is_https[host, to.port]

    async def _carry(
        self, client: Stream, to: Destination, origin: Origin, server: Stream | None
    ) -> None:
        """Relay what is not for mitmproxy, if it may go on."""
        session = self._session_of(origin)
        if entry := to.passing_entry(self._servers.passed):
            session.mode.count_passed(entry)
        elif not self._is_unsealed(to) and not session.admit(self.link_to(to, "tcp")):
            return
        with suppress(OSError):
            server = server or await self._connect(to, origin)
            with closing(server):
                await relay(client, server)

    async def _connect(self, to: Destination, origin: Origin | None) -> Stream:
        if server := self._spare.pop(to, None):
            return server
        host = to.name if is_made_up(to.host) else to.host
        proxy = origin and origin.proxy
        if not proxy and self._proxies and (to.is_tunnel or is_made_up(to.host)):
            proxy = self._proxies.choose("https", host, to.port)
        return await open_stream(host, to.port, proxy)

    async def _answer_dns(self, client: Stream, to: Destination) -> None:
        with suppress(OSError, EOFError):
            while query := await dns.read_message(client.reader):
                session = self._active.session
                reply = await dns.answer_query(query, to.host, self.names, session, over_tcp=True)
                if reply is None:
                    return
                client.writer.write(dns.framed(reply))

    def _drop_spare(self, to: Destination) -> None:
        if server := self._spare.pop(to, None):
            server.close()

    def _expects_http(self, to: Destination) -> bool:
        """Tell whether its server is known for HTTP, so that it need not be asked."""
        session = self._active.session
        if to.port in WEB_PORTS or (to.host, to.port) in self._had_http:
            return True
        if any(session.connections.has_calls_to(host, to.port) for host in to.hosts):
            return True
        any_call = Request("GET", f"https://{spelled_address(to.name, to.port)}/")
        settings = session.plan.settings
        return not to.passing_entry(settings.passed) and bool(settings.side_traffic(any_call))

    def _may_reach(self, to: Destination) -> bool:
        if to.passing_entry(self._servers.passed) or self._is_unsealed(to):
            return True
        return self._active.session.allows(self.link_to(to, "tcp"))

    def _is_unsealed(self, to: Destination) -> bool:
        """With the seal off, Node still brings its sockets here, for the HTTP among them."""
        return not to.is_tunnel and not self._active.session.plan.settings.seal

    def _session_of(self, origin: Origin) -> Session:
        """Return the one that judges a connection. A replayed test's must not go live after it."""
        current = self._active.session
        if origin.session.mode.replays and not current.mode.replays:
            return origin.session
        return current


async def _stop(task: asyncio.Task[bool]) -> None:
    """Cancel a read, and wait until the stream can be read again."""
    if task.cancel():
        await asyncio.wait([task])
