"""Which failed calls mean that a service was down, so that a run must not become the cassette."""

import json
from dataclasses import replace

import pytest

from harness.build import cassette, request, response
from harness.tool_loop import CHAT_URL
from wiretape.session.recording.outage import failure_in, outage_in
from wiretape.traffic.cassette import grpc

SAYS_HI = {"choices": [{"message": {"content": "Hi"}}]}
LOGIN_PAGE = "<!DOCTYPE html><title>Sign in</title>"


def ask(words, status=200, body=SAYS_HI):
    asked = request({"messages": [{"role": "user", "content": words}]}, CHAT_URL)
    return asked, response(body, status)


def look_up(order, status=200):
    return request({"order": order}), response(status=status)


@pytest.mark.parametrize(
    ("old", "new", "is_outage"),
    [
        ([ask("a")], [ask("b", 503)], True),
        ([ask("a")], [ask("b", 503), ask("b")], False),
        ([ask("a"), ask("b", 500)], [ask("c", 503)], True),
        ([ask("at 9:00", 500), ask("b")], [ask("at 9:05", 500), ask("c")], False),
        ([look_up(1), look_up(2, 500)], [look_up(1, 503)], True),
        ([look_up(1), look_up(2, 500)], [look_up(2, 500), look_up(3, 500)], False),
        ([ask("a")], [look_up(1, 500)], True),
        ([], [look_up(1, 500)], False),
        ([], [ask("a", 500)], True),
    ],
)
def test_failure_is_an_outage_unless_the_old_recording_explains_it(old, new, is_outage):
    assert bool(outage_in(cassette(*new), cassette(*old))) == is_outage


@pytest.mark.parametrize(
    ("event", "is_outage"),
    [
        ({"error": {"message": "Overloaded"}}, True),
        ({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}, True),
        ({"type": "error", "code": "server_error", "message": "Overloaded"}, True),
        ({"type": "response.failed", "response": {"error": {"message": "Overloaded"}}}, True),
        ({"type": "response.completed", "response": {"error": None}}, False),
        ({"choices": [{"delta": {"content": "error: Overloaded"}}]}, False),
    ],
)
def test_error_inside_a_stream_that_began_well(event, is_outage):
    stream = f"data: {{}}\n\ndata: {json.dumps(event)}\n\n"
    outage = outage_in(cassette(ask("b", body=stream)), cassette(ask("a")))
    assert ("Overloaded" in (outage or "")) == is_outage


def failure(old, new):
    return failure_in(cassette(*new), lambda: cassette(*old))


def refused(words, message):
    return ask(words, 400, {"error": {"message": message}})


def get(path, body=b"{}", status=200, **headers):
    asked = request(url=f"https://shop.example{path}", method="GET")
    return asked, response(body, status, **headers)


def call_grpc(words, status):
    return request({"1": words}), replace(response(b""), trailers=grpc.status(status))


TO_LOGIN = [get("/b", b"", 302, location="https://shop.example/sso"), get("/sso", LOGIN_PAGE)]


