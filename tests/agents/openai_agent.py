import json
import sys

import openai

client = openai.OpenAI()
tools = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]


def ask(messages, streaming):
    arguments = {"model": "gpt-4o-mini", "messages": messages, "tools": tools}
    if not streaming:
        return client.chat.completions.create(**arguments).choices[0].message
    with client.chat.completions.stream(**arguments) as stream:
        return stream.get_final_completion().choices[0].message


for streaming in (False, True):
    messages = [{"role": "user", "content": "Weather in Jeju?"}]
    call = ask(messages, streaming).tool_calls[0]
    print(call.function.name, json.loads(call.function.arguments))
    function = {"name": call.function.name, "arguments": call.function.arguments}
    messages += [
        {
            "role": "assistant",
            "tool_calls": [{"id": call.id, "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": call.id, "content": sys.argv[1]},
    ]
    print(ask(messages, streaming).content)
