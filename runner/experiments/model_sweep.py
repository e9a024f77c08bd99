"""`wiretape sweep --model`: runs each agent with each model. Only model calls go live."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

from ...session.live.swapping import ModelChoice, chat_models_in
from ...session.plan import Mode, Plan
from ...traffic.errors import WiretapeError
from ...traffic.text import first_few, plural
from ...trajectory.compare.judging import Judgement
from ...trajectory.compare.models import ModelsResult
from ..process import signals
from ..surroundings.scratch import temporary_folder
from .model_trials import ModelTrial, Spending, judgement_of, plan_with, result_of, why_not_run
from .trials import Scenario, Trials, estimate, run_trial
from .variants import in_a_copy

type _Job = tuple[Scenario, ModelChoice]


class ModelSweep:
    def __init__(
        self, scenarios: list[Scenario], choices: list[ModelChoice], trials: Trials
    ) -> None:
        self._choices, self._trials = choices, trials
        self._models = {each.name: chat_models_in(each.recorded.cassette) for each in scenarios}
        self._scenarios = [
            replace(each, agent=in_a_copy(each.agent))
            for each in scenarios
            if any(choice.applies_to(self._models[each.name]) for choice in choices)
        ]
        self._unknown: dict[str, str] = {}
        """Why a model is not asked for again, by its destination."""
        recorded = [model for models in self._models.values() for model in models]
        for choice in choices:
            if lack := choice.lack_in(recorded):
                raise WiretapeError(lack)

    def run(self, repeats: int, output: Path | None) -> ModelsResult:
        trials, budget = self._trials, self._trials.budget
        # The models take turns, so that an early stop is fair to all.
        pairs = product(self._scenarios, self._choices)
        jobs = [(run, c) for run, c in pairs if c.applies_to(self._models[run.name])] * repeats
        self._announce(jobs)
        with signals.deferred():
            tried = list(trials.messages.progress(self._try_all(jobs), len(jobs), "trying"))
            spending = Spending(budget.calls, budget.cost, trials.stopped)
            settings = self._scenarios[0].settings
            return result_of(self._choices, tried, spending, settings, output, self._models)

    def _announce(self, jobs: list[_Job]) -> None:
        messages = self._trials.messages
        if left_out := sorted(self._models.keys() - {each.name for each in self._scenarios}):
            messages.say(f"left out, as they do not call that model: {first_few(left_out)}")
        live = [run for run, choice in jobs if not choice.why_not_tried_on(run.recorded.cassette)]
        calls = [call for scenario in live for call in scenario.steps if call.kind == "model"]
        runs = plural(len(live), "run")
        messages.warn(f"trying {runs} with LIVE models. As recorded, that is {estimate(calls)}")

    def _try_all(self, jobs: list[_Job]) -> Iterator[ModelTrial]:
        # The first to each server goes alone, so that a wrong key or model costs one call.
        firsts: dict[str, _Job] = {}
        others: list[_Job] = []
        for scenario, choice in jobs:
            destination = choice.destination_in(scenario.recorded.cassette)
            if destination in firsts or choice.why_not_tried_on(scenario.recorded.cassette):
                others.append((scenario, choice))
            else:
                firsts[destination] = scenario, choice
        for some, at_once in ((list(firsts.values()), 1), (others, self._trials.jobs)):
            for _, trial in self._trials.each(self._try, some, at_once):
                yield trial

    def _try(self, job: _Job) -> ModelTrial:
        scenario, choice = job
        recorded, budget = scenario.recorded, self._trials.budget
        has_failed = scenario.criteria.judge(recorded).passed is False
        models, destination = self._models[scenario.name], choice.destination_in(recorded.cassette)
        reason = choice.why_not_tried_on(recorded.cassette) or self._unknown.get(destination, "")
        doubt = Judgement(None, reason)
        untried = ModelTrial(choice, scenario.name, scenario.path, recorded, has_failed, doubt)
        if reason:
            return untried
        replay = Plan(Mode.REPLAY, scenario.settings, scenario.path, recorded.cassette)
        with temporary_folder() as folder:
            plan = plan_with(choice, replay, folder / "trial.jsonl", budget)
            try:
                trial = run_trial(scenario, plan)
            except WiretapeError as error:
                if budget.stopped:
                    raise
                return replace(untried, judgement=Judgement(None, why_not_run(error, plan)))
        if unknown := choice.why_unknown(trial.trajectory.cassette, models):
            self._unknown[destination] = unknown
        judgement = judgement_of(plan, trial.result.verdict, trial.trajectory, trial.judgement)
        return replace(untried, judgement=judgement, cassette=trial.trajectory.cassette)
