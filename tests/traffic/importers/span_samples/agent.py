"""The agent of `openinference-chat`, with no SDK. `helper` puts its tool under `@tool`."""

import json
import os
import sys
from urllib.request import Request, urlopen

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"name": "weather", "description": "The weather in a city.", "parameters": SCHEMA}


def weather(city, unit="C") -> str:
    assert "helper" not in sys.argv, "the spans should have answered"
    return json.dumps({"sky": "sunny", "city": city, "degrees": 21})


def ask(messages):
    body = {"model": "gpt-4o", "messages": messages, "temperature": 0.2}
    body["tools"] = [{"type": "function", "function": TOOL}]
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urlopen(Request(url, json.dumps(body).encode())) as response:
        return json.load(response)["choices"][0]["message"]


if "helper" in sys.argv:
    from wiretape.sdk import tool

    weather = tool(weather)

history = [{"role": "system", "content": os.environ.get("SYSTEM", "You plan trips.")}]
for question in ("Weather in Jeju?", "And tomorrow?"):
    history.append({"role": "user", "content": question})
    while calls := (reply := ask(history)).get("tool_calls"):
        history.append(reply)
        for call in calls:
            result = weather(**json.loads(call["function"]["arguments"]))
            history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    history.append(reply)
    print(reply["content"])
