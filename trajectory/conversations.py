"""Finds the earlier model call that a request carries on, and what it adds."""

from dataclasses import replace

from ..traffic.providers.openai_responses import read_stored_items
from ..traffic.providers.step import Message, Prompt
from ..traffic.wire import jsontree
from .model import Call

type _Fingerprint = int

_LOOK_BACK = 64
"""How many messages a turn may add and still be recognised."""
_MOST_CANDIDATES = 8


class Conversations:
    """Takes the turns of a run in order, and sets `continues` and `new_messages` on each."""

    def __init__(self) -> None:
        self._fingerprints: dict[int, _Fingerprint] = {}
        self._by_reply_id: dict[str, Call] = {}
        self._by_reply: dict[_Fingerprint, Call] = {}
        self._by_prompt: dict[tuple[int, _Fingerprint], list[Call]] = {}
        """By the number of messages that were sent, and the last of them."""

    def link(self, call: Call) -> None:
        prompt = call.prompt
        call.continues, already_sent = self._find_earlier_call(prompt)
        call.new_messages = prompt.messages[already_sent:]
        if call.continues and prompt.previous_response_id is None:
            call.new_messages = _without_echo(call.new_messages, call.continues.reply)
        if prompt.messages:
            key = (len(prompt.messages), self._fingerprint(prompt.messages[-1]))
            self._by_prompt.setdefault(key, []).append(call)
        if call.step and call.step.reply.id:
            self._by_reply_id[call.step.reply.id] = call
        if call.reply and (call.reply.text or call.reply.tool_calls):
            self._by_reply[self._fingerprint(call.reply)] = call

    def _find_earlier_call(self, prompt: Prompt) -> tuple[Call | None, int]:
        """Return that call, and how many of this prompt's messages it had been sent."""
        if prompt.previous_response_id:
            return self._by_reply_id.get(prompt.previous_response_id), 0
        messages = prompt.messages
        lengths = range(len(messages), max(len(messages) - _LOOK_BACK, 0), -1)
        for length in lengths:
            if candidates := self._calls_that_sent(prompt, length):
                return candidates[-1], length
        # Its history was trimmed or edited, but may still hold a reply that we know.
        for length in lengths:
            if earlier := self._by_reply.get(self._fingerprint(messages[length - 1])):
                return earlier, length - 1
        return None, 0

    def _calls_that_sent(self, prompt: Prompt, length: int) -> list[Call]:
        """Return the calls that sent the first `length` messages, and that this may go on from."""
        messages = prompt.messages
        alike = self._by_prompt.get((length, self._fingerprint(messages[length - 1])), [])
        same = [
            one for one in alike[-_MOST_CANDIDATES:] if one.prompt.messages == messages[:length]
        ]
        if length == len(messages):
            # It is asked again. Unless that follows an error, it is another agent's question.
            return [call for call in same if call.error]
        following = messages[length]
        if following.role == "assistant":
            return [call for call in same if _is_part_of(following, call.reply)] or same
        return [call for call in same if call.prompt.system == prompt.system]

    def _fingerprint(self, message: Message) -> _Fingerprint:
        if id(message) not in self._fingerprints:
            calls = [(call.name, jsontree.canonical(call.arguments)) for call in message.tool_calls]
            results = [result.text for result in message.tool_results]
            self._fingerprints[id(message)] = hash((message.role, message.text, *calls, *results))
        return self._fingerprints[id(message)]


def follow_stored_conversations(calls: list[Call]) -> None:
    """Restate each call in a stored conversation as one that names the response before it."""
    latest_response: dict[str, str | None] = {}
    added_since: dict[str, list[Message]] = {}
    for call in calls:
        step = call.step
        if step is None and (stored := read_stored_items(call.exchange)):
            conversation, is_new, messages = stored
            added_since.setdefault(conversation, []).extend(messages)
            if is_new:
                latest_response[conversation] = None
        elif step and (conversation := step.prompt.conversation):
            # A conversation from before the recording names itself, which no response answers to.
            previous = latest_response.get(conversation, conversation)
            sent = (*added_since.get(conversation, []), *step.prompt.messages)
            prompt = replace(step.prompt, messages=sent, previous_response_id=previous)
            call.step = replace(step, prompt=prompt)
            if step.reply.id and not call.error:
                latest_response[conversation] = step.reply.id
                added_since.pop(conversation, None)


def full_history(call: Call) -> tuple[Message, ...]:
    """Return all that the model saw, with the turns that the provider kept on its side."""
    newest_first = list(reversed(call.prompt.messages))
    while call.prompt.previous_response_id and call.continues:
        call = call.continues
        if call.reply:
            newest_first.append(call.reply)
        newest_first += reversed(call.prompt.messages)
    return tuple(reversed(newest_first))


def _without_echo(added: tuple[Message, ...], reply: Message | None) -> tuple[Message, ...]:
    """Drop the model's own reply, which may come back as several items, or reworded."""
    kept: list[Message] = []
    for index, message in enumerate(added):
        if message.role != "assistant":
            return (*kept, *added[index:])
        if not _is_part_of(message, reply):
            kept.append(message)
    return tuple(kept)


def _is_part_of(message: Message, reply: Message | None) -> bool:
    if reply is None:
        return False
    asked = [(call.name, call.arguments) for call in reply.tool_calls]
    has_calls = all((call.name, call.arguments) in asked for call in message.tool_calls)
    return has_calls and message.text.strip() in reply.text
