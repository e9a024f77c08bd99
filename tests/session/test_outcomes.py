"""The outcome, and what an agent reports through the control API."""

import json

import pytest

from harness import secrets
from harness.cli import script
from wiretape.replay.verdict.findings import difference_json
from wiretape.replay.verdict.outcome import from_stdout, outcome_finding
from wiretape.traffic.cassette.model import Event
from wiretape.traffic.redaction.redactor import Redactor

CONTROL = """
    def control(name, body=None, token=os.environ["WIRETAPE_TOKEN"]):
        url = os.environ["WIRETAPE_URL"] + "/_wiretape/" + name
        return json.load(send(url, body, {"Authorization": "Bearer " + token}))
"""


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        (b'{\r\n "a": 1\r\n}\r\n', {"a": 1}),
        (b'working\n{"a": 1}\n\n', {"a": 1}),
        (b"P0\n", "P0"),
    ],
)
def test_stdout_is_parsed_where_it_or_its_last_line_is_json(printed, value):
    assert from_stdout(printed).data == value


@pytest.mark.parametrize(
    ("expected", "actual", "paths"),
    [
        ({"a": {"b": 1}}, {"a": {"b": 1.0, "c": 2}, "d": 3}, []),
        ({"a": True}, {"a": 1}, ["$.a"]),
        ({"a": None}, {}, ["$.a"]),
        ({"a": {}}, {"a": {"b": 1}}, ["$.a"]),
        ({"a": [1]}, {"a": [1, 2]}, ["$.a"]),
        ({"a": [{"b": 1}]}, {"a": [{"b": 2, "c": 3}]}, ["$.a[0].b"]),
        ({"a": 1}, "it crashed", ["$.a"]),
        (42, "42", []),
    ],
)
def test_only_the_named_fields_count(expected, actual, paths):
    finding = outcome_finding(expected, Event("outcome", name="stdout", data=actual), Redactor({}))
    assert [difference_json(d)["path"] for d in (finding.differences if finding else ())] == paths


def test_same_requests_with_another_result_fail_on_the_outcome(cli, upstream):
    key = secrets.openai_key()
    agent = script("""
        call("/a")
        print(json.dumps({"severity": argv[0], "key": os.environ.get("K")}) if argv else "")
    """)
    cli.record([*agent, "P1"], env={"K": key})
    assert cli.lines("event")[0]["data"] == {"severity": "P1", "key": "__REDACTED__secret1__"}
    (cli.folder / "expect.json").write_text('\ufeff{"severity": "P0"}\r\n')

    wrong = cli.replay([*agent, "P1"], "--expect", "expect.json")
    assert (wrong.code, wrong.kinds) == (1, ["outcome"])
    for text in ("$.severity", 'expected  "P0"', '"P1"', "1 of 1 recorded call served, none live"):
        assert text in wrong.err
    assert cli.replay([*agent, "P0"], "--expect", "expect.json").code == 0
    assert cli.replay(agent, "--expect", "expect.json").kinds == ["outcome"]
    (cli.folder / "expect.json").write_text("{}")
    assert "could never fail" in cli.replay(agent, "--expect", "expect.json").err


def test_contract_is_checked_on_record_and_replay(cli, upstream):
    (cli.folder / "contract.toml").write_text('require_tools = ["search"]')
    agent = script('call("/a")')
    assert "search" in cli.record(agent, "--check", "contract.toml", code=1).err
    replayed = cli.replay(agent, "--check", "contract.toml")
    assert replayed.err.endswith("the run does not meet its contract\n")
    assert (replayed.code, replayed.report["contract"][0]["status"]) == (1, "fail")


def test_control_api_reports_freezes_a_tool_and_refuses_bad_input(cli):
    agent = script(f"""{CONTROL}
    asked = control("tools/call", {{"name": "add", "arguments": {{"a": int(argv[0])}}}})
    if asked.get("run"):
        control("tools/result", {{"call": asked["call"], "result": 3}})
    control("state", {{"name": "plan", "value": [1]}})
    control("span", {{"name": "think", "duration": 0.01}})
    control("outcome", {{"value": "done"}})
    bad = [control("state", {{}}, "x"), control("state", {{"nam": 1}}), control("nothing", {{}})]
    print(json.dumps([asked, *(each["error"]["code"] for each in bad)]))
    """)
    assert cli.record([*agent, "1"]).json[1:] == ["wrong_token", "bad_request", "not_found"]
    events = {line["kind"]: line for line in cli.lines("event")}
    assert (events["state"]["data"], events["outcome"]["data"]) == ([1], "done")
    assert events["span"]["name"] == "think"
    assert cli.replay([*agent, "1"]).json[0] == {"run": False, "result": 3}
    drifted = cli.replay([*agent, "2"])
    assert (drifted.kinds, drifted.json[0]["error"]["code"]) == (["changed"], "replay_mismatch")
    assert "tool `add`" in drifted.err


def test_harness_starts_and_finishes_cassettes_under_the_root(cli, upstream):
    (cli.folder / "tapes").mkdir()
    (cli.folder / "tapes" / "out").symlink_to(cli.folder)
    harness = script(f"""{CONTROL}
    def test(mode, *paths):
        control("cassettes/start", {{"path": "t.jsonl", "mode": mode}})
        for path in paths:
            call(path)
        print(control("cassettes/finish", {{}})["verdict"])
    test("once", "/a"), test("once", "/a"), test("replay", "/a", "/b")
    test("extend", "/a", "/b"), test("replay", "/a", "/b")
    for path in ("../x.jsonl", "out/x.jsonl", "/x.jsonl"):
        refused = control("cassettes/start", {{"path": path, "mode": "record"}})
        print("outside" in refused["message"])
    print(call("/stray")[:3])
    """)
    result = cli("serve", "control", "--root", "tapes", "--", *harness)
    verdicts = ["recorded", "match", "mismatch", "recorded", "match"]
    assert (result.code, result.out.split()) == (1, [*verdicts, "True", "True", "True", "400"])
    assert [seen.target for seen in upstream.seen] == ["/a", "/b"]
    assert json.loads((cli.folder / "tapes" / "t.jsonl").read_text().splitlines()[0])["wiretape"]
