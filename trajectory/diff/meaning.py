"""Says what each difference between two runs means: another tool, another argument, new wording.

The comparison has already decided what differs. Nothing here can make two runs the same: each
step that differs gives at least one change.
"""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from ...replay.difference import ABSENT, Difference, Side
from ...replay.verdict.changes import Change, Kind, changed, fate, field_name, tool_call_changes
from ...replay.verdict.phrasing import part_in
from ...traffic.cassette import local
from ...traffic.providers.layout import Part
from ...traffic.wire.jsontree import JsonPath
from ..model import Call
from . import history
from .pair import Pair

_KIND_OF_PART: dict[Part, Kind] = {
    "model": "model",
    "tools": "tools",
    "system prompt": "prompt",
    "message": "prompt",
    "tool call": "prompt",
    "tool result": "result",
    "hosted tool": "result",
}
_FEWEST_WORDS_OF_PROSE = 5
_CALLS, _HOSTED_CALLS = ("reply", "tool_calls"), ("hosted_calls",)


def changes_in_step(pair: Pair) -> list[Change]:
    """Return what changed in one step: first in its request, then in its reply."""
    if pair.a is None or pair.b is None:
        return _with_stub_marked(pair, _added_or_removed(pair))
    changes: list[Change] = []
    if pair.moved:
        changes.append(Change("call", f"{_name_with_tools(pair.b)} moved to another place"))
    for difference in pair.request:
        changes.append(_request_change(pair.a, pair.b, difference))
    if pair.reply:
        changes += _with_stub_marked(pair, _reply_changes(pair.a, pair.b, pair.reply))
    return changes


def changes_in_run(differences: Sequence[Difference]) -> list[Change]:
    """Return what changed in the outcome, exit code, files, state and spans."""
    changes: list[Change] = []
    for difference in differences:
        root, rest = difference.path[0], difference.path[1:]
        if root == "exit_code":
            subject = "the exit code"
        elif root == "files" and rest:
            subject = f"what the run does to the file `{rest[0]}`"
        elif root in ("state", "span") and rest:
            subject = f"the {root} {field_name(rest)}"
        elif rest:
            subject = f"the outcome's {field_name(rest)}"
        else:
            subject = f"the {root}"
        changes.append(changed("outcome", subject, difference))
    return changes


def _with_stub_marked(pair: Pair, changes: list[Change]) -> list[Change]:
    if pair.b and pair.b.exchange.stubbed:
        mark = "[stubbed]"
    elif pair.a and pair.a.exchange.stubbed:
        mark = "[was stubbed]"
    else:
        return changes
    return [replace(each, summary=f"{each.summary} {mark}") for each in changes]


def _added_or_removed(pair: Pair) -> list[Change]:
    call = pair.call
    if call.all_tool_calls:
        old, new = (call.all_tool_calls, ()) if pair.a else ((), call.all_tool_calls)
        return list(tool_call_changes("the model", old, new))
    shown: Side = call.exchange.request.url
    if call.error:
        shown = call.error
    elif call.kind == "model":
        shown = ABSENT
    elif call.kind != "http" and call.tool:
        shown = call.tool.arguments
    kind: Kind = "error" if call.error else "call"
    subject = f"{_name(call)} that fails" if call.error else _name(call)
    if pair.a is None:
        return [Change(kind, f"{subject} was added", new=shown)]
    return [Change(kind, f"{subject} was removed", old=shown)]


def _request_change(a: Call, b: Call, difference: Difference) -> Change:
    """Take the words of a replay's finding. Where that has only a path, say what stands there."""
    path, summary = difference.path, difference.summary
    kind = _kind_in_request(a, b, difference)
    if kind == "model":
        return Change(kind, "the model changed", a.prompt.model, b.prompt.model)
    if _is_answer_to_text_call(b, path):  # Only the run shows that the message is a result.
        kind, summary = "result", None
    if not summary:
        subject = f"{field_name(path)} of {_name(b)}"
        if kind == "result":
            subject = "the result of a tool"
        elif history.is_in_history(b, path):
            is_whole = len(path) == 3 or history.layout(b).keys.get(str(path[-1])) == "content"
            subject = "a message" if is_whole else f"{field_name(path[3:])} of a message"
        summary = f"{subject} {fate(difference)}"
    return Change(kind, summary, difference.expected, difference.actual)


