"""Stores a call as a request and a response, in the form of `providers/spans.py`."""

import re
from dataclasses import replace
from itertools import takewhile

from ...cassette import from_spans, local
from ...cassette.model import Headers, Request, Response, parse_body
from ...providers import spans
from ...providers.finish import ending_for
from ...providers.openai_chat_reply import completion
from ...providers.step import Message, Prompt
from ...wire import jsontree, utf8
from ...wire.jsontree import Json
from .model_call import ModelCall
from .otlp import Span
from .switches import advice
from .tool_calls import ToolRun, Written

_HOSTS = {
    "openai": "api.openai.com",
    "anthropic": "api.anthropic.com",
    "gemini": "generativelanguage.googleapis.com",
    "google": "generativelanguage.googleapis.com",
    "gcp": "generativelanguage.googleapis.com",
}
_JSON = ("content-type", "application/json")
_HOST = re.compile(r"[a-z][a-z0-9.-]{0,200}")
_STATUS = re.compile(r"(?i)(?:^|code[:= ]+|status[:= ]+|HTTP )([45]\d\d)\b")
_RAISED_BY_THE_TOOL = {"pydantic_ai.exceptions.ToolRetryError": "pydantic_ai.exceptions.ModelRetry"}
"""A framework wraps some exceptions before its span ends."""
_STATUS_BY_WORD = {"RateLimit": 429, "BadRequest": 400, "Authentication": 401, "NotFound": 404}


def model_request(call: ModelCall, replies: dict[str, str]) -> Request:
    """`replies` has the text of each earlier reply, under that text without its line breaks."""
    leading = [each.text for each in takewhile(lambda m: m.role == "system", call.messages)]
    messages = [_as_replayed(each, replies) for each in call.messages[len(leading) :]]
    groups = [list(filter(None, pieces)) for pieces in (leading, call.instructions)]
    pieces = groups[0] + groups[1]
    model = call.model or call.reply.model
    prompt = Prompt(model, "\n".join(pieces), tuple(messages), tuple(call.tools or ()))
    body = spans.body_of(prompt, call.parameters)
    if call.tools is None:
        del body["tools"]
    if model is None:
        del body["model"]
    if call.gap:
        body[from_spans.NO_CONTENT] = advice(call.span, call.gap)
    marks = [from_spans.WHOLE if call.is_whole else from_spans.PART]
    if call.model is None:
        marks.append(from_spans.ANSWERING_MODEL)
    if call.result_values:
        marks.append(from_spans.RESULT_VALUES)
    headers: Headers = ((from_spans.MARKS, ", ".join(marks)),)
    if len(pieces) > 1:
        lines = (",".join(str(piece.count("\n") + 1) for piece in group) for group in groups)
        headers += ((from_spans.SYSTEM_LINES, ";".join(lines)),)
    url = f"{from_spans.SCHEME}{_host(call.span)}/chat"
    return Request("POST", url, headers, parse_body(jsontree.dumps(body)))


def model_response(call: ModelCall) -> Response:
    if exception := call.span.exception():
        kind, message = exception
        error: Json = {"type": kind, "message": message or kind or "the call failed"}
        response = _json({"type": "error", "error": error}, _status(call.span, kind, message))
        # The span covers all of the SDK's own tries.
        return replace(response, headers=(*response.headers, ("x-should-retry", "false")))
    return _json(completion(replace(call.reply, finish=ending_for(call.reply.finish_reason))))


def tool_request(run: ToolRun) -> Request:
    body = parse_body(jsontree.dumps(run.arguments))
    return Request(
        local.METHOD, local.tool_url(run.name), ((from_spans.MARKS, from_spans.PART),), body
    )


def tool_response(run: ToolRun) -> Response:
    result = run.result.text if isinstance(run.result, Written) else run.result
    if run.exception is None:
        if isinstance(run.result, Written) and jsontree.container(run.result.text) is not None:
            headers = (_JSON, (from_spans.MARKS, from_spans.TEXT_OR_VALUE))
            return Response(200, headers, utf8.encode(run.result.text))
        return _json(result)
    kind, message = run.exception
    module, _, name = _RAISED_BY_THE_TOOL.get(kind, kind).rpartition(".")
    message = message or str(result or "")
    described: Json = {"type": name or "Exception", "module": module or "builtins"}
    return _json({**described, "message": message, "attributes": {"message": message}}, 500)


def _as_replayed(message: Message, replies: dict[str, str]) -> Message:
    """A reply that came in several parts is replayed as one, and so the agent sends it back."""
    if message.role != "assistant":
        return message
    return replace(message, text=replies.get(message.text.replace("\n", ""), message.text))


def _host(span: Span) -> str:
    """Return the server's name, or else the provider's. It decides the price."""
    address = span.word("server.address").lower()
    if "." in address and _HOST.fullmatch(address):
        return address
    provider = span.word("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
    provider = re.split(r"[^a-z]", provider.lower())[0]
    return _HOSTS.get(provider, provider or "model")


def _status(span: Span, kind: str, message: str) -> int:
    for words in (span.word("http.response.status_code"), span.word("error.type"), message):
        if found := _STATUS.search(words):
            return int(found[1])
    return next((status for word, status in _STATUS_BY_WORD.items() if word in kind), 500)


def _json(value: Json, status: int = 200) -> Response:
    return Response(status, (_JSON,), jsontree.dumps(value))
