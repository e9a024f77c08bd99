"""Find a cassette's calls to the loopback servers that a run may start itself.

Such a server, usually the app under test, answers for itself on replay. Its calls are recorded and
matched like any other, so the cassette can stand in for a server that only the recording started.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import takewhile

from ...traffic.cassette.model import Exchange, Request
from ...traffic.passing import host_and_port
from ...traffic.providers.decode import api_of
from ...traffic.proxies import is_loopback


@lru_cache(maxsize=256)
def loopback_port(url: str) -> int | None:
    if "localhost" not in url and "//127." not in url and "[::1]" not in url:
        return None  # This saves parsing most URLs.
    address = host_and_port(url)
    return address[1] if address and is_loopback(address[0]) else None


def is_for_an_upstream(request: Request) -> bool:
    """Tell whether its server is a model or MCP API, or was named as a route."""
    return request.route is not None or api_of(request) is not None


class RecordedServers:
    """The recorded calls to loopback servers that never acted as an upstream."""

    def __init__(self, exchanges: Sequence[Exchange], left_out: Collection[int]) -> None:
        self.exchanges = exchanges
        self._calls: dict[int, list[int]] = defaultdict(list)
        upstreams: set[int] = set()
        for index, exchange in enumerate(exchanges):
            port = loopback_port(exchange.request.url)
            if port is None or port in upstreams or index in left_out:
                continue
            if is_for_an_upstream(exchange.request):
                upstreams.add(port)
                self._calls.pop(port, None)
            else:
                self._calls[port].append(index)
        self.port_of = {index: port for port, calls in self._calls.items() for index in calls}
        self.from_child = [index for index in self.port_of if exchanges[index].from_child]
        """The calls whose server the run itself had started."""
        self.start_up_polls: set[int] = set()
        """The calls that asked whether a server was up yet. Their number is a matter of timing."""
        for calls in self._calls.values():
            self.start_up_polls |= self._start_up_polls(calls)

    def calls_to(self, port: int) -> list[int]:
        return self._calls[port]

    def repeated_reads(self, port: int) -> set[int]:
        """Find the GETs that were made more than once, as they are by a client that waits."""
        reads = [i for i in self._calls[port] if self.exchanges[i].request.method == "GET"]
        counts = Counter(self.exchanges[i].request.url for i in reads)
        return {i for i in reads if counts[self.exchanges[i].request.url] > 1}

    def repeats_of(self, index: int) -> set[int]:
        """Find the calls that asked the same again right after this one, to the same server."""
        calls, request = self._calls[self.port_of[index]], self.exchanges[index].request

        def is_the_same(other: int) -> bool:
            again = self.exchanges[other].request
            return (again.method, again.url) == (request.method, request.url)

        return set(takewhile(is_the_same, calls[bisect_right(calls, index) :]))

    def around_other_calls(self, port: int) -> set[int]:
        """Find the calls during which another began, as the app's own call to a model does."""
        others = [e for i, e in enumerate(self.exchanges) if self.port_of.get(i) != port]
        starts = sorted(other.start for other in others if other.start is not None)
        found: set[int] = set()
        for index in self._calls[port]:
            start, end = self.exchanges[index].start or 0, self.exchanges[index].end or 0
            if bisect_right(starts, start) < bisect_right(starts, end):
                found.add(index)
        return found

    def _start_up_polls(self, calls: list[int]) -> set[int]:
        """Find the GETs from a refused connection up to the first answer, if one came."""
        refused: set[str] = set()
        polls: set[int] = set()
        for index in calls:
            exchange = self.exchanges[index]
            if exchange.request.method not in ("GET", "HEAD"):
                continue
            if exchange.response is None and "Connect call failed" in (exchange.error or ""):
                refused.add(exchange.request.url)
            if exchange.request.url in refused:
                polls.add(index)
                if exchange.response and exchange.response.status < 500:
                    return polls
        return set()
