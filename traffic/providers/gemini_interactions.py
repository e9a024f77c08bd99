"""Gemini's Interactions API.

It has had two layouts. The newer has `steps`, each with a type. The older has turns with a role,
and `outputs`. Both are trees of typed items, so one function reads them.
"""

import re

from ..cassette.model import header
from ..wire.jsontree import Json
from . import gemini, openai_chat
from .billing import billing, tokens_by_modality
from .layout import Layout
from .parts import MEDIA, Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import (
    Object,
    add_counts,
    arguments,
    at,
    count,
    error_in,
    first_string,
    items,
    obj,
    string,
    text,
)
from .step import Attachment, Billing, Finish, Message, Prompt, Reply, ToolCall, ToolResult, Usage

_STORED = re.compile(r"/interactions/[^/]+(/cancel)?$")
_ROLES = {"model_output": "model", "thought": "model", "system_input": "system"}
_FINISH_BY_STATUS: dict[str, Finish] = {
    "completed": "stop",
    "requires_action": "stop",
    "incomplete": "length",
    "budget_exceeded": "length",
    "requires_continuation": "length",
    "queued": "unfinished",
    "in_progress": "unfinished",
    "cancelled": "unfinished",
}


def recognises(request: ApiRequest) -> bool:
    if request.path.endswith("/interactions"):
        body = request.body
        return "input" in body and ("model" in body or "agent" in body)
    return _operation(request) is not None


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    body = request.body
    instructions = text(body, "system_instruction")
    system, messages = cache.conversation(_read_message, items(body, "input"), instructions)
    return Prompt(
        model=string(body, "model") or string(body, "agent"),
        system=system,
        messages=messages,
        tools=cache.each(openai_chat.read_tool, items(body, "tools")),
        previous_response_id=string(body, "previous_interaction_id"),
        operation=_operation(request),
    )


def read_reply(events: list[Object]) -> Reply:
    interaction: Object = {}
    for event in events:
        interaction |= obj(event, "interaction") if "event_type" in event else event
    steps = items(interaction, "steps") or items(interaction, "outputs") or _streamed_steps(events)
    steps = _after_the_input(steps)
    parts = Parts()
    for step in steps:
        _add_item(step, parts)
    status = string(interaction, "status")
    errors = [string(error, "message") for error in items(interaction, "errors")]
    errors += map(error_in, steps)
    reply = Reply(
        id=string(interaction, "id"),
        model=string(interaction, "model"),
        usage=_read_usage(at(interaction, "usage")),
        error=next(filter(None, errors), None),
        finish=_FINISH_BY_STATUS.get(status or ""),
        finish_reason=status,
        billing=_read_billing(interaction, parts.hosted_calls),
    )
    return parts.in_reply(reply)


def _operation(request: ApiRequest) -> str | None:
    # Other services have interactions too.
    is_google = "googleapis.com/" in request.path or "/v1beta" in request.path
    if is_google or header(request.http.headers, "x-goog-api-key"):
        return request.operation(_STORED)
    return None


def _after_the_input(steps: list[Json]) -> list[Json]:
    """Drop what the client sent, which a stored interaction repeats before the model's steps."""
    for index in reversed(range(len(steps))):
        if text(steps[index], "type") in ("user_input", "function_result"):
            return steps[index + 1 :]
    return steps


def _read_message(item: Json) -> Message:
    parts = Parts()
    _add_item(item, parts)
    kind = text(item, "type")
    if kind.endswith(("_call", "_result")):
        return parts.as_message("model")  # A result alone makes it a tool's message.
    return parts.as_message(string(item, "role") or _ROLES.get(kind, "user"))


