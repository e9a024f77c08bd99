import json
import re
import shutil
import subprocess
import sys
import uuid
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.build import RECORDED_AT, cassette, request
from harness.cli import ROOT, script
from harness.tool_loop import saved, tool_loop, wiretape
from harness.trace import says, turn, user
from wiretape.replay.verdict.findings import Verdict
from wiretape.reports.ci.cases import Case, CaseGroup, FileLine
from wiretape.reports.ci.cases_of import replay_cases
from wiretape.reports.ci.github import annotations
from wiretape.reports.ci.junit import junit
from wiretape.reports.markdown.cases import markdown
from wiretape.traffic.cassette.model import Event

HOSTILE = "</script><img onerror=x> ![i](u) a|b \\| ]]> \0\uffff\ud800 %0A\n```\n::error::x\r`"
REPORTS = ("--junit", "out.xml", "--markdown", "out.md", "--github")
SEARCH, BOOK = ("search", {"city": "Jeju"}, "found"), ("book", {"nights": 2}, "booked")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)


def save(run, name="run.jsonl"):
    return saved(Path(name), run)


def cases(text=None):
    root = ElementTree.fromstring(text or Path("out.xml").read_bytes())
    found = [(case.get("name"), case[0].tag) for case in root.iter("testcase")]
    tags = [tag for _, tag in found]
    counts = [int(root.get(name)) for name in ("tests", "failures", "errors")]
    assert counts == [len(tags), tags.count("failure"), tags.count("error")]
    return found


def places(output):
    return re.findall(r"(?m)^::error file=([^,]+),line=(\d+),", output)


def outside_code(text):
    text = re.sub(r"(?ms)^(`{3,})text\n.*?^\1`*$", "", text)
    return re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "", text)


def steps(run):
    return wiretape("export", "steps", save(run)).stdout


def test_replay_reports_the_changed_step_and_leaves_stdout_to_the_agent(cli, upstream):
    save(cassette(*(request({"n": n}, f"{upstream.url}/{n}") for n in (1, 2, 3))))
    agent = script("""
        import os, urllib.request
        for n, sent in ((1, b'{"n":1}'), (2, b'{"n":7}')):
            try:
                urllib.request.urlopen(f"{os.environ['UPSTREAM']}/{n}", sent)
            except OSError:
                print("swallowed")
    """)
    result = cli.replay(agent, *REPORTS)
    assert (result.code, result.out) == (1, "swallowed\n")
    assert places(result.err) == [("run.jsonl", "3")]
    assert cases() == [
        (f"changed: step 2, POST {upstream.url}/2", "failure"),
        ("exit code", "system-out"),
    ]
    assert "$.n\n      recorded  2\n      actual    7" in Path("out.md").read_text()


def test_served_replay_does_not_pass_a_contract_that_it_never_checked(cli):
    save(tool_loop(SEARCH))
    Path("c.toml").write_text("max_steps = 9")
    with cli.serve("replay", "run.jsonl", "--check", "c.toml", *REPORTS) as served:
        pass
    assert served.code == 1
    assert cases()[0][1] == "failure"
    assert cases()[-1] == ("contract", "error")


def test_replay_reports_the_agents_own_failure_and_its_contract(cli):
    shutil.copy(ROOT / "examples/travel/run.jsonl", ".")
    Path("c.toml").write_text("max_steps = 1")
    agent = ["sh", "-c", '"$0" "$1"; exit 3', sys.executable, ROOT / "examples/travel/agent.py"]
    cli.replay(agent, "--check", "c.toml", *REPORTS)
    assert cases() == [
        ("trajectory", "system-out"),
        ("exit code", "failure"),
        ("max_steps 1", "failure"),
    ]


def test_unknown_is_never_green():
    suite = replay_cases(Path("run.jsonl"), Verdict((), 1, 1, doubt="a hook failed"), None)
    assert cases(junit([suite])) == [("trajectory", "error")]
    assert "✅" not in markdown([suite])
    wiretape("check", save(tool_loop(usage=False)), "--max-tokens", 9, *REPORTS)
    assert [tag for _, tag in cases()] == ["error"]
    wiretape("diff", "run.jsonl", save(replace(tool_loop(), closing=None), "cut.jsonl"), *REPORTS)
    assert cases() == [("recording", "error")]


