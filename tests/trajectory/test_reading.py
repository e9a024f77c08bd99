"""Runs that are easy to misread: siblings, early endings, parallel conversations, odd names."""

import json
from dataclasses import replace

import pytest

from harness.build import cassette, request, response
from harness.models import sse
from wiretape.cli.views.state import snapshot_lines
from wiretape.cli.views.tree import tree_lines
from wiretape.reports.terminal import layout
from wiretape.settings.model import Settings
from wiretape.traffic.wire import jsontree
from wiretape.trajectory.blame.trail import blame
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.contracts.checking import Contract, check
from wiretape.trajectory.diff.comparing import diff
from wiretape.trajectory.state import snapshot
from wiretape.trajectory.tree import build_tree

API = "https://models.example/v1/"


def user(text):
    return {"role": "user", "content": text}


def asks(city):
    function = {"name": "find", "arguments": json.dumps({"city": city})}
    return {"role": "assistant", "tool_calls": [{"id": city, "function": function}]}


def told(city, text):
    return {"role": "tool", "tool_call_id": city, "content": text}


def turn(role, *messages, finish="stop"):
    *sent, reply = messages
    sent = [{"role": "system", "content": f"You are {role}."}, *sent]
    reply = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
    answer = {"choices": [{"message": reply, "finish_reason": finish}]}
    return request({"model": "m", "messages": sent}, API + "chat/completions"), response(answer)


def read(*pairs, **changed):
    recorded = cassette(*pairs)
    exchanges = (*recorded.exchanges[:-1], replace(recorded.exchanges[-1], **changed))
    return build_trajectory(replace(recorded, exchanges=exchanges), Settings(), priced=False)


def shown(run):
    return "\n".join(tree_lines(run, build_tree(run), "run"))


def trail(run, text):
    found = blame(run, text)
    return [(seen.agent, seen.source) for seen in (found.origin, *found.hops)]


def test_a_reply_passed_between_siblings_is_its_authors():
    run = read(
        turn("the researcher", user("Find Jeju"), "Jinan is nice"),
        turn("the writer", user("Write: Jinan is nice SKU7"), "Go to Jinan"),
        turn("the editor", user("Edit: Go to Jinan"), "Done"),
    )
    assert trail(run, "Jinan")[2:] == [("writer", "model"), ("writer", "application")]
    assert trail(run, "SKU7") == [("writer", "application")]


def test_an_unrelated_first_agent_takes_no_credit():
    run = read(turn("the classifier", user("hi"), "trip"), turn("the writer", user("A trip"), "ok"))
    assert trail(run, "A trip") == [("writer", "user")]


@pytest.mark.parametrize("lead", ["planner", "concierge"])
def test_a_lead_whose_plain_code_slips_is_named(lead):
    run = read(
        turn(f"the {lead}", user("Go to Jeju."), "Flight, then hotel."),
        turn("the flight agent", user("Fly to Jeju."), "KE1201"),
        turn("the hotel agent", user("After KE1201, stay in Jinan."), "Booked."),
    )
    assert trail(run, "Jinan") == [(lead, "application")]


def test_a_token_limit_is_marked_and_is_a_difference():
    whole, cut = (read(turn("a bot", user("x"), "abc", finish=f)) for f in ("stop", "length"))
    [change] = diff(whole, cut, Settings()).changes
    assert [(d.recorded, d.actual) for d in change.reply] == [("stop", "length")]
    assert "[token limit]" in shown(cut)
    assert "[token limit]" not in shown(whole)


