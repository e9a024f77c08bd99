"""HAR, as browsers, proxies, Playwright, Polly.JS and `wiretape export har` write it."""

import base64
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from urllib.parse import unquote_plus, urlencode

from ..cassette.model import Chunk, Exchange, Header, Headers, Request, header
from ..providers.shapes import as_text, items
from ..wire import jsontree
from .bodies import FORM
from .draft import Draft
from .har_schema import Body, Entry, File, HarRequest, Log, OwnEntry, Param
from .source import FileReader, Source
from .yamltree import Tree

_ANOTHER_RUN = timedelta(minutes=10)
_LONGEST_MS = 1e9
_CHARSET = re.compile(r"(?i)charset=\"?([\w-]+)")
_OTHER_SCHEME = re.compile(r"(?i)(?!https?:)[a-z][a-z-]*:")
_HEX = re.compile(r"(?:[0-9a-f]{2})+")


def recognises(tree: Tree) -> bool:
    return isinstance(tree, dict) and isinstance(tree.get("log"), dict)


def read(source: Source) -> Draft:
    log = File.model_validate(source.tree).log
    draft = Draft(Header(source="har"))
    entries = [each for each in log.entries if (log.own and each.own) or _is_plain_http(each)]
    if left_out := len(log.entries) - len(entries):
        draft.skipped["not a plain HTTP call (a WebSocket, a tunnel or a data: URL)"] = left_out
    if own := log.own:
        draft.header = Header(own.recorded_at, via=own.via, routes=own.routes, source="har")
        draft.partial, draft.takes_own_urls = own.partial, True
        for entry in entries:
            draft.add(_with_own_fields(_exchange(entry, draft, source.read_file), entry.own))
        return draft
    dates = [date for entry in entries if (date := _date(entry))]
    origin = None
    if dates and len(dates) == len(entries):
        # Polly sorts its entries by a hash.
        entries.sort(key=lambda entry: _date(entry) or dates[0])
        draft.header = replace(draft.header, recorded_at=min(dates))
        if _dates_show_order(sorted(dates), log):
            origin = min(dates)
    for entry in entries:
        draft.add(_with_times(_exchange(entry, draft, source.read_file), entry, origin))
    return draft


def _is_plain_http(entry: Entry) -> bool:
    is_upgrade = entry.response is not None and entry.response.status == 101
    is_tunnel = entry.request.method == "CONNECT"
    return not (is_upgrade or is_tunnel or _OTHER_SCHEME.match(entry.request.url))


def _date(entry: Entry) -> datetime | None:
    with suppress(ValueError):
        date = datetime.fromisoformat(entry.started or "")
        if date.tzinfo and 2000 <= date.year < 2200:  # Writers with no clock put 1970.
            return date
    return None


def _dates_show_order(dates: list[datetime], log: Log) -> bool:
    if not any(date.microsecond for date in dates):
        return False
    # Polly adds new calls to an old recording, which says nothing of their place in a run.
    has_long_gap = any(later - earlier > _ANOTHER_RUN for earlier, later in pairwise(dates))
    return not (log.polly_name and has_long_gap)


def _with_times(exchange: Exchange, entry: Entry, origin: datetime | None) -> Exchange:
    date, time = _date(entry), entry.time or 0
    if origin is None or date is None or not 0 < time < _LONGEST_MS:
        return exchange
    start = (date - origin).total_seconds()
    end = round(start + time / 1000, 6)
    response, receive = exchange.response, entry.timings and entry.timings.receive
    if response and receive and 0 < receive <= time:
        response = replace(response, at=round(start + (time - receive) / 1000, 6))
    return replace(exchange, response=response, start=start, end=end)


def _with_own_fields(exchange: Exchange, own: OwnEntry | None) -> Exchange:
    if own is None:
        return exchange
    chunks = tuple(Chunk(size, at) for at, size in own.chunks)
    response = exchange.response and replace(
        exchange.response, at=own.at, chunks=chunks, trailers=own.response_trailers
    )
    if response is None and own.ending == "complete":
        own = own.model_copy(update={"ending": "failed"})
    request = replace(exchange.request, route=own.route, trailers=own.request_trailers)
    fields = own.model_dump(
        exclude={"route", "at", "chunks", "request_trailers", "response_trailers"}
    )
    return Exchange(request=request, response=response, **fields)


def _exchange(entry: Entry, draft: Draft, read_file: FileReader) -> Exchange:
    request, answer = _request(entry.request, draft, read_file), entry.response
    if answer is None or answer.status is None or answer.status <= 0:
        error = (answer and answer.error) or "the source has no response"
        return Exchange("", request, None, ending="failed", error=error)
    content = answer.content or Body()
    headers = _with_content_type(answer.headers, content)
    if content.file:
        body = read_file(content.file)
    else:
        body = _bytes(content, headers, transcode=entry.own is None)
        if not body and (content.size or 0) > 0:
            body = None
    return Exchange("", request, draft.response(request, answer.status, headers, body))


def _request(asked: HarRequest, draft: Draft, read_file: FileReader) -> Request:
    posted, headers = asked.post_data or Body(), asked.headers
    if posted.text or posted.params or posted.file:
        headers = _with_content_type(headers, posted)
    if posted.file:
        return draft.request(asked.method, asked.url, headers, read_file(posted.file))
    body = _bytes(posted, (), transcode=False)
    if not body and FORM in header(headers, "content-type"):
        body = _form(posted.params)
    is_lost = not body and (bool(posted.params) or (asked.body_size or 0) > 0)
    return draft.request(asked.method, asked.url, headers, None if is_lost else body)


def _form(params: list[Param]) -> bytes:
    """Write the fields as a form. Return nothing if one is an object, whose bytes are unknown."""
    pairs: list[tuple[str, str]] = []
    for param in params:
        for value in items(param.value) or [""]:
            if isinstance(value, dict | list):
                return b""
            # Chrome leaves the parameters percent-encoded, and Firefox does not.
            pairs.append((unquote_plus(param.name), unquote_plus(as_text(value))))
    return urlencode(pairs, errors="surrogatepass").encode()


def _with_content_type(headers: Headers, body: Body) -> Headers:
    if header(headers, "content-type") or "/" not in (kind := body.mime_type or ""):
        return headers
    return (*headers, ("content-type", kind))


def _bytes(body: Body, headers: Headers, *, transcode: bool) -> bytes:
    text = body.text or ""
    is_base64 = (body.encoding or body.custom_encoding or "").lower() == "base64"
    try:
        if is_base64:
            return b"".join(base64.b64decode(part) for part in _chunks_in(text) or [text])
        if body.is_hex:
            return bytes.fromhex("".join(_chunks_in(text) or [text]))
    except ValueError:
        raise ValueError(f"a body is not valid {'base64' if is_base64 else 'hex'}") from None
    # Before version 5, Polly marked the hex chunks of a compressed body in no way.
    parts = _chunks_in(text) if header(headers, "content-encoding") else []
    if parts and parts[0].startswith("1f8b") and all(map(_HEX.fullmatch, parts)):
        return bytes.fromhex("".join(parts))
    if transcode and (charset := _CHARSET.search(header(headers, "content-type"))):
        with suppress(LookupError, ValueError):  # HAR holds text as Unicode, whatever was sent.
            return text.encode(charset[1])
    return text.encode(errors="surrogatepass")


def _chunks_in(text: str) -> list[str]:
    """Return the chunks of a body that Polly stored as a JSON list of them, or else none."""
    parts = jsontree.container(text) if text.startswith("[") else None
    texts = [part for part in parts or () if isinstance(part, str)]
    return texts if len(texts) == len(parts or ()) else []
