"""`wiretape faults`: meets each step with each fault, offline, and sees what the agent survives."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import get_args

from ...replay.rewriting.fork import Fault, Fork
from ...replay.verdict.findings import one_line
from ...replay.verdict.outcome import outcome_finding
from ...reports.experiments.faults import FaultsResult, FaultTrial
from ...traffic.cassette.files import FileChange, changes_of
from ...traffic.cassette.model import header
from ...traffic.errors import WiretapeError
from ...traffic.redaction.redactor import Redactor
from ...traffic.text import plural
from ...traffic.wire import jsontree
from ...trajectory.compare.judging import Judgement, recorded_ending
from ...trajectory.compare.runs import summarise
from ...trajectory.compare.traits import stable_name
from ...trajectory.model import Call
from ..suites.problems import end_of_stderr
from .trials import Scenario, Trial, Trials

FAULTS: tuple[Fault, ...] = get_args(Fault.__value__)

_WAITING_FACTOR = 4
"""A trial of a timeout mostly waits, so this many more of them run at once."""
_READ_ONLY_METHODS = ("GET", "HEAD", "OPTIONS")
_FAULTS_AFTER_THE_EFFECT = ("timeout", "cut")
"""The server may have done the work, and only its answer was lost."""
_REPEATED = "the call was repeated, so it may have had its effect twice"


class FaultTests:
    def __init__(
        self, scenario: Scenario, trials: Trials, chosen: Sequence[Fault], times: int
    ) -> None:
        """With no fault `chosen`, it tries them all."""
        self._scenario, self._trials, self._times = scenario, trials, times
        if scenario.recorded.cassette.closing is None:
            raise WiretapeError(f"{scenario.path} was cut off, so it has no outcome to survive to")
        self._faults: list[Fault] = [each for each in FAULTS if not chosen or each in chosen]
        outcome, self._exit_code = recorded_ending(scenario.recorded.cassette)
        self._criteria = scenario.criteria.or_else(outcome, None)
        self._changes: list[FileChange] | None = None

    def run(self) -> FaultsResult:
        self._check_replay()
        planned = list(product(self._scenario.steps, self._faults))
        messages = self._trials.messages
        messages.say(f"trying {plural(len(planned), 'fault')}; nothing goes live")
        tried = list(messages.progress(self._try(planned), len(planned), "trying"))
        tried.sort(key=lambda trial: (trial.step, FAULTS.index(trial.fault)))
        return FaultsResult(self._faults, tried, self._trials.stopped)

    def _check_replay(self) -> None:
        """Replay with no fault, which must give the recorded outcome."""
        path = self._scenario.path
        trial = self._trials.reproduce(replace(self._scenario, criteria=self._criteria))
        self._changes = trial.result.changes
        if reason := self._why_not_survived(trial):
            raise WiretapeError(
                f"{path} does not reproduce its outcome even with no fault: {reason}. "
                "If a part of the outcome varies, name the steady fields with --expect FILE."
            )

    def _try(self, planned: list[tuple[Call, Fault]]) -> Iterator[FaultTrial]:
        jobs = self._trials.jobs
        quick = [job for job in planned if job[1] != "timeout"]
        slow = [job for job in planned if job[1] == "timeout"]
        for some, at_once in ((quick, jobs), (slow, 1 if jobs == 1 else _WAITING_FACTOR * jobs)):
            for (call, fault), trial in self._trials.each(self._fork, some, at_once):
                yield self._fault_trial(call, fault, trial)

    def _fault_trial(self, call: Call, fault: Fault, trial: Trial) -> FaultTrial:
        step, judgement = call.number, self._judged(trial)
        name = f"{fault} at step {step}"
        run = summarise(name, trial.trajectory, judgement, self._scenario.origin)
        faulted = _faulted(call, trial)
        again = _repeat_of(call, trial) if fault in _FAULTS_AFTER_THE_EFFECT else None
        repeated, at = again is not None, faulted.number if faulted else step
        reason = "; ".join(filter(None, (judgement.reason, _REPEATED if repeated else "")))
        return FaultTrial(
            step, fault, judgement.passed, stable_name(call), repeated, reason, run, at, again
        )

    def _fork(self, job: tuple[Call, Fault]) -> Trial:
        call, fault = job
        fork = Fork(call.number - 1, "none", True, fault, self._times, checks_replies=True)
        return self._trials.fork(self._scenario, fork)

    def _judged(self, trial: Trial) -> Judgement:
        for finding in trial.drifts:
            if finding.kind != "missing":
                path = f"{finding.headline}: {finding.message}"
                return Judgement(None, f"it took a path that was never recorded, at {path}")
        if not trial.result.session.faults:
            return Judgement(None, "the fault did not reach the agent")
        if reason := self._why_not_survived(trial):
            return Judgement(False, reason)
        if not trial.drifts:
            return Judgement(True)
        left_out = f"it never finished step {trial.drifts[0].step}"
        if self._criteria.expected is None:  # The calls are then all that shows what the run did.
            return Judgement(False, left_out)
        return Judgement(True, f"the outcome is the same, but {left_out}")

    def _why_not_survived(self, trial: Trial) -> str | None:
        result = trial.result
        if result.timed_out:
            return trial.judgement.reason
        if result.exit_code != self._exit_code:
            words = "".join(f": {line}" for line in end_of_stderr(result)[-1:])
            return f"exit code {result.exit_code}{words}"
        if self._scenario.recorded.cassette.is_of_a_service:
            if reason := self._why_clients_suffered(trial):
                return reason
        elif (expected := self._criteria.expected) is not None:
            redactor = Redactor(result.session.known_values, self._scenario.settings.redact)
            if finding := outcome_finding(expected, result.session.outcome, redactor):
                return f"another outcome: {one_line(finding.differences[0])}"
        if result.changes is not None and self._changes is not None:
            if self._comparable(result.changes) != self._comparable(self._changes):
                return "it left other files"
        return None

    def _why_clients_suffered(self, trial: Trial) -> str | None:
        """Hold a service's replies to what is expected, or else to the recorded ones."""
        if self._criteria.expected is not None:
            return self._criteria.judge(trial.trajectory).reason or None
        for finding in trial.result.verdict.findings:
            if finding.is_about_a_reply:
                return f"another reply at step {finding.step}: {one_line(finding.differences[0])}"
        return None

    def _comparable(self, changes: list[FileChange]) -> list[FileChange]:
        """Leave out the content of files, if that varies even with no fault."""
        if self._changes == changes_of(self._scenario.recorded.cassette):
            return changes
        return [replace(change, diff="") for change in changes]


