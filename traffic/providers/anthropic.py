"""Anthropic Messages, from Anthropic or through Vertex AI."""

import re

from ..wire.jsontree import Json
from .anthropic_reply import write_reply
from .billing import billing, with_stated_cost
from .events import with_pieces
from .layout import Layout
from .parts import Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import (
    Object,
    add_counts,
    arguments,
    as_text,
    at,
    count,
    first_known,
    first_string,
    items,
    obj,
    string,
    text,
)
from .step import (
    Attachment,
    Billing,
    ExtraUsage,
    Message,
    Prompt,
    Reply,
    Tool,
    ToolCall,
    ToolResult,
    Usage,
)

_VERTEX_PATH = re.compile(r"/anthropic/models/(?!count-tokens)([^/]+):(?:streamR|r)awPredict$")
# The key in a delta, and the key in the block that it adds to.
_DELTA_KEYS = {"text": "text", "thinking": "thinking", "partial_json": "input"}
# The kinds of `usage.iterations` whose tokens the reply's own counts leave out.
_UNCOUNTED_ITERATIONS = ("advisor_message", "compaction")


def recognises(request: ApiRequest) -> bool:
    if not isinstance(request.body.get("messages"), list):
        return False
    if request.path.endswith("/messages"):
        return "model" in request.body or "max_tokens" in request.body
    return _VERTEX_PATH.search(request.path) is not None


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    body = request.body
    instructions = cache.one(_read_system, body.get("system"))
    system, messages = cache.conversation(_read_message, items(body, "messages"), instructions)
    on_vertex = _VERTEX_PATH.search(request.path)
    model = on_vertex[1] if on_vertex else string(body, "model")
    return Prompt(model, system, messages, cache.each(read_tool, items(body, "tools")))


def read_reply(events: list[Object]) -> Reply:
    message, usage = _message_and_usage(events)
    parts = _read_content([*items(message, "content"), *_streamed_blocks(events)])
    reply = Reply(
        id=string(message, "id"),
        model=string(message, "model"),
        usage=_read_usage(usage).or_none(),
        billing=_read_billing(usage, parts.hosted_calls),
        extra_usage=_read_extra_usage(usage),
    )
    return with_stated_cost(parts.in_reply(reply), usage)


def _message_and_usage(events: list[Object]) -> tuple[Object, Object]:
    """Read a stream's start and its counts. A plain answer is a stream of one event."""
    message: Object = {}
    usage: Object = {}
    for event in events:
        if event.get("type") == "message_start" or "content" in event:
            message = obj(event, "message") or event
            usage = dict(obj(message, "usage"))
        elif event.get("type") == "message_delta":
            # These counts are totals so far: they replace the earlier ones.
            usage |= {key: value for key, value in obj(event, "usage").items() if value is not None}
    return message, usage


def _streamed_blocks(events: list[Object]) -> list[Json]:
    blocks: dict[int | None, Object] = {}
    pieces: dict[int | None, dict[str, list[str]]] = {}
    for event in events:
        kind, index = text(event, "type"), count(event, "index")
        if kind == "content_block_start":
            blocks[index], pieces[index] = obj(event, "content_block"), {}
        elif kind == "content_block_delta" and index in blocks:
            for delta_key, key in _DELTA_KEYS.items():
                if piece := string(event, "delta", delta_key):
                    pieces[index].setdefault(key, [text(blocks[index], key)]).append(piece)
    return [with_pieces(block, pieces[index]) for index, block in blocks.items()]


def _read_system(value: Json) -> str:
    return _read_content(value).as_message("system").text


def read_tool(value: Json) -> Tool:
    name = first_string(value, ("name", "mcp_server_name", "type")) or ""
    return Tool(name, string(value, "description"), at(value, "input_schema"))


def _read_message(value: Json) -> Message:
    return _read_content(at(value, "content")).as_message(text(value, "role"))