@pytest.mark.parametrize(
    ("words", "leaves_reason"),
    [
        ("check run.jsonl gone.jsonl --max-tokens 9999", True),
        ("check run.jsonl", True),
        ("diff run.jsonl gone.jsonl", True),
        ("serve replay gone.jsonl", True),
        ("check run.jsonl --max-tokens many", False),
        ("diff run.jsonl run.jsonl --ignore regex:(", False),
        ("replay run.jsonl", False),
    ],
)
def test_exit_2_leaves_no_green_report(words, leaves_reason):
    assert wiretape("diff", save(tool_loop()), "run.jsonl", *REPORTS).exit_code == 0
    assert cases() == [("trajectory", "system-out")]
    assert wiretape(*words.split(), *REPORTS).exit_code == 2
    assert Path("out.xml").exists() == Path("out.md").exists() == leaves_reason
    if leaves_reason:
        assert cases()[-1] == ("run", "error")
        assert "could not run" in Path("out.md").read_text()


@pytest.mark.parametrize(
    "flags", ["--junit run.jsonl", "--markdown run.jsonl", "--junit x --markdown ./x", "--junit ."]
)
def test_report_never_replaces_an_input_or_the_other_report(flags):
    before = save(tool_loop()).read_bytes()
    result = wiretape("diff", "run.jsonl", "run.jsonl", *flags.split())
    assert (result.exit_code, Path("run.jsonl").read_bytes()) == (2, before)
    assert "cannot write" in result.stderr


