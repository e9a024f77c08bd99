"""The proxy process of one pytest process, and the connection to its control API."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

# The proxy runs for as long as this command does. Its stdin closes however pytest ends.
_TETHER = "import json,os,sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"


class ProxyError(Exception):
    pass


class Proxy:
    def __init__(self, root: Path, *, dummy_keys: bool) -> None:
        """Returns once the port is bound. The proxy goes on loading while tests are collected."""
        # -P: no module in the user's folder may stand in for one that the proxy imports.
        command = [sys.executable, "-P", "-m", "wiretape.proxy", "serve", "control"]
        command += ["--root", str(root), "--outside", "pass", "--for-parent"]
        command += [*["--dummy-keys"] * dummy_keys]
        self._log, self._log_read = tempfile.TemporaryFile(), 0  # noqa: SIM115
        self._process = subprocess.Popen(
            [*command, "--", sys.executable, "-I", "-S", "-c", _TETHER],
            cwd=root,
            env=os.environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # After Ctrl-C, the open cassette still has to be finished.
        )
        assert self._process.stdout
        with self._process.stdout as stdout:
            line = stdout.readline()
        if not line:
            reason = self.messages()
            self.stop()
            raise ProxyError(f"wiretape's proxy did not start:\n{reason}")
        environment: dict[str, str] = json.loads(line)
        self.variables = {k: v for k, v in environment.items() if os.environ.get(k) != v}
        self.url = environment["WIRETAPE_URL"]
        self.port = int(self.url.rpartition(":")[2])
        self._headers = {"Authorization": f"Bearer {environment['WIRETAPE_TOKEN']}"}
        self._connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        self._lock = threading.Lock()

    def post(self, endpoint: str, **fields: object) -> Any:
        try:
            body = json.dumps(fields, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise ProxyError(f"wiretape: {endpoint} takes only JSON values: {error}") from None
        with self._lock:
            try:
                try:
                    status, answer = self._exchange(endpoint, body)
                except ConnectionError:  # The proxy hangs up on a connection that is long idle.
                    status, answer = self._exchange(endpoint, body)
            except (OSError, http.client.HTTPException) as error:
                reason = f"wiretape's proxy does not answer: {error}\n{self.messages()}"
                raise ProxyError(reason) from None
        if status != 200:
            raise ProxyError(answer["message"])
        return answer

    def messages(self) -> str:
        """What the proxy has printed since this was last asked."""
        data = os.pread(self._log.fileno(), 1 << 20, self._log_read)
        self._log_read += len(data)
        return data.decode(errors="replace")

    def stop(self) -> None:
        """Between cassettes it has nothing to save, so there is no need to wait for it."""
        assert self._process.stdin
        self._process.kill()
        self._process.stdin.close()
        self._process.wait()
        self._log.close()
        if hasattr(self, "_connection"):
            self._connection.close()

    def _exchange(self, endpoint: str, body: bytes) -> tuple[int, Any]:
        try:
            self._connection.request("POST", f"/_wiretape/{endpoint}", body, self._headers)
            response = self._connection.getresponse()
            return response.status, json.loads(response.read())
        except BaseException:
            self._connection.close()
            raise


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
