"""The responses that wiretape makes up itself."""

from ...traffic.cassette.model import Request, Response
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json
from ..matching import jsonrpc
from ..verdict.diagnosis import refusal_message
from ..verdict.findings import Finding


def json_response(value: Json, status: int = 200, **headers: str) -> Response:
    named = ((name.replace("_", "-"), text) for name, text in headers.items())
    return Response(status, (("content-type", "application/json"), *named), jsontree.dumps(value))


def error_body(code: str, message: str) -> Json:
    """Put the message in a shape from which every SDK shows it."""
    error: Json = {"type": code, "code": code, "message": message}
    return {"type": "error", "error": error, "message": message}


def error(code: str, message: str, status: int = 400, instead: Json = None) -> Response:
    """No SDK retries it."""
    kind = code.title().replace("_", "")
    body = instead or error_body(code, message)
    return json_response(body, status, x_should_retry="false", x_amzn_errortype=kind)


def refusal(request: Request, finding: Finding) -> Response:
    message = refusal_message(finding)
    return error("replay_mismatch", message, instead=jsonrpc.error_reply(request, message))


INTERNAL_ERROR = error(
    "internal_error", "wiretape: an error of its own, which it names when the run ends", 500
)
