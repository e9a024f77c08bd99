"""Ollama's own chat and generate endpoints."""

import re

from ..wire.jsontree import Json
from . import openai_chat
from .parts import Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import Object, arguments, at, count, items, latest, string, text
from .step import Attachment, Message, Prompt, Reply, ToolCall, Usage


def recognises(request: ApiRequest) -> bool:
    return request.path.endswith(("/api/chat", "/api/generate")) and "model" in request.body


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    body = request.body
    instructions = text(body, "system")
    system, messages = cache.conversation(_read_message, items(body, "messages"), instructions)
    if asked := string(body, "prompt"):
        messages += (Message("user", asked, attachments=tuple(_read_images(body))),)
    tools = cache.each(openai_chat.read_tool, items(body, "tools"))
    return Prompt(string(body, "model"), system, messages, tools)


def read_reply(events: list[Object]) -> Reply:
    parts = Parts()
    for event in events:
        _add_message(event.get("message") or event, parts)
    last = events[-1] if events else None
    usage = Usage(count(last, "prompt_eval_count"), count(last, "eval_count"))
    return parts.in_reply(Reply(model=string(latest(events, "model")), usage=usage.or_none()))


def _read_message(value: Json) -> Message:
    parts = Parts()
    _add_message(value, parts)
    role = text(value, "role")
    if role != "tool":
        return parts.as_message(role)
    name = string(value, "tool_name") or string(value, "name")
    return Message("tool", tool_results=(parts.as_result(string(value, "tool_call_id"), name),))


def _add_message(value: Json, parts: Parts) -> None:
    parts.texts.append(text(value, "content") or text(value, "response"))
    parts.thoughts.append(text(value, "thinking"))
    parts.attachments += _read_images(value)
    for call in items(value, "tool_calls"):
        given = arguments(at(call, "function", "arguments"))
        parts.calls.append(ToolCall(string(call, "id"), text(call, "function", "name"), given))


def _read_images(value: Json) -> list[Attachment]:
    return [Attachment("image", string(image)) for image in items(value, "images")]


PROVIDER = Provider(
    "ollama", recognises, read_prompt, read_reply, endpoint=re.compile(r"/api/\w+$")
)
