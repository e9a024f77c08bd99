"""Knows which calls are under way on a port, so that a recorder that is stopped can wait."""

import time
from weakref import WeakValueDictionary

from mitmproxy import http

from ..mitm.call import CONTROL_PREFIX, text_headers


class InFlight:
    def __init__(self) -> None:
        self._flows = WeakValueDictionary[str, http.HTTPFlow]()
        self.last_message = 0.0
        """When a WebSocket last carried one. Nothing else tells whether its turn is over."""

    def __len__(self) -> int:
        return sum(flow.live and not _never_ends(flow) for flow in self._flows.values())

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if CONTROL_PREFIX not in flow.request.path:
            self._flows[flow.id] = flow

    def websocket_message(self, _: http.HTTPFlow) -> None:
        self.last_message = time.monotonic()


def _never_ends(flow: http.HTTPFlow) -> bool:
    """Tell a WebSocket, and the stream on which an MCP client listens for its server."""
    is_listening = flow.request.method == "GET" and "mcp-session-id" in text_headers(flow.request)
    return flow.websocket is not None or is_listening
