"""One run of the proxy, around an agent that it starts or until it is told to stop."""

import os
import shlex
import socket
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import click

from ..certs.trust import Trust
from ..replay.errors import WiretapeError
from . import terminal
from .child import Child, until_stopped


@dataclass(frozen=True)
class Launch:
    command: tuple[str, ...]
    """Empty when serving an agent that is started elsewhere."""
    port: int = 0
    quiet: bool = False
    """Whether the agent's stdout is thrown away."""


class Run:
    def __init__(self, launch: Launch) -> None:
        self._command, self._quiet = launch.command, launch.quiet
        try:
            self._listener = socket.create_server(("127.0.0.1", launch.port), backlog=1024)
        except OSError as error:
            reason = os.strerror(error.errno or 0).lower()
            raise WiretapeError(f"cannot listen on port {launch.port}: {reason}") from None
        self.port: int = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.failure: str | None = None
        """The first error of wiretape's own. After one, nothing that the run saw is trusted."""

    def fail(self, reason: str) -> None:
        self.failure = self.failure or reason

    def inherited(self) -> dict[str, str]:
        """Our environment, less what an earlier `serve` on this port left in the shell."""
        return {
            name: value
            for name, value in os.environ.items()
            if not f"{value}/".startswith(f"{self.url}/")
        }

    def execute(
        self, variables: Mapping[str, str], trust: Trust, addons: Callable[[], Sequence[object]]
    ) -> int | None:
        """The agent's exit code. It starts first, so that it loads while mitmproxy does."""
        if not self._command:
            stopped = until_stopped()
            click.echo("\n".join(f"export {k}={shlex.quote(v)}" for k, v in variables.items()))
            terminal.say(f"listening on {self.url}. Stop it with Ctrl-C or SIGTERM.")
            self._serve(stopped, trust, addons)
            return None
        child = Child(self._command, os.environ | variables, quiet=self._quiet)
        try:
            self._serve(child.ended, trust, addons)
            return child.ended.result()
        finally:
            child.close()

    def _serve(
        self, until: Future[Any], trust: Trust, addons: Callable[[], Sequence[object]]
    ) -> None:
        import asyncio

        from . import slim  # noqa: F401 # pyright: ignore[reportUnusedImport]

        # isort: split
        from . import engine

        async def serve() -> None:
            async with engine.running(self._listener, trust, addons(), self.fail):
                await asyncio.wrap_future(until)

        asyncio.run(serve())
