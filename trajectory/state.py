"""What each agent knew once a step had been answered, and what that step changed."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from operator import attrgetter

from ..replay.matching.order import last_byte
from ..traffic.providers.step import Message, Step, Tool
from ..traffic.validation import as_json
from ..traffic.wire import utf8
from ..traffic.wire.jsontree import Json
from .conversations import full_history
from .model import Call, ToolUse, Totals, Trajectory
from .summary import call_json, message_json, totals_json
from .tools import result_text


@dataclass(frozen=True, slots=True)
class ToolState:
    use: ToolUse
    answered: bool
    result: str | None

    def as_json(self) -> dict[str, Json]:
        use = self.use
        fields: dict[str, Json] = {"id": use.id, "name": use.name, "arguments": use.arguments}
        fields["step"] = use.step
        if self.answered:
            fields["result"] = self.result
        if self.answered and use.is_stubbed:
            fields["stubbed"] = True
        return fields


@dataclass(frozen=True)
class AgentState:
    """In a snapshot of changes, each field holds only what is new."""

    name: str
    step: int | None = None
    """Its latest model call."""
    model: str | None = None
    system: str | None = None
    messages: tuple[Message, ...] = ()
    history_missing: bool = False
    """Whether it builds on a response that the cassette does not hold."""
    tools: tuple[Tool, ...] = ()
    tools_removed: tuple[str, ...] = ()
    tool_calls: tuple[ToolState, ...] = ()
    reply: Message | None = None
    totals: Totals = field(default_factory=Totals)

    def as_json(self) -> dict[str, Json]:
        return {
            "name": self.name,
            "step": self.step,
            "model": self.model,
            "system": self.system,
            "messages": [message_json(message) for message in self.messages],
            "history_missing": self.history_missing,
            "tools": [as_json(tool) for tool in self.tools],
            "tools_removed": list(self.tools_removed),
            "pending": [tool.as_json() for tool in self.tool_calls if not tool.answered],
            "answered": [tool.as_json() for tool in self.tool_calls if tool.answered],
            "reply": self.reply and message_json(self.reply),
            "totals": totals_json(self.totals),
        }


@dataclass(frozen=True, slots=True)
class Reported:
    """A value that the agent reported itself: a named piece of its state, or the outcome."""

    name: str
    agent: str | None
    value: Json


@dataclass(frozen=True)
class RunState:
    """A snapshot of the run at one step."""

    call: Call
    agents: list[AgentState]
    reported: list[Reported]

    def as_json(self) -> dict[str, Json]:
        exchange = call_json(self.call)
        if self.call.kind != "model":
            exchange |= {"request": request_text(self.call), "response": result_text(self.call)}
        return {
            "step": self.call.number,
            "exchange": exchange,
            "agents": [agent.as_json() for agent in self.agents],
            "reported": [as_json(each) for each in self.reported],
        }


def snapshot(trajectory: Trajectory, call: Call) -> RunState:
    """Return what each agent knew once this call had been answered."""
    agents: list[AgentState] = []
    for calls in trajectory.by_conversation.values():
        part = trajectory
        if trajectory.is_split:
            uses = [use for each in calls for use in trajectory.tools_first_shown_at(each)]
            part = replace(trajectory, calls=calls, tools=uses)
        calls_by_agent: dict[str, list[Call]] = {}
        for earlier in calls:
            if earlier.agent and earlier.number <= call.number:
                calls_by_agent.setdefault(earlier.agent, []).append(earlier)
        for name, own in calls_by_agent.items():
            agents += conversation_states(part, name, own, call)
    return RunState(call, agents, reported_between(trajectory, 0, call.number))


def changes(trajectory: Trajectory, call: Call) -> RunState:
    """Return only what this call added or changed."""
    touched = trajectory.tools_at(call)
    agents: list[AgentState] = []
    for name in dict.fromkeys(filter(None, (call.agent, *(use.agent for use in touched)))):
        tool_calls = tuple(_tool_state(use, call) for use in touched if use.agent == name)
        if name == call.agent and call.is_turn:
            agents.append(_turn_changes(trajectory, call, name, tool_calls))
        else:
            agents.append(AgentState(name, tool_calls=tool_calls))
    return RunState(call, agents, reported_between(trajectory, call.number - 1, call.number))


def request_text(call: Call) -> str:
    return utf8.decode(call.exchange.request.content)


def conversation_states(
    trajectory: Trajectory, name: str, own: list[Call], now: Call
) -> list[AgentState]:
    """Return the state of each conversation that an agent has under way, the latest last."""
    uses = [use for use in trajectory.tools if use.agent == name and use.step <= now.number]
    later = trajectory.calls[bisect_right(trajectory.calls, now.number, key=attrgetter("number")) :]
    threads = _threads(own, {call.follows for call in later})
    if not threads:
        tool_calls = tuple(_tool_state(use, now) for use in uses)
        return [AgentState(name, tool_calls=tool_calls, totals=Totals.of(own))]
    states: list[AgentState] = []
    # The latest conversation takes all that the others do not, so that the sums hold.
    latest = threads[0]
    uncounted = set(own)
    for thread in reversed(threads):
        calls, is_latest = set(thread), thread is latest
        its_uses = [use for use in uses if _belongs_to(use, calls, is_latest=is_latest)]
        tool_calls = tuple(_tool_state(use, now) for use in its_uses)
        counted = uncounted if is_latest else uncounted & (calls - set(latest))
        totals = Totals.of(call for call in own if call in counted)
        states.append(conversation_state(name, thread[0], tool_calls, totals))
        uncounted = uncounted - counted
    return states


def _belongs_to(use: ToolUse, thread: set[Call], *, is_latest: bool) -> bool:
    if use.asked is None:  # The application called it, and no model asked.
        return is_latest
    return use.asked in thread or use.answered in thread


def _threads(own: list[Call], resumed: set[Call | None]) -> list[list[Call]]:
    """List the calls of each conversation that overlaps the latest one, all newest first."""
    threads: list[list[Call]] = []
    seen: set[Call] = set()
    for last in reversed(own):
        if not last.is_turn or last in seen:
            continue
        if threads and last not in resumed and _is_over(last, threads[0][-1]):
            continue
        thread = [last]
        while earlier := thread[-1].follows:
            thread.append(earlier)
        seen.update(thread)
        threads.append(thread)
    return threads


def _is_over(call: Call, before: Call) -> bool:
    end, start = last_byte(call.exchange), before.exchange.start
    return call.number < before.number and (end is None or start is None or end <= start)


def conversation_state(
    name: str, latest: Call, tool_calls: tuple[ToolState, ...], totals: Totals
) -> AgentState:
    assert latest.step
    first = latest
    while first.prompt.previous_response_id and first.continues:
        first = first.continues
    return AgentState(
        name=name,
        step=latest.number,
        model=latest.step.model,
        system=latest.prompt.system or first.prompt.system,
        messages=full_history(latest),
        history_missing=bool(first.prompt.previous_response_id),
        tools=latest.prompt.tools,
        tool_calls=tool_calls,
        reply=latest.reply,
        totals=totals,
    )


def _turn_changes(
    trajectory: Trajectory, call: Call, name: str, tool_calls: tuple[ToolState, ...]
) -> AgentState:
    assert call.step
    before = _previous_turn(trajectory, call)
    prompt = call.step.prompt
    offered_before = before.prompt.tools if before else ()
    names_now = {tool.name for tool in prompt.tools}
    return AgentState(
        name=name,
        step=call.number,
        model=None if before and before.model == call.step.model else call.step.model,
        system=None if before and before.prompt.system == prompt.system else prompt.system,
        messages=call.new_messages,
        tools=tuple(tool for tool in prompt.tools if tool not in offered_before),
        tools_removed=tuple(tool.name for tool in offered_before if tool.name not in names_now),
        tool_calls=tool_calls,
        reply=call.reply,
        totals=Totals.of([call]),
    )


def _previous_turn(trajectory: Trajectory, call: Call) -> Step | None:
    earlier = (trajectory.calls[index] for index in reversed(range(call.number - 1)))
    if trajectory.is_split:
        earlier = (each for each in earlier if each.conversation == call.conversation)
    return next((each.step for each in earlier if each.agent == call.agent and each.is_turn), None)


def _has_returned(call: Call) -> bool:
    """Count a failure as an answer too, but not a call that the run left waiting."""
    if call.exchange.ending == "failed":
        return True
    if call.kind == "mcp" and call.exchange.response:
        return bool(call.reply or call.error)
    return call.exchange.response is not None


def _tool_state(use: ToolUse, now: Call) -> ToolState:
    if use.hosted or (use.answered and use.answered.number <= now.number):
        return ToolState(use, True, use.result)
    done = [call for call in use.calls if call.number <= now.number]
    if done and _has_returned(done[-1]):
        return ToolState(use, True, result_text(done[-1]))
    return ToolState(use, False, None)


def reported_between(trajectory: Trajectory, after: int, until: int) -> list[Reported]:
    """Return the latest values that the agent reported in a range of steps.

    A value belongs to the step that it follows, or to the first if it came before any.
    """
    calls = trajectory.calls
    start = (calls[after].exchange.start or 0) if after else float("-inf")
    end = (calls[until].exchange.start or 0) if until < len(calls) else float("inf")
    latest: dict[tuple[str, str | None], Json] = {}
    for event in trajectory.cassette.events:
        if event.kind in ("state", "outcome") and start <= (event.at or 0) < end:
            name = event.name if event.kind == "state" else "outcome"
            latest[name or "state", event.agent] = event.data
    return [Reported(name, agent, value) for (name, agent), value in latest.items()]
