"""Cohere, Writer, Gemini Interactions, OpenAI's sockets, and the models that hold no chat."""

import json
import random
from dataclasses import replace

import pytest
from traffic.providers.test_decoding import mutated

from harness.build import cassette, request, response
from harness.provider_samples import sse
from wiretape.settings.model import Settings
from wiretape.traffic.cassette import channel
from wiretape.traffic.cassette.model import Chunk
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.contracts.checking import Contract, check
from wiretape.trajectory.conversations import full_history

GOOGLE = "https://generativelanguage.googleapis.com/v1beta/interactions"
GIVEN = {"id": 7}
USER = {"role": "user", "content": "Remove 7"}
CALL = {"id": "c", "type": "function", "function": {"name": "remove", "arguments": '{"id":7}'}}
TOKENS = {"input_tokens": 30, "output_tokens": 7}

COHERE_1 = {
    "text": "On it",
    "finish_reason": "COMPLETE",
    "tool_calls": [{"name": "remove", "parameters": GIVEN}],
    "meta": {"tokens": TOKENS},
}
COHERE_1_STREAM = [
    {"event_type": "text-generation", "is_finished": False, "text": "On it"},
    {"event_type": "stream-end", "is_finished": True, "response": COHERE_1},
]
COHERE_2 = {
    "id": "r",
    "finish_reason": "TOOL_CALL",
    "message": {"content": [{"type": "text", "text": "On it"}], "tool_calls": [CALL]},
    "usage": {"tokens": TOKENS, "billed_units": {"input_tokens": 10, "output_tokens": 5}},
}


def cohere_event(kind, **message):
    return {"type": kind, "index": 0, "delta": {"message": message}}


COHERE_2_STREAM = [
    cohere_event("message-start", role="assistant", content=[], tool_calls=[]),
    cohere_event("content-delta", content={"text": "On it"}),
    cohere_event("tool-call-start", tool_calls=CALL | {"function": {"name": "remove"}}),
    cohere_event("tool-call-delta", tool_calls={"function": {"arguments": '{"id"'}}),
    cohere_event("tool-call-delta", tool_calls={"function": {"arguments": ":7}"}}),
    {"type": "message-end", "delta": {"finish_reason": "TOOL_CALL", "usage": COHERE_2["usage"]}},
]
WRITER = {
    "choices": [
        {"message": {"content": "On it", "tool_calls": [CALL], "graph_data": {"sources": None}}}
    ],
    "usage": {"prompt_tokens": 30, "completion_tokens": 7},
}
INTERACTION = {
    "id": "i1",
    "status": "requires_action",
    "usage": {"total_input_tokens": 30, "total_output_tokens": 4, "total_thought_tokens": 3},
}
WORDS = {"type": "text", "text": "On it"}
STEP = {"type": "function_call", "id": "c", "name": "remove", "arguments": GIVEN}
STEPS = [{"type": "model_output", "content": [WORDS]}, STEP]
INTERACTION_STREAM = [
    {"event_type": "interaction.created", "interaction": {"id": "i1", "status": "in_progress"}},
    {"event_type": "step.start", "index": 0, "step": {"type": "model_output"}},
    {"event_type": "step.delta", "index": 0, "delta": WORDS},
    {"event_type": "step.start", "index": 1, "step": STEP | {"arguments": {}}},
    {
        "event_type": "step.delta",
        "index": 1,
        "delta": {"type": "arguments_delta", "arguments": '{"id":7}'},
    },
    {"event_type": "interaction.completed", "interaction": INTERACTION},
]
CHATS = [
    ("cohere", "https://api.cohere.com/v1/chat", {"message": "Remove 7"}, [COHERE_1]),
    ("cohere", "https://api.cohere.com/v1/chat", {"message": "Remove 7"}, COHERE_1_STREAM),
    ("cohere", "https://api.cohere.com/v2/chat", {"messages": [USER]}, [COHERE_2]),
    ("cohere", "https://api.cohere.com/v2/chat", {"messages": [USER]}, COHERE_2_STREAM),
    ("openai-chat", "https://api.writer.com/v1/chat", {"messages": [USER]}, [WRITER]),
    ("gemini-interactions", GOOGLE, {"input": "Remove 7"}, [INTERACTION | {"steps": STEPS}]),
    ("gemini-interactions", GOOGLE, {"input": [USER]}, [INTERACTION | {"outputs": [WORDS, STEP]}]),
    ("gemini-interactions", GOOGLE, {"input": "Remove 7"}, INTERACTION_STREAM),
]


def call(url, body, events):
    answer = events[0] if len(events) == 1 else sse(events)
    return request({"model": "m"} | body, url), response(answer)


