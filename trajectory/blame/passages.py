"""Lists every piece of text in a run once, in time order, with who wrote it."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Literal
from urllib.parse import urlsplit

from ...traffic.cassette import files
from ...traffic.cassette.local import tool_name
from ...traffic.cassette.model import Cassette, Event, Headers, header
from ...traffic.providers.decode import layout_of
from ...traffic.providers.layout import WORDS
from ...traffic.providers.mcp import Streams
from ...traffic.providers.shapes import as_text, obj
from ...traffic.providers.step import Message, Step, ToolResult
from ...traffic.wire import sse, walk
from ...traffic.wire.jsontree import Json
from ..model import Call, ToolUse, Trajectory
from ..unescape import body_text, unescape
from .authors import delegations

type Source = Literal["model", "tool", "user", "application"]

_DEFINITION = "definition of"
_TRANSPORT = ("date", "host", "server", "connection", "user-agent", "content-length", "accept")
"""A header whose name begins so says nothing of the call."""
_OF_AN_SDK = ("content-type", "x-stainless-")
_ENCODED = re.compile(r"data:.*|[\w+/=-]{100,}", re.ASCII | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Passage:
    step: int | None
    """For an event, the last step that began before it, if any did."""
    agent: str | None
    source: Source
    where: str
    text: str
    """Decoded."""
    written: str
    """Before decoding, since `C:\\new` or `100%25` may be meant as it stands."""
    incidental: bool = False
    """Headers, settings and the like: what surrounds the content of a call."""
    retells: "tuple[Passage, ...] | None" = None
    """For a tool's result as a model was told it: what the tool's recorded calls returned."""
    quotes: "tuple[Passage, ...]" = ()
    """For a message between siblings: the replies that it passes on."""
    tool: ToolUse | None = None
    """For a tool's result as a model was told it: the use of the tool."""
    stubbed: bool = False

    @property
    def is_definition(self) -> bool:
        return self.where.startswith(_DEFINITION)


def passages(trajectory: Trajectory) -> list[Passage]:
    calls, reader = trajectory.calls, _Reader(trajectory)
    starts = [call.exchange.start for call in calls if call.exchange.start is not None]
    is_timed = len(starts) == len(calls)
    moments: list[tuple[float, list[Passage]]] = []
    for call in calls:
        sent, received = _times(call) if is_timed else (0, 0)
        moments += [(sent, list(reader.sent(call))), (received, reader.received(call))]
    for event in trajectory.cassette.events:
        at, step = math.inf, len(calls)
        if is_timed and event.at is not None:
            at, step = event.at, bisect_right(starts, event.at)
        moments.append((at, _event_passages(event, step or None, trajectory.cassette)))
    moments.sort(key=lambda moment: moment[0])
    return [passage for _, found in moments for passage in found if passage.text]


def _times(call: Call) -> tuple[float, float]:
    """Return when the call was sent, and when its answer could first be acted on."""
    exchange = call.exchange
    start = exchange.start or 0
    # An agent may act on a model's stream before it ends.
    early = exchange.response.at if exchange.response and call.kind == "model" else None
    return start, max(start, early or (call.end if call.turn else exchange.end) or start)


def _event_passages(event: Event, step: int | None, cassette: Cassette) -> list[Passage]:
    if event.kind == files.KIND:
        texts = [f"{each.path}\n{each.diff}" for each in files.changes_of(cassette) or ()]
        return [Passage(step, None, "application", "files", text, text) for text in texts]
    data = event.data
    if event.kind == "span" and isinstance(data, dict):
        data = data.get("attributes") or None
    text = "" if data is None else as_text(data)
    where = "outcome" if event.kind == "outcome" else f"{event.kind} `{event.name}`"
    return [Passage(step, event.agent, "application", where, unescape(text), text)]


