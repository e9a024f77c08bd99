"""Recorded text as a person would read it, without JSON escapes or percent-encoding."""

import json
import re
from urllib.parse import unquote

from ..traffic.wire import jsontree
from ..traffic.wire.deltas import joined_deltas, text_of

_STRING = re.compile(r'(?<!\\)"(?:[^"\\]++|\\.)*+"')
_CODE_POINTS = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_NON_ASCII = re.compile(r"\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})+)")
_PERCENTS = re.compile(r"(?:%[0-9a-fA-F]{2})+")
_MOST_NESTED = 4


def unescape(text: str, depth: int = _MOST_NESTED) -> str:
    """Undo all escapes. JSON may stand anywhere in the text, and its strings may hold more."""
    if depth and "\\" in text:
        text = _STRING.sub(lambda match: _string(match[0], depth), text)
        text = _CODE_POINTS.sub(lambda match: json.loads(f'"{match[0]}"'), text)
    return _PERCENTS.sub(_percents, text)


def legible(text: str) -> str:
    """Write out the escaped letters of JSON, which leaves it the same JSON. Other text stays."""
    if "\\u" not in text:
        return text
    try:
        jsontree.loads(text)
    except ValueError:
        return text
    # The pattern also meets an escaped backslash, after which `u` is just a letter.
    return _NON_ASCII.sub(lambda match: json.loads(f'"{match[1]}"') if match[1] else match[0], text)


def body_text(body: bytes) -> str:
    """Return a body as text. For a stream, put its joined deltas first."""
    text = text_of(body)
    return "\n".join([*(f'"{joined}"' for joined in joined_deltas(text)), text])


def _string(literal: str, depth: int) -> str:
    if "\\" not in literal:
        return literal
    try:
        return f'"{unescape(json.loads(literal), depth - 1)}"'
    except ValueError:
        return literal


def _percents(match: re.Match[str]) -> str:
    try:
        return unquote(match[0], errors="strict")
    except UnicodeDecodeError:  # "50%ab" is no encoding.
        return match[0]
