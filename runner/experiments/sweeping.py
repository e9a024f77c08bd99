"""`wiretape sweep`: finds offline where each variant changes a run, and goes live from there.

All variants go live at the same call, so that none inherits the recording's luck.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from ...reports.experiments.sweep import SweepResult
from ...traffic.errors import WiretapeError
from ...traffic.text import plural
from ...trajectory.compare.runs import RunSummary, group_of, summarise
from ...trajectory.model import Call
from ..process import signals
from .keeping import keep, unused_path
from .trials import Scenario, Trial, Trials, estimate
from .variants import VariedFile


@dataclass(eq=False)
class Pairing:
    """One variant on one recorded run."""

    variant: Path
    scenario: Scenario
    """With an agent that reads the variant."""
    changes_a_call: bool = False
    first_live: int = 0
    """The step. 0 if no variant changes this run."""


class Sweep:
    def __init__(self, scenarios: list[Scenario], variants: list[Path], trials: Trials) -> None:
        self._scenarios, self._trials = scenarios, trials
        self._runs: dict[Path, list[RunSummary]] = {variant: [] for variant in variants}
        self._to_keep: dict[Path, Trial] = {}
        self._pairings: list[Pairing] = []

    def run(self, file: Path, repeats: int, output: Path | None) -> SweepResult | None:
        """Try each variant in the place of `file`. Return `None` if stopped before going live."""
        progress, budget = self._trials.messages.progress, self._trials.budget
        with ExitStack() as copies:
            varied = VariedFile(file, copies)
            for scenario, variant in product(self._scenarios, self._runs):
                agent = varied.agent_with(scenario.agent, variant)
                self._pairings.append(Pairing(variant, replace(scenario, agent=agent)))
            for _ in progress(self._survey(), len(self._pairings), "replaying"):
                pass
            if self._trials.stopped:
                return None
            self._announce(repeats)
            for _ in progress(self._try(repeats, output), repeats * len(self._pairings), "trying"):
                pass
        self._trials.tell_what_was_spent()
        groups = [group_of(variant.name, runs) for variant, runs in self._runs.items()]
        groups.sort(key=lambda group: -group.pass_rate.value if group.pass_rate else 1)
        return SweepResult(groups, budget.calls, budget.cost, self._trials.stopped)

    def _survey(self) -> Iterator[Pairing]:
        """Replay each pairing, to see where it leaves the recording. Nothing goes live."""
        crashes: list[str] = []
        broken: list[str] = []
        for pairing, trial in self._trials.each(self._replay, self._pairings, self._trials.jobs):
            if drifts := [each for each in trial.drifts if not each.is_about_files]:
                steps = [each.step for each in drifts if each.step and each.kind != "exhausted"]
                pairing.first_live = min(steps, default=trial.result.verdict.served + 1)
                pairing.changes_a_call = True
                if trial.result.exit_code and all(each.kind == "missing" for each in drifts):
                    crashes.append(trial.describe_drift())
                    if not trial.result.verdict.served:
                        name, why = pairing.variant.name, crashes[-1]
                        broken.append(f"with {name} the agent stops before any call, at {why}")
            yield pairing
        if self._trials.stopped:
            return
        if len(crashes) == len(self._pairings):
            raise WiretapeError(f"the agent stops early with every variant, at {crashes[0]}")
        if broken:
            raise WiretapeError(broken[0])
        for scenario in self._scenarios:
            self._level(scenario)
        self._pairings = [each for each in self._pairings if each.first_live]
        if not self._pairings:
            raise WiretapeError(
                "no variant changes any call, so there is nothing to try. The agent runs in a "
                "copy of the project: it must find the file from its own folder or its working one."
            )

    def _try(self, repeats: int, output: Path | None) -> Iterator[RunSummary]:
        """Yield each trial. The variants take turns, so that an early stop is fair to all."""
        jobs = [(number, each) for number in range(1, repeats + 1) for each in self._pairings]
        # The first goes alone, so that a wrong key costs one call.
        with signals.deferred():
            try:
                for some, at_once in ((jobs[:1], 1), (jobs[1:], self._trials.jobs)):
                    for (number, pairing), trial in self._trials.each(self._go_live, some, at_once):
                        yield self._add(number, pairing, trial, output)
            finally:
                # Written any earlier, they would turn up in the later runs' copies of the project.
                for path, trial in self._to_keep.items():
                    keep(trial.cassette, path)

    def _announce(self, repeats: int) -> None:
        messages, pairings = self._trials.messages, self._pairings
        affected = {each.scenario.name for each in pairings}
        if names := [each.name for each in self._scenarios if each.name not in affected]:
            messages.say(f"left out, as no variant changes a call: {', '.join(names)}")
        changing = {each.variant for each in pairings if each.changes_a_call}
        for variant in sorted(self._runs.keys() - changing):
            messages.say(f"{variant.name} changes no call, so it serves as a baseline")
        runs = plural(repeats * len(pairings), "run")
        calls: list[Call] = []
        for each in pairings * repeats:
            calls += [call for call in each.scenario.steps if call.number >= each.first_live]
        messages.warn(f"trying {runs}, LIVE from the first changed call: about {estimate(calls)}")

    def _level(self, scenario: Scenario) -> None:
        """Let all variants go live at one step, so that none inherits the recording's luck."""
        own = [each for each in self._pairings if each.scenario.name == scenario.name]
        if starts := [each.first_live for each in own if each.first_live]:
            for each in own:
                each.first_live = min(*starts, len(scenario.recorded.calls))

    def _replay(self, pairing: Pairing) -> Trial:
        return self._trials.replay(replace(pairing.scenario, judge_command=None))

    def _go_live(self, job: tuple[int, Pairing]) -> Trial:
        _, pairing = job
        return self._trials.go_live(pairing.scenario, pairing.first_live)

    def _add(self, number: int, pairing: Pairing, trial: Trial, output: Path | None) -> RunSummary:
        name = f"{pairing.variant.name}: {pairing.scenario.name} #{number}"
        if output and trial.trajectory.calls:
            path = unused_path(output / pairing.variant.name, pairing.scenario.name, self._to_keep)
            self._to_keep[path] = trial
            name = str(path)
        judgement = trial.judgement_if_on_course
        summary = summarise(name, trial.trajectory, judgement, pairing.scenario.origin)
        self._runs[pairing.variant].append(summary)
        return summary
