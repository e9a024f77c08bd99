"""OpenAI Chat Completions, the older Completions, and the vendors that speak them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..wire.jsontree import Json
from .billing import billing, media_tokens, with_stated_cost
from .layout import Layout
from .openai_chat_reply import write_reply
from .parts import Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import (
    Object,
    arguments,
    as_text,
    at,
    count,
    error_in,
    first_known,
    first_string,
    items,
    latest,
    obj,
    string,
    text,
)
from .step import Attachment, Message, Prompt, Reply, Tool, ToolCall, Usage

# `/v1/chat` is Writer's.
_PATH_ENDS = ("/completions", "/invocations", ":rawPredict", ":streamRawPredict", "/v1/chat")
DEPLOYMENT = re.compile(r"/(?:deployments|engines|serving-endpoints)/(?!chat/completions$)([^/]+)/")
_ON_VERTEX = re.compile(r"/models/([^/]+):(?:streamR|r)awPredict$")
_ATTACHMENT_KINDS = {
    "image_url": "image",
    "input_image": "image",
    "computer_screenshot": "image",
    "input_audio": "audio",
    "video_url": "video",
    "file": "file",
    "input_file": "file",
    "document_url": "file",
}
_SOURCE_KEYS = ("url", "image_url", "file_url", "file_id", "file_data", "data")
# Where Writer's message shows that one of its built-in tools ran, and the tool's name.
_WRITER_TOOLS = {
    "web_search_data": "web_search",
    "graph_data": "graph",
    "llm_data": "llm",
    "translation_data": "translation",
}
_MODEL_THAT_ALWAYS_SEARCHES = re.compile(r"-search-(?:preview|api)")


def recognises(request: ApiRequest) -> bool:
    if request.path.endswith("/completions") and "prompt" in request.body:
        return True
    if request.path.endswith("/v1/chat") and "model" not in request.body:
        return False
    return request.path.endswith(_PATH_ENDS) and isinstance(request.body.get("messages"), list)


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    body = request.body
    sent = items(body, "messages") or items(body, "prompt")
    system, messages = cache.conversation(read_message, sent)
    tools = cache.each(read_tool, items(body, "tools"))
    tools += cache.each(read_tool, items(body, "functions"))
    return Prompt(read_model(request), system, messages, tools)


def read_reply(events: list[Object]) -> Reply:
    parts, calls, error = Parts(), StreamedCalls(), None
    hosted: dict[object, ToolCall] = {}
    for event in events:
        error = error or string(event, "x_groq", "error")
        if _has_searched(event):
            hosted["web_search"] = ToolCall(None, "web_search", {})
        for choice in items(event, "choices"):
            if count(choice, "index"):
                continue
            error = error or error_in(choice)
            whole, delta = obj(choice, "message"), obj(choice, "delta")
            if whole and not delta:
                parts, calls = Parts(), StreamedCalls(_calls_in(whole))
            parts.texts.append(text(choice, "text"))
            _add_words(delta or whole, parts)
            hosted |= _hosted_calls_in(delta or whole)
            for piece in _calls_in(delta):
                calls.add_piece(piece)
    parts.calls, parts.hosted_calls = calls.finish(), list(hosted.values())
    usage = latest(events, "usage") or latest(events, "x_groq", "usage")
    reply = Reply(
        id=string(latest(events, "id")),
        model=string(latest(events, "model")),
        usage=_read_usage(usage),
        error=error,
        billing=billing(
            media_tokens(usage),
            # This API does not say how often its hosted tools were charged for.
            has_unknown_fee=bool(hosted),
            service_tier=latest(events, "service_tier"),
        ),
    )
    return with_stated_cost(parts.in_reply(reply), usage)


def read_model(request: ApiRequest) -> str | None:
    """Return the model that the body names, or else the deployment in the path."""
    deployment = DEPLOYMENT.search(request.path)
    return string(request.body, "model") or (deployment[1] if deployment else None)


def read_tool(value: Json) -> Tool:
    spec = obj(value, "function") or obj(value, "custom") or obj(value)
    name = string(spec, "name") or string(spec, "server_label") or text(value, "type")
    return Tool(name, string(spec, "description"), spec.get("parameters") or spec.get("format"))


def read_message(value: Json) -> Message:
    if isinstance(value, str):
        return Message("user", value)
    role = text(value, "role")
    if role in ("tool", "function"):
        output = read_tool_output(at(value, "content"))
        result = output.as_result(string(value, "tool_call_id"), string(value, "name"))
        return Message("tool", tool_results=(result,))
    parts = Parts(calls=StreamedCalls(_calls_in(value)).finish())
    _add_words(value, parts)
    return parts.as_message(role)


def read_tool_output(value: Json) -> Parts:
    """Read a tool's result, which some clients send as bare JSON."""
    parts = Parts()
    add_content(value, parts)
    if value and not any(parts.texts) and not parts.attachments:
        return Parts([as_text(value)])
    return parts


def add_content(value: Json, parts: Parts) -> None:
    """Add a string or a list of content parts, of this API or of Responses."""
    for part in items(value):
        kind = text(part, "type")
        if kind in _ATTACHMENT_KINDS:
            holder = at(part, kind) or part
            source = string(holder) or first_string(holder, _SOURCE_KEYS)
            parts.attachments.append(Attachment(_ATTACHMENT_KINDS[kind], source))
        elif kind == "thinking":
            for thought in items(part, "thinking"):
                parts.thoughts.append(text(thought) or text(thought, "text"))
        else:
            words = string(part) or first_string(part, ("text", "refusal", "transcript"))
            parts.texts.append(words or "")


