"""The telemetry of Vercel's `ai` SDK, which has attributes of its own before version 7."""

from ...providers.parts import Parts
from ...providers.shapes import arguments, as_text, at, items, string, text
from ...providers.step import Attachment, Message, Reply, ToolCall, ToolResult, Usage
from ...wire.jsontree import Json
from . import genai
from .model_call import ModelCall, read_tool
from .otlp import Span, parsed

_CALLS_A_MODEL = (".doGenerate", ".doStream")
_ANSWER = ("ai.response.text", "ai.response.object")


def recognises(span: Span) -> bool:
    return span.word("ai.operationId").endswith(_CALLS_A_MODEL)


def read(span: Span) -> ModelCall:
    call = ModelCall(span, span.word("ai.model.id") or None)
    call.parameters = genai.plain_parameters(span.attributes)
    messages = parsed(span.first("ai.prompt.messages"))
    if isinstance(messages, str):
        call.gap = "cut"
    call.messages = [_message(each, call) for each in items(messages)]
    if call.messages:
        call.tools = [read_tool(parsed(each)) for each in items(span.first("ai.prompt.tools"))]
    call.reply = Reply(
        id=span.word("ai.response.id") or None,
        model=span.word("ai.response.model") or None,
        message=_answer(span),
        usage=Usage(
            input=span.count("gen_ai.usage.input_tokens"),
            output=span.count("gen_ai.usage.output_tokens"),
            cached=span.count("ai.usage.cachedInputTokens"),
            reasoning=span.count("ai.usage.reasoningTokens"),
        ).or_none(),
        finish_reason=span.word("ai.response.finishReason").replace("-", "_") or None,
    )
    return call


def _message(raw: Json, call: ModelCall) -> Message:
    parts = Parts()
    if (whole := string(raw, "content")) is not None:
        parts.texts.append(whole)
    for part in items(raw, "content"):
        kind = text(part, "type")
        if kind == "text":
            parts.texts.append(text(part, "text"))
        elif kind == "reasoning":
            parts.thoughts.append(text(part, "text"))
        elif kind == "tool-call":
            parts.calls.append(_tool_call(part))
        elif kind == "tool-result":
            call_id, value = string(part, "toolCallId"), at(part, "output", "value")
            if text(part, "output", "type") in ("json", "text"):
                call.result_values[call_id] = value
            parts.results.append(ToolResult(call_id, string(part, "toolName"), as_text(value)))
        elif kind == "file":
            media = "image" if text(part, "mediaType").startswith("image") else "file"
            parts.attachments.append(Attachment(media, string(part, "data")))
    return parts.as_message(text(raw, "role"))


def _answer(span: Span) -> Message | None:
    calls = tuple(map(_tool_call, items(parsed(span.first("ai.response.toolCalls")))))
    if not calls and span.attributes.keys().isdisjoint(_ANSWER):
        return None
    thoughts = span.word("ai.response.reasoning")
    return Message("assistant", text=span.word(*_ANSWER), reasoning=thoughts, tool_calls=calls)


def _tool_call(part: Json) -> ToolCall:
    given = arguments(at(part, "input"))
    return ToolCall(string(part, "toolCallId"), text(part, "toolName"), given)
