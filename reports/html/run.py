"""Gather all that the viewer shows of one run. It may repeat: the pool stores each part once."""

from ...traffic.cassette.local import outcome_of
from ...traffic.providers.mcp import Streams
from ...traffic.providers.step import Attachment, Message, Tool
from ...traffic.wire import sse
from ...traffic.wire.jsontree import Json
from ...trajectory import figures
from ...trajectory.blame.passages import Passage, passages
from ...trajectory.model import Call, ToolUse, Totals, Trajectory, number_of
from ...trajectory.state import AgentState, RunState
from ...trajectory.summary import files_json, message_json
from ...trajectory.timeline import Timeline
from ...trajectory.tree import Node, build_tree, most_expensive, slowest
from .exchange import exchange_json
from .pool import identical_prefix

_FEW_MESSAGES = 16


def run_json(trajectory: Trajectory, title: str) -> dict[str, Json]:
    cassette = trajectory.cassette
    writer = _RunWriter(trajectory)
    when = cassette.header.recorded_at
    outcome = outcome_of(cassette)
    return {
        "title": title,
        "recorded": when and when.strftime("%Y-%m-%d %H:%M %z").strip(),
        "source": cassette.header.source,
        "complete": cassette.closing is not None,
        "exitCode": trajectory.exit_code,
        "outcome": outcome and outcome.data,
        "files": files_json(trajectory),
        "agents": list(trajectory.agents),
        "toolCalls": figures.tool_calls(trajectory),
        "slowest": number_of(slowest(trajectory)),
        "mostExpensive": number_of(most_expensive(trajectory)),
        "tree": writer.node(build_tree(trajectory)),
        "steps": [writer.step(call) for call in trajectory.calls],
        "tools": [_tool_use(use) for use in trajectory.tools],
        "passages": writer.passages.get(None, []),
    }


class _RunWriter:
    """Turns the parts of a run into JSON. The same message or state gives the same object."""

    def __init__(self, trajectory: Trajectory) -> None:
        self._timeline = Timeline(trajectory)
        self._streams = Streams(trajectory.cassette.exchanges)
        self._tool_numbers = {use: n for n, use in enumerate(trajectory.tools)}
        # These keep the original too, so that its `id` is not given to another object.
        self._messages: dict[int, tuple[Message, Json]] = {}
        self._agents: dict[int, tuple[AgentState, Json]] = {}
        self._histories: dict[str, tuple[tuple[Message, ...], list[Json]]] = {}
        self.passages: dict[int | None, list[Json]] = {}
        """The texts to search, by step, each with its place in time."""
        for order, passage in enumerate(passages(trajectory)):
            self.passages.setdefault(passage.step, []).append([order, _passage(passage)])

    def node(self, node: Node) -> Json:
        return {
            "kind": node.kind,
            "name": node.name,
            "step": number_of(node.call),
            "tool": node.tool and self._tool_numbers[node.tool],
            "data": node.event and node.event.data,
            "start": node.start,
            "duration": node.duration,
            "time": figures.seconds(node.duration),
            "totals": _totals(node.totals),
            "error": node.error,
            "inferred": node.inferred,
            "parallel": node.parallel,
            "children": [self.node(child) for child in node.children],
        }

    def step(self, call: Call) -> Json:
        """Describe one call. Give each call once, in order."""
        return {
            # The pool can store the rest as quotations of the raw bodies, if they come just before.
            **exchange_json(call.exchange),
            "number": call.number,
            "agent": call.agent,
            "error": call.error,
            "finish": call.finish,
            "notUnderstood": call.not_understood,
            "actsInText": call.acts_in_text,
            "retryOf": number_of(call.retry_of),
            "fallbackFrom": number_of(call.fallback_from),
            "sent": [self._message(message) for message in _sent(call)],
            "reply": call.reply and self._message(call.reply),
            "turn": call.turn and {"said": call.turn.said, "answered": call.turn.answered},
            "mcp": self._mcp_answer(call),
            # It has no tool calls. The script adds them up from each step's changes.
            "state": self._snapshot(self._timeline.advance(call)),
            "changes": self._snapshot(self._timeline.changes(call)),
            "passages": self.passages.get(call.number, []),
        }

    def _mcp_answer(self, call: Call) -> Json:
        """Return what an MCP server answered, in the response or on a stream of its own."""
        if call.kind != "mcp" or call.step is None or call.reply:
            return None
        messages: list[Json] = []
        if call.exchange.response:
            messages += sse.objects(call.exchange.response.body)
        messages += self._streams.answers.get(call.exchange.id, [])
        return {"messages": messages, "tools": _tool_definitions(call.step.reply.tools)}

    def _snapshot(self, state: RunState) -> Json:
        return {
            "agents": [self._agent(agent) for agent in state.agents],
            "reported": [[each.name, each.agent, each.value] for each in state.reported],
        }

    def _agent(self, agent: AgentState) -> Json:
        if id(agent) not in self._agents:
            self._agents[id(agent)] = agent, self._agent_json(agent)
        return self._agents[id(agent)][1]

    def _agent_json(self, agent: AgentState) -> Json:
        calls: list[Json] = []
        for call in agent.tool_calls:
            calls.append([self._tool_numbers[call.use], call.answered, call.result])
        return {
            "name": agent.name,
            "step": agent.step,
            "model": agent.model,
            "system": agent.system,
            "messages": self._message_list(agent),
            "historyMissing": agent.history_missing,
            "tools": _tool_definitions(agent.tools),
            "toolsRemoved": list(agent.tools_removed),
            "calls": calls,
            "reply": agent.reply and self._message(agent.reply),
        }

    def _message_list(self, agent: AgentState) -> Json:
        """List an agent's messages. Reuse the beginning of its previous long list."""
        earlier_messages, earlier = self._histories.get(agent.name, ((), []))
        shared = identical_prefix(earlier_messages, agent.messages)
        messages = earlier[:shared]
        messages += map(self._message, agent.messages[shared:])
        if len(messages) > _FEW_MESSAGES:
            self._histories[agent.name] = agent.messages, messages
        return messages

    def _message(self, message: Message) -> Json:
        if id(message) not in self._messages:
            self._messages[id(message)] = message, _message_json(message)
        return self._messages[id(message)][1]


