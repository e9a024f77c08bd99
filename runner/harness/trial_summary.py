"""Gathers what `trying.py` has left in a run's folder into the result of the trial."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...session.live.swapping import read_choices
from ...settings.file import load_settings
from ...traffic.cassette.reader import read_cassette
from ...traffic.validation import validated
from ...trajectory.build import build_trajectory
from ...trajectory.compare.judging import PassCriteria
from ...trajectory.compare.models import ModelsResult
from ..experiments.model_trials import ModelTrial, Spending, result_of
from .trial_options import TrialOptions
from .trying import RecordedModels, TrialNote


def sum_up_trial(options: TrialOptions, run_folder: Path, *, is_cut_off: bool) -> ModelsResult:
    """Call this in the root folder of the cassettes."""
    settings, choices = load_settings(), read_choices(options.models, os.environ)
    notes = _read_all(TrialNote, run_folder, "*.trial")
    paths = {note.recording for note in notes}
    recordings = {path: build_trajectory(read_cassette(path), settings) for path in paths}
    by_test = {each.test: each.models for each in _read_all(RecordedModels, run_folder, "*.models")}
    models = [model for each in by_test.values() for model in each]
    tried = {choice.name: choice for choice in choices}

    def trials() -> Iterator[ModelTrial]:
        for note in notes:
            if choice := tried.get(note.model):
                recorded, path = recordings[note.recording], Path(os.path.relpath(note.recording))
                has_failed = PassCriteria().judge(recorded).passed is False
                cassette = read_cassette(note.cassette) if note.cassette else None
                yield ModelTrial(
                    choice, note.test, path, recorded, has_failed, note.judgement, cassette
                )

    spending = _total(_read_all(Spending, run_folder, "*.spent"))
    reasons = [spending.stopped, "the tests did not all run" if is_cut_off else None]
    reasons += [f"among the tests that ran, {lack}" for c in choices if (lack := c.lack_in(models))]
    spending = replace(spending, stopped=next(filter(None, reasons), None))
    output = options.output and Path(os.path.relpath(options.output))
    return result_of(choices, trials(), spending, settings, output, by_test)


def _read_all[T](kind: type[T], run_folder: Path, pattern: str) -> list[T]:
    paths = sorted((run_folder / "trials").glob(pattern))
    return [validated(kind, json.loads(path.read_bytes()), path) for path in paths]


def _total(parts: list[Spending]) -> Spending:
    costs = [each.cost for each in parts if each.cost is not None]
    cost = round(sum(costs), 12) if len(costs) == len(parts) else None
    stopped = next((each.stopped for each in parts if each.stopped), None)
    return Spending(sum(each.live_calls for each in parts), cost, stopped)
