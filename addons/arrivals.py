"""Ties each request to the session that was in use when it began, however late its body comes."""

import time
from functools import partial

from mitmproxy import connection, http

from ..mitm.call import CONTROL_PREFIX, address_of, session_of, set_session
from ..mitm.origin import current_client, current_origin
from ..session.session import ActiveSession, Session

_LONGEST_WAIT = 5.0
"""Seconds after which an unused connection is a spare one in a pool, and no call under way."""


class Arrivals:
    def __init__(self, active: ActiveSession, port: int) -> None:
        self._active, self._port = active, port

    def client_connected(self, client: connection.Client) -> None:
        client.timestamp_start = current_origin.get().opened

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        client = current_client.get()
        session = self._active.session if client.has_spoken_http else self._session_for_first()
        client.has_spoken_http = True
        set_session(flow, session)
        if CONTROL_PREFIX not in flow.request.path and not session.has_ended:
            session.arriving[flow.id] = partial(address_of, flow.request, session, self._port)

    def request(self, flow: http.HTTPFlow) -> None:
        session_of(flow, self._active).arriving.pop(flow.id, None)

    def _session_for_first(self) -> Session:
        """Return the one for a connection's first request, which may have begun in a replay."""
        origin = current_origin.get()
        first, current = origin.session, self._active.session
        is_fresh = time.time() - origin.opened < _LONGEST_WAIT
        if is_fresh and first.has_ended and first.mode.is_offline and not current.mode.is_offline:
            return first
        return current
