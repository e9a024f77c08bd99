import json

import pytest

from harness.build import cassette, replay, request
from harness.provider_samples import CHAT, HOST, MCP_CALL, SAMPLES
from wiretape.replay.difference import ABSENT, Difference
from wiretape.replay.matching.compare import Judge, differences
from wiretape.replay.verdict.phrasing import describe
from wiretape.settings.model import Settings
from wiretape.traffic.cassette import local
from wiretape.trajectory.review.reviewing import review


def said(old, new, path="/chat/completions"):
    recorded, actual = request(old, HOST + path), request(new, HOST + path)
    return [describe(recorded, actual, d) for d in differences({"$": old}, {"$": new}, Judge())]


def edited(body, old, new):
    return json.loads(json.dumps(body).replace(old, new))


@pytest.mark.parametrize(("path", "body"), [sample[1:3] for sample in SAMPLES])
@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        ("Jeju", "Jinan", "the argument `city` of `weather` changed"),
        ("brief", "kind", "the system prompt changed"),
        ("clear", "grey", "the result of tool `weather` changed"),
        ("Weather?", "Rain?", "a user message changed"),
        ("Today's", "Any", "the description of tool `weather` changed"),
    ],
)
def test_a_change_reads_the_same_for_every_provider(path, body, old, new, sentence):
    assert said(body, edited(body, old, new), path) == [sentence]


@pytest.mark.parametrize(("path", "body"), [sample[1:3] for sample in SAMPLES])
def test_a_result_is_credited_to_the_tool_that_gave_it(path, body):
    other = edited(edited(body, '"weather"', '"refund"'), "clear", "paid")
    sentences = said(body, other, path)
    assert "the result of tool `refund` changed" not in sentences
    assert "the result of tool `weather` gave way to the result of tool `refund`" in sentences


def test_tools_and_messages_that_come_and_go():
    more = CHAT | {"tools": [{"function": {"name": "refund"}}, *CHAT["tools"]]}
    assert said(CHAT, more) == ["tool `refund` is newly offered"]
    assert said(more, CHAT) == ["tool `refund` is no longer offered"]
    longer = CHAT | {"messages": [*CHAT["messages"], {"role": "user", "content": "And?"}]}
    assert said(CHAT, longer) == ["a user message was added"]
    assert said(longer, CHAT) == ["a user message was removed"]


def test_the_model_in_the_body_or_the_url():
    assert said(CHAT, CHAT | {"model": "n"}) == ["the model changed"]
    a, b = (request({}, f"{HOST}/models/{name}:generateContent") for name in "ab")
    assert describe(a, b, Difference(("url", "path"), a.url, b.url)) == "the model changed"


@pytest.mark.parametrize(
    ("recorded", "actual", "ending"),
    [(1, True, "changed"), (ABSENT, "<masked>", "was added")],
)
def test_values_come_from_the_difference_even_inside_a_string(recorded, actual, ending):
    asked = request(CHAT, f"{HOST}/chat/completions")
    path = ("$", "messages", 2, "tool_calls", 0, "function", "arguments", "city")
    sentence = describe(asked, asked, Difference(path, recorded, actual))
    assert sentence == f"the argument `city` of `weather` {ending}"


def test_mcp():
    assert said(MCP_CALL, edited(MCP_CALL, '"Jeju"', "3"), "/rpc") == [
        "the argument `city` of `weather` changed"
    ]
    assert said(MCP_CALL, edited(MCP_CALL, "weather", "\\u001b"), "/rpc") == [
        "the agent calls `\\u001b` in place of `weather`"
    ]


def test_nothing_to_add():
    assert said(CHAT, CHAT | {"temperature": 1}) == [None]
    assert said({"model": "a"}, {"model": "b"}, "/cars") == [None]


@pytest.mark.parametrize(
    ("url", "body"), [(f"{HOST}/rpc", MCP_CALL), (local.tool_url("weather"), {"city": "Jeju"})]
)
def test_a_replay_and_a_review_say_the_same_of_a_tools_argument(url, body):
    old, new = request(body, url), request(edited(body, "Jeju", "Jinan"), url)
    [found] = replay(cassette(old), new)["findings"][0]["differences"]
    [told] = review([("t", cassette(old), cassette(new))], Settings()).changes
    assert found["summary"] == told.summary == "the argument `city` of `weather` changed"
