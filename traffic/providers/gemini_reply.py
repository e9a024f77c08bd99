"""Writes a reply as Gemini's generateContent does, whole or as a stream."""

from collections.abc import Iterator

from ..cassette.model import Response
from . import writing
from .provider import ApiRequest
from .shapes import Object
from .step import Message, Reply, Usage

_EARLY_ENDINGS = {"length": "MAX_TOKENS", "filter": "SAFETY"}


def write_reply(reply: Reply, request: ApiRequest) -> Response:
    candidate: Object = {
        "content": {"role": "model", "parts": [*_parts(reply.message or Message("assistant"))]},
        "finishReason": _EARLY_ENDINGS.get(reply.finish or "", "STOP"),
        "index": 0,
    }
    body: Object = {
        "candidates": [candidate],
        "usageMetadata": _usage(reply.usage or Usage()),
        "modelVersion": reply.model,
        "responseId": reply.id or writing.made_up_id("", reply),
    }
    if not request.path.endswith(":streamGenerateContent"):
        return writing.whole(body)
    return writing.stream([body]) if "alt=sse" in request.http.url else writing.whole([body])


def _parts(message: Message) -> Iterator[Object]:
    if message.reasoning:
        yield {"text": message.reasoning, "thought": True}
    if message.text or not message.tool_calls:
        yield {"text": message.text}
    for call in message.tool_calls:
        fields: Object = {"id": call.id, "name": call.name, "args": call.arguments}
        yield {"functionCall": writing.without_unknown(fields)}


def _usage(usage: Usage) -> Object:
    return writing.without_unknown(
        {
            "promptTokenCount": usage.input or 0,
            "candidatesTokenCount": max((usage.output or 0) - (usage.reasoning or 0), 0),
            "thoughtsTokenCount": usage.reasoning,
            "cachedContentTokenCount": usage.cached,
            "totalTokenCount": (usage.input or 0) + (usage.output or 0),
        }
    )
