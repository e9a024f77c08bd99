"""What becomes of each paused call.

Most need no decision, and are let through in the watcher's thread. The rest go on in the proxy's,
where the session is.
"""

import errno
import os
import select
import socket
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from ...proxy.entry.destination import DNS_PORT, Destination
from ...session.plan import SealState
from . import addresses
from .addresses import Datagram, SocketAddress
from .call import PausedCall, stat_of

if TYPE_CHECKING:
    from ...proxy.entry.catcher import Catcher, Way

type InProxy = Callable[[Callable[["Catcher"], None]], None]
"""Has work done in the proxy's thread, as soon as the caller's port is open."""

_NAME_SERVICES = ("/nscd/socket", "/io.systemd.Resolve", "/avahi-daemon/socket")
"""They would ask the network for the agent. Without them, its C library asks by DNS."""
_OF_THE_SYSTEM = ("/dev/log", "/run/systemd/", "/var/lib/sss/", "/run/dbus/", "/var/run/dbus/")
_CONTAINER_ENGINES = ("/docker.sock", "/podman.sock", "/containerd.sock")
_SIZES_OF_INTERNET_ADDRESSES = (16, 28)
_QUIC_PORT = 443
_MOST_RESOLVERS = 256
_CALLER_IS_GONE_OR_WRONG = {
    errno.ENOENT: errno.EBADF,
    errno.ESRCH: errno.EBADF,
    errno.EBADF: errno.EBADF,
    errno.EIO: errno.EFAULT,
    errno.EINVAL: errno.EINVAL,
}


class Network:
    def __init__(self, state: SealState, is_others_socket: Callable[[str], bool]) -> None:
        """`is_others_socket` tells whether a Unix socket has a server that is not the run's own."""
        self._state, self._is_others_socket = state, is_others_socket
        self._namespace = os.readlink("/proc/self/ns/net")
        self._asked: dict[int, SocketAddress] = {}
        """By socket, the name server that it believes it has asked."""
        self._reply_to: dict[int, tuple[str, int]] = {}

    def handle(self, call: PausedCall, port: int, in_proxy: InProxy) -> None:
        """Answer the call, now or later. `port` is that of the caller's proxy."""
        with _failing_with_its_caller(call):
            try:
                self._handle(call, port, in_proxy)
            except PermissionError:
                self._handle_unreadable(call, in_proxy)

    def _handle(self, call: PausedCall, port: int, in_proxy: InProxy) -> None:
        def later(work: Callable[["Catcher"], None]) -> None:
            in_proxy(partial(_finish, call, work))

        if call.name is None:
            self._state.add_unwatched(f"{call.process}, which is a 32-bit program")
            call.let_through()
        elif call.name in ("recvfrom", "recvmsg"):
            if self._asked and (server := self._asked.get(call.socket_id)):
                addresses.claim_sender(call, server)
            call.let_through()
        elif call.transport == "unix" and call.name == "connect":
            self._connect_unix(call, in_proxy)
        elif call.transport in ("unix", "none") or self._is_left_alone(call):
            call.let_through()
        elif call.name != "connect":
            self._send(call, later)
        elif not (to := addresses.read_address(call, *call.arguments[1:3])):
            call.let_through()  # This undoes a connection, or is an error.
        elif call.transport == "datagram":
            later(partial(self._connect_datagrams, call, to))
        elif (to.host, to.port) == ("127.0.0.1", port):
            self._state.coming_to(port).append(call.process)
            call.let_through()
        else:
            later(partial(_connect_stream, call, to))

    def _handle_unreadable(self, call: PausedCall, in_proxy: InProxy) -> None:
        """Deal with a process of another user. Only the size of its address can be seen."""
        size = {"connect": call.arguments[2], "sendto": call.arguments[5]}.get(call.name or "", 0)
        if size & 0xFFFFFFFF not in _SIZES_OF_INTERNET_ADDRESSES:
            if call.name in ("connect", "sendto") and size & 0xFFFFFFFF == 128:
                self._state.add_unwatched(f"{call.process}, which wiretape may not look into")
            call.let_through()
            return

        def decide(catcher: "Catcher") -> None:
            if catcher.admit_unreadable(call.process):
                call.let_through()
            else:
                call.fail(errno.EPERM)

        in_proxy(partial(_finish, call, decide))

    def _is_left_alone(self, call: PausedCall) -> bool:
        if os.readlink(f"/proc/{call.thread}/ns/net") != self._namespace:
            # A sandbox with no network must not get one from us.
            with open(f"/proc/{call.thread}/net/route") as routes:
                if routes.readlines()[1:]:
                    self._state.add_unwatched(f"{call.process}, which has a network of its own")
            return True
        pid = call.pid if self._state.left_alone else 0
        while pid > 1 and pid not in self._state.left_alone:
            pid = int(stat_of(pid)[1])
        return pid > 1

    def _connect_unix(self, call: PausedCall, in_proxy: InProxy) -> None:
        path = addresses.read_path(call, *call.arguments[1:3])
        if path.endswith(_NAME_SERVICES):
            call.fail(errno.ENOENT)
            return
        if path and not path.startswith(("/", "@")):
            path = os.path.join(os.readlink(f"/proc/{call.thread}/cwd"), path)
        if not path.startswith(_OF_THE_SYSTEM) and self._is_others_socket(path):
            if path.endswith(_CONTAINER_ENGINES):
                self._state.add_unwatched(f"the containers that were reached through {path}")
            process = call.process
            in_proxy(lambda catcher: catcher.note_unix_socket(path, process))
        call.let_through()

    def _connect_datagrams(
        self, call: PausedCall, address: SocketAddress, catcher: "Catcher"
    ) -> None:
        """Point a UDP socket at the proxy. Many connect one only to learn their own address."""
        to = _destination(call, address, catcher)
        if to.is_local and to.port != DNS_PORT:
            catcher.note_local_datagrams(to)
            call.let_through()
        elif not call.is_udp:
            _let_through_if(call, catcher.admit_datagram(to))
        elif to.port == _QUIC_PORT and not to.passing_entry(catcher.passed):
            call.fail(errno.ENETUNREACH)  # Then an HTTP/3 client uses TCP.
        else:
            link = call.take_socket()
            if to.port == DNS_PORT:
                _remember(self._asked, call.socket_id, address)
            _keep_own_address(link, to)
            error = link.connect_ex((_loopback_for(link), catcher.datagrams.port))
            catcher.datagrams.expect(link.getsockname()[1], to)
            call.fail(error)

    def _send(self, call: PausedCall, later: InProxy) -> None:
        if call.transport == "tcp":
            flags = call.arguments[2 if call.name == "sendmsg" else 3]
            if flags & socket.MSG_FASTOPEN:  # It would connect. Its users fall back on `connect`.
                call.fail(errno.EOPNOTSUPP)
            else:
                call.let_through()
        elif datagrams := addresses.read_datagrams(call):
            later(partial(self._send_datagrams, call, datagrams))
        else:
            call.let_through()

    def _send_datagrams(
        self, call: PausedCall, datagrams: list[Datagram], catcher: "Catcher"
    ) -> None:
        first = datagrams[0]
        if first.to.port == DNS_PORT and call.is_udp:
            query, peer = addresses.read_data(call, first), self._address_for_replies(call)
            _remember(self._asked, call.socket_id, first.to)
            catcher.datagrams.receive(query, peer, _destination(call, first.to, catcher))
            addresses.report_sent(call, len(query))
            return
        is_allowed = True
        for address in {each.to for each in datagrams}:
            to = _destination(call, address, catcher)
            if to.is_local and to.port != DNS_PORT:
                catcher.note_local_datagrams(to)
            else:
                is_allowed &= catcher.admit_datagram(to)
        _let_through_if(call, is_allowed)

    def _address_for_replies(self, call: PausedCall) -> tuple[str, int]:
        if call.socket_id not in self._reply_to:
            # Taking a socket may swap it, and a bound one would lose its port and its pollers.
            host, port = call.bound_udp_address() or _bind_anywhere(call.take_socket())
            is_any = host == "0.0.0.0" or ":" in host
            _remember(self._reply_to, call.socket_id, ("127.0.0.1" if is_any else host, port))
        return self._reply_to[call.socket_id]


