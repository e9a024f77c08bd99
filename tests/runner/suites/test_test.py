"""`wiretape test`, and the settings that it reads."""

import shutil
from xml.etree import ElementTree

import pytest

from harness.cli import ROOT

STAND_IN = "http://127.0.0.1:8768"


def test_suite_passes_offline_from_any_folder_and_in_shards(shop, monkeypatch):
    monkeypatch.chdir(shop.folder / "cassettes")
    shards = [shop(f"test --shard {n}/2 --json") for n in (1, 2)]
    names = [run["name"] for shard in shards for run in shard["runs"]]
    assert sorted(names) == ["angry", "opening-hours", "packing", "shipped"]
    assert [shard["passed"] for shard in shards] == [2, 2]
    assert shop.upstream.connections == 0


def test_shared_difference_is_told_once_and_an_unlike_one_first(shop):
    shop.edit("prompt.txt", "short", "brief")
    shop.edit("wiretape.toml", "Has C08 left", "Has C09 left")
    out = shop("test --junit junit.xml --markdown out.md --github", code=1)
    told = out[out.index("\npacking\n") :]
    assert told.index("C09") < told.index("4 runs: angry, opening-hours, packing, shipped")
    assert told.count("the system prompt changed") == 1
    assert (shop.folder / "out.md").read_text().count("the system prompt changed") == 1
    assert out.count("::error ") == 2
    assert ElementTree.parse(shop.folder / "junit.xml").getroot().get("failures") == "4"


def test_run_that_hangs_crashes_or_cannot_start_fails_alone(shop):
    shop.add_run("hangs", "import signal; signal.pause()", "timeout = 0.3")
    shop.add_run("crashes", "raise SystemExit('no tea left')")
    shop.add_run("conflict", "pass")
    shop.add_run("new", "pass")
    for name in ("hangs", "crashes"):
        shutil.copy("cassettes/angry.jsonl", f"cassettes/{name}.jsonl")
    (shop.folder / "cassettes/conflict.jsonl").write_text("<<<<<<< ours\n")
    report = shop("test shipped hangs crashes conflict new --json", code=1)
    assert (report["passed"], report["failed"], report["unknown"]) == (1, 2, 2)
    said = {each["runs"][0]: f"{each['message']} {each['details']}" for each in report["problems"]}
    assert "stopped after 0.3 s" in said["hangs"]
    assert "no tea left" in said["crashes"]
    assert "conflict markers" in said["conflict"]
    assert "wiretape update" in said["new"]
    shop("test new", code=2)


def test_each_run_has_its_own_variables_expectation_contract_and_settings(shop):
    shop.edit("agent.py", '"max_tokens": 200', '"max_tokens": int(os.environ.get("MOST", 200))')
    shop.edit("wiretape.toml", 'name = "angry"', 'name = "angry"\nenv = { MOST = "5" }')
    shop.edit("wiretape.toml", "on Monday.", "on Friday.")
    shop.edit("wiretape.toml", '["refund"]', '["lookup_order"]')
    problems = shop("test --json", code=1)["problems"]
    assert [(each["runs"], each["kind"]) for each in problems] == [
        (["angry"], "changed"),
        (["packing"], "contract"),
        (["shipped"], "outcome"),
    ]
    shop.edit("wiretape.toml", "env =", 'ignore = [{ field = "$.max_tokens" }]\nenv =')
    assert "tolerated 1 difference: 1 rule" in shop("test angry")


RUN = '[[run]]\nname = "a"\ncommand = ["true"]\n'


@pytest.mark.parametrize(
    ("settings", "words", "cause"),
    [
        ("", "", "the suite is empty"),
        (RUN, "aa", "no run is named 'aa'. Did you mean 'a'?"),
        (RUN + RUN.replace('"a"', '"A"'), "", "two runs are named"),
        (RUN + RUN.replace('"a"', '"b"\ncassette = "./cassettes/a.jsonl"'), "", "both use"),
        (RUN.replace('["true"]', '"true"'), "", "write the command as a list"),
        (RUN.replace('"a"', '"../a"'), "", "a name takes letters"),
        (RUN.replace("[[run]]", "[run]"), "", "double brackets"),
        (RUN + "timeot = 1", "", "timeot: unknown key"),
        (RUN + "expect = {}", "", "could never fail"),
        (RUN + "check = {}", "", "holds no rule"),
        (RUN, "--shard 2/2", "is empty"),
        (RUN, "--shard 0/2", "I/N"),
    ],
)
def test_bad_suite_is_refused_with_its_cause(shop, settings, words, cause):
    (shop.folder / "wiretape.toml").write_text(settings)
    assert cause in shop(f"test {words}", code=2)


def test_settings_as_windows_saves_them(shop):
    path = shop.folder / "wiretape.toml"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert "1 passed" in shop("test SHIPPED")


def test_name_may_store_its_accents_apart(shop):
    shop.edit("wiretape.toml", '"shipped"', '"cafe\u0301"\ncassette = "cassettes/shipped.jsonl"')
    assert "1 passed" in shop("test CAF\u00c9")


def test_tutorial(shop, cli):
    text = (ROOT / "docs/tutorial.md").read_text()
    script = "".join(part.partition("```")[0] for part in text.split("```sh\n")[1:])
    result = cli(script, program=["sh", "-ec"])
    assert (result.code, "exit code 1" in result.out) == (0, True), result.err
    assert "5 passed" in result.out
    for quoted in text.split("```text\n")[2:]:
        assert quoted.partition("```")[0].replace(STAND_IN, shop.upstream.url) in result.err
