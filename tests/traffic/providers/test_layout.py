"""Only a provider's module knows its layout, and all of wiretape reads each API by it."""

import json

import pytest

from harness.build import cassette, replay, request, response
from harness.provider_samples import ARGUMENTS, CHAT, HOST, SAMPLES, SPEC
from wiretape.replay.reasons.conversation import is_in_result
from wiretape.replay.replayer import Replayer
from wiretape.replay.rewriting.accepting import Acceptor
from wiretape.reports.steps.lines import steps
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.model import Machine
from wiretape.traffic.providers import decode
from wiretape.traffic.providers.layout import Layout
from wiretape.traffic.providers.provider import Provider
from wiretape.traffic.providers.step import Message, Prompt, Reply, Tool, ToolCall, ToolResult
from wiretape.traffic.wire import walk
from wiretape.trajectory.blame.trail import find_text
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.diff.comparing import diff
from wiretape.trajectory.review.reviewing import review

NOISY = "3 passed in 0.52s"
OTHER_NOISE = "3 passed in 0.61s"


def read_oracle_turn(turn):
    if turn.get("shape") == "errand":
        call = ToolCall(turn["ticket"], turn["gadget"], turn["knobs"])
        return Message("assistant", tool_calls=(call,))
    if turn.get("shape") == "tidings":
        return Message("tool", tool_results=(ToolResult(turn["ticket"], None, turn["says"]),))
    return Message("user" if turn["voice"] == "pilgrim" else "assistant", turn["says"])


def read_oracle_prompt(asked, cache):
    body = asked.body
    tools = tuple(Tool(each["gadget"], each["blurb"]) for each in body["gadgets"])
    messages = cache.each(read_oracle_turn, body["scroll"])
    return Prompt(body["seer"], body["charter"], messages, tools)


ORACLE = Provider(
    "oracle",
    lambda asked: asked.path.endswith("/consult"),
    read_oracle_prompt,
    lambda events: Reply(message=Message("assistant", "On it")),
    Layout(
        top={
            "seer": "model",
            "charter": "system prompt",
            "scroll": "history",
            "gadgets": "tools",
            "heat": "sampling",
        },
        keys={
            "voice": "role",
            "shape": "type",
            "says": "content",
            "ticket": "call ID",
            "knobs": "arguments",
        },
        types={"errand": "tool call", "tidings": "tool result"},
        roles={"pilgrim": "user", "sibyl": "assistant"},
    ),
)
"""All that a new provider's file holds, for an API that shares no key with any other."""

CONSULTATION = {
    "seer": "m",
    "heat": 0.5,
    "charter": "Be brief.",
    "gadgets": [{"gadget": "weather", "blurb": "Today's weather"}],
    "scroll": [
        {"voice": "pilgrim", "says": "Weather?"},
        {"shape": "errand", "ticket": "c1", "gadget": "weather", "knobs": ARGUMENTS},
        {"shape": "tidings", "ticket": "c1", "says": "clear"},
    ],
}
COHERE_CALL = {"name": "weather", "parameters": ARGUMENTS}
COHERE_RESULTS = [{"call": {"name": "weather"}, "outputs": [{"sky": "clear"}]}]
COHERE = {
    "model": "m",
    "preamble": "Be brief.",
    "tools": [SPEC],
    "chat_history": [
        {"role": "USER", "message": "Weather?"},
        {"role": "CHATBOT", "tool_calls": [COHERE_CALL]},
    ],
    "message": "",
    "tool_results": COHERE_RESULTS,
}
COHERE_LATER = COHERE | {
    "chat_history": [COHERE["chat_history"][1], {"role": "TOOL", "tool_results": COHERE_RESULTS}],
    "message": "Weather?",
    "tool_results": [],
}
INTERACTION = {
    "model": "m",
    "system_instruction": "Be brief.",
    "tools": [{"type": "function", **SPEC}],
    "input": [
        {"type": "user_input", "content": [{"type": "text", "text": "Weather?"}]},
        {"type": "function_call", "id": "c1", "name": "weather", "arguments": ARGUMENTS},
        {"type": "function_result", "call_id": "c1", "result": "clear"},
    ],
}
SAID = {"text": "On it"}
WHOLE_REPLIES = {
    (api, json.dumps(body)): (api, path, body, spell(events))
    for api, path, body, events, spell in reversed(SAMPLES)
}
CALLS = [
    *WHOLE_REPLIES.values(),
    ("cohere", "/v1/chat", COHERE, SAID),
    ("cohere", "/v1/chat", COHERE_LATER, SAID),
    ("cohere", "/v2/chat", CHAT, {"message": {"content": [SAID]}}),
    ("bedrock-invoke", "/model/m/invoke", COHERE, SAID),
    ("gemini-interactions", "/v1beta/interactions", INTERACTION, {"steps": [SAID]}),
    ("oracle", "/consult", CONSULTATION, {}),
]
each_api = pytest.mark.parametrize(
    ("api", "path", "body", "reply"), CALLS, ids=[each[0] for each in CALLS]
)
CHANGES = [
    # A word of the request, what it stands in, the kind of its change, and whether accept takes it.
    ("brief", "system prompt", "prompt", "the system prompt changed", True),
    ("Weather?", "message", "prompt", "a user message changed", True),
    ("Today's", "tools", "tools", "the description of tool `weather` changed", True),
    ("Jeju", "tool call", "prompt", "the argument `city` of `weather` changed", False),
    ("clear", "tool result", "result", "the result of tool `weather` changed", False),
]


