"""With `keep_going`, a changed request is answered, and one failed run lists every difference."""

import json

import pytest

from harness import secrets
from harness.build import URL, cassette, kinds, replay, request, response
from harness.tool_loop import saved
from harness.trace import asks, says, told, turn, user
from wiretape.replay.replayer import Replayer
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.reader import read_cassette


def session(*results, system="Be brief.", task="Go.", tool="read"):
    """A conversation with one tool call for each result."""
    messages, turns = [user(task)], []
    for n, result in enumerate(results):
        call = asks(**{f"{tool}{n}": {}})
        turns.append(turn(system, messages, call))
        messages = [*messages, call, told(f"{tool}{n}", result)]
    return [*turns, turn(system, messages, says("Done."))]


def going(recorded, live, **settings):
    asked = [each[0] if isinstance(each, tuple) else each for each in live]
    return replay(recorded, *asked, keep_going=True, **settings)


def search(word, **more):
    return request({"q": word, **more})


@pytest.mark.parametrize("shares_messages", [False, True])
def test_each_difference_is_told_once_at_its_first_step(shares_messages, tmp_path):
    run = cassette(*session("ok", "ok", "ok", "ok"))
    if shares_messages:
        run = read_cassette(saved(tmp_path / "run.jsonl", run))
    report = going(run, session("ok", "lost", "ok", "lost", system="Be kind."))
    assert (report["verdict"], report["answers"]) == ("mismatch", [1, 2, 3, 4, 5])
    assert kinds(report) == [("changed", 1), ("changed", 3), ("changed", 5)]
    told_of = [d["summary"] for each in report["findings"] for d in each["differences"]]
    assert told_of == [
        "the system prompt changed",
        "the result of tool `read1` changed",
        "the result of tool `read3` changed",
    ]
    assert not any(each["follows"] for each in report["findings"])
    assert going(run, session("ok", "ok", "ok", "ok"))["verdict"] == "match"


def test_any_number_of_differences_is_listed_and_described():
    report = going(cassette(*session(*["ok"] * 15)), session(*["lost"] * 15))
    assert kinds(report) == [("changed", step) for step in range(2, 17)]
    assert report["findings"][-1]["differences"][0]["call"] == "read14: {}"


def test_changed_request_still_binds_a_live_id():
    def turns(job, system):
        first = [
            user("Go."),
            asks(start={}),
            told("start", f"Process running with session ID {job}"),
        ]
        reply = says(f'"session_id": {job}')
        return turn(system, first, reply), turn(system, [*first, reply, user("And?")], says("."))

    report = going(cassette(*turns(4982, "Be brief.")), turns(731, "Be kind."))
    assert (kinds(report), "731" in report["replies"][0]) == ([("changed", 1)], True)


def rpc(name):
    call = {"name": name, "arguments": {}}
    return request({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})


OTHER = request(url="https://other.example/first")


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        ([search("a")], [request({"q": "a"}, URL.replace("run", "delete"))]),
        ([search("a")], [request({"q": "a"}, method="PUT")]),
        ([request({}, x_amz_target="Get")], [request({}, x_amz_target="Delete")]),
        ([rpc("read")], [rpc("delete")]),
        ([OTHER, search("a")], [search("b")]),
        ([search("a"), OTHER], [OTHER, search("b")]),
        ([search("a"), search("b")], [search("a"), search("a")]),
        (session("ok", "ok"), [session("ok")[0], session("ok", "no")[2]]),
        (session("ok"), [session("ok")[0], session("ok", tool="write")[1]]),
        (session(), session(system="Write a title.", task="Name this chat.")),
        (
            [turn("s", [user("Go."), says("Yes."), user("And?")], says("."))],
            [turn("s", [user("Go."), says("No."), user("And?")], says("."))],
        ),
    ],
)
def test_request_that_is_not_plainly_the_step_is_refused(recorded, live):
    report = going(cassette(*recorded), live)
    assert (report["answers"][-1], report["verdict"]) == (None, "mismatch")
    assert any("later differences may be missing" in note for note in report["notes"])


def test_of_calls_made_at_once_one_has_to_be_the_nearest():
    run = cassette(search("a", page=1), search("b", page=2), spans=[(0, 1), (0.1, 1.1)])
    assert going(run, [search("c", page=2), search("a", page=1)])["answers"] == [2, 1]
    assert going(run, [search("c", page=3)])["answers"] == [None]


def test_conversations_side_by_side_keep_their_own_steps():
    def both(system):
        pairs = zip(*(session("ok", system=system, task=task) for task in "AB"), strict=True)
        return [each for pair in pairs for each in pair]

    run = cassette(*both("Be brief."), spans=[(0, 1), (0.1, 1.1), (1, 2), (1.2, 2.2)])
    a1, b1, a2, b2 = both("Be kind.")
    report = going(run, [b1, a1, b2, a2])
    assert (report["answers"], kinds(report)) == ([2, 1, 4, 3], [("changed", 2)])


def test_subagent_that_comes_early_does_not_leave_its_lead_behind():
    task = "Find out who calls the helper."
    start = asks(agent={"prompt": task})

    def lead(result):
        messages = [user("Go."), start, told("agent", result)]
        return turn("s", [user("Go.")], start), turn("s", messages, says("Done."))

    helper = turn("s", [user(task)], says("Nobody."))
    first, changed = lead("Launched.")
    report = going(cassette(*lead("Started."), helper), [first, helper, changed])
    assert (report["answers"], kinds(report)) == ([1, 3, 2], [("changed", 2)])


def test_later_refusal_or_missing_call_is_a_finding_of_its_own():
    run = cassette(*session("ok", "ok"))
    live = session("ok", "ok", system="Be kind.")
    short = going(run, live[:2])["findings"]
    assert [(each["kind"], each["follows"]) for each in short] == [("changed", 0), ("missing", 0)]
    last = session("ok", "ok", system="Be kind.", tool="write")[1]
    refused = going(run, [live[0], last])["findings"][1]
    assert "$.messages[0].content" not in [each["path"] for each in refused["differences"]]


def test_finding_stays_if_its_client_leaves_and_answers_are_still_held():
    replayer = Replayer(cassette(search("a")), Settings(keep_going=True, allow_unused=True), {})
    replayer.withdraw(replayer.claim(search("b")))
    assert not replayer.has_left_the_recording
    replayer.serve(replayer.claim(search("a")))
    assert replayer.verdict().name == "mismatch"


def test_secret_that_is_learned_later_is_masked_in_an_earlier_finding():
    word = secrets.token()
    run = cassette(search("a"), (request({}, f"{URL}/next"), response()))
    live = [search(f"see {word}"), request({}, f"{URL}/next", authorization=f"Bearer {word}")]
    findings = going(run, live)["findings"]
    assert findings and word not in json.dumps(findings)
