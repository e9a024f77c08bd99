"""OpenAI Responses, with the background responses that are fetched later by GET."""

import re

from ..cassette.model import Exchange
from ..wire import jsontree
from ..wire.jsontree import Json
from . import openai_chat
from .billing import billing, media_tokens, with_stated_cost
from .events import with_pieces
from .layout import Layout
from .openai_responses_reply import write_reply
from .parts import Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import (
    Object,
    arguments,
    as_text,
    at,
    count,
    error_in,
    items,
    latest,
    obj,
    string,
    text,
)
from .step import Attachment, Billing, Message, Prompt, Reply, ToolCall, ToolResult, Usage

_STORED_RESPONSE = re.compile(r"/responses/resp_[^/]+(/cancel)?$")
_STORED_CONVERSATION = re.compile(r"/conversations(?:/([^/]+)/items)?$")
# Where the calls of built-in tools keep their arguments.
_ARGUMENT_KEYS = ("arguments", "action", "actions", "operation", "input")
_NAMED_ARGUMENTS = ("queries", "code", "revised_prompt")
_RUN_BY_THE_CLIENT = ("function_call", "custom_tool_call", "local_shell_call")
# The provider runs these. It also runs any other whose result is in the same response.
_ALWAYS_HOSTED = (
    "mcp_call",
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
)
# Hosted tools that cost only their tokens, or a fee that `_read_billing` counts.
_HOSTED_WITH_KNOWN_PRICE = ("mcp_call", "tool_search_call", "web_search_call", "file_search_call")
# The type of a delta, and the key in the item that it adds to.
_DELTA_KEYS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "content",
    "response.reasoning_text.delta": "content",
    "response.reasoning_summary_text.delta": "summary",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
}


def recognises(request: ApiRequest) -> bool:
    if request.path.endswith(("/responses", "/responses/compact")):
        body = request.body
        return "model" in body or "input" in body or "id" in obj(body, "prompt")
    return request.operation(_STORED_RESPONSE) is not None


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    body = request.body
    instructions = text(body, "instructions")
    system, messages = cache.conversation(read_item, items(body, "input"), instructions)
    return Prompt(
        model=openai_chat.read_model(request),
        system=system,
        messages=messages,
        tools=cache.each(openai_chat.read_tool, items(body, "tools")),
        previous_response_id=string(body, "previous_response_id"),
        operation=request.operation(_STORED_RESPONSE),
        conversation=string(body, "conversation") or string(body, "conversation", "id"),
    )


def read_reply(events: list[Object]) -> Reply:
    response = obj(latest(events, "response")) or (events[-1] if events else {})
    output = items(response, "output") or _streamed_output(events)
    answered = {string(item, "call_id") for item in output if _is_result(item)} - {None}
    parts = Parts()
    hosted: list[Json] = []
    listed: list[Json] = []
    for item in output:
        if _is_result(item):
            parts.hosted_results.append(_read_result(item))
        elif _is_hosted(item) or string(item, "call_id") in answered:
            hosted.append(item)
            _add_hosted_call(item, parts)
        elif text(item, "type") == "mcp_list_tools":
            listed += items(item, "tools")
        else:
            _add_item(item, parts)
    errors = [event for event in events if event.get("type") == "error"]
    usage = at(response, "usage")
    status = text(response, "status")
    reply = Reply(
        id=string(response, "id"),
        model=string(response, "model"),
        usage=_read_usage(usage),
        error=error_in(response) or string(latest(errors, "message")),
        tools=tuple(map(openai_chat.read_tool, listed)),
        finish_reason=status if status in ("completed", "failed") else None,
        billing=_read_billing(response, hosted),
    )
    return with_stated_cost(parts.in_reply(reply), usage)


def read_item(item: Json) -> Message:
    """Read one item of a request's `input`."""
    if isinstance(item, str):
        return Message("user", item)
    if _is_result(item):
        return Message("tool", tool_results=(_read_result(item),))
    parts = Parts()
    if not _is_hosted(item):
        _add_item(item, parts)
    return parts.as_message(string(item, "role") or "assistant")


def read_stored_items(exchange: Exchange) -> tuple[str, bool, list[Message]] | None:
    """Read a call that makes a stored conversation, or adds to one.

    Return the conversation's ID, whether it is new, and the messages. Return `None` for any other.
    """
    request, response = ApiRequest.of(exchange.request), exchange.response
    path = _STORED_CONVERSATION.search(request.path)
    if not path or request.http.method != "POST" or response is None or response.status >= 400:
        return None
    conversation = path[1] or string(jsontree.container(response.body), "id")
    if conversation is None:
        return None
    return conversation, path[1] is None, list(map(read_item, items(request.body, "items")))


def _is_result(item: Json) -> bool:
    return text(item, "type").endswith("_output")


def _is_hosted(item: Json) -> bool:
    kind = text(item, "type")
    if kind == "tool_search_call":
        return at(item, "execution") != "client"
    if kind in _RUN_BY_THE_CLIENT:
        return False
    # A client could not answer a call that has no `call_id`.
    return kind in _ALWAYS_HOSTED or (kind.endswith("_call") and not string(item, "call_id"))


def _call_id(item: Json) -> str | None:
    return string(item, "call_id") or string(item, "id")


