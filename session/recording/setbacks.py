"""Decides whether a run that was recorded again is fit to replace its cassette."""

from dataclasses import dataclass
from typing import Literal

from ...traffic.cassette.model import Cassette
from ...traffic.text import clip
from ..live.expired_ids import expired_id
from ..plan import Plan
from .outage import failure_in

FROM_ITS_START = "the run must be recorded from its start"


@dataclass(frozen=True)
class Setback:
    """A way in which a new run is worse than the old one."""

    cause: Literal["service", "expired ID", "agent"]
    reason: str


def setback_of(new: Cassette, old: Cassette, plan: Plan, *, is_as_expected: bool) -> Setback | None:
    if failure := failure_in(new, lambda: old):
        if plan.mode.replays and (found := expired_id(new, old)):
            gone = f"{clip(found, 60)} has expired, and {FROM_ITS_START}"
            return Setback("expired ID", f"{failure}. It seems that {gone}")
        return Setback("service", failure)
    if plan.keeps_failed or not old.exchanges:
        return None
    if _exit_code(new) not in (0, _exit_code(old)):
        return Setback("agent", f"the agent exited with {_exit_code(new)}")
    if not is_as_expected:
        return Setback("agent", "the outcome is not the expected one")
    broken = _broken_rules(new, plan)
    if newly := broken and broken - _broken_rules(old, plan):
        return Setback("agent", f"the run breaks its contract ({', '.join(sorted(newly))})")
    return None


def _exit_code(run: Cassette) -> int:
    return (run.closing and run.closing.exit_code) or 0


def _broken_rules(run: Cassette, plan: Plan) -> set[str]:
    if plan.contract is None:
        return set()
    # Slow to load, and most runs have no contract.
    from ...trajectory.contracts.cassettes import check_cassette

    results = check_cassette(run, plan.contract, plan.settings)
    return {f"{each.rule} {each.subject}".strip() for each in results if each.status != "pass"}
