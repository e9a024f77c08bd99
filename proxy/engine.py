"""One mitmproxy, in a thread of its own, that serves any number of ports.

Each port has its own addons. A connection's tasks carry their port in a context variable, so each
hook and each error finds the port that it belongs to.

mitmproxy has no documented way to do this. Every use of it beyond its addon API is here or in
`mitm/`. `tests/proxy/test_engine.py` guards them.
"""

import asyncio
import logging
import select
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from contextvars import Context, ContextVar
from functools import cached_property
from typing import Any

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from mitmproxy import certs, connection, hooks, master, options
from mitmproxy.addons.next_layer import NextLayer
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.addons.tlsconfig import TlsConfig
from mitmproxy.proxy import context, layer
from mitmproxy.proxy.layers import modes
from mitmproxy.proxy.mode_servers import RegularInstance

from ..certs.trust import Trust
from ..mitm.body_limit import WithoutBodyLimit
from ..mitm.origin import ClientState, Origin, current_client, current_origin
from ..traffic.errors import reason_for
from ..traffic.limits import BODY_BYTES
from .entry.streams import Stream

_DRAIN_SECONDS = 0.5
_STREAMS_PER_CONNECTION = 1024

_current_port = ContextVar["OpenPort | None"]("port", default=None)
_starting = threading.Lock()
_engine: "Engine | None" = None


def shared_engine(trust: Trust) -> "Engine":
    """Return this process's mitmproxy, which the first caller starts."""
    global _engine
    with _starting:
        if _engine is None:
            _engine = Engine(trust)
        return _engine


