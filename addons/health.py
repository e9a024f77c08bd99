"""Answers `GET /_wiretape/health` on any port, with no token. It tells counts and nothing else."""

from mitmproxy import http

from ..mitm.call import CONTROL_PREFIX, whole_response
from ..mitm.origin import current_origin
from ..session.session import ActiveSession
from ..traffic.cassette.model import Response
from ..traffic.wire import jsontree
from ..traffic.wire.jsontree import Json

_PATH = f"{CONTROL_PREFIX}health"
_HEADERS = (("content-type", "application/json"), ("cache-control", "no-store"))


class HealthRoute:
    def __init__(self, active: ActiveSession) -> None:
        self._active = active

    def request(self, flow: http.HTTPFlow) -> None:
        live = flow.request
        if live.method not in ("GET", "HEAD") or current_origin.get().is_for_elsewhere:
            return
        if live.path.partition("?")[0] == _PATH:
            # A full disk is no 503: a probe would then stop the traffic that still flows.
            status = 503 if self._active.is_stopping else 200
            body = jsontree.dumps(self._report()) + b"\n" if live.method == "GET" else b""
            flow.response = whole_response(Response(status, _HEADERS, body))

    def _report(self) -> Json:
        session = self._active.session
        health = session.mode.health
        works = health.is_recording if health else session.seen.failure is None
        status = "stopping" if self._active.is_stopping else "ok" if works else "failing"
        report: dict[str, Json] = {"status": status, "recording": works and session.mode.records}
        if health:
            counts = {"recorded": health.recorded, "lost": health.lost, "errors": health.errors}
            report |= {"replica": health.replica, **counts}
        return report
