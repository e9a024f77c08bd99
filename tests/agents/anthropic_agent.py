import sys

import anthropic

client = anthropic.Anthropic()
tools = [{"name": "weather", "input_schema": {"type": "object"}}]


def ask(messages, streaming):
    arguments = {"model": "stand-in", "max_tokens": 99, "messages": messages, "tools": tools}
    if not streaming:
        return client.messages.create(**arguments).content[0]
    with client.messages.stream(**arguments) as stream:
        return stream.get_final_message().content[0]


for streaming in (False, True):
    messages = [{"role": "user", "content": "Weather in Jeju?"}]
    call = ask(messages, streaming)
    print(call.name, call.input)
    use = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}
    result = {"type": "tool_result", "tool_use_id": call.id, "content": sys.argv[1]}
    messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    print(ask(messages, streaming).text)
