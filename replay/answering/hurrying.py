"""Spare a replayed client the waits that its recorded replies ask for, such as `Retry-After`.

A reply stays as it is unless the recording shows that its client waited. One that gave up because
the wait was too long has to give up again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from ...traffic.cassette import files
from ...traffic.cassette.editing import with_body
from ...traffic.cassette.model import Cassette, Exchange, Response, header
from ...traffic.providers.decode import api_of
from ...traffic.wire import jsontree, utf8, walk
from ...traffic.wire.jsontree import Json, JsonPath
from ...traffic.wire.waits import Shortener, Wait
from ..matching.view import view_of
from ..reasons.wait import Waits, mentions
from ..verdict.recorded_retries import is_retry_of_an_sdk, next_try
from ..verdict.reported import is_reported

_SHORTEST_PAUSE = 0.25
"""Seconds. A client that tries again sooner than this has not waited."""
_CALLS_SEARCHED = 20
_AROUND_A_NUMBER = 12
_READS_MILLISECONDS = "x-stainless-lang"
"""The SDKs of OpenAI, Anthropic and others. They take `Retry-After: 0` for no advice at all."""


class Hurry:
    def __init__(self, cassette: Cassette, waits: Waits, *, exact: bool) -> None:
        self._cassette, self._waits, self._exact = cassette, waits, exact

    def shortened(
        self, index: int, response: Response, now: datetime
    ) -> tuple[Response, str | None]:
        """Return the reply as the client is to get it, and what the report says about that."""
        exchange = self._cassette.exchanges[index]
        short, waits = self._without_waits(exchange, response, now)
        if not waits:
            return response, None
        again = next_try(self._cassette.exchanges, index)
        waited = [wait.seconds for wait in waits if self._has_waited(index, again, wait.seconds)]
        if not waited:
            return response, None
        asks = f"step {index + 1} asks for a wait of {max(waited):g} s"
        if not (again and is_retry_of_an_sdk(again)) and self._is_passed_on(index, waits):
            return response, f"{asks}, which was kept, as the agent may pass that number on"
        self._waits.add(waits)
        return short, f"{asks}, which was cut short. The pace `recorded` keeps it."

    def _without_waits(
        self, exchange: Exchange, response: Response, now: datetime
    ) -> tuple[Response, list[Wait]]:
        began = self._cassette.header.recorded_at
        then = began and began + timedelta(seconds=exchange.end or 0)
        shortener = Shortener(response.status, response.headers, then, now)
        headers, trailers = map(shortener.headers, (response.headers, response.trailers))
        waits = shortener.found
        if waits and header(exchange.request.headers, _READS_MILLISECONDS):
            if not header(headers, "retry-after-ms") and header(headers, "retry-after"):
                headers += (("retry-after-ms", "1"),)
                waits.append(Wait(max(wait.seconds for wait in waits), "", "", 0.001))
        body = response.body
        if "event-stream" in header(headers, "content-type"):
            body = shortener.event_stream(body)
        # What a model or an MCP tool says is no advice to its client.
        elif response.status >= 400 or api_of(exchange.request) is None:
            body = shortener.body(body)
        if not waits:
            return response, []
        short = replace(response, headers=shortener.with_present_date(headers), trailers=trailers)
        return with_body(short, body), waits

    def _has_waited(self, index: int, again: Exchange | None, seconds: float) -> bool:
        end = self._cassette.exchanges[index].end
        if end is None:  # An import without times.
            return again is not None
        if again and (again.start or 0) - end >= _SHORTEST_PAUSE:
            return True  # If only for a part of the time, as many clients have a limit.
        starts = [each.start for each in self._cassette.exchanges[index + 1 :]]
        starts.append(self._cassette.closing.duration if self._cassette.closing else None)
        pauses = [start - end for start in starts if start is not None and start > end]
        # Other threads may have made calls meanwhile.
        is_on_time = any(seconds <= pause <= seconds + _SHORTEST_PAUSE for pause in pauses)
        return is_on_time or min(pauses, default=0) >= 0.9 * seconds

    def _is_passed_on(self, index: int, waits: Sequence[Wait]) -> bool:
        """Tell whether the number may come back where the reason `wait` could not explain it."""
        exchanges = self._cassette.exchanges
        later = exchanges[index + 1 : index + 1 + _CALLS_SEARCHED]
        sent: list[Json] = [view_of(each.request) for each in later]
        for event in self._cassette.events:
            if event.kind == files.KIND or (event.kind == "outcome" and is_reported(event)):
                sent.append(event.data)
        earlier = exchanges[max(index - _CALLS_SEARCHED, 0) : index + 1]
        known = {text for each in earlier for text in _texts(view_of(each.request))}
        own = exchanges[index].response
        in_own_reply = _texts(utf8.decode(own.body) if own else "")
        other_fields = {(path[-1:], text) for path, text in in_own_reply if path}
        replies = [each.response.body for each in later if each.response]
        for path, text in {each for value in sent for each in _texts(value)} - known:
            if not self._exact and (path[-1:], text) in other_fields:
                continue  # It passes the whole reply on, where the number is something else.
            if self._exact and any(wait.is_a_time and wait.recorded in text for wait in waits):
                return True
            for number in mentions(path, text, waits, even_named=self._exact):
                start = max(number.start() - _AROUND_A_NUMBER, 0)
                phrase = text[start : number.end() + _AROUND_A_NUMBER]
                quoted = jsontree.dumps(phrase)[1:-1]
                if phrase == number[0] or not any(quoted in reply for reply in replies):
                    return True
        return False


def _texts(value: Json) -> Iterator[tuple[JsonPath, str]]:
    """Yield each text and number with its path, less the indexes."""
    for path, node in walk.nodes(value, into_text=True):
        if not isinstance(node, dict | list):
            yield tuple(key for key in path if isinstance(key, str)), str(node)
