"""OpenTelemetry's GenAI conventions: today's attributes, and the events and lists before them."""

from dataclasses import replace

from ...providers import openai_chat
from ...providers.decode import layout_of
from ...providers.parameters import PLAIN_PARAMETERS, in_common_words
from ...providers.parts import MEDIA, Parts
from ...providers.shapes import (
    Object,
    arguments,
    as_text,
    at,
    first_string,
    items,
    obj,
    string,
    text,
)
from ...providers.step import Attachment, Message, Reply, Tool, ToolCall, ToolResult, Usage
from ...wire.jsontree import Json
from .model_call import ModelCall, read_tool
from .otlp import Span, indexed, parsed

_OPERATIONS = ("chat", "generate_content")
_REQUEST = "gen_ai.request."
_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
_INSTRUCTIONS, _TOOLS = "gen_ai.system_instructions", "gen_ai.tool.definitions"
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
_ROLE_OF_EVENT = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}


def recognises(span: Span) -> bool:
    operation = span.word("gen_ai.operation.name", "llm.request.type")
    return operation in _OPERATIONS if operation else _OUTPUT in span.attributes


def read(span: Span) -> ModelCall:
    attributes = span.attributes
    for event in span.events:
        if event.name == _DETAILS_EVENT:
            attributes = event.attributes | attributes
    call = ModelCall(span, span.word("gen_ai.request.model") or None, tools=_tools(attributes))
    call.parameters = plain_parameters(attributes)
    for part in items(parsed(attributes.get(_INSTRUCTIONS))):
        call.instructions.append(text(part) or text(part, "content"))
    if _INPUT in attributes or _OUTPUT in attributes:
        call.messages = _messages(attributes.get(_INPUT), call)
        answers = _messages(attributes.get(_OUTPUT), call, is_reply=True)
        finish = text(next(iter(items(parsed(attributes.get(_OUTPUT)))), None), "finish_reason")
    else:
        call.messages, answers, finish = _in_older_forms(span)
    finishes = items(span.first("gen_ai.response.finish_reasons"))
    call.reply = Reply(
        id=span.word("gen_ai.response.id") or None,
        model=span.word("gen_ai.response.model") or None,
        message=answers[0] if answers else None,
        usage=_usage(span),
        finish_reason=finish or next(map(string, finishes), None),
    )
    if span.has_dropped_attributes and _INPUT not in attributes:
        call.gap = "dropped"
    elif call.messages and not (answers or call.gap or span.exception()):
        call.gap = "unanswered"  # One switch governs both sides.
    return call


def plain_parameters(attributes: Object) -> Object:
    asked = {k.removeprefix(_REQUEST): v for k, v in attributes.items() if k.startswith(_REQUEST)}
    parameters = in_common_words(layout_of(), asked)
    return {name: parameters[name] for name in PLAIN_PARAMETERS if name in parameters}


def _tools(attributes: Object) -> list[Tool] | None:
    if isinstance(definitions := parsed(attributes.get(_TOOLS)), list):
        return [read_tool(parsed(each)) for each in definitions]
    if older := indexed(attributes, "llm.request.functions"):
        return [read_tool({key: parsed(value) for key, value in each.items()}) for each in older]
    # pydantic-ai always writes this, and leaves the definitions out only if there are none.
    return [] if "model_request_parameters" in attributes and _TOOLS not in attributes else None


def _messages(attribute: Json, call: ModelCall, *, is_reply: bool = False) -> list[Message]:
    listed = parsed(attribute)
    if isinstance(listed, str):
        call.gap = "cut"
        return []
    messages: list[Message] = []
    for raw in items(listed):
        role, parts = text(raw, "role"), Parts()
        if at(raw, "parts") is None:  # Some write the provider's own messages here.
            messages.append(openai_chat.read_message(raw))
            continue
        for part in items(raw, "parts"):
            _add_part(part, parts, call)
        if role in ("system", "developer"):
            messages += [Message("system", piece) for piece in parts.texts]
        elif is_reply:
            messages.append(parts.as_message("assistant", separator=""))
        else:
            messages.append(parts.as_message(role))
    return messages


