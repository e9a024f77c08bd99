"""What changed between two versions of a suite. Its JSON form is what `diff --json` prints."""

from dataclasses import dataclass
from typing import Literal

from ...replay.verdict.changes import BEHAVIOUR, INSTRUCTIONS, Kind
from ...traffic.wire.jsontree import Json
from ..diff.excerpts import Excerpt
from ..model import Totals
from ..summary import totals_json

type Section = Literal["behaviour", "instructions", "wording"]


def section_of(kind: Kind) -> Section:
    if kind in BEHAVIOUR:
        return "behaviour"
    if kind in INSTRUCTIONS:
        return "instructions"
    return "wording"


@dataclass(frozen=True, slots=True)
class Variant:
    """One pair of old and new values, and the cassettes that have it."""

    excerpt: Excerpt | None
    steps: dict[str, int | None]
    """Where each cassette first has it. `None` is the end of the run."""

    def as_json(self) -> dict[str, Json]:
        no_values = {"old": None, "new": None, "context": None}
        values = self.excerpt.as_json() if self.excerpt else no_values
        places: list[Json] = [{"cassette": name, "step": step} for name, step in self.steps.items()]
        return {**values, "places": places}


@dataclass(frozen=True, slots=True)
class SharedChange:
    """A change, told once for all the cassettes that have it."""

    kind: Kind
    summary: str
    variants: tuple[Variant, ...]
    steps: dict[str, int | None]
    """Where each cassette first has any of the variants."""

    @property
    def is_alike_everywhere(self) -> bool:
        """Tell whether each of its cassettes has each of its variants."""
        return all(len(variant.steps) == len(self.steps) for variant in self.variants)

    def as_json(self) -> dict[str, Json]:
        return {
            "section": section_of(self.kind),
            "kind": self.kind,
            "summary": self.summary,
            "cassettes": list(self.steps),
            "variants": [variant.as_json() for variant in self.variants],
        }


@dataclass(frozen=True, slots=True)
class CostChange:
    """One cassette's totals, before and after."""

    name: str
    before: Totals
    after: Totals

    @property
    def growth(self) -> float | None:
        """Return the change as a share of the old cost, or of the old tokens if that is unknown."""
        before, after = self.before, self.after
        if before.cost and not before.without_cost and not after.without_cost:
            return after.cost / before.cost - 1
        if before.tokens and not before.without_usage and not after.without_usage:
            return after.tokens / before.tokens - 1
        return None

    def as_json(self) -> dict[str, Json]:
        before, after = totals_json(self.before), totals_json(self.after)
        return {"cassette": self.name, "before": before, "after": after}


@dataclass(frozen=True, slots=True)
class Review:
    changes: tuple[SharedChange, ...]
    """Behaviour first and wording last. Within each, what few cassettes share comes first."""
    changed: tuple[str, ...]
    unchanged: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]
    renamed: dict[str, str]
    """The new name of each cassette that was moved with no other change."""
    cut_off: tuple[str, ...]
    """Cassettes with a recording that has no end, so that a difference may be missing."""
    stale: dict[str, int]
    """How many stale steps each cassette has now, if it has any."""
    stubbed: dict[str, int]
    """The same for the steps that a stub answered."""
    before: Totals
    """Of the cassettes that both versions have, so that like is compared with like."""
    after: Totals
    cost_changes: tuple[CostChange, ...]
    """The cassettes whose cost moved far from that of the suite, the farthest first."""
    failed: dict[str, Totals | None]
    """What each run that failed has used. `None` if it left nothing to read."""

    @property
    def has_changes(self) -> bool:
        return bool(self.changed or self.added or self.removed or self.renamed)

    @property
    def has_cost_changes(self) -> bool:
        return self.before != self.after or bool(self.cost_changes)

    @property
    def verdict(self) -> Literal["same", "different", "unknown"]:
        if self.has_changes or self.failed:
            return "different"
        return "unknown" if self.cut_off else "same"

    @property
    def changed_in_behaviour(self) -> list[str]:
        return sorted({name for change in self.section("behaviour") for name in change.steps})

    def section(self, section: Section) -> list[SharedChange]:
        return [change for change in self.changes if section_of(change.kind) == section]

    def as_json(self) -> dict[str, Json]:
        return {
            "verdict": self.verdict,
            "changes": [change.as_json() for change in self.changes],
            "cassettes": {
                "changed": list(self.changed),
                "changed_in_behaviour": list(self.changed_in_behaviour),
                "unchanged": list(self.unchanged),
                "added": list(self.added),
                "removed": list(self.removed),
                "renamed": dict(self.renamed),
                "cut_off": list(self.cut_off),
                "stale": dict(self.stale),
                "stubbed": dict(self.stubbed),
                "failed": {name: used and totals_json(used) for name, used in self.failed.items()},
            },
            "totals": {"before": totals_json(self.before), "after": totals_json(self.after)},
            "cost_changes": [change.as_json() for change in self.cost_changes],
        }
