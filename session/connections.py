"""What a session knows of the run's connections, beside the calls that they carry."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ..replay.answering.own_servers import is_for_an_upstream
from ..replay.verdict.findings import Finding, LocalConnection, Verdict
from ..traffic.cassette.model import Closing, Exchange, Request
from ..traffic.passing import host_and_port, spelled_address
from .plan import Plan

_NO_SERVER = "was opened by {}, and found no server. The recorded run did not try that port"


@dataclass(frozen=True)
class Link:
    """A connection that carries no HTTP, or a datagram."""

    transport: Literal["tcp", "udp", "unix"]
    host: str
    """For a Unix socket, its path."""
    port: int
    process: str | None
    place: Literal["run", "machine", "elsewhere"]
    """Where its server is: in the run itself, on loopback, or at another address."""
    pid: int | None = None
    ip: str | None = None

    @property
    def address(self) -> str:
        return spelled_address(self.host, self.port)

    @property
    def request(self) -> Request:
        return Request("CONNECT", f"{self.transport}://{self.address}")

    @property
    def cure(self) -> str:
        opener = f"was opened by {self.process}, and " if self.process else ""
        return f"{opener}carries no HTTP. To keep it live on replay, use --pass {self.address}"


class Connections:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._recorded = plan.cassette.closing or Closing()
        self.links = Counter[Link]()
        """Those that were let through."""
        self.lookups: dict[str, tuple[str, ...]] = {}
        """The addresses that each name had. Empty if it had none."""
        self.reached: set[str] = set()
        self.unreachable: set[str] = set()
        """The addresses elsewhere that took a connection, and those that refused one."""
        self.unreadable: dict[str, None] = {}
        """What was let into the proxy and could not be read, where nothing is recorded."""
        self.proxied = 0
        """How many connections came to the proxy by themselves."""
        self.caught = 0
        """How many the seal brought to it."""
        self._tried: set[int] = set()
        self._found: set[int] = set()
        self._own: set[int] = set()
        self._in_vain: dict[int, str] = {}

    def recorded_lookup(self, name: str) -> tuple[str, ...] | None:
        return self._recorded.lookups.get(name)

    def has_calls_to(self, host: str, port: int) -> bool:
        return (host, port) in self._called

    def stands_in_for(self, host: str, port: int) -> bool:
        """Tell whether the cassette answers for this server. One of the run's own has to start."""
        exchange = self._called.get((host, port))
        if exchange is None:
            return False
        is_upstream = self._plan.settings.replay_own_servers or is_for_an_upstream(exchange.request)
        return is_upstream or not exchange.from_child

    def found_server(self, port: int, *, is_own: bool) -> None:
        """Note that something listened on a loopback port when the run tried it."""
        self._tried.add(port)
        self._found.add(port)
        if is_own:
            self._own.add(port)

    def found_no_server(self, port: int, process: str) -> None:
        self._tried.add(port)
        self._in_vain.setdefault(port, process)

    def was_unreachable(self, address: str) -> bool:
        return address in self._recorded.unreachable

    def closing(self, exit_code: int | None, *, is_sealed: bool) -> Closing:
        """Return a recording's last line, with what its replay will need."""
        return Closing(
            exit_code,
            lookups=self.lookups,
            local_ports=tuple(sorted(self._tried - self._own)) if is_sealed else None,
            unreachable=tuple(sorted(self.unreachable - self.reached)),
        )

    def told_in(self, verdict: Verdict) -> Verdict:
        local = Counter[tuple[str, str | None]]()
        for link, count in self.links.items():
            if link.place != "elsewhere":
                local[link.request.url, link.process] += count
        return replace(verdict, local=tuple(LocalConnection(*key, n) for key, n in local.items()))

    def with_new_attempts(self, verdict: Verdict) -> Verdict:
        new = (replace(each, follows=bool(verdict.findings)) for each in self._new_attempts())
        return replace(verdict, findings=(*verdict.findings, *new))

    def _new_attempts(self) -> list[Finding]:
        """Find the loopback ports that never had a server, and that the recording did not try.

        Such a connection has to be refused, as it may only ask whether a server is up yet. So the
        call that it might have carried is never seen. A port may be picked at random, and so each
        one that only the recording tried excuses one that only this run tried.
        """
        if self._recorded.local_ports is None:
            return []
        recorded = set(self._recorded.local_ports)
        known = recorded | self._found | {port for _, port in self._called}
        new = [port for port in self._in_vain if port not in known]
        findings: list[Finding] = []
        for port in new[len(recorded - self._tried) :]:
            message = _NO_SERVER.format(self._in_vain[port])
            findings.append(Finding("unexpected", message, "CONNECT", f"tcp://localhost:{port}"))
        return findings

    @cached_property
    def _called(self) -> dict[tuple[str, int], Exchange]:
        """The last recorded call to each address. A first one may have come before its server."""
        found: dict[tuple[str, int], Exchange] = {}
        for exchange in self._plan.cassette.exchanges:
            if server := host_and_port(exchange.request.url):
                if exchange.response or server not in found:
                    found[server] = exchange
        return found


def address(request: Request) -> str:
    return f"{request.method} {request.url.partition('?')[0]}"