def output_with_reasoning(output: int | None, input: int | None, total: int | None) -> int | None:
    """Add the reasoning that xAI and Gemini's compatible endpoint count only in the total."""
    if output is None or input is None or total is None:
        return output
    return max(output, total - input)


def _read_usage(raw: Json) -> Usage | None:
    input = count(raw, "prompt_tokens")
    output = count(raw, "completion_tokens")
    return Usage(
        input=input,
        output=output_with_reasoning(output, input, count(raw, "total_tokens")),
        cached=first_known(
            count(raw, "prompt_tokens_details", "cached_tokens"),
            count(raw, "prompt_token_details", "cached_tokens"),
            count(raw, "prompt_cache_hit_tokens"),
            count(raw, "num_cached_tokens"),
            count(raw, "cached_tokens"),
        ),
        reasoning=first_known(
            count(raw, "completion_tokens_details", "reasoning_tokens"),
            count(raw, "reasoning_tokens"),
        ),
        cache_writes=first_known(
            count(raw, "prompt_tokens_details", "cache_write_tokens"),
            count(raw, "cache_creation_input_tokens"),
        ),
    ).or_none()


def _add_words(message: Json, parts: Parts) -> None:
    content = at(message, "content")
    if isinstance(content, dict) and "type" not in content:  # Cloudflare parses a JSON answer.
        content = as_text(content)
    add_content(content, parts)
    parts.texts.append(text(message, "refusal") or text(message, "audio", "transcript"))
    parts.thoughts.append(text(message, "reasoning_content") or text(message, "reasoning"))


def _calls_in(message: Json) -> list[Json]:
    if calls := items(message, "tool_calls"):
        return calls
    if older_call := obj(message, "function_call"):
        return [{"function": older_call}]
    return []


def _has_searched(event: Object) -> bool:
    return bool(
        event.get("citations")
        or event.get("search_results")
        or count(event, "usage", "server_tool_use", "web_search_requests")
        or _MODEL_THAT_ALWAYS_SEARCHES.search(text(event, "model"))
    )


def _hosted_calls_in(message: Object) -> Iterator[tuple[object, ToolCall]]:
    """Find the tools that a vendor ran itself. This API has no item for them, only traces."""
    if any(text(each, "type") == "url_citation" for each in items(message, "annotations")):
        yield "web_search", ToolCall(None, "web_search", {})
    for key, name in _WRITER_TOOLS.items():
        if any(obj(message, key).values()):
            yield name, ToolCall(None, name, {})
    for tool in items(message, "executed_tools"):  # Groq. A stream names each twice.
        name = string(tool, "name") or text(tool, "type")
        yield (name, count(tool, "index")), ToolCall(None, name, arguments(at(tool, "arguments")))


@dataclass(slots=True)
class _PartialCall:
    id: str | None = None
    name: str = ""
    takes_plain_text: bool = False
    pieces: list[str] = field(default_factory=list[str])

    def add(self, piece: Json) -> None:
        spec = obj(piece, "function") or obj(piece, "custom")
        self.id = self.id or string(piece, "id")
        self.takes_plain_text = self.takes_plain_text or "input" in spec
        name = text(spec, "name")
        if name != self.name:  # Some vendors repeat the name in each piece, and some split it.
            self.name += name
        given = spec.get("arguments", spec.get("input"))
        if given is not None:
            self.pieces.append(as_text(given))

    def ends_before(self, piece: Json) -> bool:
        """Tell whether a piece begins another call. Some vendors give all calls one index."""
        if not (string(piece, "function", "name") and self.name):
            return False
        call_id = string(piece, "id")
        if call_id and self.id:
            return call_id != self.id
        is_complete = any(self.pieces) and isinstance(self.finish().arguments, dict)
        return is_complete and bool(at(piece, "function", "arguments"))

    def finish(self) -> ToolCall:
        joined = "".join(self.pieces)
        return ToolCall(self.id, self.name, joined if self.takes_plain_text else arguments(joined))


class StreamedCalls:
    """Puts together the tool calls that a stream delivers bit by bit."""

    def __init__(self, whole: Iterable[Json] = ()) -> None:
        self._calls: list[_PartialCall] = []
        self._by_index: dict[int | None, _PartialCall] = {}
        for call in whole:
            self.add_whole(call)

    def add_whole(self, call: Json) -> None:
        self._calls.append(_PartialCall())
        self._calls[-1].add(call)

    def add_piece(self, piece: Json) -> None:
        index = count(piece, "index")
        if index not in self._by_index or self._by_index[index].ends_before(piece):
            self._calls.append(_PartialCall())
            self._by_index[index] = self._calls[-1]
        self._by_index[index].add(piece)

    def finish(self) -> list[ToolCall]:
        return [call.finish() for call in self._calls]


LAYOUT = Layout(
    top={
        "model": "model",
        "messages": "history",
        "prompt": "message",
        "tools": "tools",
        "functions": "tools",
        "function_call": "tool choice",
    },
    keys={
        "role": "role",
        "type": "type",
        "content": "content",
        "name": "tool name",
        "tool_name": "tool name",
        "tool_calls": "tool call",
        "function_call": "tool call",
        "tool_call_id": "call ID",
        "arguments": "arguments",
    },
    types=dict.fromkeys(["text", "audio", "video", *_ATTACHMENT_KINDS], "message"),
    roles={"developer": "system", "function": "tool"},
)
PROVIDER = Provider(
    "openai-chat",
    recognises,
    read_prompt,
    read_reply,
    LAYOUT,
    write_reply=write_reply,
    model_in_path=(DEPLOYMENT, _ON_VERTEX),
    endpoint=re.compile(r"(/chat)?/completions$"),
)
