"""The least that a mitmproxy addon can do to replay: answer from a dictionary, checking nothing."""

import json
from pathlib import Path

from mitmproxy import http

FILE = Path("answers.json")
answers = json.loads(FILE.read_text()) if FILE.exists() else {}
is_recording = not answers


def request(flow: http.HTTPFlow) -> None:
    if not is_recording:
        body = answers[flow.request.content.decode()].encode()
        flow.response = http.Response.make(200, body, {"content-type": "application/json"})


def response(flow: http.HTTPFlow) -> None:
    if is_recording:
        answers[flow.request.content.decode()] = flow.response.content.decode()


def done() -> None:
    if is_recording:
        FILE.write_text(json.dumps(answers))
