"""Whose a call is that carries no ID. Each case lists the owner of every outbound call."""

from dataclasses import replace

import pytest

from harness.build import request, response
from harness.service_traffic import SERVICE, exchange, http, inbound, model, order_turn, recording
from harness.trace import asks, rows, says, told, user
from wiretape.traffic.cassette.model import Chunk, Exchange, Request, Response

HELLO = "Hello, I need help"


def owners(*exchanges):
    """An unassigned call gives the set of those whose it may be."""
    calls = [call for call in rows(recording(*exchanges)) if call.kind != "inbound"]
    return [call.conversation or set(call.may_belong_to) for call in calls]


def both(said_a, said_b, answer_a="Done.", answer_b="Done."):
    return inbound("a", said_a, answer_a, 0, 10), inbound("b", said_b, answer_b, 0.1, 10)


def test_tool_loops_side_by_side_with_the_same_tool_call_ids():
    assert owners(*order_turn("a", "A1", 0), *order_turn("b", "A17", 0.1)) == ["a", "b"] * 3


def test_time_alone_does_for_a_lone_turn_on_the_same_replica():
    turns = [replace(each, replica=name) for each, name in zip(both("x", "y"), "12", strict=True)]
    calls = [replace(http("/clock", n), replica=name) for n, name in enumerate("213", 1)]
    assert owners(*turns, *calls, replace(http("/clock", 11), replica="1")) == [
        *("b", "a"),
        *(set(), set()),
    ]


@pytest.mark.parametrize(
    ("prompt", "owner"),
    [
        ("yes", "a"),
        ("yes, refund my order", "b"),
        ("The user says: YES,  refund my order", "b"),
        ("An example: yes, refund my order. The user says: yes", {"a", "b"}),
        ("Say yes or no: bitte erstatten", {"a", "b"}),
    ],
)
def test_a_message_inside_another(prompt, owner):
    assert owners(*both("yes", "yes, refund my order"), model(prompt, "OK", 1)) == [owner]


def test_the_same_first_message_is_told_apart_by_the_reply_that_was_passed_on():
    turns = both(HELLO, HELLO, "What can I do for you?", "How can I help?")
    calls = model(HELLO, "How can I help?", 1), model(HELLO, "What can I do for you?", 2)
    assert owners(*turns, *calls) == ["b", "a"]


def test_the_same_message_and_reply_stay_unassigned_even_if_one_turn_failed():
    turns = both(HELLO, HELLO, "How can I help?", "Internal error")
    calls = [model(HELLO, "How can I help?", at) for at in (1, 2)]
    assert owners(*turns, *calls) == [{"a", "b"}] * 2


def test_a_later_turn_tells_whose_the_first_was_and_history_tells_the_next():
    later = inbound("b", "My lamp is broken", "Sorry", 11, 14)
    history = [user(HELLO), says("Two"), user("My lamp is broken")]
    thanks = inbound("a", "Thanks!", "Bye", 20, 25), inbound("b", "Thanks!", "Bye", 20, 25)
    assert owners(
        *both(HELLO, HELLO),
        model(HELLO, "One", 1),
        model(HELLO, "Two", 2),
        later,
        model(history, "Sorry", 12),
        *thanks,
        model([*history, says("Sorry"), user("Thanks!")], "Bye", 21),
    ) == [{"a", "b"}, "b", "b", "b"]


def test_a_history_that_leaked_from_another_user_does_not_move_the_call():
    leaked = [user("My card is 1234"), says("Noted, thank you."), user("What do you know?")]
    calls = model("My card is 1234", "Noted, thank you.", 1), model(leaked, "A card", 3)
    assert owners(*both("My card is 1234", "What do you know?"), *calls) == ["a", "b"]


def test_the_user_in_a_system_prompt_tells_the_same_message_apart():
    turns = [inbound(name, HELLO, "Hi", 0, 9, user_id=f"{name}-user-7") for name in "ab"]
    assert owners(*turns, model(HELLO, "Hi", 1, system="You help b-user-7.")) == ["b"]


def test_a_tool_goes_by_its_arguments_or_by_an_answer_that_only_it_got():
    first, second = asks(search={"q": "lamps"}), asks(search={"q": "lamps", "limit": 10})
    assert owners(
        *both("Find a lamp", "Find ten lights"),
        model("Find a lamp", first, 1),
        model("Find ten lights", second, 1.1),
        http("/search?q=lamps&limit=10", 2),
        http("/me", 3, {"name": "Bo Berg"}),
        model([user("Find ten lights"), second, told("search", "{'name': 'Bo Berg'}")], "OK", 5),
    ) == ["a", "b", {"a", "b"}, "b", "b"]


def test_work_that_outlasts_its_turn_is_not_charged_to_the_next_user():
    turns = inbound("a", "My lamp is broken", "Sorry", 0, 2), inbound("b", HELLO, "Hi", 3, 9)
    title = model("Give this a title: My lamp is broken", "Lamp", 4, system="You write titles.")
    assert owners(*turns, title) == [{"a"}]


def test_a_call_of_a_turn_that_is_not_recorded_yet_is_not_charged_to_another():
    calls = model(HELLO, "Hi", 1), model("My lamp is broken", "Sorry", 2)
    assert owners(inbound("a", HELLO, "Hi", 0, 9), *calls) == ["a", {"a"}]


def test_an_id_outweighs_the_content():
    call = model("My lamp is broken", "Sorry", 1, x_correlation_id="b")
    assert owners(*both("My lamp is broken", HELLO), call) == ["b"]


@pytest.mark.parametrize(
    "stream",
    [
        'data: {"type":"token","delta":"It is "}\n\ndata: {"type":"token","delta":"late."}\n\n',
        "data: It is \n\ndata: late.\n\ndata: [DONE]\n\n",
        '{"text":"It is "}\n{"text":"late."}\n',
        "It is late.",
    ],
)
def test_a_streamed_answer_is_joined(stream):
    asked = request(b"", f"{SERVICE}/ask?q=What+time+is+it", "GET")
    [call] = rows(recording(exchange((asked, response(stream)), 0, 1, inbound=True)))
    assert (call.turn.said, call.turn.answered) == ("What time is it", "It is late.")


def test_each_message_on_a_websocket_is_a_turn():
    url, events = "ws://127.0.0.1:8000/ws", [b"data: One\n\n", b"data: Two\n\n"]
    chunks = (Chunk(len(events[0]), 3), Chunk(len(events[1]), 8))
    opened = Response(101, (), b"".join(events), 0.1, chunks)
    opening = Request("GET", url, (("x-correlation-id", "a"),))
    sent = [(request({"text": text}, url, "SEND"), response(b"", 202)) for text in ("Hi", "More")]
    calls = rows(
        recording(
            Exchange("", opening, opened, 0, 20, inbound=True),
            *(exchange(pair, at, at, inbound=True) for pair, at in zip(sent, (1, 5), strict=True)),
            model("Hi", "One", 2),
            model("More", "Two", 6),
            http("/while-it-is-idle", 15),
        )
    )
    turns = [(call.during.turn.said, call.during.turn.answered) for call in calls if call.during]
    assert turns == [("Hi", "One"), ("More", "Two")]
    assert [call.conversation for call in calls] == ["a"] * 5 + [None]
