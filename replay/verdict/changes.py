"""A change in the agent's terms, and the sentences that a replay, a diff and a review share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ...traffic.providers.step import ToolCall
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json, JsonPath
from ..difference import ABSENT, Difference, Side
from ..matching import compare

type Kind = Literal[
    "tool_call",
    "argument",
    "call",
    "error",
    "outcome",
    "answer",
    "result",
    "model",
    "parameter",
    "tools",
    "prompt",
    "wording",
]

ACTIONS: tuple[Kind, ...] = ("tool_call", "argument", "call", "error")
BEHAVIOUR: tuple[Kind, ...] = (*ACTIONS, "outcome", "answer", "result")
INSTRUCTIONS: tuple[Kind, ...] = ("model", "parameter", "tools", "prompt")
"""What a model is told."""


@dataclass(frozen=True, slots=True)
class Change:
    kind: Kind
    summary: str
    """One sentence. It has no step and no value, so it reads the same in each run that has it."""
    old: Side = ABSENT
    new: Side = ABSENT
    is_implied: bool = False
    """Whether it only repeats another change, as the HTTP call of a tool that is left out."""
    step: int | None = None
    """Where the new run has it, if that is known."""

    @property
    def is_behaviour(self) -> bool:
        return self.kind in BEHAVIOUR


def changed(kind: Kind, subject: str, difference: Difference) -> Change:
    return Change(kind, f"{subject} {fate(difference)}", difference.expected, difference.actual)


def fate(difference: Difference) -> str:
    if difference.recorded is ABSENT:
        return "was added"
    return "was removed" if difference.actual is ABSENT else "changed"


def field_name(path: JsonPath) -> str:
    """Spell a path as code, without the `$.` that stands for a body."""
    return f"`{jsontree.format_path(path).removeprefix('$.')}`"


def argument_change(tool: str, path: JsonPath, difference: Difference) -> Change:
    """Describe a difference at a path inside the arguments."""
    subject = f"the argument {field_name(path)}" if path else "the input"
    return changed("argument", f"{subject} of `{tool}`", difference)


def tool_calls_tree(calls: Sequence[ToolCall]) -> Json:
    return [{"name": call.name, "arguments": call.arguments} for call in calls]


def tool_call_changes(
    caller: str,
    old: Sequence[ToolCall],
    new: Sequence[ToolCall],
    found: Sequence[Difference] | None = None,
) -> Iterator[Change]:
    """Explain the differences `found` in their `tool_calls_tree`, or else all that it has."""
    if found is None:
        found = compare.differences(tool_calls_tree(old), tool_calls_tree(new), compare.Judge())
    if not found:
        return
    if sorted(map(_identity, old)) == sorted(map(_identity, new)):
        summary = f"{caller} makes the same tool calls in another order"
        yield Change("tool_call", summary, [each.name for each in old], [each.name for each in new])
        return
    if not old or not new:
        yield from (_left_out(caller, call) for call in old)
        yield from (_newly_made(caller, call) for call in new)
        return

    replaced = {each.path[0] for each in found if each.path[1:] == ("name",)}
    for difference in found:
        index, inside = int(difference.path[0]), difference.path[1:]
        if not inside and difference.actual is ABSENT:
            yield _left_out(caller, old[index])
        elif not inside:
            yield _newly_made(caller, new[index])
        elif inside == ("name",):
            yield _replaced_tool(caller, str(difference.recorded), old, new[index])
        elif index not in replaced:  # Another tool takes other arguments.
            yield argument_change(new[index].name, inside[1:], difference)


def _newly_made(caller: str, call: ToolCall) -> Change:
    return Change("tool_call", f"{caller} makes a new call to `{call.name}`", new=call.arguments)


def _left_out(caller: str, call: ToolCall) -> Change:
    return Change("tool_call", f"{caller} leaves out a call to `{call.name}`", old=call.arguments)


def _replaced_tool(
    caller: str, old_name: str, old_calls: Sequence[ToolCall], new: ToolCall
) -> Change:
    summary = f"{caller} calls `{new.name}` in place of `{old_name}`"
    old = [each for each in old_calls if each.name == old_name]
    if len(old) != 1 or jsontree.identical(old[0].arguments, new.arguments):
        return Change("tool_call", summary, new=new.arguments)
    return Change("tool_call", summary, old[0].arguments, new.arguments)


def _identity(tool_call: ToolCall) -> tuple[str, bytes]:
    return tool_call.name, jsontree.canonical(tool_call.arguments)
