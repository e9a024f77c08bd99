"""Query strings, URL-encoded forms and multipart uploads, as named values."""

import hashlib
import re
from collections.abc import Iterable
from urllib.parse import parse_qsl

from .jsontree import Json

_DISPOSITION = re.compile(r'(?i)\b(name|filename)\*?=(?:"((?:[^"\\]|\\.)*)"|([^;\s]+))')
_CONTENT_TYPE = re.compile(r"(?im)^content-type:\s*(.*?)\s*$")
_BOUNDARY = re.compile(rb"(?:\r\n)?(--[ -~]{1,200})\r\n")


def urlencoded(text: str) -> dict[str, Json]:
    return _by_name(parse_qsl(text, keep_blank_values=True, errors="surrogateescape"))


def multipart(body: bytes) -> dict[str, Json] | None:
    """The parts of a well-formed upload. Its first line gives the boundary."""
    opening = _BOUNDARY.match(body)
    if not opening:
        return None
    *parts, closing = body[opening.end() - 2 :].split(b"\r\n" + opening[1])
    if closing.strip() != b"--":
        return None
    return _by_name(map(_part, parts))


def content(data: bytes) -> str:
    """Text as itself; anything else as a description that differs whenever the bytes do."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"<{len(data)} bytes, sha256 {hashlib.sha256(data).hexdigest()}>"


def _part(raw: bytes) -> tuple[str, Json]:
    head, _, data = raw.partition(b"\r\n\r\n")
    headers = head.decode(errors="surrogateescape")
    names = {m[1].lower(): m[2] or m[3] or "" for m in _DISPOSITION.finditer(headers)}
    name = names.get("name", "")
    if "filename" not in names:
        return name, content(data)
    kind = _CONTENT_TYPE.search(headers)
    return name, {
        "filename": names["filename"],
        "type": kind[1] if kind else None,
        "content": content(data),
    }


def _by_name(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    """The order of different names means nothing; that of one name's values does."""
    grouped: dict[str, list[Json]] = {}
    for name, value in pairs:
        grouped.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in grouped.items()}