def _add_item(item: Json, parts: Parts) -> None:
    kind = text(item, "type")
    if kind == "function_call":
        parts.calls.append(_read_call(item))
    elif kind == "function_result":
        parts.results.append(_read_result(item))
    elif kind.endswith("_call"):
        parts.hosted_calls.append(_read_call(item))
    elif kind.endswith("_result"):
        parts.hosted_results.append(_read_result(item))
    elif kind == "thought":
        parts.thoughts += [text(each, "text") for each in items(item, "summary")]
    elif kind in MEDIA:
        source = first_string(item, ("uri", "data"))
        parts.attachments.append(Attachment(MEDIA[kind], source))
    else:
        parts.texts.append(text(item) or text(item, "text"))
        for child in items(item, "content"):
            _add_item(child, parts)


def _read_call(item: Json) -> ToolCall:
    name = string(item, "name") or text(item, "type").removesuffix("_call")
    return ToolCall(string(item, "id"), name, arguments(at(item, "arguments")))


def _read_result(item: Json) -> ToolResult:
    output = openai_chat.read_tool_output(at(item, "result"))
    failed = at(item, "is_error") is True
    return output.as_result(string(item, "call_id"), string(item, "name"), failed)


def _streamed_steps(events: list[Object]) -> list[Json]:
    starts: dict[int | None, Object] = {}
    deltas: dict[int | None, list[Object]] = {}
    for event in events:
        kind, index = text(event, "event_type"), count(event, "index")
        if kind in ("step.start", "content.start"):
            starts[index] = obj(event, "step") or obj(event, "content")
        elif kind in ("step.delta", "content.delta"):
            starts.setdefault(index, {})
            deltas.setdefault(index, []).append(obj(event, "delta"))
    return [_with_deltas(start, deltas.get(index, [])) for index, start in starts.items()]


def _with_deltas(start: Object, deltas: list[Object]) -> Object:
    step = dict(start)
    content, summary = list(items(start, "content")), list(items(start, "summary"))
    argument_pieces: list[str] = []
    for delta in deltas:
        kind = text(delta, "type")
        if kind == "arguments_delta":
            argument_pieces.append(text(delta, "arguments"))
        elif kind == "thought_summary":
            summary.append(delta.get("content"))
        elif kind.endswith(("_call", "_result")):
            step |= delta
        else:
            content.append(delta)
    if any(argument_pieces):
        step["arguments"] = "".join(argument_pieces)
    if text(step, "type") in MEDIA and content:
        step["type"] = "model_output"  # The attachment itself is in the delta.
    step["content"], step["summary"] = content, summary
    return step


def _read_usage(raw: Json) -> Usage | None:
    input = count(raw, "total_input_tokens")
    if input is None:
        return None
    thoughts = count(raw, "total_thought_tokens")
    return Usage(
        input=add_counts(input, count(raw, "total_tool_use_tokens")),
        output=add_counts(count(raw, "total_output_tokens"), thoughts),
        cached=count(raw, "total_cached_tokens"),
        reasoning=thoughts,
    )


def _read_billing(interaction: Object, hosted_calls: list[ToolCall]) -> Billing:
    raw = at(interaction, "usage")
    searches = gemini.paid_searches(string(interaction, "model"), hosted_calls)
    units = tokens_by_modality("input_{}_tokens", items(raw, "input_tokens_by_modality"))
    units |= tokens_by_modality("output_{}_tokens", items(raw, "output_tokens_by_modality"))
    units |= tokens_by_modality("cache_{}_read_tokens", items(raw, "cached_tokens_by_modality"))
    units["web_searches"] = searches
    has_other_fee = any(call.name in ("google_maps", "retrieval") for call in hosted_calls)
    return billing(
        units,
        has_unknown_fee=searches is None or has_other_fee,
        service_tier=at(interaction, "service_tier"),
    )


LAYOUT = Layout(
    top={"previous_interaction_id": "earlier reply"},
    types={
        "system_input": "system prompt",
        "user_input": "message",
        "function_result": "tool result",
        "*_call": "hosted tool",
        "*_result": "hosted tool",
    },
)
PROVIDER = Provider(
    "gemini-interactions",
    recognises,
    read_prompt,
    read_reply,
    LAYOUT,
    endpoint=re.compile(r"/v1\w*/interactions.*"),
    key_header="x-goog-api-key",
)
