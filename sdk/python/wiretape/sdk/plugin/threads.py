"""Keeps a thread that outlived its test away from the proxy.

The proxy cannot tell whose request it sees, so that is decided here. A thread belongs to the test
that started it, and a pool's worker to the test that submitted its present job. Once that test has
ended, whatever the thread sends to the proxy's port is refused at the socket.

A test that leaves a thread running takes 0.1 s longer.
"""

import re
import socket
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import wraps
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import pytest

_REQUEST_LINE = re.compile(rb"[A-Z]+ /\S* HTTP/1\.[01]\r\n")
_SECONDS_TO_ARRIVE = 0.1
_SECONDS_TO_WAIT_AT_END = 2.0


@dataclass(eq=False)
class _Test:
    name: str
    has_cassette: bool = False
    has_ended: bool = False
    threads: WeakSet[threading.Thread] = field(default_factory=WeakSet[threading.Thread])
    jobs: set[Future[Any]] = field(default_factory=set[Future[Any]])

    def is_busy(self, *, daemons: bool) -> bool:
        """Tell whether one of the test's threads or jobs is still running."""
        for thread in list(self.threads):
            if thread.is_alive() and (daemons or not thread.daemon):
                return True
        return bool(self.jobs)


class ThreadGuard:
    def __init__(self, port: int, patches: pytest.MonkeyPatch) -> None:
        self.refused: list[str] = []
        self._port = port
        self._running: _Test | None = None
        self._outlived: list[_Test] = []
        self._owners = WeakKeyDictionary[threading.Thread, _Test | None]()
        self._local = threading.local()
        self._patches = patches
        self._patch(threading.Thread, "start", self._start)
        self._patch(ThreadPoolExecutor, "submit", self._submit)
        for name in ("send", "sendall", "sendmsg"):
            self._patch(socket.socket, name, self._send)
        for name in ("send", "write"):
            self._patch(ssl.SSLSocket, name, self._send)

    def begin(self, name: str) -> None:
        self._running = _Test(name)

    def cassette_started(self) -> None:
        if self._running:
            self._running.has_cassette = True

    def end(self) -> None:
        test, self._running = self._running, None
        if test is None:
            return
        test.has_ended = True
        if test.is_busy(daemons=True):
            self._outlived.append(test)
            # What was sent a moment ago must arrive before the cassette ends.
            time.sleep(_SECONDS_TO_ARRIVE)

    def wait(self) -> None:
        """Wait for the threads that are left, while what they send can still be reported."""
        deadline = time.monotonic() + _SECONDS_TO_WAIT_AT_END
        while self.has_threads_left() and time.monotonic() < deadline:
            time.sleep(0.01)

    def has_threads_left(self) -> bool:
        return any(test.has_cassette and test.is_busy(daemons=False) for test in self._outlived)

    def _patch(self, owner: type, name: str, replacement: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        self._patches.setattr(owner, name, method)

    def _owner(self) -> _Test | None:
        """Return the test that the current thread works for."""
        return self._owners.get(threading.current_thread()) or self._running

    def _start(self, start: Callable[..., None], thread: threading.Thread, /) -> None:
        # anyio's workers serve whichever test awaits them, and end with their event loop.
        is_worker = getattr(self._local, "submitting", False)
        is_worker = is_worker or type(thread).__module__.startswith("anyio.")
        if not is_worker and (test := self._owner()):
            self._owners[thread] = test
            test.threads.add(thread)
        start(thread)

    def _submit(
        self,
        submit: Callable[..., Future[Any]],
        pool: ThreadPoolExecutor,
        job: Callable[..., Any],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Future[Any]:
        if type(pool).__name__ == "InterpreterPoolExecutor":  # It could not pickle `owned`.
            return submit(pool, job, *args, **kwargs)
        test = self._owner()

        def owned(*args: Any, **kwargs: Any) -> Any:
            self._owners[threading.current_thread()] = test
            return job(*args, **kwargs)

        self._local.submitting = True
        try:
            future = submit(pool, owned, *args, **kwargs)
        finally:
            self._local.submitting = False
        if test:
            test.jobs.add(future)
            future.add_done_callback(test.jobs.discard)
        return future

    def _send(
        self, send: Callable[..., Any], sock: socket.socket, /, *args: Any, **kwargs: Any
    ) -> Any:
        test = self._owner()
        if test and self._is_too_late(test) and self._leads_to_proxy(sock, *args):
            thread = threading.current_thread().name
            message = f"{test.name} had ended when its thread {thread!r} sent a request"
            self.refused.append(message)
            raise ConnectionRefusedError(f"wiretape: {message}")
        return send(sock, *args, **kwargs)

    def _is_too_late(self, test: _Test) -> bool:
        """Tell whether a request of `test` would now miss its cassette, or land in another's."""
        if not test.has_ended:
            return False
        running = self._running
        return test.has_cassette or (running is not None and running.has_cassette)

    def _leads_to_proxy(self, sock: socket.socket, data: object = b"", *_: object) -> bool:
        if isinstance(data, bytes) and _REQUEST_LINE.match(data):  # The seal gave it another port.
            return True
        try:
            return sock.getpeername() == ("127.0.0.1", self._port)
        except OSError:
            return False
