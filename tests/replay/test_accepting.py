"""Which changes `accept` takes, and what it writes."""

import copy
from dataclasses import replace

import pytest

from harness.build import cassette, replay, request, response
from harness.tool_loop import CHAT_URL, tool_loop
from wiretape.replay.difference import Difference
from wiretape.replay.reasons.evidence import Evidence
from wiretape.replay.replayer import Replayer
from wiretape.replay.rewriting.accepting import Acceptor
from wiretape.replay.verdict.causes import key_of
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.model import Machine

RUN = tool_loop(("search", {"city": "Jeju"}, "found"), ("book", {"nights": 2}, "ok"))


def tool(name, description=""):
    return {"type": "function", "function": {"name": name, "description": description}}


def edited(run, edit, steps=(0, 1, 2)):
    bodies = [copy.deepcopy(exchange.request.body.value) for exchange in run.exchanges]
    for index in steps:
        edit(bodies[index])
    return [request(body, CHAT_URL) for body in bodies]


def with_requests(run, requests):
    pairs = zip(run.exchanges, requests, strict=True)
    return replace(run, exchanges=tuple(replace(old, request=new) for old, new in pairs))


def accept(run, requests, evidence=None):
    acceptor = Acceptor(run, (evidence or Evidence()).machine)
    replayer = Replayer(run, Settings(), {}, evidence=evidence, acceptor=acceptor)
    for live in requests:
        index = replayer.claim(live)
        replayer.refuse(live) if index is None else replayer.serve(index)
    return acceptor.conclude(replayer.verdict(), 0)


OFFERED = with_requests(RUN, edited(RUN, lambda b: b.update(tools=[tool("search"), tool("book")])))


@pytest.mark.parametrize(
    "edit",
    [
        lambda body: body["messages"][0].update(content="You are a careful planner."),
        lambda body: body["messages"][1].update(content="Plan a short trip"),
        lambda body: body["messages"].insert(1, {"role": "system", "content": "Be kind."}),
        lambda body: body["messages"].pop(0),
        lambda body: body.update(model="gpt-5", temperature=0),
        lambda body: body["tools"].insert(0, tool("cancel")),
        lambda body: body["tools"].reverse(),
        lambda body: body["tools"][1]["function"].update(description="Books a room."),
    ],
)
def test_change_in_what_the_model_is_told_is_taken(edit):
    live = edited(OFFERED, edit)
    acceptance = accept(OFFERED, live)
    assert acceptance.refusal is None
    accepted = acceptance.applied_to(OFFERED, lambda _: True)
    assert [each.request for each in accepted.exchanges] == live
    assert [each.response for each in accepted.exchanges] == [e.response for e in RUN.exchanges]
    assert all(each.stale for each in accepted.exchanges)


def call_of(body):
    return body["messages"][2]["tool_calls"][0]["function"]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda body: body["messages"][3].update(content="none"), "the result of a tool changed"),
        (lambda body: call_of(body).update(arguments='{"city": "Jinan"}'), "arguments of a tool"),
        (lambda body: body["messages"][2].update(content="Hm."), "an earlier reply"),
        (lambda body: body.update(stream=True), "`stream` changed"),
        (lambda body: body["tools"].pop(), "calls `book`, which is no longer offered"),
    ],
)
def test_change_that_would_make_the_answer_a_lie_is_refused(edit, reason):
    assert reason in accept(OFFERED, edited(OFFERED, edit, steps=[1])).refusal


def schema(required=("city",), **properties):
    properties = {"city": {"type": "string", "description": "Where."}} | properties
    return {"type": "object", "properties": properties, "required": list(required)}


def with_schema(*args, **properties):
    return lambda body: body["tools"][0]["function"].update(parameters=schema(*args, **properties))


def setting(**parameters):
    return lambda body: body.update(parameters)


def gemini_allows(name):
    config = {"mode": "ANY", "allowed_function_names": [name]}
    return setting(tool_config={"function_calling_config": config})


def gemini_interaction_allows(name):
    choice = {"allowed_tools": {"mode": "any", "tools": [name]}}
    return setting(generation_config={"tool_choice": choice})


CALLS_SEARCH, SAYS_DONE = 0, 2


