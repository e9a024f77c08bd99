"""Find the results of tools in a model's request, also those that an agent sends as plain text."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, count, islice, takewhile

from ...traffic.cassette.model import Exchange
from ...traffic.providers.decode import Decoder, api_of, layout_of
from ...traffic.providers.layout import Layout
from ...traffic.providers.step import Api, ToolCall
from ...traffic.wire import walk
from ...traffic.wire.jsontree import Json, JsonPath, value_at

_ANNOUNCES_A_RESULT = re.compile(r"\s*(?:Observation:|(?:USER: )?I ran this command:)")
"""How smolagents and aider begin a user message that holds a tool's result."""


def is_in_result(request: Json, path: JsonPath, api: Api | None = None) -> bool:
    """Tell whether the path leads into a tool's result, or into a user message that may be one.

    An agent whose model calls tools in plain text sends the result as the next user message.
    """
    layout, node = layout_of(api), request
    for key in path:
        if isinstance(node, list) and isinstance(key, int) and key < len(node):
            if _may_be_a_result_in_text(node, key, layout):
                return True
            node = node[key]
        elif isinstance(node, dict) and isinstance(key, str):
            node = node.get(key)
        else:
            break
    return layout.part_at(request, path) == "tool result"


class AnsweredCalls:
    """Finds the tool call that a result in a recorded request answers."""

    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges = exchanges

    def at(self, index: int, request: Json, path: JsonPath) -> ToolCall | None:
        """`path` leads into the result, in the view `request` of the exchange at `index`."""
        api = api_of(self._exchanges[index].request)
        layout = layout_of(api)
        if layout.part_at(request, path) != "tool result":
            return None
        depth = next(n for n in count(2) if layout.part_at(request, path[:n]) == "tool result")
        result = value_at(request, path[:depth])
        if not isinstance(result, dict):
            return None
        prompt = self._decoder.prompt(self._exchanges[index].request)
        messages = prompt.messages if prompt else ()
        calls = [call for message in messages for call in message.tool_calls]
        if call_id := layout.call_id(result, str(path[depth - 1])):
            everywhere = chain(reversed(calls), self._asked_for_before(index))
            return next((call for call in everywhere if call.id == call_id), None)
        # With no IDs, a tool's results come in the order of its calls.
        name = layout.label(result, "tool name")
        earlier = takewhile(lambda each: each[0] != path[:depth], walk.nodes(request))
        position = sum(
            layout.label(node, "tool name") == name
            and layout.part_at(request, here) == "tool result"
            and layout.part_at(request, here[:-1]) != "tool result"
            for here, node in earlier
        )
        return next(islice((call for call in calls if call.name == name), position, None), None)

    def _asked_for_before(self, index: int) -> Iterator[ToolCall]:
        """Yield the calls in earlier replies, for a provider that keeps the history itself."""
        for exchange in reversed(self._exchanges[:index]):
            if step := self._decoder.step(exchange):
                yield from step.tool_calls

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._exchanges)


def result_key(item: Json, api: Api | None) -> str | None:
    """Tell which call this item of a conversation answers: its ID, or else its tool's name."""
    if not isinstance(item, dict):
        return None
    layout = layout_of(api)
    if layout.block_of(item) == "tool result":
        return _answered_call(item, None, layout)
    for wrapper in layout.keys_for("tool result"):
        if isinstance(inner := item.get(wrapper), dict):
            return _answered_call(inner, wrapper, layout)
    parts = layout.content_of(item)
    return result_key(parts[0], api) if layout.role_of(item) and len(parts) == 1 else None


def _answered_call(result: dict[str, Json], wrapper: str | None, layout: Layout) -> str | None:
    name = layout.label(result, "tool name")
    return layout.call_id(result, wrapper) or (f"tool {name}" if name else None)


def _may_be_a_result_in_text(messages: list[Json], position: int, layout: Layout) -> bool:
    """Tell whether this is a user message that comes right after the model's, or says it does."""
    message = messages[position]
    if layout.role_of(message) != "user":
        return False
    if _ANNOUNCES_A_RESULT.match(layout.label(message, "content")):
        return True
    return position > 0 and layout.role_of(messages[position - 1]) == "assistant"
