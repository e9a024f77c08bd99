"""The port in front of a service. It passes each request on, and has it recorded.

It has addons of its own, so the service's clients can reach neither the control API nor any other
host through it.
"""

import socket
import time

from ..addons.health import HealthRoute
from ..addons.in_flight import InFlight
from ..addons.inbound import InboundCalls
from ..addons.record import Record
from ..addons.websocket import WebSockets
from ..mitm import error_page
from ..mitm.origin import Origin
from ..session.channels.channel import Channels
from ..session.playing.stream_server import StreamServer
from ..session.session import ActiveSession
from ..traffic.inbound import Inbound
from .engine import Engine
from .entry.streams import Stream


class InboundPort:
    def __init__(
        self, engine: Engine, listener: socket.socket, inbound: Inbound, active: ActiveSession
    ) -> None:
        self._engine, self._listener = engine, listener
        self._inbound, self._active = inbound, active
        self.in_flight = InFlight()

    async def open(self) -> None:
        error_page.install()
        sockets = WebSockets(Channels(self._active), StreamServer())
        calls = InboundCalls(self._active, self._inbound)
        addons = [self.in_flight, HealthRoute(self._active), calls, Record(), sockets]
        self._open = self._engine.new_port(addons, self._active.fail)
        await self._open.start(self._listener, self._take)

    async def stop_listening(self) -> None:
        await self._open.stop_listening()

    async def close(self) -> None:
        await self._open.drain()
        await self._open.close()

    async def _take(self, client: Stream) -> None:
        # A request starts with its method. TLS must not get a certificate of our CA.
        if await client.see_more() and client.seen.lstrip(b"\r\n")[:1].isalpha():
            server = (self._inbound.service_host, self._inbound.service_port)
            origin = Origin(self._active.session, time.time(), None, server=server, is_inbound=True)
            await self._engine.serve_http(client, origin)
