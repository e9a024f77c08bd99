"""Compares two versions of a suite, one cassette at a time."""

import gc
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from hashlib import sha256

from ...replay.verdict.changes import Change
from ...settings.model import Settings
from ...traffic.cassette.model import Cassette
from ..build import build_trajectory
from ..diff.comparing import diff
from ..diff.meaning import changes_in_run, changes_in_step
from ..diff.model import Diff
from ..model import Call, Totals, Trajectory
from .grouping import ChangeGroups
from .model import CostChange, Review

_NOTABLE_GROWTH = 0.5
"""A cassette is named for its cost if its growth is this far from that of the middle cassette."""
_FAILED = Change("outcome", "the run failed")


def review(
    pairs: Iterable[tuple[str, Cassette | None, Cassette | None]],
    settings: Settings,
    failed: Collection[str] = (),
) -> Review:
    """Find what changed. Each pair is a name, the old cassette and the new one.

    `None` stands for a cassette that one version does not have. No cassette is kept, so `pairs`
    can read them as they are needed. `failed` names the runs that failed, with a pair or without.
    A name must be in it by the time that its pair comes.
    """
    groups = ChangeGroups()
    cut_off: list[str] = []
    stale: dict[str, int] = {}
    stubbed: dict[str, int] = {}
    costs: list[CostChange] = []
    used: dict[str, Totals] = {}
    # A cassette's fingerprint, by its name.
    added: dict[str, bytes] = {}
    removed: dict[str, bytes] = {}
    for name, before, after in pairs:
        if any(cassette and cassette.closing is None for cassette in (before, after)):
            cut_off.append(name)
        if after and (count := sum(exchange.stale for exchange in after.exchanges)):
            stale[name] = count
        if after and after.stubbed_steps:
            stubbed[name] = after.stubbed_steps
        if before and after:
            costs.append(_compare(name, before, after, settings, groups))
            used[name] = costs[-1].after
        elif before:
            removed[name] = _fingerprint(before)
        elif after:
            added[name] = _fingerprint(after)
            if name in failed:
                used[name] = build_trajectory(after, settings).totals
        # A comparison's objects refer to each other, and the command line collects only rarely.
        gc.collect(generation=0)
    for name in failed:
        if added.pop(name, None) is None and name in used:
            groups.add(name, [(None, _FAILED)])
    renamed = _take_renamed(removed, added)
    return Review(
        changes=groups.in_order(),
        changed=tuple(groups.names),
        unchanged=tuple(cost.name for cost in costs if cost.name not in groups.names),
        added=tuple(added),
        removed=tuple(removed),
        renamed=renamed,
        cut_off=tuple(cut_off),
        stale=stale,
        stubbed=stubbed,
        before=sum((cost.before for cost in costs), Totals()),
        after=sum((cost.after for cost in costs), Totals()),
        cost_changes=_notable(costs),
        failed={name: used.get(name) for name in sorted(failed)},
    )


def _compare(
    name: str, before: Cassette, after: Cassette, settings: Settings, groups: ChangeGroups
) -> CostChange:
    """Add the cassette to the groups if it has changed."""
    old = build_trajectory(before, settings)
    if before is after:
        return CostChange(name, old.totals, old.totals)
    new = build_trajectory(after, settings)
    result = diff(old, new, settings)
    if result.verdict == "different":
        groups.add(name, _changes_by_step(result))
    return CostChange(name, old.totals, new.totals)


def changes_between(old: Trajectory, new: Trajectory, settings: Settings) -> list[Change]:
    result = diff(old, new, settings)
    changes: list[Change] = []
    step = 1  # A call that is left out counts at the step before it.
    for pair in result.pairs:
        step = pair.b.number if pair.b else step
        if pair.kind == "same":
            continue
        is_implied = pair.b is None and _is_of_a_skipped_tool(pair.call, old, new)
        changes += (
            replace(each, is_implied=is_implied, step=step) for each in changes_in_step(pair)
        )
    return changes + changes_in_run(result.run)


def _is_of_a_skipped_tool(call: Call, old: Trajectory, new: Trajectory) -> bool:
    """Tell whether the call ran a tool that is now asked for less often, or read its result."""

    def times_asked(run: Trajectory, name: str) -> int:
        return sum(asked.name == name for each in run.calls for asked in each.all_tool_calls)

    names = [use.name for use in old.tools_at(call)] if call.kind == "http" else []
    if call.kind == "model" and not call.all_tool_calls:
        names = [asked.name for each in old.calls[: call.number] for asked in each.all_tool_calls]
    return any(times_asked(new, name) < times_asked(old, name) for name in names)


def _take_renamed(removed: dict[str, bytes], added: dict[str, bytes]) -> dict[str, str]:
    new_names = {fingerprint: name for name, fingerprint in added.items()}
    renamed: dict[str, str] = {}
    for old_name, fingerprint in list(removed.items()):
        if new_name := new_names.pop(fingerprint, None):
            renamed[old_name] = new_name
            del removed[old_name], added[new_name]
    return renamed


def _changes_by_step(result: Diff) -> Iterator[tuple[int | None, Change]]:
    for pair in result.changes:
        for change in changes_in_step(pair):
            yield pair.call.number, change
    for change in changes_in_run(result.run):
        yield None, change


def _fingerprint(cassette: Cassette) -> bytes:
    digest = sha256()
    for part in (cassette.header, *cassette.exchanges, *cassette.events, cassette.closing):
        digest.update(repr(part).encode())
    return digest.digest()


def _notable(costs: list[CostChange]) -> tuple[CostChange, ...]:
    known = [(cost.growth, cost) for cost in costs if cost.growth is not None]
    if not known:
        return ()
    # A longer prompt raises every cassette's cost, and the totals already say that.
    usual = sorted(growth for growth, _ in known)[(len(known) - 1) // 2]
    known.sort(key=lambda each: abs(each[0] - usual), reverse=True)
    far = [cost for growth, cost in known if growth and abs(growth - usual) >= _NOTABLE_GROWTH]
    return tuple(far)
