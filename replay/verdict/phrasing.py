"""Say what a difference between two requests means to the agent.

The difference is undone in a copy of the actual request, and the two are decoded and compared.
So nothing here knows where a provider keeps things, and each sentence is about one difference only.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...traffic.cassette import grpc, local
from ...traffic.cassette.model import Document, Request
from ...traffic.providers.decode import Decoder, api_of, layout_of
from ...traffic.providers.layout import Part
from ...traffic.providers.step import Message, Prompt, Tool, ToolCall, ToolResult
from ...traffic.text import printable, shortened
from ...traffic.wire import jsontree, protobuf
from ...traffic.wire.jsontree import Json, JsonPath
from ..difference import ABSENT, Difference, Side
from .changes import argument_change, fate, tool_call_changes

_MOST_NAMED = 3

type _Piece = Message | ToolCall | ToolResult


class _Owners:
    """Tells which tool gave a result.

    `old` is the actual prompt with one difference undone. So it holds a recorded result beside the
    actual calls, and only the `recorded` prompt knows whose that result was.
    """

    def __init__(self, old: Prompt, new: Prompt, recorded: Prompt) -> None:
        self._old, self._new, self._recorded = old, new, recorded

    def now(self, result: ToolResult) -> str | None:
        return _tool_of(result, self._new) or _tool_of(result, self._old)

    def then(self, result: ToolResult) -> str | None:
        """Find the result in the recording: by its call's ID, its text, or else its place."""
        recorded, here = _results(self._recorded), _results(self._old)
        same_call = [each for each in recorded if each.call_id and each.call_id == result.call_id]
        same_text = [each for each in recorded if each.text == result.text]
        places = zip(recorded, here, strict=False) if len(recorded) == len(here) else ()
        same_place = [each for each, own in places if own is result]
        found = [each for each in same_call + same_place if each in same_text]
        found = found or same_text or same_call or same_place
        return (_tool_of(found[0], self._recorded) if found else None) or self.now(result)


def _results(prompt: Prompt) -> list[ToolResult]:
    return [result for message in prompt.messages for result in message.tool_results]


def _tool_of(result: ToolResult, prompt: Prompt) -> str | None:
    """Name the tool of the latest call with the result's ID before it, as IDs may be used again."""
    name = None
    for message in prompt.messages:
        for call in message.tool_calls:
            if call.id and call.id == result.call_id:
                name = call.name
        if name and any(each is result for each in message.tool_results):
            break
    return result.name or name


def describe(recorded: Request, actual: Request, difference: Difference) -> str | None:
    """Return one printable line, or `None` if the difference's path says it all.

    The names in the line may be taken from `difference`, so redact that first.
    """
    phrases = _phrases(recorded, actual, difference)
    return printable("; ".join(shortened(phrases, _MOST_NAMED))) or None


def part_in(request: Request, path: JsonPath) -> Part:
    """Tell what stands at a path of a request to a model."""
    body = request.body.value if isinstance(request.body, Document) else None
    return layout_of(api_of(request)).part_at({"$": body}, path)


def _phrases(recorded: Request, actual: Request, difference: Difference) -> list[str]:
    path = difference.path
    if path[0] == "headers" and len(path) == 2:
        return [f"header `{path[1]}` {fate(difference)}"]
    if difference.is_order:
        return ["the model is given these keys in another order"]
    if grpc.is_grpc(actual.headers):
        # A protobuf field is named by its number, after those of the messages that hold it.
        numbers = ".".join(str(key) for key in path if protobuf.is_field(key))
        return [f"field {numbers} {fate(difference)}"] if numbers else []
    if path[0] == "$" and (tool := local.tool_name(actual)) is not None:
        return [argument_change(tool, path[1:], difference).summary]
    return _prompt_changes(recorded, actual, difference)


