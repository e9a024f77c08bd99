"""The hosts that `--pass` and the `pass` setting keep live, and where a URL leads."""

import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import urlsplit

_ENTRY = re.compile(r"(?:\[([0-9a-f:.]+)\]|((?:\*\.)?[\w.-]+))(?::([0-9]{1,5}))?")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}


@cache
def parse_entry(entry: str) -> tuple[str, int | None]:
    """Split `HOST[:PORT]` into the host and the port, or raise `ValueError`."""
    if match := _ENTRY.fullmatch(entry.lower()):
        ipv6_address, name, port = match.groups()
        host = ipv6_address or name
        if port is None:
            return host, None
        if 0 < int(port) < 65536:
            return host, int(port)
    raise ValueError(
        f"{entry!r} is not HOST or HOST:PORT, such as db.example:5432, *.corp.example or [::1]"
    )


def passing_entry(entries: Iterable[str], host: str, port: int) -> str | None:
    """Return the first entry that covers this address."""
    host = host.lower()
    for entry in entries:
        name, only_port = parse_entry(entry)
        if only_port not in (None, port):
            continue
        if fnmatchcase(host, name) or (host in _THIS_MACHINE and name in _THIS_MACHINE):
            return entry
    return None


def spelled_address(host: str, port: int) -> str:
    """Write an address as `--pass` takes it. Port 0 stands for none, as in a ping."""
    host = f"[{host}]" if ":" in host else host
    return f"{host}:{port}" if port else host


def covers_host(entry: str, host: str) -> bool:
    """Tell whether the entry covers this host, on any port."""
    return passing_entry([entry], host, parse_entry(entry)[1] or 0) is not None


def host_and_port(url: str) -> tuple[str, int] | None:
    """Return where a URL leads, or `None` for a local tool or a URL that cannot be read."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.scheme in DEFAULT_PORTS:
            return parts.hostname, parts.port or DEFAULT_PORTS[parts.scheme]
    return None


def is_http_url(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    return False
