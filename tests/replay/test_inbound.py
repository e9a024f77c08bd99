"""What may differ in a service's reply, and which calls are one conversation's."""

import json
from dataclasses import replace

import pytest

from harness.build import RECORDED_AT, cassette, request, response
from wiretape.replay.inbound.extraction import Extraction
from wiretape.replay.inbound.replies import Reply
from wiretape.replay.replayer import Replayer
from wiretape.replay.rewriting.accepting import Acceptor
from wiretape.session.inbound.credentials import ClientCredentials
from wiretape.session.plan import Mode, Plan
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.model import Chunk, Machine
from wiretape.traffic.conversation_ids import conversation_ids
from wiretape.traffic.redaction.redactor import Redactor

SERVICE = "http://127.0.0.1:8000"
OLD, NEW = "1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4e07", "c4a760a8-dbcf-4254-a0d9-6a4474bd1b62"


def of_a_service(*calls, spans=None):
    made = cassette(*calls, spans=spans)
    marked = (replace(e, inbound=e.request.url.startswith(SERVICE)) for e in made.exchanges)
    return replace(made, exchanges=tuple(marked))


def turn(reply, body=b"", path="/chat", **headers):
    return request(body, SERVICE + path, **headers), reply


def events(*values):
    body = "".join(f"data: {json.dumps(value)}\n\n" for value in values)
    return response(body, content_type="text/event-stream")


def replayer_of(recorded, **settings):
    return Replayer(recorded, Settings(**settings), {}, now=lambda: RECORDED_AT)


def changed_paths(old, new, asked=b"", **settings):
    replayer = replayer_of(of_a_service(turn(old, asked)), **settings)
    replayer.inbound.request(0)
    replayer.sent(0)
    replayer.inbound.compare(0, Reply(new, seconds=0.01))
    findings = replayer.verdict().as_json()["findings"]
    return [each["path"] for finding in findings for each in finding["differences"]]


TOLERATED_AND_NEAREST_CHANGE = {
    "pieces": (
        events({"delta": "Ref"}, {"delta": "und"}),
        events({"delta": "Refund"}),
        events({"delta": "Ref"}, {"delta": "und"}, {"delta": "und"}),
    ),
    "text so far": (
        events({"text": "Ref"}, {"text": "Refund 5"}),
        events({"text": "Refund 5"}),
        events({"text": "Ref"}, {"text": "Refund 50"}),
    ),
    "random ID": (
        response({"message_id": OLD, "customer": NEW[::-1]}),
        response({"message_id": NEW, "customer": NEW[::-1]}),
        response({"message_id": "none", "customer": NEW[::-1]}),
    ),
    "counter": (
        response({"conversation_id": "c-37", "order_id": 17}),
        response({"conversation_id": "c-1", "order_id": 17}),
        response({"conversation_id": "c-1", "order_id": 1}),
    ),
    "duration": (
        response({"latency_ms": 480, "duration": 30}),
        response({"latency_ms": 6, "duration": 30}),
        response({"latency_ms": 6, "duration": 3}),
    ),
    "headers": (
        response(date="then", x_process_time="0.5", cache_control="no-store"),
        response(date="now", x_process_time="0.1", cache_control="no-store"),
        response(date="now", x_process_time="0.1", cache_control="public"),
    ),
    "cookie": (
        response(set_cookie="sid=a1; Max-Age=5"),
        response(set_cookie="sid=b2; Max-Age=5"),
        response(set_cookie="sid=b2"),
    ),
}


@pytest.mark.parametrize("kind", TOLERATED_AND_NEAREST_CHANGE)
def test_a_tolerance_passes_and_its_nearest_change_fails(kind):
    recorded, tolerated, changed = TOLERATED_AND_NEAREST_CHANGE[kind]
    assert changed_paths(recorded, tolerated) == []
    assert len(changed_paths(recorded, changed)) == 1


def test_an_id_that_is_data_may_not_differ():
    assert changed_paths(response({"customer": OLD}), response({"customer": NEW})) == ["$.customer"]
    old, new = response({"conversation_id": 37}), response({"conversation_id": 1})
    assert changed_paths(old, new, asked={"conversation_id": 37}) == ["$.conversation_id"]
    assert changed_paths(old, new, exact=True) == ["$.conversation_id"]