def _read_content(value: Json) -> Parts:
    parts = Parts()
    for block in items(value):
        kind = text(block, "type")
        if kind == "tool_use":
            parts.calls.append(_read_call(block))
        elif kind == "tool_result":
            content = _read_content(at(block, "content"))
            failed = at(block, "is_error") is True
            parts.results.append(content.as_result(string(block, "tool_use_id"), None, failed))
        elif kind.endswith("_tool_use"):
            parts.hosted_calls.append(_read_call(block))
        elif kind.endswith("_tool_result"):
            parts.hosted_results.append(_read_hosted_result(block))
        elif kind == "thinking":
            parts.thoughts.append(text(block, "thinking"))
        elif kind == "search_result":
            parts.texts += _read_content(at(block, "content")).texts
        elif kind in ("image", "document"):
            source = first_string(at(block, "source"), ("url", "file_id", "data"))
            parts.attachments.append(Attachment("image" if kind == "image" else "file", source))
        else:
            parts.texts.append(text(block) or text(block, "text"))
    return parts


def _read_call(block: Json) -> ToolCall:
    return ToolCall(string(block, "id"), text(block, "name"), arguments(at(block, "input")))


def _read_hosted_result(block: Json) -> ToolResult:
    content = at(block, "content")
    failed = at(block, "is_error") is True or text(content, "type").endswith("_error")
    # A search result is mostly encrypted, so its address says the most.
    telling = ("text", "url", "error_code")
    lines = [first_string(part, telling) or as_text(part) for part in items(content)]
    return ToolResult(string(block, "tool_use_id"), None, "\n".join(lines), failed)


def _read_usage(raw: Json) -> Usage:
    reads = count(raw, "cache_read_input_tokens")
    writes = count(raw, "cache_creation_input_tokens")
    return Usage(
        input=add_counts(count(raw, "input_tokens"), reads, writes),
        output=count(raw, "output_tokens"),
        cached=reads,
        reasoning=count(raw, "output_tokens_details", "thinking_tokens"),
        cache_writes=writes,
        cache_writes_1h=count(raw, "cache_creation", "ephemeral_1h_input_tokens"),
    )


def _read_extra_usage(raw: Json) -> tuple[ExtraUsage, ...]:
    return tuple(
        ExtraUsage(string(iteration, "model"), _read_usage(iteration))
        for iteration in items(raw, "iterations")
        if text(iteration, "type") in _UNCOUNTED_ITERATIONS
    )


def _read_billing(raw: Json, hosted_calls: list[ToolCall]) -> Billing:
    names = [call.name for call in hosted_calls]
    stated_searches = count(raw, "server_tool_use", "web_search_requests")
    return billing(
        {"web_searches": first_known(stated_searches, names.count("web_search"))},
        # Code runs in a container that is charged by the hour.
        has_unknown_fee=any(name.endswith("code_execution") for name in names),
        service_tier=at(raw, "service_tier"),
        speed=at(raw, "speed"),
        inference_geo=at(raw, "inference_geo"),
    )


LAYOUT = Layout(
    top={"system": "system prompt", "messages": "history", "tools": "tools"},
    keys={
        "tool_use_id": "call ID",
        "input": "arguments",
        "thinking": "signed",
        "signature": "signature",
    },
    types={
        **dict.fromkeys(["text", "image", "document"], "message"),
        "tool_use": "tool call",
        "tool_result": "tool result",
        "*_tool_use": "hosted tool",
        "*_tool_result": "hosted tool",
    },
)
PROVIDER = Provider(
    "anthropic",
    recognises,
    read_prompt,
    read_reply,
    LAYOUT,
    write_reply=write_reply,
    result_form="blocks",
    lacks=("seed", "frequency_penalty", "presence_penalty"),
    model_in_path=(_VERTEX_PATH,),
    endpoint=re.compile(r"(/v1)?/messages$"),
    key_header="x-api-key",
)
