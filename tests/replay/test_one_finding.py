"""One cause gives one finding, which shows the real change and says what to do about it."""

import tomllib

import pytest

from harness.build import changes, kinds, request
from harness.machines import HERE, THERE, argument, chat, in_ci, reasons, result, said
from wiretape.settings.rules import Rule

SYSTEM = {"role": "system", "content": "Be brief."}


def task(text, **fields):
    return chat(SYSTEM, {"role": "user", "content": text}, **fields)


def test_retries_with_the_same_a_stripped_or_a_rearranged_body_fold():
    full = task("Mend b.py", seed=1, thinking={"display": "on"})
    merged = chat({"role": "user", "content": "Be brief.\nMend b.py"}, model="older")
    recorded = task("Mend a.py", seed=1, thinking={"display": "on"})
    report = in_ci(recorded, [full, full, task("Mend b.py", seed=1), task("Mend b.py"), merged])
    assert [(f["kind"], f["count"], len(f["differences"])) for f in report["findings"]] == [
        ("changed", 5, 1)
    ]


def test_stripped_retry_of_a_tool_call_folds_and_another_call_does_not():
    live = [argument(city="Jinan", days=2), argument(city="Jinan"), argument(city="Oslo", days=2)]
    report = in_ci(argument(city="Jeju", days=2), live)
    assert [(f["kind"], f["count"]) for f in report["findings"]] == [
        ("changed", 2),
        ("unexpected", 1),
    ]


def test_two_tasks_are_two_findings():
    report = in_ci([task("item 1"), task("item 2")], [task("item 10"), task("item 100")])
    assert len(report["findings"]) == 2


def test_retry_that_gets_its_answer_leaves_the_first_try_a_change():
    report = in_ci(task("Go"), [task("Go", seed=1), task("Go")])
    assert (kinds(report), changes(report)) == ([("changed", 1)], [("$.seed", None, 1)])


def test_long_text_is_cut_to_the_real_change_and_keeps_what_the_cassette_holds():
    def prompt(folder, word):
        return said(f"{folder}/a " * 30 + f"read {folder}/{word}.py" + f" {folder}/z" * 30)

    [(_, recorded, actual)] = changes(in_ci(prompt(HERE, "cart"), prompt(THERE, "till")))
    assert f"{HERE}/cart.py" in recorded and THERE not in recorded
    assert "checkout/till.py" in actual and len(actual) < 120


@pytest.mark.parametrize(
    ("spell", "old", "new", "later"),
    [
        (lambda v: result(f"Indexed 3 files in {v}s"), "0.04", "0.31", "61.20"),
        (lambda v: result(f"trace {v} ok"), "3fa9c1", "e80b51", "7c02aa"),
        (lambda v: argument(nonce=v, n=3), 17, 4002, 9),
    ],
)
def test_hint_for_unproven_noise_is_a_rule_that_works_and_hides_no_more(spell, old, new, later):
    hint = in_ci(spell(old), spell(new))["findings"][0]["hint"]
    rules = tuple(Rule(**rule) for rule in tomllib.loads(hint.partition("\n")[2])["ignore"])
    assert reasons(in_ci(spell(old), spell(later), ignore=rules)) == "rule"
    live = spell(later)
    changed = request(live.content.replace(b"3", b"4").replace(b"ok", b"no"), live.url)
    assert reasons(in_ci(spell(old), changed, ignore=rules)) == "red"


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        (said("Wait 10s"), said("Wait 20s")),
        (result("1 passed"), result("2 passed")),
        (result("timeout = 0.5s"), result("timeout = 2.5s")),
        (argument(window=60), argument(window=120)),
        (result("built a in 0.1s"), result("built b in 0.2s")),
    ],
)
def test_no_rule_is_offered_for_what_may_be_a_change(recorded, live):
    report = in_ci(recorded, live, evidence={"is_in_files": "timeout = 2.5s\n".__contains__})
    assert report["findings"][0]["hint"] is None


@pytest.mark.parametrize(
    ("old", "new", "real_change"),
    [
        ("b527e39a" * 5 + "\n", "04c1d7ae" * 5 + "\n", ("0 errors", "17 errors")),
        ("it took 123ms", "it took 9ms", ("it took forever", "it took seconds")),
    ],
)
def test_pasted_hint_does_not_cover_other_results(old, new, real_change):
    hint = in_ci(result(old), result(new))["findings"][0]["hint"]
    rules = tuple(Rule(**rule) for rule in tomllib.loads(hint.partition("\n")[2])["ignore"])
    assert reasons(in_ci(result(old), result(new), ignore=rules)) == "rule"
    assert reasons(in_ci(*map(result, real_change), ignore=rules)) == "red"
