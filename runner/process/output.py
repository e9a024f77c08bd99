"""Where the agent's output goes, and the copy of it that a run keeps."""

import os
import pty
import select
import subprocess
import tempfile
import termios
import threading
import tty
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import IO, Literal

_KEPT = 4 * 1024 * 1024
_KEPT_OF_STDERR = 16 * 1024

type Output = Literal["shown", "copied", "quiet", "stderr", "captured"]
"""`shown` leaves the agent our terminal. `quiet` drops its stdout, and `stderr` sends it there.

`copied` is `shown`, but the end of its stderr is kept too.
`captured` gives it no terminal and keeps what it prints, so that many agents can run at once.
"""


@dataclass(frozen=True)
class Printed:
    """The end of what the agent printed, as far as it was kept."""

    stdout: bytes = b""
    stderr: bytes = b""


class AgentOutput:
    def __init__(self, kind: Output, *, needs_outcome: bool) -> None:
        self.is_captured = kind == "captured"
        self.stdout: int | None = None
        self.stderr: int | None = None
        self._stack = ExitStack()
        self._tap: _Tap | None = None
        self._stderr_tap: _Tap | None = None
        if kind == "copied":
            self._stderr_tap = _Tap(2, _KEPT_OF_STDERR)
            self.stderr = self._stderr_tap.sink
        if self.is_captured:
            self._files = [self._stack.enter_context(tempfile.TemporaryFile()) for _ in range(2)]  # noqa: SIM115
            self.stdout, self.stderr = (file.fileno() for file in self._files)
        elif needs_outcome:
            self._tap = _Tap(1, _KEPT)
            self.stdout = self._tap.sink
        elif kind == "quiet":
            self.stdout = subprocess.DEVNULL
        elif kind == "stderr":
            self.stdout = 2

    def start(self) -> None:
        """Call this once the agent has started."""
        for tap in filter(None, (self._tap, self._stderr_tap)):
            tap.start()

    def finish(self) -> Printed:
        if self.is_captured:
            stdout, stderr = _tail(self._files[0], _KEPT), _tail(self._files[1], _KEPT_OF_STDERR)
        else:
            stdout, stderr = (tap.finish() if tap else b"" for tap in (self._tap, self._stderr_tap))
        if len(stderr) == _KEPT_OF_STDERR:
            # The first line may begin inside a secret, which redaction would then not know.
            stderr = stderr.partition(b"\n")[2] or stderr
        return Printed(stdout, stderr)

    def close(self) -> None:
        self._stack.close()


def _tail(file: IO[bytes], size: int) -> bytes:
    length = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), min(length, size), max(length - size, 0))


class _Tap:
    """Keeps the end of the agent's stdout or stderr, and passes all of it on as it comes."""

    def __init__(self, target: int, kept: int) -> None:
        self._target, self._kept = target, kept
        if os.isatty(target):  # The agent must still find a terminal there.
            self._source, self.sink = pty.openpty()
            tty.setraw(self.sink)
            termios.tcsetwinsize(self.sink, termios.tcgetwinsize(target))
        else:
            self._source, self.sink = os.pipe()
        self._output = bytearray()
        self._agent_ended = False
        self._thread = threading.Thread(target=self._pump, daemon=True)

    def start(self) -> None:
        """Begin to copy. Call this once the agent holds the sink."""
        os.close(self.sink)
        self._thread.start()

    def finish(self) -> bytes:
        self._agent_ended = True
        self._thread.join()
        return bytes(self._output)

    def _pump(self) -> None:
        # A process that the agent left behind may hold the sink open, and write to it, for ever.
        reads_after_end = 64
        with suppress(OSError):  # A terminal signals its end with an error.
            while reads_after_end:
                ended = self._agent_ended
                if not select.select([self._source], [], [], 0.02)[0]:
                    if ended:
                        break
                    continue
                data = os.read(self._source, 65536)
                if not data:
                    break
                reads_after_end -= ended
                self._output += data
                del self._output[: -self._kept]
                while data:
                    select.select([], [self._target], [])
                    data = data[os.write(self._target, data) :]
        os.close(self._source)
