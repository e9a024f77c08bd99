"""The trace tree, for `show`."""

from collections.abc import Iterator

from ...reports.terminal.layout import columns, fit, paragraphs, width
from ...reports.terminal.style import style
from ...traffic.cassette import grpc
from ...traffic.cassette.files import FileChange, changes_of
from ...traffic.cassette.local import outcome_of
from ...traffic.text import first_few, plural, shortened
from ...traffic.wire import jsontree, utf8
from ...traffic.wire.jsontree import Json
from ...trajectory import figures
from ...trajectory.model import Call, Trajectory
from ...trajectory.tree import Node, call_name, most_expensive, slowest
from ...trajectory.unescape import legible

_FIGURES = "{:>8} {:>8} {:>10}"
_FINISH_MARKS = {"length": "[token limit]", "filter": "[filtered]", "unfinished": "[unfinished]"}
_STEPS_NAMED = 8
_COLOURS = {"agent": "cyan", "tool": "magenta", "span": "blue", "inbound": "green"}
_MOST_FILES = 20
_MOST_LINES = 20
_REST = "and {} more; --json has them all"
_DIFF_COLOURS = {"+": "green", "-": "red"}


def tree_lines(trajectory: Trajectory, root: Node, title: str) -> Iterator[str]:
    room = columns() - len(_FIGURES.format("", "", "")) - 1
    yield style(" " * room + " " + _FIGURES.format("time", "tokens", "cost"), dim=True)
    yield from _lines(root, "", "", room, title)
    yield ""
    for line in _footer(trajectory, root):
        yield from paragraphs(line, columns())
    if (changes := changes_of(trajectory.cassette)) is not None:
        yield from _file_lines(changes)


def tool_text(name: str, arguments: Json) -> str:
    """Write `name(key=value, ...)`."""
    if isinstance(arguments, dict):
        given = ", ".join(f"{key}={jsontree.text(value)}" for key, value in arguments.items())
    else:
        given = "" if arguments is None else jsontree.text(arguments)
    return f"{name}({given})"


def _lines(node: Node, branch: str, stem: str, room: int, title: str = "") -> Iterator[str]:
    """Draw a node and all below it. `branch` leads its own line, and `stem` those that follow."""
    yield _own_line(node, title or _label(node), branch, room)
    children = node.children
    # A local tool's call says nothing that its tool's line does not, but for its step number.
    if len(children) == 1 and children[0].kind == "local":
        children = []
    for detail in filter(None, (*_dialogue(node), _detail(node))):
        lead = stem + ("│  " if children else "   ")
        shown = fit(detail, columns() - len(lead))
        is_error = node.error and detail.startswith("error: ")
        coloured = style(shown, "red") if is_error else style(shown, dim=True)
        yield style(lead, dim=True) + coloured
    for child in children[:-1]:
        yield from _lines(child, stem + "├─ ", stem + "│  ", room)
    if children:
        yield from _lines(children[-1], stem + "└─ ", stem + "   ", room)


def _own_line(node: Node, label: str, branch: str, room: int) -> str:
    marks = "".join(f" {mark}" for mark in _marks(node))
    room_for_label = room - len(branch) - len(marks)
    label = fit(label, max(room_for_label, 16))
    padding = " " * (room_for_label - width(label))
    colour = "red" if node.error else _COLOURS.get(node.kind)
    name = style(label, colour, bold=node.kind in ("run", "conversation", "agent"))
    sums = _FIGURES.format(
        figures.seconds(node.duration), figures.tokens(node.totals), figures.cost(node.totals)
    )
    return f"{style(branch, dim=True)}{name}{style(marks, 'yellow')}{padding} {sums}".rstrip()


def _label(node: Node) -> str:
    if use := node.tool:
        called = tool_text(use.name, use.arguments)
        if len(use.calls) == 1 and use.calls[0].kind == "local":
            return f"{use.calls[0].number} {called}"
        return f"tool {called}"
    if call := node.call:
        if grpc.is_grpc(call.exchange.request.headers):
            message = utf8.decode(call.exchange.request.content)
            return f"{call.number} {node.name} {message}"
        if call.turn:
            return f"{call.number} {'socket' if call.turn.opens_socket else 'turn'} {node.name}"
        if call.kind == "http" and call.exchange.response:
            return f"{call.number} {call.exchange.response.status} {node.name}"
        return f"{call.number} {node.name}"
    if node.kind in node.name.lower().split():
        return node.name
    return f"{node.kind} {node.name}"


def _marks(node: Node) -> Iterator[str]:
    if _is_shown_as_inferred(node):
        yield "~"
    if node.parallel:
        yield "[parallel]"
    if node.tool and node.tool.hosted:
        yield "[hosted]"
    if node.is_stubbed:
        yield "[stubbed]"
    call = node.call
    if call is None:
        return
    if call.finish in _FINISH_MARKS:
        yield _FINISH_MARKS[call.finish]
    if call.retry_of:
        yield f"[retry of {call.retry_of.number}]"
    if call.fallback_from:
        yield f"[fallback from {call.fallback_from.number}]"
    if call.exchange.stale:
        yield "[stale]"
    if call.not_understood:
        yield "[not understood]"


