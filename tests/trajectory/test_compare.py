"""`compare` on runs of a scripted stand-in for a model, with planted causes and with none."""

import json
import random
import re
import shlex
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest

from harness.build import cassette, request, response
from harness.planted_causes import CAUSES, names_the_cause, trial
from harness.tool_loop import saved, tool_loop, wiretape
from wiretape.replay.rewriting.patches import patched
from wiretape.settings.model import Price, Settings
from wiretape.traffic.cassette.model import Closing, Event
from wiretape.traffic.cassette.reader import read_cassette
from wiretape.trajectory.compare.comparison import compare
from wiretape.trajectory.compare.judging import PassCriteria
from wiretape.trajectory.compare.statistics import ManyTests, fisher, mean, rate


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def suspects(cassettes):
    named = [(Path(str(number)), run) for number, run in enumerate(cassettes)]
    return compare(named, PassCriteria(), Settings(prices={"*": Price(1, 1)})).as_json()["suspects"]


def ended(run, code, *events):
    return replace(run, closing=Closing(code, 1.0), events=events)


def update(archive, code=0, *events):
    return ended(tool_loop(("update", {"archive": archive}, "ok")), code, *events)


def save(folder, runs):
    for number, run in enumerate(runs):
        saved(Path(folder, f"{number:02}.jsonl"), run)
    return folder


@pytest.mark.parametrize("cause", CAUSES)
def test_planted_cause_ranks_above_its_effects(cause):
    first, *others = suspects(run.cassette for run in trial(0, cause))
    assert names_the_cause(first, cause)
    assert (first["failed"], first["passed"], first["follows"]) == (6, 0, None)
    assert any("sorry" in str(other["value"]) or "closed" in other["text"] for other in others)


def test_failures_with_no_cause_have_no_suspect():
    assert suspects(run.cassette for run in trial(0, None)) == []


def test_cause_that_is_sometimes_harmless_still_ranks_above_a_perfect_effect():
    runs = [tool_loop(("update", {"archive": True}, "ok"), ("send", {}, "closed"))] * 8
    passed = [tool_loop(("update", {"archive": n < 2}, "ok"), ("send", {}, "")) for n in range(14)]
    first, second = suspects([*(ended(run, 1) for run in runs), *passed])[:2]
    assert (first["subject"], first["passed"]) == ("update.archive", 2)
    assert (second["subject"], second["passed"], second["follows"]) == ("send", 0, 0)


def test_two_separate_causes_are_both_named():
    def run(archive, force):
        turns = ("update", {"archive": archive}, "ok"), ("push", {"force": force}, "ok")
        return ended(tool_loop(*turns), int(archive or force))

    found = suspects([run(True, False)] * 9 + [run(False, True)] * 8 + [run(False, False)] * 15)
    assert [(s["subject"], s["follows"]) for s in found[:2]] == [
        ("update.archive", None),
        ("push.force", None),
    ]


def test_plain_http_calls_and_reported_state_are_compared():
    def run(number, region):
        asked = request(url=f"https://shop.example/v1/orders/{number}?region={region}")
        state = Event("state", 0.9, "cart", data={"empty": region == "eu"})
        return ended(cassette((asked, response({"id": number}))), int(region == "eu"), state)

    found = suspects(run(n, "eu" if n % 3 == 0 else "us") for n in range(20))
    assert [s["text"] for s in found] == [
        'POST shop.example/v1/orders/*.region = "eu"',
        "cart.empty = true",
    ]


def test_command_names_a_fork_whose_patch_removes_the_suspect():
    save("runs", [update(True, 1)] * 5 + [update(False)] * 8)
    result = wiretape("compare", "runs")
    assert result.exit_code == 1
    assert re.search(r"1\. argument +update.archive = true +5/5 +0/8", result.stdout)
    words = shlex.split(json.loads(wiretape("compare", "runs", "--json").stdout)["confirm"])
    assert words[1:7] == ["fork", "runs/00.jsonl", "--at", "1", "--live", "llm"]
    reply = read_cassette(Path(words[2])).exchanges[0].response
    assert b"false" in patched(reply, words[words.index("--patch") + 1]).body


def test_model_as_the_suspect_gets_no_fork_and_its_skipped_tool_is_named():
    def run(model, *turns):
        return ended(tool_loop(*turns, model=model), 0 if turns else 1)

    refund = ("refund", {}, "ok")
    save("a", [run("old", refund)] * 8)
    save("b", [run("new", refund)] * 6 + [run("new")] * 2)
    shown = wiretape("compare", "a", "b").stdout
    assert "new is used" in shown and "wiretape fork" not in shown
    assert re.search(r"2 of 2 +the model leaves out a call to `refund`", shown)