def test_two_counters_with_one_number_are_sent_back_apart():
    first = turn(response({"chat_id": 7, "message_id": 7}))
    second = turn(response(), {"message_id": 7, "stars": 7}, "/chats/7/rate?page=7")
    replayer = replayer_of(of_a_service(first, second))
    replayer.inbound.compare(0, Reply(response({"chat_id": 1, "message_id": 2})))
    sent = replayer.inbound.request(1)
    assert (sent.url, sent.body.value) == (
        f"{SERVICE}/chats/1/rate?page=7",
        {"message_id": 2, "stars": 7},
    )


@pytest.mark.parametrize(("name", "verdict"), [("thread_id", "match"), ("order_id", "mismatch")])
def test_a_counted_id_may_come_again_under_a_like_name(name, verdict):
    first = turn(response({"id": 7}), path="/chats")
    replayer = replayer_of(of_a_service(first, turn(response({name: 7}), path="/chats/7")))
    for index, live in enumerate(({"id": 1}, {name: 1})):
        replayer.sent(index)
        replayer.inbound.compare(index, Reply(response(live)))
    assert replayer.verdict().name == verdict


def with_a_counted_id(then, now, *, reply=1, replies_first=False):
    """Replay a turn whose reply names conversation 37, and one call that it makes."""
    recorded = of_a_service(
        turn(response({"id": 37}), path="/threads"), then, spans=[(0, 3), (1, 2)]
    )
    replayer = replayer_of(recorded)
    replayer.sent(0)
    if replies_first:
        replayer.inbound.compare(0, Reply(response({"id": reply})))
    if replayer.claim(now) is None:
        replayer.refuse(now)
    if not replies_first:
        replayer.inbound.compare(0, Reply(response({"id": reply})))
    return replayer.verdict().name


@pytest.mark.parametrize("replies_first", [False, True])
@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        (lambda n: request({"conversation_id": n}), "match"),
        (lambda n: request({"chat": {"id": str(n)}}), "match"),
        (lambda n: request({"note": f"This is conversation #{n}."}), "match"),
        (lambda n: request(url=f"http://log.example/threads/{n}/events"), "match"),
        (lambda n: request({"order_id": n}), "mismatch"),
        (lambda n: request({"threads": n}), "mismatch"),
        (lambda n: request({"note": f"Refund {n} dollars."}), "mismatch"),
        (lambda n: request(url=f"http://log.example/orders/{n}"), "mismatch"),
    ],
)
def test_a_counted_id_may_differ_in_a_call_under_a_like_name(call, verdict, replies_first):
    assert with_a_counted_id(call(37), call(1), replies_first=replies_first) == verdict
    for reply in (2, 37):
        found = with_a_counted_id(call(37), call(1), reply=reply, replies_first=replies_first)
        assert found == "mismatch"


def after(recorded, live, **how):
    replayer = Replayer(recorded, Settings(), {}, now=lambda: RECORDED_AT, **how)
    replayer.sent(0)
    replayer.inbound.compare(0, Reply(live))
    return replayer


@pytest.mark.parametrize(
    ("then", "now", "passes"), [(500, 200, True), (500, 500, False), (200, 403, False)]
)
def test_an_error_is_no_expected_result(then, now, passes):
    replayer = after(of_a_service(turn(response(status=then))), response({"ok": True}, now))
    assert (replayer.verdict(expected={"ok": True}).name == "match") == passes


@pytest.mark.parametrize("status", [200, 500])
def test_accept_keeps_the_recorded_cookie_and_takes_no_new_error(status):
    recorded = of_a_service(turn(response({"a": 1}, set_cookie="sid=then; HttpOnly")))
    acceptor = Acceptor(recorded, Machine())
    live = response({"a": 2}, status, set_cookie="sid=now; HttpOnly")
    verdict = after(recorded, live, acceptor=acceptor).verdict()
    [exchange] = acceptor.conclude(verdict, 0).applied_to(recorded, lambda _: True).exchanges
    assert exchange.response.headers == (("set-cookie", "sid=then; HttpOnly"),)
    assert (verdict.name, json.loads(exchange.response.body)) == (
        ("match", {"a": 2}) if status == 200 else ("mismatch", {"a": 1})
    )


def test_a_cookie_names_its_conversation_and_a_token_in_a_query_is_masked():
    secret = "tk_judy_" + "9f8e7d6c5b4a3921"
    first = turn(response(set_cookie="sid=abc; Path=/"), path=f"/chat?token={secret}")
    exchanges = of_a_service(first, turn(response(), cookie="lang=en; sid=abc")).exchanges
    assert conversation_ids(exchanges, ["cookie:sid"]) == ["abc", "abc"]
    assert secret not in Redactor({}).exchange(exchanges[0]).request.url


