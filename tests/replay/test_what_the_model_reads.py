"""A change that reaches the model fails, though a JSON parser would see none."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.build import URL, cassette, changes, kinds, replay, request
from harness.cli import script
from harness.machines import CHAT, HERE, THERE, chat, in_ci, reasons, result, said
from wiretape.settings.rules import Rule
from wiretape.traffic.cassette.delta import BodyDecoder, BodyEncoder
from wiretape.traffic.cassette.model import Header
from wiretape.traffic.wire.jsontext import written_like

RESPONSES = "https://llm.example/v1/responses"
ANTHROPIC = "https://llm.example/v1/messages"
GEMINI = "https://llm.example/v1beta/models/m:generateContent"
CONVERSE = "https://bedrock-runtime.us-east-1.amazonaws.com/model/m/converse"
ASKED = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]}


def schema(*names):
    return {"type": "object", "properties": {name: {"type": "string"} for name in names}}


def nested(inner):
    return {"$defs": {"A": {"anyOf": [{"items": inner}]}}, "properties": {"properties": {}}}


def formatted(inner):
    return chat(response_format={"json_schema": {"schema": inner}})


def gemini(url=GEMINI, **fields):
    return request({"contents": [], **fields}, url)


def block(**fields):
    return request(ASKED | {"messages": [{"role": "user", "content": [fields]}]}, ANTHROPIC)


def converse(**fields):
    return request({"messages": [], **fields}, CONVERSE)


@pytest.mark.parametrize(
    "call",
    [
        formatted,
        lambda s: formatted(nested(s)),
        lambda s: chat(tools=[{"function": {"name": "f", "parameters": s}}]),
        lambda s: chat(guided_json=json.dumps(s)),
        lambda s: request({"model": "m", "input": "", "text": {"format": s}}, RESPONSES),
        lambda s: request(ASKED | {"tools": [{"input_schema": s}]}, ANTHROPIC),
        lambda s: request(ASKED | {"output_config": {"format": {"schema": s}}}, ANTHROPIC),
        lambda s: gemini(generationConfig={"responseSchema": s}),
        lambda s: gemini(tools=[{"functionDeclarations": [{"parameters": s}]}]),
        lambda s: converse(toolConfig={"tools": [{"toolSpec": {"inputSchema": {"json": s}}}]}),
        lambda s: converse(outputConfig={"jsonSchema": {"schema": json.dumps(s)}}),
        lambda s: request(ASKED | {"format": s}, "http://localhost:11434/api/chat"),
        lambda s: request(
            {"message": "hi", "tools": [{"parameter_definitions": s["properties"]}]},
            "https://api.cohere.com/v1/chat",
        ),
        lambda s: request({"session": {"tools": [s]}}, "wss://llm.example/v1/realtime", "SEND"),
        lambda s: request({"requests": [{"params": {"tools": [s]}}]}, f"{ANTHROPIC}/batches"),
        lambda s: request({"tools": [s]}, "https://llm.example/v1/assistants"),
        lambda s: block(type="tool_use", id="c", name="f", input=s["properties"]),
        lambda s: gemini(contents=[{"parts": [{"functionResponse": {"response": s}}]}]),
    ],
)
def test_order_of_properties_counts(call):
    first, second = call(schema("reasoning", "answer")), call(schema("answer", "reasoning"))
    [(_, recorded, actual)] = changes(in_ci(first, second))
    assert (recorded, actual) == (["reasoning", "answer"], ["answer", "reasoning"])
    assert in_ci([first, second], [second, first], order="any")["answers"] == [2, 1]


def test_order_that_no_model_reads_is_free():
    def backwards(value):
        return dict(reversed(value.items()))

    named = {"type": "object", "title": "T"}
    for call in (
        lambda turn: formatted(turn(schema("a", "b"))),
        lambda turn: formatted({"properties": {"properties": turn(named), "json": turn(named)}}),
        lambda turn: formatted({"$defs": turn({"A": {}, "B": {}})}),
        lambda turn: request(turn(ASKED), CHAT),
        lambda turn: chat(turn({"role": "user", "content": "hi"})),
        lambda turn: chat(metadata={"properties": turn(named), "a": json.dumps(turn(named))}),
        lambda turn: request({"properties": turn(named), "text": json.dumps(turn(named))}, URL),
    ):
        assert reasons(in_ci(call(dict), call(backwards))) == ""


def test_order_is_checked_in_a_message_that_passed_before():
    def turn(folder, *names):
        return block(type="tool_use", id="c", input=dict.fromkeys(names, folder))

    recorded = turn(HERE, "a", "b")
    report = in_ci([recorded, recorded], [turn(THERE, "a", "b"), turn(THERE, "b", "a")])
    assert kinds(report) == [("changed", 2)]


def test_order_is_unknown_only_where_the_cassette_lost_it():
    live = formatted(schema("reasoning", "answer"))
    by_chance = formatted(schema("answer", "reasoning"))
    all_sorted = request(json.dumps(by_chance.body.value, sort_keys=True), CHAT)

    def outcome(header, *calls):
        recorded = replace(cassette(*calls), header=header)
        return reasons(replay(recorded, *calls[:-1], live))

    assert outcome(Header(source="vcrpy"), all_sorted) == "spelling"
    assert outcome(Header(source="vcrpy"), by_chance) == "red"
    assert outcome(Header(), all_sorted) == "red"
    assert outcome(Header(key_order=False), said("hi"), by_chance) == "spelling"
    assert outcome(Header(key_order=False), by_chance) == "red"


def test_googles_generated_clients_shuffle_their_maps():
    def call(*names):
        return gemini(f"{GEMINI}?%24alt=json%3Benum-encoding%3Dint", tools=[schema(*names)])

    assert reasons(in_ci(call("a", "b"), call("b", "a"))) == "spelling"
    assert reasons(in_ci(call("a", "b"), call("c", "a"))) == "red"


@given(st.lists(st.lists(st.sampled_from("abcde"), unique=True), min_size=2, max_size=2))
def test_request_that_is_stored_as_changes_keeps_its_order(orders):
    old, new = ({"pad": "x" * 2000, "tools": [schema(*names)]} for names in orders)
    encoder = BodyEncoder()
    encoder.encode("1", CHAT, old)
    _, stored = encoder.encode("2", CHAT, new)
    assert json.dumps(BodyDecoder().decode(old, stored)) == json.dumps(new)


@pytest.mark.parametrize(
    ("url", "key", "role", "kind", "expected"),
    [
        (CHAT, "messages", "user", "text", "spelling"),
        (CHAT, "messages", "user", "input_text", "red"),
        (CHAT, "messages", "assistant", "output_text", "red"),
        (ANTHROPIC, "messages", "user", "text", "spelling"),
        (ANTHROPIC, "messages", "user", "input_text", "red"),
        (RESPONSES, "input", "user", "input_text", "spelling"),
        (RESPONSES, "input", "user", "text", "red"),
        (RESPONSES, "input", "user", "output_text", "red"),
        (RESPONSES, "input", "assistant", "output_text", "spelling"),
        (RESPONSES, "input", "assistant", "input_text", "red"),
        ("http://localhost:11434/api/chat", "messages", "user", "text", "red"),
    ],
)
def test_text_may_become_only_a_block_that_its_api_has(url, key, role, kind, expected):
    plain, wrapped = (
        request({"model": "m", "max_tokens": 9, key: [{"role": role, "content": content}]}, url)
        for content in ("hi", [{"type": kind, "text": "hi"}])
    )
    assert reasons(in_ci(plain, wrapped)) == reasons(in_ci(wrapped, plain)) == expected


@pytest.mark.parametrize("call", [said, result])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"city": "제주"', r'"city": "\uC81C주"'),
        ('"제": 1', r'"\uC81C": 1'),
        ('"a": 1', '"a":1'),
        ('"a": [1, 2]', '"a": [\n  1,\n  2\n]'),
        ('"a": 1, "b": 2', '"b": 2, "a": 1'),
        ('"a": 1', '"a": 1.0'),
        ('"a": 1, "a": 2', '"a": 3, "a": 2'),
        (f'"a": "{HERE}/제"', rf'"a": "{THERE}/\uC81C"'),
        (r'"a": "{\"b\": 1}"', r'"a": "{\"b\":1}"'),
    ],
)
def test_json_that_a_model_reads_is_text(call, old, new):
    def text(members, folder):
        return f'{{"in": "{folder}", {members}}}'

    assert reasons(in_ci(call(text(old, HERE)), call(text(new, HERE)))) == "red"
    assert reasons(in_ci(call(text(old, HERE)), call(text(new, THERE)))) == "red"


def test_values_in_such_a_text_still_have_their_reasons_and_rules():
    def listing(folder, **scores):
        return result(json.dumps({"scores": scores, folder: f"제\n{folder}"}, indent=1))

    assert reasons(in_ci(listing(HERE), listing(THERE))) == "place"
    recorded, live = listing(HERE, a=1, b=2), listing(HERE, b=1, a=2, c=3)
    rules = (Rule(field="$.messages[*].content.scores"),)
    assert reasons(in_ci(recorded, live, ignore=rules)) == "rule"


def test_value_is_written_like_its_example():
    example = '{\n "a": "\\uC81C",\n "b": [1,  2]\n}'
    assert written_like({"a": "제", "b": [1, 3]}, example) == example.replace("2", "3")


def test_accepted_order_and_spacing_replay_green(cli, upstream):
    message = {"role": "assistant", "content": "ok"}
    upstream.fallback = lambda handler: handler.reply({"choices": [{"message": message}]})
    agent = script("""
        names, note, indent = argv
        tool = {"name": "f", "parameters": {"properties": {name: {} for name in names}}}
        text = json.dumps({"note": note, "pad": "x" * 2000}, indent=int(indent))
        for tools in ([{"function": {"name": "f", "parameters": {"properties": {"b": {}}}}}],
                      [{"function": tool}]):
            messages = [{"role": "user", "content": text}]
            call("/v1/chat/completions", {"model": "m", "messages": messages, "tools": tools})
    """)
    cli.round_trip([*agent, "ab", "x", "1"])
    for changed in (["ba", "x", "1"], ["cba", "y", "1"], ["cba", "y", "2"]):
        assert cli.replay([*agent, *changed]).code == 1
        run = f'name = "run"\ncassette = "run.jsonl"\ncommand = {json.dumps([*agent, *changed])}'
        (cli.folder / "wiretape.toml").write_text(f"[[run]]\n{run}")
        accepted = cli("accept", "--yes")
        assert accepted.code == 0, accepted.err
        assert cli.replay([*agent, *changed]).code == 0
