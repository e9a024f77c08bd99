"""Another model under pytest: recorded again, or only tried."""

import json
import re
import subprocess

import pytest

from harness.cli import ROOT
from harness.refund_desk import TESTS, refund_desk


@pytest.fixture
def desk(suite, cli, upstream):
    refund_desk(cli, upstream)
    suite.write(TESTS)
    suite.record()
    upstream.seen.clear()
    return suite


def test_summary_of_an_update_counts_the_failed_runs_and_what_they_spent(desk):
    out = desk.record(mode="failed", code=1, MODEL="never").out
    assert "updated: 1 cassette; failed: 2 runs" in out
    assert "2 runs failed; 3 of 3 runs changed, 2 in behaviour." in out
    assert "the model leaves out a call to `refund`" in out
    assert "model calls: 5 → 3" in out
    assert "failed runs: 2 model calls, 2,000 tokens" in out


def git(folder, *words):
    return subprocess.run(["git", *words], cwd=folder, capture_output=True, check=True).stdout


def test_one_command_names_the_tests_and_the_tool_that_a_model_skips(desk, cli, upstream):
    (desk.folder / ".gitignore").write_text("__pycache__\nout*\n")
    git(desk.folder, "init")
    git(desk.folder, "add", ".")
    before = git(desk.folder, "status", "--short")
    page = (ROOT / "docs/how-to/try-a-model.md").read_text()
    flags = re.findall(r"(?m)^pytest (.*)", page)[0].split()
    result = desk.run(*flags, "--wiretape-output=out", "--wiretape-report=out.json", code=2)
    assert set(result.problems) == {("test_refund[1]", "failure"), ("test_refund[2]", "failure")}
    assert re.findall(r"(?s)It made .*?winner", page)[0] in result.out
    report = json.loads((desk.folder / "out.json").read_text())
    rows = [(row["name"], row["passed"], row["failed"]) for row in report["variants"]]
    assert rows == [("gpt-4o", 9, 0), ("gpt-4o-mini", 7, 2)]
    assert {seen.target for seen in upstream.seen} == {"/v1/chat/completions"}
    assert report["live_calls"] == len(upstream.seen)
    assert git(desk.folder, "status", "--short") == before
    groups = cli("compare", "out/gpt-4o", "out/gpt-4o-mini", "--json").json["groups"]
    assert {(each["passed"], each["failed"]) for each in groups} >= {(9, 0), (7, 2)}


def test_call_with_no_answer_and_a_cost_limit_give_no_verdict(desk, upstream):
    prices = "[prices.stray]\ninput = 1\noutput = 1\n"
    (desk.folder / "wiretape.toml").write_text(prices)
    flags = ["--wiretape-model=stray", "--wiretape-repeats=2", "--wiretape-max-cost=0.005"]
    result = desk.run(*flags, code=2)
    assert not result.problems and "3 skipped" in result.out
    assert 'with query.order: "1" → "99"' in result.out and "Stopped early" in result.out
    assert [seen.json["model"] for seen in upstream.seen] == ["stray"] * 3

    stub = '[[stub]]\nhost = "127.0.0.1"\npath = "/refund"\nresult = { ok = true }\n'
    (desk.folder / "wiretape.toml").write_text(stub)
    models = ["--wiretape-model=stray", "--wiretape-model=unheard-of"]
    result = desk.run(*models, "--wiretape-repeats=1", code=2)
    assert [seen.json["model"] for seen in upstream.seen].count("unheard-of") == 1
    assert "3 runs of unheard-of in" in result.out and "OLD=NEW" in result.out
    assert "2 runs had an answer from a stub" in result.out
    assert "the argument `order` of `refund` changed" in result.out
