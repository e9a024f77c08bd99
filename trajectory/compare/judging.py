"""Decides whether a run passed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ...replay.difference import ABSENT, spell
from ...replay.inbound.replies import recorded_reply
from ...replay.verdict.outcome import outcome_finding, read_expectation
from ...replay.verdict.reported import is_reported
from ...traffic.cassette.local import outcome_of
from ...traffic.cassette.model import Cassette, Event, Judged
from ...traffic.redaction.redactor import Redactor
from ...traffic.text import clip
from ...traffic.wire.jsontree import Json, format_path
from ..contracts.checking import Contract, check, load_contract
from ..model import Trajectory, errors_in

_JUDGED: dict[bool | None, Judged] = {True: "passed", False: "failed", None: "unknown"}


@dataclass(frozen=True, slots=True)
class Judgement:
    passed: bool | None
    """`None` is unknown."""
    reason: str = ""

    def kept_in(self, cassette: Cassette) -> Cassette:
        judged = _JUDGED[self.passed]
        closing = cassette.closing and replace(cassette.closing, judged=judged)
        return replace(cassette, closing=closing)


@dataclass(frozen=True)
class PassCriteria:
    """A run passes if it exits with 0 or its test passed, and it meets whatever else is given here.

    A service's conversation has no exit code. It must have had no error.
    """

    expected: Json = None
    contract: Contract | None = None

    def or_else(self, expected: Json, contract: Contract | None) -> "PassCriteria":
        """Fall back on these for whatever was not given."""
        if self.expected is not None:
            expected = self.expected
        return PassCriteria(expected, self.contract or contract)

    def judge(self, trajectory: Trajectory) -> Judgement:
        closing = trajectory.cassette.closing
        if closing is None:
            return Judgement(None, "its recording was cut off")
        if closing.judged == "unknown":
            return Judgement(None, "it could not be judged when it ran")
        if closing.exit_code:
            return Judgement(False, f"exit code {closing.exit_code}")
        if closing.judged == "failed":
            return Judgement(False, "its test failed")
        has_an_ending = closing.exit_code is not None or closing.judged or trajectory.conversation
        if not has_an_ending and self == PassCriteria():
            return Judgement(None, "it holds no exit code")
        objections = list(self._objections(trajectory))
        failures = [each for each in objections if each.passed is False]
        return next(iter(failures or objections), Judgement(True))

    def _objections(self, trajectory: Trajectory) -> Iterator[Judgement]:
        """Yield each reason why the run failed, or may have."""
        if trajectory.conversation:
            for step, error in errors_in(trajectory, trajectory.calls):
                yield Judgement(False, f"step {step}: {clip(error, 200)}")
            if any(call.error for call in trajectory.doubtful):
                yield Judgement(None, "an unassigned call that failed may belong to it")
        for call in trajectory.calls:
            if call.kind == "inbound" and recorded_reply(call.exchange).is_a_failure:
                yield Judgement(False, f"step {call.number}: the service failed its client")
        if self.expected is not None:
            outcome = _last_reply(trajectory) or outcome_of(trajectory.cassette)
            if outcome is None:
                yield Judgement(None, "it holds no outcome")
            elif finding := outcome_finding(self.expected, outcome, Redactor({})):
                first = finding.differences[0]
                path, value = format_path(first.path), first.actual
                found = f"no {path}" if value is ABSENT else f"{path} = {spell(value, 60)}"
                yield Judgement(False, f"its outcome has {found}")
        for result in check(trajectory, self.contract) if self.contract else []:
            if result.status != "pass":
                verdict = False if result.status == "fail" else None
                yield Judgement(verdict, f"{result.rule}: {result.message}")


def _last_reply(run: Trajectory) -> Event | None:
    """Return what the service last answered, as a replay takes its outcome."""
    requests = [c.exchange for c in run.calls if c.turn and c.exchange.request.method != "SEND"]
    if not requests or (not run.conversation and is_reported(outcome_of(run.cassette))):
        return None
    return Event("outcome", name="reported", data=recorded_reply(requests[-1]).outcome())


def read_criteria(expect: Path | None, contract: Path | None) -> PassCriteria:
    expected = read_expectation(expect) if expect else None
    return PassCriteria(expected, load_contract(contract) if contract else None)


def recorded_ending(cassette: Cassette) -> tuple[Json, int]:
    """Return the recorded outcome, or `None` if there is none to check, and the exit code."""
    exit_code = (cassette.closing and cassette.closing.exit_code) or 0
    outcome = outcome_of(cassette)
    if outcome is None or outcome.data == {}:
        return None, exit_code
    return outcome.data, exit_code
