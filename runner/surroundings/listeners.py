"""Tell whether a port belongs to a server that the run itself started.

psutil says what the run's processes hold. It takes 20 ms to load and as long to answer, so it is
loaded late, and its answer is kept for as long as the same sockets are open.
"""

import os
import socket
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from ...proxy.mcp.address import token_folder
from ..seal.socket_table import own_address, rows_of

type _Transport = Literal["tcp", "udp", "unix"]

_TABLES = Path("/proc/net")
_LISTENING = "0A"
_ACCEPTS = "00010000"


class _Server(NamedTuple):
    host: str
    """Of a Unix socket's path only the end, as its server may know it by a link."""
    port: int
    number: str
    """Tells it from a later socket with the same address."""
    pid: int | None = None


def listens_below(ancestor: int, port: int) -> bool:
    """Tell whether this process, or one that descends from it, listens on the port."""
    return bool(_held_below(ancestor, "tcp", _listening_on(port)))


def listener_on(ancestor: int, port: int) -> Literal["run", "other", "nobody"]:
    """Tell who listens on the port. It is the run only if nobody else does, wiretape included."""
    sockets = _listening_on(port)
    if not sockets:
        return "nobody"
    return "other" if _has_others(ancestor, "tcp", sockets) else "run"


def listener_at(ancestor: int, host: str, port: int) -> Literal["nobody", "wiretape", "somebody"]:
    """Tell who would take a connection to a loopback address, or to a name for one."""
    sockets = _listening_on(port)
    if any(_takes(each.host, host) for each in sockets):
        held = _held_by_the_run(ancestor, "tcp", sockets)
        is_ours = any(_takes(each.host, host) and _is_wiretape(each) for each in held)
        return "wiretape" if is_ours else "somebody"
    if not _TABLES.exists():  # macOS does not show the servers of other users.
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            return "somebody"
    return "nobody"


def has_other_udp_server(ancestor: int, port: int) -> bool:
    rows = [row for table in ("udp", "udp6") for row in rows_of(_TABLES / table)]
    return _has_others(ancestor, "udp", _on_port(rows, port))


def is_others_socket(ancestor: int, path: str) -> bool:
    """Tell whether a Unix socket is there, and is not that of a process of the run."""
    is_file = not path.startswith("@")
    if (is_file and not Path(path).is_socket()) or path.startswith("@wiretape-"):
        return False
    name = os.path.basename(path)
    rows = (row for row in rows_of(_TABLES / "unix") if row[3] == _ACCEPTS and row[7:])
    sockets = frozenset(
        _Server(name, 0, row[6]) for row in rows if os.path.basename(row[7]) == name
    )
    if not sockets:
        return is_file  # It may have been mounted into this container.
    return not _held_by_the_run(ancestor, "unix", sockets)


def _takes(bound: str, host: str) -> bool:
    """Tell whether a socket that is bound to one address takes the connections to another."""
    is_ipv6 = ":" in host
    if host in ("0.0.0.0", "::") or not (is_ipv6 or host[0].isdigit()):
        return True
    return bound in ("::", host, f"::ffff:{host}") or (bound == "0.0.0.0" and not is_ipv6)


def _listening_on(port: int) -> frozenset[_Server]:
    if not _TABLES.exists():
        import psutil

        everywhere = (each for pid in psutil.pids() for each in _sockets_of(pid, "tcp"))
        return frozenset(each for each in everywhere if each.port == port)
    rows: list[list[str]] = []
    for table in ("tcp", "tcp6"):
        # Those that listen come first. psutil would read the rest, which may be many thousands.
        rows += takewhile(lambda row: row[3] == _LISTENING, rows_of(_TABLES / table))
    return _on_port(rows, port)


def _on_port(rows: list[list[str]], port: int) -> frozenset[_Server]:
    ending = f":{port:04X}"
    return frozenset(_Server(*own_address(row), row[9]) for row in rows if row[1].endswith(ending))


def _has_others(ancestor: int, transport: _Transport, sockets: frozenset[_Server]) -> bool:
    held = _held_by_the_run(ancestor, transport, sockets)
    return bool(Counter(each.host for each in sockets) - Counter(each.host for each in held))


def _held_by_the_run(
    ancestor: int, transport: _Transport, sockets: frozenset[_Server]
) -> list[_Server]:
    return [each for each in _held_below(ancestor, transport, sockets) if each.pid != os.getpid()]


@lru_cache(256)
def _held_below(ancestor: int, transport: _Transport, sockets: frozenset[_Server]) -> list[_Server]:
    """List the sockets of this process's family that have the address of one of these."""
    if not sockets:
        return []
    addresses = {(each.host, each.port) for each in sockets}
    held = (each for pid in _family(ancestor) for each in _sockets_of(pid, transport))
    return [each for each in held if (each.host, each.port) in addresses]


@lru_cache(256)
def _is_wiretape(held: _Server) -> bool:
    """Tell whether it is that of a run within this run. Each holds its token's file open."""
    import psutil

    with suppress(psutil.Error):
        files = psutil.Process(held.pid).open_files()
        return any(Path(each.path).parent == token_folder().resolve() for each in files)
    return False


def _family(ancestor: int) -> set[int]:
    import psutil

    below = defaultdict[int, set[int]](set)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            below[psutil.Process(pid).ppid()].add(pid)
            # A server whose starter has ended has a new parent, and is still in its old group.
            below[os.getpgid(pid)].add(pid)
    family, waiting = set[int](), {ancestor}
    while waiting:
        family.add(pid := waiting.pop())
        waiting |= below.pop(pid, set())
    return family | _strays(ancestor, family)


def _strays(ancestor: int, family: set[int]) -> set[int]:
    """Find those that have left its groups too, as after `server &` in Claude Code's shell.

    They are younger than the ancestor, and were given the same wiretape as one of its family.
    """
    import psutil

    runs: dict[int, str | None] = {}
    with suppress(psutil.Error):
        began = psutil.Process(ancestor).create_time()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).create_time() >= began:
                    runs[pid] = process.environ().get("WIRETAPE_URL")
    ours = {runs.get(pid) for pid in family} - {None, os.environ.get("WIRETAPE_URL")}
    return {pid for pid, run in runs.items() if run in ours}


def _sockets_of(pid: int, transport: _Transport) -> Iterator[_Server]:
    """Yield those on which the process takes clients."""
    import psutil

    with suppress(psutil.Error):
        for each in psutil.Process(pid).net_connections(transport):
            if isinstance(each.laddr, str):
                yield _Server(os.path.basename(each.laddr), 0, str(each.fd), pid)
            elif each.laddr and each.status in (psutil.CONN_LISTEN, psutil.CONN_NONE):
                yield _Server(*each.laddr, str(each.fd), pid)
