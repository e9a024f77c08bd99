"""A service's recording in memory: turns, and the calls made during them."""

from dataclasses import replace

from harness.build import RECORDED_AT, request, response
from harness.trace import asks, says, told, turn, user
from wiretape.traffic.cassette.model import Cassette, Closing, Exchange, Header

SYSTEM = "You are a support agent."
SERVICE = "http://127.0.0.1:8000"


def exchange(pair, start, end, **fields):
    asked, answer = pair
    answer = replace(answer, at=end)
    return Exchange("", asked, answer, start, end, **fields)


def inbound(name, said, answered, start, end, status=200, **fields):
    headers = {"x_correlation_id": name} if name else {}
    asked = request({"message": said, **fields}, f"{SERVICE}/chat", **headers)
    return exchange((asked, response({"reply": answered}, status)), start, end, inbound=True)


def model(messages, reply, start, system=SYSTEM, **headers):
    """A text stands for one message of that side."""
    messages = [user(messages)] if isinstance(messages, str) else messages
    reply = says(reply) if isinstance(reply, str) else reply
    return exchange(turn(system, messages, reply, **headers), start, start + 0.5)


def http(path, start, body="fine", status=200, **headers):
    asked = request(b"", f"https://shop.example{path}", "GET", **headers)
    return exchange((asked, response(body, status)), start, start + 0.1)


def order_turn(name, order, start, *, fails=False, **fields):
    """A turn of 9 s with two model calls, and a tool's call between them."""
    said, asked = f"Where is my order {order}?", asks(look_up={"order": order})
    answer = f"Order {order} is on its way."
    return [
        inbound(name, said, answer, start, start + 9, 500 if fails else 200, **fields),
        model(said, asked, start + 1),
        http(f"/orders/{order}", start + 3, "shipped"),
        model([user(said), asked, told("look_up", "shipped")], answer, start + 5),
    ]


def recording(*exchanges, replica=None, exit_code=None):
    in_order = sorted(exchanges, key=lambda each: each.start)
    named = tuple(replace(each, id=f"x{n}") for n, each in enumerate(in_order, 1))
    duration = max(each.end for each in named)
    return Cassette(Header(RECORDED_AT, replica=replica), named, (), Closing(exit_code, duration))
