"""Scripted stand-ins for models: each asks for the weather tool, then answers with its result."""

import json


def sse(data, event=None):
    return (f"event: {event}\n" if event else "") + f"data: {json.dumps(data)}\n\n"


def openai_chat(handler):
    request = handler.seen.json
    last = request["messages"][-1]
    base = {"id": f"chatcmpl-{handler.number}", "created": 1, "model": request["model"]}
    if last["role"] == "tool":
        message = {"role": "assistant", "content": f"It is {last['content']} in 제주."}
        deltas = [{"content": word} for word in message["content"].partition(" ")]
    else:
        call = {"id": "call_1", "type": "function"}
        function = {"name": "weather", "arguments": '{"city": "Jeju"}'}
        message = {"role": "assistant", "tool_calls": [call | {"function": function}]}
        pieces = [call | {"function": function | {"arguments": '{"city"'}}]
        pieces.append({"function": {"arguments": ': "Jeju"}'}})
        deltas = [{"tool_calls": [piece | {"index": 0}]} for piece in pieces]
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
        return handler.reply(
            base | {"object": "chat.completion", "choices": [choice], "usage": usage}
        )
    choices = [{"delta": delta} for delta in [{"role": "assistant"}, *deltas]]
    choices.append({"delta": {}, "finish_reason": "stop"})
    base["object"] = "chat.completion.chunk"
    events = [sse(base | {"choices": [choice | {"index": 0}]}) for choice in choices]
    return handler.stream([*events, "data: [DONE]\n\n"])


def anthropic_messages(handler):
    request = handler.seen.json
    last = request["messages"][-1]["content"]
    if isinstance(last, list):
        block = {"type": "text", "text": f"It is {last[0]['content']} in 제주."}
        opening = block | {"text": ""}
        deltas = [{"type": "text_delta", "text": word} for word in block["text"].partition(" ")]
    else:
        block = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Jeju"}}
        opening = block | {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in ('{"city"', ':"Jeju"}')]
    message = {"id": f"msg_{handler.number}", "type": "message", "role": "assistant"}
    message |= {"model": request["model"], "usage": {"input_tokens": 20, "output_tokens": 5}}
    if not request.get("stream"):
        return handler.reply(message | {"content": [block], "stop_reason": "end_turn"})
    events = [
        {"type": "message_start", "message": message | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": message["usage"]},
        {"type": "message_stop"},
    ]
    return handler.stream([sse(event, event["type"]) for event in events])