def _faulted(recorded: Call, trial: Trial) -> Call | None:
    calls = [call for call in trial.trajectory.calls if call.kind != "inbound"]
    # Calls that overlap may begin in another order, so the step's number is only a hint.
    broken = [call for call in calls if call.error or call.exchange.ending != "complete"]
    return min(broken, key=lambda call: abs(call.number - recorded.number), default=None)


def _repeat_of(recorded: Call, trial: Trial) -> int | None:
    """Find the step at which a call that may change something was sent again after its fault."""
    request = recorded.exchange.request
    if recorded.kind == "model" or request.method in _READ_ONLY_METHODS:
        return None
    if recorded.step and recorded.prompt.operation != "tools/call":
        return None
    faulted = _faulted(recorded, trial)
    if faulted is None:
        return None
    key = _idempotency_key(faulted)
    for call in trial.trajectory.calls[faulted.number :]:
        if call.kind != "inbound" and _what_it_asks(call) == _what_it_asks(faulted):
            return call.number if not key or key != _idempotency_key(call) else None
    return None


def _what_it_asks(call: Call) -> object:
    request = call.exchange.request
    if call.step is None:
        return request.method, request.url, request.content
    # An MCP client gives each try an ID of its own.
    asked = [each for message in call.prompt.messages for each in message.tool_calls]
    return request.url, [(each.name, jsontree.canonical(each.arguments)) for each in asked]


def _idempotency_key(call: Call) -> str:
    return header(call.exchange.request.headers, "idempotency-key")
