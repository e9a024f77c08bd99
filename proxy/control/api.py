"""Finds the endpoint of a control call, whether it came by HTTP or by the pipe."""

from collections.abc import Awaitable, Callable, Mapping

from ...replay.answering import made_up
from ...traffic.cassette.model import Response
from ...traffic.errors import WiretapeError
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json

type Endpoint = Callable[[dict[str, Json]], Awaitable[Json | Response]]


async def call(endpoints: Mapping[str, Endpoint], name: str, content: bytes) -> Response:
    """`endpoints` are by method and path, as in `POST state`."""
    if name not in endpoints:
        return _error("not_found", f"this run has no {name}; it has {', '.join(endpoints)}", 404)
    body = jsontree.container(content)
    if not isinstance(body, dict) or not jsontree.is_standard(body):
        return _error("bad_request", "the body must be a JSON object, with no NaN in it", 400)
    try:
        result = await endpoints[name](body)
    except WiretapeError as error:
        return _error("bad_request", str(error), 400)
    return result if isinstance(result, Response) else made_up.json_response(result)


def _error(code: str, message: str, status: int) -> Response:
    return made_up.error(code, f"wiretape: {message}", status)
