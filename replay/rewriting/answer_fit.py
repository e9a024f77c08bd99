"""Tells whether a model's recorded answer is still valid for a changed request.

A new prompt only makes an answer stale. Any other change has to be known to leave it possible:
what is not known counts against it.
"""

from collections.abc import Callable, Sequence

from ...traffic.providers import parameters
from ...traffic.providers.decode import layout_of
from ...traffic.providers.layout import Purpose
from ...traffic.providers.parameters import ParameterChange, ToolChoice
from ...traffic.providers.past_turns import past_turns
from ...traffic.providers.shapes import as_text, at, count, items, text
from ...traffic.providers.step import Prompt, Step, ToolCall
from ...traffic.wire import walk
from ...traffic.wire.jsontree import Json, JsonPath

_ONLY_WORDS = ("description", "title", "examples")
"""The keys of a JSON schema that rule nothing out."""

_HARMLESS: tuple[Purpose, ...] = (
    "system prompt",
    "history",
    "message",
    "model",
    "sampling",
    "bookkeeping",
)


def why_not_valid(step: Step, old_body: Json, new_body: Json, new_prompt: Prompt) -> str | None:
    layout = layout_of(step.api)
    if past_turns(old_body, layout) != past_turns(new_body, layout):
        return "an earlier turn of the model changed, such as a hosted tool's call or result"
    if not parameters.answer_alike(step.api, step.prompt.model, new_prompt.model):
        return "the new model gives its answer in another form"
    for call in step.tool_calls:
        if reason := _against_the_schemas(call, step.prompt, new_prompt):
            return reason
    changes = list(parameters.changes_between(layout, old_body, new_body))
    for change in changes:
        if change.purpose in _HARMLESS or change.purpose == "token limit":
            continue
        if change.purpose not in _CHECKS:
            return f"`{change.place}` changed, which is not known to leave the answer valid"
        if reason := _CHECKS[change.purpose](step, change):
            return reason
    return _against_the_limits(step, [each for each in changes if each.purpose == "token limit"])


def why_not_valid_in_new_order(step: Step, reordered: Sequence[JsonPath]) -> str | None:
    """A model writes the fields of a structured output in the order of its schema."""
    layout = layout_of(step.api)
    if _text_of(step) and any(parameters.is_in_a_format(layout, path) for path in reordered):
        return "the fields of the output have a new order, which the recorded answer does not have"
    return None


def _against_the_schemas(call: ToolCall, old: Prompt, new: Prompt) -> str | None:
    before = {tool.name: tool.parameters for tool in old.tools}
    now = {tool.name: tool.parameters for tool in new.tools}
    if call.name not in before:
        return None
    if call.name not in now:
        return f"the recorded answer calls `{call.name}`, which is no longer offered"
    if _demands_on(call, before[call.name]) != _demands_on(call, now[call.name]):
        return f"the recorded answer calls `{call.name}`, whose parameters have changed"
    return None


def _demands_on(call: ToolCall, schema: Json) -> Json:
    """Reduce a tool's schema to what bears on this call. A new optional parameter does not."""
    if not isinstance(schema, dict) or not isinstance(call.arguments, dict):
        return _without_words(schema)
    given = call.arguments
    required = sorted(map(text, items(schema, "required")))
    others = {key: value for key, value in schema.items() if key not in ("properties", "required")}
    return {
        "given": [_without_words(at(schema, "properties", name)) for name in given],
        "lacking": [name for name in required if name not in given],
        "others": _without_words(others),
    }


def _against_the_tools(step: Step, change: ParameterChange) -> str | None:
    old, new = parameters.tool_settings(change.old), parameters.tool_settings(change.new)
    called = {call.name for call in step.tool_calls}
    # A call seldom has the name of the provider's tool that allowed it, so all of them must stay.
    needs_built_in = _used_a_hosted_tool(step) or called - {each.function for each in old}
    for setting in old:
        if setting in new:
            continue
        if setting.function in called:
            return f"the recorded answer calls `{setting.function}`, whose definition has changed"
        if setting.function is None and needs_built_in:
            return "the recorded answer used a hosted tool or a built-in one, and those changed"
    return None