def _prompt_changes(recorded: Request, actual: Request, difference: Difference) -> list[str]:
    """Describe a change of the model, or else of the tools, or else of the conversation."""
    decoder = Decoder()
    recorded_prompt, actual_prompt = decoder.prompt(recorded), decoder.prompt(actual)
    if recorded_prompt is None or actual_prompt is None:
        return []
    if difference.path == ("url", "path"):
        return _model_changes(recorded_prompt, actual_prompt)
    if difference.path[:1] != ("$",) or not isinstance(actual.body, Document):
        return []
    if "hosted tool" in (part_in(recorded, difference.path), part_in(actual, difference.path)):
        return [f"what is sent back of a hosted tool's work {fate(difference)}"]
    try:
        before, after = _without_and_with(actual.body.value, difference)
    except LookupError:
        return []
    old = decoder.prompt(replace(actual, body=Document(before)))
    new = decoder.prompt(replace(actual, body=Document(after)))
    if not old or not new:
        return []
    return (
        _model_changes(old, new)
        or _tool_changes(old, new, recorded_prompt, actual_prompt)
        or _conversation_changes(old, new, recorded_prompt)
    )


def _without_and_with(body: Json, difference: Difference) -> tuple[Json, Json]:
    """Return the live body with this one difference undone, and with it in place."""
    path = difference.path[1:]
    if difference.actual is ABSENT:
        return _with_value(body, path, difference.recorded, insert=True), body
    return _with_value(body, path, difference.recorded), _with_value(body, path, difference.actual)


def _with_value(value: Json, path: JsonPath, side: Side, insert: bool = False) -> Json:
    """Return a copy with `side` at `path`. Raise `LookupError` if the path leads nowhere."""
    if not path:
        return None if side is ABSENT else side
    key, rest = path[0], path[1:]
    if isinstance(value, str) and (parsed := jsontree.container(value)) is not None:
        return jsontree.text(_with_value(parsed, path, side, insert))
    if isinstance(value, dict) and isinstance(key, str):
        if not rest and side is ABSENT:
            return {name: child for name, child in value.items() if name != key}
        return {**value, key: _with_value(value.get(key), rest, side, insert)}
    if isinstance(value, list) and isinstance(key, int):
        if rest:
            return [*value[:key], _with_value(value[key], rest, side, insert), *value[key + 1 :]]
        item: list[Json] = [] if side is ABSENT else [side]
        return value[:key] + item + value[key if insert else key + 1 :]
    raise LookupError(key)


def _model_changes(old: Prompt, new: Prompt) -> list[str]:
    if old.model != new.model:
        return ["the model changed"]
    if old.operation != new.operation and old.operation and new.operation:
        return ["the method changed"]
    return []


def _tool_changes(old: Prompt, new: Prompt, recorded: Prompt, actual: Prompt) -> list[str]:
    """Describe changes in the tools offered. `old` and `new` differ in one place only.

    The whole `recorded` and `actual` prompts tell a tool that moved from one that came or went.
    """
    before, after = _tools_by_name(old), _tools_by_name(new)
    then, now = _tools_by_name(recorded), _tools_by_name(actual)
    removed = [name for name in before if name not in after]
    added = [name for name in after if name not in before]
    phrases = [f"tool `{name}` is no longer offered" for name in removed if name not in now]
    phrases += [f"tool `{name}` is newly offered" for name in added if name not in then]
    if not phrases and (removed or added or len(old.tools) != len(new.tools)):
        if then.keys() == now.keys() and list(then) != list(now):
            return ["the tools are offered in another order"]
        return []
    for name, tool in after.items():
        # A tool that took another's place differs from it in every field, which says nothing.
        if name not in before or name not in then or _same_tool(then[name], now.get(name, tool)):
            continue
        if before[name].description != tool.description:
            phrases.append(f"the description of tool `{name}` changed")
        elif not _same_tool(before[name], tool):
            phrases.append(f"the parameters of tool `{name}` changed")
    return phrases


def _tools_by_name(prompt: Prompt) -> dict[str, Tool]:
    return {tool.name: tool for tool in prompt.tools}


def _same_tool(a: Tool, b: Tool) -> bool:
    return a.description == b.description and jsontree.identical(a.parameters, b.parameters)


