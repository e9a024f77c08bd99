"""Where a value came from, on cassettes built in memory."""

import json
import unicodedata
from dataclasses import replace

import pytest
from click.testing import CliRunner

from harness.build import cassette, request, response
from harness.models import sse
from wiretape.cli.main import main
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.files import FileChange, files_event
from wiretape.traffic.cassette.local import tool_url
from wiretape.traffic.cassette.model import Event
from wiretape.traffic.cassette.writer import CassetteWriter
from wiretape.trajectory.blame.trail import blame
from wiretape.trajectory.build import build_trajectory

CHAT = "https://api.openai.com/v1/chat/completions"


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]}


def result(text):
    return {"role": "tool", "tool_call_id": "c1", "content": text}


def prompt(*messages, system="You are the planner."):
    return request(
        {"model": "m", "messages": [{"role": "system", "content": system}, *messages]}, CHAT
    )


def turn(*messages, **how):
    """The last message is the reply."""
    return prompt(*messages[:-1], **how), response({"choices": [{"message": messages[-1]}]})


def tool_run(told, *between):
    opening = user("Go."), asks("lookup", code="X1")
    return cassette(turn(*opening), *between, turn(*opening, result(told), says("Done.")))


def sightings(recorded, text):
    found = blame(build_trajectory(recorded, Settings(), priced=False), text)
    return [found.origin, *found.hops] if found.origin else []


def trail(recorded, text):
    return [(seen.step, seen.source) for seen in sightings(recorded, text)]


@pytest.fixture
def command(tmp_path):
    def run(recorded, *arguments, **how):
        with CassetteWriter(tmp_path / "run.jsonl", overwrite=True) as writer:
            writer.finish(recorded)
        return CliRunner().invoke(main, ["blame", str(writer.path), *arguments], **how)

    return run


def test_resent_history_and_system_prompt_are_no_hops():
    history = user("To Jeju."), says("When?"), user("In May."), says("Fine.")
    recorded = cassette(turn(*history[:2]), turn(*history))
    assert trail(recorded, "jeju") == [(1, "user")]
    assert trail(recorded, "planner") == [(1, "application")]
    assert trail(recorded, "in may") == [(2, "user")]


def test_a_retry_is_no_hop():
    refused = prompt(user("To Jeju.")), response({"error": "busy"}, 429)
    assert trail(cassette(refused, turn(user("To Jeju."), says("Fine."))), "Jeju") == [(1, "user")]


def test_a_reply_that_no_model_gave_is_the_applications():
    recorded = cassette(turn(user("Go."), says("To Jinan?"), user("Yes."), says("Fine.")))
    assert trail(recorded, "Jinan") == [(1, "application")]


@pytest.mark.parametrize(
    ("told", "wanted", "shown"),
    [
        (json.dumps({"city": "제주"}), "제주", "제주"),
        (json.dumps({"body": json.dumps({"city": 'a "济南" 🛫'})}), '"济南" 🛫', '"济南" 🛫'),
        ("Saw " + json.dumps({"path": "a\\b"}), "a\\b", "a\\b"),
        ("/find?q=%EC%A0%9C%EC%A3%BC", "제주", "제주"),
        ("Große Straße 1", "STRASSE", "Straße"),
        ("в МОСКВЕ", "москве", "МОСКВЕ"),
        ("to İzmir now", "izmir", "İzmir"),
        (
            unicodedata.normalize("NFD", "서울 제주 부산"),
            "제주",
            unicodedata.normalize("NFD", "제주"),
        ),
        ('open "C:\\new"', "c:\\new", "C:\\new"),
        ("up 100%25", "100%25", "100%25"),
    ],
)
def test_text_is_found_however_it_was_spelled(told, wanted, shown):
    [seen] = sightings(tool_run(told), wanted)
    assert (seen.step, seen.source, seen.snippet.match) == (2, "tool", shown)


def test_text_split_over_deltas_is_found_once():
    stream = "".join(sse({"choices": [{"delta": {"content": piece}}]}) for piece in "济南市")
    assert trail(cassette((prompt(user("Go.")), response(stream))), "济南") == [(1, "model")]
    assert trail(cassette((request(), response(stream))), "济南") == [(1, "tool")]


def test_a_value_that_the_tools_own_response_lacks_is_the_applications():
    lookup = request(url="https://tools.example/?q=New+York"), response({"city": "Jeju"})
    assert trail(tool_run("Jeju", lookup), "Jeju") == [(2, "tool"), (3, "tool")]
    assert trail(tool_run("Jinan", lookup), "Jinan") == [(3, "application")]
    assert trail(tool_run("Jeju", lookup), "new york") == [(2, "application")]


def test_a_value_that_the_sub_agent_never_said_is_the_applications():
    flight = turn(user("Find one."), says("Jeju"), system="You are the flight agent.")
    [seen] = sightings(tool_run("Jinan", flight), "Jinan")
    assert (seen.step, seen.agent, seen.source) == (3, "planner", "application")


def test_a_hand_over_without_tools_is_the_first_agents():
    recorded = cassette(
        turn(user("To Jeju."), says("Flight, then hotel.")),
        turn(user("Fly to Jeju."), says("KE1201"), system="You are the flight agent."),
        turn(user("Stay in Jinan."), says("Booked."), system="You are the hotel agent."),
    )
    [seen] = sightings(recorded, "Jinan")
    assert (seen.step, seen.agent, seen.source) == (3, "planner", "application")


