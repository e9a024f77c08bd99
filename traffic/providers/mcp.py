"""The Model Context Protocol over streamable HTTP, the older HTTP+SSE, stdio and WebSocket."""

from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urljoin

from ..cassette import channel
from ..cassette.model import Document, Exchange, Request, header
from ..wire import jsontree, sse
from ..wire.jsontree import Json
from .parts import Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import Object, arguments, as_text, at, error_in, items, latest, obj, string, text
from .step import Attachment, Message, Prompt, Reply, Tool, ToolCall, ToolResult

_METHODS = ("initialize", "ping", "server/discover", "completion/complete", "logging/setLevel")
_METHOD_PREFIXES = ("tools/", "resources/", "prompts/", "notifications/", "subscriptions/")
_HEADERS = ("mcp-session-id", "mcp-protocol-version")


def recognises(request: ApiRequest) -> bool:
    http = request.http
    if http.url.startswith("mcp://"):
        return True
    says_mcp = request.path.endswith("/mcp") or any(name in _HEADERS for name, _ in http.headers)
    if http.method == "GET":
        return says_mcp and "text/event-stream" in header(http.headers, "accept")
    if http.method == "DELETE":
        return says_mcp
    for message in _messages_in(http):
        method = text(message, "method")
        if says_mcp or method in _METHODS or method.startswith(_METHOD_PREFIXES):
            return True
    return False


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    sent = _messages_in(request.http)
    calls = [message for message in sent if message.get("method") == "tools/call"]
    return Prompt(
        messages=tuple(cache.one(_read_call, call) for call in calls),
        operation=string(sent[0], "method") if sent else None,
    )


def read_reply(events: list[Object]) -> Reply:
    """Read the events that `Streams.answers_to` gives."""
    parts, error, needs_input = Parts(), None, False
    for event in events:
        if at(event, "result", "resultType") == "input_required":
            needs_input = True
        elif event.get("method") == "tools/call":
            result = _read_result(event)
            parts.results.append(result)
            if result.is_error:
                error = error or result.text or "the tool failed"
    tools = tuple(map(_read_tool, items(latest(events, "result", "tools"))))
    return parts.in_reply(Reply(error=error, tools=tools, needs_input=needs_input))


def called_tool(request: Request) -> ToolCall | None:
    """Return the call, if the request is one `tools/call`."""
    questions = _questions_in(request)
    if len(questions) != 1 or questions[0]["method"] != "tools/call":
        return None
    return _read_call(questions[0]).tool_calls[0]


def tool_answer(request: Request, value: Json) -> Json:
    """Answer a `tools/call` with this value. One that has a `content` list is the whole result."""
    result = dict(obj(value))
    if not isinstance(result.get("content"), list):
        # A client asks for `structuredContent` if the tool has a schema. Servers wrap it so.
        structured: Json = value if isinstance(value, dict) else {"result": value}
        content: Json = [{"type": "text", "text": as_text(value)}]
        result = {"content": content, "structuredContent": structured, "isError": False}
    whole: Json = {"resultType": "complete", **result}
    return {"jsonrpc": "2.0", "id": _questions_in(request)[0]["id"], "result": whole}


@dataclass(frozen=True, slots=True)
class _Stream:
    address: str
    """The URL that it told the client to post to, or else its session's ID."""
    unclaimed: dict[bytes, Object]
    """The answers that no request has taken yet, by their JSON-RPC ID."""


