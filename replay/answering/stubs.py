"""Choose the `[[stub]]` for a call, write its answer, or say which stub the call lacks."""

import glob
from collections.abc import Iterable, Sequence
from urllib.parse import parse_qsl, unquote, urlsplit

from ...settings.rules import toml_string
from ...settings.stubs import Stub
from ...traffic.cassette import grpc, local
from ...traffic.cassette.model import Document, Request, Response, header
from ...traffic.providers import mcp
from ...traffic.providers.decode import api_of
from ...traffic.providers.shapes import Object, obj
from ...traffic.text import first_few
from ...traffic.user_names import is_slip
from ...traffic.wire import jsontree, utf8
from ...traffic.wire.jsontree import Json
from .made_up import json_response

_ANY_RESULT = "result = { ok = true }  # what it should answer"


def stub_for(request: Request, stubs: Sequence[Stub]) -> Stub | None:
    """Of those that fit, take the one that names most arguments, and then the last."""
    given = _arguments(request)
    fitting = [
        stub
        for stub in reversed(stubs)
        if _is_addressed(stub, request) and _holds(given, stub.arguments)
    ]
    return max(fitting, key=lambda stub: len(stub.arguments), default=None)


def stubbed_answer(stub: Stub, request: Request) -> Response:
    if mcp.called_tool(request):
        return json_response(mcp.tool_answer(request, stub.result))
    if stub.tool:
        return json_response(stub.result)
    status = stub.status or 200
    if stub.result is None or status in (204, 304):
        return Response(status)
    if isinstance(stub.result, str):
        kind = ("content-type", "text/plain; charset=utf-8")
        return Response(status, (kind,), utf8.encode(stub.result))
    return json_response(stub.result, status)


def how_to_stub(request: Request, stubs: Sequence[Stub]) -> str | None:
    """Give the table to paste, if a stub can answer such a call, and name those that came near."""
    address = urlsplit(request.url)
    if name := _tool_name(request):
        keys = {"tool": name}
    elif _is_plain_http(request):
        path = glob.escape(unquote(address.path) or "/")
        keys = {"method": request.method, "host": address.hostname or "", "path": path}
    else:
        return None
    lines = ["To answer it, add this to wiretape.toml:", "[[stub]]"]
    lines += [f"{key} = {toml_string(value)}" for key, value in keys.items()]
    lines.append(_ANY_RESULT)
    for stub in stubs:
        if _is_addressed(stub, request):
            lines.append(f"# The stub for {stub} is for other arguments.")
        elif stub.tool and not name and stub.tool.lower() in request.url.lower():
            lines.append(f"# The stub for {stub} fits an MCP or frozen tool, and no HTTP call.")
        elif _is_misspelt(stub, keys):
            lines.append(f"# There is a stub for {stub}. Is that misspelt?")
    return "\n".join(lines)


def spelled_call(request: Request) -> str:
    if name := _tool_name(request):
        return f"tool `{name}` {jsontree.text(_arguments(request))}"
    return f"{request.method} {request.url} {utf8.decode(request.content)}".rstrip()


def unused_stubs_note(names: Iterable[str]) -> str | None:
    unused = list(dict.fromkeys(names))
    return f"no call was answered by the stub for {first_few(unused, 5)}" if unused else None


def _tool_name(request: Request) -> str | None:
    call = mcp.called_tool(request)
    return call.name if call else local.tool_name(request)


def _is_plain_http(request: Request) -> bool:
    is_special = grpc.is_grpc(request.headers) or api_of(request) is not None
    return request.url.startswith("http") and not is_special


def _is_addressed(stub: Stub, request: Request) -> bool:
    if stub.tool:
        return stub.tool == _tool_name(request)
    if not _is_plain_http(request) or (stub.method or request.method).upper() != request.method:
        return False
    return any(rule.applies_to(request.url) for rule in stub.addresses)


def _is_misspelt(stub: Stub, keys: dict[str, str]) -> bool:
    written = {"tool": stub.tool, "host": stub.host, "path": stub.path}
    pairs = [(value.lower(), keys.get(key, "").lower()) for key, value in written.items() if value]
    return all(ours == real or is_slip(ours, real) for ours, real in pairs)


def _arguments(request: Request) -> Object:
    """Return a tool's arguments. Those of HTTP are its query, and its JSON object or form."""
    if call := mcp.called_tool(request):
        return obj(call.arguments)
    given: dict[str, Json] = dict(parse_qsl(urlsplit(request.url).query))
    if isinstance(request.body, Document):
        given.update(obj(request.body.value))
    elif "x-www-form-urlencoded" in header(request.headers, "content-type"):
        given.update(parse_qsl(utf8.decode(request.body)))
    return given


def _holds(given: Object, wanted: Object) -> bool:
    return all(key in given and _is_equal(given[key], value) for key, value in wanted.items())


def _is_equal(given: Json, wanted: Json) -> bool:
    """Take 40 for 40.0, and for the "40" of a query. `true` is not 1."""
    if isinstance(given, str) and not isinstance(wanted, str):
        return given == jsontree.text(wanted)
    return given == wanted and isinstance(given, bool) == isinstance(wanted, bool)
