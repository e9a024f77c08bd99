"""The thread that receives the paused calls of one run."""

import errno
import io
import os
import select
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from ...traffic.errors import reason_for
from .call import PausedCall
from .leftovers import hand_over
from .network import Network

if TYPE_CHECKING:
    from ...proxy.entry.catcher import Catcher
    from ...proxy.port import Port

type _Work = Callable[["Catcher"], None]


@dataclass(frozen=True)
class _Filter:
    """One filter, and so one family of processes."""

    listener: io.FileIO
    port: int
    lender: socket.socket | None


class Watcher:
    def __init__(
        self,
        network: Network,
        fail: Callable[[str], None],
        on_refusal: Callable[[OSError], None],
        *,
        shuts_leftovers_in: bool,
    ) -> None:
        """`on_refusal` hears of a test runner's process that could not be filtered."""
        self._network, self._fail, self._on_refusal = network, fail, on_refusal
        self._shuts_leftovers_in = shuts_leftovers_in
        self._filters: dict[int, _Filter] = {}
        self._sockets: dict[int, socket.socket] = {}
        self._ports: dict[int, Port] = {}
        self._waiting: dict[int, list[_Work]] = {}
        self._lock = threading.Lock()
        self._events = select.epoll()
        self._stop = os.eventfd(0)
        self._events.register(self._stop, select.EPOLLIN)
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()

    def watch(self, listener: int, port: int, lender: socket.socket | None = None) -> None:
        self._filters[listener] = _Filter(io.FileIO(listener), port, lender)
        self._events.register(listener, select.EPOLLIN)

    def accept_on(self, server: socket.socket) -> None:
        """Let the processes of a test runner join. `inside/wiretape_joining.py` is their end."""
        self._sockets[server.fileno()] = server
        self._events.register(server, select.EPOLLIN)

    def attach(self, number: int, port: "Port") -> None:
        """Start to decide the calls of the processes that use this port, which is now open."""
        with self._lock:
            self._ports[number] = port
            for work in self._waiting.pop(number, []):
                port.call_soon(partial(self._guarded, work, port.catcher))

    def close(self) -> None:
        os.eventfd_write(self._stop, 1)
        self._thread.join()
        self._hand_over_leftovers(free_process=0)
        for each in self._sockets.values():
            each.close()
        self._events.close()
        os.close(self._stop)

    def _run(self) -> None:
        try:
            while True:
                for descriptor, event in self._events.poll():
                    if descriptor == self._stop:
                        return
                    if descriptor in self._sockets:
                        self._hear(self._sockets[descriptor])
                    elif descriptor not in self._filters:
                        continue
                    elif event & select.EPOLLIN:
                        self._receive(self._filters[descriptor])
                    else:  # Its last process has ended.
                        self._drop(descriptor)
        except BaseException as error:
            for descriptor in list(self._filters):  # From now on, the kernel fails their calls.
                self._drop(descriptor)
            self._fail(reason_for(error))

    def _receive(self, each: _Filter) -> None:
        try:
            call = PausedCall(each.listener, each.lender)
        except FileNotFoundError:  # A signal took the call back.
            return
        self._network.handle(call, each.port, partial(self._in_proxy, each.port))

    def _in_proxy(self, number: int, work: _Work) -> None:
        with self._lock:
            if port := self._ports.get(number):
                port.call_soon(partial(self._guarded, work, port.catcher))
            else:
                self._waiting.setdefault(number, []).append(work)

    def _guarded(self, work: _Work, catcher: "Catcher") -> None:
        try:
            work(catcher)
        except Exception as error:
            self._fail(reason_for(error))

    def _hear(self, link: socket.socket) -> None:
        if link.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            new, _ = link.accept()
            peer = new.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            if struct.unpack("3i", peer)[1] == os.geteuid():
                self.accept_on(new)
            else:
                new.close()
            return
        message, descriptors = b"", []
        with suppress(ConnectionError):
            message, descriptors, _, _ = socket.recv_fds(link, 64, 2)
        if not message:
            self._events.unregister(link)
            self._sockets.pop(link.fileno()).close()
            return
        word, number = message.split()
        if word == b"join":
            lender = socket.socket(fileno=descriptors[1]) if descriptors[1:] else None
            self.watch(descriptors[0], int(number), lender)
        elif word == b"leave":
            self._hand_over_leftovers(free_process=int(number))
        else:
            self._on_refusal(OSError(int(number), os.strerror(int(number) or errno.EPERM)))
        with suppress(ConnectionError):
            link.send(b".")

    def _hand_over_leftovers(self, free_process: int) -> None:
        for descriptor, each in list(self._filters.items()):
            hand_over(each.listener, free_process, is_shut_in=self._shuts_leftovers_in)
            self._drop(descriptor)

    def _drop(self, descriptor: int) -> None:
        each = self._filters.pop(descriptor)
        self._events.unregister(descriptor)
        each.listener.close()
        if each.lender:
            each.lender.close()
