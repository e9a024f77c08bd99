"""Writes a reply as OpenAI's Responses does, whole or as a stream."""

from collections.abc import Iterator

from ..cassette.model import Response
from ..wire.jsontree import Json
from . import writing
from .provider import ApiRequest
from .shapes import Object, as_text, at, items, obj
from .step import Message, Reply, Usage

_EARLY_ENDINGS = {"length": "max_output_tokens", "filter": "content_filter"}
_REPEATED: Object = {
    "instructions": None,
    "previous_response_id": None,
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
}
"""What a response repeats of its request, with the defaults."""


def write_reply(reply: Reply, request: ApiRequest) -> Response:
    ending = _EARLY_ENDINGS.get(reply.finish or "")
    body: Object = {
        "id": reply.id or writing.made_up_id("resp_", reply),
        "object": "response",
        "created_at": 1,
        "model": reply.model,
        "status": "incomplete" if ending else "completed",
        "error": None,
        "incomplete_details": {"reason": ending} if ending else None,
        "output": [*_output(reply)],
        "usage": _usage(reply.usage or Usage()),
    }
    body |= {key: request.body.get(key, default) for key, default in _REPEATED.items()}
    if not request.body.get("stream"):
        return writing.whole(body)
    numbered = (event | {"sequence_number": n} for n, event in enumerate(_events(body)))
    return writing.stream(numbered, named=True)


def _output(reply: Reply) -> Iterator[Object]:
    message = reply.message or Message("assistant")
    if message.reasoning:
        summary: Json = [{"type": "summary_text", "text": message.reasoning}]
        yield {"type": "reasoning", "id": writing.made_up_id("rs_", reply), "summary": summary}
    if message.text:
        yield {
            "type": "message",
            "id": writing.made_up_id("msg_", reply),
            "status": "completed",
            "role": "assistant",
            "content": [{"type": "output_text", "text": message.text, "annotations": []}],
        }
    for number, call in enumerate(writing.calls_with_ids(reply, "call_")):
        yield {
            "type": "function_call",
            "id": writing.made_up_id("fc_", reply, number),
            "status": "completed",
            "call_id": call.id,
            "name": call.name,
            "arguments": as_text(call.arguments),
        }


def _usage(usage: Usage) -> Object:
    return {
        "input_tokens": usage.input or 0,
        "input_tokens_details": {
            "cached_tokens": usage.cached or 0,
            "cache_write_tokens": usage.cache_writes or 0,
        },
        "output_tokens": usage.output or 0,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning or 0},
        "total_tokens": (usage.input or 0) + (usage.output or 0),
    }


def _events(body: Object) -> Iterator[Object]:
    begun: Object = {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": body | begun}
    yield {"type": "response.in_progress", "response": body | begun}
    for index, item in enumerate(map(obj, items(body, "output"))):
        blanks: Object = {"status": "in_progress", "summary": [], "content": [], "arguments": ""}
        empty = {key: blanks.get(key, value) for key, value in item.items()}
        yield {"type": "response.output_item.added", "output_index": index, "item": empty}
        for kind, fields in _filling(item):
            place: Object = {"item_id": item["id"], "output_index": index}
            yield {"type": f"response.{kind}", **place, **fields}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def _filling(item: Object) -> Iterator[tuple[str, Object]]:
    """Yield the type and the fields of each event that fills in an item."""
    if "arguments" in item:
        yield "function_call_arguments.delta", {"delta": item["arguments"]}
        yield "function_call_arguments.done", {key: item[key] for key in ("name", "arguments")}
    for part in items(item, "content"):
        place: Object = {"content_index": 0}
        yield "content_part.added", {**place, "part": {**obj(part), "text": ""}}
        yield "output_text.delta", place | {"delta": at(part, "text"), "logprobs": []}
        yield "output_text.done", place | {"text": at(part, "text"), "logprobs": []}
        yield "content_part.done", place | {"part": part}
    for part in items(item, "summary"):
        place = {"summary_index": 0}
        yield "reasoning_summary_part.added", {**place, "part": {**obj(part), "text": ""}}
        yield "reasoning_summary_text.delta", place | {"delta": at(part, "text")}
        yield "reasoning_summary_text.done", place | {"text": at(part, "text")}
        yield "reasoning_summary_part.done", place | {"part": part}
