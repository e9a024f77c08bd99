"""When a cassette is replayed, recorded, updated or kept.

`wiretape test`, `accept` and `update`, pytest and the JavaScript runners all decide it here.
`advice.py` has what they then tell the user.
`session/recording/setbacks.py` judges a new recording.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..replay.answering.changed_requests import is_to_another_endpoint
from ..replay.difference import ABSENT
from ..replay.rewriting.fork import HOLDS_A_STAND_IN, first_step_to_go_live, has_login
from ..replay.verdict.findings import Finding, Verdict
from ..session.plan import NOTHING_RECORDED, Mode, Plan, read_for_replay
from ..session.recording.setbacks import FROM_ITS_START
from ..settings.model import Settings
from ..traffic.cassette.model import Cassette
from ..traffic.cassette.versions import version_of

if TYPE_CHECKING:
    from ..session.finishing import SessionResult
    from ..session.playing.rehearsal import Remedy
    from ..trajectory.contracts.model import Contract

type AskedMode = Literal[
    "replay", "record", "once", "extend", "refuse", "accept", "update", "refresh"
]
"""What the user asks for. `plan_for` turns it into a `Mode`."""

type AskedLive = Literal["all", "llm"]
"""Which calls a run that records may make for real."""

type TestEnding = Literal["passed", "failed", "skipped"]
"""How a test's own code ended. One that never got to the end of its body counts as skipped."""

OFFLINE = ("replay", "accept")
NO_CALL = "no call came through the proxy, so nothing is saved"
_MANY_STEPS = 5


def plan_for(
    asked: AskedMode,
    path: Path,
    settings: Settings,
    contract: "Contract | None" = None,
    *,
    keeps_failed: bool = False,
    difference: int | None = None,
    live: AskedLive = "all",
) -> Plan:
    """`difference` is where an offline run has just left the cassette, if there was one."""
    if asked == "refuse":
        return Plan(Mode.REPLAY, settings, path, contract=contract, advises=True)
    mode = _mode_for(asked, path)
    if mode is Mode.RECORD and live == "llm":
        plan = plan_for("update", path, settings, contract, keeps_failed=keeps_failed)
        return from_start(replace(plan, keeps_tools_offline=True))
    version = None if mode is Mode.REPLAY else version_of(path)
    cassette = NOTHING_RECORDED if mode is Mode.RECORD else read_for_replay(path)
    records_again = mode.records and path.exists()
    start = None
    if mode is Mode.UPDATE:
        start = early_start(cassette, difference, refreshes=asked == "refresh")
    will_go_live = difference is not None or start is not None
    return Plan(
        mode,
        settings,
        path,
        cassette,
        overwrite=True,
        is_update=mode is Mode.UPDATE or (records_again and not keeps_failed),
        keeps_failed=keeps_failed,
        contract=contract,
        version=version,
        live_from=start,
        may_go_live_early=will_go_live and not has_login(cassette.exchanges),
        keeps_answers=asked == "update",
        keeps_tools_offline=live == "llm",
        advises=True,
    )


def from_start(plan: Plan) -> Plan:
    """Have a run ask the model anew from its first step."""
    # The cassette still has to give the tools' answers, or the requests of a service's clients.
    if plan.keeps_tools_offline or plan.cassette.is_of_a_service:
        return replace(plan, mode=Mode.UPDATE, live_from=0, keeps_answers=False)
    return replace(plan, mode=Mode.RECORD, keeps_answers=False)


def _mode_for(asked: AskedMode, path: Path) -> Mode:
    if asked in ("once", "extend", "update", "refresh") and not path.exists():
        return Mode.RECORD
    return Mode({"once": "replay", "refresh": "update"}.get(asked, asked))


def first_difference(verdict: Verdict, cassette: Cassette, *, has_failed: bool) -> int | None:
    """Return the index at which an offline run left its cassette, as far as findings tell."""
    if has_failed and not has_wrong_call(verdict):
        return None  # It broke by itself, and no live call would mend that.
    if cassette.closing is None and not verdict.findings:
        return verdict.served  # The recording was cut off.
    drifts = [each for each in verdict.findings if not each.is_about_expectation]
    if not drifts:
        return None
    of_calls = (each for each in drifts if each.kind not in ("exhausted", "outcome"))
    steps = [each.step - 1 for each in of_calls if each.step]
    return min(steps, default=verdict.served)


