"""One run's seal, from its start to its end."""

import json
import os
import re
import secrets
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ...session.plan import SealState
from ...traffic.errors import WiretapeError
from ..process.child import Child
from . import orphans
from .inside import wiretape_filter
from .network import Network
from .watcher import Watcher

if TYPE_CHECKING:
    from ...proxy.port import Port

INSIDE = Path(__file__).with_name("inside")
_OLDEST_LINUX = (5, 9)


class Seal:
    def __init__(
        self,
        is_others_socket: Callable[[str], bool],
        *,
        is_wanted: bool,
        is_isolated: bool,
        shuts_leftovers_in: bool,
    ) -> None:
        self.state = SealState([], is_isolated)
        self.is_on = is_wanted or is_isolated
        self.failure: str | None = None
        """Why the watcher died. No call goes ahead after that."""
        self.on_failure: Callable[[], None] = lambda: None
        self._is_others_socket = is_others_socket
        self._shuts_leftovers_in = shuts_leftovers_in
        self._watcher: Watcher | None = None
        self._agent = 0
        if not self.is_on:
            self.state.add_unwatched("clients that do not use the proxy, as the seal is off")

    def start_agent(self, start: Callable[[bool], Child], port: int) -> Child:
        """Start the agent under the seal. `start` is told whether the kernel watches it."""
        if not self._has_kernel():
            return start(False)
        orphans.keep_within_reach()
        watcher = self._new_watcher()

        def start_filtered() -> Child:
            try:
                watcher.watch(wiretape_filter.install(), port)
            except OSError as error:
                self._do_without_kernel(wiretape_filter.why_refused(error))
                return start(False)
            with orphans.starting:
                child = start(True)
                self._agent = child.pid
                orphans.agents.add(child.pid)
            return child

        return _in_a_new_thread(start_filtered)  # The filter stays with the thread that has it.

    def open_to_runner(self) -> dict[str, str]:
        """Let a test runner's processes join, and return the variable that tells them how."""
        address = None
        if self._has_kernel():
            address = f"wiretape-{secrets.token_hex(8)}"
            server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            server.bind("\0" + address)
            server.listen(128)
            self._new_watcher().accept_on(server)
        how = {"on": self.is_on, "folder": str(INSIDE), "python": sys.executable, "socket": address}
        return {"WIRETAPE_SEAL": json.dumps(how)}

    def leave_to_user(self, *, is_on_this_machine: bool) -> None:
        """Note that the agent is started elsewhere, with only our variables."""
        if not self.is_on:
            return
        if is_on_this_machine:
            self._do_without_kernel("wiretape did not start the agent")
        else:
            self.state.add_unwatched("clients that do not use the proxy, as the agent is elsewhere")

    def attach(self, number: int, port: "Port") -> None:
        if self._watcher:
            self._watcher.attach(number, port)

    def close(self) -> None:
        orphans.agents.discard(self._agent)
        if self._watcher:
            self._watcher.close()

    def _has_kernel(self) -> bool:
        if not self.is_on:
            return False
        if reason := why_kernel_cannot():
            self._do_without_kernel(reason)
        return reason is None

    def _do_without_kernel(self, reason: str) -> None:
        if self.state.is_isolated:
            raise WiretapeError(
                f"--isolate needs the kernel to watch every connection, and {reason}. "
                "The agent was not started."
            )
        self.state.add_unwatched(
            f"programs other than Python and Node, their native code, and UDP, as {reason}"
        )

    def _new_watcher(self) -> Watcher:
        self._watcher = Watcher(
            Network(self.state, self._is_others_socket),
            self._fail,
            lambda error: self._do_without_kernel(wiretape_filter.why_refused(error)),
            shuts_leftovers_in=self._shuts_leftovers_in,
        )
        return self._watcher

    def _fail(self, reason: str) -> None:
        self.failure = self.failure or f"the seal's watcher died: {reason}"
        self.on_failure()


def why_kernel_cannot() -> str | None:
    """Return what is known to keep the kernel from watching, before anything is tried."""
    system = os.uname()
    if os.environ.get("WIRETAPE_KERNEL") == "0":
        return "WIRETAPE_KERNEL is 0"
    if sys.platform != "linux" or system.machine not in wiretape_filter.PROCESSORS:
        return "this is not Linux on x86-64 or ARM64"
    if tuple(map(int, re.findall(r"\d+", system.release)[:2])) < _OLDEST_LINUX:
        return "this Linux is older than 5.9"
    if os.path.realpath("/proc/self") != f"/proc/{os.getpid()}":
        return "/proc does not show this process"
    if wiretape_filter.ptrace_scope() > (2 if wiretape_filter.may_trace_any_process() else 1):
        return "kernel.yama.ptrace_scope lets no process read another"
    return None


def _in_a_new_thread[T](work: Callable[[], T]) -> T:
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
    if errors:
        raise errors[0]
    return results[0]
