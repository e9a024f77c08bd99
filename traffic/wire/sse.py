"""Split a whole body into its events: server-sent events, JSON Lines or a JSON array.

The form is told from the bytes, because an imported cassette's content type can be wrong.
"""

from codecs import BOM_UTF8
from typing import NamedTuple

from . import jsontree, utf8
from .jsontree import Json


class ServerEvent(NamedTuple):
    name: str
    data: bytes


def events(body: bytes) -> list[ServerEvent]:
    """Return the server-sent events that hold data. The last needs no blank line after it."""
    found: list[ServerEvent] = []
    name = b""
    data: list[bytes] = []
    for line in [*body.removeprefix(BOM_UTF8).splitlines(), b""]:
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip()
        elif not line:
            if data:
                found.append(ServerEvent(utf8.decode(name) or "message", b"\n".join(data)))
            name, data = b"", []
    return found


def objects(body: bytes) -> list[dict[str, Json]]:
    """Return the JSON objects of a body, streamed or not. Skip the rest, such as `[DONE]`."""
    body = body.removeprefix(BOM_UTF8)
    if (whole := jsontree.container(body)) is not None:
        values = [whole]
    else:
        pieces = [event.data for event in events(body)] or body.splitlines()
        values = [jsontree.container(piece) for piece in pieces]
    found: list[dict[str, Json]] = []
    for value in values:
        if isinstance(value, dict):
            found.append(value)
        elif isinstance(value, list):
            found += [item for item in value if isinstance(item, dict)]
    return found