@pytest.mark.parametrize(
    ("step", "edit", "is_taken"),
    [
        (CALLS_SEARCH, setting(tool_choice="none"), False),
        (CALLS_SEARCH, setting(tool_choice="required"), True),
        (CALLS_SEARCH, setting(tool_choice={"function": {"name": "book"}}), False),
        (CALLS_SEARCH, setting(tool_choice={"function": {"name": "search"}}), True),
        (CALLS_SEARCH, setting(parallel_tool_calls=False), True),
        (SAYS_DONE, setting(tool_choice="none"), True),
        (SAYS_DONE, setting(tool_choice="auto"), True),
        (SAYS_DONE, setting(tool_choice={"type": "any"}), False),
        (SAYS_DONE, setting(toolConfig={"functionCallingConfig": {"mode": "ANY"}}), False),
        (SAYS_DONE, setting(toolConfig={"toolChoice": {"tool": {"name": "book"}}}), False),
        (CALLS_SEARCH, with_schema(city={"type": "string", "description": "A town."}), True),
        (CALLS_SEARCH, with_schema(day={"type": "string"}), True),
        (CALLS_SEARCH, with_schema(["city", "day"], day={"type": "string"}), False),
        (CALLS_SEARCH, with_schema(city={"type": "integer"}), False),
        (SAYS_DONE, with_schema(city={"type": "integer"}), True),
        (SAYS_DONE, setting(response_format={"type": "json_object"}), False),
        (SAYS_DONE, setting(max_tokens=4096), True),
        (SAYS_DONE, setting(max_tokens=1), False),
        (SAYS_DONE, setting(stop=["END"]), True),
        (SAYS_DONE, setting(stop=["o"]), False),
        (SAYS_DONE, setting(generationConfig={"maxOutputTokens": 1}), False),
        (SAYS_DONE, setting(generationConfig={"max_output_tokens": 1}), False),
        (SAYS_DONE, setting(generation_config={"max_output_tokens": 4096}), True),
        (SAYS_DONE, setting(generation_config={"stop_sequences": ["o"]}), False),
        (SAYS_DONE, setting(generationConfig={"response_mime_type": "application/json"}), False),
        (SAYS_DONE, setting(generationConfig={"responseModalities": ["AUDIO"]}), False),
        (SAYS_DONE, setting(inferenceConfig={"maxTokens": 1}), False),
        (SAYS_DONE, setting(inferenceConfig={"stopSequences": ["o"]}), False),
        (SAYS_DONE, setting(inferenceConfig={"temperature": 0}), True),
        (SAYS_DONE, setting(outputConfig={"textFormat": {"type": "json_schema"}}), False),
        (SAYS_DONE, setting(options={"num_predict": 1}), False),
        (SAYS_DONE, setting(options={"num_predict": -1}), True),
        (SAYS_DONE, setting(options={"stop": ["o"]}), False),
        (SAYS_DONE, setting(format="json"), False),
        (CALLS_SEARCH, gemini_allows("search"), True),
        (CALLS_SEARCH, gemini_allows("book"), False),
        (CALLS_SEARCH, gemini_interaction_allows("search"), True),
        (CALLS_SEARCH, gemini_interaction_allows("book"), False),
    ],
)
def test_parameter_is_taken_only_if_the_recorded_answer_is_still_possible(step, edit, is_taken):
    run = with_requests(OFFERED, edited(OFFERED, with_schema()))
    refusal = accept(run, edited(run, edit, steps=[step])).refusal
    assert (refusal is None) == is_taken, refusal


@pytest.mark.parametrize("order", [[0, 1], [0, 2, 1], [0, 1, 1, 2], [0, 1, 2, 2]])
def test_added_missing_or_moved_call_is_refused(order):
    live = edited(RUN, lambda body: body.update(temperature=0))
    assert accept(RUN, [live[index] for index in order]).refusal


def test_tools_own_request_and_an_embeddings_input_are_refused():
    run = cassette(request({"nights": 2}))
    assert "a call to a tool changed" in accept(run, [request({"nights": 3})]).refusal
    url = "https://api.openai.com/v1/embeddings"
    vector = response({"data": [{"embedding": [0.1]}]})
    run = cassette((request({"model": "m", "input": "tea"}, url), vector))
    assert "input changed" in accept(run, [request({"model": "m", "input": "ale"}, url)]).refusal


@pytest.mark.parametrize(("reply", "is_taken"), [("Hello.", True), ("```sh\nls\n```", False)])
def test_user_message_that_gives_a_commands_output_is_a_result(reply, is_taken):
    def turn(last):
        said = [("user", "Hi"), ("assistant", reply), ("user", last)]
        messages = [{"role": role, "content": text} for role, text in said]
        return request({"model": "m", "messages": messages}, CHAT_URL)

    run = cassette((turn("a.py"), RUN.exchanges[-1].response))
    assert (accept(run, [turn("b.py")]).refusal is None) == is_taken


@pytest.mark.parametrize("filler", ["", "Some more words. " * 20])
def test_accepting_on_another_machine_keeps_the_recordings_own_values(filler):
    def on(folder, word):
        run = tool_loop(system=f"Be {word}. You work in {folder}/src. {filler}Stay {word}.")
        return replace(run, header=replace(run.header, machine=Machine(folder=(folder,))))

    recorded, here, third = (
        on("/home/ann/shop", "brief"),
        on("/ci/shop", "kind"),
        on("/x/y", "kind"),
    )
    acceptance = accept(recorded, [here.exchanges[0].request], Evidence(here.header.machine))
    accepted = acceptance.applied_to(recorded, lambda _: True)
    assert accepted.exchanges[0].request == on("/home/ann/shop", "kind").exchanges[0].request
    report = replay(accepted, third.exchanges[0].request, evidence=Evidence(third.header.machine))
    assert report["verdict"] == "match"


