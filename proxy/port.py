"""One port of the proxy: its addons, in the order in which they see a request."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..addons.access import Access
from ..addons.arrivals import Arrivals
from ..addons.control import Control
from ..addons.direct import Direct, OwnAnswers
from ..addons.grpc import Grpc
from ..addons.h2c import PlainHttp2
from ..addons.health import HealthRoute
from ..addons.in_flight import InFlight
from ..addons.offline import OfflineGuard
from ..addons.record import Record
from ..addons.replay import Replay
from ..addons.route import Route
from ..addons.swap import Swap
from ..addons.unreadable import Unreadable
from ..addons.upstream_proxy import UpstreamProxy
from ..addons.websocket import WebSockets
from ..certs.trust import Trust
from ..mitm import http1_extras, shortcuts
from ..session.channels.channel import Channels
from ..session.own_servers import LiveServers
from ..session.playing.stream_server import StreamServer
from ..session.session import ActiveSession
from ..traffic.proxies import Proxies
from .control import api
from .control.api import Endpoint
from .control.pipe import serve_pipe
from .control.reporting import Reporting
from .control.stdio import Stdio
from .engine import shared_engine
from .entry.catcher import Catcher, own_ports
from .entry.entrance import Entrance
from .listener import Listener

__all__ = ["Endpoint", "Port", "Upstreams"]


@dataclass(frozen=True)
class Upstreams:
    """What a port may reach, and how."""

    online: bool
    """Unless it is, only `servers` can be reached, whatever a session says."""
    servers: LiveServers
    proxies: Proxies | None
    trust: Trust


class Port:
    """Its coroutines run in the proxy's thread: from another, pass them to `engine.run`."""

    def __init__(
        self,
        listener: Listener,
        active: ActiveSession,
        upstreams: Upstreams,
        endpoints: Mapping[str, Endpoint],
    ) -> None:
        http1_extras.install()
        shortcuts.install()
        self.engine = shared_engine(upstreams.trust)
        self._listener, self._active, self._upstreams = listener, active, upstreams
        self._streams, self._channels = StreamServer(), Channels(active)
        self.in_flight = InFlight()
        self._access = Access(
            active, listener.port, listener.token, guarded=listener.host is not None
        )
        self._entrance = Entrance(
            active,
            listener.port,
            self._access,
            upstreams.servers,
            upstreams.proxies,
            self.engine.serve_http,
        )
        self.catcher = Catcher(active, self._entrance, upstreams.servers, self._spawn)
        self._endpoints = {
            **Reporting(active).endpoints,
            **Stdio(self._channels, self._streams).endpoints,
            **({} if listener.host else self.catcher.endpoints),
            **endpoints,
        }

    async def open(self) -> None:
        upstreams = self._upstreams
        self.engine.verify_upstreams_with(upstreams.trust, is_online=upstreams.proxies is not None)
        self._open = self.engine.new_port(self._addons(), self._active.fail)
        await self._open.start(self._listener.socket, self._entrance.take, self._streams.start)
        assert self._streams.address
        self._ports = {self._listener.port, self._streams.address[1]}
        own_ports.update(self._ports)

    def call_soon(self, work: Callable[[], None]) -> None:
        """Do the work in the proxy's thread. Call this from any thread."""
        self._open.call_soon(work)

    async def drain(self) -> None:
        await self._open.drain()

    async def close(self) -> None:
        """Take in what is on its way, stop, and end the session that is in use."""
        await self._open.drain()
        self.catcher.is_closed = True
        own_ports.difference_update(self._ports)
        self._streams.close()
        await self._open.close()
        self._active.session.end()

    def close_soon(self) -> None:
        self._closing = asyncio.create_task(self.close())

    async def serve_pipe(self) -> None:
        await serve_pipe(self._endpoints, self._active.fail)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._open.spawn(work)

    def _addons(self) -> list[object]:
        active, streams, upstreams = self._active, self._streams, self._upstreams
        port = self._listener.port
        sockets = WebSockets(self._channels, streams)
        addons: list[object] = [
            self.in_flight,
            HealthRoute(active),
            self._access,
            Unreadable(active),
            Arrivals(active, port),
            Control(port, self._listener.token, partial(api.call, self._endpoints)),
            Route(active, port, upstreams.servers.passed),
            Swap(),
            Direct(upstreams.servers),
            PlainHttp2(streams),
            Grpc(self._channels, upstreams.servers),
        ]
        if upstreams.online:
            addons.append(Record())
        addons += [Replay(streams, sockets), OwnAnswers(), sockets]
        guard = OfflineGuard(streams, may_connect=upstreams.online)
        return [*addons, UpstreamProxy(upstreams.proxies), guard]
