"""Starts the proxy for one pytest process, and calls its control API through a pipe.

`proxy/control/pipe.py` is the other end.
"""

import json
import os
import select
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .program import Executable
from .settings import PluginSettings

_PROTOCOL = "5"
"""The version of the control API that this plugin speaks. The program must have the same."""


class ProxyError(Exception):
    """The proxy refused a request, or does not answer. The text is for the user."""


class ProxyProcess:
    def __init__(self, program: Executable, root: Path, settings: PluginSettings) -> None:
        """Start the proxy, and wait for its port. It goes on loading while tests are collected."""
        self._timeout = settings.timeout
        self._messages, self._outside_calls = _Log(), _Log()
        outside_log = self._outside_calls.file.fileno()
        command = [*program.command, "serve", "control", "--piped", "--protocol", _PROTOCOL]
        command += ["--root", str(root), "--outside", settings.outside]
        command += ["--outside-log", str(outside_log)]
        if not settings.needs_real_keys:
            command.append("--dummy-keys")
        try:
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                cwd=root,
                env=program.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._messages.file,
                pass_fds=[outside_log],
                # Ctrl-C must not reach it, because the open cassette still has to be finished.
                start_new_session=True,
            )
        except OSError as error:
            raise ProxyError(f"wiretape: cannot start {program.name}: {error.strerror}") from None
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        os.set_blocking(self._requests.fileno(), False)
        self._unsent, self._unread = bytearray(), bytearray()
        self._why_silent = "it has ended"
        self.variables: dict[str, str] = {}
        try:
            self.variables = json.loads(self._read_line(time.monotonic() + self._timeout))
        except ValueError:  # It printed something else, so it is not the program we know.
            self.stop()
            raise ProxyError(program.does_not_fit()) from None
        except ProxyError as error:
            self.stop()
            if "of the control API" in str(error):
                raise ProxyError(program.does_not_fit()) from None
            raise ProxyError(f"wiretape's proxy did not start. {error}") from None
        self.url = self.variables["WIRETAPE_URL"]
        self.port = int(self.url.rpartition(":")[2])
        self._calls = 0
        self._lock = threading.Lock()

    def post(self, endpoint: str, **fields: object) -> Any:
        """Call an endpoint of the control API, and return its answer."""
        try:
            body = json.dumps(fields, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ProxyError(f"wiretape: {endpoint} takes only JSON values: {error}") from None
        with self._lock:
            self._calls += 1
            deadline = time.monotonic() + self._timeout
            self._write(f"{self._calls} {endpoint} {body}\n".encode(), deadline)
            line = self._read_line(deadline)
            # A call that Ctrl-C or a test's own timeout interrupted has left its answer behind.
            while not line.startswith(b"%d " % self._calls):
                line = self._read_line(deadline)
        _, status, answer = line.split(b" ", 2)
        if status != b"200":
            raise ProxyError(json.loads(answer)["message"])
        return json.loads(answer)

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def has_set(self, name: str) -> bool:
        """Tell whether the variable still has the value that the proxy gave it."""
        return name in self.variables and os.environ.get(name) == self.variables[name]

    def messages(self) -> str:
        """Return what the proxy has printed since this was last asked."""
        return self._messages.new_lines().decode(errors="replace")

    def outside_calls(self) -> list[list[str]]:
        """Return the kind and address of each call outside a cassette since this was last asked."""
        return [json.loads(line) for line in self._outside_calls.new_lines().splitlines()]

    def stop(self) -> None:
        """Kill the proxy. Between cassettes it has nothing to save."""
        self._process.kill()
        self._process.wait()
        self._remove_token_file()
        for file in (self._requests, self._answers, self._messages.file, self._outside_calls.file):
            file.close()

    def _remove_token_file(self) -> None:
        """Remove what `proxy/mcp/address.py` wrote, because a killed proxy cannot."""
        token = self.variables.get("WIRETAPE_TOKEN")
        for path in Path(f"/tmp/wiretape-{os.getuid()}").glob(f"{os.getpid()}-*"):
            with suppress(OSError):
                if token and path.is_file() and path.read_bytes().endswith(token.encode()):
                    path.unlink()

    def _write(self, data: bytes, deadline: float) -> None:
        self._unsent += data
        while self._unsent:
            try:
                del self._unsent[: os.write(self._requests.fileno(), self._unsent)]
            except BlockingIOError:
                self._wait(self._requests.fileno(), select.POLLOUT, deadline)
            except BrokenPipeError:
                raise self._no_answer() from None

    def _read_line(self, deadline: float) -> bytes:
        while b"\n" not in self._unread:
            self._wait(self._answers.fileno(), select.POLLIN, deadline)
            data = os.read(self._answers.fileno(), 1 << 16)
            if not data:
                raise self._no_answer()
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return bytes(line)

    def _wait(self, pipe: int, event: int, deadline: float) -> None:
        poll = select.poll()
        poll.register(pipe, event)
        if poll.poll(max(0, deadline - time.monotonic()) * 1000):
            return
        # If it lived on, every later test would wait just as long.
        self._process.kill()
        self._process.wait()
        self._why_silent = (
            f"it was silent for {self._timeout:g} s, so it was stopped. "
            "If it was only slow, raise wiretape_timeout in pytest's configuration."
        )
        raise self._no_answer()

    def _no_answer(self) -> ProxyError:
        return ProxyError(
            f"wiretape's proxy does not answer: {self._why_silent}\n{self.messages()}"
        )


class _Log:
    """A nameless file that the proxy writes to. Unlike a pipe, it never makes the proxy wait."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self._position = 0

    def new_lines(self) -> bytes:
        """Return the whole lines that were written since this was last asked."""
        if self.file.closed:
            return b""
        size = os.fstat(self.file.fileno()).st_size - self._position
        if not size:
            return b""
        data = os.pread(self.file.fileno(), size, self._position)
        whole = data[: data.rfind(b"\n") + 1]
        self._position += len(whole)
        return whole