@pytest.mark.parametrize("old_words", ["Be brief.", "You work in {0}."])
def test_folder_in_the_new_words_moves_with_the_next_machine(old_words):
    def on(folder, words):
        run = tool_loop(system=words.format(folder))
        machine = Machine(folder=(folder,) if "{0}" in words else ())
        return replace(run, header=replace(run.header, machine=machine))

    new_words = old_words + " Write only to {0}/out."
    recorded = on("/home/ann/shop", old_words)
    here, third = on("/ci/shop", new_words), on("/x/y", new_words)
    acceptance = accept(recorded, [here.exchanges[0].request], Evidence(here.header.machine))
    accepted = acceptance.applied_to(recorded, lambda _: True)
    report = replay(accepted, third.exchanges[0].request, evidence=Evidence(third.header.machine))
    assert report["verdict"] == "match"


def test_same_change_has_one_key_whatever_stands_around_it():
    def key(old, new, index=0):
        return key_of(Difference(("$", "messages", index, "content"), old, new))

    assert key("Dear Ann, be brief.", "Dear Ann, be kind.") == key("be brief!", "be kind!", 3)
    assert key("pay 100", "pay 200") != key("pay 1000", "pay 2000")
    assert key("be brief", "be kind") != key("be brief", "be cruel")


def search_turn(query="Jeju", title="Island", **more):
    use = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": query}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [{"title": title}]}
    return {"role": "assistant", "content": [use, found, {"type": "text", "text": "Ok", **more}]}


def hosted_search(query):
    return {"type": "web_search_call", "id": "w1", "action": {"query": query}}


def signed(**signature):
    return {"role": "model", "parts": [{"text": "Ok", **signature}]}


ANTHROPIC = ("https://api.anthropic.com/v1/messages", "messages")
RESPONSES = ("https://api.openai.com/v1/responses", "input")
GEMINI = ("https://generativelanguage.googleapis.com/v1beta/models/m:generateContent", "contents")
SAYS_HI = {
    "content": [{"type": "text", "text": "Hi"}],
    "output": [{"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}],
    "candidates": [{"content": {"parts": [{"text": "Hi"}]}}],
}


@pytest.mark.parametrize(
    ("api", "old", "new", "is_taken"),
    [
        (ANTHROPIC, search_turn(), search_turn(query="Jinan"), False),
        (ANTHROPIC, search_turn(), search_turn(title="City"), False),
        (ANTHROPIC, search_turn(), {"role": "assistant", "content": "Ok"}, False),
        (ANTHROPIC, search_turn(), search_turn(cache_control={"type": "ephemeral"}), True),
        (ANTHROPIC, search_turn(), search_turn(citations=None), True),
        (RESPONSES, hosted_search("Jeju"), hosted_search("Jinan"), False),
        (GEMINI, signed(thoughtSignature="c2ln"), signed(), False),
    ],
)
def test_what_the_model_did_earlier_must_go_back_as_it_was(api, old, new, is_taken):
    url, key = api

    def asking(turn):
        return request({"model": "m", key: [turn, {"role": "user", "content": "And?"}]}, url)

    refusal = accept(cassette((asking(old), response(SAYS_HI))), [asking(new)]).refusal
    assert refusal is None if is_taken else "an earlier turn" in refusal


SEARCH = {"type": "web_search_20250305", "name": "web_search"}
BOOK = {"name": "book", "input_schema": {}}
SEARCHED = {
    "content": search_turn()["content"],
    "output": [hosted_search("Jeju"), *SAYS_HI["output"]],
}


@pytest.mark.parametrize("api", [ANTHROPIC, RESPONSES])
@pytest.mark.parametrize(
    ("answer", "change", "is_taken"),
    [
        (SEARCHED, {"tools": [BOOK]}, False),
        (SEARCHED, {"tool_choice": "none"}, False),
        (SEARCHED, {"tools": [SEARCH | {"allowed_domains": ["a.example"]}, BOOK]}, False),
        (SEARCHED, {"tools": [SEARCH | {"max_uses": 1}, BOOK]}, False),
        (SEARCHED, {"tool_choice": {"type": "tool", "name": "book"}}, False),
        (SEARCHED, {"tools": [SEARCH]}, True),
        (SAYS_HI, {"tools": [SEARCH | {"max_uses": 1}, BOOK]}, True),
        (SEARCHED, {"temperature": 0}, True),
        (SAYS_HI, {"tools": [BOOK]}, True),
    ],
)
def test_hosted_tool_that_the_answer_used_must_stay_on_offer(api, answer, change, is_taken):
    url, key = api
    asked = [{"role": "user", "content": "Jeju?"}]
    body = {"model": "m", key: asked, "tools": [SEARCH, BOOK]}
    recorded = cassette((request(body, url), response(answer)))
    refusal = accept(recorded, [request(body | change, url)]).refusal
    assert refusal is None if is_taken else "used a hosted tool" in refusal
