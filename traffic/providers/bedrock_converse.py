"""Amazon Bedrock's Converse API, whose shapes Amazon Nova uses for InvokeModel too."""

import re

from ..wire.jsontree import Json
from .billing import billing
from .layout import Layout
from .parts import MEDIA, Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import (
    Object,
    add_counts,
    arguments,
    as_text,
    at,
    count,
    first_known,
    items,
    latest,
    obj,
    string,
    text,
)
from .step import Attachment, Message, Prompt, Reply, Tool, ToolCall, Usage

_PATH = re.compile(r"/model/(.+)/converse(?:-stream)?$")


def recognises(request: ApiRequest) -> bool:
    return request.http.method == "POST" and _PATH.search(request.path) is not None


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    body = request.body
    instructions = cache.one(_read_system, body.get("system"))
    system, messages = cache.conversation(_read_message, items(body, "messages"), instructions)
    entries = cache.each(_read_tool, items(body, "toolConfig", "tools"))
    tools = tuple(tool for tool in entries if tool.name)  # A cache point stands among them.
    path = _PATH.search(request.path)
    return Prompt(path[1] if path else None, system, messages, tools)


def read_reply(events: list[Object]) -> Reply:
    parts = _read_content(latest(events, "output", "message", "content"))
    _add_stream(events, parts)
    # A stream has under `metadata` what a plain answer has at the top.
    summaries = [obj(event, "metadata") or event for event in events]
    usage = read_usage(latest(events, "usage") or latest(summaries, "usage"))
    charged = billing(
        {},
        has_unknown_fee=bool(parts.hosted_calls),
        service_tier=latest(summaries, "serviceTier", "type"),
        latency=latest(summaries, "performanceConfig", "latency"),
    )
    return parts.in_reply(Reply(usage=usage, billing=charged))


def _add_stream(events: list[Object], parts: Parts) -> None:
    uses: dict[int | None, Object] = {}
    pieces: dict[int | None, list[str]] = {}
    for event in events:
        start, change = obj(event, "contentBlockStart"), obj(event, "contentBlockDelta")
        index = count(start or change, "contentBlockIndex")
        if use := obj(start, "start", "toolUse"):
            uses[index], pieces[index] = use, []
        parts.texts.append(text(change, "delta", "text"))
        parts.thoughts.append(text(change, "delta", "reasoningContent", "text"))
        if index in uses:
            pieces[index].append(text(change, "delta", "toolUse", "input"))
    for index, use in uses.items():
        _add_call({**use, "input": "".join(pieces[index])}, parts)


def _read_system(value: Json) -> str:
    return _read_content(value).as_message("system").text


def _read_tool(value: Json) -> Tool:
    spec = obj(value, "toolSpec") or obj(value, "systemTool")
    return Tool(text(spec, "name"), string(spec, "description"), at(spec, "inputSchema", "json"))


def _read_message(value: Json) -> Message:
    return _read_content(at(value, "content")).as_message(text(value, "role"))


def _read_content(value: Json) -> Parts:
    parts = Parts()
    for block in map(obj, items(value)):
        parts.texts.append(text(block, "text") or text(block, "guardContent", "text", "text"))
        for cited in items(block, "citationsContent", "content"):
            parts.texts.append(text(cited, "text"))
        parts.thoughts.append(text(block, "reasoningContent", "reasoningText", "text"))
        if "json" in block:
            parts.texts.append(as_text(block["json"]))
        if use := obj(block, "toolUse"):
            _add_call(use, parts)
        if result := obj(block, "toolResult"):
            _add_result(result, parts)
        for key, kind in MEDIA.items():
            if source := obj(block, key, "source"):
                where = string(source, "s3Location", "uri") or string(source, "bytes")
                parts.attachments.append(Attachment(kind, where))
    return parts


def _add_call(use: Object, parts: Parts) -> None:
    call = ToolCall(string(use, "toolUseId"), text(use, "name"), arguments(use.get("input")))
    calls = parts.hosted_calls if use.get("type") == "server_tool_use" else parts.calls
    calls.append(call)


def _add_result(raw: Object, parts: Parts) -> None:
    content = _read_content(raw.get("content"))
    result = content.as_result(string(raw, "toolUseId"), None, raw.get("status") == "error")
    # Only the result of a hosted tool has a type.
    results = parts.hosted_results if raw.get("type") else parts.results
    results.append(result)


def read_usage(raw: Json) -> Usage | None:
    reads, writes = _count(raw, "cacheReadInput"), _count(raw, "cacheWriteInput")
    kept_for_an_hour = [
        count(detail, "inputTokens")
        for detail in items(raw, "cacheDetails")
        if at(detail, "ttl") == "1h"
    ]
    return Usage(
        input=add_counts(_count(raw, "input"), reads, writes),
        output=_count(raw, "output"),
        cached=reads,
        cache_writes=writes,
        cache_writes_1h=first_known(*kept_for_an_hour),
    ).or_none()


def _count(raw: Json, name: str) -> int | None:
    """Read a count of tokens. InvokeModel and Nova end its name in another way."""
    return first_known(count(raw, f"{name}Tokens"), count(raw, f"{name}TokenCount"))


LAYOUT = Layout(
    top={"toolConfig": "tools", "toolConfig.tools": "tools"},
    keys={
        "toolUse": "tool call",
        "toolResult": "tool result",
        "toolUseId": "call ID",
        "reasoningContent": "signed",
    },
)
PROVIDER = Provider(
    "bedrock-converse",
    recognises,
    read_prompt,
    read_reply,
    LAYOUT,
    model_in_path=(_PATH,),
    endpoint=_PATH,
)
