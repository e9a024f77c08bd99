"""A snapshot, for `state`."""

from collections import Counter
from collections.abc import Iterator

from ...reports.terminal.layout import columns, fit, paragraphs
from ...reports.terminal.style import style
from ...traffic.providers.step import Message
from ...traffic.wire import jsontree
from ...trajectory import figures
from ...trajectory.state import AgentState, RunState, request_text
from ...trajectory.tools import result_text
from ...trajectory.tree import call_name
from ...trajectory.unescape import legible
from .tree import tool_text

_LABEL_WIDTH = 11


def snapshot_lines(snapshot: RunState, steps: int, *, only_changes: bool) -> Iterator[str]:
    call = snapshot.call
    what = "Changes at" if only_changes else "State after"
    title = f"{what} step {call.number} of {steps}: {call_name(call)}"
    yield style(fit(title, columns()), bold=True)
    if call.turn:
        yield from _entry("user", call.turn.said or legible(request_text(call)))
        yield from _entry("service", call.turn.answered)
    elif call.kind != "model":
        yield from _entry("request", legible(request_text(call)))
        yield from _entry("response", legible(result_text(call) or ""))
    if call.exchange.stubbed:
        yield from _entry("stubbed", "a stub gave this answer, and no real tool", "yellow")
    yield from _entry("error", call.error, "red")
    conversations = Counter(agent.name for agent in snapshot.agents)
    for agent in snapshot.agents:
        yield ""
        yield from _agent(agent, several=conversations[agent.name] > 1)
    if snapshot.reported:
        yield ""
        yield style("reported by the application", "cyan", bold=True)
    for item in snapshot.reported:
        name = f"{item.agent}: {item.name}" if item.agent else item.name
        yield from _entry("state", f"{name} = {jsontree.text(item.value)}")
    if not snapshot.agents and not only_changes:
        yield "\nNo model has been called by this step."


def _agent(agent: AgentState, *, several: bool) -> Iterator[str]:
    title = agent.name if "agent" in agent.name.lower().split() else f"agent {agent.name}"
    if several:
        title += f", its conversation at step {agent.step}"
    yield style(fit(title, columns()), "cyan", bold=True)
    yield from _entry("model", agent.model)
    yield from _entry("system", agent.system)
    yield from _entry("tools", ", ".join(tool.name for tool in agent.tools))
    yield from _entry("withdrawn", ", ".join(agent.tools_removed))
    if agent.history_missing:
        yield from _entry(
            "unknown", "earlier turns, kept by the provider and not recorded", "yellow"
        )
    for message in agent.messages:
        yield from _entry(message.role, _message(message))
    if agent.reply:
        yield from _entry("reply", _message(agent.reply), "green")
    for tool in agent.tool_calls:
        called = tool_text(tool.use.name, tool.use.arguments)
        if tool.answered:
            mark = "[stubbed] " if tool.use.is_stubbed else ""
            yield from _entry("answered", f"{called} → {mark}{legible(tool.result or '')}")
        else:
            yield from _entry("pending", called, "yellow")
    if agent.totals.model_calls:
        yield from _entry(
            "tokens", f"{figures.tokens(agent.totals)}, cost {figures.cost(agent.totals)}"
        )


def _message(message: Message) -> str:
    parts = [f"(thinking) {message.reasoning}" if message.reasoning else "", message.text]
    parts += [f"({attachment.kind})" for attachment in message.attachments]
    parts += [f"calls {tool_text(c.name, c.arguments)}" for c in message.tool_calls]
    parts += [legible(result.text) for result in message.tool_results]
    return "\n".join(filter(None, parts))


def _entry(label: str, text: str | None, colour: str | None = None) -> Iterator[str]:
    """Wrap the text in a column to the right of its label. With no text, yield nothing."""
    if not text:
        return
    for line in paragraphs(text, columns() - _LABEL_WIDTH - 2):
        yield f"  {style(label.ljust(_LABEL_WIDTH), colour, dim=not colour)}{line}".rstrip()
        label = ""
