"""Answers the agent's look-ups, and remembers which name had which address.

A replay asks no server. A name gets the addresses that it had in the recording, or a made-up one.
"""

import asyncio
import socket
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...session.session import Session
from ...traffic.passing import covers_host
from ...traffic.proxies import Proxies
from ...traffic.wire import utf8
from .destination import Destination, is_this_machine, plain_address

_MADE_UP = "192.88.99."
"""A retired block that leads nowhere. An agent's guard against private addresses lets it pass."""


class Names:
    def __init__(self, proxies: Proxies | None) -> None:
        self._proxies = proxies
        self._looked_up: dict[str, list[str]] = {}
        """By address, the latest first."""

    def destination(
        self, host: str, port: int, process: str | None, pid: int | None = None
    ) -> Destination:
        host = plain_address(host) or host.lower()
        listed = [name for name, addresses in self._hosts_file.items() if host in addresses]
        names = (*self._looked_up.get(host, ()), *listed)
        addresses = self._fixed_addresses(host) or (host,)
        return Destination(host, port, process, names, is_this_machine(addresses[0]), pid=pid)

    def passing_entry(self, name: str, session: Session) -> str | None:
        """Return the entry of `--pass` that covers this name, on any port."""
        for entry in session.plan.settings.passed:
            if any(covers_host(entry, spelling) for spelling in self._spellings(name)):
                return entry
        return None

    async def look_up(self, name: str, session: Session) -> tuple[str, ...]:
        """Return the name's addresses. There are none if it does not exist."""
        name = name.lower().removesuffix(".")
        addresses = self._fixed_addresses(name)
        if not addresses:
            addresses = session.connections.lookups.get(name) or await self._find(name, session)
            session.connections.lookups[name] = addresses
        spellings = self._spellings(name)
        for address in addresses:
            earlier = self._looked_up.get(address, [])
            self._looked_up[address] = list(dict.fromkeys([*spellings, *earlier]))
        return addresses

    async def _find(self, name: str, session: Session) -> tuple[str, ...]:
        recorded = self._recorded(name, session)
        if self.passing_entry(name, session):
            found = await _from_the_system(name)
            return found or (_made_up(name) if self._has_proxy(name) else ())
        if session.mode.is_offline:
            if recorded is not None:
                return recorded
            return ("127.0.0.1",) if name == socket.gethostname().lower() else _made_up(name)
        found = recorded or await _from_the_system(name)
        # A call that fails here would never be seen. And behind a proxy, only that knows names.
        if not found and recorded is None and (session.mode.replays or self._has_proxy(name)):
            return _made_up(name)
        return found

    def _recorded(self, name: str, session: Session) -> tuple[str, ...] | None:
        for spelling in self._spellings(name):
            if (found := session.connections.recorded_lookup(spelling)) is not None:
                return tuple(filter(None, map(plain_address, found)))
        return None

    def _has_proxy(self, name: str) -> bool:
        return bool(self._proxies and self._proxies.choose("https", name, 443))

    def _fixed_addresses(self, name: str) -> tuple[str, ...]:
        is_localhost = name == "localhost" or name.endswith(".localhost")
        return self._hosts_file.get(name, ("127.0.0.1",) if is_localhost else ())

    def _spellings(self, name: str) -> list[str]:
        """List what the agent may have asked for: a resolver adds the machine's search domains."""
        shorter = [name.removesuffix(f".{domain}") for domain in self._search_domains]
        has_dots = [each for each in shorter if each != name and "." in each]
        return list(dict.fromkeys([*has_dots, name, *shorter]))

    @cached_property
    def _search_domains(self) -> list[str]:
        rows = _rows_of("/etc/resolv.conf")
        return [
            name.strip(".") for key, *rest in rows if key in ("search", "domain") for name in rest
        ]

    @cached_property
    def _hosts_file(self) -> dict[str, tuple[str, ...]]:
        found: dict[str, tuple[str, ...]] = {}
        for address, *names in _rows_of("/etc/hosts"):
            for name in names:
                found[name] = (*found.get(name, ()), plain_address(address) or address)
        return found


def is_made_up(address: str) -> bool:
    return address.startswith(_MADE_UP)


def _made_up(name: str) -> tuple[str, ...]:
    return (f"{_MADE_UP}{2 + zlib.crc32(utf8.encode(name)) % 252}",)


async def _from_the_system(name: str) -> tuple[str, ...]:
    with suppress(OSError, ValueError):
        found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
        return tuple(dict.fromkeys(str(each[4][0]) for each in found))
    return ()


def _rows_of(path: str) -> list[list[str]]:
    with suppress(OSError):
        lines = Path(path).read_text(errors="replace").lower().splitlines()
        return [words for line in lines if (words := line.partition("#")[0].split())]
    return []
