"""Gemini's generateContent, on the Gemini API and on Vertex AI."""

import re
from itertools import chain

from ..limits import JSON_DEPTH
from ..wire.jsontree import Json
from .billing import billing, tokens_by_modality
from .gemini_reply import write_reply
from .layout import Layout
from .parts import Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import (
    Object,
    add_counts,
    arguments,
    as_text,
    at,
    count,
    items,
    latest,
    obj,
    string,
    text,
)
from .step import Attachment, Billing, Message, Prompt, Reply, Tool, ToolCall, ToolResult, Usage

_PATH = re.compile(r"/([^/]+):(?:streamG|g)enerateContent$")
_CAPITAL = re.compile(r"[A-Z]")
_JSON_PATH_PART = re.compile(r"\.([^.\[]+)|\['([^']*)'\]|\[(\d{1,9})\]")
# The finish reasons that leave the client with no reply that it can use.
_FAILURES = (
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "UNEXPECTED_TOOL_CALL",
    "TOO_MANY_TOOL_CALLS",
    "MISSING_THOUGHT_SIGNATURE",
    "SAFETY",
    "PROHIBITED_CONTENT",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
    "PUP_LIMITED_DISABLED",
    "NO_IMAGE",
    "IMAGE_OTHER",
    "OTHER",
)
# The key of a grounding chunk, and the tool that found it.
_GROUNDING_TOOLS = {
    "web": "google_search",
    "maps": "google_maps",
    "retrievedContext": "retrieval",
}
_HOSTED_WITH_KNOWN_PRICE = ("google_search", "code_execution", "url_context", "file_search")


def recognises(request: ApiRequest) -> bool:
    return request.http.method == "POST" and _PATH.search(request.path) is not None


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    body = request.body
    instructions = cache.one(_read_message, _field(body, "systemInstruction")).text
    system, messages = cache.conversation(_read_message, items(body, "contents"), instructions)
    tools = chain.from_iterable(cache.each(_read_tools, items(body, "tools")))
    path = _PATH.search(request.path)
    return Prompt(path[1] if path else None, system, messages, tuple(tools))


def read_reply(events: list[Object]) -> Reply:
    candidates: list[Json] = []
    raw_usage: Json = None
    for event in events:
        if count(event, "usageMetadata", "promptTokenCount") is not None:
            raw_usage = event["usageMetadata"]
        candidates += [each for each in items(event, "candidates") if not count(each, "index")]
    parts = _read_parts([part for each in candidates for part in items(each, "content", "parts")])
    _add_grounding(candidates, parts)
    model = string(latest(events, "modelVersion"))
    reply = Reply(
        id=string(latest(events, "responseId")),
        model=model,
        usage=_read_usage(raw_usage),
        error=_read_error(events, candidates),
        billing=_read_billing(raw_usage, model, parts.hosted_calls),
    )
    return parts.in_reply(reply)


def paid_searches(model: str | None, hosted_calls: list[ToolCall]) -> int | None:
    """Count the searches that are charged for. Return `None` if the reply does not tell."""
    searches = [call for call in hosted_calls if call.name == "google_search"]
    if not searches:
        return 0
    # Up to Gemini 2.5 the fee is for each prompt. Since then it is for each query.
    if re.search(r"gemini-[12]\.", model or ""):
        return 1
    queries = {text(query) for call in searches for query in items(call.arguments, "queries")}
    queries.discard("")
    return len(queries) if model and queries else None


def _field(value: Json, name: str) -> Json:
    """Look up a name, which a request may also spell in snake case."""
    return at(value, name) or at(value, _CAPITAL.sub(lambda match: f"_{match[0].lower()}", name))


def _read_error(events: list[Object], candidates: list[Json]) -> str | None:
    if blocked := string(latest(events, "promptFeedback", "blockReason")):
        return f"the prompt was blocked: {blocked}"
    reason = text(latest(candidates, "finishReason"))
    if reason in _FAILURES:
        return string(latest(candidates, "finishMessage")) or reason
    return None


def _read_tools(value: Json) -> list[Tool]:
    tools: list[Tool] = []
    for spec in items(_field(value, "functionDeclarations")):
        parameters = at(spec, "parameters") or _field(spec, "parametersJsonSchema")
        tools.append(Tool(text(spec, "name"), string(spec, "description"), parameters))
    for key in obj(value):
        if not key.startswith("function"):
            tools.append(Tool(key))  # A built-in tool, such as `googleSearch`.
    return tools


def _read_message(value: Json) -> Message:
    content: list[Json] = [value] if isinstance(value, str) else items(value, "parts")
    return _read_parts(content).as_message(text(value, "role"))


def _read_parts(content: list[Json]) -> Parts:
    parts = Parts()
    for part in content:
        words = text(part) or text(part, "text")
        if words and at(part, "thought"):
            parts.thoughts.append(words)
        elif words:
            parts.texts.append(words)
        elif call := _field(part, "functionCall"):
            _add_call(call, parts.calls)
        elif result := _field(part, "functionResponse"):
            parts.results.append(_read_result(result))
        elif data := _field(part, "inlineData") or _field(part, "fileData"):
            parts.attachments.append(_read_attachment(data))
        else:
            _add_hosted_part(part, parts)
    return parts


def _read_result(result: Json) -> ToolResult:
    response = at(result, "response")
    return ToolResult(
        call_id=string(result, "id"),
        name=string(result, "name"),
        text=as_text(response),
        is_error=bool(at(response, "error")),
        attachments=tuple(_read_parts(items(result, "parts")).attachments),
    )


