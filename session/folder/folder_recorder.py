"""A recording that never ends: each exchange goes to the segment that is current at its end.

It keeps no exchange, and no failure of its own reaches the call that it was recording.
"""

import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import override
from urllib.parse import urlsplit

from ...replay.reasons.recording import add_evidence
from ...settings.model import Settings
from ...traffic.cassette.ids import UniqueIds
from ...traffic.cassette.model import Closing, Ending, Event, Exchange, Header, Request
from ...traffic.cassette.rotation import Rotation
from ...traffic.cassette.texts import Texts
from ...traffic.errors import reason_for
from ...traffic.limits import BODY_BYTES, TOO_LARGE
from ...traffic.redaction.redactor import Redactor
from ..connections import address
from ..plan import RunContext
from ..recording.base_recorder import BaseRecorder, PendingExchange
from ..recording.written_texts import beyond_the_texts
from .health import Health
from .segments import Segments
from .shown_facts import ShownFacts

_TIDY_SECONDS = 0.25
_EXCHANGES_CACHED = 1000


class FolderRecorder(BaseRecorder):
    def __init__(
        self,
        folder: Path,
        rotation: Rotation,
        settings: Settings,
        context: RunContext,
        health: Health,
        closing: Callable[[], Closing],
    ) -> None:
        redactor = Redactor(context.known_values, settings.redact)
        head = replace(context.header, replica=health.replica)
        super().__init__(head, settings, redactor, context.evidence, context.dotenv)
        self._health, self._closing = health, closing
        self._ids = UniqueIds()
        self._facts = ShownFacts(context.evidence.machine, context.evidence.is_constant)
        self._segments = Segments(folder, rotation, health, self._segments_header, self._last_line)
        self._secrets_checked = len(redactor.secrets)
        self._sent, self._cached, self._closed = Texts(), 0, 0
        self._stop = threading.Event()
        self._tidier = threading.Thread(target=self._keep_tidy, name="segments", daemon=True)
        self._tidier.start()

    @override
    def wants(self, request: Request, *, inbound: bool = False) -> bool:
        with self._guarded(request):
            self._forget_if_due()
            self._cached += 1
            if not super().wants(request, inbound=inbound):
                return False
            if not isinstance(request.body, bytes) or len(request.body) <= BODY_BYTES:
                return True
            self._health.lose(f"{self.redact(address(request))}: {TOO_LARGE}")
        return False

    @override
    def end(
        self, pending: PendingExchange, ending: Ending = "complete", error: str | None = None
    ) -> None:
        with self._guarded(pending.exchange.request):
            super().end(pending, ending, error)

    @override
    def event(self, event: Event) -> None:
        with self._guarded(None):
            self._cached += 1
            super().event(event)

    @override
    def redact(self, text: str) -> str:
        with self._segments.lock:
            return super().redact(text)

    def close(self) -> None:
        self.cut_off()
        self._stop.set()
        self._tidier.join()
        self._segments.close(self._facts.read)

    @override
    def _next_id(self, request: Request) -> str:
        return self._ids.next()

    @override
    def _keep(self, item: Exchange | Event) -> None:
        self._segments.check_place()
        self._forget_if_due()
        if isinstance(item, Exchange):
            item = self._redactor.exchange(self._routes.note(item))
            _check_readable(item)
        else:
            item = self._redactor.event(item)
        self._mend()
        self._segments.append(item, self._new_texts(item))

    @override
    def _mend(self) -> None:
        secrets = self._redactor.secrets
        if new := secrets.since(self._secrets_checked):
            self._secrets_checked = len(secrets)
            if self._segments.mask_late({each: secrets.spelled_by(each) for each in new}):
                self._redactor.forget_work()

    def _new_texts(self, item: Exchange | Event) -> set[str]:
        """Return the item's texts, less the messages that an earlier request had too."""
        received = Texts()
        add_evidence(item, self._sent, received)
        sent, self._sent.found = self._sent.found, set()
        self._facts.add(sent, received.found)
        texts = sent | received.found
        if isinstance(item, Event):
            return texts.union(filter(None, (item.name, item.agent)))
        for message in filter(None, (item.request, item.response)):
            texts.update(value for _, value in message.headers + message.trailers)
        return texts.union(beyond_the_texts(item))

    def _forget_if_due(self) -> None:
        """Empty the caches, which are of one segment's texts, so that memory stays flat."""
        if self._closed == self._segments.closed and self._cached < _EXCHANGES_CACHED:
            return
        self._mend()
        self._redactor.forget_the_past()
        self._secrets_checked = len(self._redactor.secrets)
        self._sent, self._cached, self._closed = Texts(), 0, self._segments.closed

    @contextmanager
    def _guarded(self, request: Request | None) -> Generator[None]:
        with self._segments.lock:
            try:
                yield
            except Exception as error:
                # Neither the URL nor the error's text: redaction may be what has failed.
                reason = f"an internal error ({type(error).__name__})"
                if request:
                    self._health.lose(f"a {request.method} request met {reason}")
                else:
                    self._health.error(f"an event met {reason}")

    def _keep_tidy(self) -> None:
        while not self._stop.wait(_TIDY_SECONDS):
            try:
                self._segments.tidy(self._facts.read)
            except Exception as error:
                self._health.error(self.redact(reason_for(error)))

    def _segments_header(self) -> Header:
        self._header = replace(self._header, machine=self._facts.machine)
        self._header = self._redacted_header()  # A secret in it stays masked once it is forgotten.
        return self._header

    def _last_line(self) -> Closing:
        closing = self._redactor.closing(self._closing())
        credentials = self._redactor.secrets.variables_seen
        return replace(closing, duration=self._latest, credentials=credentials)


def _check_readable(exchange: Exchange) -> None:
    """Raise `ValueError` for what a reader refuses, as one such line would spoil the folder."""
    _ = urlsplit(exchange.request.url).port
    if exchange.response and not 100 <= exchange.response.status <= 999:
        raise ValueError("its status is out of range")
