"""A request reduced to what it means, as one JSON tree that is compared whole.

    {"method": "POST", "url": {"origin": …, "path": …}, "query": {…}, "$": the JSON body}

A form is under `form`, and any other body under `body`. A path into this tree is a finding's path.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from ..cassette.model import Document, Request, header
from ..wire import forms, jsontree
from ..wire.jsontree import Json
from . import jsonrpc, volatile

type View = dict[str, Json]

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_FORM = re.compile(rb"[^\s=&{]+=[^\s&]*(?:&[^\s=&]+=[^\s&]*)*")
_JSON_LINES = re.compile(r"(?i)ndjson|jsonl|json-seq")
# Unescaping one of these would make two different paths the same.
_MEANINGFUL_ESCAPE = re.compile(r"(?i)%(2f|25)")


def view_of(request: Request, headers: Collection[str] = ()) -> View:
    parts = urlsplit(request.url)
    host = parts.netloc.rpartition("@")[2].lower()
    path = _MEANINGFUL_ESCAPE.sub(lambda match: f"%25{match[1].upper()}", parts.path)
    view: View = {
        "method": request.method,
        "url": {
            "origin": f"{parts.scheme}://{host.removesuffix(_DEFAULT_PORTS.get(parts.scheme, ''))}",
            "path": unquote(path, errors="surrogateescape") or "/",
        },
        "query": forms.urlencoded(parts.query) if parts.query else {},
    }
    if headers:
        view["headers"] = {n: value for n in headers if (value := header(request.headers, n))}
    return view | _body(request)


def resembles(recorded: View, actual: View) -> bool:
    """The same endpoint, or one that differs in a single respect."""
    (old_origin, old), (new_origin, new) = _address(recorded), _address(actual)
    if len(old) != len(new):
        return False
    segments = sum(a != b for a, b in zip(old, new, strict=True))
    changes = segments + (old_origin != new_origin) + (recorded["method"] != actual["method"])
    return changes <= 1 and segments < len(old)


def _address(view: View) -> tuple[str, list[str]]:
    """Its origin and its path's segments, less the values that may be re-bound."""
    url = view["url"]
    assert isinstance(url, dict)
    return _masked(str(url["origin"]), str(url["path"]))


@lru_cache(maxsize=4096)
def _masked(origin: str, path: str) -> tuple[str, list[str]]:
    origin, path = volatile.TOKEN.sub("*", origin), volatile.TOKEN.sub("*", path)
    return origin, path.strip("/").split("/")


def _body(request: Request) -> View:
    body = request.body
    if isinstance(body, Document):
        return {"$": jsonrpc.without_ids(body.value)}
    if not body:
        return {}
    if (parts := forms.multipart(body)) is not None:
        return {"form": parts}
    kind = header(request.headers, "content-type")
    if "urlencoded" in kind.lower() and _FORM.fullmatch(body):
        return {"form": forms.urlencoded(body.decode(errors="surrogateescape"))}
    if _JSON_LINES.search(kind):
        lines: list[Json] = [jsontree.container(line) for line in body.splitlines() if line.strip()]
        if None not in lines:
            return {"$": lines}
    return {"body": forms.content(body)}
