"""The control API's routes under `tests/`, for wiretape's own pytest plugin and npm package.

Those say what a test did, and print the answer. `running_test.py` decides all that lies between.
"""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...settings.model import Settings
from ...traffic.errors import WiretapeError
from ...traffic.validation import as_json, prepare_validation, validated
from ...traffic.wire.jsontree import Json
from .. import advice, policy
from .cassettes import checked_expectation
from .folder import CassetteFolder, CassetteOptions, InUse
from .judging import TestProblem
from .running_test import RunningTest, TestSpec
from .sharing import SharedCassette
from .summary import CassetteNote
from .trial_options import TrialEnd, TrialOptions

if TYPE_CHECKING:
    from .trying import SuiteTrial, TriedTest

_FAILED_LIVE = "It failed after live calls, and a retry does not undo that."
_SECONDS_BETWEEN_TRIES = 0.02


@dataclass(frozen=True)
class _End:
    ending: policy.TestEnding
    error: str = ""


@dataclass(frozen=True)
class _Finished:
    problem: TestProblem | None
    teardown_mode: str
    notes: list[CassetteNote]
    went_live: bool = False
    was_saved: bool = False
    made_calls: bool = True
    again: bool = False
    trial: TrialEnd | None = None


class LateTrial:
    """Holds a proxy's one trial of models. Few runs have one, and its modules are slow to load."""

    def __init__(self, settings: Settings, environment: Mapping[str, str]) -> None:
        self._settings, self._environment = settings, environment
        self._trial: SuiteTrial | None = None

    def check(self, options: TrialOptions, root: Path) -> None:
        from .trying import check_choices

        check_choices(options, root, self._environment)

    def start(self, folder: CassetteFolder, spec: TestSpec) -> "TriedTest | None":
        if not spec.trial or not spec.run_folder:
            return None
        from .trying import SuiteTrial

        if self._trial is None:
            self._trial = SuiteTrial(spec.trial, spec.run_folder, self._settings, self._environment)
        return self._trial.start(folder, spec)


class EachTestRoutes:
    def __init__(self, folder: CassetteFolder, trial: LateTrial) -> None:
        self._folder, self._trial = folder, trial
        self._running: dict[InUse, RunningTest | TriedTest] = {}
        self._differences: dict[Path, int | None] = {}
        """Where a survey left each cassette."""
        prepare_validation(TestSpec, _End, _Finished)
        self.endpoints = {
            "POST tests/survey": self._survey,
            "POST tests/trial": self._check_trial,
            "POST tests/start": self._start,
            "POST tests/check": self._check,
            "POST tests/finish": self._finish,
        }

    async def _survey(self, body: dict[str, Json]) -> Json:
        """Tell whether a test should run offline first, as `wiretape update` has each run do."""
        options = validated(CassetteOptions, body, "tests/survey")
        try:
            path = self._folder.path_of(options.path)
            self._differences.pop(path, None)
            return policy.needs_a_survey(options.mode, path)
        except WiretapeError:
            return False  # `tests/start` tells the test what is wrong.

    async def _check_trial(self, body: dict[str, Json]) -> Json:
        self._trial.check(validated(TrialOptions, body, "the trial of models"), self._folder.root)
        return {}

    async def _start(self, body: dict[str, Json]) -> Json:
        """Answer `null` while another worker holds the cassette. The caller then asks again."""
        spec = validated(TestSpec, body, "this test")
        checked_expectation(spec.expect)
        path = self._folder.path_of(spec.cassette.path)
        with ExitStack() as held:
            if shared := self._shared(spec, path):
                if not shared.try_to_hold(spec.process):
                    await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
                    return None
                held.callback(shared.release)
            test = self._trial.start(self._folder, spec)
            test = test or RunningTest(self._folder, spec, shared, self._differences.get(path))
            test.in_use.held.push(held.pop_all())
        self._running[test.in_use] = test
        plan = test.in_use.session.plan
        if_it_fails = f"wiretape: nothing is saved. {advice.for_failed_test(spec.flags)}"
        if plan.keeps_failed or plan.swap:
            if_it_fails = ""
        return {
            "mode": plan.mode.value,
            "is_missing": test.in_use.mode == "refuse",
            "environment": {**self._folder.dummy_keys(plan)},
            "trust": {**self._folder.trust_variables(plan)},
            "if_it_fails": if_it_fails if plan.mode.records else "",
            "last_attempt": _FAILED_LIVE if policy.is_undoing_a_live_run(spec.earlier) else "",
        }

    async def _check(self, _: object) -> Json:
        problem = self._current().check()
        return {"problem": problem and as_json(problem)}

    async def _finish(self, body: dict[str, Json]) -> Json:
        end = validated(_End, body, "tests/finish")
        test, ending = self._running.pop(self._current().in_use), end.ending
        if not isinstance(test, RunningTest):
            trial, has_made_calls = await test.finish(ending, end.error)
            return as_json(_Finished(None, "replay", [], made_calls=has_made_calls, trial=trial))
        try:
            found, problem = await test.finish(ending)
        except WiretapeError as error:
            notes = [*test.notes_on_failure(error)]
            if not notes:
                raise
            return as_json(_Finished(TestProblem(f"wiretape: {error}"), test.mode, notes))
        again = False
        if test.spec.is_survey:
            recorded, has_failed = test.in_use.session.plan.cassette, ending != "passed"
            index = policy.first_difference(found.verdict, recorded, has_failed=has_failed)
            self._differences[test.in_use.path] = index
            is_stale = test.spec.cassette.mode == "refresh" and found.stale_steps > 0
            again = bool(problem) or is_stale or ending == "failed"
        notes = [] if again else [*test.notes(found)]
        if problem or ending == "failed":
            notes += test.notes_on_failure(found)
        finished = _Finished(
            problem,
            test.mode,
            notes,
            went_live=found.live_calls > 0,
            was_saved=found.saved,
            made_calls=bool(found.cassette.exchanges) or policy.has_wrong_call(found.verdict),
            again=again,
        )
        return as_json(finished)

    def _current(self) -> "RunningTest | TriedTest":
        if test := self._running.get(self._folder.current):
            return test
        raise WiretapeError("no test is running")

    def _shared(self, spec: TestSpec, path: Path) -> SharedCassette | None:
        if spec.run_folder is None or spec.cassette.mode == "replay" or spec.is_survey:
            return None
        if any(each.path == path for each in self._folder.in_use):
            return None  # A test must not wait for itself.
        return SharedCassette(spec.run_folder, path) if spec.is_named or spec.fixture else None