def _sent(call: Call) -> tuple[Message, ...]:
    """Return the messages of a call, without the history that it sends again."""
    if call.step is None:
        return ()
    if call.is_turn:
        return call.new_messages
    return call.step.prompt.messages


def _message_json(message: Message) -> Json:
    """Give what `show --json` gives, and the content of each attachment."""
    fields = message_json(message)
    if message.attachments:
        fields["attachments"] = _attachments(message.attachments)
    if any(result.attachments for result in message.tool_results):
        fields["resultAttachments"] = [_attachments(r.attachments) for r in message.tool_results]
    return fields


def _attachments(attachments: tuple[Attachment, ...]) -> Json:
    return [[attachment.kind, attachment.source] for attachment in attachments]


def _tool_definitions(tools: tuple[Tool, ...]) -> Json:
    return [[tool.name, tool.description, tool.parameters] for tool in tools]


def _totals(totals: Totals) -> Json:
    split: Json = None
    if totals.model_calls > totals.without_usage:
        split = [totals.input, totals.output, totals.cached, totals.reasoning]
    return {"tokens": figures.tokens(totals), "cost": figures.cost(totals), "split": split}


def _tool_use(use: ToolUse) -> Json:
    # Some APIs have no way to flag a result as an error, so the tool's own last call counts too.
    last_call_failed = bool(use.calls and use.calls[-1].error)
    return {
        "id": use.id,
        "name": use.name,
        "agent": use.agent,
        "arguments": use.arguments,
        "result": use.result,
        "hosted": use.hosted,
        "stubbed": use.is_stubbed,
        "failed": use.is_error or last_call_failed,
        "asked": number_of(use.asked),
        "answered": number_of(use.answered),
    }


def _passage(passage: Passage) -> Json:
    """Write a passage as the list that `blame` in `viewer/search.js` reads."""
    retold: list[Json] = []
    for original in passage.retells or ():
        retold += _spellings(original)
    quotes: Json = [[quoted.agent, _spellings(quoted)] for quoted in passage.quotes]
    place: list[Json] = [passage.step, passage.agent, passage.source, passage.where]
    return [*place, _spellings(passage), passage.incidental, retold, quotes]


def _spellings(passage: Passage) -> list[Json]:
    if passage.text == passage.written:
        return [passage.text]
    return [passage.text, passage.written]
