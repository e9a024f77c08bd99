import json
import subprocess
import sys
from dataclasses import replace

import pytest

from harness.build import cassette, request, response
from harness.tool_loop import later, saved, tool_loop, wiretape
from wiretape.settings.model import Settings
from wiretape.settings.rules import Rule
from wiretape.traffic.cassette.model import Closing, Document, Event
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.diff.comparing import diff
from wiretape.trajectory.diff.meaning import changes_in_step

TURNS = [(name, {"city": "Jeju", "n": n}, f"{name} ok") for n, name in enumerate("abcd")]
U1, U2 = "3f2b8c1e-5d4a-4c6b-9e7f-0a1b2c3d4e5f", "9a8b7c6d-1e2f-4a3b-8c4d-5e6f7a8b9c0d"


def compared(a, b, **settings):
    settings = Settings(**settings)
    runs = (build_trajectory(run, settings, priced=False) for run in (a, b))
    return diff(*runs, settings).as_json()


def changes(a, b, **settings):
    return [
        (c["kind"], c["a"], c["b"], *(d["path"] for d in c["request"] + c["reply"]))
        for c in compared(a, b, **settings)["changes"]
    ]


def get(name, body=b"{}", status=200):
    return request(url=f"https://tools.example/{name}", method="GET"), response(body, status)


def test_provider_ids_the_clock_and_invented_uuids_are_no_difference():
    a = tool_loop(*TURNS, system=f"Run {U1}. Today is 2026-03-10.")
    b = tool_loop(*TURNS, system=f"Run {U2}. Today is 2026-03-13.", tag="b", days=3)
    assert compared(a, replace(b, closing=Closing(0, 99.0)))["verdict"] == "same"
    assert changes(a, b, exact=True) == [("changed", 1, 1, "$.messages[0].content")]


@pytest.mark.parametrize("at", range(5))
def test_one_inserted_turn_is_one_difference(at):
    a = tool_loop(*TURNS)
    b = tool_loop(*TURNS[:at], ("extra", {}, "more"), *TURNS[at:], tag="b")
    assert changes(a, b) == [("added", None, at + 1)]
    assert changes(b, a) == [("removed", at + 1, None)]


def test_a_change_is_reported_where_it_first_shows():
    a = tool_loop(*TURNS)
    slip = tool_loop(TURNS[0], ("b", {"city": "Jinan", "n": 1}, "b ok"), *TURNS[2:], tag="b")
    assert changes(a, slip) == [("changed", 2, 2, "reply.tool_calls[0].arguments.city")]
    result = tool_loop(TURNS[0], (*TURNS[1][:2], "sold out"), *TURNS[2:], tag="b")
    assert changes(a, result) == [("changed", 3, 3, "$.messages[5].content")]
    assert changes(a, tool_loop(*TURNS, model="o3")) == [("changed", 1, 1, "$.model")]


def test_history_that_is_edited_later_is_a_difference():
    a = tool_loop(*TURNS)
    last = a.exchanges[-1]
    body = json.loads(last.request.content)
    body["messages"][3]["content"] = "forged"
    edited = replace(last, request=replace(last.request, body=Document(body)))
    b = replace(a, exchanges=(*a.exchanges[:-1], edited))
    assert changes(a, b) == [("changed", 5, 5, "$.messages[3].content")]


def test_a_rule_names_a_place_in_the_whole_request():
    a, b = tool_loop(*TURNS), tool_loop(TURNS[0], (*TURNS[1][:2], "sold out"), *TURNS[2:])
    assert changes(a, b, ignore=(Rule(field="$.messages[5]"),)) == []
    assert len(changes(a, b, ignore=(Rule(field="$.messages[1]"),))) == 1


def test_only_calls_that_overlapped_may_change_places():
    calls, together = [get("x"), get("y"), get("z")], [(0, 2), (0.1, 2), (3, 4)]
    swapped = [calls[1], calls[0], calls[2]]
    assert changes(cassette(*calls, spans=together), cassette(*swapped, spans=together)) == []
    assert [c[0] for c in changes(cassette(*calls), cassette(*swapped))] == ["moved"]


def test_a_servers_fresh_values_are_followed_into_later_requests():
    def run(made, used, day):
        booking = get("book", {"id": made, "at": f"2026-03-{10 + day}T12:00:00Z"})
        return later(cassette(booking, get(f"bookings/{used}")), day)

    assert changes(run(U1, U1, 0), run(U2, U2, 2)) == []
    assert changes(run(U1, U1, 0), run(U2, "7", 2)) == [("changed", 2, 2, "url.path")]


