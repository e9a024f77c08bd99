"""The headers of a replayed answer, as they go on the wire."""

from ...traffic.cassette.model import Headers

ID_HEADER = "x-wiretape-id"

OF_THE_CONNECTION = frozenset(
    {
        "connection",
        "content-length",
        "host",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
    }
)


def wire_headers(headers: Headers) -> list[tuple[bytes, bytes]]:
    """Encode them. A cassette may be edited, and no value in it may start a header of its own."""
    return [
        (_on_one_line(name).replace(b":", b""), _on_one_line(value).strip())
        for name, value in headers
        if name not in OF_THE_CONNECTION and name.strip(": ") and " " not in name
    ]


def announced(trailers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    """Return the header that names these trailers, if there are any."""
    return [(b"trailer", b", ".join(dict(trailers)))] if trailers else []


def as_spelled(
    fields: list[tuple[bytes, bytes]], names: tuple[str, ...]
) -> list[tuple[bytes, bytes]]:
    """Give them the server's own capitals and order. An agent may read `dict(headers)["ETag"]`."""
    left = list(fields)
    spelled: list[tuple[bytes, bytes]] = []
    for name in map(_on_one_line, names):
        spelled += [(name, value) for key, value in left if key == name.lower()]
        left = [field for field in left if field[0] != name.lower()]
    return spelled + left


def _on_one_line(text: str) -> bytes:
    return text.encode("latin-1", "replace").translate(None, b"\r\n\0")
