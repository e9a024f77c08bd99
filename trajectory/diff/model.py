"""How two runs differ. In each `Difference`, `recorded` is run A's value and `actual` run B's."""

from dataclasses import dataclass
from typing import Literal

from ...replay.difference import Difference
from ...replay.verdict.changes import Change
from ...replay.verdict.findings import difference_json
from ...traffic.wire.jsontree import Json
from ..model import Trajectory, number_of
from .excerpts import excerpts_of
from .meaning import changes_in_run, changes_in_step
from .pair import Pair

type _MeasureName = Literal["steps", "errors", "tokens", "cost", "duration"]


@dataclass(frozen=True, slots=True)
class Measure:
    """A total of each run. It never decides the verdict. `None` is unknown."""

    name: _MeasureName
    a: float | None
    b: float | None


@dataclass(frozen=True, slots=True)
class Divergence:
    """A place where the runs behave differently, and how."""

    pair: Pair | None
    """`None` is the end of the run, where its outcome and exit code are."""
    changes: tuple[Change, ...]

    def as_json(self) -> dict[str, Json]:
        return {
            "a": number_of(self.pair and self.pair.a),
            "b": number_of(self.pair and self.pair.b),
            "changes": [_change_json(change) for change in self.changes],
        }


@dataclass(frozen=True, slots=True)
class Diff:
    a: Trajectory
    b: Trajectory
    pairs: tuple[Pair, ...]
    """Every step that counts, in run B's order, with the removed ones where they stood."""
    run: tuple[Difference, ...]
    """Under `state`, `span`, `outcome` and `exit_code`."""

    @property
    def changes(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.kind != "same"]

    @property
    def first_divergence(self) -> Pair | None:
        return next(iter(self.changes), None)

    @property
    def first_behaviour_divergence(self) -> Divergence | None:
        """Find the first change that is more than wording, or what a model is told."""
        for pair in self.changes:
            if changes := tuple(each for each in changes_in_step(pair) if each.is_behaviour):
                return Divergence(pair, changes)
        if self.run:
            return Divergence(None, tuple(changes_in_run(self.run)))
        return None

    @property
    def partial(self) -> list[str]:
        """List which of `a` and `b` were cut off."""
        return [name for name, run in (("a", self.a), ("b", self.b)) if not run.cassette.closing]

    @property
    def stale(self) -> dict[str, int]:
        """Count the stale steps of `a` and of `b`."""
        runs = {"a": self.a, "b": self.b}
        return {name: sum(call.exchange.stale for call in run.calls) for name, run in runs.items()}

    @property
    def stubbed(self) -> dict[str, int]:
        return {"a": self.a.cassette.stubbed_steps, "b": self.b.cassette.stubbed_steps}

    @property
    def verdict(self) -> Literal["same", "different", "unknown"]:
        if self.changes or self.run:
            return "different"
        return "unknown" if self.partial else "same"

    @property
    def measures(self) -> list[Measure]:
        a, b = _totals(self.a), _totals(self.b)
        return [Measure(name, a[name], b[name]) for name in a]

    def as_json(self) -> dict[str, Json]:
        first, in_behaviour = self.first_divergence, self.first_behaviour_divergence
        return {
            "verdict": self.verdict,
            "partial": list(self.partial),
            "stale": {**self.stale},
            "stubbed": {**self.stubbed},
            "first_divergence": first.as_json() if first else None,
            "first_behaviour_divergence": in_behaviour.as_json() if in_behaviour else None,
            "changes": [pair.as_json() for pair in self.changes],
            "run": [difference_json(each) for each in self.run],
            "alignment": [[number_of(pair.a), number_of(pair.b)] for pair in self.pairs],
            "totals": {each.name: {"a": each.a, "b": each.b} for each in self.measures},
        }


def _change_json(change: Change) -> Json:
    values: Json = [excerpt.as_json() for excerpt in excerpts_of(change)]
    return {"kind": change.kind, "summary": change.summary, "values": values}


def _totals(run: Trajectory) -> dict[_MeasureName, float | None]:
    totals = run.totals
    return {
        "steps": len(run.calls),
        "errors": sum(bool(call.error) for call in run.calls),
        "tokens": None if totals.without_usage else totals.tokens,
        "cost": None if totals.without_cost else totals.cost,
        "duration": run.duration,
    }
