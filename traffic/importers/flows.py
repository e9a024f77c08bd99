"""mitmproxy's flow files, as `mitmdump -w` writes them."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import quote

from ..cassette.model import Exchange, Header, header
from ..passing import DEFAULT_PORTS, spelled_address
from .draft import Draft
from .fields import AnyHeaders, Content, ForeignModel, Seconds, Status, Text
from .yamltree import Tree

_ADDRESS = re.compile(r"[0-9.]+|.*:.*")
_ASCII = bytes(range(0x21, 0x7F))
_LONGEST_HANDSHAKE = 1.0


class _Message(ForeignModel):
    headers: AnyHeaders = ()
    content: Content | None = None
    """`None` where mitmproxy streamed it."""
    timestamp_start: Seconds
    timestamp_end: Seconds | None = None


class _Request(_Message):
    method: Text
    scheme: Text
    host: Text
    port: int
    authority: Text = ""
    path: Content

    def url(self) -> str:
        is_usual = self.port == DEFAULT_PORTS.get(self.scheme)
        host = spelled_address(self.host, 0 if is_usual else self.port)
        if _ADDRESS.fullmatch(self.host):  # A transparent proxy sees only the address.
            host = self.authority or header(self.headers, "host") or host
        return f"{self.scheme}://{host}{quote(self.path, safe=_ASCII)}"


class _Response(_Message):
    status_code: Status


class _Error(ForeignModel):
    msg: Text
    timestamp: Seconds | None = None


class _ClientConnection(ForeignModel):
    id: Text | None = None
    timestamp_start: Seconds | None = None


class _Flow(ForeignModel):
    request: _Request
    response: _Response | None = None
    error: _Error | None = None
    client_conn: _ClientConnection = _ClientConnection()


class _File(ForeignModel):
    flows: list[_Flow]


def read(states: list[Tree]) -> Draft:
    calls = [state for state in states if isinstance(state, dict) and state.get("type") == "http"]
    flows = [flow for flow in _File.model_validate({"flows": calls}).flows if _is_plain(flow)]
    draft = Draft(Header(source="mitmproxy"))
    if left_out := len(states) - len(flows):
        draft.skipped["not a plain HTTP call (WebSocket, TCP, UDP or DNS)"] = left_out
    started = _starts(flows)
    if started:
        origin = started[0][0]
        draft.header = replace(draft.header, recorded_at=datetime.fromtimestamp(origin, UTC))
        for start, flow in started:
            draft.add(_exchange(flow, draft, start, origin))
    return draft


def _is_plain(flow: _Flow) -> bool:
    is_upgrade = flow.response is not None and flow.response.status_code == 101
    return not is_upgrade and flow.request.method != "CONNECT"


def _starts(flows: list[_Flow]) -> list[tuple[float, _Flow]]:
    """Return each flow with its start, in order.

    A connection's first call begins with the connection, so that a handshake hides no overlap.
    """
    used: set[str | None] = set()
    started: list[tuple[float, _Flow]] = []
    for flow in sorted(flows, key=lambda flow: flow.request.timestamp_start):
        start, client = flow.request.timestamp_start, flow.client_conn
        if client.id not in used and client.timestamp_start:
            if 0 < start - client.timestamp_start < _LONGEST_HANDSHAKE:
                start = client.timestamp_start
        used.add(client.id)
        started.append((start, flow))
    return sorted(started, key=lambda pair: pair[0])


def _exchange(flow: _Flow, draft: Draft, start: float, origin: float) -> Exchange:
    def since(time: float | None) -> float | None:
        return None if time is None or time < start else round(time - origin, 6)

    asked, answer, error = flow.request, flow.response, flow.error
    body = asked.content
    if body is None and not header(asked.headers, "transfer-encoding"):
        body = b""  # Nothing says that there was a body to lose.
    request = draft.request(asked.method, asked.url(), asked.headers, body)
    response = None
    if answer:
        response = draft.response(request, answer.status_code, answer.headers, answer.content)
        response = replace(response, at=since(answer.timestamp_start))
    end = since((answer and answer.timestamp_end) or (error and error.timestamp) or None)
    exchange = Exchange("", request, response, since(start), end)
    if error and "client disconnected" not in error.msg.lower():
        return replace(exchange, ending="failed", error=error.msg)
    if error or not answer:
        return replace(exchange, ending="open")
    return exchange