def _conversation_changes(old: Prompt, new: Prompt, recorded: Prompt) -> list[str]:
    """Describe a change in the system prompt or in the messages."""
    if old.system != new.system:
        if old.system and new.system:
            return ["the system prompt changed"]
        return ["the system prompt was added" if new.system else "the system prompt was removed"]
    if old.previous_response_id != new.previous_response_id:
        return ["the request continues another response"]
    names = _Owners(old, new, recorded)
    removed, added = _without_shared_ends(old.messages, new.messages)
    if len(removed) == len(added) == 1:
        return _message_changes(removed[0], added[0], names)
    if removed and added:
        return []
    gone = [part for message in removed for part in _tool_parts(message) or [message]]
    come = [part for message in added for part in _tool_parts(message) or [message]]
    return _removed_and_added(gone, come, names)


def _without_shared_ends[T](
    old: tuple[T, ...], new: tuple[T, ...]
) -> tuple[tuple[T, ...], tuple[T, ...]]:
    head = _count_shared(old, new)
    tail = _count_shared(old[head:][::-1], new[head:][::-1])
    return old[head : len(old) - tail], new[head : len(new) - tail]


def _count_shared[T](old: tuple[T, ...], new: tuple[T, ...]) -> int:
    """Count the equal items at the start. `repr` is compared too, as `==` takes `true` for `1`."""
    count = 0
    for a, b in zip(old, new, strict=False):
        if a is not b and (a != b or repr(a) != repr(b)):
            break
        count += 1
    return count


def _tool_parts(message: Message) -> tuple[ToolCall | ToolResult, ...]:
    return (*message.tool_calls, *message.tool_results)


def _name(part: _Piece, owner: Callable[[ToolResult], str | None]) -> str:
    if isinstance(part, ToolCall):
        return f"a call to tool `{part.name}`"
    if isinstance(part, ToolResult):
        tool = owner(part)
        return f"the result of tool `{tool}`" if tool else "the result of a tool"
    return "an assistant message" if part.role == "assistant" else f"a {part.role} message"


def _removed_and_added(
    removed: Sequence[_Piece], added: Sequence[_Piece], names: _Owners
) -> list[str]:
    phrases = [f"{_name(part, names.then)} was removed" for part in removed]
    return phrases + [f"{_name(part, names.now)} was added" for part in added]


def _message_changes(old: Message, new: Message, names: _Owners) -> list[str]:
    """Describe the most important change in one message. Tool calls and results come first."""
    match _without_shared_ends(_tool_parts(old), _tool_parts(new)):
        case [ToolCall() as before], [ToolCall() as after]:
            phrases = [each.summary for each in tool_call_changes("the agent", [before], [after])]
            if not phrases and before.id != after.id:
                return [f"the call to tool `{after.name}` has another ID"]
            return phrases
        case [ToolResult() as before], [ToolResult() as after]:
            return [_result_change(before, after, names)]
        case removed, added if removed or added:
            return _removed_and_added(removed, added, names)
        case _:
            return _changes_in_words(old, new, names)


def _changes_in_words(old: Message, new: Message, names: _Owners) -> list[str]:
    subject = _name(new, names.now)
    if old.role != new.role:
        return [f"{_name(old, names.then)} became {subject}"]
    if old.attachments != new.attachments:
        return [f"the attachments of {subject} changed"]
    if old.text != new.text:
        return [f"{subject} changed"]
    if old.reasoning != new.reasoning:
        return [f"the reasoning in {subject} changed"]
    return []


def _result_change(old: ToolResult, new: ToolResult, names: _Owners) -> str:
    subject = _name(old, names.then)
    if (old.call_id, old.name) != (new.call_id, new.name):
        return f"{subject} now answers another call"
    if (successor := _name(new, names.now)) != subject:
        return f"{subject} gave way to {successor}"
    if old.is_error == new.is_error:
        return f"{subject} changed"
    if new.is_error:
        return f"{subject} is now an error"
    return f"{subject} is no longer an error"