class Streams:
    """Finds the answers that came on a long-lived GET, and the exchange that asked for each."""

    def __init__(self, exchanges: Iterable[Exchange]) -> None:
        self.listeners: set[str] = set()
        """The IDs of those GET exchanges."""
        self.answers: dict[str, list[Object]] = {}
        """By the ID of the exchange that asked."""
        self._streams: list[_Stream] = []
        exchanges = list(exchanges)
        for exchange in exchanges:
            if exchange.request.method == "GET" and (address := _address_of_stream(exchange)):
                self.listeners.add(exchange.id)
                events = sse.objects(exchange.response.body) if exchange.response else []
                answers = {_id_of(event): event for event in events if _is_answer(event)}
                self._streams.append(_Stream(address, answers))
        for exchange in exchanges:
            if self._streams and exchange.request.method != "GET":
                self._claim_answers(exchange)

    def answers_to(self, exchange: Exchange, own_events: list[Object]) -> list[Object]:
        """Return the answers to an exchange's questions, each merged with its question."""
        questions = {_id_of(message): message for message in _questions_in(exchange.request)}
        for events in (own_events, self.answers.get(exchange.id, [])):
            found = [event for event in events if _is_answer(event) and _id_of(event) in questions]
            if found:
                return [questions[_id_of(answer)] | answer for answer in found]
        return []

    def _claim_answers(self, exchange: Exchange) -> None:
        for question in _questions_in(exchange.request):
            for stream in self._streams_for(exchange.request):
                if answer := stream.unclaimed.pop(_id_of(question), None):
                    self.answers.setdefault(exchange.id, []).append(answer)
                    break

    def _streams_for(self, request: Request) -> list[_Stream]:
        address = header(request.headers, "mcp-session-id") or request.url
        if same := [stream for stream in self._streams if stream.address == address]:
            return same
        # Redaction may have masked the session in the query.
        path = address.partition("?")[0]
        return [stream for stream in self._streams if stream.address.partition("?")[0] == path]


def _address_of_stream(exchange: Exchange) -> str | None:
    request, response = exchange.request, exchange.response
    if response and channel.is_opening(exchange):
        if request.url.startswith("mcp://") or b'"protocolVersion"' in response.body:
            return channel.sent(request, channel.number_of(response), channel.Message(b"")).url
    elif response and b"endpoint" in response.body[:1024]:
        events = sse.events(response.body)
        if events and events[0].name == "endpoint":
            try:
                return urljoin(request.url, events[0].data.decode())
            except ValueError:
                return None
    return header(request.headers, "mcp-session-id")


def _messages_in(request: Request) -> list[Object]:
    if not isinstance(request.body, Document):
        return []
    return [obj(each) for each in items(request.body.value) if at(each, "jsonrpc") == "2.0"]


def _questions_in(request: Request) -> list[Object]:
    """Return the messages that expect an answer."""
    return [each for each in _messages_in(request) if "method" in each and "id" in each]


def _is_answer(event: Object) -> bool:
    return "method" not in event and ("result" in event or "error" in event)


def _id_of(message: Object) -> bytes:
    return jsontree.canonical(message.get("id"))


def _read_tool(value: Json) -> Tool:
    return Tool(text(value, "name"), string(value, "description"), at(value, "inputSchema"))


def _read_call(value: Json) -> Message:
    given = arguments(at(value, "params", "arguments"))
    call = ToolCall(as_text(at(value, "id")), text(value, "params", "name"), given)
    return Message("assistant", tool_calls=(call,))


def _read_result(event: Object) -> ToolResult:
    call_id, name = as_text(event.get("id")), string(event, "params", "name")
    if error := error_in(event):
        return ToolResult(call_id, name, error, is_error=True)
    result = obj(event, "result")
    return _read_content(result).as_result(call_id, name, result.get("isError") is True)


def _read_content(result: Object) -> Parts:
    parts = Parts()
    for block in items(result, "content"):
        kind = text(block, "type")
        if words := text(block, "text") or text(block, "resource", "text"):
            parts.texts.append(words)
        elif kind != "text":
            source = string(block, "data") or string(obj(block, "resource") or block, "uri")
            is_media = kind in ("image", "audio")
            parts.attachments.append(Attachment(kind if is_media else "file", source))
    structured = result.get("structuredContent")
    if not parts.texts and structured is not None:
        parts.texts.append(as_text(structured))
    return parts


PROVIDER = Provider("mcp", recognises, read_prompt, read_reply, is_conversation=False)
