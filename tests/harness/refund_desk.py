"""A refund agent with its pytest suite, a tool's server, and scripted stand-ins for models."""

import json
from collections import Counter

AGENT = """
import json, os, urllib.request
import openai

client = openai.OpenAI(max_retries=0)

def refund(order):
    url = f"{os.environ['UPSTREAM']}/refund?order={order}"
    return urllib.request.urlopen(url, b"").read().decode()

def handle(text):
    messages, used = [{"role": "user", "content": text}], []
    while True:
        model = os.environ.get("MODEL", "gpt-4o")
        reply = client.chat.completions.create(model=model, messages=messages).choices[0].message
        if not reply.tool_calls:
            return used
        [call] = reply.tool_calls
        used.append(call.function.name)
        result = refund(**json.loads(call.function.arguments))
        messages += [reply, {"role": "tool", "tool_call_id": call.id, "content": result}]
"""
# The same with no SDK, which takes a second to load in each run.
PLAIN_AGENT = """
import json, os, urllib.request

def post(url, body, **headers):
    sent = urllib.request.Request(url, json.dumps(body).encode(), headers)
    sent.add_header("content-type", "application/json")
    return json.load(urllib.request.urlopen(sent))

def ask(*messages):
    body = {"model": os.environ.get("MODEL", "gpt-4o"), "messages": messages}
    url, key = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
    return post(f"{url}/chat/completions", body, authorization=f"Bearer {key}")["choices"][0]

question = {"role": "user", "content": "refund 1"}
reply = ask(question)["message"]
order = json.loads(reply["tool_calls"][0]["function"]["arguments"])["order"]
result = post(f"{os.environ['UPSTREAM']}/refund?order={order}", {})
ask(question, reply, {"role": "tool", "tool_call_id": "call_1", "content": str(result)})
"""
TESTS = """
from desk import handle

@pytest.mark.wiretape
@pytest.mark.parametrize("order", [1, 2])
def test_refund(order):
    assert handle(f"refund {order}") == ["refund"]

@pytest.mark.wiretape
def test_greeting():
    assert handle("hello") == []
"""


def stand_in():
    """`gpt-4o-mini` skips the tool one time in three, `never` always, and `stray` mistypes."""
    asked = Counter()

    def answer(handler):
        model, last = handler.seen.json["model"], handler.seen.json["messages"][-1]
        if model == "unheard-of":
            handler.reply({"error": {"message": f"model: {model}"}}, status=404)
            return
        message = {"role": "assistant", "content": "Sorry." if model == "never" else "Done."}
        if last["content"].startswith("refund"):
            asked[model, last["content"]] += 1
            is_third = asked[model, last["content"]] % 3 == 0
            order = 99 if model == "stray" else int(last["content"].split()[1])
            function = {"name": "refund", "arguments": json.dumps({"order": order})}
            if model != "never" and not (model == "gpt-4o-mini" and is_third):
                call = {"id": "call_1", "type": "function", "function": function}
                message = {"role": "assistant", "tool_calls": [call]}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        usage = {"prompt_tokens": 1000, "completion_tokens": 0}
        handler.reply({"id": "c", "model": model, "choices": [choice], "usage": usage})

    return answer


def refund_desk(cli, upstream):
    (cli.folder / "desk.py").write_text(AGENT)
    (cli.folder / "plain.py").write_text(PLAIN_AGENT)
    upstream.endpoints["/v1/chat/completions"] = stand_in()
    upstream.endpoints["/refund"] = lambda handler: handler.reply({"ok": True})
    cli.env["OPENAI_BASE_URL"] = f"{upstream.url}/v1"
    cli.env["OPENAI_API_KEY"] = "made-up-" + "k3Y9" * 4