def _add_part(part: Json, parts: Parts, call: ModelCall) -> None:
    kind, fields = text(part, "type"), obj(part)
    if at(part, "builtin"):  # pydantic-ai's mark for a tool that the provider ran.
        return
    if kind in ("text", "refusal"):
        if not fields.keys() & {"content", "text"}:
            call.gap = "hidden"
        parts.texts.append(first_string(part, ("content", "text")) or "")
    elif kind in ("reasoning", "thinking"):
        parts.thoughts.append(text(part, "content"))
    elif kind == "tool_call":
        given = arguments(at(part, "arguments"))
        parts.calls.append(ToolCall(string(part, "id"), text(part, "name"), given))
    elif kind == "tool_call_response":
        name, value = string(part, "id"), fields.get("response", fields.get("result"))
        if not fields.keys() & {"response", "result"}:
            call.gap = "hidden"
        result = _result(name, string(part, "name"), value)
        if "result" in fields or (result.text and result.text == as_text(value) != value):
            call.result_values[name] = value
        parts.results.append(result)
    elif kind in ("blob", "uri", "file", "binary") or kind.endswith("-url"):
        words = (text(part, "modality"), kind, text(part, "mime_type"), text(part, "media_type"))
        media = next((MEDIA[m] for word in words for m in MEDIA if word.startswith(m)), "file")
        source = first_string(part, ("uri", "url", "file_id", "content"))
        parts.attachments.append(Attachment(media, source))


def _result(call_id: str | None, name: str | None, value: Json) -> ToolResult:
    is_blocks = isinstance(value, list) and all(at(each, "type") == "text" for each in value)
    if value and is_blocks:
        texts = (first_string(each, ("text", "content")) or "" for each in items(value))
        return ToolResult(call_id, name, "\n".join(texts))
    return ToolResult(call_id, name, "" if value is None else as_text(value))


def _in_older_forms(span: Span) -> tuple[list[Message], list[Message], str]:
    """Return the messages, the replies and the finish reason, from events or from numbered keys."""
    sent = [_unflattened(each) for each in span.indexed("gen_ai.prompt")]
    answers = [_unflattened(each) for each in span.indexed("gen_ai.completion")]
    for event in span.events:
        holder = event.body or event.attributes.get("gen_ai.event.content") or event.attributes
        body = obj(parsed(holder))
        if role := _ROLE_OF_EVENT.get(event.name):
            if role == "user" and at(body, "content") is None:
                return [], [], ""  # With the content turned off, the events come all the same.
            sent.append({"role": role, "tool_call_id": body.get("id")} | body)
        elif event.name == "gen_ai.choice":
            answers.append({"finish_reason": body.get("finish_reason")} | obj(body, "message"))
    replies = [replace(openai_chat.read_message(each), role="assistant") for each in answers]
    finish = text(answers[0], "finish_reason") if answers else ""
    return [openai_chat.read_message(each) for each in sent], replies, finish


def _unflattened(message: Object) -> Object:
    """Put one of OpenLLMetry's numbered messages in the layout of OpenAI's chat."""
    calls: Json = [{"id": at(e, "id"), "function": e} for e in indexed(message, "tool_calls")]
    content = parsed(message.get("content"))
    is_parts = isinstance(content, list) and all(string(each, "type") for each in content)
    return message | {"tool_calls": calls} | ({"content": content} if content and is_parts else {})


def _usage(span: Span) -> Usage | None:
    def tokens(*names: str) -> int | None:
        return span.count(*(f"gen_ai.usage.{name}" for name in names))

    return Usage(
        input=tokens("input_tokens", "prompt_tokens"),
        output=tokens("output_tokens", "completion_tokens"),
        cached=tokens(
            "cache_read.input_tokens", "cache_read_input_tokens", "details.cache_read_tokens"
        ),
        reasoning=tokens("reasoning.output_tokens", "reasoning_tokens", "details.reasoning_tokens"),
        cache_writes=tokens(
            "cache_creation.input_tokens",
            "cache_write.input_tokens",
            "cache_creation_input_tokens",
            "details.cache_write_tokens",
        ),
    ).or_none()
