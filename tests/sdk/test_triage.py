"""The triage example: a bug that changes no request becomes a regression test."""

import shutil
import sys

import pytest

from harness.cli import ROOT

EXAMPLE = ROOT / "examples" / "triage"
METRICS = '        metrics = get_metrics(alert["service"], window_minutes=60)\n'
DEPLOYS = '        deploys = get_deploys(alert["service"])\n'
REFACTORED = '        name = alert["service"]\n        metrics = get_metrics(name, 2 * 30)\n'


@pytest.fixture
def triage(cli):
    shutil.copytree(EXAMPLE, cli.folder, dirs_exist_ok=True)
    return cli


def test_exported_test_fails_on_the_bug_and_passes_on_the_fix(triage):
    exported = triage(
        "export", "pytest", "run.jsonl", "-o", "tests/test_p0.py", "--expect", "expect.json"
    )
    assert exported.code == 0, exported.err
    run = [sys.executable, "-m", "pytest", "-s"]
    bare = {"PATH": "/usr/bin", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    buggy = triage("tests/test_p0.py", program=run, env=bare)
    assert buggy.code == 1
    for text in ("$.severity", "$.escalation_required", "4 of 4 recorded calls served, none live"):
        assert text in buggy.out
    assert "running get_" not in buggy.out

    shutil.copy(EXAMPLE / "fixed_agent.py", triage.folder / "agent.py")
    fixed = triage("tests/test_p0.py", program=run, env=bare)
    assert (fixed.code, "1 passed" in fixed.out) == (0, True), fixed.out


@pytest.mark.parametrize(
    ("old", "new", "kinds", "text"),
    [
        (METRICS, REFACTORED, [], "4 of 4 recorded calls served, none live"),
        (METRICS + DEPLOYS, DEPLOYS + METRICS, ["out_of_order"], "get_deploys"),
        ("window_minutes=60", "window_minutes=120", ["changed"], "$.window_minutes"),
    ],
    ids=["refactored", "swapped", "wider window"],
)
def test_only_a_change_of_behaviour_fails(triage, old, new, kinds, text):
    source = (EXAMPLE / "fixed_agent.py").read_text()
    assert old in source
    (triage.folder / "agent.py").write_text(source.replace(old, new))
    result = triage.replay(["python", "agent.py"], "--expect", "expect.json")
    assert (result.code, result.kinds[:1]) == (len(kinds), kinds)
    assert text in result.err and "running get_" not in result.err


def test_blame_names_the_application_and_reports_are_shown(triage):
    def source(text):
        return triage("blame", "run.jsonl", text, "--json").json["origin"]["source"]

    assert (source("P1"), source("P0")) == ("application", "model")
    assert "suspect" in triage("blame", "run.jsonl", "deploy 4.18.0").out
    assert "gather facts" in triage("show", "run.jsonl").out
    assert "deploy 4.18.0" in triage("state", "run.jsonl", "--at", "4").out

    other = triage.cassette.read_text().replace("deploy 4.18.0", "the database")
    (triage.folder / "other.jsonl").write_text(other.replace("gather facts", "look around"))
    compared = triage("diff", "run.jsonl", "other.jsonl")
    assert (compared.code, "the database" in compared.out, "look around" in compared.out) == (
        1,
        True,
        True,
    )
