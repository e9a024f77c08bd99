"""Tells whether a call was answered in its API's form, and if not, how it failed."""

import re
from dataclasses import dataclass
from typing import Literal

from ..cassette import grpc
from ..cassette.model import Exchange, Response, header
from ..text import clip
from ..wire import jsontree
from ..wire.late_regex import late_regex
from .decode import is_to_a_model
from .events import events_of
from .shapes import Object, as_text, at, error_in, items, obj, string
from .step import Step

_KEYS_OF_AN_ANSWER = {
    "embeddings": ("data", "embedding", "embeddings", "embeddingsByType", "predictions"),
    "rerank": ("results", "data"),
    "openai-responses": ("output", "response"),
    "gemini-interactions": ("object", "steps", "outputs", "interaction"),
    "ollama": ("done",),
}
"""For the APIs whose answer may hold no message, such as one that is still queued."""

_PAGE = late_regex(rb"\A\W{0,16}<(!doctype html|html|head|body|meta|script)\b", re.IGNORECASE)
_WORD_THAT_VARIES = late_regex(r"""\S*\d\S*|'[^']*'|"[^"]*"|`[^`]*`""")
_ABOUT_THE_THING = (404, 409, 410, 422)
_BAD_STATUS = late_regex(r"(?i)[45]\d\d|error|\w*denied|unauthori[sz]ed|forbidden")
_BAD_KEY = late_regex(rb"API_KEY_INVALID|API key not valid|API key expired")
_NO_SUCH_MODEL = late_regex(
    rb"(?i)model_not_found|DeploymentNotFound|model identifier is invalid"
    rb"|(invalid|unknown) model|is not a valid model"
)


@dataclass(frozen=True)
class Failure:
    how: str
    """It follows the call's address in a sentence."""
    kind: str
    """Equal for two calls that failed alike."""
    blame: Literal["service", "unknown", "request"] = "service"
    """`request` is what a healthy tool says too, as of an order that does not exist."""


def failure_of(exchange: Exchange, step: Step | None) -> Failure | None:
    """`step` is the exchange as it was decoded."""
    if not exchange.request.url.startswith(("http", "ws")):
        return None  # A local tool that raises is no service.
    if exchange.ending == "failed":
        return Failure(f"failed ({exchange.error})", "broken")
    response = exchange.response
    if response is None:
        return Failure("got no answer", "no answer", "unknown")
    if error := grpc.error_in(response.trailers):
        blame = "service" if grpc.says_the_server_failed(response.trailers) else "unknown"
        return Failure(f"got the status {clip(error, 200)}", error.partition(":")[0], blame)
    if response.status == 429 or response.status >= 500:
        return Failure(f"got the status {response.status}", str(response.status))
    if step is None or step.api == "mcp":
        return _failure_of_a_tool(response)
    return _failure_of_a_model(exchange, response, step)


def is_a_page(response: Response) -> bool:
    if _PAGE.match(response.body):
        return True
    is_html = "text/html" in header(response.headers, "content-type").lower()
    # Some servers call JSON that.
    return is_html and response.body.lstrip()[:1] == b"<"


def refuses_the_key(exchange: Exchange) -> bool:
    """Tell whether its key was refused. A tool may well answer 403 to a good key."""
    response = exchange.response
    if response is None:
        return False
    if response.status == 400:  # Google's way.
        return _BAD_KEY.search(response.body) is not None
    return response.status == 401 or (response.status == 403 and is_to_a_model(exchange.request))


def lacks_the_model(response: Response, model: str) -> bool:
    """Tell whether a server says that it has no such model. A 404 may be about a file, too."""
    if response.status not in (400, 404):
        return False
    is_named = response.status == 404 and model.encode(errors="replace") in response.body
    return is_named or _NO_SUCH_MODEL.search(response.body) is not None