def _read_attachment(data: Json) -> Attachment:
    kind = text(_field(data, "mimeType")).partition("/")[0]
    if kind not in ("image", "audio", "video"):
        kind = "file"
    return Attachment(kind, string(_field(data, "fileUri")) or string(data, "data"))


def _add_hosted_part(part: Json, parts: Parts) -> None:
    if code := at(part, "executableCode"):
        given = {"code": at(code, "code")}
        parts.hosted_calls.append(ToolCall(string(code, "id"), "code_execution", given))
    elif result := at(part, "codeExecutionResult"):
        failed = text(result, "outcome") not in ("", "OUTCOME_OK")
        ran = ToolResult(string(result, "id"), "code_execution", text(result, "output"), failed)
        parts.hosted_results.append(ran)
    elif call := at(part, "toolCall"):
        name = string(call, "toolName") or text(call, "toolType").lower().removesuffix("_web")
        parts.hosted_calls.append(ToolCall(string(call, "id"), name, arguments(at(call, "args"))))


def _add_grounding(candidates: list[Json], parts: Parts) -> None:
    """Add the hosted tools that show only in the metadata of the reply."""
    used: dict[str, Json] = {}
    queries: list[Json] = []
    for candidate in candidates:
        grounding = at(candidate, "groundingMetadata")
        for query in items(grounding, "webSearchQueries") + items(grounding, "imageSearchQueries"):
            if query not in queries:
                queries.append(query)
        for chunk in items(grounding, "groundingChunks"):
            for key, name in _GROUNDING_TOOLS.items():
                if at(chunk, key):
                    used[name] = {}
        if pages := items(candidate, "urlContextMetadata", "urlMetadata"):
            used["url_context"] = {"urls": [at(page, "retrievedUrl") for page in pages]}
    if queries:
        used["google_search"] = {"queries": queries}
    elif "url_context" in used:
        used.pop("google_search", None)  # The web pages are those that it was given.
    already_seen = {call.name for call in parts.hosted_calls}
    for name, given in used.items():
        if name not in already_seen:
            parts.hosted_calls.append(ToolCall(None, name, given))


def _add_call(call: Json, calls: list[ToolCall]) -> None:
    """Add a call. Vertex AI can stream its arguments, in nameless parts that follow it."""
    if name := string(call, "name"):
        calls.append(ToolCall(string(call, "id"), name, arguments(at(call, "args"))))
    if not calls:
        return
    for piece in items(call, "partialArgs"):
        path = _parse_json_path(text(piece, "jsonPath"))
        for key in ("stringValue", "numberValue", "boolValue", "nullValue"):
            if key in obj(piece):
                value = None if key == "nullValue" else at(piece, key)
                last = calls[-1]
                calls[-1] = ToolCall(last.id, last.name, _with_piece(last.arguments, path, value))


def _parse_json_path(path: str) -> list[str | int]:
    found = _JSON_PATH_PART.findall(path)[:JSON_DEPTH]
    return [int(index) if index else key or quoted for key, quoted, index in found]


def _with_piece(old: Json, path: list[str | int], piece: Json) -> Json:
    """Return `old` with the piece put at the path. A string there is continued."""
    if not path:
        if isinstance(old, str) and isinstance(piece, str):
            return old + piece
        return piece
    key, *rest = path
    if isinstance(key, str):
        return {**obj(old), key: _with_piece(at(old, key), rest, piece)}
    array = items(old)
    item = array[key] if key < len(array) else None
    return [*array[:key], _with_piece(item, rest, piece), *array[key + 1 :]]


def _read_usage(raw: Json) -> Usage | None:
    if raw is None:
        return None
    thoughts = count(raw, "thoughtsTokenCount")
    return Usage(
        input=add_counts(count(raw, "promptTokenCount"), count(raw, "toolUsePromptTokenCount")),
        # A count of zero is left out.
        output=add_counts(0, count(raw, "candidatesTokenCount"), thoughts),
        cached=count(raw, "cachedContentTokenCount"),
        reasoning=thoughts,
    )


def _read_billing(raw: Json, model: str | None, hosted_calls: list[ToolCall]) -> Billing:
    searches = paid_searches(model, hosted_calls)
    units = tokens_by_modality("input_{}_tokens", items(raw, "promptTokensDetails"))
    units |= tokens_by_modality("output_{}_tokens", items(raw, "candidatesTokensDetails"))
    units |= tokens_by_modality("cache_{}_read_tokens", items(raw, "cacheTokensDetails"))
    units["web_searches"] = searches
    has_other_fee = any(call.name not in _HOSTED_WITH_KNOWN_PRICE for call in hosted_calls)
    on_vertex = text(raw, "trafficType").removeprefix("ON_DEMAND_")
    return billing(
        units,
        has_unknown_fee=searches is None or has_other_fee,
        service_tier=string(raw, "serviceTier") or on_vertex,
    )


LAYOUT = Layout(
    top={
        "systemInstruction": "system prompt",
        "system_instruction": "system prompt",
        "contents": "history",
    },
    keys={
        "parts": "content",
        **dict.fromkeys(["functionCall", "function_call"], "tool call"),
        **dict.fromkeys(["functionResponse", "function_response"], "tool result"),
        **dict.fromkeys(["thoughtSignature", "thought_signature"], "signature"),
        "args": "arguments",
    },
    roles={"model": "assistant"},
)
PROVIDER = Provider(
    "gemini",
    recognises,
    read_prompt,
    read_reply,
    LAYOUT,
    write_reply=write_reply,
    result_form="object",
    lacks=("frequency_penalty", "presence_penalty"),
    model_in_path=(_PATH,),
    endpoint=re.compile(r"/v1\w*/(models|projects|publishers)/.*"),
    key_header="x-goog-api-key",
)
