"""`bisect`, `sweep` and `faults`, on a real agent and a scripted stand-in for a model."""

import json
import os
import re
import shlex
import signal
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pytest

from harness.cli import ROOT, Result
from harness.ticket_desk import CAREFUL, HASTY, PROMPT, ticket_desk
from harness.tool_loop import wiretape

AGENT = ["--", sys.executable, "-S", "agent.py"]


@pytest.fixture
def run(cli):
    """Calls wiretape in this process, which saves a second each time."""

    def run(*words):
        numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
        handlers = [signal.getsignal(number) for number in numbers]
        with chdir(cli.folder), patch.dict(os.environ, cli.env, clear=True):
            result = wiretape(*words)
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
        return Result(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def desk(cli, upstream, run):
    """Records run.jsonl, in which the model takes the first of `archives`."""

    def desk(*archives, flags=(), agent=AGENT):
        ticket_desk(cli.folder, upstream, archives)
        variants(cli.folder, careful=CAREFUL, hasty=HASTY)
        run("record", "run.jsonl", *flags, *agent)
        upstream.seen.clear()

    return desk


def variants(folder, **prompts):
    (folder / "variants").mkdir(exist_ok=True)
    for name, text in prompts.items():
        (folder / "variants" / name).write_text(text)


def edit_agent(cli, old, new):
    agent = cli.folder / "agent.py"
    assert old in agent.read_text()
    agent.write_text(agent.read_text().replace(old, new))


def test_story_in_the_manual_runs_and_its_output_is_real(cli, upstream, run):
    ticket_desk(cli.folder, upstream)
    page = (ROOT / "docs/how-to/find-the-cause.md").read_text()
    printed = ""
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page):
        for line in block.splitlines():
            if language == "text":
                assert re.sub(r"\(\d+% .*", "", line) in printed
            elif line.startswith("wiretape"):
                command, has_findings, _ = line.partition(" || ")
                result = run(*shlex.split(command.replace("python", "python -S"))[1:])
                assert result.code == bool(has_findings), line + result.err
                printed += result.out
            else:
                assert cli(line, program=["sh", "-ec"]).code == 0
    assert run("show", "rescued.jsonl", "--json").json["outcome"] == {"state": "closed"}
    assert (cli.folder / "tests/test_ticket.py").exists()


def test_bisect_asks_a_judge_that_sees_the_workspace_and_the_output(cli, desk, run):
    (cli.folder / "shop").mkdir()
    agent = ["--", "sh", "-c", f"python -S {cli.folder}/agent.py --quiet | tee ticket.json"]
    desk(1, 0, 0, 0, 0, 0, 0, 0, flags=["--workspace", "shop"], agent=agent)
    judge = ["--judge", "grep -q closed && grep -q closed ticket.json"]
    flags = ["--workspace", "shop", "--max-forks", 3, "--json", "--html", "page.html"]
    result = run("bisect", "run.jsonl", *flags, *judge, *agent)
    assert {(f["step"] <= 2, f["passed"]) for f in result.json["forks"]} == {
        (True, True),
        (False, False),
    }
    assert result.json["rescued"] == "rescued-1.jsonl"
    assert "fork 3, live from step" in (cli.folder / "page.html").read_text()
    assert not list((cli.folder / "shop").iterdir())


def test_bisect_names_no_step_when_no_fork_passes(desk, run):
    desk(1)
    result = run("bisect", "run.jsonl", "--max-forks", 4, "--json", *AGENT)
    assert [result.json[key] for key in ("step", "verdict", "rescued")] == [None, "never", None]


def test_bisect_with_frozen_tools_sends_none_and_does_not_guess(desk, run, upstream):
    desk(1, *[0] * 20)
    result = run("bisect", "run.jsonl", "--live", "llm", *AGENT)
    assert result.code == 2
    assert "do not settle" in result.out and "--live all" in result.out
    assert {seen.target for seen in upstream.seen} == {"/v1/chat/completions"}


@pytest.mark.parametrize(
    ("path", "status"),
    [("/v1/chat/completions", 503), ("/v1/chat/completions", 404), ("/tickets/7", 503)],
)
def test_bisect_does_not_take_an_outage_for_a_bug(desk, run, upstream, path, status):
    desk(1)
    upstream.endpoints[path] = lambda handler: handler.reply({}, status)
    result = run("bisect", "run.jsonl", *AGENT)
    assert (result.code, "do not settle" in result.out) == (2, True)
    assert f"{path} got the status {status}" in result.out


