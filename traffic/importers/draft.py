"""What a format's reader fills in: another tool's messages, put the way a cassette holds them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from ..cassette.editing import without_checksums
from ..cassette.model import Exchange, Header, Headers, Request, Response, header, parse_body
from ..errors import LimitError
from ..limits import BODY_BYTES, MIB, TOO_LARGE
from ..passing import is_http_url
from ..wire import compression
from . import bodies
from .bounds import FILE_BYTES
from .filtered import with_scheme

NO_REQUEST_BODY = "the source did not keep the request's body, so a request with one will not match"
NO_RESPONSE_BODY = "the source did not keep the response's body, so it replays empty"
_STILL_COMPRESSED = "a body could not be decompressed, so it is kept as it was, and not redacted"

_CONNECTION_HEADER = re.compile(
    r":.*|connection|content-length|host|keep-alive|proxy-(?:authorization|connection)|te|trailer"
    r"|transfer-encoding"
)
_OWN_URL = re.compile(r"(?:tool|span|mcp|wss?)://[^/\[\]]+(?:/|$)|wss?://\[[0-9a-f:]+\]")
_METHOD = re.compile(r"[A-Za-z][A-Za-z_-]*")


@dataclass
class Draft:
    """A cassette in the making. A reader makes a request, then its response, then adds both."""

    header: Header
    exchanges: list[Exchange] = field(default_factory=list[Exchange])
    """An empty ID is filled in later."""
    flaws: list[tuple[Exchange, str]] = field(default_factory=list[tuple[Exchange, str]])
    """What the source lacks for an exchange, as a warning for the user."""
    skipped: Counter[str] = field(default_factory=Counter[str])
    """How many items were left out, by the reason."""
    notes: list[str] = field(default_factory=list[str])
    """What the user should know of the source as a whole."""
    partial: bool = False
    takes_own_urls: bool = False
    """Whether the source may hold what wiretape stores beside HTTP: tool calls and channels."""
    _new_flaws: list[str] = field(default_factory=list[str])
    _size: int = 0

    def request(self, method: str, url: str, headers: Headers, body: bytes | None) -> Request:
        """Make a request. A body of `None` is one that the source is known to have lost."""
        url = with_scheme(url)
        self._check(method, url)
        length = header(headers, "content-length").strip()
        if body is None or (not body and re.fullmatch(r"[1-9][0-9]*", length)):
            self._new_flaws.append(NO_REQUEST_BODY)
        headers, body = self._decompress(headers, body or b"")
        return Request(method.upper(), url.partition("#")[0], headers, parse_body(body))

    def response(
        self, request: Request, status: int, headers: Headers, body: bytes | None
    ) -> Response:
        is_head = request.method == "HEAD"
        if body is None and not is_head and status not in (204, 304):
            self._new_flaws.append(NO_RESPONSE_BODY)
        plain, body = self._decompress(headers, body or b"")
        if is_head:  # There the length is the answer itself.
            plain += tuple(pair for pair in headers if pair[0] == "content-length")
        return Response(status, plain, body, chunks=bodies.chunks(body, plain))

    def add(self, exchange: Exchange) -> None:
        self.exchanges.append(exchange)
        self.flaws += [(exchange, flaw) for flaw in dict.fromkeys(self._new_flaws)]
        self._new_flaws.clear()

    def server_date(self) -> datetime | None:
        """Return the first exchange's time by its server's clock, unless a cache answered."""
        response = self.exchanges[0].response if self.exchanges else None
        if response is None or header(response.headers, "age"):
            return None
        return http_date(header(response.headers, "date"))

    def _check(self, method: str, url: str) -> None:
        where = f"request {len(self.exchanges) + self.skipped.total() + 1}"
        if not _METHOD.fullmatch(method):
            raise ValueError(f"{where} has no valid method")
        if not is_http_url(url) and not (self.takes_own_urls and _OWN_URL.match(url)):
            raise ValueError(f"{where} has no valid http or https URL")

    def _decompress(self, headers: Headers, body: bytes) -> tuple[Headers, bytes]:
        """Decompress a body if it needs it. Some tools have done so, and kept the header."""
        if len(body) > BODY_BYTES:
            raise LimitError(TOO_LARGE)
        coding = header(headers, "content-encoding")
        # A name that is no coding was filtered, and gzip is told by its bytes.
        is_unknown = bool(coding) and not compression.is_supported(coding)
        plain = compression.inflate(body, "gzip" if is_unknown else coding)
        if (size := self._size + len(plain)) > FILE_BYTES:
            raise LimitError(f"its bodies add up to more than the limit of {FILE_BYTES // MIB} MiB")
        self._size = size
        is_still_compressed = plain is body and bodies.is_really_compressed(coding, body)
        if is_still_compressed:
            self._new_flaws.append(_STILL_COMPRESSED)
        if plain is not body:
            headers = without_checksums(headers)
        kept = tuple(pair for pair in headers if not _CONNECTION_HEADER.fullmatch(pair[0]))
        if not is_still_compressed:
            kept = tuple(pair for pair in kept if pair[0] != "content-encoding")
        return bodies.with_true_type(kept, plain), plain


def http_date(text: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