@pytest.mark.parametrize(
    ("path", "piece", "end", "finish"),
    [
        ("chat/completions", {"choices": [{"delta": {"content": "a"}}]}, None, "stop"),
        ("chat/completions", {"id": "c"}, {"choices": [{"finish_reason": "stop"}]}, "stop"),
        ("messages", {"type": "ping"}, {"delta": {"stop_reason": "max_tokens"}}, "length"),
        ("responses", {"response": {"id": "r"}}, {"type": "response.completed"}, "stop"),
        ("m:generateContent", {}, {"candidates": [{"finishReason": "MAX_TOKENS"}]}, "length"),
        ("api/chat", {"response": "a", "done": False}, {"done": True}, "stop"),
    ],
)
def test_a_stream_needs_a_reason_or_an_end_mark(path, piece, end, finish):
    asked = request({"model": "m", "messages": [user("x")]}, API + path)
    cut = read((asked, response(sse(piece))))
    results = check(cut, Contract(no_errors=True, forbid_tools=["rm"]))
    assert [result.status for result in results] == ["unknown", "unknown"]
    last = sse(end) if end else "data: [DONE]\n\n"
    left = read((asked, response(sse(piece) + last)), ending="open")
    assert left.calls[0].finish == finish
    assert [result.status for result in check(left, Contract(no_errors=True))] == ["pass"]


def test_parallel_conversations_keep_their_own_tool_calls():
    run = read(
        *(turn("the worker", user(city), asks(city)) for city in "AB"),
        *(turn("the worker", user(c), asks(c), told(c, c.lower()), "ok") for c in "AB"),
    )
    states = snapshot(run, run.calls[3]).agents
    assert [(s.messages[0].text, [t.result for t in s.tool_calls]) for s in states] == [
        ("A", ["a"]),
        ("B", ["b"]),
    ]
    assert [state.totals.model_calls for state in states] == [2, 2]
    assert [state.step for state in snapshot(run, run.calls[1]).agents] == [1, 2]


def test_a_result_named_by_an_id_finds_its_call():
    url = API + "models/m:generateContent"
    opening = {"role": "user", "parts": [{"text": "Go"}]}
    called = {"role": "model", "parts": [{"functionCall": {"name": "ls", "args": {}}}]}
    result = {"parts": [{"functionResponse": {"name": "call_1", "response": {"n": 1}}}]}
    run = read(
        (request({"contents": [opening]}, url), response({"candidates": [{"content": called}]})),
        (request({"contents": [opening, called, result]}, url), response({})),
    )
    assert [(use.name, use.result) for use in run.tools] == [("ls", '{"n":1}')]


def test_a_call_with_no_response_is_pending():
    opening = turn("a bot", user("x"), asks("A"))
    run = read(opening, (request(), response()), response=None, ending="open")
    assert [tool.answered for tool in snapshot(run, run.calls[1]).agents[0].tool_calls] == [False]


def test_a_changed_label_is_a_difference():
    a, b = (read(turn("a bot", user("x"), "ok"), agent=name) for name in ("z", "zz"))
    [change] = diff(a, b, Settings()).changes
    assert [(d.recorded, d.actual) for d in change.request] == [("z", "zz")]


def test_only_what_must_be_escaped_is():
    assert jsontree.dumps({"済": "南\ud83d"}).decode() == '{"済":"南\\ud83d"}'
    opening = "a bot", user("x"), asks("A")
    run = read(turn(*opening), turn(*opening, told("A", json.dumps(["서울", "\\uc11c"])), "ok"))
    for text in (
        shown(run),
        "\n".join(snapshot_lines(snapshot(run, run.calls[1]), 2, only_changes=False)),
    ):
        assert '["서울", "\\\\uc11c"]' in text


@pytest.mark.parametrize(
    ("role", "name"),
    [
        ("not allowed to lie", "agent"),
        ("NOT allowed to lie", "agent"),
        ("given a text. You are the grader", "grader"),
        ("responsible for billing", "agent"),
        ("Ada, and you are a tutor", "Ada"),
        ("flight_agent", "flight_agent"),
    ],
)
def test_an_instruction_is_no_name(role, name):
    assert read(turn(role, user("x"), "ok")).agents == [name]


def test_joined_emoji_and_wide_letters_take_the_columns_that_a_terminal_gives_them():
    family, heart = "\U0001f468\u200d\U0001f469\u200d\U0001f467", "\u2764\ufe0f"
    assert [layout.width(text) for text in (family, heart, "日本", "e\u0301")] == [2, 2, 4, 1]
    assert layout.fit(family * 9, 6) == family * 2 + "…"
    assert layout.table([["name", "n"], [heart, "10"]], figures=True)[1] == f"{heart}    10"