class _Reader:
    """Takes the calls in start order, and remembers what has been said already."""

    def __init__(self, trajectory: Trajectory) -> None:
        self._delegations = delegations(trajectory)
        self._streams = Streams(trajectory.cassette.exchanges)
        self._tools_at = trajectory.tools_at
        self._delegated: dict[ToolUse | None, list[Call]] = {}
        for call, delegation in self._delegations.items():
            self._delegated.setdefault(delegation.tool, []).append(call)
        self._returned: dict[Call, list[Passage]] = {}
        self._last_setting: dict[tuple[str | None, str], str] = {}
        self._said: set[str] = set()

    def sent(self, call: Call) -> Iterator[Passage]:
        if call.turn:
            yield _passage(call, "user", f"message to {call_target(call)}", call.turn.said)
            yield from (replace(each, source="user", incidental=True) for each in _request(call))
        elif call.step and call.kind == "model":
            yield from self._settings(call, call.step)
            yield from self._messages(call, call.step)
        elif call.prompt.messages:
            for message in call.prompt.messages:
                yield from _message_parts(call, message, "application")
        else:
            yield from _request(call)
        if call.step:
            headers = call.exchange.request.headers
            own = tuple(each for each in headers if not each[0].startswith(_OF_AN_SDK))
            yield _headers(call, "application", "request", own)
        if name := call.exchange.conversation:
            source = "user" if call.turn else "application"
            yield _passage(call, source, "conversation ID", name, incidental=True)

    def received(self, call: Call) -> list[Passage]:
        if call not in self._returned:
            self._returned[call] = [
                replace(each, stubbed=True) if call.exchange.stubbed else each
                for each in self._response(call)
            ]
        return self._returned[call]

    def _settings(self, call: Call, step: Step) -> Iterator[Passage]:
        """Yield what every request sends again, if it is new or has changed for this agent."""
        instructions = {"system prompt": step.prompt.system or ""}
        for tool in step.prompt.tools:
            parts = filter(None, (tool.name, tool.description, tool.parameters))
            instructions[f"{_DEFINITION} `{tool.name}`"] = " ".join(map(as_text, parts))
        settings: dict[str, str] = {}
        for key, value in obj(call.body).items():
            if layout_of(step.api).purpose_of(key, value) not in (*WORDS, "tools"):
                settings[f"setting `{key}`"] = as_text(value)
        for where, text in (instructions | settings).items():
            if self._last_setting.get((call.agent, where)) != text:
                self._last_setting[call.agent, where] = text
                yield _passage(call, "application", where, text, incidental=where in settings)

    def _messages(self, call: Call, step: Step) -> Iterator[Passage]:
        is_second_try = bool(call.retry_of or call.fallback_from)
        for number, message in enumerate(call.new_messages, 1):
            # A trimmed or handed-over history continues no call, yet most of it is not new.
            may_be_history = not call.continues and number < len(call.new_messages)
            for passage in self._message(call, step, message):
                if (is_second_try or may_be_history) and passage.text in self._said:
                    continue
                self._said.add(passage.text)
                yield passage

    def _message(self, call: Call, step: Step, message: Message) -> Iterator[Passage]:
        for result in message.tool_results:
            yield from self._tool_result(call, result)
        if not step.is_conversation:
            where = "text to embed" if step.api == "embeddings" else "input"
            yield from _message_parts(call, message, "application", where)
        elif message.role != "user":
            yield from _message_parts(call, message, "application", f"{message.role} message")
        elif call in self._delegations:
            handed = self._delegations[call]
            quotes = tuple(p for quoted in handed.quotes for p in self.received(quoted))
            for passage in _message_parts(call, message, "application", f"message to {call.agent}"):
                yield replace(passage, agent=handed.agent, quotes=quotes)
        else:
            yield from _message_parts(call, message, "user", "message")

    def _tool_result(self, call: Call, result: ToolResult) -> Iterator[Passage]:
        use = self._use_behind(call, result)
        name = use.name if use else result.name
        where = f"result of `{name}`" if name else "result of a tool"
        returned: list[Passage] = []
        if use:
            for made in (*use.calls, *self._delegated.get(use, [])):
                returned += self.received(made)
        is_stubbed = use is not None and use.is_stubbed
        sources = [each.source for each in result.attachments if each.source]
        for text in (result.text, *filterfalse(_ENCODED.fullmatch, sources)):
            passage = _passage(call, "tool", where, text)
            yield replace(passage, retells=tuple(returned) or None, tool=use, stubbed=is_stubbed)

    def _use_behind(self, call: Call, result: ToolResult) -> ToolUse | None:
        answered = [use for use in self._tools_at(call) if use.answered is call]
        alike = [use for use in answered if use.result == result.text]
        return min(alike, key=lambda use: use.id != result.call_id, default=None)

    def _response(self, call: Call) -> Iterator[Passage]:
        step = call.step
        if call.turn:
            where = f"answer to {call_target(call)}"
            yield _passage(call, "application", where, call.turn.answered)
            for each in () if call.turn.opens_socket else _plain_response(call):
                yield replace(each, source="application", incidental=True)
            return
        if step is None:
            yield from _plain_response(call)
            return
        source: Source = "model" if call.kind == "model" else "tool"
        message = step.reply.message or Message("assistant")
        found = list(_message_parts(call, message, source, "reply"))
        for result in message.tool_results:
            found.append(_passage(call, source, f"return of `{result.name}`", result.text))
        if not message.tool_results:
            found.append(_passage(call, source, "error", step.reply.error or ""))
        self._said.update(passage.text for passage in found)
        yield from found

        events = self._events(call)
        if source == "tool" and not message.tool_results:
            where = f"response to `{step.prompt.operation or 'MCP'}`"
            yield _passage(call, source, where, "\n".join(map(as_text, events)))
        else:  # Citations, and the results of tools that the provider ran itself.
            texts = dict.fromkeys(text for _, text in walk.texts(list(events)))
            rest = "\n".join(text for text in texts if not _ENCODED.fullmatch(text))
            yield _passage(call, source, "rest of the response", rest, incidental=True)
        if response := call.exchange.response:
            ids = tuple(each for each in response.headers if each[0].endswith("id"))
            yield _headers(call, source, "response", ids)

    def _events(self, call: Call) -> list[dict[str, Json]]:
        """Return the JSON objects of a response, with answers that came on another stream."""
        exchange = call.exchange
        body = exchange.response.body if exchange.response else b""
        events = [*sse.objects(body), *self._streams.answers.get(exchange.id, [])]
        if exchange.id in self._streams.listeners:  # Its answers count where they were asked for.
            return [event for event in events if "method" in event]
        return events


