"""Tries other models on a test runner's tests. The runner only runs each test again and again.

Each trial leaves a file in the run's folder, where `trial_summary.py` finds those of all workers.
"""

import json
import os
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from ...session.finishing import RunEnd
from ...session.live.swapping import ModelChoice, chat_models_in, read_choices
from ...session.plan import Plan, read_for_replay
from ...settings.model import Settings
from ...traffic.cassette.model import Cassette
from ...traffic.errors import WiretapeError
from ...traffic.text import clip
from ...traffic.validation import as_json
from ...trajectory.build import build_trajectory
from ...trajectory.compare.judging import Judgement, PassCriteria
from ...trajectory.review.folders import cassette_paths
from ..budget import Budget
from ..experiments.model_trials import Spending, judgement_of, plan_with, why_not_run
from ..policy import TestEnding, has_wrong_call
from .conclusion import check
from .folder import CassetteFolder
from .running_test import TestSpec
from .trial_options import TrialEnd, TrialOptions


@dataclass(frozen=True)
class TrialNote:
    model: str
    test: str
    recording: Path
    judgement: Judgement
    cassette: Path | None


@dataclass(frozen=True)
class RecordedModels:
    test: str
    models: list[str]


def check_choices(options: TrialOptions, root: Path, environment: Mapping[str, str]) -> None:
    """Refuse an OLD that no cassette has, before anything is paid for."""
    choices = [each for each in read_choices(options.models, environment) if each.old]
    if not choices:
        return
    models: list[str] = []
    try:
        for path in cassette_paths([root]):
            models += chat_models_in(read_for_replay(path))
            if all(choice.applies_to(models) for choice in choices):
                return
    except WiretapeError:
        return  # What cannot be read may have that model, and the summary will tell.
    if models:  # The search passes over hidden folders.
        raise WiretapeError("; ".join(filter(None, (each.lack_in(models) for each in choices))))


class SuiteTrial:
    """Serves all the ports of one proxy."""

    def __init__(
        self,
        options: TrialOptions,
        run_folder: Path,
        settings: Settings,
        environment: Mapping[str, str],
    ) -> None:
        self._choices = read_choices(options.models, environment)
        self._repeats = options.repeats
        self.budget = Budget(settings, options.max_cost, shares=options.proxies)
        self._wanted: dict[str, int] = {}
        self._done = Counter[str]()
        self._folder = run_folder / "trials"
        self._folder.mkdir(parents=True, exist_ok=True)

    def start(self, folder: CassetteFolder, spec: TestSpec) -> "TriedTest | None":
        """Return `None` for a test that calls no model, and that is replayed as usual."""
        path = folder.path_of(spec.cassette.path)
        if not path.exists():
            return None
        recorded = read_for_replay(path)
        models = chat_models_in(recorded)
        if not models:
            return None
        choices = [choice for choice in self._choices if choice.applies_to(models)]
        if spec.name not in self._wanted:
            self._wanted[spec.name] = self._repeats * len(choices)
            note = RecordedModels(spec.name, models)
            self.new_path(".models").write_text(json.dumps(as_json(note)))
        choices = choices or self._choices  # It is then only told why it is left out.
        # The models take turns, so that an early stop is fair to all.
        choice = choices[self._done[spec.name] % len(choices)]
        return TriedTest(self, folder, spec, choice, recorded)

    def wants_more_of(self, test: str) -> bool:
        return self._done[test] < self._wanted[test] and not self.budget.stopped

    def why_unknown(self, destination: str) -> str | None:
        """Say so if a server has already told any worker that it lacks the model."""
        path = self._path_of_unknown(destination)
        return path.read_text("utf-8") if path.exists() else None

    def note_unknown(self, destination: str, reason: str) -> None:
        self._path_of_unknown(destination).write_text(reason, "utf-8", errors="replace")

    def _path_of_unknown(self, destination: str) -> Path:
        return self._folder / f"{sha256(ascii(destination).encode()).hexdigest()}.unknown"

    def new_path(self, suffix: str) -> Path:
        return self._folder / f"{time.time_ns()}-{os.getpid()}{suffix}"

    def add(self, note: TrialNote) -> None:
        self._done[note.test] += 1
        self.new_path(".trial").write_text(json.dumps(as_json(note)))

    def note_spending(self) -> None:
        spending = Spending(self.budget.calls, self.budget.cost, self.budget.stopped)
        (self._folder / f"{os.getpid()}.spent").write_text(json.dumps(as_json(spending)))
        if spending.stopped:
            (self._folder / "stopped").touch()


