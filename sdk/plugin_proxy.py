"""The proxy process of one pytest process. `addons/control_pipe.py` is the other end."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any


class ProxyError(Exception):
    pass


class Proxy:
    def __init__(self, root: Path, *, dummy_keys: bool) -> None:
        """Returns once the port is bound. The proxy goes on loading while tests are collected."""
        # -P: no module in the user's folder may stand in for one that the proxy imports.
        command = [sys.executable, "-P", "-m", "wiretape.proxy", "serve", "control", "--piped"]
        command += ["--root", str(root), "--outside", "pass", *["--dummy-keys"] * dummy_keys]
        self._log, self._log_read = tempfile.TemporaryFile(), 0  # noqa: SIM115
        self._process = subprocess.Popen(
            command,
            cwd=root,
            env=os.environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # After Ctrl-C, the open cassette still has to be finished.
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        if not (line := self._answers.readline()):
            reason = self.messages()
            self.stop()
            raise ProxyError(f"wiretape's proxy did not start:\n{reason}")
        self.variables: dict[str, str] = json.loads(line)
        self.url = self.variables["WIRETAPE_URL"]
        self.port = int(self.url.rpartition(":")[2])
        self._calls = 0
        self._lock = threading.Lock()

    def post(self, endpoint: str, **fields: object) -> Any:
        try:
            body = json.dumps(fields, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ProxyError(f"wiretape: {endpoint} takes only JSON values: {error}") from None
        with self._lock:
            self._calls += 1
            with suppress(BrokenPipeError):
                self._requests.write(f"{self._calls} {endpoint} {body}\n".encode())
                self._requests.flush()
            # A call that Ctrl-C or a timeout interrupted has left its answer behind.
            line = next((x for x in self._answers if x.startswith(b"%d " % self._calls)), None)
        if line is None:
            raise ProxyError(f"wiretape's proxy does not answer: it has ended\n{self.messages()}")
        _, status, answer = line.split(b" ", 2)
        if status != b"200":
            raise ProxyError(json.loads(answer)["message"])
        return json.loads(answer)

    def has_set(self, name: str) -> bool:
        """Whether the variable still has the value that the proxy gave it."""
        return name in self.variables and os.environ.get(name) == self.variables[name]

    def messages(self) -> str:
        """What the proxy has printed since this was last asked."""
        data = os.pread(self._log.fileno(), 1 << 20, self._log_read)
        self._log_read += len(data)
        return data.decode(errors="replace")

    def stop(self) -> None:
        """Between cassettes it has nothing to save, so there is no need to wait for it."""
        self._process.kill()
        self._process.wait()
        for file in (self._requests, self._answers, self._log):
            with suppress(BrokenPipeError):
                file.close()


def export(variables: Mapping[str, str]) -> Callable[[], None]:
    """Sets the variables. The result puts back those that nobody has changed since."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)

    def restore() -> None:
        for name, value in before.items():
            if os.environ.get(name) != variables[name]:
                continue
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value

    return restore
