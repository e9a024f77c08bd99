"""Model calls and trajectories in a few words each."""

import json

from harness.build import request, response
from wiretape.settings.model import Settings
from wiretape.trajectory.build import build_trajectory

CHAT = "https://api.openai.com/v1/chat/completions"


def rows(recorded):
    return build_trajectory(recorded, Settings(), priced=False).calls


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(**tools):
    """A reply that calls each named tool, whose call ID is its name."""
    calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for name, given in tools.items()
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def told(name, text):
    return {"role": "tool", "tool_call_id": name, "content": text}


def turn(system, messages, reply, model="gpt-4o-mini", tools=(), **headers):
    """`reply` is a message, or an error status."""
    body = {"model": model, "messages": [{"role": "system", "content": system}, *messages]}
    body["tools"] = [{"type": "function", "function": {"name": name}} for name in tools]
    if isinstance(reply, int):
        return request(body, CHAT, **headers), response({"error": {"message": "busy"}}, reply)
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    answer = {"model": model, "choices": [{"message": reply}], "usage": usage}
    return request(body, CHAT, **headers), response(answer)
