"""What a body is, judged by its bytes: a foreign `content-type` may be filtered or missing."""

import re
from itertools import islice, pairwise

from ..cassette.model import Chunk, Headers, header
from ..wire import eventstream, forms, jsontree, utf8

FORM = "application/x-www-form-urlencoded"

_EVENTS = "text/event-stream"
_FRAMES = "application/vnd.amazon.eventstream"
_JSON_LINES = "application/x-ndjson"
_UNREADABLE = ("compress", "x-compress", "dcb", "dcz", "lz4", "snappy")
_MOST_CHUNKS = 1_000_000
_EVENT_START = re.compile(rb"\s*(?:data|event|id|retry|):")
_EVENT_END = re.compile(rb"(?>\r\n|\n|\r){2,}+")
_LINE_END = re.compile(rb"\n+")


def chunks(body: bytes, headers: Headers) -> tuple[Chunk, ...]:
    """Make a chunk for each event of a stream. None of these tools keeps the real boundaries."""
    kind = header(headers, "content-type").lower() or _media_type(body) or ""
    if "eventstream" in kind:
        sizes = [len(eventstream.join([frame])) for frame in eventstream.split(body)[0]]
    elif "event-stream" in kind or "ndjson" in kind or "jsonl" in kind:
        mark = _EVENT_END if "event-stream" in kind else _LINE_END
        ends = [match.end() for match in islice(mark.finditer(body), _MOST_CHUNKS)]
        sizes = [end - start for start, end in pairwise([0, *ends])]
    else:
        return ()
    return tuple(Chunk(size) for size in [*sizes, len(body) - sum(sizes)] if size)


def with_true_type(headers: Headers, body: bytes) -> Headers:
    """Work out a content type that was filtered, since clients and matching both go by it."""
    stated = header(headers, "content-type")
    if not stated or "/" in stated:
        return headers
    kind = _media_type(body)
    others = tuple(pair for pair in headers if pair[0] != "content-type")
    return (*others, ("content-type", kind)) if kind else others


def is_really_compressed(coding: str, body: bytes) -> bool:
    """Tell whether a body that did not decompress is compressed, or its header is out of date."""
    if coding.lower() in _UNREADABLE:
        return b"\0" in body or "\ufffd" in utf8.decode(body)
    return bool(coding) and body.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd"))


def _media_type(body: bytes) -> str | None:
    if jsontree.container(body) is not None:
        return "application/json"
    if _EVENT_START.match(body) and b"data:" in body:
        return _EVENTS
    if eventstream.split(body)[0]:
        return _FRAMES
    if body.strip() and all(map(jsontree.container, body.strip().splitlines())):
        return _JSON_LINES
    return FORM if forms.FORM.fullmatch(body) else None
