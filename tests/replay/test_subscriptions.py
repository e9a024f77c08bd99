"""An MCP subscription is named by the ID of its request, which differs from run to run."""

import json

from harness.build import cassette, replay, request, response
from wiretape.replay.matching.jsonrpc import stream_pieces
from wiretape.replay.replayer import Replayer
from wiretape.settings.model import Settings

KEY = "io.modelcontextprotocol/subscriptionId"


def listen(number, url="https://tools.example/mcp"):
    return request({"jsonrpc": "2.0", "id": number, "method": "subscriptions/listen"}, url)


def notice(number):
    params = {"_meta": {KEY: number}, "count": 2}
    message = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed", "params": params}
    return f"data: {json.dumps(message, separators=(',', ':'))}\n\n"


def test_a_notification_carries_the_live_subscription_id():
    recorded = cassette((listen(2), response(notice(2))))
    assert replay(recorded, listen(5))["replies"] == [notice(5)]


def test_so_does_one_on_the_pipe_of_a_stdio_server():
    opening = request(url="mcp://files/", method="GET")
    recorded = cassette((opening, response(notice(2))), listen(2, "mcp://files/"))
    replayer = Replayer(recorded, Settings(), {})
    assert [replayer.claim(opening), replayer.claim(listen(5, "mcp://files/"))] == [0, 1]
    [piece] = stream_pieces(recorded.exchanges, 0)
    assert piece.answers is None
    assert replayer.piece(piece, 0).decode() == notice(5)
