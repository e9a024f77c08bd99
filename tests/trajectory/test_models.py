"""What is concluded from the runs of several models."""

import random
from dataclasses import replace

import pytest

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
        equal.append(result("a", a=drawn(dice, chances), b=drawn(dice, chances)))
        skipping = [2 / 3] * 4 + [1] * 4
        unequal.append(result("a", a=drawn(dice, [1] * 8), b=drawn(dice, skipping)))
    assert sum(each.winner is None for each in equal) >= 95
    assert sum(any(test.model == "b" for test in each.worse) for each in equal) <= 5
    assert sum((each.winner, each.exit_code) == ("a", 1) for each in unequal) >= 95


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
    code, headline = told(result("a", a=[[False] * 4, [True, False]]))
    assert code == 1 and "no longer true: 1 of 2 tests failed live, and 1 more" in headline
    code, headline = told(result(b=[[True] * 9 + [False]]))
    assert code == 2 and "1 of 1 test failed, perhaps by chance. Try the recorded model" in headline


@pytest.mark.parametrize(
    ("recorded", "tried", "worse"),
    [
        ([], [[False]], [None]),
        ([], [[False] * 4, [True] * 4], [True, False]),
        ([], [[False]] * 4, [True] * 4),
        ([[True, False]], [[False, True]], [False]),
        ([[True] * 3], [[False] * 3], [None]),
        ([[True] * 4], [[False] * 4], [True]),
        ([[True] * 9, [False] * 9], [[False] * 9, [True] * 9], [True, False]),
        ([[True]] * 6, [[False]] * 6, [True] * 6),
    ],
)
def test_a_test_got_worse_only_if_chance_cannot_explain_it(recorded, tried, worse):
    found = result("a", a=recorded, b=tried) if recorded else result(b=tried)
    assert [each.worse for each in found.tests if each.model == "b"] == worse


def test_each_test_is_held_to_the_model_of_its_own_cassette():
    found = result(a=[[True, False], [None]], b=[[False, True], [True]])
    assert [each.model for each in found.in_doubt] == ["a", "b"]
    runs = [replace(run, is_baseline=(run.model, run.test) == ("a", "t0")) for run in found.runs]
    assert [each.model for each in replace(found, runs=runs).in_doubt] == ["a"]


def test_models_with_no_test_in_common_are_not_compared():
    found = replace(result(a=[[True] * 20], b=[[], [False] * 20]), left_out={"b": ["t0"]})
    assert (found.p, found.winner) == (None, None)
    assert "b was not tried on 1 test" in models_outline(found).sections[0].notes[-1]