class Engine:
    def __init__(self, trust: Trust) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_task_factory(asyncio.eager_task_factory)
        self._loop.set_exception_handler(_report_lost_error)
        threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True).start()
        self.run(self._start(trust))

    def run[T](self, work: Coroutine[Any, Any, T]) -> T:
        """Do the work in the proxy's thread, and wait for it. Call this from any other thread."""
        return self.start(work).result()

    def start[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def verify_upstreams_with(self, trust: Trust, *, is_online: bool) -> None:
        """Set the roots. mitmproxy has one set for all its ports, and an offline one has few."""
        if self._roots and not is_online:
            return
        wanted = str(trust.roots), trust.upstream_folder
        if wanted != self._roots:
            self._roots = wanted
            self._master.options.update(
                ssl_verify_upstream_trusted_ca=wanted[0],
                ssl_verify_upstream_trusted_confdir=wanted[1],
            )

    async def serve_http(self, client: Stream, origin: Origin) -> None:
        """Have mitmproxy read a connection's requests, and call the addons of the current port."""
        current_origin.set(origin)
        current_client.set(ClientState())
        reader: Any = client
        await self._instance.handle_stream(reader, client.writer)

    def new_port(self, addons: Sequence[object], fail: Callable[[str], None]) -> "OpenPort":
        """Call this in the proxy's thread. `fail` hears of each error in the port's tasks."""
        return OpenPort([*self._first_addons, *addons, self._last_addon], fail)

    async def _start(self, trust: Trust) -> None:
        logging.getLogger().addHandler(_ErrorLog(logging.ERROR))
        server = Proxyserver()
        self._first_addons = [server, _OwnAuthority(trust), _ManyStreams(server)]
        self._last_addon = NextLayer()
        self._master: Any = master.Master(options.Options())
        self._master.addons.add(*self._first_addons, self._last_addon)
        self._master.options.update(
            server=False,
            connection_strategy="lazy",
            upstream_cert=False,
            rawtcp=False,
            body_size_limit=str(BODY_BYTES),
            tcp_timeout=24 * 3600,
        )
        self._roots: tuple[str, str | None] | None = None
        await self._master.running()
        self._master.addons.handle_lifecycle = _call_hooks
        self._instance = RegularInstance.make("regular", server)
        self._instance.make_top_layer = _top_layer


def _top_layer(context: context.Context) -> layer.Layer:
    origin = current_origin.get()
    context.server.address = origin.server
    if origin.session.mode.is_always_on:
        options: Any = WithoutBodyLimit(context.options, streams=origin.is_inbound)
        context.options = options
    return modes.TransparentProxy(context) if context.server.address else modes.HttpProxy(context)


class OpenPort:
    def __init__(self, addons: Sequence[object], fail: Callable[[str], None]) -> None:
        self._addons, self._fail = addons, fail
        self._loop = asyncio.get_running_loop()
        self._context = Context()
        self._context.run(_current_port.set, self)
        self._tasks: set[asyncio.Task[None]] = set()
        self._hooks: dict[str, list[Callable[..., Any]]] = {}
        self._connections = 0
        self._is_closing = False

    def hooks_named(self, name: str) -> list[Callable[..., Any]]:
        if name not in self._hooks:
            owners = [addon for addon in self._addons if hasattr(addon, name)]
            self._hooks[name] = [getattr(addon, name) for addon in owners]
        return self._hooks[name]

    def fail(self, reason: str) -> None:
        if not self._is_closing:  # What is cancelled then is no part of the run.
            self._fail(reason)

    async def start(
        self,
        listener: socket.socket,
        take: Callable[[Stream], Awaitable[None]],
        prepare: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Give `take` each connection to a bound socket. The tasks of `prepare` are the port's."""
        self._listener, self._take = listener, take

        await asyncio.create_task(self._listen(prepare), context=self._context.copy())

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Serve a connection that did not come by the port's socket."""
        task = asyncio.create_task(self._counted(work), context=self._context.copy())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def call_soon(self, work: Callable[[], None]) -> None:
        """Do the work in the proxy's thread, as a part of this port. Call this from any thread."""
        self._loop.call_soon_threadsafe(work, context=self._context.copy())

    async def drain(self) -> None:
        """Wait for requests that are on their way: one sent just before the agent ended counts."""
        deadline = time.monotonic() + _DRAIN_SECONDS
        quiet_turns = 0
        while quiet_turns < 10 and time.monotonic() < deadline + _DRAIN_SECONDS:
            if self._has_waiting_client() or (self._connections and time.monotonic() < deadline):
                quiet_turns = 0
            quiet_turns += 1
            await asyncio.sleep(0.001 if self._connections else 0)

    async def stop_listening(self) -> None:
        """Refuse new connections. Those that have been made go on."""
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self._has_waiting_client() and time.monotonic() < deadline:
            await asyncio.sleep(0.001)
        self._server.close()
        await asyncio.sleep(0.02)  # The last ones' requests are read meanwhile.

    async def close(self) -> None:
        """Stop listening, and cancel all that is still under way on this port."""
        self._is_closing = True
        self._server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        tasks = [task for task in others if task.get_context().get(_current_port) is self]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=_DRAIN_SECONDS)

    async def _listen(self, prepare: Callable[[], Awaitable[None]] | None) -> None:
        if prepare:
            await prepare()
        self._server = await asyncio.start_server(self._serve, sock=self._listener, backlog=1024)

    def _has_waiting_client(self) -> bool:
        if not self._server.is_serving():
            return False
        poll = select.poll()
        poll.register(self._listener, select.POLLIN)
        return bool(poll.poll(0))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # asyncio leaves this out for a socket it did not make, and each answer would wait 40 ms.
        with suppress(OSError):
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # mitmproxy leaves a connection open if it gives up on it while data is still coming.
        with closing(Stream(reader, writer)) as client:
            await self._counted(self._take(client))

    async def _counted(self, serving: Awaitable[None]) -> None:
        self._connections += 1
        try:
            await serving
        except Exception as error:
            self.fail(reason_for(error))
        finally:
            self._connections -= 1


async def _call_hooks(event: hooks.Hook) -> None:
    """Call the addons of the port that the event comes from, as mitmproxy would call its own."""
    port = _current_port.get()
    assert port, "mitmproxy called a hook outside the tasks of any connection"
    arguments = event.args()
    for hook in port.hooks_named(event.name):
        try:
            if (waiting := hook(*arguments)) is not None:
                await waiting
        except Exception as error:  # The later hooks still run, the offline guard among them.
            port.fail(reason_for(error))


class _ErrorLog(logging.Handler):
    """mitmproxy only logs an error of its own. Here it fails the run that it happened in."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if port := _current_port.get():
            port.fail(reason_for(error) if error else record.getMessage())


def _report_lost_error(_: asyncio.AbstractEventLoop, details: dict[str, Any]) -> None:
    """asyncio calls this in the context of the task that failed."""
    error = details.get("exception")
    if port := _current_port.get():
        port.fail(reason_for(error) if error else details["message"])


class _OwnAuthority(TlsConfig):
    """Signs with wiretape's CA, loaded when first needed, and never reads ~/.mitmproxy."""

    name = "tlsconfig"

    def __init__(self, trust: Trust) -> None:
        self._authority = trust.authority

    def configure(self, updated: object) -> None:
        pass

    @cached_property
    def certstore(self) -> certs.CertStore:  # pyright: ignore[reportIncompatibleVariableOverride]
        pem = self._authority.read_bytes()
        key: Any = load_pem_private_key(pem, None)
        no_parameters: Any = None
        return certs.CertStore(key, certs.Cert.from_pem(pem), None, b"", no_parameters)


class _ManyStreams:
    """mitmproxy gives a client five upstream connections: too few for one that speaks HTTP/2."""

    def __init__(self, server: Proxyserver) -> None:
        self._server: Any = server

    def client_connected(self, client: connection.Client) -> None:
        limits = self._server.connections[client.id].max_conns
        limits.default_factory = lambda: asyncio.Semaphore(_STREAMS_PER_CONNECTION)
