"""Adds up many cassettes: by cassette, by model and by tool."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...settings.model import Settings
from ...traffic.cassette.model import Cassette
from ...traffic.wire.jsontree import Json
from ..build import build_trajectory
from ..model import Call, ToolUse, Totals
from ..summary import totals_json


@dataclass
class Sums:
    """The figures of one cassette, model or tool, or of them all."""

    name: str
    cassettes: int = 0
    count: int = 0
    """Steps. For a tool, its uses."""
    errors: int = 0
    stale: int = 0
    known_seconds: float = 0
    untimed: int = 0
    """How many of the times are missing from `known_seconds`."""
    totals: Totals = field(default_factory=Totals)

    def add_calls(self, calls: Sequence[Call]) -> None:
        self.count += len(calls)
        self.errors += sum(bool(call.error) for call in calls)
        self.stale += sum(call.exchange.stale for call in calls)
        self.totals += Totals.of(calls)

    def add_time(self, seconds: float | None) -> None:
        if seconds is None:
            self.untimed += 1
        else:
            self.known_seconds += seconds

    def as_json(self, count_key: str) -> dict[str, Json]:
        return {
            "name": self.name,
            "cassettes": self.cassettes,
            count_key: self.count,
            "errors": self.errors,
            "stale": self.stale,
            "duration": None if self.untimed else round(self.known_seconds, 6),
            **totals_json(self.totals),
        }


@dataclass(frozen=True)
class Stats:
    total: Sums
    cassettes: list[Sums]
    """The most expensive first, as are the models."""
    models: list[Sums]
    tools: list[Sums]
    """The most used first."""
    cut_off: list[str]

    def as_json(self) -> dict[str, Json]:
        return {
            "total": self.total.as_json("steps"),
            "cassettes": [each.as_json("steps") for each in self.cassettes],
            "models": [each.as_json("calls") for each in self.models],
            "tools": [_tool_json(each) for each in self.tools],
            "cut_off": list(self.cut_off),
        }


def stats(cassettes: Iterable[tuple[str, Cassette]], settings: Settings) -> Stats:
    """Add up named cassettes. None is kept, so they can be read as they are needed."""
    total = Sums("total")
    each_cassette: list[Sums] = []
    models: dict[str, Sums] = {}
    tools: dict[str, Sums] = {}
    cut_off: list[str] = []
    for name, cassette in cassettes:
        trajectory = build_trajectory(cassette, settings)
        each_cassette.append(Sums(name))
        for sums in (total, each_cassette[-1]):
            sums.cassettes += 1
            sums.add_calls(trajectory.calls)
            sums.add_time(trajectory.duration)
        _add_models(models, trajectory.calls)
        _add_tools(tools, trajectory.tools)
        if cassette.closing is None:
            cut_off.append(name)
    return Stats(
        total,
        sorted(each_cassette, key=_most_expensive_first),
        sorted(models.values(), key=_most_expensive_first),
        sorted(tools.values(), key=lambda sums: (-sums.count, sums.name)),
        cut_off,
    )


def _add_models(models: dict[str, Sums], calls: Sequence[Call]) -> None:
    by_model: dict[str, list[Call]] = {}
    for call in calls:
        if call.kind == "model":
            # A failed call has no answering model, so the one that was asked for names the row.
            by_model.setdefault(call.requested_model or "unknown", []).append(call)
    for name, own_calls in by_model.items():
        sums = models.setdefault(name, Sums(name))
        sums.cassettes += 1
        sums.add_calls(own_calls)
        for call in own_calls:
            sums.add_time(call.duration)


def _add_tools(tools: dict[str, Sums], uses: Sequence[ToolUse]) -> None:
    for name in {use.name for use in uses}:
        tools.setdefault(name, Sums(name)).cassettes += 1
    for use in uses:
        sums = tools[use.name]
        sums.count += 1
        sums.errors += use.is_error
        for call in use.calls:
            sums.add_time(call.duration)
        if not use.calls:  # It ran inside the agent, where its time cannot be seen.
            sums.add_time(None)


def _most_expensive_first(sums: Sums) -> tuple[float, int, str]:
    return -sums.totals.cost, -sums.totals.tokens, sums.name


def _tool_json(sums: Sums) -> dict[str, Json]:
    fields = sums.as_json("uses")
    return {key: fields[key] for key in ("name", "cassettes", "uses", "errors", "duration")}
