"""One recording: exchanges in as they happen, a redacted cassette out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import override

from ...replay.reasons.evidence import Evidence
from ...replay.reasons.recording import evidence_to_keep, with_starting_point
from ...replay.reasons.starting_point import StartingPoint
from ...settings.model import Settings
from ...traffic.cassette.ids import ExchangeIds
from ...traffic.cassette.model import Cassette, Closing, Event, Exchange, Header, Request
from ...traffic.cassette.texts import all_texts
from ...traffic.cassette.writer import CassetteWriter
from ...traffic.dotenv import Dotenv
from ...traffic.redaction.cleaner import Cleaner
from ...traffic.redaction.redactor import Redactor
from ...traffic.text import plural
from ..live.live_calls import LiveCalls
from .base_recorder import BaseRecorder
from .cleaned import cleaned_before
from .written_texts import WrittenTexts


class Recorder(BaseRecorder):
    def __init__(
        self,
        writer: CassetteWriter,
        head: Header,
        settings: Settings,
        environment: Mapping[str, str],
        evidence: Evidence | None = None,
        live: LiveCalls | None = None,
        dotenv: Dotenv | None = None,
        parent: Cassette | None = None,
    ) -> None:
        """`parent` is the cassette that the run replays a part of."""
        self._evidence = evidence = evidence or Evidence()
        self._writer = writer
        cleaned = cleaned_before(writer.path, parent)
        redactor = (Cleaner if cleaned else Redactor)(environment, settings.redact)
        for text in all_texts(parent) if parent else ():
            redactor.reserve(text)
        head = replace(head, patterns=cleaned.patterns if cleaned else 0)
        super().__init__(head, settings, redactor, evidence, dotenv or Dotenv(), live)
        self._ids = ExchangeIds()
        self._exchanges: list[Exchange] = []
        self._events: list[Event] = []
        self._written = WrittenTexts()
        self._secrets_checked: int | None = None
        """How many secrets the journal is known to be free of. `None` until its first line."""
        self._secrets_at_first_line: int | None = None

    @property
    def warnings(self) -> list[str]:
        """What the user should know about the finished recording."""
        count = self._redactor.authorship.masked_in_replies
        if not count:
            return []
        return [
            f"the model wrote {plural(count, 'value')} that looked secret, such as a password in a "
            "test, and wiretape masked it. On replay the agent gets a stand-in in its place. If "
            "that breaks its work, have the model use plain words, or put the value in a file or "
            "the prompt, and record again."
        ]

    def keep_masking(self, marks: Mapping[str, str]) -> None:
        """Mask these values, each of which had that stand-in in the cassette being replayed."""
        for value, mark in marks.items():
            self._redactor.secrets.adopt(value, mark)
        self._mend()

    def close(self, closing: Closing) -> Cassette:
        """Return the finished cassette, for the caller to save. This fills in `closing`."""
        self.cut_off()
        if len(self._redactor.secrets) != self._secrets_at_first_line:
            self._redact_again()
        exchanges = sorted(self._exchanges, key=lambda exchange: exchange.start or 0)
        if isinstance(self._evidence, StartingPoint):
            machine = with_starting_point(self._evidence.machine, self._evidence, exchanges)
            self._header = replace(self._header, machine=machine)
        closing = self._redactor.closing(closing)
        credentials = self._redactor.secrets.variables_seen
        closing = replace(closing, duration=self._now(), credentials=credentials)
        header = self._redacted_header()
        assert header.machine
        machine = evidence_to_keep(
            header.machine, exchanges, self._events, self._evidence.is_constant
        )
        return Cassette(
            replace(header, machine=machine), tuple(exchanges), tuple(self._events), closing
        )

    def redacted_exchanges(self, ids: set[str]) -> tuple[Exchange, ...]:
        """Return some that have ended, of a recording that will not be closed."""
        if len(self._redactor.secrets) != self._secrets_at_first_line:
            self._redact_again()
        return tuple(each for each in self._exchanges if each.id in ids)

    @override
    def _next_id(self, request: Request) -> str:
        url = self._redactor.text(request.url)
        self._mend()
        return self._ids.next(request.method, url)

    @override
    def _keep(self, item: Exchange | Event) -> None:
        if isinstance(item, Exchange):
            exchange = self._redactor.exchange(self._routes.note(item))
            self._write(exchange)
            self._exchanges.append(exchange)
        else:
            event = self._redactor.event(item)
            self._write(event)
            self._events.append(event)

    def _write(self, item: Exchange | Event) -> None:
        if self._secrets_at_first_line is None:
            self._secrets_at_first_line = self._secrets_checked = len(self._redactor.secrets)
            self._header = self._redacted_header()
            self._written.add(self._header)
        self._mend()
        self._writer.append(self._header, item)
        self._written.add(item)

    @override
    def _mend(self) -> None:
        secrets, checked = self._redactor.secrets, self._secrets_checked
        if checked is None or checked == len(secrets):
            return
        self._secrets_checked = len(secrets)
        if not self._written.hold_any(secrets.since(checked)):
            return
        self._redact_again()
        self._header = self._redacted_header()
        items = [*self._events, *self._exchanges]
        self._writer.start_again(self._header, items)
        self._written = WrittenTexts()
        for item in (self._header, *items):
            self._written.add(item)

    def _redact_again(self) -> None:
        self._redactor.forget_work()
        self._exchanges = [self._redactor.exchange(exchange) for exchange in self._exchanges]
        self._events = [self._redactor.event(event) for event in self._events]
