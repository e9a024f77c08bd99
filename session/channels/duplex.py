"""One HTTP/2 stream on its way through the proxy, as queues. Either side may speak at any time."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from ...traffic.cassette.model import Headers


@dataclass(frozen=True)
class Head:
    """The start of the answer. Sent to the server, it stands for the request's own head."""

    headers: Headers = ()
    status: int = 200
    is_all: bool = False
    """Whether the stream ends with it."""


@dataclass(frozen=True)
class End:
    trailers: Headers = ()


@dataclass(frozen=True)
class Lost:
    """The stream was reset, or its connection was lost."""

    reason: str


type Part = Head | bytes | End | Lost
type Order = tuple[Literal["client", "server"], Part] | Literal["ask", "close"]
"""`ask` shows the request to the addons. `close` lets go of the stream."""


class Duplex:
    def __init__(self) -> None:
        self.from_client = asyncio.Queue[Part]()
        self.from_server = asyncio.Queue[Part]()
        self.orders = asyncio.Queue[Order]()
        self.was_asked = asyncio.Event()
        self.client_gone: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Resolves when the client has left, even while its parts are still queued."""

    async def ask(self) -> None:
        """Have the addons see the request as it stands, and wait for them."""
        self.orders.put_nowait("ask")
        await self.was_asked.wait()

    def close(self) -> None:
        self.orders.put_nowait("close")

    def to_client(self, part: Part) -> None:
        self.orders.put_nowait(("client", part))

    def to_server(self, part: Part) -> None:
        self.orders.put_nowait(("server", part))
