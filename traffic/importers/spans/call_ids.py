"""Mends the IDs of tool calls in Responses, for which OpenLLMetry writes those of their items."""

from dataclasses import replace

from ...providers.step import Message
from .model_call import ModelCall

_OF_AN_ITEM = "fc_"


def mend_call_ids(calls: list[ModelCall]) -> None:
    """Give each such call the ID that its result names. `calls` are in start order."""
    real: dict[str | None, str] = {}
    last_reply: dict[str, Message | None] = {}
    for call in calls:
        messages = call.messages
        # With `previous_response_id`, a request does not repeat the calls that it answers.
        if not any(each.tool_calls for each in messages):
            messages = [last_reply.get(call.span.trace) or Message("assistant"), *messages]
        real |= _real_ids(messages)
        last_reply[call.span.trace] = call.reply.message

    def mended(message: Message) -> Message:
        asked = tuple(replace(each, id=real.get(each.id, each.id)) for each in message.tool_calls)
        return replace(message, tool_calls=asked)

    for call in calls if real else ():
        call.messages = list(map(mended, call.messages))
        call.reply = replace(call.reply, message=call.reply.message and mended(call.reply.message))


def _real_ids(messages: list[Message]) -> dict[str | None, str]:
    asked = [call.id or "" for message in messages for call in message.tool_calls]
    answered = [result.call_id or "" for message in messages for result in message.tool_results]
    unmatched = set(asked) ^ set(answered)
    wrong = [name for name in asked if name in unmatched and name.startswith(_OF_AN_ITEM)]
    right = [name for name in answered if name in unmatched and name]
    return dict(zip(wrong, right, strict=True)) if len(wrong) == len(right) else {}