class TriedTest:
    """One run of one test. If it is not to count, it is a replay, and so costs nothing."""

    def __init__(
        self,
        trial: SuiteTrial,
        folder: CassetteFolder,
        spec: TestSpec,
        choice: ModelChoice,
        recorded: Cassette,
    ) -> None:
        self._trial, self._folder, self._spec, self._choice = trial, folder, spec, choice
        self._is_wanted = trial.wants_more_of(spec.name)
        self._models, self._destination = chat_models_in(recorded), choice.destination_in(recorded)
        self._doubt = choice.why_not_tried_on(recorded) or trial.why_unknown(self._destination)
        self._criteria = PassCriteria()
        self.in_use = folder.start(replace(spec.cassette, mode="replay"), adapt=self._adapted)

    def check(self) -> None:
        """Mark where its teardown begins. Its own asserts judge it, and not its cassette."""
        check(self.in_use.session, None)

    async def finish(self, ending: TestEnding, error: str) -> tuple[TrialEnd, bool]:
        """Return how it ended, and whether it has made any call."""
        trial, plan = self._trial, self.in_use.session.plan
        reason = clip(self.in_use.session.mode.redact(error).partition("\n")[0], 200)
        try:
            judgement, has_made_calls = await self._judge(plan, ending, reason)
        except WiretapeError as failure:
            judgement, has_made_calls = Judgement(None, why_not_run(failure, plan)), True
            self._is_wanted &= not trial.budget.stopped  # It was cut short, and tells nothing.
        if self._is_wanted and (has_made_calls or ending != "skipped"):
            kept = plan.path if plan.swap and plan.path and plan.path.exists() else None
            name = self._choice.name
            trial.add(TrialNote(name, self._spec.name, self.in_use.path, judgement, kept))
            more = trial.wants_more_of(self._spec.name)
        elif not self._choice.applies_to(self._models):
            judgement, more = Judgement(None, f"it has no call to {self._choice.old}"), False
        else:
            judgement, more = Judgement(None, trial.budget.stopped or ""), False
        trial.note_spending()
        return TrialEnd(self._choice.name, judgement.passed, judgement.reason, more), has_made_calls

    def _adapted(self, replay: Plan) -> Plan:
        self._criteria = PassCriteria(self._spec.expect, replay.contract)
        if self._doubt or not self._is_wanted:
            return replay
        budget = self._trial.budget
        budget.expect_calls_like(build_trajectory(replay.cassette, replay.settings))
        return plan_with(self._choice, replay, self._trial.new_path(".jsonl"), budget)

    async def _judge(self, plan: Plan, ending: TestEnding, reason: str) -> tuple[Judgement, bool]:
        found = await self._folder.finish(RunEnd(judged="passed", discard=not plan.swap))
        has_made_calls = bool(found.cassette.exchanges) or has_wrong_call(found.verdict)
        if not plan.swap:
            return Judgement(None, self._doubt or ""), has_made_calls
        if unknown := self._choice.why_unknown(found.cassette, self._models):
            self._trial.note_unknown(self._destination, unknown)
        run = build_trajectory(found.cassette, plan.settings)
        by_its_test = self._criteria.judge(run)
        if ending == "failed":
            by_its_test = Judgement(False, reason or "its test failed")
        elif ending == "skipped":
            by_its_test = Judgement(None, "its test did not run to its end")
        return judgement_of(plan, found.verdict, run, by_its_test), has_made_calls
