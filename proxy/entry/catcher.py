"""What the seal asks when the agent connects somewhere by itself.

The kernel's watcher calls these methods. Python and Node ask the same from inside, through the
control API. A caught connection gets a door: a loopback port that takes just that one connection.
"""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from functools import cached_property
from typing import Any, Literal

from ...mitm.origin import Origin
from ...session.connections import Link
from ...session.own_servers import LiveServers
from ...session.session import ActiveSession
from ...traffic.cassette.model import Request
from ...traffic.errors import WiretapeError
from ...traffic.passing import spelled_address
from ...traffic.wire.jsontree import Json
from ..control.api import Endpoint
from .datagrams import Datagrams
from .destination import DNS_PORT, Destination, is_address_here
from .entrance import Entrance
from .names import is_made_up
from .streams import Stream

own_ports: set[int] = set()
"""The loopback ports on which this process itself listens for agents."""

_DOOR_SECONDS = 30

type Way = Literal["direct", "refused", "caught"]


class Catcher:
    def __init__(
        self,
        active: ActiveSession,
        entrance: Entrance,
        servers: LiveServers,
        spawn: Callable[[Coroutine[Any, Any, None]], None],
    ) -> None:
        """`spawn` starts work that the port waits for before it closes."""
        self.active, self.entrance = active, entrance
        self._servers, self._spawn = servers, spawn
        self.passed = servers.passed
        self.is_closed = False
        self._resolvers: dict[str, Datagrams] = {}
        self.endpoints: dict[str, Endpoint] = {
            "POST seal/connect": self._connect,
            "POST seal/lookup": self._lookup,
            "POST seal/resolver": self._resolver,
            "POST seal/unwatched": self._unwatched,
        }

    @cached_property
    def datagrams(self) -> Datagrams:
        return Datagrams(self.active, self.entrance.names, self.admit_datagram)

    def decide(self, to: Destination, then: Callable[[Way], None]) -> None:
        """Say what becomes of a TCP connection, now or once its server has been tried."""

        async def find_out() -> None:
            then(await self._way_to(to))

        self._spawn(find_out())

    async def _way_to(self, to: Destination) -> Way:
        if to.is_local and to.port in own_ports:
            return "direct"
        if to.port == DNS_PORT:
            return "caught"
        if to.is_surely_passed(self.passed):
            return self._way_to_passed(to)
        if to.is_local or is_address_here(to.host):
            return self._way_on_this_machine(to)
        return "caught" if await self._is_reachable(to) else "refused"

    async def _is_reachable(self, to: Destination) -> bool:
        """Tell whether a server elsewhere takes connections. An agent may have a second one."""
        session, address = self.active.session, spelled_address(to.host, to.port)
        seen = session.connections
        if session.mode.replays:
            is_reachable = not seen.was_unreachable(address)
        else:
            is_reachable = address in seen.reached or await self.entrance.try_server(to)
        (seen.reached if is_reachable else seen.unreachable).add(address)
        return is_reachable

    def _way_on_this_machine(self, to: Destination) -> Way:
        session = self.active.session
        listener = self._servers.listener_at(to.host, to.port)
        if listener == "wiretape":
            return "direct"  # A run within this one. What it sends on is caught.
        if listener != "nobody":
            session.connections.found_server(to.port, is_own=self.entrance.is_own_server(to))
            return "caught"
        if any(session.connections.stands_in_for(host, to.port) for host in to.hosts):
            return "caught"
        # To take it would tell a client that waits for its server that the server is up.
        session.connections.found_no_server(to.port, to.process or "the agent")
        return "refused"

    def open_door(self, to: Destination, host: str = "127.0.0.1") -> int:
        """Return a port of `host` whose next connection is taken for one to the destination."""
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        door = socket.create_server((host, 0), family=family)
        door.setblocking(False)
        port = door.getsockname()[1]
        own_ports.add(port)
        self._spawn(self._serve_door(door, to, self.entrance.origin_now(to.process)))
        return port

    def admit_datagram(self, to: Destination) -> bool:
        session = self.active.session
        if entry := to.passing_entry(self.passed):
            session.mode.count_passed(entry)
            return True
        return session.admit(self.entrance.link_to(to, "udp"))

    def note_local_datagrams(self, to: Destination) -> None:
        """List it if it has a server. A resolver connects to any port, and sends nothing."""
        if self._servers.has_other_udp_server(to.port):
            self.active.session.mode.list_link(self.entrance.link_to(to, "udp"))

    def note_unix_socket(self, path: str, process: str) -> None:
        self.active.session.mode.list_link(Link("unix", path, 0, process, "machine"))

    def admit_unreadable(self, process: str) -> bool:
        """Tell whether a process may connect, though nobody can see where to."""
        session = self.active.session
        if not session.mode.replays:
            session.context.seal.add_unwatched(f"{process}, which wiretape may not look into")
            return True
        reason = (
            f"was opened by {process}, which wiretape may not look into, as it runs as another "
            "user. Run it as this user, give wiretape CAP_SYS_PTRACE, or use --no-seal"
        )
        session.mode.refuse_connection(Request("CONNECT", "tcp://unknown"), reason)
        return False

    def _way_to_passed(self, to: Destination) -> Way:
        if is_made_up(to.host):
            return "caught"  # Only the user's proxy can reach it.
        self.active.session.mode.count_passed(to.passing_entry(self.passed) or "")
        return "direct"

    async def _serve_door(self, door: socket.socket, to: Destination, origin: Origin) -> None:
        with door:
            try:
                accepting = asyncio.get_running_loop().sock_accept(door)
                link, _ = await asyncio.wait_for(accepting, _DOOR_SECONDS)
            except OSError:
                return
            finally:
                own_ports.discard(door.getsockname()[1])
        with suppress(OSError):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with closing(Stream(*await asyncio.open_connection(sock=link))) as client:
            await self.entrance.take_caught(client, to, origin)

    async def _connect(self, body: dict[str, Json]) -> Json:
        host, port = _field(body, "host", str), _field(body, "port", int)
        process, pid = _field(body, "process", str), _field(body, "pid", int)
        to = self.entrance.names.destination(host, port, process, pid)
        way = await self._way_to(to)
        return {"way": way, "port": self.open_door(to) if way == "caught" else None}

    async def _lookup(self, body: dict[str, Json]) -> Json:
        found = await self.entrance.names.look_up(_field(body, "name", str), self.active.session)
        return {"addresses": list(found)}

    async def _resolver(self, body: dict[str, Json]) -> Json:
        """Return a UDP port that answers in the place of a name server."""
        server = _field(body, "server", str)
        if server not in self._resolvers:
            to = Destination(server, DNS_PORT, None)
            names = self.entrance.names
            self._resolvers[server] = Datagrams(self.active, names, self.admit_datagram, to)
        return {"port": self._resolvers[server].port}

    async def _unwatched(self, body: dict[str, Json]) -> Json:
        self.active.session.context.seal.add_unwatched(_field(body, "what", str))
        return {}


def _field[T](body: dict[str, Json], name: str, kind: type[T]) -> T:
    """Read a field without pydantic, whose loading would hold up the agent's first connection."""
    value = body.get(name)
    if not isinstance(value, kind):
        raise WiretapeError(f"`{name}` is missing, or is no {kind.__name__}")
    return value
