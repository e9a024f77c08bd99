"""Turns the marks that another tool left for filtered secrets into our placeholder.

A mark matches only itself, where our placeholder matches the key that a live agent sends. The
redactor leaves a blank such as `***` alone. So this replaces the known marks, in a field with a
secret's name and in a URL. Any other mark stays, since a wildcard there would hide drift.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote_plus

from ..cassette.model import Document, Request, header
from ..redaction import names
from ..redaction.stand_ins import PLACEHOLDER
from ..wire import walk
from ..wire.jsontree import JsonPath

_SECRET_NAME = r"[\w -]{0,60}(?:key|token|secret|password|credentials?)"
_SECRET_MARK_IN_URL = re.compile(rf"(?i)(?:<|%3C){_SECRET_NAME}(?:>|%3E)")
_MARK = re.compile(
    rf"(?i)<{_SECRET_NAME}>|\{{\{{{_SECRET_NAME}\}}\}}|[\W_]*(?:redacted|filtered|scrubbed)[\W_]*"
    r"|(?-i:DUMMY|[A-Z0-9_-]+-XXX|(?:[A-Z0-9]+_)*(?:API_KEY|TOKEN)|X{4,})|\*{3,}"
)
_ANY_MARK_IN_URL = re.compile(r"(?:<|%3C)([A-Z][A-Z0-9_]{2,60})(?:>|%3E)|(?<=://)<([\w -]{1,60})>")
_MARK_AT_START = re.compile(r"<[\w -]{1,60}>")


def with_our_placeholders(request: Request) -> Request:
    address, mark, query = _SECRET_MARK_IN_URL.sub(PLACEHOLDER, request.url).partition("?")
    body = request.body
    if isinstance(body, Document):
        body = Document(walk.with_texts(body.value, _in_json))
    elif "urlencoded" in header(request.headers, "content-type"):
        body = _in_query(body.decode("latin-1")).encode("latin-1")
    return replace(request, url=address + mark + _in_query(query), body=body)


def with_scheme(url: str) -> str:
    """Make a URL of `<API_BASE>/chat`, in which the mark stands where the host would."""
    return f"https://{url}" if _MARK_AT_START.match(url) else url


def with_marks_filled(request: Request, fills: Mapping[str, str]) -> Request:
    """Put the user's values in place of marks in the URL. `fills` has their bare names."""
    url = request.url
    for name, value in fills.items():
        if "://" in value and url.startswith(f"https://<{name}>"):
            url = url.removeprefix("https://")
            if url.startswith(f"<{name}>/"):
                value = value.removesuffix("/")
        url = url.replace(f"<{name}>", value).replace(f"%3C{name}%3E", value)
    return replace(request, url=url)


def marks_left(url: str) -> list[str]:
    """Name what was filtered although it is no credential, such as `AWS_REGION`."""
    return [anywhere or as_host for anywhere, as_host in _ANY_MARK_IN_URL.findall(url)]


def is_filter_mark(value: str) -> bool:
    return len(value) < 100 and bool(_MARK.fullmatch(value))


def _is_mark(name: str, value: str) -> bool:
    return names.field(name) is not None and is_filter_mark(value)


def _in_query(query: str) -> str:
    def pair(text: str) -> str:
        name, _, value = text.partition("=")
        is_mark = _is_mark(unquote_plus(name), unquote_plus(value))
        return f"{name}={PLACEHOLDER}" if is_mark else text

    return "&".join(map(pair, query.split("&")))


def _in_json(path: JsonPath, text: str) -> str:
    return PLACEHOLDER if isinstance(path[-1], str) and _is_mark(path[-1], text) else text
