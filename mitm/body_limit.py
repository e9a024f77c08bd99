"""Lifts mitmproxy's limit on a body for one connection, whose calls must go through regardless."""

from typing import Any

from ..traffic.limits import BODY_BYTES


class WithoutBodyLimit:
    """Stands in for mitmproxy's options, which are the same for all of its connections."""

    body_size_limit = None

    def __init__(self, options: Any, *, streams: bool) -> None:
        """With `streams`, a larger request is sent on as it comes, before any `request` hook."""
        self._options = options
        self.stream_large_bodies = str(BODY_BYTES) if streams else None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._options, name)

    def __contains__(self, name: str) -> bool:
        return name in self._options
