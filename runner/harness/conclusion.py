"""What came of a harness's cassette. Trajectories are slow to load, so they are imported late."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from ...replay.rewriting.accepting import Acceptance
from ...replay.verdict.causes import causes_of
from ...replay.verdict.findings import Finding, Verdict
from ...replay.verdict.recorded_retries import retry_notes
from ...reports.terminal.findings import cause_lines
from ...reports.terminal.style import unstyled
from ...reports.terminal.verdict import summary_lines
from ...session.finishing import RunEnd, SessionResult
from ...session.plan import NOTHING_RECORDED, Mode, Plan
from ...session.playing.rehearsal import Remedy
from ...session.recording.accepted import save_accepted
from ...session.recording.teardown import TEARDOWN, before_teardown
from ...session.session import Session
from ...settings.slips import slips_in
from ...traffic.cassette.model import Cassette
from ...traffic.errors import WiretapeError
from ...traffic.text import plural
from ...traffic.wire.jsontree import Json
from ..policy import NO_CALL, has_lost_its_calls

if TYPE_CHECKING:
    from ...trajectory.contracts.model import RuleResult


@dataclass(frozen=True)
class Conclusion:
    name: Literal["match", "mismatch", "unknown", "recorded", "accepted"]
    verdict: Verdict
    text: str
    causes: dict[str, str]
    """The text of each root difference, by a key that other cassettes may share."""
    remedy: Remedy | None
    cassette: Cassette = NOTHING_RECORDED
    """As it was recorded or accepted, or else as much of it as was replayed."""
    saved: bool = False
    live_calls: int = 0
    reused: int = 0
    reused_loosely: int = 0
    paid: int = 0
    stubs_used: frozenset[str] = frozenset()
    acceptance: Acceptance | None = None
    contract: "list[RuleResult] | None" = None

    @property
    def is_good(self) -> bool:
        return self.name not in ("mismatch", "unknown")

    @property
    def stale_steps(self) -> int:
        return sum(exchange.stale for exchange in self.cassette.exchanges)


def check(session: Session, expected: Json) -> Conclusion:
    """Conclude at the end of a test's body, while its teardown may still make calls."""
    session.add_event(TEARDOWN)
    verdict = session.mode.verdict(RunEnd(expected=expected))
    verdict = before_teardown(verdict, session.plan.cassette)
    return _on_calls(session.plan, verdict, session.mode.remedy(verdict))


def conclude(plan: Plan, result: SessionResult, *, discard: bool) -> Conclusion:
    """Conclude when the session is finished. In the mode `accept`, this writes the cassette."""
    if result.why_not_saved:
        raise WiretapeError(result.why_not_saved)
    found = _on_calls(plan, result.verdict, result.remedy)
    live = result.live.total() if plan.mode.replays else len(result.cassette.exchanges)
    found = replace(found, cassette=result.cassette, saved=result.saved, live_calls=live)
    found = replace(found, stubs_used=result.stubs_used)
    if result.saved:
        found = replace(found, reused=result.reused, reused_loosely=result.reused_loosely)
        found = replace(found, paid=result.paid)
    if result.acceptance:
        found = _accepted(replace(found, acceptance=result.acceptance), plan, discard=discard)
    elif found.is_good and not discard:
        if has_lost_its_calls(plan, result):
            text = f"wiretape: {NO_CALL}, and {plan.path} is left as it was"
            return replace(found, name="mismatch", text=text, remedy="delete")
        if plan.mode is Mode.UPDATE and not result.saved:
            found = replace(found, name="match")
    return _held_to_contract(found, plan)


def has_begun(session: Session) -> bool:
    """Tell whether a test that has a cassette has made a call."""
    return session.mode.replays and bool(session.live or session.replayer.served)


def has_drifted(session: Session) -> bool:
    """Tell whether a run that may go live did so from its cassette, or did not keep to it."""
    if not session.mode.records or not has_begun(session):
        return False
    if not session.replayer.judges_order:  # It has left its cassette, perhaps with no live call.
        return True
    return bool(session.live or session.replayer.verdict(outcome=session.seen.outcome).findings)


def warnings_on(recorded: Cassette, plan: Plan) -> list[str]:
    return [*retry_notes(recorded.exchanges), *slips_in(plan.settings, recorded)]


def _on_calls(plan: Plan, verdict: Verdict, remedy: Remedy | None) -> Conclusion:
    if plan.mode.records and not verdict.findings:
        return Conclusion("recorded", verdict, "", {}, None)
    assert plan.path
    text = _plain(summary_lines(verdict, plan.path, has_report_flag=False))
    causes = _causes(verdict.findings)
    return Conclusion(verdict.name, verdict, text, causes, remedy)


def _accepted(found: Conclusion, plan: Plan, *, discard: bool) -> Conclusion:
    acceptance = found.acceptance
    assert acceptance
    if acceptance.refusal:
        text = f"{found.text}\nwiretape: not accepted, because {acceptance.refusal}"
        return replace(found, text=text)
    if discard or not (acceptance.steps or acceptance.result):
        return found
    steps = plural(len(acceptance.steps), "changed step")
    and_result = " and a new result" if acceptance.result else ""
    return replace(
        found,
        name="accepted",
        text=f"wiretape: accepted {steps}{and_result} in {plan.path}",
        causes=_causes(acceptance.findings(plan.cassette)),
        cassette=save_accepted(plan, acceptance, lambda _: True),
        saved=True,
    )


def _held_to_contract(found: Conclusion, plan: Plan) -> Conclusion:
    if not plan.contract or found.name == "mismatch" or not found.cassette.exchanges:
        return found
    from ...reports.terminal.contract import contract_lines
    from ...trajectory.contracts.cassettes import check_cassette
    from ...trajectory.contracts.checking import passed

    assert plan.path
    results = check_cassette(found.cassette, plan.contract, plan.settings)
    if passed(results):
        return replace(found, contract=results)
    text = _plain(contract_lines(plan.path, results))
    return replace(found, name="mismatch", text=text, contract=results)


def _plain(lines: Iterable[str]) -> str:
    return "\n".join(unstyled(lines))


def _causes(findings: Iterable[Finding]) -> dict[str, str]:
    return {key: _plain(cause_lines(cause)) for key, cause in causes_of(findings).items()}
