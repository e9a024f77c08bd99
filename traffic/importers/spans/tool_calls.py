"""Finds the calls of tools: in their own spans, or else in what the model asked and was told."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ...providers import spans
from ...providers.shapes import Object, at, obj, string, text
from ...providers.step import ToolCall, ToolResult
from ...wire.jsontree import Json
from .model_call import ModelCall
from .otlp import Span, parsed

_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments", "ai.toolCall.args", "input.value")
_RESULT = ("gen_ai.tool.call.result", "tool_response", "ai.toolCall.result", "output.value")
_CALL_ID = ("gen_ai.tool.call.id", "tool.id", "ai.toolCall.id")
_HIDDEN = "__REDACTED__"


@dataclass(frozen=True)
class Written:
    """A result as it was written down. If it reads as JSON, it may have been a text or a value."""

    text: str


@dataclass(eq=False)
class ToolRun:
    name: str
    arguments: Object
    result: Json | Written
    exception: tuple[str, str] | None
    span: Span
    """Its own, or else that of the model call which asked for it."""
    start: int | None
    end: int | None


@dataclass(eq=False)
class _Asked:
    call: ToolCall
    by: ModelCall
    result: ToolResult | None = None
    told_in: ModelCall | None = None


def is_tool(span: Span) -> bool:
    kind = span.word("openinference.span.kind").upper()
    operation = span.word("gen_ai.operation.name", "ai.operationId")
    return kind == "TOOL" or operation in ("execute_tool", "ai.toolCall")


def tool_runs(
    all_spans: list[Span], calls: list[ModelCall], conversation_of: Callable[[Span], str]
) -> Iterator[ToolRun]:
    """Yield each call of a tool whose arguments and result are known."""
    asked: dict[str, list[_Asked]] = {}
    for call in calls:
        earlier = asked.setdefault(conversation_of(call.span), [])
        _take_results(earlier, call)
        if call.reply.message and not call.gap:
            earlier += [_Asked(each, call) for each in call.reply.message.tool_calls]
    for span in filter(is_tool, all_spans):
        if span.parent and is_tool(span.parent) and _name(span.parent) == _name(span):
            continue  # A second instrumentation's.
        waiting = asked.get(conversation_of(span), [])
        request = _asked_for(span, waiting)
        if request:
            waiting.remove(request)
        if span.word("gen_ai.tool.type") != "extension" and (run := _from_span(span, request)):
            yield run
    for request in (each for waiting in asked.values() for each in waiting):
        if request.told_in and isinstance(request.call.arguments, dict):
            name, given, span = request.call.name, request.call.arguments, request.by.span
            end = request.told_in.span.start
            yield ToolRun(name, given, _told(request), None, span, span.end, end)


def mark_failed_results(
    all_spans: list[Span], calls: list[ModelCall], conversation_of: Callable[[Span], str]
) -> None:
    """Flag the results of the tools that raised. The messages of a span do not tell."""
    failed = {
        (conversation_of(span), span.word(*_CALL_ID))
        for span in all_spans
        if is_tool(span) and span.exception()
    }
    for call in calls if failed else ():
        conversation = conversation_of(call.span)
        for index, message in enumerate(() if call.is_whole else call.messages):
            results = tuple(
                replace(each, is_error=(conversation, each.call_id) in failed)
                for each in message.tool_results
            )
            call.messages[index] = replace(message, tool_results=results)


def _take_results(asked: list[_Asked], call: ModelCall) -> None:
    """Note the results that a call brings, which follow the model's last message."""
    results: list[ToolResult] = []
    for message in () if call.gap else spans.in_one_form(call.messages):
        results = [] if message.role == "assistant" else [*results, *message.tool_results]
    for result in results:
        for each in asked:
            is_same = each.call.id == result.call_id and result.name in (None, each.call.name)
            if is_same and each.told_in is None:
                each.result, each.told_in = result, call
                break


def _name(span: Span) -> str:
    name = span.word("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
    return name or span.name.removeprefix("execute_tool ")


def _asked_for(span: Span, waiting: list[_Asked]) -> _Asked | None:
    output = parsed(span.first(*_RESULT))
    call_id = span.word(*_CALL_ID) or string(output, "data", "tool_call_id")
    given = parsed(span.first(*_ARGUMENTS))
    named = [each for each in waiting if each.call.name == _name(span)]
    named = [each for each in named if (each.by.span.start or 0) <= (span.start or 0)]
    fitting = (
        [each for each in named if call_id and each.call.id == call_id]
        or [each for each in named if each.call.arguments == given]
        or named
    )
    return fitting[0] if fitting else None


def _from_span(span: Span, request: _Asked | None) -> ToolRun | None:
    given = parsed(span.first(*_ARGUMENTS))
    if not isinstance(given, dict) and request:
        given = request.call.arguments
    exception, written = span.exception(), span.first(*_RESULT)
    told_in = request.told_in if request else None
    if request and told_in and request.call.id in told_in.result_values:
        result = _told(request)
    elif written is not None and written != _HIDDEN:
        result = _returned(span, written)
    elif request and told_in:
        result = _told(request)
    elif exception:
        result = None
    else:
        return None
    if not isinstance(given, dict):
        return None
    return ToolRun(_name(span), given, result, exception, span, span.start, span.end)


def _returned(span: Span, written: Json) -> Json | Written:
    if span.word("output.mime_type") == "text/plain":
        return written
    value = parsed(written)
    if text(value, "type") == "tool" and "tool_call_id" in obj(value, "data"):
        written = at(value, "data", "content")  # LangChain's message.
    return Written(written) if isinstance(written, str) else written


def _told(request: _Asked) -> Json | Written:
    """Work out what a tool returned from what the model was told."""
    assert request.told_in and request.result
    told_in = request.told_in
    value = told_in.result_values.get(request.call.id or "", parsed(request.result.text))
    # Google's SDK puts what a function returns under this key.
    if "google" in told_in.span.scope and obj(value).keys() == {"result"}:
        return at(value, "result")
    return value if request.call.id in told_in.result_values else Written(request.result.text)