def test_a_conversation_is_found_in_the_usual_places_and_first_in_the_request():
    exchanges = of_a_service(
        turn(response({"id": 7}), path="/api/conversations"),
        turn(events({"id": "0", "chat_id": 9}), path="/api/conversations/7/messages"),
        turn(response({"threadId": "t8"})),
        turn(response({"id": 5}), path="/orders"),
    ).exchanges
    assert conversation_ids(exchanges) == ["7", "7", "t8", None]
    assert conversation_ids(exchanges, ["$.id", r"regex:tions/(\d+)"]) == ["7", "7", None, "5"]


def mark(number, kind="secret"):
    return f"__REDACTED__{kind}{number}__"


def with_a_renewed_cookie():
    def say(name, sends, gets):
        reply = response(set_cookie=f"sid={mark(gets)}")
        return turn(reply, cookie=f"sid={mark(sends)}", x_correlation_id=name)

    logins = [
        turn(response(set_cookie=f"sid={mark(n)}"), {"password": mark(n + 10)}, f"/login/{user}")
        for n, user in enumerate(("ann", "bob"), 1)
    ]
    return of_a_service(*logins, say("older", 2, 3), say("older", 3, 4), say("bob", 4, 5))


def test_a_conversation_takes_its_users_login_unless_a_setting_replaces_it():
    recording = with_a_renewed_cookie()
    ids = conversation_ids(recording.exchanges)
    assert len(Extraction(recording, ids, "bob", {"cookie"}).turns) == 1
    extraction = Extraction(recording, ids, "bob")
    assert extraction.turns == [recording.exchanges[1], recording.exchanges[4]]
    replayer = after(extraction.cassette_of(extraction.turns), response(set_cookie="sid=now"))
    assert replayer.inbound.request(1).headers[0] == ("cookie", "sid=now")


def test_a_refusal_names_the_setting_and_the_setting_fills_a_masked_field():
    recording = with_a_renewed_cookie()
    hint = after(recording, response(status=401)).verdict().findings[0].hint
    assert 'inbound_headers = { password = "$TEST_PASSWORD" }' in hint
    plan = Plan(Mode.REPLAY, Settings(inbound_headers={"password": "a $WORD"}), None, recording)
    put_in = ClientCredentials(plan, {"WORD": "b"}).put_in
    assert put_in(recording.exchanges[0].request).body.value == {"password": "a b"}
    assert put_in(request(f"password={mark(1)}&u=1", SERVICE)).body == b"password=a%20b&u=1"


def test_a_ticket_that_an_older_segment_holds_readable_is_masked():
    ticket = "Zq7" + "xK2mP9vL4nR8tW1yB5c"
    login = turn(response({"ticket": ticket, "message_id": OLD}), x_correlation_id="bob")
    use = turn(response(), authorization=f"Bearer {mark(1, 'credential')}", x_correlation_id="bob")
    recording = of_a_service(login, use)
    exchanges = tuple(replace(each, replica="r") for each in recording.exchanges)
    extraction = Extraction(replace(recording, exchanges=exchanges), ["bob", "bob"], "bob")
    written = extraction.cassette_of(extraction.carriers).exchanges[0].response.body
    assert json.loads(written) == {"ticket": mark(1, "credential"), "message_id": OLD}


def test_inbound_requests_that_nobody_sent_are_no_pass():
    verdict = replayer_of(of_a_service(turn(response()))).verdict()
    assert [finding.kind for finding in verdict.findings] == ["missing"]


def two_users(*calls):
    turns = [
        turn(response({"stock": "plenty"}), {"text": "hello"}, x_correlation_id=name)
        for name in ("ann", "bob")
    ]
    spans = [(0.1, 5), (0.2, 5), *((n + 1, n + 1.5) for n in range(len(calls)))]
    recording = of_a_service(*turns, *calls, spans=spans)
    return Extraction(recording, conversation_ids(recording.exchanges), "bob")


def picked(extraction, *requests):
    offer, picker = extraction.offer()
    settings = Settings(order="any", allow_unused=True)
    replayer = Replayer(offer, settings, {}, now=lambda: RECORDED_AT, picker=picker)
    replayer.sent(0)
    return [offer.exchanges[replayer.claim(each)] for each in requests], picker


