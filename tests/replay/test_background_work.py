"""Subagents and background jobs: their IDs, their notices and their order."""

import pytest

from harness.build import cassette, kinds, replay, request
from harness.trace import asks, says, told, turn, user
from wiretape.replay.replayer import Replayer
from wiretape.settings.model import Settings

CLAUDE = "https://api.anthropic.com/v1/messages"
MARK = {"cache_control": {"type": "ephemeral"}}


@pytest.mark.parametrize(
    ("result", "use", "old", "new"),
    [
        ("agentId: {} (internal ID)", "to: {}", "aeaef3f6fe8072ca3", "a30d66da8eb57799a"),
        ("Command running in background with ID: {}.", "cat x/{}.output", "b8l2cbc3r", "bbpqsmzry"),
        ("Process running with session ID {}", '"session_id": {}', "4982", "731"),
        ("Command moved to background (PID: {}).", '"pid": {}', "9732", "10077"),
    ],
)
def test_id_that_a_result_hands_out_follows_through_replies_and_calls(result, use, old, new):
    def turns(handed_out, used):
        first = [user("Go."), asks(start={}), told("start", result.format(handed_out))]
        second = [*first, says(use.format(used)), user("And?")]
        return turn("s", first, says(use.format(used))), turn("s", second, says("Done."))

    run = cassette(*turns(old, old))
    report = replay(run, *(asked for asked, _ in turns(new, new)))
    assert report["verdict"] == "match"
    assert new in report["replies"][0] and old not in report["replies"][0]
    assert kinds(replay(run, *(asked for asked, _ in turns(new, "1" + new)))) == [("changed", 2)]


def test_two_jobs_cannot_share_one_live_id():
    def started(*ids):
        text = "Process running with session ID {}"
        results = [told(name, text.format(each)) for name, each in zip("ab", ids, strict=True)]
        return turn("s", [user("Go."), asks(a={}, b={}), *results], says("Done."))

    run = cassette(started(11, 12))
    assert replay(run, started(21, 22)[0])["verdict"] == "match"
    assert kinds(replay(run, started(21, 21)[0])) == [("changed", 1)]


def session(notice_at, status="completed (exit code 0)", took=5):
    """Four turns of Claude Code, which marks whatever it sends last."""
    notice = (
        "<tools-used>Grep</tools-used>\n"
        "[SYSTEM NOTIFICATION]\n<task-notification>\n<task-id>b8l2cbc3r</task-id>\n"
        f"<summary>{status}</summary><usage><tool_uses>2</tool_uses><duration_ms>{took}</duration_ms>"
        "</usage>\n</task-notification>"
    )
    messages, requests = [user("Go.")], []
    for n in range(4):
        text = "Command running in background with ID: b8l2cbc3r." if n == 0 else "fine"
        call = {"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {}}
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": text}
        messages += [says([call]), user([result])]
        last = user([result | MARK])
        if n == notice_at:
            messages.append({"role": "system", "content": notice})
            last = {"role": "system", "content": [{"type": "text", "text": notice, **MARK}]}
        body = {"model": "m", "max_tokens": 9, "messages": [*messages[:-1], last]}
        requests.append(request(body, CLAUDE))
    return requests


@pytest.mark.parametrize("turn_now", [0, 1, 2, 3])
def test_notice_may_come_in_another_turn(turn_now):
    report = replay(cassette(*session(2)), *session(turn_now, took=80))
    assert report["verdict"] == "match"
    assert ("client" in {each["reason"] for each in report["tolerated"]}) == (turn_now != 2)


def test_notice_has_to_come_and_to_say_the_same():
    run = cassette(*session(2))
    never = replay(run, *session(None))["findings"]
    assert [(each["step"], each["differences"][0]["change"]) for each in never] == [(3, "removed")]
    failed = replay(run, *session(1, "failed (exit code 1)"))["findings"][0]
    assert (failed["step"], "exit code 1" in failed["differences"][0]["actual"]) == (2, True)
    assert replay(cassette(*session(None)), *session(2))["verdict"] == "mismatch"
    assert replay(run, *session(1), exact=True)["verdict"] == "mismatch"


def test_answers_keep_their_pace_only_until_the_notice():
    replayer = Replayer(cassette(*session(2)), Settings(), {})
    assert [replayer.keeps_pace(replayer.claim(each)) for each in session(2)] == [1, 1, 0, 0]


def test_cache_mark_moves_with_parallel_results_and_not_by_itself():
    def sent(order, marked):
        calls = [{"type": "tool_use", "id": name, "name": "Bash", "input": {}} for name in "ab"]
        results = [
            {"type": "tool_result", "tool_use_id": name, **(MARK if name == marked else {})}
            for name in order
        ]
        return request({"max_tokens": 9, "messages": [says(calls), user(results)]}, CLAUDE)

    run = cassette(sent("ab", "b"))
    assert replay(run, sent("ba", "a"))["verdict"] == "match"
    assert kinds(replay(run, sent("ab", "a"))) == [("changed", 1)]


def test_subagents_started_at_once_have_no_order_but_other_conversations_do():
    tasks = ["Find the callers.", "Read the history."]
    first, second = (turn("helper", [user(task)], says("Found.")) for task in tasks)

    def swapped(reply):
        lead = turn("lead", [user("Mend it.")], reply)
        return replay(cassette(lead, first, second), lead[0], second[0], first[0])

    at_once = asks(agent_a={"prompt": tasks[0]}, agent_b={"prompt": tasks[1]})
    assert swapped(at_once)["verdict"] == "match"
    assert kinds(swapped(asks(agent_a={"prompt": tasks[0]}))) == [("out_of_order", 3)]
    assert kinds(swapped(says("Done."))) == [("out_of_order", 3)]
