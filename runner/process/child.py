"""The agent's process, and those that it starts."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...traffic.errors import WiretapeError
from .output import AgentOutput

_PATIENCE = 2
"""Seconds between SIGTERM and SIGKILL."""
LONGEST_STOP = 10
"""The same for a service, which may first finish what it does in the background."""
_LAST_CALLS = 1.0
"""Seconds for which the processes that the agent left behind may show that they are not idle."""
_STOPS = (signal.SIGTERM, signal.SIGKILL)
_HAS_PROC = Path("/proc/self/stat").exists()


class Child:
    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        output: AgentOutput,
        copy: Path | None = None,
    ) -> None:
        """`copy` holds a workspace. It goes after the run, and so do the daemons in it."""
        self._copy = copy
        # On a terminal it has to share our process group to read from it. Elsewhere a group of
        # its own means that a signal reaches all of its processes, and each of them once.
        self._own_group = output.is_captured or _foreground_group() is None
        self._mark = f"WIRETAPE_TOKEN={environment['WIRETAPE_TOKEN']}".encode()
        # Codex gives its commands no variable that is named like a token.
        self._address = f"WIRETAPE_URL={environment.get('WIRETAPE_URL')}\0".encode()
        self.timed_out = self._was_stopped = False
        try:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL if output.is_captured else None,
                stdout=output.stdout,
                stderr=output.stderr,
                process_group=0 if self._own_group else None,
            )
        except FileNotFoundError:
            raise WiretapeError(f"command not found: {command[0]}") from None
        except OSError as error:
            raise WiretapeError(f"cannot run {command[0]}: {error.strerror}") from None
        self.pid = self._process.pid

    @property
    def exit_code(self) -> int:
        """As a shell would give it, once `wait` has returned."""
        code = self._process.returncode
        if self._was_stopped and (-code in _STOPS or code - 128 in _STOPS):
            return 0
        return 128 - code if code < 0 else code

    def wait(self, timeout: float | None) -> None:
        """Wait for its end. `Popen.wait` would poll for a timeout, and add its sleep to the run."""
        if timeout is None:
            self._process.wait()
            return
        timer = threading.Timer(timeout, self._time_out)
        timer.daemon = True
        timer.start()
        self._process.wait()
        timer.cancel()

    def is_running(self) -> bool:
        return self._process.poll() is None

    def stop(self, *, has_timed_out: bool) -> None:
        """Stop a service, and let it finish its work. To end by that signal is no failure."""
        if self.is_running():
            self.timed_out, self._was_stopped = has_timed_out, not has_timed_out
            self.end_processes(_PATIENCE if has_timed_out else LONGEST_STOP)

    def send_signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if self._own_group:
                os.killpg(self.pid, number)
            elif number == signal.SIGINT and _foreground_group() == os.getpgrp():
                return  # This is Ctrl-C, which the terminal has sent to the agent too.
            elif self._process.returncode is None:
                os.kill(self.pid, number)

    def has_leftovers(self) -> bool:
        return bool(self._processes())

    def has_daemons(self) -> bool:
        """Tell whether a process that it started still runs, in whatever process group."""
        return any(self._has_mark(pid) for pid in _all_processes())

    def end_leftovers(self) -> None:
        """Give what it left running a moment to end by itself, and then end it."""
        deadline = time.monotonic() + _LAST_CALLS
        while time.monotonic() < deadline and (self._processes() or self.has_daemons()):
            time.sleep(0.03)
        self.end_processes()

    def end_processes(self, patience: float = _PATIENCE) -> None:
        """End it, and whatever it left running."""
        deadline = time.monotonic() + patience
        left = self._to_end()
        for number in (signal.SIGTERM, signal.SIGKILL):
            for pid in left:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)
            while left and (left := self._to_end()) and time.monotonic() < deadline:
                time.sleep(0.01)

    def _time_out(self) -> None:
        self.timed_out = True
        self.end_processes()

    def _to_end(self) -> list[int]:
        daemons = filter(self._works_in_the_copy, _all_processes()) if self._copy else ()
        return [*{*self._processes(), *daemons}]

    def _works_in_the_copy(self, pid: int) -> bool:
        with suppress(OSError):
            if self._copy and Path(os.readlink(f"/proc/{pid}/cwd")).is_relative_to(self._copy):
                return self._address in Path(f"/proc/{pid}/environ").read_bytes()
        return False

    def _processes(self) -> list[int]:
        """List those of the agent's process group that still run, as targets for `os.kill`."""
        if self._own_group and not _exists(-self.pid):
            return []
        if not _HAS_PROC:
            if self._own_group:
                return [-self.pid]
            return [self.pid] if self._process.poll() is None else []
        group = self.pid if self._own_group else os.getpgrp()
        found: list[int] = []
        for pid in _all_processes():
            with suppress(OSError):
                if os.getpgid(pid) == group and self._is_ours(pid):
                    found.append(pid)
        return found

    def _is_ours(self, pid: int) -> bool:
        """Tell the agent's processes from the rest of a pipeline, which lacks the run's token."""
        state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
        return state != b"Z" and (self._own_group or self._has_mark(pid))

    def _has_mark(self, pid: int) -> bool:
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
            return self._mark in file.read()
        return False


def _all_processes() -> Iterator[int]:
    """List every process but this one. Without /proc, list none."""
    for name in os.listdir("/proc") if _HAS_PROC else ():
        if name.isdigit() and int(name) != os.getpid():
            yield int(name)


def _exists(target: int) -> bool:
    try:
        os.kill(target, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _foreground_group() -> int | None:
    """Return the process group that has our terminal, or `None` if we have no terminal."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno())
    return None
