"""Tell what varies by itself from what has changed, by two replays of the unchanged agent.

A value that differs from the recording, and between the two replays, varies by itself. One that is
the same in both has changed, and no rule should hide it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...settings.rules import Rule
from ...traffic.wire import edits
from ...traffic.wire.jsontree import JsonPath
from ..difference import Difference, Side
from .proposals import IsInFiles, endpoint_of, field_for, patterns_for


@dataclass(frozen=True)
class Variation:
    """How one replay differed from the recording, in one request or in its files."""

    step: int | None
    url: str
    differences: Sequence[Difference]


@dataclass(frozen=True)
class Calibration:
    rules: list[Rule]
    uncovered: list[tuple[int | None, Difference]]
    """By step: what differs in the same way on each run, or in a way that no safe rule covers."""


type _Spot = tuple[int | None, str, JsonPath]
"""A step, its URL and a path in it."""


def calibrate(runs: Sequence[Sequence[Variation]], is_in_files: IsInFiles) -> Calibration:
    """Return rules for what varies between the runs, and the differences that get no rule."""
    by_run = [_by_spot(run) for run in runs]
    everywhere = {spot: difference for run in by_run for spot, difference in run.items()}
    paths_by_rule: dict[tuple[Rule, JsonPath], list[JsonPath]] = {}
    uncovered: list[tuple[int | None, Difference]] = []
    for (step, url, path), difference in everywhere.items():
        live = [
            _without_tolerated(run.get((step, url, path)), difference.recorded) for run in by_run
        ]
        patterns: list[str | None] = []
        if any(sample != live[0] for sample in live):
            patterns = patterns_for(path, [difference.recorded, *live], is_in_files)
        if not patterns:
            uncovered.append((step, difference))
        host, endpoint = endpoint_of(url, everywhere.get((step, url, ("url", "path"))))
        # Paths that differ only in their indexes share one rule.
        shape = tuple(part if isinstance(part, str) else -1 for part in path)
        for pattern in patterns:
            rule = Rule(host, endpoint, field_for([shape]), pattern)
            paths_by_rule.setdefault((rule, shape), []).append(path)
    rules = [replace(rule, field=field_for(paths)) for (rule, _), paths in paths_by_rule.items()]
    return Calibration(list(dict.fromkeys(rules)), uncovered)


def _by_spot(run: Sequence[Variation]) -> dict[_Spot, Difference]:
    found: dict[_Spot, Difference] = {}
    for variation in run:
        for difference in variation.differences:
            found[variation.step, variation.url, difference.path] = difference
    return found


def _without_tolerated(difference: Difference | None, recorded: Side) -> Side:
    """Return a run's value with what was tolerated undone, so that only the rest varies."""
    if difference is None:
        return recorded
    if not isinstance(difference.actual, str) or not isinstance(recorded, str):
        return difference.actual
    undo: list[edits.Edit] = []
    position = 0
    for edit in sorted(difference.tolerated):
        # Its live value stands behind the same text as the recorded one did.
        lead = recorded[max(edit.start - 3, 0) : edit.start]
        found = difference.actual.find(lead + edit.text, position)
        if found >= 0:
            start = found + len(lead)
            position = start + len(edit.text)
            undo.append(edits.Edit(start, position, recorded[edit.start : edit.end]))
    return edits.apply(difference.actual, undo)