def _plain_response(call: Call) -> Iterator[Passage]:
    exchange = call.exchange
    name = tool_name(exchange.request)
    where = f"response of {call_target(call)}" if name is None else f"return of `{name}`"
    if exchange.response:
        yield _passage(call, "tool", where, body_text(exchange.response.body))
    yield _passage(call, "tool", f"error of {call_target(call)}", exchange.error or "")
    if exchange.response:
        yield _headers(call, "tool", "response", exchange.response.headers)


def _passage(
    call: Call, source: Source, where: str, text: str, *, incidental: bool = False
) -> Passage:
    return Passage(call.number, call.agent, source, where, unescape(text), text, incidental)


def _message_parts(
    call: Call, message: Message, source: Source, where: str = ""
) -> Iterator[Passage]:
    yield _passage(call, source, "reasoning", message.reasoning)
    yield _passage(call, source, where, message.text)
    for attachment in message.attachments:
        if attachment.source and not _ENCODED.fullmatch(attachment.source):
            yield _passage(call, source, f"{attachment.kind} in {where}", attachment.source)
    for asked in message.tool_calls:
        yield from _arguments(call, source, asked.name, asked.arguments)


def _arguments(call: Call, source: Source, name: str, given: Json) -> Iterator[Passage]:
    if isinstance(given, dict):
        for key, value in given.items():
            yield _passage(call, source, f"argument `{key}` of `{name}`", as_text(value))
    whole = f"{name}({as_text(given)})"
    yield _passage(call, source, f"call of `{name}`", whole, incidental=isinstance(given, dict))


def _request(call: Call) -> Iterator[Passage]:
    request = call.exchange.request
    if (name := tool_name(request)) is not None and call.body is not None:
        yield from _arguments(call, "application", name, call.body)
        return
    address, mark, query = request.url.partition("?")
    url = _passage(call, "application", f"URL of {call_target(call)}", request.url)
    yield replace(url, text=unescape(address + mark + query.replace("+", " ")))
    body = _passage(call, "application", f"body of {call_target(call)}", body_text(request.content))
    if "urlencoded" in header(request.headers, "content-type"):
        body = replace(body, text=unescape(body.written.replace("+", " ")))
    yield body
    yield _headers(call, "application", "request", request.headers)


def _headers(call: Call, source: Source, side: str, headers: Headers) -> Passage:
    lines = [f"{name}: {value}" for name, value in headers if not name.startswith(_TRANSPORT)]
    where = f"{side} headers of {call_target(call)}"
    return _passage(call, source, where, "\n".join(lines), incidental=True)


def call_target(call: Call) -> str:
    """Name a call by its method and path, such as `GET /orders`."""
    request = call.exchange.request
    try:
        return f"{request.method} {unescape(urlsplit(request.url).path) or '/'}"
    except ValueError:
        return request.method