def read(*calls, priced=False):
    return build_trajectory(cassette(*calls), Settings(), priced=priced)


def statuses(run, **rules):
    return [result.status for result in check(run, Contract(**rules))]


def assert_removes_7(run, api):
    [turn] = [each for each in run.calls if each.is_turn]
    step = turn.step
    assert (step.api, step.model, turn.finish, turn.error) == (api, "m", "stop", None)
    assert (step.prompt.messages[0].text, step.reply.message.text) == ("Remove 7", "On it")
    assert [(use.name, use.arguments) for use in run.tools] == [("remove", GIVEN)]
    assert statuses(run, forbid_tools=("remove",), max_tokens=36) == ["fail", "fail"]
    assert statuses(run, forbid_tools=("pay",), max_tokens=37) == ["pass", "pass"]


@pytest.mark.parametrize(("api", "url", "body", "events"), CHATS)
def test_tools_and_tokens_are_seen_in_every_chat_api(api, url, body, events):
    assert_removes_7(read(call(url, body, events)), api)


@pytest.mark.parametrize(("api", "url", "body", "events"), [c for c in CHATS if len(c[3]) > 1])
def test_a_stream_without_its_end_is_unfinished(api, url, body, events):
    assert read(call(url, body, events[:-1])).calls[0].finish == "unfinished"


def test_an_interaction_goes_on_from_the_one_before():
    result = {"type": "function_result", "call_id": "c", "result": "gone"}
    run = read(
        call(GOOGLE, {"input": "Remove 7"}, [INTERACTION | {"steps": STEPS}]),
        call(GOOGLE, {"input": [result], "previous_interaction_id": "i1"}, [{"id": "i2"}]),
    )
    assert [each.role for each in full_history(run.calls[1])] == ["user", "assistant", "tool"]
    assert run.tools[0].result == "gone"


def test_cohere_is_priced_by_the_tokens_that_it_bills():
    body = {"model": "command-a-03-2025", "messages": [USER]}
    run = read(call("https://api.cohere.com/v2/chat", body, [COHERE_2]), priced=True)
    assert run.totals.cost == pytest.approx((10 * 2.5 + 5 * 10) / 1e6)


def socket(path, sent, received):
    url = f"wss://api.openai.com/v1/{path}"
    body = b"".join(channel.Message(json.dumps(each).encode()).event for each in received)
    sends = [(request(each, url.partition("?")[0], "SEND"), response(b"", 202)) for each in sent]
    return [(request(url=url, method="GET"), response(body, 101)), *sends]


def answer(name, last="response.completed", **fields):
    words = {"type": "message", "content": [{"type": "output_audio", "transcript": "On it"}]}
    asked = {"type": "function_call", "call_id": "c", "name": "remove", "arguments": '{"id":7}'}
    whole = {"id": name, "status": "completed", "output": [words, asked], "usage": TOKENS}
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": last, "response": whole | fields},
    ]


CREATE = {"type": "response.create", "model": "m", "input": [USER]}
ITEM = {"type": "conversation.item.create", "item": USER}
REALTIME = (
    [{"type": "session.update", "session": {"instructions": "Be brief."}}, ITEM],
    [{"type": "session.created"}, *answer("r1", "response.done")],
)


def test_responses_over_a_websocket():
    assert_removes_7(read(*socket("responses", [CREATE], answer("r1"))), "openai-responses")


def test_each_lane_of_a_socket_gets_its_own_response():
    sent = [CREATE | {"stream_id": lane} for lane in "abc"]
    a, b = ([event | {"stream_id": lane} for event in answer(lane)] for lane in "ab")
    run = read(*socket("responses", sent, [b[0], a[0], a[1], b[1]]))
    assert [each.step.reply.id for each in run.calls[1:]] == ["a", "b", None]
    assert statuses(run, max_tokens=999) == ["unknown"]


def test_a_refusal_on_a_socket_is_an_error_and_costs_nothing():
    refusal = {"type": "error", "error": {"message": "no"}}
    run = read(*socket("responses", [CREATE, CREATE], [refusal, *answer("r1")]))
    assert (run.calls[1].error, run.calls[2].retry_of) == ("no", run.calls[1])
    assert statuses(run, no_errors=True, max_tokens=37) == ["fail", "pass"]


@pytest.mark.parametrize("asks", [[{"type": "response.create"}], []])
def test_realtime_whether_or_not_the_client_asks_for_the_response(asks):
    run = read(*socket("realtime?model=m", REALTIME[0] + asks, REALTIME[1]))
    assert_removes_7(run, "openai-realtime")
    assert run.calls[-1].step.prompt.system == "Be brief."


