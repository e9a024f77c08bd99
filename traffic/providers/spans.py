"""A call to a model that was imported from spans, which hold a conversation and no bytes.

Whichever API was spoken, the request and the reply are stored in the layout of OpenAI's chat. What
the spans did not hold is left out. A live request is put in the same form to be compared.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..cassette.from_spans import NO_CONTENT, is_model_call
from ..wire.jsontree import Json
from . import openai_chat
from .openai_chat_reply import write_call
from .provider import ApiRequest, Provider, ResultForm
from .shapes import Object
from .step import Attachment, Message, Prompt, Tool, ToolCall, ToolResult
from .writing import without_unknown

API = "spans"

RESULT_FORM = "result_form"
"""In a live tool result, it has the `ResultForm` of the request's API."""

NOT_IN_THE_API = "not_in_the_api"
"""In a live body, it lists the parameters that the request could not have had."""

_NO_PARAMETERS = ("model", "messages", "tools", NO_CONTENT)
_PART_TYPES = {"image": "image_url", "audio": "input_audio", "video": "video_url", "file": "file"}
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,")
_URL_SAFE_BASE64 = re.compile(r"[\w-]{64,}=*")


def body_of(prompt: Prompt, parameters: Object, result_form: ResultForm | None = None) -> Object:
    messages: list[Json] = []
    if prompt.system:
        messages.append({"role": "system", "content": prompt.system})
    for message in in_one_form(prompt.messages):
        for result in message.tool_results:
            messages.append(_result(result) | without_unknown({RESULT_FORM: result_form}))
        if not message.tool_results:
            messages.append(_message(message))
    tools: Json = [_tool(tool) for tool in prompt.tools]
    others = {name: value for name, value in parameters.items() if name not in _NO_PARAMETERS}
    return {"model": prompt.model, "messages": messages, "tools": tools, **others}


def in_one_form(messages: Iterable[Message]) -> list[Message]:
    """Undo the ways in which APIs and instrumentations cut the same turns into messages."""
    joined: list[Message] = []
    calls: list[ToolCall] = []
    for message in messages:
        if message.tool_results:
            results = tuple(_paired(message.tool_results, calls))
            joined.append(Message("tool", tool_results=results))
            message = replace(message, tool_results=())
        if message == Message(message.role):
            continue
        if joined and joined[-1].role == message.role != "tool":
            message = _joined(joined.pop(), message)
        if message.role == "assistant":
            calls = list(message.tool_calls)
        joined.append(message)
    # Thinking alone is no turn: it is not compared, and few clients send it back.
    return [each for each in joined if replace(each, reasoning="") != Message(each.role)]


def _joined(first: Message, second: Message) -> Message:
    return Message(
        first.role,
        "\n".join(filter(None, (first.text, second.text))),
        "\n".join(filter(None, (first.reasoning, second.reasoning))),
        first.attachments + second.attachments,
        first.tool_calls + second.tool_calls,
    )


def _paired(results: Sequence[ToolResult], unanswered: list[ToolCall]) -> Iterator[ToolResult]:
    """Give a result that has no ID that of its call, which is taken from `unanswered`."""
    for result in results:
        if result.call_id:
            fitting = (call for call in unanswered if call.id == result.call_id)
        else:
            fitting = (call for call in unanswered if result.name in (None, call.name))
        call = next(fitting, None)
        if call:
            unanswered.remove(call)
        yield replace(result, call_id=call.id, name=call.name) if call else result


def _message(message: Message) -> Object:
    return without_unknown(
        {
            "role": message.role,
            "content": _content(message.text, message.attachments),
            "reasoning_content": message.reasoning or None,
            "tool_calls": [write_call(call) for call in message.tool_calls] or None,
        }
    )


def _result(result: ToolResult) -> Object:
    return without_unknown(
        {
            "role": "tool",
            "tool_call_id": result.call_id,
            "name": None if result.call_id else result.name,
            "content": _content(result.text, result.attachments),
            "is_error": result.is_error or None,
        }
    )


def _content(text: str, attachments: Sequence[Attachment]) -> Json:
    if not attachments:
        return text
    parts: list[Json] = [{"type": "text", "text": text}]
    for each in attachments:
        kind = _PART_TYPES.get(each.kind, "file")
        source = each.source and _DATA_URL.sub("", each.source, count=1)
        if source and _URL_SAFE_BASE64.fullmatch(source):
            source = source.replace("-", "+").replace("_", "/")
        parts.append(without_unknown({"type": kind, "url": source}))
    return parts


def _tool(tool: Tool) -> Object:
    fields: Object = {"name": tool.name, "description": tool.description or ""}
    return without_unknown(fields | {"parameters": tool.parameters})


def _recognises(request: ApiRequest) -> bool:
    return is_model_call(request.http)


PROVIDER = Provider(
    API, _recognises, openai_chat.read_prompt, openai_chat.read_reply, openai_chat.LAYOUT
)