@pytest.mark.parametrize("flag", ["--expect", "--check"])
def test_runs_that_all_exit_with_zero_are_split_by_outcome_or_contract(flag):
    def run(tool):
        return ended(tool_loop((tool, {}, "ok")), 0, Event("outcome", data={"did": tool}))

    save("runs", [run("delete")] * 5 + [run("close")] * 8)
    Path("rule").write_text('{"did": "close"}' if flag == "--expect" else 'forbid_tools=["delete"]')
    assert "no run failed" in wiretape("compare", "runs").stderr
    first = json.loads(wiretape("compare", "runs", flag, "rule", "--json").stdout)["suspects"][0]
    assert (first["kind"], first["subject"], first["failed"]) == ("tool", "delete", 5)


@pytest.mark.parametrize("folders", [("old", "new"), ("new", "old")])
def test_two_folders_are_compared_with_the_worse_as_failed(folders):
    save("old", [update(False)] * 7 + [update(False, 1)])
    save("new", [update(True)] * 4 + [update(True, 1)] * 4)
    report = json.loads(wiretape("compare", *folders, "--json").stdout)
    rates = [(group["name"], group["pass_rate"]["value"]) for group in report["groups"]]
    assert rates[:2] == [("new", 0.5), ("old", 0.875)]
    assert report["suspects"][0]["value"] is True


def test_few_runs_say_that_nothing_stands_out_and_a_file_counts_once():
    save("runs", [update(True, 1), update(False), update(False)])
    result = wiretape("compare", *["runs", "runs/00.jsonl"] * 5)
    assert result.exit_code == 0
    assert "Nothing stands out" in result.stdout and "too few" in result.stdout


def test_unfinished_run_is_left_out_and_missing_usage_is_unknown():
    silent = tool_loop(("update", {}, "ok"), usage=False)
    save("runs", [update(True, 1), silent, replace(update(False), closing=None)])
    result = wiretape("compare", "runs", "--json")
    failed, passed, _ = json.loads(result.stdout)["groups"]
    assert "left out runs/02.jsonl" in result.stderr
    assert (failed["tokens"]["value"], passed["tokens"], passed["runs"]) == (220, None, 1)


def test_damaged_cassette_is_named_and_left_out():
    save("runs", [update(True, 1), update(False), update(False)])
    Path("runs/01.jsonl").write_text("oops\n")
    result = wiretape("compare", "runs", "--json", "--html", "page.html")
    [left_out] = json.loads(result.stdout)["left_out"]
    assert (left_out["path"], "left out runs/01.jsonl" in result.stderr) == ("runs/01.jsonl", True)
    assert "runs/01.jsonl" in Path("page.html").read_text()
    assert wiretape("compare", "runs", "mistyped.jsonl").exit_code == 2


@pytest.mark.parametrize(
    ("codes", "message"),
    [([], "holds no cassette"), ([1], "at least two"), ([1, 1], "no run passed")],
)
def test_runs_that_cannot_be_ranked_get_a_message(codes, message):
    Path("runs").mkdir()
    result = wiretape("compare", save("runs", [update(True, code) for code in codes]))
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_recorded_text_stays_text_in_the_terminal_and_the_page():
    save("runs", [update("<b id=x>\x1b[2J", 1)] * 5 + [update("no")] * 8)
    result = wiretape("compare", "runs", "--html", "page.html")
    page = Path("page.html").read_text()
    assert "\x1b" not in result.stdout + page
    assert "<b id=x>" not in page and "\\u003cb id=x>" in page


def test_statistics_agree_with_textbook_values():
    assert fisher(1, 12, 9, 12) == pytest.approx(0.002759, abs=1e-6)
    assert fisher(3, 4, 1, 4) == pytest.approx(34 / 70)
    assert (rate(7, 10).low, rate(7, 10).high) == pytest.approx((0.3968, 0.8922), abs=1e-4)
    assert mean([1, 2, 3, 4, 5]).high == pytest.approx(4.963, abs=1e-3)
    assert mean(range(21)).high == pytest.approx(10 + 2.086 * 6.2048 / 21**0.5, abs=2e-3)


def test_correction_bounds_false_alarms_over_every_possible_split():
    chance = random.Random(0)
    traits = [set(chance.sample(range(14), chance.randint(1, 13))) for _ in range(40)]
    tests = ManyTests(map(len, traits), 5, 9)
    smallest = []
    for failed in map(set, combinations(range(14), 5)):
        smallest.append(min(fisher(len(t & failed), 5, len(t - failed), 9) for t in traits))
    assert sum(p <= 0.05 for p in smallest) / len(smallest) > 0.3
    assert 0.01 < sum(tests.corrected(p) <= 0.05 for p in smallest) / len(smallest) <= 0.05
