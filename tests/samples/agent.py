"""The agent of the frozen cassettes, which makes every kind of call. It must stay as it is."""

import json
from http.client import IncompleteRead
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from websockets.sync.client import connect

from wiretape.sdk import outcome, span, state, tool

API = "http://127.0.0.1:8767"
answers = []


def call(path, body=None):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with urlopen(Request(API + path, data, {"authorization": "Bearer none"})) as response:
            answers.append(response.read())
    except HTTPError as error:
        answers.append(error.code)
    except IncompleteRead as error:
        answers.append(error.partial)
    except OSError:
        answers.append("dropped")
    return answers[-1]


@tool
def weather(city):
    return {"city": city, "sky": "clear"}


messages = [{"role": "system", "content": "Be brief. " * 120}, {"role": "user", "content": "Jeju?"}]
with span("plan", attempt=1):
    reply = json.loads(
        call("/v1/chat/completions", {"model": "m", "messages": messages, "seed": 1})
    )
result = {"role": "tool", "tool_call_id": "call_1", "content": json.dumps(weather("Jeju"))}
messages += [reply["choices"][0]["message"], result]
state("plan", ["look", "answer"])
call("/v1/chat/completions", {"model": "m", "messages": messages, "stream": True})
for text in (b"one", b"two"):
    call("/notes", b"line\n" * 250 + text)
call("/image?size=2", b"\xff\0\1")
for path in ("/busy", "/cut", "/dropped"):
    call(path)
with connect("ws://127.0.0.1:8768/live") as socket:
    socket.send("ping")
    answers.append(socket.recv(10))
outcome({"calls": len(answers)})
print(*map(ascii, answers), sep="\n")