@pytest.mark.parametrize(
    ("old", "new", "has_failed"),
    [
        ([ask("a")], [refused("b", "Your credit balance is too low")], True),
        ([], [refused("b", "Your credit balance is too low")], True),
        ([refused("a", "too long: 201 tokens")], [refused("b", "too long: 207 tokens")], False),
        ([refused("a", "too long: 201 tokens")], [refused("a", "no credit")], True),
        ([ask("a")], [ask("b", 402), ask("c")], True),
        ([ask("a")], [ask("b", 302, b"")], True),
        ([ask("a")], [(ask("b")[0], None)], True),
        ([ask("a")], [ask("b", body='data: {"choices": [{"delta": {"content": "H"}}]}')], True),
        ([get("/a")], [get("/b", status=403)], True),
        ([get("/a")], [get("/b", status=401), get("/b")], False),
        ([get("/a")], [get("/b", status=404)], True),
        ([get("/a")], [get("/a"), get("/b", status=404)], False),
        ([get("/a"), get("/b")], [get("/a"), get("/b", status=404)], True),
        ([get("/a")], [get("/a"), get("/b", status=400)], True),
        ([get("/a", status=404)], [get("/b", status=404)], False),
        ([get("/a")], [get("/a?n=2", {"ok": False, "error": "invalid_auth"})], True),
        ([get("/a")], [get("/a?n=2", {"data": None, "errors": [{"message": "No."}]})], True),
        ([get("/a")], [get("/a?n=2", {"data": {"n": 2}, "errors": [{"message": "Old."}]})], False),
        ([get("/a")], [get("/b", LOGIN_PAGE)], True),
        ([get("/a", "<html>A")], [get("/b", "<html>B")], False),
        ([get("/a")], TO_LOGIN, True),
        ([get("/a")], [get("/b", b"", 302, location="/c"), get("/c")], False),
        ([call_grpc("a", "OK")], [call_grpc("b", "UNAUTHENTICATED")], True),
        ([call_grpc("a", "OK")], [call_grpc("b", "DEADLINE_EXCEEDED")], True),
        ([call_grpc("a", "NOT_FOUND")], [call_grpc("b", "PERMISSION_DENIED")], True),
        ([call_grpc("a", "NOT_FOUND")], [call_grpc("b", "NOT_FOUND")], False),
    ],
)
def test_each_call_must_be_answered_or_fail_as_it_did(old, new, has_failed):
    assert bool(failure(old, new)) == has_failed


def test_refused_request_is_no_outage_as_the_agent_may_be_to_blame():
    assert outage_in(cassette(refused("b", "too long")), cassette(ask("a"))) is None


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/v1/chat/completions", {"choices": [{"message": {}, "finish_reason": "stop"}]}),
        ("/v1/messages", {"content": [], "stop_reason": "end_turn"}),
        ("/v1/responses", {"status": "queued", "output": []}),
        ("/v1beta/models/m:generateContent", {"candidates": [{"finishReason": "STOP"}]}),
        ("/v1beta/interactions", {"status": "completed", "steps": []}),
        ("/model/m/converse", {"output": {"message": {"content": []}}, "stopReason": "end_turn"}),
        ("/model/m/invoke", {"generation": "Hi"}),
        ("/api/chat", {"done": True}),
        ("/v2/chat", {"message": {}, "finish_reason": "COMPLETE"}),
        ("/v1/embeddings", {"data": [{"embedding": [0.1]}]}),
        ("/v1/images/generations", {"data": [{"url": "a"}]}),
        ("/v1/audio/speech", b"ID3 sound"),
    ],
)
def test_reply_must_have_the_form_of_its_api(path, answer):
    asked = request({"model": "m", "messages": [], "input": "Hi"}, f"https://models.example{path}")
    assert failure([], [(asked, response(answer))]) is None
    for wrong in (LOGIN_PAGE, {"status": "ok", "message": "Please sign in"}):
        assert failure([], [(asked, response(wrong))])


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ({"status": "REQUEST_DENIED", "error_message": "Bad key", "results": []}, "Bad key"),
        ({"success": False, "message": "Bad key"}, "Bad key"),
        ({"code": 401, "msg": "Bad key"}, "Bad key"),
        ({"errcode": 40001, "errmsg": "Bad key"}, "Bad key"),
        ({"detail": "Bad key"}, "another form"),
        ('{"status": "OK", "res', "another form"),
        ("Please log in", "another form"),
        ("", "another form"),
        ([], "another form"),
        ({"status": "ZERO_RESULTS", "results": []}, None),
        ({"status": "OK", "errorCode": 0, "errorMessage": None, "code": 200}, None),
    ],
)
def test_tool_that_fails_with_the_status_200(body, says):
    old = [get("/geo?q=Jeju", {"status": "OK", "results": [{"lat": 1}]})]
    found = failure(old, [get("/geo?q=Jeju", body)])
    assert says in found if says else found is None
    assert failure([get("/geo?q=Jeju", body)], [get("/geo?q=Jeju", body)]) is None
    if isinstance(body, str):
        assert says in failure(old, [get("/geo?q=Seoul", body)])
        assert failure(old, [get("/geo?q=Seoul", body, 204)]) is None