def test_realtime_turns_are_told_apart_by_time_and_share_their_history():
    audio = {"type": "input_audio_buffer.append", "audio": "AAAA"}
    output = {"type": "function_call_output", "call_id": "c", "output": "gone"}
    sent = [audio, ITEM | {"item": output}, {"type": "response.create"}]
    heard = {"type": "input_audio_buffer.committed", "item_id": "u"}
    received = [heard, *answer("r1", "response.done"), *answer("r2", "response.done", output=[])]
    (opening, stream), *sends = socket("realtime?model=m", sent, received)
    chunks = tuple(Chunk(1, time) for time in (1.7, 1.8, 1.9, 3.7, 3.8))
    run = read((opening, replace(stream, chunks=chunks)), *sends)
    assert [each.step and each.step.reply.id for each in run.calls] == [None, "r1", None, "r2"]
    assert run.calls[1].duration == pytest.approx(1.9 - 1.1)
    assert [each.role for each in full_history(run.calls[3])] == ["user", "assistant", "tool"]
    assert run.tools[0].result == "gone"


def test_a_response_that_no_message_can_account_for_is_not_understood():
    run = read(*socket("realtime?model=m", [], REALTIME[1]))
    assert run.calls[0].not_understood and statuses(run, forbid_tools=("pay",)) == ["unknown"]


def upload(**fields):
    parts = [
        f'--b\r\nContent-Disposition: form-data; name="{k}"\r\n\r\n{v}' for k, v in fields.items()
    ]
    return "\r\n".join([*parts, "--b--\r\n"])


OPENAI = "https://api.openai.com/v1/"
RANKED = {"results": [{"index": 0}], "meta": {"billed_units": {"search_units": 1}}}
PICTURE = {
    "data": [{"b64_json": "AAAA"}],
    "usage": {
        "input_tokens": 50,
        "output_tokens": 1000,
        "input_tokens_details": {"image_tokens": 40},
    },
}
HEARD = {"input_tokens": 100, "output_tokens": 10, "input_token_details": {"audio_tokens": 100}}
SINGLE_CALLS = [  # The API, the call, its tokens and its cost in millionths of a dollar.
    ("images", "images/edits", upload(model="gpt-image-1", prompt="Hi"), PICTURE, 1050, 40450),
    ("images", "images/generations", {"model": "dall-e-3", "prompt": "Hi"}, {}, None, None),
    ("audio", "audio/speech", {"model": "tts-1", "input": "Hi"}, b"\xff\xfb", None, 30),
    ("audio", "audio/speech", {"model": "gpt-4o-mini-tts", "input": "Hi"}, b"\xff", None, None),
    (
        "audio",
        "audio/transcriptions",
        upload(model="gpt-4o-transcribe", prompt="Hi"),
        {"usage": HEARD},
        110,
        700,
    ),
    (
        "audio",
        "audio/transcriptions",
        upload(model="whisper-1", prompt="Hi"),
        {"usage": {"seconds": 60}},
        None,
        6000,
    ),
    ("rerank", "rerank", {"model": "m", "query": "Hi", "documents": ["a"]}, RANKED, None, None),
    (
        "rerank",
        "rerank",
        {"model": "m", "query": "Hi", "documents": []},
        {"usage": {"total_tokens": 9}},
        9,
        None,
    ),
]


@pytest.mark.parametrize(("api", "path", "body", "reply", "tokens", "cost"), SINGLE_CALLS)
def test_a_model_that_holds_no_conversation(api, path, body, reply, tokens, cost):
    run = read((request(body, OPENAI + path), response(reply)), priced=True)
    [only] = run.calls
    assert (only.step.api, only.step.prompt.messages[0].text, only.is_turn) == (api, "Hi", False)
    assert run.totals.tokens == (tokens or 0)
    assert only.cost == (cost and pytest.approx(cost / 1e6))
    assert statuses(run, forbid_tools=("pay",), max_tokens=9999, max_cost=1.0) == [
        "pass",
        "pass" if tokens else "unknown",
        "pass" if cost else "unknown",
    ]


def test_no_shape_makes_these_decoders_raise():
    rng = random.Random(16)

    def odd(events):
        return [{key: mutated(value, rng) for key, value in event.items()} for event in events]

    for _ in range(60):
        for _, url, body, events in CHATS:
            read(call(url, odd([body])[0], odd(events)))
        for _, path, body, reply, *_ in SINGLE_CALLS:
            if isinstance(reply, dict):
                read((request(body, OPENAI + path), response(odd([reply])[0])), priced=True)
        read(*socket("responses", odd([CREATE, CREATE]), odd(answer("a") + answer("b"))))
        read(*socket("realtime", odd(REALTIME[0]), odd(REALTIME[1])))
