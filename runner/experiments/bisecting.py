"""`wiretape bisect`: forks a failed run at the steps that `search.py` chooses."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...replay.rewriting.fork import Fork, Live
from ...traffic.cassette.versions import Version
from ...traffic.errors import WiretapeError
from ...traffic.validation import NOT_IN_JSON
from ...trajectory.compare.judging import Judgement
from ...trajectory.compare.runs import RunSummary, StepOutline, outline_of, summarise
from ..process import signals
from .keeping import keep
from .search import CONFIDENT, Search
from .trials import Scenario, Trial, Trials, estimate

type Conclusion = Literal["found", "likely", "never", "gradual", "chance", "unknown"]

_UNKNOWN_BEFORE_GIVING_UP = 4
_UNKNOWN_IN_A_ROW = 6
_TOO_MANY_UNKNOWN = 0.25
_FAILURES_AFTER_THE_STEP = 7
"""An agent that fails on the toss of a coin does so this often in a row once in 128 tries."""


@dataclass(frozen=True)
class JudgedFork:
    step: int
    passed: bool | None
    reason: str
    run: RunSummary = field(metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class BisectResult:
    step: int | None
    verdict: Conclusion
    confidence: float | None
    forks: list[JudgedFork]
    rescued: Path | None
    live_calls: int
    spent: float | None
    stopped: str | None
    likeliest_steps: list[int] = field(metadata=NOT_IN_JSON)
    outline: StepOutline | None = field(metadata=NOT_IN_JSON)
    """What happened at `step`."""


class Bisection:
    def __init__(
        self, scenario: Scenario, trials: Trials, live: Live, repeats: int, most: int
    ) -> None:
        self._scenario, self._trials = scenario, trials
        self._live: Live = live
        may_go_live = Fork(0, live).may_go_live
        self._steps = [call.number for call in scenario.steps if may_go_live(call.exchange.request)]
        if not self._steps:
            raise WiretapeError(f"{scenario.path} holds no call that --live {live} would send")
        self._most_forks = min(most, repeats * len(self._steps))
        self._search = Search(self._steps, repeats)
        self._forks: list[JudgedFork] = []
        self._rescues: dict[int, Trial] = {}
        self._passes_on_replay = False

    def run(self, output: Path, replacing: Version) -> BisectResult:
        """Fork until the evidence is clear, and keep a rescued run at `output`."""
        messages = self._trials.messages
        with signals.deferred():
            messages.say(f"the failure reproduces on replay: {self._reproduce(output).reason}")
            calls = [self._scenario.recorded.calls[step - 1] for step in self._steps]
            messages.warn(
                f"forking up to {self._most_forks} times: at most about "
                f"{estimate(calls * self._most_forks)}, and usually far fewer"
            )
            if self._live == "all":
                messages.warn(
                    "tools go LIVE too, with their side effects. --live llm freezes them."
                )
            for _ in messages.progress(self._fork_until_clear(), self._most_forks, "forking"):
                pass
            if rescue := self._rescue():
                keep(rescue.cassette, output, replacing)
        self._trials.tell_what_was_spent()
        return self._result(output if rescue else None)

    def _reproduce(self, output: Path) -> Judgement:
        """Replay the run, which must fail as it is. Nothing goes live."""
        path = self._scenario.path
        judgement = self._trials.reproduce(self._scenario, [output]).judgement
        if judgement.passed is None:
            raise WiretapeError(f"the replay of {path} cannot be judged: {judgement.reason}")
        if not judgement.passed:
            return judgement
        if self._scenario.criteria.judge(self._scenario.recorded).passed is False:
            raise WiretapeError(
                f"the failure does not reproduce: {path} failed when recorded, and passes on "
                "replay. The agent has been fixed since, or the cause is not in its calls."
            )
        raise WiretapeError(
            f"{path} did not fail, so there is nothing to bisect. If the exit code does not show "
            "the failure, give --expect FILE, --check FILE or --judge COMMAND."
        )

    def _fork_until_clear(self) -> Iterator[JudgedFork]:
        """Yield each fork as it ends."""
        at_once = 1  # The first goes alone, so that a wrong key costs one call.
        while not self._trials.stopped:
            steps = self._search.next_steps(min(at_once, self._most_forks - len(self._forks)))
            if not steps:
                self._rule_out_chance()
                return
            for step, trial in self._trials.each(self._fork, steps, at_once):
                yield self._add(step, trial)
            at_once = self._trials.jobs
            if self._is_hopeless():
                return

    def _verdict(self) -> Conclusion:
        if self._passes_on_replay:
            return "chance"
        answer = self._search.answer()
        if answer is None:
            return "unknown"
        # A fork that could not be judged may have been a rescue, which would move the answer.
        later = [fork for fork in self._forks if isinstance(answer, str) or fork.step > answer]
        if sum(f.passed is None for f in later) > _TOO_MANY_UNKNOWN * len(later):
            return "unknown"
        is_confident = self._search.confidence >= CONFIDENT
        if not is_confident and self._trials.stopped:
            return "unknown"
        if isinstance(answer, str):
            return answer
        if not self._rescues:
            return "unknown"
        return "found" if is_confident else "likely"

    def _step(self) -> int | None:
        answer = self._search.answer()
        if isinstance(answer, int) and self._verdict() in ("found", "likely"):
            return answer
        return None

    def _rescue(self) -> Trial | None:
        """Give the passed fork that shares the most with the failed run, up to the found step."""
        if self._passes_on_replay:
            return None
        found = self._step()
        early = [step for step in self._rescues if found is None or step <= found]
        return self._rescues[max(early)] if early else None

    def _result(self, rescued: Path | None) -> BisectResult:
        step, verdict = self._step(), self._verdict()
        recorded = self._scenario.recorded
        return BisectResult(
            step=step,
            verdict=verdict,
            confidence=None if verdict in ("chance", "unknown") else self._search.confidence,
            forks=self._forks,
            rescued=rescued,
            live_calls=self._trials.budget.calls,
            spent=self._trials.budget.cost,
            stopped=self._trials.stopped,
            likeliest_steps=[a for a in self._search.probabilities() if isinstance(a, int)][:3],
            outline=outline_of(recorded, recorded.calls[step - 1]) if step else None,
        )

    def _is_hopeless(self) -> bool:
        """Tell whether so many forks cannot be judged that more would only cost money."""
        unknown = [fork for fork in self._forks if fork.passed is None]
        latest = self._forks[-_UNKNOWN_IN_A_ROW:]
        if len(latest) == _UNKNOWN_IN_A_ROW and unknown[-_UNKNOWN_IN_A_ROW:] == latest:
            return True
        if self._rescues or len(unknown) < _UNKNOWN_BEFORE_GIVING_UP:
            return False
        return len(unknown) > _TOO_MANY_UNKNOWN * len(self._forks)

    def _rule_out_chance(self) -> None:
        """Replay, for free, to see that the run still fails when it gets the very same answers."""
        step = self._step()
        if step is None:
            return
        later = [fork for fork in self._forks if fork.step > step]
        failures = sum(fork.passed is False for fork in later)
        scenarios = [self._scenario] * (_FAILURES_AFTER_THE_STEP - failures)
        for _, trial in self._trials.each(self._trials.replay, scenarios, 1):
            if trial.judgement.passed:
                self._passes_on_replay = True
                return

    def _fork(self, step: int) -> Trial:
        return self._trials.fork(self._scenario, Fork(step - 1, self._live))

    def _add(self, step: int, trial: Trial) -> JudgedFork:
        judgement = trial.judgement_if_on_course
        if not (trial.drifts or trial.result.session.saved or trial.result.timed_out):
            judgement = Judgement(None, f"the agent did not get to step {step}")
        if judgement.passed:
            self._rescues.setdefault(step, trial)
        self._search.add(step, judgement.passed)
        name = f"fork {len(self._forks) + 1}, live from step {step}"
        run = summarise(name, trial.trajectory, judgement, self._scenario.origin)
        self._forks.append(JudgedFork(step, judgement.passed, judgement.reason, run))
        return self._forks[-1]