def test_bisect_does_not_take_a_model_that_hangs_for_a_bug(cli, desk, run, upstream):
    desk(1)
    upstream.endpoints["/v1/chat/completions"] = lambda handler: handler.server.stopping.wait()
    cli.env["PATIENCE"] = "3"
    edit_agent(cli, "again=True", "again=False")
    result = run("bisect", "run.jsonl", "--max-forks", 1, *AGENT)
    assert (result.code, "got no answer" in result.out) == (2, True)


def test_bisect_blames_no_step_for_an_agent_that_fails_by_itself_at_times(cli, desk, run):
    fails_twice = (
        'with open(os.environ["TALLY"], "a") as tally:\n'
        '    tally.write("x")\n'
        "    sys.exit(tally.tell() <= 2)\n"
    )
    cli.env["TALLY"] = str(cli.folder.parent / "tally")
    desk(0)
    edit_agent(cli, "print(json.dumps(ticket))\n", fails_twice)
    run("record", "run.jsonl", "--overwrite", *AGENT)
    result = run("bisect", "run.jsonl", "--json", *AGENT)
    assert [result.json[key] for key in ("step", "verdict", "rescued")] == [None, "chance", None]


def test_bisect_tells_what_a_broken_judge_said(cli, desk, run):
    desk(0)
    result = run("bisect", "run.jsonl", "--max-forks", 4, "--judge", "cat nothing.py", *AGENT)
    assert "4 forks failed: the --judge command exited with 1: cat: nothing.py" in result.out
    (cli.folder / "expect.json").write_text('{"stat": "closed"}')
    result = run("bisect", "run.jsonl", "--max-forks", 1, "--expect", "expect.json", *AGENT)
    assert "its outcome has no $.stat" in result.err


def test_what_a_judge_says_is_redacted_by_the_users_patterns(cli, desk, run):
    desk(0)
    (cli.folder / "wiretape.toml").write_text('redact = ["case-[0-9]+"]')
    judge = "echo bad case-$((4000 + 711)) >&2; false"
    result = run("bisect", "run.jsonl", "--max-forks", 1, "--json", "--judge", judge, *AGENT)
    assert result.json["forks"][0]["reason"].endswith("with 1: bad __REDACTED__secret1__")


def test_fork_is_judged_as_compare_was(cli, desk, run):
    quiet = [*AGENT, "--quiet"]
    desk(1, agent=quiet)
    (cli.folder / "expect.json").write_text('{"state": "closed"}')
    fork = ["fork", "run.jsonl", "--at", 2, "-o", "new.jsonl", "--overwrite"]
    for patch_of_reply, code in (
        ("$..arguments.close=false", 1),
        ("$..arguments.archive=false", 0),
    ):
        assert run(*fork, "--expect", "expect.json", "--patch", patch_of_reply, *quiet).code == code


def test_bisect_stops_within_the_cost_limit(desk, run, upstream):
    desk(1)
    result = run("bisect", "run.jsonl", "--max-cost", 0.0005, "--json", *AGENT)
    assert (result.code, result.json["step"]) == (2, None)
    assert 0 < result.json["spent"] <= 0.0005
    assert result.json["live_calls"] == len(upstream.seen)


@pytest.mark.parametrize(
    ("archives", "old", "new", "message"),
    [
        (0, "", "", "did not fail"),
        (1, '!= "closed"', '== "open"', "does not reproduce"),
        (1, "Close ticket 7", "Close ticket 8", "does not replay"),
        (1, "ticket = {", 'open("log.txt", "w"); ticket = {', "Pass --workspace"),
    ],
)
def test_bisect_refuses_before_any_live_call(cli, desk, run, upstream, archives, old, new, message):
    desk(archives)
    edit_agent(cli, old, new)
    result = run("bisect", "run.jsonl", *AGENT)
    assert (result.code, result.out, upstream.seen) == (2, "", [])
    assert message in result.err


SWEEP = ["sweep", "--vary", "prompt.txt", "--variants", "variants"]


def test_sweep_names_a_winner_and_never_writes_the_file(cli, desk, run, upstream):
    desk(1)
    prompt = cli.folder / "prompt.txt"
    before = prompt.stat()
    flags = ["--repeats", 4, "--json", "--html", "page.html", "-o", "kept"]
    result = run(*SWEEP, *flags, "run.jsonl", *AGENT[:-1], cli.folder / "agent.py")
    rates = [(each["name"], each["passed"]) for each in result.json["variants"]]
    assert (result.json["winner"], rates) == ("careful", [("careful", 4), ("hasty", 0)])
    assert (prompt.stat().st_ctime_ns, prompt.read_text()) == (before.st_ctime_ns, PROMPT)
    assert "about 32 live calls" in result.err and len(upstream.seen) == 32
    assert len(list(cli.folder.glob("kept/*/run-?.jsonl"))) == 8
    page = (cli.folder / "page.html").read_text()
    assert "kept/hasty/run-4.jsonl" in page and "The variants" in page


