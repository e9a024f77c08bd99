"""Which recorded answers of a model are as good as a live one, for an unchanged request.

A reused answer gets this run's folders, IDs and passed-on times, as in a replay, and is stored so.
The new cassette is thus of one machine throughout. It also has the new run's times, in which a
reused answer takes half a second at most, unless `pace` is "recorded".

The estimate of `update` is an upper limit, as one new answer can change every later request. But it
does not foresee an answer before the first difference that is about a moved time. `update` goes
live from there; a test runner, or a run with a login, marks that step as stale instead.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from ...traffic.cassette.from_spans import is_from_spans
from ...traffic.cassette.model import Exchange
from ...traffic.providers.decode import Decoder, is_to_a_model
from ...traffic.providers.kept_state import leans_on_kept_state, replies_built_on
from ...traffic.providers.shapes import as_text
from ...traffic.redaction.stand_ins import holds_a_mark
from ...traffic.wire import utf8
from ..reasons.timestamps import TIME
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

    def is_about_another_time(
        self, index: int, moved: Sequence[tuple[str, str]], as_served: Callable[[str], str]
    ) -> bool:
        """Tell whether a model's answer holds a time that has moved, and does more than pass it on.

        What it says of a time need not hold for another, and any second time may be worked out
        from the first. So the time has to stand only in a tool's arguments, where replay moves it.
        """
        exchange = self._exchanges[index]
        if not moved or not is_to_a_model(exchange.request):
            return False
        step = self._decoder.step(exchange)
        if step is None or (message := step.reply.message) is None:
            return False
        words = f"{message.text}\n{message.reasoning}\n"
        arguments = "\n".join(as_text(call.arguments) for call in message.tool_calls)
        if not _quotes_any(words + arguments, moved):
            return False
        served = words + as_served(arguments)
        has_a_fixed_time = any(each[0] in served for each in TIME.finditer(words + arguments))
        return has_a_fixed_time or _quotes_any(served, moved)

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


def _quotes_any(text: str, moved: Sequence[tuple[str, str]]) -> bool:
    """Tell whether it holds one of the recorded times, or a part of one that has moved."""
    for recorded, live in moved:
        parts = [part for part in _DATE_OR_TIME_OF_DAY.findall(recorded) if part not in live]
        if any(part in text for part in (recorded, *parts)):
            return True
    return False
