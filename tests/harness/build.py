"""Cassettes and replays in memory, for the tests that need no socket."""

import json
from datetime import UTC, datetime

from wiretape.replay.replayer import Replayer
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.model import (
    Cassette,
    Closing,
    Exchange,
    Header,
    Request,
    Response,
    parse_body,
)

URL = "https://tools.example/api/run"
RECORDED_AT = datetime(2026, 3, 10, 12, 0, tzinfo=UTC)


def as_bytes(body):
    if isinstance(body, str):
        return body.encode()
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def request(body=b"", url=URL, method="POST", **headers):
    pairs = tuple((name.replace("_", "-"), value) for name, value in headers.items())
    return Request(method, url, pairs, parse_body(as_bytes(body)))


def response(body=b"{}", status=200, **headers):
    pairs = tuple((name.replace("_", "-"), value) for name, value in headers.items())
    return Response(status, pairs, as_bytes(body))


def cassette(*calls, spans=None, machine=None):
    """Each call is a request or a (request, response) pair. Without `spans`, one after another."""
    pairs = [call if isinstance(call, tuple) else (call, response()) for call in calls]
    spans = spans or [(n + 0.1, n + 0.6) for n in range(len(pairs))]
    exchanges = tuple(
        Exchange(f"x{n}", *pair, *span)
        for n, (pair, span) in enumerate(zip(pairs, spans, strict=True), 1)
    )
    return Cassette(
        Header(RECORDED_AT, machine=machine), exchanges, closing=Closing(0, float(len(pairs)))
    )


def replay(recorded, *requests, environment=None, now=RECORDED_AT, evidence=None, **settings):
    """The verdict as JSON, with `answers`: the step that answered each request, or None."""
    replayer = Replayer(
        recorded, Settings(**settings), environment or {}, evidence=evidence, now=lambda: now
    )
    answers, replies = [], []
    for live in requests:
        reply = replayer.answer_side_traffic(live)
        index = None if reply else replayer.claim(live)
        if index is None and not reply:
            replayer.refuse(live)
        replies.append(replayer.serve(index) if isinstance(index, int) else reply)
        answers.append(index + 1 if isinstance(index, int) else None)
    return replayer.verdict().as_json() | {"answers": answers, "replies": Replies(replies)}


class Replies(list):
    """Kept out of the way of tests that dump the report as JSON."""

    def __init__(self, responses):
        super().__init__(r and r.body.decode(errors="replace") for r in responses)
        self.responses = responses


def kinds(report):
    return [(finding["kind"], finding["step"]) for finding in report["findings"]]


def changes(report):
    return [(d["path"], d["recorded"], d["actual"]) for d in report["findings"][0]["differences"]]