def test_only_the_job_summary_is_appended_to(monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    save(tool_loop())
    for name in ("summary", "summary", "other", "other"):
        wiretape("diff", "run.jsonl", "run.jsonl", "--markdown", name)
    wiretape("export", "markdown", "run.jsonl", "-o", "summary")
    assert [Path(name).read_text().count("## ") for name in ("summary", "other")] == [3, 1]


def test_line_is_right_in_a_file_as_users_save_it(monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    decoy = Event("state", 0, "s", data={"type": "exchange", "id": "x2"})
    path = save(replace(tool_loop(SEARCH, BOOK), events=(decoy,)))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    result = wiretape("check", path, "--forbid-tool", "book", "--github", "--json")
    assert json.loads(result.stdout)["passed"] is False
    assert places(result.stderr) == [(f"{tmp_path.name}/run.jsonl", "7")]
    assert json.loads(path.read_bytes().split(b"\n")[6])["id"] == "x2"


def test_diff_points_at_the_file_that_holds_the_step_even_if_copied_by_hand():
    a = save(cassette(request({"n": 1})), "a.jsonl")
    header, exchange, end = a.read_text().splitlines(keepends=True)
    Path("b.jsonl").write_text(header + exchange + exchange + end)
    for files in (("a.jsonl", "b.jsonl"), ("b.jsonl", "a.jsonl")):
        assert places(wiretape("diff", *files, "--github").stdout) == [("b.jsonl", "3")]


def test_recorded_text_stays_text():
    place = FileLine(Path("a,b::c\n.jsonl"), 2)
    both = (Case(HOSTILE, status, HOSTILE, place, (HOSTILE,)) for status in ("fail", "pass"))
    suites = [CaseGroup("check", HOSTILE, tuple(both))]
    assert "]]> \\u0000\\uffff\\ud800" in cases(junit(suites).encode())[0][0]
    (line,) = annotations(suites, Path())
    _, head, message = line.split("::", 2)
    assert len(line.splitlines()) == 1
    assert [field.split("=")[0] for field in head.split(",")] == ["error file", "line", "title"]
    assert (message.count("%0A"), message.count("%250A")) == (1, 2)

    text = HOSTILE.replace("\ud800", "")
    save(cassette(turn(text, [user(text)], says(text), model=text)))
    assert wiretape("export", "markdown", "run.jsonl", "-o", "run.md").exit_code == 0
    for page, bars in ((markdown(suites), 3), (Path("run.md").read_text(), 8)):
        assert "onerror" in page
        assert not re.search(r"onerror|script|!\[|::error|`", outside_code(page))
        assert not re.search(r"(?m)^\s*::|\x00", page)
        rows = re.findall(r"(?m)^\|.*", page)
        assert {len(re.findall(r"(?<!\\)\|", row)) for row in rows} == {bars}


def test_long_markdown_fits_a_comment_and_keeps_what_failed():
    green = [
        CaseGroup("check", f"{n}.jsonl", (Case("rule", "pass", "x" * 99),)) for n in range(999)
    ]
    text = markdown([*green, CaseGroup("check", "red.jsonl", (Case("rule", "fail", "broken"),))])
    assert len(text) < 65_536
    assert "broken" in text and "Cut for length" in text


def test_run_as_markdown_has_each_step_with_its_figures():
    wiretape("export", "markdown", save(tool_loop(SEARCH, BOOK)), "-o", "run.md")
    text = Path("run.md").read_text()
    assert "3 steps, 2 tool calls, 0 errors, 3.0 s, tokens: 330" in text
    assert "| `gpt-4o` | `calls book` | 500 ms | 110 |" in text
    assert text.count("Plan a trip") == 1


def fresh_run(days, booked="2026-05-01", nights=2):
    now = RECORDED_AT + timedelta(days, 1)
    told = f"{uuid.UUID(int=days, version=4)} at {now.isoformat()} on localhost:{4000 + days}"
    turns = ("search", {"on": booked}, told), ("book", {"nights": nights}, f"/tmp/tmp{days:08}/a")
    return tool_loop(*turns, tag=str(days), system=f"Today is {now:%Y-%m-%d}.", days=days)


def test_steps_are_the_same_for_an_unchanged_agent_and_hold_history_once():
    text = steps(fresh_run(0))
    assert text == steps(fresh_run(3)) != steps(fresh_run(0, booked="2026-03-11"))
    assert [text.count(part) for part in ("Plan a trip", "Today is", "<uuid 1>")] == [1, 1, 1]


def test_steps_show_edited_history_and_changed_parameters():
    first = turn("s", [user("long question")], says("answer"), tools=["a"])
    second = turn("s", [user("summary"), says("answer"), user("more")], says("ok"), tools=["b"])
    text = steps(cassette(first, second))
    assert '> history: user: "summary"' in text
    assert '> $.tools[0].function.name: "b"' in text


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_documented_git_driver(cli):
    def shell(line):
        done = subprocess.run(["sh", "-ec", line], env=cli.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def changed():
        return re.findall(r"(?m)^[+-](?![+-]).*", shell("git diff"))

    setup = re.search(r"```sh\n(echo .*?)```", (ROOT / "docs/how-to/ci.md").read_text(), re.S)[1]
    Path("cassettes").mkdir()
    path = save(fresh_run(0), "cassettes/a run.jsonl")
    shell(f"git init -q\n{setup}\ngit add cassettes")
    save(fresh_run(3, nights=5), path)
    assert changed() == ["-  < calls book $.nights: 2", "+  < calls book $.nights: 5"]
    path.write_text("<<<<<<< ours\n")
    assert "+<<<<<<< ours" in changed()


def test_plain_replay_imports_no_report(cli):
    save(tool_loop())
    result = cli.replay(["true"], env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "wiretape.runner.running" in result.err
    assert "reports.ci" not in result.err


@pytest.mark.parametrize(
    "words",
    [
        "check --junit other.jsonl run.jsonl --max-tokens 9999",
        "diff --markdown other.jsonl run.jsonl run.jsonl",
        "replay --report other.jsonl run.jsonl -- true",
        "export html run.jsonl -o other.jsonl",
        "bundle run.jsonl -o other.jsonl",
    ],
)
def test_no_output_replaces_a_cassette(words):
    before = save(tool_loop(SEARCH)).read_bytes()
    Path("other.jsonl").write_bytes(b"\xef\xbb\xbf\r\n" + before)
    result = wiretape(*words.split())
    assert (result.exit_code, "over the cassette" in result.stderr) == (2, True)
    assert Path("other.jsonl").read_bytes().endswith(before)


def test_earlier_json_report_is_gone_after_a_refused_option(cli):
    save(cassette(request()))
    assert cli.replay(["true"]).kinds == ["missing"]
    assert cli.replay(["true"], "--order", "bad").report is None
