"""Writes a reply as OpenAI's Chat Completions does, whole or as a stream."""

from collections.abc import Iterable
from dataclasses import replace

from ..cassette.model import Response
from ..wire.jsontree import Json
from . import writing
from .provider import ApiRequest
from .shapes import Object, as_text, at, items, obj
from .step import Message, Reply, ToolCall, Usage

_EARLY_ENDINGS = {"length": "length", "filter": "content_filter"}


def write_reply(reply: Reply, request: ApiRequest) -> Response:
    calls = tuple(writing.calls_with_ids(reply, "call_"))
    message = replace(reply.message or Message("assistant"), tool_calls=calls)
    usage = reply.usage or Usage()
    usage = replace(usage, input=usage.input or 0, output=usage.output or 0)
    name = reply.id or writing.made_up_id("chatcmpl-", reply)
    # Some clients take a time of 0 for none.
    body = completion(replace(reply, id=name, message=message, usage=usage)) | {"created": 1}
    if not request.body.get("stream"):
        return writing.whole(body)
    wants_usage = bool(at(request.body, "stream_options", "include_usage"))
    return writing.stream(_chunks(body, wants_usage=wants_usage), end=b"data: [DONE]\n\n")


def completion(reply: Reply) -> Object:
    """Write what is known of a reply, and nothing else."""
    message = reply.message or Message("assistant")
    written: Object = {"role": "assistant", "content": message.text or None}
    if message.reasoning:
        written["reasoning_content"] = message.reasoning
    if message.tool_calls:
        written["tool_calls"] = [write_call(call) for call in message.tool_calls]
    usual = "tool_calls" if message.tool_calls else "stop"
    finish = _EARLY_ENDINGS.get(reply.finish or "", usual)
    return writing.without_unknown(
        {
            "id": reply.id,
            "object": "chat.completion",
            "model": reply.model,
            "choices": [{"index": 0, "message": written, "finish_reason": finish}],
            "usage": _usage(reply.usage) if reply.usage else None,
        }
    )


def write_call(call: ToolCall) -> Object:
    function: Json = {"name": call.name, "arguments": as_text(call.arguments)}
    return writing.without_unknown({"id": call.id, "type": "function", "function": function})


def _usage(usage: Usage) -> Object:
    cache = {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_writes}
    thinking = {"reasoning_tokens": usage.reasoning}
    is_known = usage.input is not None and usage.output is not None
    return writing.without_unknown(
        {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": (usage.input or 0) + (usage.output or 0) if is_known else None,
            "prompt_tokens_details": writing.without_unknown({**cache}) or None,
            "completion_tokens_details": writing.without_unknown({**thinking}) or None,
        }
    )


def _chunks(body: Object, *, wants_usage: bool) -> Iterable[Object]:
    head = {key: body.get(key) for key in ("id", "created", "model")}
    head["object"] = "chat.completion.chunk"
    (choice,) = items(body, "choices")
    words = {key: value for key, value in obj(choice, "message").items() if key != "tool_calls"}

    def chunk(delta: Object, finish: Json = None) -> Object:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk(words)
    for index, call in enumerate(items(choice, "message", "tool_calls")):
        yield chunk({"tool_calls": [{"index": index, **obj(call)}]})
    yield chunk({}, at(choice, "finish_reason"))
    if wants_usage:
        yield head | {"choices": [], "usage": body["usage"]}