def _read_result(item: Json) -> ToolResult:
    output = openai_chat.read_tool_output(at(item, "output"))
    return output.as_result(_call_id(item), None, at(item, "status") == "failed")


def _read_call(item: Json) -> ToolCall:
    kind = text(item, "type")
    if kind == "custom_tool_call":
        return ToolCall(_call_id(item), text(item, "name"), text(item, "input"))
    name = string(item, "name") or kind.removesuffix("_call")
    for key in _ARGUMENT_KEYS:
        if given := at(item, key):
            return ToolCall(_call_id(item), name, arguments(given))
    named = {key: at(item, key) for key in _NAMED_ARGUMENTS if at(item, key)}
    return ToolCall(_call_id(item), name, named)


def _add_item(item: Json, parts: Parts) -> None:
    kind = text(item, "type")
    if kind.endswith("_call"):
        parts.calls.append(_read_call(item))
    elif kind == "reasoning":
        thoughts = items(item, "content") or items(item, "summary")
        parts.thoughts.append("\n".join(text(each) or text(each, "text") for each in thoughts))
    else:
        openai_chat.add_content(at(item, "content"), parts)


def _add_hosted_call(item: Json, parts: Parts) -> None:
    call = _read_call(item)
    parts.hosted_calls.append(call)
    error = error_in(item)
    output = at(item, "output") or at(item, "outputs") or at(item, "results")
    if error or at(item, "status") == "failed":
        parts.hosted_results.append(ToolResult(call.id, call.name, error or "", is_error=True))
    elif output:
        parts.hosted_results.append(ToolResult(call.id, call.name, as_text(output)))
    if text(item, "type") == "image_generation_call" and (image := string(item, "result")):
        parts.attachments.append(Attachment("image", image))


def _streamed_output(events: list[Object]) -> list[Json]:
    """Rebuild the output of a stream that broke off, or whose last event does not repeat it."""
    output: dict[int | None, Object] = {}
    pieces: dict[int | None, dict[str, list[str]]] = {}
    for event in events:
        kind, index = text(event, "type"), count(event, "output_index")
        if kind in ("response.output_item.added", "response.output_item.done"):
            output[index], pieces[index] = obj(event, "item"), {}
        elif kind in _DELTA_KEYS:
            output.setdefault(index, {})
            of_item = pieces.setdefault(index, {})
            of_item.setdefault(_DELTA_KEYS[kind], []).append(text(event, "delta"))
    return [with_pieces(item, pieces[index]) for index, item in output.items()]


def _read_usage(raw: Json) -> Usage | None:
    input = count(raw, "input_tokens")
    output = count(raw, "output_tokens")
    # Realtime leaves out the `s`.
    details = at(raw, "input_tokens_details") or at(raw, "input_token_details")
    return Usage(
        input=input,
        output=openai_chat.output_with_reasoning(output, input, count(raw, "total_tokens")),
        cached=count(details, "cached_tokens"),
        reasoning=count(raw, "output_tokens_details", "reasoning_tokens"),
        cache_writes=count(details, "cache_write_tokens"),
    ).or_none()


def _read_billing(response: Object, hosted: list[Json]) -> Billing:
    kinds = [text(item, "type") for item in hosted]
    searches = sum(map(_is_paid_search, hosted))
    has_unknown_fee = any(kind not in _HOSTED_WITH_KNOWN_PRICE for kind in kinds)
    if searches and _has_unlisted_search_price(response):
        has_unknown_fee = True
    units = media_tokens(at(response, "usage"))
    units |= {"web_searches": searches, "storage_searches": kinds.count("file_search_call")}
    return billing(
        units, has_unknown_fee=has_unknown_fee, service_tier=at(response, "service_tier")
    )


def _is_paid_search(item: Json) -> bool:
    """Tell a search from opening a page or finding text in one, which have no fee."""
    action = text(item, "action", "type")
    return text(item, "type") == "web_search_call" and action in ("", "search")


def _has_unlisted_search_price(response: Object) -> bool:
    """Tell whether a model that does not reason used the preview tool, which costs it more."""
    types = [text(tool, "type") for tool in items(response, "tools")]
    is_preview = any(kind.startswith("web_search_preview") for kind in types)
    return is_preview and text(response, "model").startswith("gpt-4")


LAYOUT = Layout(
    top={
        "instructions": "system prompt",
        "input": "history",
        "prompt.variables": "message",
        "previous_response_id": "earlier reply",
    },
    keys={
        "call_id": "call ID",
        **{f"input.{key}": "arguments" for key in _ARGUMENT_KEYS},
        "encrypted_content": "signature",
    },
    types={
        **dict.fromkeys(["message", "input_text"], "message"),
        **dict.fromkeys(_RUN_BY_THE_CLIENT, "tool call"),
        "*_call_output": "tool result",
        **dict.fromkeys([*_ALWAYS_HOSTED, "*_search_call"], "hosted tool"),
    },
)
PROVIDER = Provider(
    "openai-responses",
    recognises,
    read_prompt,
    read_reply,
    LAYOUT,
    write_reply=write_reply,
    lacks=("seed", "frequency_penalty", "presence_penalty", "top_k", "stop"),
    model_in_path=(openai_chat.DEPLOYMENT,),
    endpoint=re.compile(r"/responses(/[^/]+){0,2}$"),
)