@pytest.fixture(autouse=True)
def _with_the_oracle(monkeypatch):
    monkeypatch.setattr(decode, "PROVIDERS", (*decode.PROVIDERS, ORACLE))


def asking(path, body, old="", new=""):
    return request(json.dumps(body).replace(old, new) if old else body, HOST + path)


def refusal(recorded, live):
    acceptor = Acceptor(recorded, Machine())
    replayer = Replayer(recorded, Settings(), {}, acceptor=acceptor)
    index = replayer.claim(live)
    replayer.refuse(live) if index is None else replayer.serve(index)
    return acceptor.conclude(replayer.verdict(), 0).refusal


def test_the_table_has_every_api_that_holds_a_conversation():
    apis = {each.api for each in decode.PROVIDERS if each.is_conversation}
    assert {api for api, *_ in CALLS} == apis - {"spans"}  # It has the layout of OpenAI's chat.


@each_api
def test_a_replay_a_review_and_accept_agree_on_what_changed(api, path, body, reply):
    recorded = cassette((asking(path, body), response(reply)))
    for word, part, kind, sentence, is_taken in CHANGES:
        [place] = [at for at, text in walk.texts(body, ("$",)) if word in text]
        assert decode.layout_of(api).part_at({"$": body}, place) == part
        assert decode.layout_of(api).is_argument(place) == (part == "tool call")

        live = asking(path, body, word, "other")
        [found] = replay(recorded, live)["findings"][0]["differences"]
        [told] = review([("t", recorded, cassette((live, response(reply))))], Settings()).changes
        assert (found["summary"], told.summary, told.kind) == (sentence, sentence, kind)
        assert (refusal(recorded, live) is None) == is_taken


@each_api
def test_a_tools_noise_is_tolerated_in_its_result_and_nowhere_else(api, path, body, reply):
    for word, part, *_ in CHANGES:
        recorded = cassette(asking(path, body, word, NOISY))
        report = replay(recorded, asking(path, body, word, OTHER_NOISE))
        assert (report["verdict"] == "match") == (part == "tool result"), part


@each_api
def test_blame_and_the_exported_steps_show_each_text_once(api, path, body, reply):
    run = build_trajectory(cassette(asking(path, body)), Settings(), priced=False)
    for word, where in [("brief", "system prompt"), ("Weather?", "message"), ("clear", "result")]:
        [seen] = find_text(run, word)
        assert seen.where.startswith(where)
        assert steps(run, Settings()).count(word) == 1


def test_a_new_provider_has_parameters_and_call_ids_of_its_own():
    recorded = cassette((asking("/consult", CONSULTATION), response({})))
    assert refusal(recorded, asking("/consult", CONSULTATION | {"heat": 1})) is None
    assert "`omen` changed" in refusal(recorded, asking("/consult", CONSULTATION | {"omen": 1}))
    assert replay(recorded, asking("/consult", CONSULTATION, "c1", "c2"))["verdict"] == "match"


@pytest.mark.parametrize("api", [None, "openai-chat"])
def test_the_shape_of_a_result_counts_for_another_api_only_if_it_is_widespread(api):
    for own_api, _, body, _ in CALLS:
        [place] = [at for at, text in walk.texts(body, ("$",)) if "clear" in text]
        is_widespread = body not in (COHERE, COHERE_LATER, INTERACTION, CONSULTATION)
        assert is_in_result({"$": body}, place, api) == is_widespread, own_api


def test_what_looks_like_a_result_among_the_arguments_is_none():
    call = {"type": "tool_use", "input": {"turn": {"role": "tool", "content": "x"}}}
    body = {"messages": [{"role": "assistant", "content": [call]}]}
    [*_, (place, _)] = walk.texts(body, ("$",))
    assert not is_in_result({"$": body}, place, "anthropic")


def test_the_command_of_a_shell_call_is_an_argument():
    assert decode.layout_of("openai-responses").is_argument(("$", "input", 1, "action", "command"))


def test_a_result_beside_a_text_in_one_message_is_a_change_in_behaviour():
    def run(result):
        blocks = [{"type": "tool_result", "content": result}, {"type": "text", "text": "Go on."}]
        body = {"model": "m", "messages": [{"role": "user", "content": blocks}]}
        return cassette(asking("/v1/messages", body))

    [told] = review([("t", run("clear"), run("grey"))], Settings()).changes
    assert told.kind == "result"


def test_a_result_that_moves_into_the_history_is_told_once():
    def run(sky):
        called = {"tool_calls": [COHERE_CALL]}
        results = [{"call": COHERE_CALL, "outputs": [{"sky": sky}]}]
        history = COHERE["chat_history"]
        later = [*history, {"role": "TOOL", "tool_results": results}]
        later += [{"role": "CHATBOT", "message": "On it"}]
        turns = [
            ({"message": "Weather?"}, called),
            ({"message": "", "chat_history": history, "tool_results": results}, SAID),
            ({"message": "And?", "chat_history": later}, SAID),
        ]
        calls = [(asking("/v1/chat", {"model": "m"} | b), response(r)) for b, r in turns]
        return build_trajectory(cassette(*calls), Settings(), priced=False)

    assert [pair.call.number for pair in diff(run("clear"), run("grey"), Settings()).changes] == [2]
