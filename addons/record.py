"""Passes each answer on as it arrives, and gives the recorder a copy."""

from collections.abc import Callable

from mitmproxy import http, tls
from mitmproxy.flow import Error

from ..replay.cassette.editing import without_checksums
from ..replay.cassette.model import Request
from ..replay.errors import LimitError
from ..replay.recorder import Recorder, Take
from ..replay.wire import compression
from .call import ID_HEADER, call_of, stored_headers, text_headers

_CLIENT_LEFT = ("Client disconnected", "stream reset by client")


class Record:
    def __init__(
        self, recorder: Recorder, warn: Callable[[str], None], fail: Callable[[str], None]
    ) -> None:
        self._recorder = recorder
        self._warn = warn
        self._fail = fail
        self._takes: dict[str, Take] = {}

    def unroutable(self, request: Request, reason: str) -> None:
        self._warn(self._recorder.redact(f"{request.method} {_bare(request.url)} {reason}"))

    def tls_failed_client(self, data: tls.TlsData) -> None:
        host = data.context.server.address or ("?",)
        self._warn(
            f"the agent broke off its TLS handshake for {host[0]}, so that call is not recorded. "
            "If its client pins its roots, have it trust the file in $SSL_CERT_FILE."
        )

    def request(self, flow: http.HTTPFlow) -> None:
        if (call := call_of(flow)) and not flow.response and self._recorder.wants(call.request):
            self._takes[flow.id] = self._recorder.begin(
                call.request, age=call.age, agent=call.agent, parent=call.parent
            )

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        take = self._takes.get(flow.id)
        if take is None or flow.response is None:
            return
        # mitmproxy reads the upstream by the original, so the client gets a copy.
        response = flow.response = flow.response.copy()
        sized = "content-length" in response.headers
        coding = text_headers(response).get("content-encoding", "")
        inflater = None
        if compression.is_supported(coding) and _has_body(flow.request, response):
            inflater = compression.Inflater(coding)
            _as_inflated(flow.request, response)
        headers = stored_headers(response.headers)
        if flow.request.method == "HEAD" and sized:
            headers += (("content-length", text_headers(response)["content-length"]),)
        self._recorder.head(take, response.status_code, headers, sized=sized)
        response.headers[ID_HEADER] = take.exchange.id
        response.stream = _Tap(self._recorder, take, inflater, self._fail)

    def response(self, flow: http.HTTPFlow) -> None:
        if take := self._takes.pop(flow.id, None):
            self._recorder.end(take)

    def error(self, flow: http.HTTPFlow) -> None:
        take = self._takes.pop(flow.id, None)
        if take is None or flow.error is None:
            return
        reason = flow.error.msg
        if not flow.client_conn.connected or reason.startswith(_CLIENT_LEFT):
            self._recorder.end(take, "open")
            return
        self._recorder.end(take, "failed", reason)
        request = take.exchange.request
        self._warn(self._recorder.redact(f"{request.method} {_bare(request.url)} failed: {reason}"))
        # The agent would have met a broken connection, not a proxy's 502 page.
        flow.error = Error(Error.KILLED_MESSAGE)


class _Tap:
    """Sees each chunk of one body. An exception here would stall the connection, so none leaves."""

    def __init__(
        self,
        recorder: Recorder,
        take: Take,
        inflater: compression.Inflater | None,
        fail: Callable[[str], None],
    ) -> None:
        self._recorder, self._take, self._inflater, self._fail = recorder, take, inflater, fail
        self._broken = False

    def __call__(self, data: bytes) -> list[bytes]:
        if self._broken:
            return []
        try:
            if plain := self._inflater.feed(data) if self._inflater else data:
                self._recorder.chunk(self._take, plain)
                return [plain]
        except (ValueError, LimitError) as error:
            self._broken = True
            self._fail(f"the reply from {_bare(self._take.exchange.request.url)}: {error}")
        return []  # An empty chunk would end a chunked body.


def _has_body(request: http.Request, response: http.Response) -> bool:
    return (
        request.method != "HEAD"
        and response.status_code not in (204, 206, 304)
        and text_headers(response).get("content-length") != "0"
    )


def _as_inflated(request: http.Request, response: http.Response) -> None:
    """The agent gets the plain bytes, as it will on replay."""
    names = {name for name, _ in without_checksums(stored_headers(response.headers))}
    for name in list(text_headers(response)):
        if name.lower() not in names or name.lower() == "content-encoding":
            del response.headers[name]
    if request.is_http11:
        response.headers["transfer-encoding"] = "chunked"
        if response.is_http10:
            response.http_version = "HTTP/1.1"


def _bare(url: str) -> str:
    return url.partition("?")[0]
