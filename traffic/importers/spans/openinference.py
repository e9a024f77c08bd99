"""OpenInference's conventions. Around an SDK they hold the request itself, and else only lists."""

from dataclasses import replace

from ...cassette.model import Request
from ...providers import anthropic, openai_chat, openai_responses
from ...providers.decode import layout_of
from ...providers.parameters import PLAIN_PARAMETERS, in_common_words
from ...providers.parts import Parts
from ...providers.provider import ApiRequest, DecodeCache, Provider
from ...providers.shapes import Object, arguments, as_text, at, first_string, obj, string, text
from ...providers.step import Attachment, Message, Reply, ToolCall, Usage
from .model_call import ModelCall, read_tool
from .otlp import Span, indexed, parsed

_HIDDEN = "__REDACTED__"
_OF_THE_SDK = ("extra_headers", "extra_query", "extra_body", "timeout", "betas")
"""Anthropic's instrumentation keeps the arguments of the SDK's method, and these are not sent."""
_REWRITTEN_BY_THE_SDK = ("output_format", "output_config")
_AS_SENT = (
    *PLAIN_PARAMETERS,
    *("tool_choice", "parallel_tool_calls", "response_mime_type", "thinking_config"),
)
"""Those of `llm.invocation_parameters` that go to the provider unchanged."""
_DEFAULTS = {
    "temperature": 1,
    "top_p": 1,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "tool_choice": "auto",
    "parallel_tool_calls": True,
}


def recognises(span: Span) -> bool:
    return span.word("openinference.span.kind").upper() == "LLM"


def read(span: Span) -> ModelCall:
    call = ModelCall(span)
    request = obj(parsed(span.first("input.value")))
    if provider := _api_spoken(span, request):
        _take_request(call, provider, request)
    else:
        _take_lists(call)
    answers = [_message(each, separator="") for each in span.indexed("llm.output_messages")]
    raw = obj(parsed(span.first("output.value")))
    call.reply = Reply(
        id=first_string(raw, ("id", "response_id")) or string(raw, "llm_output", "id"),
        model=span.word("llm.response.model_name", "llm.model_name") or None,
        message=_as_one_reply(answers, is_in_items="output" in raw),
        usage=Usage(
            input=span.count("llm.token_count.prompt"),
            output=span.count("llm.token_count.completion"),
            cached=span.count("llm.token_count.prompt_details.cache_read"),
            reasoning=span.count("llm.token_count.completion_details.reasoning"),
            cache_writes=span.count("llm.token_count.prompt_details.cache_write"),
        ).or_none(),
        finish_reason=span.word("llm.finish_reason") or None,
    )
    if provider and (whole := provider.read_reply([raw])).message:
        # The lists are the first to be lost when a span has too many attributes.
        usage = whole.usage or call.reply.usage
        call.reply = replace(call.reply, message=whole.message, usage=usage)
    if any(_HIDDEN in _texts(each) for each in (*call.messages, *answers)):
        call.gap = "hidden"
    return call


def _api_spoken(span: Span, request: Object) -> Provider | None:
    """Tell the API, if the span has the request as it was sent.

    Gemini's instrumentation has one too, but rewrites its keys, even those of the user's data.
    """
    sdk = span.scope.rpartition(".")[2].removeprefix("@arizeai/openinference-instrumentation-")
    if not span.indexed("llm.input_messages"):  # Then the request is all that there is.
        sdk = span.word("llm.system", "llm.provider") if "model" in request else sdk
    if sdk == "openai" and isinstance(request.get("messages"), list):
        return openai_chat.PROVIDER
    if sdk == "openai" and "input" in request:
        return openai_responses.PROVIDER
    if sdk == "anthropic" and isinstance(request.get("messages"), list):
        return anthropic.PROVIDER
    return None


def _take_request(call: ModelCall, provider: Provider, request: Object) -> None:
    request = request | obj(request, "extra_body")
    unsure = _REWRITTEN_BY_THE_SDK if "output_format" in request else ()
    body = {key: value for key, value in request.items() if key not in (*_OF_THE_SDK, *unsure)}
    prompt = provider.read_prompt(ApiRequest(Request("POST", ""), "", body), DecodeCache())
    call.model, call.tools = prompt.model, list(prompt.tools)
    call.instructions = [prompt.system] if prompt.system else []
    call.messages = list(prompt.messages)
    call.parameters = in_common_words(layout_of(provider.api), body)
    call.is_whole = not unsure


def _take_lists(call: ModelCall) -> None:
    span = call.span
    call.messages = [_message(each) for each in span.indexed("llm.input_messages")]
    if tools := span.indexed("llm.tools"):
        call.tools = [read_tool(parsed(each.get("tool.json_schema"))) for each in tools]
    given = obj(parsed(span.first("llm.invocation_parameters")))
    parameters = in_common_words(layout_of(), given)
    call.parameters = {name: parameters[name] for name in _AS_SENT if name in parameters}
    call.model = span.word("llm.request.model_name") or None
    if "created_at" in given:  # They are taken from the response, which fills in the defaults.
        call.parameters = {k: v for k, v in call.parameters.items() if v != _DEFAULTS.get(k)}
    else:
        call.model = call.model or first_string(given, ("model", "model_name"))
    if span.has_dropped_attributes:
        call.gap = "dropped"


def _message(flat: Object, separator: str = "\n") -> Message:
    role, parts = text(flat, "message.role"), Parts()
    for content in indexed(flat, "message.contents"):
        kind, words = text(content, "message_content.type"), text(content, "message_content.text")
        if kind in ("reasoning", "thinking"):
            parts.thoughts.append(words)
        elif kind == "image":
            source = string(content, "message_content.image.image.url")
            parts.attachments.append(Attachment("image", None if source == _HIDDEN else source))
        elif words:
            parts.texts.append(words)
    if not parts.texts and (content := flat.get("message.content")) is not None:
        parts.texts.append(as_text(content))
    call_id = string(flat, "message.tool_call_id")
    if call_id or role == "tool":
        return Message(
            "tool", tool_results=(parts.as_result(call_id, string(flat, "message.name")),)
        )
    for each in indexed(flat, "message.tool_calls"):
        name = text(each, "tool_call.function.name")
        given = arguments(at(each, "tool_call.function.arguments"))
        parts.calls.append(ToolCall(string(each, "tool_call.id"), name, given))
    return parts.as_message(role, separator)


def _as_one_reply(answers: list[Message], *, is_in_items: bool) -> Message | None:
    """Several messages are the items of one reply in Responses, and else other choices."""
    if not answers:
        return None
    answers = answers if is_in_items else answers[:1]
    return Message(
        "assistant",
        text="".join(each.text for each in answers),
        reasoning="".join(each.reasoning for each in answers),
        tool_calls=tuple(call for each in answers for call in each.tool_calls),
    )


def _texts(message: Message) -> list[str]:
    return [message.text, *(result.text for result in message.tool_results)]
