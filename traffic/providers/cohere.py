"""Cohere's chat. Version 2 is close to OpenAI's; version 1 is also what Bedrock speaks for it."""

import re
from dataclasses import replace

from ..wire.jsontree import Json
from . import openai_chat
from .layout import Layout
from .parts import Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import Object, arguments, at, count, error_in, items, latest, obj, string, text
from .step import Billing, Message, Prompt, Reply, Tool, ToolCall, Usage

_V1_KEYS = ("model", "chat_history", "preamble", "connectors", "tool_results")


def recognises(request: ApiRequest) -> bool:
    body = request.body
    if request.path.endswith("/v2/chat"):
        return "model" in body and isinstance(body.get("messages"), list)
    if request.path.endswith("/v1/chat") and isinstance(body.get("message"), str):
        # Only `message` is required, and any chat service might take that.
        return "cohere" in request.path or any(key in body for key in _V1_KEYS)
    return False


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    if request.path.endswith("/v2/chat"):
        return openai_chat.read_prompt(request, cache)
    return read_v1_prompt(request.body, cache)


def read_reply(events: list[Object]) -> Reply:
    for event in events:
        if "type" in event or isinstance(event.get("message"), dict):
            return _read_v2_reply(events)
    return _read_v1_reply(events)


def read_v1_prompt(body: Object, cache: DecodeCache) -> Prompt:
    history = items(body, "chat_history")
    system, messages = cache.conversation(_read_v1_turn, history, text(body, "preamble"))
    if asked := string(body, "message"):
        messages += (cache.one(openai_chat.read_message, asked),)
    if results := items(body, "tool_results"):
        messages += (cache.one(_read_v1_results, results),)
    tools = cache.each(_read_v1_tool, items(body, "tools"))
    return Prompt(string(body, "model"), system, messages, tools)


def read_v1_calls(value: Json) -> list[ToolCall]:
    return [
        ToolCall(None, text(call, "name"), arguments(at(call, "parameters")))
        for call in items(value, "tool_calls")
    ]


def _read_v1_turn(value: Json) -> Message:
    if results := items(value, "tool_results"):
        return _read_v1_results(results)
    parts = Parts([text(value, "message")], calls=read_v1_calls(value))
    return parts.as_message(text(value, "role"))


def _read_v1_results(value: Json) -> Message:
    parts = Parts()
    for result in items(value):
        output = openai_chat.read_tool_output(at(result, "outputs"))
        parts.results.append(output.as_result(None, string(result, "call", "name")))
    return parts.as_message("tool")


def _read_v1_tool(value: Json) -> Tool:
    parameters = at(value, "parameter_definitions")
    return Tool(text(value, "name"), string(value, "description"), parameters)


def _read_v1_reply(events: list[Object]) -> Reply:
    # A stream that is not cut off ends with the whole response.
    if whole := obj(latest(events, "response")):
        events = [whole]
    parts = Parts()
    for event in events:
        if text(event, "event_type") != "tool-calls-generation":  # That one repeats the text.
            parts.texts.append(text(event, "text"))
        parts.calls += read_v1_calls(event)
        for search in items(event, "search_results"):
            given = {"query": at(search, "search_query", "text")}
            parts.hosted_calls.append(ToolCall(None, text(search, "connector", "id"), given))
    reply_id = string(latest(events, "response_id")) or string(latest(events, "generation_id"))
    reply = parts.in_reply(Reply(reply_id))
    if any(event.get("is_finished") is False for event in events):
        reply = replace(reply, finish=None if latest(events, "finish_reason") else "unfinished")
    return _with_usage(reply, latest(events, "meta"))


def _read_v2_reply(events: list[Object]) -> Reply:
    parts, calls = Parts(), openai_chat.StreamedCalls()
    # A plain answer has the same keys as the `delta` of a stream's event.
    changes = [obj(event, "delta") or event for event in events]
    for event, change in zip(events, changes, strict=True):
        message = obj(change, "message")
        parts.thoughts.append(text(message, "tool_plan"))
        for content in items(message, "content"):
            parts.texts.append(text(content, "text"))
            parts.thoughts.append(text(content, "thinking"))
        for call in items(message, "tool_calls"):
            if change is event:
                calls.add_whole(call)
            else:
                calls.add_piece(obj(call) | {"index": event.get("index")})
    parts.calls = calls.finish()
    reply = Reply(
        id=string(latest(events, "id")),
        error=error_in(changes[-1]),
        finish_reason=string(latest(changes, "finish_reason")),
    )
    return _with_usage(parts.in_reply(reply), latest(changes, "usage"))


def _with_usage(reply: Reply, raw: Json) -> Reply:
    """Add the tokens that the model worked on. Fewer are charged for: Cohere's own are free."""
    billed = obj(raw, "billed_units")
    tokens = obj(raw, "tokens") or billed
    usage = Usage(
        input=count(tokens, "input_tokens"),
        output=count(tokens, "output_tokens"),
        cached=count(raw, "cached_tokens"),
    )
    units: dict[str, float] = {"cache_read_tokens": 0}
    for name in ("input_tokens", "output_tokens"):
        if (number := count(billed, name)) is not None:
            units[name] = number
    billing = Billing(units, has_unknown_fee=bool(count(billed, "search_units")))
    return replace(reply, usage=usage.or_none(), billing=billing)


LAYOUT = Layout(
    top={
        "preamble": "system prompt",
        "chat_history": "history",
        "message": "message",
        "tool_results": "tool result",
    },
    keys={
        "tool_results.call": "tool call",
        "tool_results.outputs": "tool result",
        "tool_calls.parameters": "arguments",
        "call.parameters": "arguments",
    },
)
PROVIDER = Provider(
    "cohere", recognises, read_prompt, read_reply, LAYOUT, endpoint=re.compile(r"/v\d/chat$")
)
