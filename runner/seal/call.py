"""One system call that the kernel has paused, and the memory and socket of its caller."""

import errno
import fcntl
import io
import os
import socket
import struct
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from ...traffic.wire import utf8
from .inside.wiretape_filter import PROCESSORS, socket_of
from .socket_table import own_address, rows_of

_RECEIVE, _ANSWER, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_NOTICE = struct.Struct("=QIIiIQ6Q")
_GO_AHEAD, _AT_THIS_NUMBER = 1, 1
_PROCESSOR = PROCESSORS.get(os.uname().machine)
_NAMES = {number: name for name, number in _PROCESSOR.calls.items()} if _PROCESSOR else {}
_LENDING_SECONDS = 10

type Transport = Literal["tcp", "datagram", "unix", "none"]
"""`none` is a socket that leads to no server, such as netlink, or a file."""


class PausedCall:
    def __init__(self, listener: io.FileIO, lender: socket.socket | None = None) -> None:
        """Receive the next call. `lender` opens what this process may not: see `_memory`."""
        notice = bytearray(_NOTICE.size)
        fcntl.ioctl(listener, _RECEIVE, notice)
        self._ticket, self.thread, _, number, processor, _, *arguments = _NOTICE.unpack(notice)
        self.arguments: list[int] = arguments
        self.name = _NAMES[number] if _PROCESSOR and processor == _PROCESSOR.code else None
        """`None` for a call of a 32-bit program."""
        self._descriptor = self.arguments[0] & 0xFFFFFFFF
        self._file = f"/proc/{self.thread}/fd/{self._descriptor}"
        self._listener, self._lender = listener, lender
        self._lent_socket: socket.socket | None = None
        self._opened = ExitStack()

    def let_through(self) -> None:
        self._answer(0, 0, _GO_AHEAD)

    def succeed(self, value: int = 0) -> None:
        self._answer(value, 0, 0)

    def fail(self, error: int) -> None:
        self._answer(0, -error, 0)

    @cached_property
    def transport(self) -> Transport:
        name = self._protocol
        if name.startswith(("TCP", "MPTCP")):
            return "tcp"
        if name.startswith(("UDP", "PING", "RAW", "SCTP")):
            return "datagram"
        return "unix" if name.startswith("UNIX") else "none"

    @property
    def is_udp(self) -> bool:
        return self._protocol in ("UDP", "UDPv6")

    @property
    def is_ipv6(self) -> bool:
        return self._protocol.endswith("v6")

    @property
    def socket_id(self) -> int:
        return os.stat(self._file).st_ino

    @cached_property
    def pid(self) -> int:
        return int(field_in(f"/proc/{self.thread}/status", b"Tgid"))

    @cached_property
    def process(self) -> str:
        """The name of its program. Not its command line, which may hold a key."""
        try:
            return os.path.basename(os.readlink(f"/proc/{self.thread}/exe"))
        except PermissionError:
            return utf8.decode(field_in(f"/proc/{self.thread}/status", b"Name"))

    def read(self, pointer: int, size: int) -> bytes:
        try:
            data = os.pread(self._memory, size, pointer)
        except OverflowError:
            data = b""
        if len(data) < size:
            raise OSError(errno.EIO, "that is not the caller's memory")
        return data

    def write(self, pointer: int, data: bytes) -> None:
        os.pwrite(self._memory, data, pointer)

    def take_socket(self) -> socket.socket:
        """Return the caller's socket. It is closed when the call is answered."""
        if self._lent_socket:
            return self._lent_socket
        try:
            taken = socket.socket(fileno=socket_of(self.pid, self._descriptor))
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOSYS):
                raise
            taken = self._swap_socket()
        return self._opened.enter_context(taken)

    def bound_udp_address(self) -> tuple[str, int] | None:
        """Return its UDP socket's own address, if it has one, without taking the socket."""
        wanted = str(self.socket_id)
        rows = rows_of(Path(f"/proc/{self.thread}/net/udp{'6' if self.is_ipv6 else ''}"))
        return next((own_address(row) for row in rows if row[9] == wanted), None)

    def _swap_socket(self) -> socket.socket:
        """Give the caller a new socket in place of its own, which Docker does not let us take."""
        family = socket.AF_INET6 if self.is_ipv6 else socket.AF_INET
        new = socket.socket(family, socket.SOCK_DGRAM if self.is_udp else socket.SOCK_STREAM)
        if not self.is_udp:
            new.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        flags = int(field_in(f"/proc/{self.thread}/fdinfo/{self._descriptor}", b"flags"), 8)
        os.set_blocking(new.fileno(), not flags & os.O_NONBLOCK)
        fields = (_AT_THIS_NUMBER, new.fileno(), self._descriptor, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, struct.pack("=Q4I", self._ticket, *fields))
        return new

    @cached_property
    def _protocol(self) -> str:
        try:
            return os.getxattr(self._file, "system.sockprotoname").rstrip(b"\0").decode()
        except OSError as error:
            if error.errno in (errno.ENODATA, errno.EOPNOTSUPP):
                return ""
            raise

    @cached_property
    def _memory(self) -> int:
        """Open its memory. Where only an ancestor may, a test runner does so for us."""
        try:
            memory = os.open(f"/proc/{self.thread}/mem", os.O_RDWR)
        except PermissionError:
            lent = self._borrow()
            if not lent:
                raise
            memory = lent[0]
            if lent[1:]:
                self._lent_socket = self._opened.enter_context(socket.socket(fileno=lent[1]))
        self._opened.callback(os.close, memory)
        return memory

    def _borrow(self) -> list[int]:
        if self._lender is None:
            return []
        try:
            self._lender.settimeout(_LENDING_SECONDS)
            self._lender.send(b"%d %d %d" % (self.thread, self.pid, self._descriptor))
            return list(socket.recv_fds(self._lender, 1, 2)[1])
        except OSError:
            self._lender.close()  # A late answer would be taken for another call's.
            return []

    def _answer(self, value: int, error: int, flags: int) -> None:
        self._opened.close()
        # The caller may have been killed, and the run may have ended.
        with suppress(FileNotFoundError, ValueError):
            answer = struct.pack("=QqiI", self._ticket, value, error, flags)
            fcntl.ioctl(self._listener, _ANSWER, answer)


def stat_of(pid: int) -> list[bytes]:
    """Return the fields of a process's `stat` file that follow its name."""
    with open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()


def field_in(path: str, name: bytes) -> bytes:
    """Return one value of a file with `Name: value` lines."""
    with open(path, "rb") as file:
        return (b"\n" + file.read()).partition(b"\n%s:" % name)[2].partition(b"\n")[0].strip()
