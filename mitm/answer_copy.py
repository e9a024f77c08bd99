"""Copies an HTTP answer into its call's recording as it passes, and decompresses it on the way."""

from typing import override

from mitmproxy import http

from ..session.call import AgentCall
from ..session.connections import address
from ..session.playing.headers import ID_HEADER
from ..session.recording.base_recorder import PendingExchange
from ..traffic.cassette.editing import without_checksums
from ..traffic.errors import LimitError, reason_for
from ..traffic.wire import compression
from .call import head_of, stored_headers, stored_trailers, text_headers


class AnswerCopy:
    def __init__(self, call: AgentCall, pending: PendingExchange) -> None:
        self.call, self._pending = call, pending
        self._is_held = False
        """Whether it is compressed, and read whole before the agent gets any of it."""
        self._inflater: compression.Inflater | None = None
        self._undecoded = b""
        """What has come so far, for as long as it has given no plain byte."""
        self._size: int | None = None
        self._damage: str | None = None

    def take_head(self, request: http.Request, response: http.Response) -> None:
        sized = "content-length" in response.headers
        coding = text_headers(response).get("content-encoding", "")
        is_arriving = response.raw_content is None
        if is_arriving and compression.is_supported(coding) and _has_body(request, response):
            if sized:  # It is no stream, so its headers can wait until its body bears them out.
                response.raw_content = b""  # Only an answer with no content yet is streamed.
                self._is_held = True
                return
            self._inflater = compression.Inflater(coding)
            _as_inflated(request, response)
        headers = stored_headers(response.headers, without=[ID_HEADER])
        length = text_headers(response).get("content-length", "")
        if request.method == "HEAD" and sized:
            headers += (("content-length", length),)
        self.call.head(head_of(response, headers), sized=sized)
        response.headers[ID_HEADER] = self._pending.exchange.id
        if is_arriving:
            if length.isdecimal() and "trailer" not in response.headers:
                self._size = int(length)
            response.stream = self._tap
        elif response.raw_content:  # A fork answered it from the parent cassette.
            self.call.chunk(response.raw_content)

    def take_end(self, response: http.Response) -> bool:
        """Return False if the agent must not get the answer."""
        self._pending.trailers = stored_trailers(response)
        if self._is_held:
            try:
                self._take_whole(response)
            except ValueError as error:
                self._damage = str(error)
            except LimitError as error:
                self.give_up(str(error))
                return False
        if self._damage is None:
            self.call.end()
            return True
        # Damaged bytes are not kept: they may hold a secret that redaction cannot read.
        self.call.end("failed", self._damage)
        self.call.session.warn(f"{address(self.call.request)} failed: {self._damage}")
        return False

    def give_up(self, reason: str) -> None:
        """Leave the call out, as its answer is too large to keep."""
        self.call.discard()
        self.call.session.mode.lose_call(f"the reply to {address(self.call.request)}: {reason}")

    def _tap(self, data: bytes) -> list[bytes]:
        """See one chunk. An exception here would stall the connection, so none leaves."""
        if self._damage is not None or self.call.pending is None:
            return []
        try:
            if plain := self._plain(data):
                self.call.chunk(plain)
                if self._is_whole():
                    self._end_early()
                return [plain]
        except ValueError as error:
            self._damage = str(error)
        except LimitError as error:
            self.give_up(str(error))
        return []  # An empty chunk would end a chunked body.

    def _is_whole(self) -> bool:
        return self._pending.size == self._size

    def _plain(self, data: bytes) -> bytes:
        if self._inflater is None:
            return data
        if self._pending.size:
            return self._inflater.feed(data)
        self._undecoded += data
        if not self._is_mislabelled(self._undecoded, self._inflater.coding):
            return self._inflater.feed(data)
        self._inflater = None
        return self._undecoded

    def _end_early(self) -> None:
        """Record it before its last byte leaves, so a kill loses nothing that the agent had."""
        try:
            self.call.end()
        except Exception as error:
            self.call.session.fail(reason_for(error))

    def _take_whole(self, response: http.Response) -> None:
        body, coding = response.raw_content or b"", text_headers(response)["content-encoding"]
        if not self._is_mislabelled(body, coding):
            body = response.raw_content = compression.Inflater(coding).feed(body)
            _drop_compression_headers(response)
            response.headers["content-length"] = str(len(body))
        headers = stored_headers(response.headers, without=[ID_HEADER])
        self.call.head(head_of(response, headers), sized=True)
        self.call.chunk(body)
        response.headers[ID_HEADER] = self._pending.exchange.id

    def _is_mislabelled(self, body: bytes, coding: str) -> bool:
        """Tell whether it is only labelled as compressed, and warn if so."""
        if not compression.is_mislabelled(body, coding):
            return False
        message = f"the reply to {address(self.call.request)} is labelled {coding} and is not"
        self.call.session.warn(f"{message}, so its bytes are kept as they came")
        return True


class UntouchedCopy(AnswerCopy):
    """Passes on every byte as it came, whatever becomes of the copy."""

    _received = 0

    @override
    def take_head(self, request: http.Request, response: http.Response) -> None:
        stored, length = response.copy(), text_headers(response).get("content-length", "")
        coding = text_headers(response).get("content-encoding", "")
        if compression.is_supported(coding) and _has_body(request, response):
            self._inflater = compression.Inflater(coding)
            _drop_compression_headers(stored)
        headers = stored_headers(stored.headers, without=[ID_HEADER])
        if request.method == "HEAD" and length:
            headers += (("content-length", length),)
        self.call.head(head_of(stored, headers), sized=bool(length))
        if not self.call.is_inbound:
            response.headers[ID_HEADER] = self._pending.exchange.id
        if length.isdecimal() and "trailer" not in response.headers:
            self._size = int(length)
        if response.raw_content is None:
            response.stream = self._tap
        elif response.raw_content:
            self._tap(response.raw_content)

    @override
    def take_end(self, response: http.Response) -> bool:
        super().take_end(response)
        return True

    @override
    def _tap(self, data: bytes) -> list[bytes]:
        self._received += len(data)
        super()._tap(data)
        return [data] if data else []

    @override
    def _is_whole(self) -> bool:
        return self._received == self._size


def _has_body(request: http.Request, response: http.Response) -> bool:
    return (
        request.method != "HEAD"
        and response.status_code not in (204, 206, 304)
        and text_headers(response).get("content-length") != "0"
    )


def _drop_compression_headers(response: http.Response) -> None:
    names = {name for name, _ in without_checksums(stored_headers(response.headers))}
    for name in list(text_headers(response)):
        if name.lower() not in names or name.lower() == "content-encoding":
            del response.headers[name]


def _as_inflated(request: http.Request, response: http.Response) -> None:
    """Set the headers for the plain bytes, which the agent gets now as it will on replay."""
    _drop_compression_headers(response)
    if request.is_http11:
        response.headers["transfer-encoding"] = "chunked"
        if response.is_http10:
            response.http_version = "HTTP/1.1"
