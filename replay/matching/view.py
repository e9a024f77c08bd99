"""Reduce a request to what it means, as one JSON tree that is compared whole.

    {"method": "POST", "url": {"origin": …, "path": …}, "query": {…}, "headers": {…}, "$": …}

A JSON body is under `$`, a form under `form`, and any other body under `body`. A path into this
tree is a finding's path.
"""

from functools import lru_cache
from urllib.parse import unquote, urlsplit

from ...traffic.cassette.editing import without_checksums
from ...traffic.cassette.model import Document, Request, header
from ...traffic.wire import forms, jsontree, utf8
from ...traffic.wire.jsontree import Json
from ...traffic.wire.late_regex import late_regex
from ..reasons import id_formats
from . import jsonrpc

type View = dict[str, Json]

_OPERATION_HEADERS = frozenset(
    {
        "x-amz-target",
        "x-amz-copy-source",
        "soapaction",
        "x-http-method",
        "x-http-method-override",
        "x-method-override",
        "x-acs-action",
        "x-tc-action",
        "x-ms-copy-source",
        "destination",
    }
)
"""Each says what the request does, as the method or the path does in other APIs."""

_SOAP_ACTION = late_regex(r'(?i)soap\+xml.*;\s*action="?([^";]*)')
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_FORM = late_regex(rb"[^\s=&{]+=[^\s&]*(?:&[^\s=&]+=[^\s&]*)*")
_JSON_LINES = late_regex(r"(?i)ndjson|jsonl|json-seq")
# Unescaping one of these would make two different paths the same.
_MEANINGFUL_ESCAPE = late_regex(r"(?i)%(2f|25)")


def view_of(request: Request, headers: dict[str, Json] | None = None) -> View:
    """Return the request's view.

    A replay gives the `headers` that it compares. A reader sees those that name the operation.
    """
    parts = urlsplit(request.url)
    host = parts.netloc.rpartition("@")[2].lower()
    host = host.removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    path = _MEANINGFUL_ESCAPE.sub(lambda match: f"%25{match[1].upper()}", parts.path)
    view: View = {
        "method": request.method,
        "url": {
            "origin": f"{parts.scheme}://{host}",
            "path": unquote(path, errors="surrogateescape") or "/",
        },
        "query": forms.urlencoded(parts.query) if parts.query else {},
    }
    view["headers"] = _operation_headers(request) if headers is None else headers
    if trailers := without_checksums(request.trailers):  # The body itself is compared.
        view["trailers"] = forms.by_name(trailers)
    return view | _body(request)


def resembles(recorded: View, actual: View) -> bool:
    """Tell whether they differ in at most one of: the method, the origin, one path segment."""
    old_origin, old_segments = _address(recorded)
    new_origin, new_segments = _address(actual)
    if len(old_segments) != len(new_segments):
        return False
    changes = sum(old != new for old, new in zip(old_segments, new_segments, strict=True))
    if changes == len(old_segments):
        return False
    changes += old_origin != new_origin
    changes += recorded["method"] != actual["method"]
    return changes <= 1


def with_wildcards(address: str) -> str:
    """Put `*` for each loopback port, UUID and temporary path in a part of a URL."""
    for pattern in (id_formats.PORT, id_formats.UUID, id_formats.temp_path_pattern()):
        address = pattern.sub("*", address)
    return address


def _operation_headers(request: Request) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for name, value in request.headers:
        if name in _OPERATION_HEADERS:
            found[name] = header(request.headers, name)
        elif name == "content-type" and (action := _SOAP_ACTION.search(value)):
            found["soapaction"] = action[1]
    return {name: value for name, value in found.items() if value}


def _address(view: View) -> tuple[str, list[str]]:
    """Return its origin and its path's segments, with `*` for values that a run may make up."""
    url = view["url"]
    assert isinstance(url, dict)
    return _split_with_wildcards(str(url["origin"]), str(url["path"]))


@lru_cache(maxsize=4096)
def _split_with_wildcards(origin: str, path: str) -> tuple[str, list[str]]:
    return with_wildcards(origin), with_wildcards(path).strip("/").split("/")


def _body(request: Request) -> View:
    """Return the body as JSON, as a form, or else as text, each under its own key."""
    body = request.body
    if isinstance(body, Document):
        return {"$": jsonrpc.without_ids(body.value)}
    if not body:
        return {}
    if (parts := forms.multipart(body)) is not None:
        return {"form": parts}
    kind = header(request.headers, "content-type")
    if "urlencoded" in kind.lower() and _FORM.fullmatch(body):
        return {"form": forms.urlencoded(utf8.decode_exactly(body))}
    if _JSON_LINES.search(kind):
        lines: list[Json] = [jsontree.container(line) for line in body.splitlines() if line.strip()]
        if None not in lines:
            return {"$": lines}
    return {"body": forms.content(body)}
