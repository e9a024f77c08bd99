"""Edit a response body, also where the text to edit is spread over a stream's deltas.

A model streams its words a few characters at a time, each piece a JSON string in an event of its
own. The strings under one key are joined, still escaped, and searched as one text. An edit found
there is mapped back onto the pieces, so no event is parsed and written again, and every byte
outside the edit stays as it was.
"""

import base64
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate

from ..limits import MIB
from . import eventstream, utf8
from .edits import Edit, Finder, Spans
from .late_regex import late_regex

_BINARY_PIECE_BYTES = 4 * MIB

_PIECE = late_regex(
    r'"(?P<key>\w+)"\s*:\s*(?:"(?P<text>(?:[^"\\]++|\\.)*+)"|(?P<number>\d+))'
    r"|^data: ?+(?P<plain>[^{\[\r\n][^\r\n]*)",
    re.MULTILINE,
)
_WRAPPED = late_regex(rb'(?<="bytes":")[A-Za-z0-9+/=]+')
_LINE = late_regex(r"[^\n\0]+")
# Labels repeat whole in each event. Joining them would make up text that is not there.
_LABELS = ("id", "type", "object", "model", "role", "name", "url", "p", "obfuscation")
_LABEL_ENDINGS = ("_id", "Id", "fingerprint", "Version")
_IN_A_DELTA = late_regex(r'"delta"\s*:|"done"\s*:\s*false|"candidates"\s*:')
_WHOLE_ARGUMENTS = late_regex(r'"(?:args|arguments)"\s*:\s*\{[^\n\0]*')
"""Gemini and Ollama send a call's arguments as one object, so its texts are no pieces."""
_STREAM = late_regex(r"\s*(?:data:|event:|id:|retry:|:|\[\s*\{|\{[^\n]*\}\s*[\n\0]\s*[{\0])")


def rewrite(body: bytes, change: Callable[[str], str]) -> bytes:
    """Apply `change` to the body's text. In an AWS event stream, that is its frames' payloads."""
    frames, rest = eventstream.split(body)
    if frames:
        return _rewrite_frames(frames, rest, change)
    text = utf8.decode_exactly(body)
    changed = change(text)
    if changed == text:
        return body
    return utf8.encode_exactly(changed)


def _rewrite_frames(
    frames: list[eventstream.Frame], rest: bytes, change: Callable[[str], str]
) -> bytes:
    """Change the payloads as one text, joined by zero bytes, so that an edit can span frames."""
    payloads = [_unwrapped(frame.payload) for frame in frames]
    changed = rewrite(b"\0".join([*payloads, rest]), change).split(b"\0", len(frames))
    could_not_split = len(changed) <= len(frames) or any(b"\0" in each for each in payloads)
    if could_not_split:
        changed = [rewrite(payload, change) for payload in [*payloads, rest]]
    return eventstream.join(map(_rewrapped, frames, payloads, changed)) + changed[-1]


def rewrite_in_pieces(body: bytes, change: Callable[[str], str]) -> bytes:
    """Do as `rewrite` does, but take a large binary body a few megabytes at a time.

    As text, binary data takes four times its size in memory. The cuts are at zero bytes, which no
    text holds, so no word is cut in two.
    """
    if len(body) <= _BINARY_PIECE_BYTES or eventstream.starts_with_frame(body):
        return rewrite(body, change)
    pieces: list[bytes | memoryview] = []
    has_changed = False
    start = 0
    while start < len(body):
        end = body.find(b"\0", start + _BINARY_PIECE_BYTES)
        if end < 0:
            end = len(body)
        old = body[start:end]
        new = rewrite(old, change)
        if new is old:
            pieces.append(memoryview(body)[start:end])
        else:
            pieces.append(new)
            has_changed = True
        start = end
    if has_changed:
        return b"".join(pieces)
    return body


def text_of(body: bytes) -> str:
    """Return the text that `rewrite` would change."""
    frames, rest = eventstream.split(body)
    return utf8.decode(b"\0".join([*(_unwrapped(f.payload) for f in frames), rest]))


def across_deltas(text: str, find: Finder) -> Iterator[Edit]:
    """Run `find` on the joined deltas, and yield its edits as edits to `text`."""
    for spans in _pieces_by_text(text):
        offsets = [0, *accumulate(end - start for start, end in spans)]
        for edit in find("".join(text[start:end] for start, end in spans)):
            replacement = edit.text
            for n in range(bisect_right(offsets, edit.start) - 1, len(spans)):
                if offsets[n] >= edit.end:
                    break
                shift = spans[n][0] - offsets[n]
                start, end = max(edit.start, offsets[n]), min(edit.end, offsets[n + 1])
                yield Edit(start + shift, end + shift, replacement)
                replacement = ""


def token_spans(text: str) -> Spans:
    """Find the pieces that are surely parts of a longer text, and mean nothing by themselves.

    Other strings under one key may as well be whole values, as in a list or a closing event.
    """
    events = Spans(line.span() for line in _LINE.finditer(text) if _IN_A_DELTA.search(line[0]))
    pieces = (span for spans in _pieces_by_text(text) for span in spans)
    return Spans(span for span in pieces if span[0] in events)


def joined_deltas(text: str) -> list[str]:
    return ["".join(text[start:end] for start, end in spans) for spans in _pieces_by_text(text)]


def _pieces_by_text(text: str) -> list[list[tuple[int, int]]]:
    """List the spans of the pieces of each text that a stream may spell out."""
    if not _STREAM.match(text):
        return []
    # Parallel tool calls may interleave, and their `index` may stand before or after the piece.
    # So the pieces under one key are joined in two ways: all of them, and by the latest index.
    groups: dict[tuple[str, str | None], list[tuple[int, int]]] = {}
    index = None
    whole = Spans(match.span() for match in _WHOLE_ARGUMENTS.finditer(text))
    for match in _PIECE.finditer(text):
        key = match["key"] or "data"
        if match["number"]:
            if key.lower().endswith("index"):
                index = match["number"]
        elif _is_content(key) and match.start() not in whole and (match["text"] or match["plain"]):
            for group in {(key, None), (key, index)}:
                groups.setdefault(group, []).append(match.span(match.lastgroup or 0))
    unique = {tuple(spans): spans for spans in groups.values() if len(spans) > 1}
    return list(unique.values())


def _is_content(key: str) -> bool:
    return key not in _LABELS and not key.endswith(_LABEL_ENDINGS)


def _unwrapped(payload: bytes) -> bytes:
    """Return the model's own JSON, which Bedrock's `invoke` streams carry in base64."""
    wrapped = _WRAPPED.search(payload)
    if wrapped and len(wrapped[0]) % 4 == 0:
        with suppress(ValueError):
            return base64.b64decode(wrapped[0])
    return payload


def _rewrapped(frame: eventstream.Frame, old: bytes, new: bytes) -> eventstream.Frame:
    if new == old:
        return frame
    if old is not frame.payload:
        new = _WRAPPED.sub(base64.b64encode(new), frame.payload, count=1)
    return frame._replace(payload=new)
