"""Writes a reply as Anthropic's Messages does, whole or as a stream."""

from collections.abc import Iterator

from ..cassette.model import Response
from . import writing
from .provider import ApiRequest
from .shapes import Object, as_text, items, obj
from .step import Message, Reply, Usage

_EARLY_ENDINGS = {"length": "max_tokens", "filter": "refusal"}
_DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "signature": ("signature_delta", "signature"),
    "input": ("input_json_delta", "partial_json"),
}
"""For each key of a block that is streamed, the type of its delta and the key in that."""


def write_reply(reply: Reply, request: ApiRequest) -> Response:
    usual = "tool_use" if reply.message and reply.message.tool_calls else "end_turn"
    body: Object = {
        "id": reply.id or writing.made_up_id("msg_", reply),
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [*_blocks(reply)],
        "stop_reason": _EARLY_ENDINGS.get(reply.finish or "", usual),
        "stop_sequence": None,
        "usage": _usage(reply.usage or Usage()),
    }
    if not request.body.get("stream"):
        return writing.whole(body)
    return writing.stream(_events(body), named=True)


def _blocks(reply: Reply) -> Iterator[Object]:
    message = reply.message or Message("assistant")
    if message.reasoning:  # Clients send back only thinking that is signed.
        signature = writing.made_up_id("unsigned", reply)
        yield {"type": "thinking", "thinking": message.reasoning, "signature": signature}
    if message.text:
        yield {"type": "text", "text": message.text}
    for call in writing.calls_with_ids(reply, "toolu_"):
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}


def _usage(usage: Usage) -> Object:
    reads, writes = usage.cached or 0, usage.cache_writes or 0
    return {
        "input_tokens": max((usage.input or 0) - reads - writes, 0),
        "cache_read_input_tokens": reads,
        "cache_creation_input_tokens": writes,
        "output_tokens": usage.output or 0,
    }


def _events(body: Object) -> Iterator[Object]:
    usage = obj(body, "usage")
    begun: Object = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
    yield {"type": "message_start", "message": body | begun}
    for index, block in enumerate(map(obj, items(body, "content"))):
        streamed = [key for key in block if key in _DELTAS]
        blanks: Object = {key: {} if key == "input" else "" for key in streamed}
        yield {"type": "content_block_start", "index": index, "content_block": block | blanks}
        for key in streamed:
            kind, field = _DELTAS[key]
            delta: Object = {"type": kind, field: as_text(block[key])}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {key: body[key] for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}