def _is_shown_as_inferred(node: Node) -> bool:
    if node.call and node.call.is_attributed:
        return True
    return node.inferred and node.kind != "model"


def _dialogue(node: Node) -> Iterator[str]:
    if turn := node.call and node.call.turn:
        for who, text in (("user", turn.said), ("service", turn.answered)):
            if text.strip():
                yield f"{who}: {_quoted(text)}"


def _quoted(text: str) -> str:
    return f"“{' '.join(text[:400].split())}”"


def _detail(node: Node) -> str | None:
    if node.error:
        return f"error: {legible(node.error)}"
    if use := node.tool:
        if use.result is not None:
            return f"→ {legible(use.result)}"
        return None if use.hosted else "no result was recorded"
    if node.call and node.call.exchange.response and grpc.is_call(node.call.exchange):
        replies = grpc.replies(node.call.exchange.response)
        return f"→ {legible(' '.join(replies))}" if replies else None
    reply = node.call.reply if node.call and node.kind == "model" else None
    if reply and reply.text.strip():
        return _quoted(reply.text)
    return None


def _footer(trajectory: Trajectory, root: Node) -> Iterator[str]:
    totals = trajectory.totals
    yield ", ".join(_counts(trajectory))
    if totals.without_usage < totals.model_calls:
        yield f"Tokens: {totals.input:,} in ({totals.cached:,} cached), {totals.output:,} out"
    if call := slowest(trajectory):
        yield f"Slowest: {_step(call)}, {figures.seconds(call.duration)}"
    if call := most_expensive(trajectory):
        yield f"Most expensive: {_step(call)}, {figures.dollars(call.cost or 0)}"
    if outcome := outcome_of(trajectory.cassette):
        yield f"Outcome: {fit(jsontree.text(outcome.data), columns() - 9)}"
    yield from _caveats(trajectory)
    if any(map(_is_shown_as_inferred, root.walk())):
        yield "~ inferred from the traffic"


def _counts(trajectory: Trajectory) -> Iterator[str]:
    yield plural(len(trajectory.calls), "step")
    if trajectory.agents:
        yield plural(len(trajectory.agents), "agent")
        yield figures.tool_calls(trajectory)
    if errors := sum(bool(call.error) for call in trajectory.calls):
        yield plural(errors, "error")
    if trajectory.exit_code is not None:
        yield f"exit code {trajectory.exit_code}"


def _caveats(trajectory: Trajectory) -> Iterator[str]:
    totals, calls = trajectory.totals, trajectory.calls
    if totals.without_cost:
        lacking = "token counts" if totals.without_usage == totals.without_cost else "a known price"
        unpriced = plural(totals.without_cost, "model call")
        yield f"The total cost is unknown: {unpriced} without {lacking}."
    if trajectory.doubtful:
        yield (
            f"{plural(len(trajectory.doubtful), 'more call')} may belong to this conversation or "
            "to another. `--conversation unassigned` shows all such calls."
        )
    if unread := [call for call in calls if call.not_understood]:
        yield (
            f"Not understood: {_steps(unread)}; {unread[0].not_understood}. "
            "The tool calls, tokens and cost of the run may be more than is shown."
        )
    if in_text := [call for call in calls if call.acts_in_text]:
        yield (
            f"The model calls tools from its text at {_steps(in_text)}. "
            "It is unknown which tools ran there."
        )
    if stale := [call for call in calls if call.exchange.stale]:
        yield f"Stale: {_steps(stale)}. The recorded answer was given to an earlier request."
    if stubbed := [call for call in calls if call.exchange.stubbed]:
        yield f"Stubbed: {_steps(stubbed)}. A stub gave the answer, and no real tool."
    if not any(call.kind == "model" or call.not_understood for call in calls + trajectory.doubtful):
        yield "This recording has no model call."
    if trajectory.cassette.closing is None:
        yield "This recording was cut off: it is partial, and the run may have gone on."


def _steps(calls: list[Call]) -> str:
    if len(calls) == 1:
        return f"step {calls[0].number}"
    return f"steps {first_few([call.number for call in calls], _STEPS_NAMED)}"


def _step(call: Call) -> str:
    return f"step {call.number}, {fit(call_name(call), 48)}"


def _file_lines(changes: list[FileChange]) -> Iterator[str]:
    yield ""
    if not changes:
        yield "The run changed no file."
        return
    yield f"The run changed {plural(len(changes), 'file')}:"
    yield from shortened(changes, _MOST_FILES, _file, f"  {_REST}")


def _file(change: FileChange) -> str:
    title = f"  {style(change.change)}  {style(change.path, bold=True)}"
    lines = shortened(change.diff.split("\n")[:-1], _MOST_LINES, _diff_line, _REST)
    return "\n    ".join([title, *lines])


def _diff_line(line: str) -> str:
    shown = fit(line.expandtabs(4), columns() - 4)
    return style(shown, _DIFF_COLOURS.get(line[:1]), dim=line.startswith("@@"))