def test_the_answer_that_the_reply_quotes_is_picked_and_rules_the_other_out():
    ask = request(url="http://shop.example/stock")
    extraction = two_users((ask, response({"is": "sold out"})), (ask, response({"is": "plenty"})))
    [call], picker = picked(extraction, ask)
    [choice] = picker.choices
    assert b"plenty" in call.response.body
    assert picker.is_ruled_out(choice, choice.others[0], extraction.own_words())


def test_an_answer_that_shows_nowhere_is_not_ruled_out():
    ask = request(url="http://shop.example/me")
    extraction = two_users((ask, response({"name": "Annie"})), (ask, response({"name": "Bobby"})))
    _, picker = picked(extraction, ask)
    [choice] = picker.choices
    assert not picker.is_ruled_out(choice, choice.others[0], extraction.own_words())
    assert picker.meaning(choice.picked) != picker.meaning(choice.others[0])


def test_a_login_that_another_user_set_off_meanwhile_is_moved_to_where_it_is_needed():
    login, ask = (request(url=f"http://shop.example/{path}") for path in ("login", "stock"))
    _, picker = picked(two_users(ask, login), login, ask)
    assert picker.out_of_place() == {picker.in_order[1]}


def test_a_shared_call_loses_the_id_of_the_user_who_set_it_off():
    login = request(url="http://shop.example/login", x_correlation_id="ann")
    extraction = two_users((login, response(x_echo="for ann")))
    [call], _ = picked(extraction, request(url=login.url))
    made = extraction.cassette_of([*extraction.turns, call], {call.id})
    assert "ann" not in repr(made.exchanges)


def test_a_shared_login_goes_before_the_background_call_that_needs_it():
    login, audit, slow = (request(url=f"http://shop.example/{n}") for n in ("login", "a", "b"))
    spans = [(0, 0.5), (9, 9.1), (9.2, 12), (10, 10.5)]
    recording = of_a_service(
        login, turn(response(), x_correlation_id="bob"), slow, audit, spans=spans
    )
    extraction = Extraction(recording, conversation_ids(recording.exchanges), "bob")
    first, asked, second, third = recording.exchanges
    made = extraction.cassette_of([asked, second, first, third], {first.id})
    assert [each.id for each in made.exchanges] == [asked.id, second.id, first.id, third.id]


@pytest.mark.parametrize(("sent_before", "verdict"), [(1, "match"), (2, "mismatch")])
def test_a_sockets_answer_may_not_come_before_its_question(sent_before, verdict):
    body = b"data: Sure?\n\ndata: Refunded.\n\n"
    said = replace(response(body, 101), chunks=(Chunk(13, 0.2), Chunk(17, 2.0)))
    opening = request(url=f"{SERVICE}/chat", method="GET"), said
    yes = request("yes", f"{SERVICE}/chat", "SEND")
    replayer = replayer_of(of_a_service(opening, yes, spans=[(0.1, 3), (1, 1.1)]))
    for index in (0, 1):
        replayer.inbound.request(index)
        replayer.sent(index)
    replayer.inbound.compare(0, Reply(said, cuts=(sent_before,)))
    assert replayer.verdict().name == verdict


@pytest.mark.parametrize(
    ("call_ends", "last", "verdict"),
    [(2, "c", "match"), (2, "d", "mismatch"), (0.9, "c", "mismatch")],
)
def test_a_client_may_speak_while_a_call_streams_its_reply(call_ends, last, verdict):
    def said(*values):
        body = events(*({"type" if len(each) > 1 else "delta": each} for each in values)).body
        sizes = (len(event) + 2 for event in body.split(b"\n\n")[:-1])
        return replace(
            response(body, 101), chunks=tuple(map(Chunk, sizes, (0.5, 1.2, 1.4, 1.6, 2)))
        )

    opening = request(url=f"{SERVICE}/chat", method="GET"), said("a", "pong", "b", "c", "done")
    ping, spans = request("ping", f"{SERVICE}/chat", "SEND"), [(0.1, 3), (0.2, call_ends), (1, 1.1)]
    replayer = replayer_of(of_a_service(opening, request(), ping, spans=spans))
    replayer.inbound.compare(0, Reply(said("a", "b", last, "done", "pong"), cuts=(2,)))
    assert ("mismatch" if replayer.inbound.changed() else "match") == verdict
