"""Query strings, URL-encoded forms and multipart uploads, as named values."""

import hashlib
import re
from collections.abc import Iterable
from email.message import Message
from email.parser import HeaderParser
from email.utils import collapse_rfc2231_value
from urllib.parse import parse_qsl

from . import utf8
from .jsontree import Json

FORM = re.compile(rb"[\w.%\[\]-]+=[^\s&]*(?:&[\w.%\[\]-]+=[^\s&]*)*")
"""A body that is a URL-encoded form, whatever its type says."""

_PLAIN_TEXT = re.compile(r'(?i)text/plain(?:;\s*charset="?utf-8"?)?\s*')
"""The type that a part has by default."""
_BOUNDARY = re.compile(rb"(?:\r\n)?(--[ -~]{1,200})\r\n")


def urlencoded(text: str) -> dict[str, Json]:
    return by_name(parse_qsl(text, keep_blank_values=True, errors="surrogateescape"))


def multipart(body: bytes) -> dict[str, Json] | None:
    """Return the parts of a well-formed upload, by name. Its first line gives the boundary.

    The `email` package reads only each part's headers. Given a whole 50 MB upload, it took 2.6 s of
    CPU and 600 MB, and wiretape may use 400 MB in all.
    """
    opening = _BOUNDARY.match(body)
    if not opening:
        return None
    boundary = b"\r\n" + opening[1]
    spans: list[tuple[int, int]] = []
    start = opening.end() - 2
    while (end := body.find(boundary, start)) >= 0:
        spans.append((start, end))
        start = end + len(boundary)
    if body[start:].strip() != b"--":
        return None
    return by_name(_part(body, start, end) for start, end in spans)


def content(data: bytes) -> str:
    """Return text as it is, and binary data as its size and hash."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"<{len(data)} bytes, sha256 {hashlib.sha256(data).hexdigest()}>"


def _part(body: bytes, start: int, end: int) -> tuple[str, Json]:
    """Return a part's name and value. The value is text for a plain field, else an object."""
    head_end = body.find(b"\r\n\r\n", start, end)
    if head_end < 0:
        head_end = end
    head, data = body[start:head_end], body[head_end + 4 : end]
    headers = HeaderParser().parsestr(utf8.decode(head).lstrip())
    part: dict[str, Json] = {name.lower(): str(value) for name, value in headers.items()}
    for known in ("content-disposition", "content-type", "content-length"):
        part.pop(known, None)
    filename, kind = _parameter(headers, "filename"), headers.get("content-type")
    if filename is not None:
        part |= {"filename": filename, "type": kind}
    elif kind and not _PLAIN_TEXT.fullmatch(kind):
        part["type"] = kind
    name = _parameter(headers, "name") or ""
    if not part:
        return name, content(data)
    return name, part | {"content": content(data)}


def _parameter(headers: Message, name: str) -> str | None:
    value = headers.get_param(name, header="content-disposition")
    if value is None:
        return None
    return collapse_rfc2231_value(value)


def by_name(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    """Group values by name. Only the order of one name's values has a meaning."""
    grouped: dict[str, list[Json]] = {}
    for name, value in pairs:
        grouped.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in grouped.items()}