def test_a_new_error_is_a_change():
    found = changes(cassette(get("x")), cassette(get("x", status=500)))
    assert found == [("changed", 1, 1, "status", "error")]


def test_state_outcome_and_exit_code_are_compared():
    def run(city, code):
        events = (
            Event("state", 1, "city", data=city),
            Event("span", 1, "plan", data={"duration": code, "attributes": {}}),
            Event("outcome", 2, "reported", data={"to": city}),
        )
        return replace(cassette(get("x")), events=events, closing=Closing(code, 2.0))

    found = compared(run("Jeju", 0), run("Jinan", 3))
    assert [d["path"] for d in found["run"]] == ["state.city[0]", "outcome.to", "exit_code"]
    assert found["verdict"] == "different"


def test_a_partial_cassette_is_never_the_same():
    run = tool_loop(*TURNS)
    found = compared(run, replace(run, closing=None))
    assert (found["verdict"], found["partial"]) == ("unknown", ["b"])


def test_the_command_prints_text_at_80_columns_without_mitmproxy(tmp_path):
    a = saved(tmp_path / "a.jsonl", tool_loop(*TURNS))
    saved(tmp_path / "b.jsonl", tool_loop((*TURNS[0][:2], "\x1b[2J[/tool] " * 30), *TURNS[1:]))
    words = [sys.executable, "-X", "importtime", "-m", "wiretape.cli", "diff", a.name, "b.jsonl"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "First divergence: step 2" in done.stdout
    assert "[/tool]" in done.stdout and "\x1b" not in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert "orjson" in done.stderr and "mitmproxy" not in done.stderr
    assert wiretape("diff", a, a).exit_code == 0


def test_the_first_divergence_in_behaviour_looks_past_wording(tmp_path):
    a = tool_loop(*TURNS)
    archived = ("b", {**TURNS[1][1], "archive": True}, "gone")
    b = tool_loop(TURNS[0], archived, *TURNS[2:], system="You plan.")
    found = compared(a, b)
    assert (found["first_divergence"]["b"], found["first_behaviour_divergence"]["b"]) == (1, 2)
    shown = wiretape("diff", saved(tmp_path / "a.jsonl", a), saved(tmp_path / "b.jsonl", b)).stdout
    assert "in behaviour: step 2\n  the argument `archive` of `b` was added\n" in shown

    reworded = tool_loop(*TURNS, system="You plan.")
    assert compared(a, reworded)["first_behaviour_divergence"] is None
    failed = compared(a, replace(reworded, closing=Closing(1, 1.0)))["first_behaviour_divergence"]
    assert (failed["b"], failed["changes"][0]["kind"]) == (None, "outcome")


def test_a_repeated_call_pairs_with_the_twin_in_its_own_place():
    a = tool_loop(TURNS[0], TURNS[0])
    b = tool_loop(("refund", *TURNS[0][1:]), TURNS[0], system="You plan.")
    assert compared(a, b)["alignment"] == [[1, 1], [2, 2], [3, 3]]


@pytest.mark.parametrize(
    ("block", "summary", "is_behaviour"),
    [
        ({"type": "server_tool_use", "name": "web_search"}, "hosted tool's work was added", True),
        ({"type": "document"}, "`content[0].input` of a message was added", False),
    ],
)
def test_field_that_is_added_to_a_message_is_named(block, summary, is_behaviour):
    def sending(content):
        body = {"model": "m", "messages": [{"role": "assistant", "content": [content]}]}
        run = cassette(request(body, "https://api.anthropic.com/v1/messages"))
        return build_trajectory(run, Settings(), priced=False)

    [pair] = diff(sending(block), sending(block | {"input": {"query": "x"}}), Settings()).pairs
    [change] = changes_in_step(pair)
    assert (summary in change.summary, change.is_behaviour) == (True, is_behaviour)


def test_answer_that_the_provider_has_parsed_is_still_compared_as_the_reply():
    def answering(title):
        reply = {"choices": [{"message": {"role": "assistant", "content": {"title": title}}}]}
        asked = request({"messages": []}, "https://api.openai.com/v1/chat/completions")
        return cassette((asked, response(reply)))

    assert changes(answering("Apples"), answering("Pears")) == [
        ("changed", 1, 1, "reply.text.title")
    ]
