"""Writes a run as text that suits a line diff: one value a line, and each message once.

Steps carry no number, because one added step would then change every heading after it.
"""

from collections.abc import Iterator
from hashlib import sha256

from ...replay.matching.view import view_of
from ...settings.model import Settings
from ...traffic.cassette.local import tool_name
from ...traffic.providers.layout import WORDS
from ...traffic.providers.step import Message, Prompt
from ...traffic.text import plural, printable
from ...traffic.wire import jsontree, utf8, walk
from ...traffic.wire.jsontree import Json, JsonPath
from ...trajectory.diff import history
from ...trajectory.diff.comparing import is_compared
from ...trajectory.diff.content import reply_tree, run_tree
from ...trajectory.model import Call, Trajectory
from .fresh import FreshValues


def steps(trajectory: Trajectory, settings: Settings) -> str:
    lines: list[str] = []
    for call in trajectory.calls:
        if is_compared(call, settings):
            lines += [heading(call), *(f"  {line}" for line in step_lines(call)), ""]
    lines += ["end", *(f"  {line}" for line in ending_lines(trajectory))]
    fresh = FreshValues(trajectory.cassette)
    return "".join(f"{printable(fresh.masked(line))}\n" for line in lines)


def heading(call: Call) -> str:
    request = call.exchange.request
    if (name := tool_name(request)) is not None:
        title = f"tool {name}"
    else:
        title = f"{request.method} {request.url.partition('?')[0]}"
    if call.turn:
        title = f"inbound {title}"
    return f"{title} ({call.agent})" if call.agent else title


def step_lines(call: Call) -> Iterator[str]:
    """Yield a step's lines. `>` marks what was sent, and `<` what came back."""
    yield from (f"> {line}" for line in _sent(call))
    if call.exchange.stubbed:
        yield "< (stubbed)"
    reply = reply_tree(call)
    if call.reply and call.kind == "model":
        del reply["reply"]
        yield from (f"< {line}" for line in _message(call.reply))
    if reply["status"] == 200:
        del reply["status"]
    yield from (f"< {line}" for line in _fields(reply))


def ending_lines(trajectory: Trajectory) -> Iterator[str]:
    run = run_tree(trajectory.cassette)
    for kind in ("state", "span"):
        if not run[kind]:
            del run[kind]
    yield from _fields(run)
    if trajectory.cassette.closing is None:
        yield "the recording was cut off"


def _sent(call: Call) -> Iterator[str]:
    earlier = call.continues
    now = _parameters(call)
    before = _parameters(earlier) if earlier else {}
    yield from (f"{name}: (no longer sent)" for name in sorted(before.keys() - now.keys()))
    for name in sorted(now):
        if name not in before or not jsontree.identical(now[name], before[name]):
            yield from _leaves((name,), now[name])
    if prompt := _conversation(call):
        known = (earlier and _conversation(earlier)) or Prompt()
        if prompt.system != known.system:
            yield from _leaves(("system",), prompt.system)
        yield from _edited_history(call, prompt, known)
        for message in call.new_messages:
            yield from _message(message)


def _conversation(call: Call) -> Prompt | None:
    step = call.step
    if step and call.is_turn and step.prompt.messages:
        return step.prompt
    return None


def _parameters(call: Call) -> dict[str, Json]:
    """Return all of a request but its address and its conversation."""
    parts = dict(view_of(call.exchange.request))
    for key in ("method", "url"):
        parts.pop(key, None)
    if not parts.get("query"):
        parts.pop("query", None)
    if (prompt := _conversation(call)) and isinstance(body := parts.get("$"), dict):
        del parts["$"]
        for key, value in body.items():
            purpose = history.layout(call).purpose_of(key, value)
            is_unread = purpose == "system prompt" and not prompt.system
            if is_unread or purpose not in (*WORDS, "earlier reply"):
                parts[f"$.{key}"] = value
    return parts


def _edited_history(call: Call, prompt: Prompt, known: Prompt) -> Iterator[str]:
    """Yield what the agent trimmed or edited in the history that it sent again."""
    if prompt.previous_response_id or prompt.messages[: len(known.messages)] == known.messages:
        return
    if dropped := sum(message not in prompt.messages for message in known.messages):
        yield f"history: {plural(dropped, 'earlier message')} no longer sent"
    for message in prompt.messages[: len(prompt.messages) - len(call.new_messages)]:
        if message not in known.messages:
            yield from (f"history: {line}" for line in _message(message))


def _message(message: Message) -> Iterator[str]:
    if message.reasoning:
        yield from _leaves(("reasoning",), message.reasoning)
    if message.text:
        yield from _leaves((message.role,), message.text)
    for call in message.tool_calls:
        yield from _leaves((f"calls {call.name} $",), call.arguments)
    for result in message.tool_results:
        yield from _leaves(("tool error" if result.is_error else "tool result",), result.text)
    for holder in (message, *message.tool_results):
        for attachment in holder.attachments:
            source = utf8.encode(attachment.source or "")
            yield f"{attachment.kind}: SHA-256 {sha256(source).hexdigest()[:16]}"


def _fields(fields: dict[str, Json]) -> Iterator[str]:
    for name in sorted(fields):
        yield from _leaves((name,), fields[name])


def _leaves(start: JsonPath, tree: Json) -> Iterator[str]:
    for path, value in sorted(walk.leaves(tree, start), key=lambda leaf: leaf[0]):
        if isinstance(value, str) and "\n" in value:
            yield f"{jsontree.format_path(path)}:"
            yield from (f"  | {line}" for line in value.split("\n"))
        else:
            spelled = f'"{value}"' if isinstance(value, str) else jsontree.text(value)
            yield f"{jsontree.format_path(path)}: {spelled}"