def _kind_in_request(a: Call, b: Call, difference: Difference) -> Kind:
    path = difference.path
    if b.kind != "model":
        return "argument"
    if path == ("url", "path") and a.prompt.model != b.prompt.model:
        return "model"
    if part_in(a.exchange.request, path) == "hosted tool":
        return "result"
    is_removed_item = difference.actual is ABSENT and isinstance(path[-1], int)
    holder = a if is_removed_item else b
    if history.is_in_history(holder, path) and history.role_at(holder, int(path[2])) == "tool":
        return "result"
    return _KIND_OF_PART.get(part_in(holder.exchange.request, path), "parameter")


def _is_answer_to_text_call(call: Call, path: JsonPath) -> bool:
    """Tell whether it leads into a user message after a reply that called a tool from its text."""
    earlier = call.continues
    if not (earlier and earlier.acts_in_text and history.is_in_history(call, path)):
        return False
    index = int(path[2])
    return index >= len(history.items_of(earlier)) and history.role_at(call, index) == "user"


def _reply_changes(a: Call, b: Call, differences: Sequence[Difference]) -> list[Change]:
    if a.error != b.error and any(each.path == ("error",) for each in differences):
        # The status and the body differ because of the error.
        return [_error_change(a, b)]
    changes: list[Change] = []
    if a.acts_in_text or b.acts_in_text:
        changes += tool_call_changes("the model", a.all_tool_calls, b.all_tool_calls)
    elif a.step and b.step:
        old, new = a.step.tool_calls, b.step.tool_calls
        changes += tool_call_changes("the model", old, new, _under(_CALLS, differences))
        old, new = a.step.reply.hosted_calls, b.step.reply.hosted_calls
        changes += tool_call_changes("the model", old, new, _under(_HOSTED_CALLS, differences))
    for difference in differences:
        if difference.path[:2] != _CALLS and difference.path[:1] != _HOSTED_CALLS:
            changes.append(_reply_change(b, difference))
    return changes or [changed("answer", "the model's answer", differences[0])]


def _under(start: JsonPath, differences: Sequence[Difference]) -> list[Difference]:
    """Pick those whose paths begin so, and cut that beginning off."""
    inside = [each for each in differences if each.path[: len(start)] == start]
    return [replace(each, path=each.path[len(start) :]) for each in inside]


def _error_change(a: Call, b: Call) -> Change:
    if a.error is None:
        verb = "now fails"
    elif b.error is None:
        verb = "no longer fails"
    else:
        verb = "fails in another way"
    return Change("error", f"{_name(b)} {verb}", a.error or ABSENT, b.error or ABSENT)


def _reply_change(call: Call, difference: Difference) -> Change:
    path = difference.path
    if path == ("finish",):
        return changed("error", "the way that the model's reply ends", difference)
    if path[0] in ("status", "error"):
        return changed("error", f"the {path[0]} of {_name(call)}", difference)
    if not call.is_turn:
        subject = f"the answer to {_name(call)}"
        if path[0] == "$" and len(path) > 1:
            subject = f"{field_name(path)} in {subject}"
        return changed("result", subject, difference)
    if path[:2] == ("reply", "reasoning"):
        return _reworded("the model's reasoning", difference)
    if path[:2] != ("reply", "text"):
        return changed("answer", "the model's answer", difference)
    # A reply that is JSON is read by a program, so a field that is not prose is a decision.
    if len(path) > 2 and not (_is_prose(difference.recorded) and _is_prose(difference.actual)):
        return changed("answer", f"{field_name(path[2:])} in the model's answer", difference)
    return _reworded("the text of the model's reply", difference)


def _reworded(subject: str, difference: Difference) -> Change:
    return Change("wording", f"{subject} changed", difference.expected, difference.actual)


def _is_prose(side: Side) -> bool:
    return isinstance(side, str) and len(side.split()) >= _FEWEST_WORDS_OF_PROSE


def _name(call: Call) -> str:
    """Name a call in words that do not depend on its arguments."""
    request = call.exchange.request
    if call.kind == "model":
        return "a model call"
    if call.turn:
        return "a client's request"
    if (name := local.tool_name(request)) is not None:
        return f"a call to `{name}`"
    if call.step and call.tool:
        return f"an MCP call to `{call.tool.name}`"
    if call.step:
        return f"an MCP `{call.step.prompt.operation or request.method}`"
    return f"a {request.method} to {urlsplit(request.url).hostname}"


def _name_with_tools(call: Call) -> str:
    if call.step and call.step.tool_calls:
        return "the call to " + ", ".join(f"`{each.name}`" for each in call.step.tool_calls)
    return _name(call)