def _against_the_choice(step: Step, change: ParameterChange) -> str | None:
    choice, calls = parameters.read_tool_choice(change.new), step.tool_calls
    if _used_a_hosted_tool(step) and choice != ToolChoice():
        return f"the recorded answer used a hosted tool, so it may need the old `{change.place}`"
    if choice is None or not _allows(choice, calls):
        return f"the new `{change.place}` rules out the recorded answer"
    return None


def _allows(choice: ToolChoice, calls: Sequence[ToolCall]) -> bool:
    if not calls:
        return not choice.needs_a_call
    if not choice.allows_calls or (choice.is_one_at_a_time and len(calls) > 1):
        return False
    return not choice.names or all(call.name in choice.names for call in calls)


def _against_the_format(step: Step, change: ParameterChange) -> str | None:
    only_calls_tools = step.tool_calls and not _text_of(step)
    if only_calls_tools or _without_words(change.old) == _without_words(change.new):
        return None
    return f"`{change.place}` changed, so the recorded answer may have the wrong form"


def _against_the_stop_words(step: Step, change: ParameterChange) -> str | None:
    old, new = set(map(text, items(change.old))), set(map(text, items(change.new)))
    written = [_text_of(step), *(as_text(call.arguments) for call in step.tool_calls)]
    if any(word and word in each for word in new - old for each in written):
        return f"the new `{change.place}` would have cut the recorded answer short"
    if old - new and not parameters.says_no_stop_word_was_met(step.reply.finish_reason):
        return f"the recorded answer may have ended at a word that `{change.place}` has lost"
    return None


def _against_the_effort(step: Step, change: ParameterChange) -> str | None:
    usage = step.reply.usage
    was_on = parameters.turns_thinking_on(change.old) or (usage and usage.reasoning)
    if was_on and parameters.turns_thinking_on(change.new):
        return None
    return f"`{change.place}` changed, which may turn thinking on or off"


def _against_the_budget(step: Step, change: ParameterChange) -> str | None:
    old, new, usage = count(change.old), count(change.new), step.reply.usage
    if not old or not new:
        return f"`{change.place}` changed, which may turn thinking on or off"
    thought = usage and (usage.reasoning or usage.output)
    if new < min(old, thought or old):
        return f"the recorded answer may have thought for longer than `{change.place}` now allows"
    return None


def _against_the_limits(step: Step, changes: list[ParameterChange]) -> str | None:
    """Judge them together, as one may have taken another's place."""
    old = min((_limit(each.old) for each in changes), default=0)
    new = min((_limit(each.new) for each in changes), default=0)
    if old == new or step.reply.error:
        return None
    place = changes[-1].place
    if step.reply.finish != "stop":
        return f"the recorded answer was cut short, and `{place}` changed"
    written = step.reply.usage.output if step.reply.usage else None
    if new < old and written is None:
        return f"`{place}` is now {new:.0f}, and the recorded answer does not tell its tokens"
    if new < old and written and new < written:
        return f"the recorded answer has {written} tokens, and `{place}` is now {new:.0f}"
    return None


def _limit(value: Json) -> float:
    """Take an absent or negative one for no limit."""
    tokens = count(value)
    return float("inf") if tokens is None else tokens


def _used_a_hosted_tool(step: Step) -> bool:
    return bool(step.reply.hosted_calls or step.reply.hosted_results or step.reply.tools)


def _text_of(step: Step) -> str:
    return step.reply.message.text if step.reply.message else ""


def _without_words(schema: Json) -> Json:
    def without(_: JsonPath, node: Json) -> Json:
        if not isinstance(node, dict):
            return node
        # Under `properties`, a key such as `title` names a field, and its value is an object.
        return {k: v for k, v in node.items() if k not in _ONLY_WORDS or isinstance(v, dict)}

    return walk.rebuilt(schema, without)


_CHECKS: dict[Purpose, Callable[[Step, ParameterChange], str | None]] = {
    "tools": _against_the_tools,
    "tool choice": _against_the_choice,
    "format": _against_the_format,
    "stop words": _against_the_stop_words,
    "thinking effort": _against_the_effort,
    "thinking budget": _against_the_budget,
}