def _failure_of_a_tool(response: Response) -> Failure | None:
    status = response.status
    if status >= 400:
        is_an_answer = status in _ABOUT_THE_THING and not is_a_page(response)
        blame = "request" if is_an_answer else "unknown"
        return Failure(f"got the status {status}", str(status), blame)
    # JSON-RPC, GraphQL, Slack and Google Maps give their errors with the status 200.
    body = obj(jsontree.container(response.body)) or _reply_to_json_rpc(response)
    errors = [] if body.get("data") else items(body, "errors")
    error = error_in(body) or next(map(as_text, filter(obj, errors)), None)
    if error := error or _failure_in_the_envelope(body):
        kind = f"error {_in_general(error)}"
        return Failure(f"got an error ({clip(error, 200)})", kind, "request")
    return None


def _failure_in_the_envelope(body: Object) -> str | None:
    """Return the message of a body that says at its top that the call failed."""
    fields = {re.sub(r"[-_]", "", key).lower(): value for key, value in body.items()}
    signs = [
        *(key for key in ("ok", "success") if fields.get(key) is False),
        *(key for key in ("errormessage", "errorcode", "errcode") if _is_set(fields.get(key))),
        *(key for key in ("code", "status", "statuscode") if _is_bad_status(fields.get(key))),
    ]
    if not signs:
        return None
    words = (string(fields, key) for key in ("errormessage", "errmsg", "message", "msg"))
    return next(filter(None, words), f"{signs[0]}: {as_text(fields[signs[0]])}")


def _is_set(value: jsontree.Json) -> bool:
    return bool(value) and str(value).lower() not in ("0", "ok", "success", "none")


def _is_bad_status(value: jsontree.Json) -> bool:
    return isinstance(value, int | str) and _BAD_STATUS.fullmatch(str(value)) is not None


def _reply_to_json_rpc(response: Response) -> Object:
    if b'"jsonrpc"' not in response.body:
        return {}
    return obj(next((event for event in events_of(response.body) if "error" in event), None))


def _failure_of_a_model(exchange: Exchange, response: Response, step: Step) -> Failure | None:
    status, said = response.status, step.reply.error or ""
    if status >= 300:
        how = f"got the status {status} ({clip(said, 200)})".removesuffix(" ()")
        return Failure(how, f"{status} {_in_general(said)}", "unknown")
    is_http = exchange.request.url.startswith("http")
    events = events_of(response.body) if is_http else []
    if error := next(filter(None, map(_error_of_event, events)), None):
        return Failure(f"broke off with an error ({clip(error, 200)})", _in_general(error))
    if said:  # Such as a prompt that was blocked.
        return Failure(f"got an error ({clip(said, 200)})", _in_general(said), "unknown")
    if is_a_page(response):
        return Failure("got a web page in place of the model's reply", "page")
    if not is_http:
        return None
    if exchange.ending == "open":  # The client had heard enough, if it had heard anything.
        return None if response.body else Failure("got no answer", "no answer", "unknown")
    if not _holds_an_answer(step, response, events):
        return Failure("got a reply that is not in its API's form", "form", "unknown")
    if step.reply.finish == "unfinished" and not _is_fetched_later(exchange, step):
        return Failure("got a reply that breaks off", "unfinished", "unknown")
    return None


def _holds_an_answer(step: Step, response: Response, events: list[Object]) -> bool:
    reply = step.reply
    if reply.message or reply.hosted_calls or step.prompt.operation == "cancel":
        return True
    if keys := _KEYS_OF_AN_ANSWER.get(step.api):
        return any(event.get(key) is not None for event in events for key in keys)
    if step.api == "audio":  # Sound, subtitles or plain text, and silence gives no text.
        return not events or any({"text", "audio", "usage"} & event.keys() for event in events)
    if step.api == "bedrock-invoke":  # Each maker has a form of its own.
        return bool(events) and bool(reply.usage or header(response.headers, "x-amzn-requestid"))
    return reply.finish_reason is not None  # The model had nothing to say.


def _is_fetched_later(exchange: Exchange, step: Step) -> bool:
    body = jsontree.container(exchange.request.content)
    return step.prompt.operation is not None or at(body, "background") is True


def _error_of_event(event: Object) -> str | None:
    if event.get("type") == "error":
        return error_in(event) or string(event, "message") or "no message"
    return error_in(event) or error_in(obj(event, "response"))


def _in_general(message: str) -> str:
    """Leave out the counts, IDs and names, in which two errors of one kind differ."""
    return _WORD_THAT_VARIES.sub("*", message)
