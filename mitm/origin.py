"""A client's connection: what was known before mitmproxy got it, and what has happened since."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass, field

from ..session.session import Session
from ..traffic.proxies import Proxy


@dataclass(frozen=True)
class Origin:
    session: Session
    """The one that was in use when the connection was opened."""
    opened: float
    process: str | None
    """The name of the client's program, if the seal saw it."""
    is_for_elsewhere: bool = False
    """Whether it is a tunnel or was caught, and so was not meant for the proxy's own port."""
    server: tuple[str, int] | None = None
    """Where all of its requests go. With `None`, each request says so itself."""
    names: tuple[str, ...] = ()
    """The names of that address. A request that has one of them as its host is known by it."""
    proxy: Proxy | None = None
    """The proxy that the client had chosen in place of wiretape."""
    is_inbound: bool = False
    """Whether it is that of a service's client."""


@dataclass
class ClientState:
    gone: asyncio.Future[None] = field(default_factory=asyncio.Future[None])
    """Resolves when the client has left."""
    has_spoken_http: bool = False
    has_made_a_call: bool = False
    has_tunnel: bool = False
    may_connect: bool = False
    """Whether one of its calls was cleared to go live."""
    cleared_addresses: set[tuple[str, int]] = field(default_factory=set[tuple[str, int]])
    """Those that it may reach in any mode."""


# Each task of a connection has these two, and so each hook.
current_origin = ContextVar[Origin]("origin")
current_client = ContextVar[ClientState]("client")