def early_start(cassette: Cassette, difference: int | None, *, refreshes: bool) -> int | None:
    """Return the index from which an update goes live even though the calls still match.

    That is a stale step, or a login: a replayed one gives a token that no live service would take.
    """
    starts = [index for index, each in enumerate(cassette.exchanges) if refreshes and each.stale]
    if difference is not None:
        starts.append(difference)
    if not starts:
        return None
    start = first_step_to_go_live(cassette.exchanges, min(starts))
    return None if start == difference and not refreshes else start


def needs_a_survey(asked: AskedMode, path: Path) -> bool:
    """Tell whether an update has to know of its first difference before it gets there."""
    if asked not in ("update", "refresh") or not path.exists():
        return False
    return has_login(read_for_replay(path).exchanges)


def is_spoilt_by_replay(reason: str) -> bool:
    """Tell whether an update failed on a token or an ID that a replayed reply had given."""
    return HOLDS_A_STAND_IN in reason or FROM_ITS_START in reason


def may_save(ending: TestEnding, *, keeps_failed: bool) -> bool:
    return ending == "passed" or (ending == "failed" and keeps_failed)


def has_lost_its_calls(plan: Plan, result: "SessionResult") -> bool:
    """Tell whether a run that was to replace a cassette made no call.

    It fails, and the cassette stays: its client may have gone round the proxy.
    """
    assert plan.path
    replaces = plan.mode in (Mode.RECORD, Mode.UPDATE) and plan.path.exists()
    return replaces and not result.cassette.exchanges and not plan.settings.allow_unused


def has_wrong_call(verdict: Verdict) -> bool:
    return any(each.kind not in ("missing", "outcome") for each in verdict.findings)


def has_unseen_steps(verdict: Verdict, plan: Plan) -> bool:
    """Tell whether a changed request ended a long replay, which `keep_going` might have gone on."""
    if plan.mode is not Mode.REPLAY or plan.settings.keep_going or not verdict.findings:
        return False
    first = verdict.findings[0]
    if first.kind != "changed" or is_to_another_endpoint(first.differences):
        return False
    return verdict.recorded - verdict.served > _MANY_STEPS


def remedy_for(verdict: Verdict, for_calls: "Remedy | None") -> "Remedy | None":
    """Add to what a rehearsal found: where no call differs, `accept` takes a new result."""
    if for_calls is None and any(each.is_about_reported_result for each in verdict.findings):
        return "accept"
    if for_calls is None and any(each.is_about_files for each in verdict.findings):
        return "update"
    return for_calls


def is_left_undone(finding: Finding) -> bool:
    if finding.kind == "outcome":
        return all(each.actual is ABSENT for each in finding.differences)
    return finding.kind == "missing"


@dataclass(frozen=True)
class EarlierAttempt:
    """A run of the same test, before its runner retried or repeated it."""

    ending: TestEnding
    has_problem: bool
    went_live: bool
    was_saved: bool

    @property
    def has_failed_live(self) -> bool:
        """Its retry would record a lucky run, or replay as if nothing had changed."""
        return self.ending == "failed" and self.went_live


def is_undoing_a_live_run(earlier: Sequence[EarlierAttempt]) -> bool:
    """Tell whether the retry that now starts is all that would keep its test from failing."""
    if any(each.has_problem for each in earlier):
        return False
    return bool(earlier) and earlier[-1].has_failed_live


def mode_after(earlier: Sequence[EarlierAttempt], asked: AskedMode) -> AskedMode:
    if any(each.ending == "passed" for each in earlier):
        return "replay"  # The first good cassette stays, and later attempts are held to it.
    if any(each.has_problem or each.has_failed_live for each in earlier):
        return "replay"  # A test that is sure to fail pays for no more calls.
    if asked not in OFFLINE and any(each.was_saved for each in earlier):
        return "record"  # What a failed attempt saved is not for a retry to replay.
    return asked
