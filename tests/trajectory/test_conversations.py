"""The reading commands on a recording of many users."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from harness.service_traffic import (
    SERVICE,
    exchange,
    http,
    inbound,
    model,
    order_turn,
    recording,
)
from harness.tool_loop import saved, wiretape
from harness.trace import asks, says, told, turn, user

ONE_CALL = 0.00021


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("wiretape.toml").write_text('[prices]\n"*" = { input = 0.15, output = 0.60 }')


def as_json(*words):
    result = wiretape(*words, "--json")
    assert result.stdout, result.output
    return json.loads(result.stdout)


def nodes(node):
    return [node, *(each for child in node["children"] for each in nodes(child))]


@pytest.fixture
def folder():
    """Twenty users at once on two replicas. The five on the old plan get an error."""
    Path("staging").mkdir()
    for replica in (0, 1):
        exchanges = []
        for n in range(replica, 20, 2):
            plan = "old" if n % 4 == 3 else "new"
            exchanges += order_turn(
                f"conv-{n}", f"A{n + 100}", n / 50, fails=plan == "old", plan=plan
            )
        saved(Path(f"staging/{replica}.jsonl"), recording(*exchanges, replica=f"r{replica}"))
    return "staging"


def test_show_lists_a_folder_and_reads_one_conversation(folder):
    listed = as_json("show", folder)
    rows = [
        (row["id"], row["turns"], row["errors"], row["cost"]) for row in listed["conversations"]
    ]
    assert rows == [(f"conv-{n}", 1, int(n % 4 == 3), 2 * ONE_CALL) for n in range(20)]
    assert sum(each["inbound"] for each in listed["exchanges"]) == 20
    assert all(each["conversation"] for each in listed["exchanges"])
    [line] = [line for line in wiretape("show", folder).stdout.splitlines() if "A107" in line]
    assert line.split()[:4] == ["conv-7", "12:00:00", "1", "1"]

    [only] = as_json("show", folder, "--conversation", "CONV-7")["tree"]["children"]
    assert (only["said"], only["answered"]) == (
        "Where is my order A107?",
        "Order A107 is on its way.",
    )
    steps = [(each["step"], each["kind"], each["inferred"]) for each in nodes(only) if each["step"]]
    assert steps == [
        (1, "inbound", False),
        (2, "model", True),
        (3, "http", True),
        (4, "model", True),
    ]
    assert "Near it: conv-7" in wiretape("show", folder, "--conversation", "conv-77").output


def test_a_step_from_grep_leads_to_state_and_blame(folder):
    hit = as_json("grep", "A107", folder, "--source", "model")["matches"][0]
    assert (hit["cassette"], hit["conversation"], hit["step"]) == (folder, "conv-7", 2)
    state = as_json("state", folder, "--conversation", "conv-7", "--at", "2")
    assert state["agents"][0]["pending"][0]["arguments"] == {"order": "A107"}
    origin = as_json("blame", folder, "A107", "--conversation", "conv-7")["origin"]
    assert (origin["step"], origin["source"]) == (1, "user")
    assert wiretape("grep", "A107", folder, "--conversation", "conv-8").exit_code == 1
    assert wiretape("grep", "A107", folder, "-l").stdout == "staging, conversation conv-7\n"


@pytest.mark.parametrize("kind", ["har", "html", "markdown", "otlp", "steps"])
def test_an_export_holds_one_conversation(folder, kind):
    content = ["--content"] if kind == "otlp" else []
    result = wiretape("export", kind, folder, "--conversation", "conv-7", "-o", "out", *content)
    assert result.exit_code == 0, result.output
    text = Path("out").read_text()
    assert "A107" in text and "A109" not in text


def test_check_and_compare_take_each_conversation_as_a_run(folder):
    Path("rules.toml").write_text('no_errors = true\nallowed_hosts = ["*.example", "*.openai.com"]')
    checked = as_json("check", folder, "--contract", "rules.toml", "--max-cost", "0.0005")
    failed = [each["conversation"] for each in checked["cassettes"] if not each["passed"]]
    assert failed == ["conv-3", "conv-7", "conv-11", "conv-15", "conv-19"]
    suspect = as_json("compare", folder)["suspects"][0]
    assert suspect["subject"] == "POST /chat.plan"
    assert [run["conversation"] for run in suspect["runs"]] == failed
    Path("expect.json").write_text('{"reply": "Order A100 is on its way."}')
    assert as_json("compare", folder, "--expect", "expect.json")["groups"][1]["runs"] == 1
    assert as_json("stats", folder)["total"]["model_calls"] == 40


def test_a_call_that_fits_two_makes_cost_and_rules_unknown_only_where_it_matters():
    turns = [inbound(name, "Hello there", "Hi", 0, 9) for name in "ab"]
    calls = [model("Hello there", asks(refund={}), at) for at in (1, 2)]
    later = [*order_turn("a", "A1", 10), *order_turn("c", "C1", 10)]
    path = saved(Path("run.jsonl"), recording(*turns, *calls, *later))
    shown = as_json("show", path)
    costs = [(row["cost"], row["totals"]["known_cost"]) for row in shown["conversations"]]
    assert costs == [(None, 2 * ONE_CALL), (None, 0), (2 * ONE_CALL, 2 * ONE_CALL)]
    assert (shown["unassigned"]["steps"], shown["totals"]["cost"]) == (2, 6 * ONE_CALL)
    assert "≥$0.00042" in wiretape("show", path).stdout

    def results(*flags):
        runs = as_json("check", path, *flags)["cassettes"]
        return {run["conversation"]: run["results"][0]["status"] for run in runs}

    assert results("--max-cost", "0.0005")["a"] == "unknown"
    assert results("--max-cost", "0.001")["a"] == "pass"
    assert results("--max-cost", "0.0004")["a"] == "fail"
    assert results("--require-tool", "refund") == {"a": "unknown", "b": "unknown", "c": "fail"}
    banned = {"a": "unknown", "b": "unknown", "c": "pass", "unassigned": "fail"}
    assert results("--forbid-tool", "refund") == banned


def test_a_service_that_speaks_a_models_api_is_not_charged_twice():
    asked, answer = turn("Be brief.", [user("Hello there")], asks(wave={}))
    front = (replace(asked, url=f"{SERVICE}/v1/chat/completions"), answer)
    run = recording(exchange(front, 0, 3, inbound=True), model("Hello there", "Hi", 1))
    path = saved(Path("run.jsonl"), run)
    shown = as_json("show", path)
    assert [(each["api"], each["cost"]) for each in shown["exchanges"]] == [
        (None, None),
        ("openai-chat", ONE_CALL),
    ]
    assert shown["tree"]["children"][0]["said"] == "Hello there"
    assert as_json("stats", path)["total"]["cost"] == ONE_CALL
    assert as_json("check", path, "--forbid-tool", "wave", "--max-tokens", "1100")["passed"]
    wiretape("export", "otlp", path, "-o", "spans.json")
    assert Path("spans.json").read_text().count("gen_ai.usage.input_tokens") == 1


def test_diff_compares_what_a_client_sent_and_got():
    old = saved(Path("a.jsonl"), recording(*order_turn("a", "A1", 0, plan="old")))
    new = saved(Path("b.jsonl"), recording(*order_turn("a", "A1", 0, plan="new", fails=True)))
    assert wiretape("diff", old, old).exit_code == 0
    changed = wiretape("diff", old, new)
    assert changed.exit_code == 1 and "plan" in changed.stdout and "500" in changed.stdout


def tool_loop(system, start, ids):
    """Three calls, with these headers."""
    first, asked = user(f"Task {start}"), asks(look_up={"order": "A1"})
    return [
        model([first], asked, start, system, **ids[0]),
        http("/orders/A1", start + 5, **ids[1]),
        model([first, asked, told("look_up", "fine")], says("Done"), start + 8, system, **ids[2]),
    ]


def trace(number):
    return {"traceparent": f"00-{number:032x}-{number:016x}-01"}


@pytest.mark.parametrize("system", ["You are the helper of user {}.", "You are a helper."])
def test_users_with_a_trace_each_are_not_each_others_sub_agents(system):
    loops = [tool_loop(system.format(n), n * 0.6, [trace(n)] * 3) for n in range(1, 6)]
    path = saved(Path("run.jsonl"), recording(*(c for each in loops for c in each), exit_code=0))
    tree = as_json("show", path)["tree"]
    agents = [node for node in nodes(tree) if node["kind"] == "agent"]
    assert [(len(nodes(each)), each["totals"]["model_calls"]) for each in agents] == [(5, 2)] * 5
    assert [each["totals"]["model_calls"] for each in as_json("state", path)["agents"]] == [2] * 5
    assert as_json("blame", path, "Task 3")["origin"]["source"] == "user"


@pytest.mark.parametrize("exit_code", [0, None])
def test_an_agent_with_a_new_id_on_each_call_reads_as_one_with_none(exit_code):
    def shown(ids):
        calls = tool_loop("You are the planner.", 0, ids[:3])
        calls += [model("A task", "Done", 2, "You are the writer.", **ids[3])]
        path = saved(Path("run.jsonl"), recording(*calls, exit_code=exit_code))
        return wiretape("show", path).stdout

    assert shown([trace(n) for n in range(1, 5)]) == shown([{}] * 4)


def test_an_id_in_a_header_is_found_on_every_call_and_names_no_single_step():
    loops = [tool_loop("Help.", n, [{"x_correlation_id": f"conv-{n}"}] * 3) for n in (3, 37)]
    path = saved(Path("run.jsonl"), recording(*loops[0], *loops[1]))
    assert [each["step"] for each in as_json("grep", "conv-37", path)["matches"]] == [4, 5, 6]
    assert [each["step"] for each in as_json("grep", "conv-3", path)["matches"]] == [1, 2, 3]
    refused = wiretape("state", path, "--at", "conv-37")
    assert refused.exit_code == 2 and "3 steps have the ID conv-37: 4, 5, 6" in refused.output
    assert "2 conversations" in wiretape("show", path).stdout


def test_conversation_from_names_them_when_reading():
    turns = [*order_turn(None, "A1", 0, chat="one"), *order_turn(None, "B2", 0, chat="two")]
    path = saved(Path("run.jsonl"), recording(*turns))
    tree = as_json("show", path)["tree"]
    assert [(len(nodes(each)), each["kind"]) for each in tree["children"]] == [(6, "inbound")] * 2
    shown = as_json("show", path, "--conversation-from", "$.chat", "--conversation", "two")
    assert [each["conversation"] for each in shown["exchanges"]] == ["two"] * 4
