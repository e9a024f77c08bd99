"""What every recording does with a call under way: it times it, and gathers its answer."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from datetime import datetime

from ...replay.reasons.evidence import Evidence
from ...settings.model import Settings
from ...traffic.cassette.model import (
    Chunk,
    Ending,
    Event,
    Exchange,
    Header,
    Headers,
    Request,
    Response,
    header,
)
from ...traffic.conversation_ids import named_in
from ...traffic.dotenv import Dotenv
from ...traffic.errors import LimitError
from ...traffic.limits import BODY_BYTES, TOO_LARGE
from ...traffic.redaction.redactor import Redactor
from ..dotenv_routes import DotenvRoutes
from ..live.live_calls import LiveCalls

_STREAM_TYPES = ("event-stream", "eventstream", "ndjson", "jsonl")


@dataclass(eq=False)
class PendingExchange:
    """An exchange under way."""

    exchange: Exchange
    head: Response | None = None
    sized: bool = False
    parts: list[tuple[bytes, float]] = field(default_factory=list[tuple[bytes, float]])
    size: int = 0
    trailers: Headers = ()
    is_live: bool = False


class BaseRecorder(ABC):
    def __init__(
        self,
        head: Header,
        settings: Settings,
        redactor: Redactor,
        evidence: Evidence,
        dotenv: Dotenv,
        live: LiveCalls | None = None,
    ) -> None:
        self._settings, self._redactor, self._live = settings, redactor, live
        self._routes = DotenvRoutes(head, dotenv)
        now = datetime.now().astimezone()
        began = evidence.began or now
        self._origin = time.monotonic() - (now - began).total_seconds()
        self._header = replace(head, recorded_at=began, machine=evidence.machine)
        self._header = self._redacted_header()
        self._under_way: dict[PendingExchange, None] = {}
        self._latest = 0.0

    def wants(self, request: Request, *, inbound: bool = False) -> bool:
        if inbound:
            self._redactor.learn_logins(request.headers)
        self._redactor.learn_from(request)
        self._mend()
        return self._settings.side_traffic(request) is None

    def begin(
        self,
        request: Request,
        *,
        age: float = 0,
        agent: str | None = None,
        parent: str | None = None,
        from_child: bool = False,
        inbound: bool = False,
        conversation: str | None = None,
    ) -> PendingExchange:
        """Begin an exchange. `age` is how many seconds ago the client began to make it."""
        start = round(max(self._now() - age, 0), 6)
        name = self._next_id(request)
        exchange = Exchange(
            name,
            request,
            None,
            start,
            agent=agent,
            parent=parent,
            from_child=from_child,
            inbound=inbound,
            conversation=conversation,
        )
        pending = PendingExchange(exchange)
        self._under_way[pending] = None
        return pending

    def head(self, pending: PendingExchange, head: Response, *, sized: bool) -> None:
        """Take the answer's head. `sized` means that it gave a length, so it is no stream."""
        pending.head, pending.sized = replace(head, at=self._now()), sized

    def chunk(self, pending: PendingExchange, data: bytes) -> None:
        pending.size += len(data)
        if pending.size > BODY_BYTES:
            raise LimitError(TOO_LARGE)
        pending.parts.append((data, self._now()))

    def end(
        self, pending: PendingExchange, ending: Ending = "complete", error: str | None = None
    ) -> None:
        if pending not in self._under_way:
            return
        del self._under_way[pending]
        response = pending.head and _assembled(pending, pending.head, ending)
        exchange = replace(
            pending.exchange, response=response, end=self._now(), ending=ending, error=error
        )
        pending.parts = []  # Its flow is in a cycle, and stays until the collector runs.
        if named := named_in(exchange, self._settings.conversation_from):
            exchange = replace(exchange, conversation=named)  # Redaction may hide it.
        if self._live and pending.is_live:
            self._live.ended(exchange)
        self._keep(exchange)

    def whole(self, pending: PendingExchange, response: Response) -> None:
        """End it with an answer that came in one piece."""
        self.head(pending, response, sized=True)
        self.chunk(pending, response.body)
        self.end(pending)

    def cut_off(self) -> None:
        """Record each exchange that is still under way as far as it has come."""
        for pending in list(self._under_way):
            self.end(pending, "open")

    def discard(self, pending: PendingExchange) -> None:
        self._under_way.pop(pending, None)

    def event(self, event: Event) -> None:
        """Record an event that has just happened, or a span that has just ended."""
        lasted = event.data.get("duration") if isinstance(event.data, dict) else 0
        lasted = lasted if event.kind == "span" and isinstance(lasted, int | float) else 0
        self._keep(replace(event, at=round(max(self._now() - lasted, 0), 6)))

    def redact(self, text: str) -> str:
        return self._redactor.text(text)

    @abstractmethod
    def _next_id(self, request: Request) -> str: ...

    @abstractmethod
    def _keep(self, item: Exchange | Event) -> None:
        """Redact and write what has just ended."""

    @abstractmethod
    def _mend(self) -> None:
        """Mask the secrets that are known by now in what has been written, as a kill may come."""

    def _redacted_header(self) -> Header:
        return self._redactor.header(replace(self._header, routes=self._routes.routes()))

    def _now(self) -> float:
        """No two moments share a time, so their order can be read back from the file."""
        self._latest = round(max(time.monotonic() - self._origin, self._latest + 1e-6), 6)
        return self._latest


def _assembled(pending: PendingExchange, head: Response, ending: Ending) -> Response:
    kind = header(head.headers, "content-type").lower()
    streamed = (
        ending != "complete"
        or any(name in kind for name in _STREAM_TYPES)
        or (len(pending.parts) > 1 and not pending.sized)
    )
    chunks = tuple(Chunk(len(data), at) for data, at in pending.parts) if streamed else ()
    body = b"".join(data for data, _ in pending.parts)
    return replace(head, body=body, chunks=chunks, trailers=pending.trailers)