def _connect_stream(call: PausedCall, address: SocketAddress, catcher: "Catcher") -> None:
    to = _destination(call, address, catcher)
    catcher.decide(to, lambda way: _finish(call, partial(_send_its_way, call, to, way), catcher))


def _send_its_way(call: PausedCall, to: Destination, way: "Way", catcher: "Catcher") -> None:
    if way == "direct":
        call.let_through()
        return
    if way == "refused":
        call.fail(errno.ECONNREFUSED)
        return
    link = call.take_socket()
    bound_to, bound_port = link.getsockname()[:2]
    is_bound_to_ipv6 = bound_port and ":" in bound_to and "." not in bound_to
    host = "::1" if is_bound_to_ipv6 else "127.0.0.1"
    door = (host if is_bound_to_ipv6 else _loopback_for(link), catcher.open_door(to, host))
    error = link.connect_ex(door)
    if error == errno.EINPROGRESS:  # On loopback it is as good as done, so the caller hears so.
        waiting = select.poll()
        waiting.register(link, select.POLLOUT)
        waiting.poll(1000)
        error = link.connect_ex(door)
    call.fail(error)


def _destination(call: PausedCall, address: SocketAddress, catcher: "Catcher") -> Destination:
    return catcher.entrance.names.destination(address.host, address.port, call.process, call.pid)


def _loopback_for(link: socket.socket) -> str:
    """Return IPv4's loopback, as this socket can reach it. A machine may lack IPv6's."""
    if link.family == socket.AF_INET:
        return "127.0.0.1"
    with suppress(OSError):
        link.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    return "::ffff:127.0.0.1"


def _bind_anywhere(link: socket.socket) -> tuple[str, int]:
    _loopback_for(link)
    if not link.getsockname()[1]:
        link.bind(("", 0))
    return link.getsockname()[:2]


def _keep_own_address(link: socket.socket, to: Destination) -> None:
    """Bind the socket to the address that the real route would have given it."""
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as other:
        other.connect((to.host, to.port))
        link.bind((other.getsockname()[0], 0))


def _let_through_if(call: PausedCall, is_allowed: bool) -> None:
    if is_allowed:
        call.let_through()
    else:
        call.fail(errno.ENETUNREACH)


def _remember[T](recent: dict[int, T], key: int, value: T) -> None:
    recent[key] = value
    if len(recent) > _MOST_RESOLVERS:
        del recent[next(iter(recent))]


def _finish(call: PausedCall, work: Callable[["Catcher"], None], catcher: "Catcher") -> None:
    with _failing_with_its_caller(call):
        if catcher.is_closed:
            call.fail(errno.ENETUNREACH)
        else:
            work(catcher)


@contextmanager
def _failing_with_its_caller(call: PausedCall) -> Generator[None]:
    """Fail the call on any error. Raise the error too, unless it is the caller's own."""
    try:
        yield
    except BaseException as error:
        theirs = isinstance(error, OSError) and _CALLER_IS_GONE_OR_WRONG.get(error.errno or 0)
        call.fail(theirs or errno.ENETUNREACH)
        if not theirs:
            raise