def test_local_tools_and_events():
    local = request({"code": "CJU"}, tool_url("city"), "CALL"), response('"Jinan"')
    events = (
        Event("span", 0.0, "boot", data={"duration": 1, "attributes": {"region": "Asia"}}),
        Event("state", 0.7, "trip", data={"city": "Jinan", "seat": "12A"}),
        Event("outcome", 0.9, "stdout", data="Paid 84"),
    )
    recorded = replace(cassette(local), events=events)
    assert trail(recorded, "CJU") == [(1, "application")]
    assert trail(recorded, "Jinan") == [(1, "tool"), (1, "application")]
    assert trail(recorded, "Asia") == [(None, "application")]
    assert [seen.where for seen in sightings(recorded, "12a")] == ["state `trip`"]
    assert [seen.where for seen in sightings(recorded, "paid")] == ["outcome"]


def test_mcp_results_and_resources_are_the_tools():
    def rpc(method, params, answer):
        asked = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        answered = response({"jsonrpc": "2.0", "id": 1, "result": answer})
        return request(asked, "https://tools.example/mcp"), answered

    recorded = cassette(
        rpc("resources/read", {"uri": "file:///a"}, {"contents": [{"text": "Jinan"}]}),
        rpc("tools/call", {"name": "f"}, {"content": [{"type": "text", "text": "Jinan"}]}),
    )
    assert trail(recorded, "Jinan") == [(1, "tool"), (2, "tool")]


def test_time_decides_between_overlapping_calls():
    slow, quick = (request("a"), response("Jinan")), (request("b"), response("Jinan"))
    recorded = cassette(slow, quick, spans=[(0, 5), (1, 2)])
    assert trail(recorded, "Jinan") == [(2, "tool"), (1, "tool")]
    assert trail(cassette(slow, quick, spans=[(None, None)] * 2), "Jinan")[0] == (1, "tool")


def test_headers_and_citations_count_but_part_of_an_id_does_not():
    cited = {"id": "a42b", "citations": ["Jinan"], "choices": [{"message": says("See [1].")}]}
    created = request(), response(location="/bookings/42")
    recorded = cassette((prompt(user("Go.")), response(cited)), created)
    assert trail(recorded, "Jinan") == [(1, "model")]
    assert trail(recorded, "42") == [(2, "tool")]


def test_text_that_is_nowhere_is_a_finding(command):
    shown, data = command(cassette(), "Oslo"), command(tool_run("Jeju"), "Oslo", "--json")
    assert (shown.exit_code, shown.stdout) == (1, '"Oslo" appears nowhere in this run.\n')
    assert data.exit_code == 1
    assert json.loads(data.stdout) == {"text": "Oslo", "origin": None, "hops": []}


@pytest.mark.parametrize("text", ["", "  "])
def test_empty_text_is_refused(command, text):
    refused = command(tool_run("Jeju"), text)
    assert refused.exit_code == 2
    assert "empty" in refused.stderr


def test_output_is_text_within_80_columns(command):
    recorded = tool_run("济" * 90 + "\x1b[2J[/tool]\nJinan" + "南" * 90)
    shown = command(recorded, "jinan", color=True, env={"NO_COLOR": "1"}).stdout
    assert "\\u001b[2J[/tool] Jinan" in shown
    assert "\x1b" not in shown
    assert (
        max(len(line.encode("gb2312", "replace")) - line.count("…") for line in shown.splitlines())
        <= 80
    )


def asked_by(command, recorded, text):
    askers = json.loads(command(recorded, text, "--json").stdout)["origin"]["asked_by"]
    return [
        (asker["step"], asker["source"], {a["name"]: a["chosen_by"] for a in asker["arguments"]})
        for asker in askers
    ]


def test_a_tools_answer_is_followed_to_who_chose_each_argument(command):
    opening = user("Is A17 true to size?"), asks("lookup", order="A17", archive=True)
    recorded = cassette(turn(*opening), turn(*opening, result("Not found"), says("Sorry.")))
    assert asked_by(command, recorded, "not found") == [
        (1, "model", {"order": "user", "archive": "model"})
    ]
    assert "archive = true  chosen here by the model" in command(recorded, "not found").stdout
    assert asked_by(command, recorded, "Sorry") == []


def test_an_argument_from_an_earlier_answer_is_followed_on(command):
    first = user("Go to Jeju."), asks("code", city="Jeju", fuzzy=True)
    second = *first, result("TNA"), asks("book", airport="TNA")
    recorded = cassette(turn(*first), turn(*second), turn(*second, result("Jinan"), says("Done.")))
    assert asked_by(command, recorded, "Jinan") == [
        (2, "model", {"airport": "tool"}),
        (1, "model", {"city": "user", "fuzzy": "model"}),
    ]


def test_an_argument_that_the_tools_code_changed_is_the_applications(command):
    lookup = request(url="https://tools.example/?q=X12", method="GET"), response("Jinan")
    assert asked_by(command, tool_run("Jinan", lookup), "Jinan") == [
        (2, "application", {"q": "application"}),
        (1, "model", {"code": "model"}),
    ]


def test_a_value_in_a_changed_file_is_shown_with_that_file_alone():
    changes = [FileChange("calc.py", "changed", "+a + b\n"), FileChange("notes", "added", "+hi\n")]
    run = replace(cassette(turn(user("Go"), says("Done"))), events=(files_event(changes),))
    origin = blame(build_trajectory(run, Settings()), "a + b").as_json()["origin"]
    assert (origin["where"], origin["excerpt"]) == ("files", "calc.py\n+a + b\n")
