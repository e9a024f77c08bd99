"""Counts what live calls cost, and stops them at a limit or at a key that is refused."""

from collections.abc import Collection
from urllib.parse import urlsplit

from ..settings.model import Settings
from ..traffic.cassette.model import Cassette, Exchange, Header, Request
from ..traffic.errors import WiretapeError
from ..traffic.providers.decode import is_to_a_model
from ..traffic.providers.failures import refuses_the_key
from ..traffic.text import clip, plural
from ..trajectory.build import build_trajectory
from ..trajectory.figures import dollars
from ..trajectory.model import Trajectory


class Budget:
    """Give one to every `Plan` of a command, as its `watch`. All share the proxy's thread."""

    def __init__(
        self,
        settings: Settings,
        max_cost: float | None,
        expected: float = 0,
        refusing_hosts: Collection[str] = (),
        shares: int = 1,
    ) -> None:
        """`expected` is the cost of the most expensive call that is known so far, in US dollars.

        `refusing_hosts` refused a key in the recordings too, so from them that is no surprise.
        `shares` is how many workers have an equal part of `max_cost`, each with a budget.
        """
        self._settings, self._highest = settings, expected
        self._max_cost = None if max_cost is None else max_cost / shares
        self._limit = f"${max_cost or 0:g}"
        if shares > 1:
            self._limit = f"a worker's share of {self._limit}, which {shares} workers split equally"
        self._refusing_hosts = refusing_hosts
        self._under_way = 0
        self.calls = 0
        self.model_calls = 0
        self.spent = 0.0
        self.unpriced = 0
        """How many model calls have an unknown cost, which `spent` lacks."""
        self.stopped: str | None = None
        """Why no more calls go live."""

    @property
    def cost(self) -> float | None:
        """What was spent, if the cost of every call is known."""
        return None if self.unpriced else round(self.spent, 12)

    def expect_calls_like(self, recorded: Trajectory) -> None:
        """Learn from a recording what a call may cost, and who may refuse a key."""
        self._highest = max([self._highest, *(call.cost or 0 for call in recorded.calls)])
        self._refusing_hosts = {*self._refusing_hosts, *hosts_that_refused(recorded.cassette)}

    def describe(self) -> str:
        calls = plural(self.calls, "live call")
        if self.unpriced and not self.spent:
            return f"made {calls}, of unknown cost"
        if self.unpriced:
            unknown = plural(self.unpriced, "call")
            return f"made {calls}, for {dollars(self.spent)} and {unknown} of unknown cost"
        return f"made {calls}, for {dollars(self.spent)}"

    def objection(self, request: Request) -> str | None:
        is_model_call = is_to_a_model(request)
        if is_model_call and self._max_cost is not None and not self.stopped:
            # A call's cost is known only afterwards, so each is taken to cost as much as any has.
            if self.spent + (self._under_way + 1) * self._highest > self._max_cost:
                self.stopped = f"the next call might take the cost past {self._limit}"
        if self.stopped:
            return self.stopped
        self.calls += 1
        self.model_calls += is_model_call
        self._under_way += is_model_call
        return None

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason

    def make_room_for(self, cost: float) -> None:
        """Raise `WiretapeError` before a run that could not be finished within the limit."""
        if self._max_cost is not None and self.spent + cost > self._max_cost:
            self.stop(f"the next run might take the cost past {self._limit}")
            raise WiretapeError(self.stopped)

    def ended(self, exchange: Exchange) -> str | None:
        is_model_call = is_to_a_model(exchange.request)
        self._under_way -= is_model_call
        host = _host(exchange.request)
        if exchange.response and refuses_the_key(exchange) and host not in self._refusing_hosts:
            reason = f"{host} refused the key, with status {exchange.response.status}"
            self.stop(reason)
            return reason
        if is_model_call:
            self._add_cost(exchange)
        return None

    def _add_cost(self, exchange: Exchange) -> None:
        trajectory = build_trajectory(Cassette(Header(), (exchange,)), self._settings)
        totals, step = trajectory.totals, trajectory.calls[0].step
        self.spent += totals.cost
        self._highest = max(self._highest, totals.cost)
        self.unpriced += totals.without_cost
        if totals.without_cost and self._max_cost is not None:
            model = clip(step.model, 100) if step and step.model else _host(exchange.request)
            self.stop(
                f"the cost of a call to {model} is unknown, so --max-cost cannot be kept. "
                "Give its model a price in the settings"
            )


def hosts_that_refused(cassette: Cassette) -> set[str]:
    return {_host(each.request) for each in cassette.exchanges if refuses_the_key(each)}


def _host(request: Request) -> str:
    return clip(urlsplit(request.url).hostname or "", 100)
