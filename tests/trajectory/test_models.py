"""What is concluded from the runs of several models."""

import random
from dataclasses import replace

from wiretape.reports.experiments.models import models_outline
from wiretape.trajectory.compare.judging import Judgement
from wiretape.trajectory.compare.models import ModelRun, ModelsResult
from wiretape.trajectory.compare.runs import RunSummary


def result(baseline=None, **endings):
    """Each model has a list of endings for each test."""
    runs = []
    for model, tests in endings.items():
        for test, own in enumerate(tests):
            for passed in own:
                summary = RunSummary(str(len(runs)), Judgement(passed))
                about = (summary.name, model, f"t{test}", passed, "", None, "")
                runs.append(ModelRun(*about, summary, (), recording_failed=False))
    return ModelsResult(list(endings), baseline, runs, 0, 0, None)


def drawn(dice, chances, repeats=10):
    return [[dice.random() < chance for _ in range(repeats)] for chance in chances]


def test_equal_models_get_no_winner_and_one_that_skips_a_tool_loses():
    equal, unequal = [], []
    for dice in map(random.Random, range(100)):
        chances = [dice.choice([0.1, 0.5, 0.9, 1]) for _ in range(8)]
        equal.append(result(a=drawn(dice, chances), b=drawn(dice, chances)).winner)
        skipping = [2 / 3] * 4 + [1] * 4
        unequal.append(result(a=drawn(dice, [1] * 8), b=drawn(dice, skipping)).winner)
    assert equal.count(None) >= 95
    assert unequal.count("a") >= 95


def test_model_does_not_win_by_leaving_the_hard_test_unjudged():
    found = result(a=[[True] * 20, [None] * 20], b=[[True] * 20, [False] * 20])
    assert (found.variants[0].name, found.winner) == ("a", None)


def test_exit_code_and_headline_say_no_more_than_was_shown():
    def told(found):
        return found.exit_code, models_outline(found).headline

    assert told(result("a", a=[[True] * 10])) == (0, "The cassettes are still true in 1 test")
    assert "too few" in told(result("a", a=[[True] * 3]))[1]
    assert told(result("a", a=[[True] * 10 + [None]]))[0] == 2
    assert told(result(b=[[None]])) == (2, "No run could be judged")
    code, headline = told(result("a", a=[[True, False], [True]]))
    assert code == 1 and "no longer true: 1 of 2 tests" in headline
    as_flaky = result("a", a=[[True, False]], b=[[False, True]])
    assert [each.model for each in as_flaky.worse] == ["a"]


def test_each_test_is_held_to_the_model_of_its_own_cassette():
    found = result(a=[[True, False], [None]], b=[[False, True], [True]])
    assert [each.model for each in found.worse] == ["a", "b"]
    runs = [replace(run, is_baseline=(run.model, run.test) == ("a", "t0")) for run in found.runs]
    assert [each.model for each in replace(found, runs=runs).worse] == ["a"]


def test_models_with_no_test_in_common_are_not_compared():
    found = replace(result(a=[[True] * 20], b=[[], [False] * 20]), left_out={"b": ["t0"]})
    assert (found.p, found.winner) == (None, None)
    assert "b was not tried on 1 test" in models_outline(found).sections[0].notes[-1]
