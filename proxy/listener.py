"""A bound socket and the URLs that lead to it. It needs no mitmproxy, so the agent can start."""

import os
import re
import secrets
import socket
from dataclasses import dataclass

from ..traffic.errors import WiretapeError


@dataclass
class Listener:
    socket: socket.socket
    port: int
    token: str
    host: str | None
    """The address that was asked for in place of loopback. Every request then needs the token."""

    @classmethod
    def bind(cls, host: str | None, port: int, token: str | None = None) -> "Listener":
        bound = listen(host or "127.0.0.1", port)
        token = token or (_token_of_the_user() if host else secrets.token_urlsafe(24))
        return cls(bound, bound.getsockname()[1], token, host)

    @property
    def url(self) -> str:
        """The base URL of the routes and of the control API."""
        if self.host:
            return f"http://{self._authority}/~{self.token}"
        return f"http://{self._authority}"

    @property
    def proxy_url(self) -> str:
        if self.host:
            return f"http://wiretape:{self.token}@{self._authority}"
        return f"http://{self._authority}"

    @property
    def _authority(self) -> str:
        name = self.host or "127.0.0.1"
        if name in ("0.0.0.0", "::"):
            name = socket.gethostname()
        return f"[{name}]:{self.port}" if ":" in name else f"{name}:{self.port}"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        reason = "no such address"
        if error.errno and error.errno > 0:
            reason = os.strerror(error.errno).lower()
        raise WiretapeError(f"cannot listen on {host}, port {port}: {reason}") from None


def _token_of_the_user() -> str:
    token = os.environ.get("WIRETAPE_TOKEN", "")
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,}", token):
        raise WiretapeError(
            "--host needs a token: set WIRETAPE_TOKEN to at least 16 random letters and digits"
        )
    return token
