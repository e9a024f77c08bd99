"""Which recorded answers of a model are as good as a live one, for an unchanged request."""

import re
from collections.abc import Sequence
from functools import cached_property

from ...traffic.cassette.from_spans import is_from_spans
from ...traffic.cassette.model import Exchange
from ...traffic.providers.decode import Decoder, is_to_a_model
from ...traffic.providers.kept_state import leans_on_kept_state, replies_built_on
from ...traffic.providers.shapes import as_text
from ...traffic.redaction.stand_ins import holds_a_mark
from ...traffic.wire import utf8
from .fork import after_a_login

_DATE_OR_TIME_OF_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?")


class Reusable:
    """Ask it with `index in reusable`."""

    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges, self._decoder = exchanges, Decoder()

    def __contains__(self, index: int) -> bool:
        exchange = self._exchanges[index]
        request, response = exchange.request, exchange.response
        if response is None or exchange.inbound or not is_to_a_model(request):
            return False
        # These were given to another request, or to one of which only a part is known.
        if exchange.stale or is_from_spans([exchange]):
            return False
        step = self._decoder.step(exchange)
        if step is None or step.reply.error or step.reply.finish == "unfinished":
            return False
        # A client may leave a stream at its last event. Only a finish shows that it was the last.
        is_whole = exchange.ending == "complete" or bool(step.reply.finish)
        is_empty = step.is_conversation and step.reply.message is None
        if response.status >= 300 or not is_whole or is_empty:
            return False
        if holds_a_mark(response.body):  # The agent would send the stand-in to a live service.
            return False
        if index in self._after_a_login or leans_on_kept_state(request, step.prompt):
            return False
        # The live call that goes on from it needs a reply that the provider still has.
        return not any(each in response.body for each in self._built_on)

    def quotes_a_time(self, index: int, moved: Sequence[tuple[str, str]]) -> bool:
        """Tell whether a model's answer holds a recorded time, or a part of one, that has moved."""
        exchange = self._exchanges[index]
        if not moved or not is_to_a_model(exchange.request):
            return False
        step = self._decoder.step(exchange)
        if step is None or (message := step.reply.message) is None:
            return False
        arguments = (as_text(call.arguments) for call in message.tool_calls)
        said = "\n".join([message.text, message.reasoning, *arguments])
        for recorded, live in moved:
            parts = [part for part in _DATE_OR_TIME_OF_DAY.findall(recorded) if part not in live]
            if any(part in said for part in (recorded, *parts)):
                return True
        return False

    @cached_property
    def _after_a_login(self) -> set[int]:
        return after_a_login(self._exchanges)

    @cached_property
    def _built_on(self) -> set[bytes]:
        ids: set[bytes] = set()
        for request in (each.request for each in self._exchanges if is_to_a_model(each.request)):
            if prompt := self._decoder.prompt(request):
                ids.update(utf8.encode(f'"{each}"') for each in replies_built_on(request, prompt))
        return ids
