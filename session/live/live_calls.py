"""Clears each call of a recording to go live, and counts those that did."""

from collections import Counter

from ...replay.rewriting.fork import MISSING_KEY
from ...traffic.cassette.model import Exchange, Request
from ...traffic.cassette.writer import CassetteWriter
from ...traffic.errors import CassetteError
from ...traffic.providers.decode import is_to_a_model
from ..plan import LiveWatch
from ..seen import Seen


class LiveCalls:
    def __init__(self, watch: LiveWatch | None, writer: CassetteWriter, seen: Seen) -> None:
        self._watch, self._writer, self._seen = watch, writer, seen
        self.sent = Counter[str]()
        """By method and address."""
        self.answered = 0
        self.to_models: set[str] = set()
        """The IDs of those that have ended, if calls are cleared here at all."""

    def clear(self, request: Request, where: str, flaw: str | None) -> bool:
        """Tell whether the call may be sent. If not, the run has failed.

        `flaw` is what the caller already knows to be wrong with it.
        """
        lack_of_room = self._lack_of_room(request)
        reason = flaw or lack_of_room
        if self._watch:
            if reason and reason in (MISSING_KEY, lack_of_room):  # Every other run would meet it.
                self._watch.stop(f"{where} was not sent, as {reason}")
            reason = reason or self._watch.objection(request)
        if reason:
            self._seen.fail(f"{where} was not sent, as {reason}")
            return False
        self.sent[where] += 1
        return True

    def ended(self, exchange: Exchange) -> None:
        if self.sent and is_to_a_model(exchange.request):
            self.to_models.add(exchange.id)
        if self._watch and (reason := self._watch.ended(exchange)):
            self._seen.fail(reason)
        elif exchange.response:
            self.answered += 1

    def _lack_of_room(self, request: Request) -> str | None:
        try:
            self._writer.make_room(len(request.content))
        except CassetteError as error:
            return f"its answer could not be saved: {error}"
        return None