def test_sweep_over_a_suite_pays_only_from_the_first_changed_call(cli, upstream, run):
    ticket_desk(cli.folder, upstream)
    variants(cli.folder, careful=CAREFUL, hasty=HASTY)
    edit_agent(cli, "with open(", 'post("/hello", {})\nwith open(')
    (cli.folder / "shop").mkdir()
    command = json.dumps([*AGENT[1:], "--quiet"])
    table = f'[[run]]\nname = "close"\ncommand = {command}\nworkspace = "shop"\n'
    (cli.folder / "wiretape.toml").write_text(table + 'expect = {state = "closed"}\n')
    run("update")
    upstream.seen.clear()
    result = run(*SWEEP, "--repeats", 1, "--json")
    assert [each["passed"] for each in result.json["variants"]] == [1, 0]
    assert result.json["winner"] is None
    assert "/hello" not in {seen.target for seen in upstream.seen}


def test_variant_that_changes_only_a_late_call_does_not_inherit_the_recordings_luck(cli, desk, run):
    desk(1, 0, 1)
    late = 'result["content"] += "!" * os.path.getsize("prompt.txt") * (ticket["state"] != "open")'
    edit_agent(cli, "    messages += [", f"    {late}\n    messages += [")
    edit_agent(cli, "prompt.read()", '"early" if "early" in prompt.read() else ""')
    for name in ("careful", "hasty"):
        (cli.folder / "variants" / name).unlink()
    variants(cli.folder, early="early", late="late")
    assert run("record", "lucky.jsonl", *AGENT).code == 0
    result = run(*SWEEP, "--repeats", 1, "--json", "lucky.jsonl", *AGENT)
    assert [each["passed"] for each in result.json["variants"]] == [0, 0]


def test_sweep_refuses_a_variant_that_crashes_the_agent(cli, desk, run, upstream):
    desk(1)
    edit_agent(cli, '"prompt.txt"))', '"prompt.txt"), encoding="utf-8")')
    (cli.folder / "variants/hasty").write_bytes(b"\xff")
    result = run(*SWEEP, "run.jsonl", *AGENT)
    assert (result.code, upstream.seen) == (2, [])
    assert "with hasty the agent stops before any call" in result.err


def test_sweep_of_a_file_that_the_agent_never_reads_is_refused(cli, desk, run, upstream):
    desk(1)
    (cli.folder / "other.txt").write_text("")
    result = run("sweep", "run.jsonl", "--vary", "other.txt", "--variants", "variants", *AGENT)
    assert (result.code, upstream.seen) == (2, [])
    assert "no variant changes any call" in result.err


def test_interrupted_sweep_reports_and_keeps_its_finished_runs(cli, desk, upstream):
    desk(1)
    answer = upstream.endpoints["/tickets/7"]

    def interrupt_the_third_run(handler):
        if handler.number > 8:
            process.send_signal(signal.SIGTERM)
        answer(handler)

    upstream.endpoints["/tickets/7"] = interrupt_the_third_run
    process = cli.start(*SWEEP, "-j", 1, "-o", "kept", "--json", "run.jsonl", *AGENT)
    result = cli.finish(process)
    assert (result.code, [each["runs"] for each in result.json["variants"]]) == (143, [1, 1])
    assert len(list(cli.folder.glob("kept/*/*.jsonl"))) == 2


def test_faults_points_out_a_tool_call_that_is_repeated_after_a_timeout(cli, desk, run, upstream):
    desk(0)
    cli.env["PATIENCE"] = "3"
    flags = ["--fault", "timeout", "-j", 2, "--json", "--html", "page.html"]
    result = run("faults", "run.jsonl", *flags, *AGENT)
    trials = [(each["step"], each["survived"], each["repeated"]) for each in result.json["trials"]]
    assert trials == [(1, True, False), (2, True, False), (3, True, True), (4, True, False)]
    assert (result.code, upstream.seen) == (1, [])
    assert "sent twice" in Path(cli.folder, "page.html").read_text()


def test_faults_tells_a_swallowed_error_from_a_path_that_was_never_recorded(cli, desk, run):
    quiet = [*AGENT, "--quiet"]
    desk(0, agent=quiet)
    fallback = 'post("/fallback", {}) if path == "/tickets/7" else print("{}") or sys.exit()'
    edit_agent(cli, 'sys.exit(f"HTTP {response.status}")', f"return {fallback}")
    trials = run("faults", "run.jsonl", "--fault", 500, "--json", *quiet).json["trials"]
    assert [each["survived"] for each in trials] == [False, False, None, False]
    assert "another outcome" in trials[0]["reason"] and "never recorded" in trials[2]["reason"]
