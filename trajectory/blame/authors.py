"""Works out who wrote the user messages of each conversation: a person, or an agent's code."""

import re
from dataclasses import dataclass

from ..model import Call, ToolUse, Trajectory

_NAME_OF_A_LEADER = re.compile(r"(?i)plann|orchestrat|supervis|coordinat|manager|dispatch|\blead")
_PROPER_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w{2,}")
_RECENT = 8
_SHORTEST_QUOTE = 8
"""A shorter reply, such as a classifier's label, is in many a message by chance."""


@dataclass(frozen=True, slots=True)
class Delegation:
    agent: str | None
    """The one that handed the work over. Among siblings, the one that took it up."""
    tool: ToolUse | None = None
    """The tool that it did so with, if only one was running."""
    quotes: tuple[Call, ...] = ()
    """The siblings' calls whose replies were passed on, the latest first."""


def delegations(trajectory: Trajectory) -> dict[Call, Delegation]:
    """Find the model calls of the conversations that one agent started for another.

    Every other conversation is a top-level one, in which the user speaks.
    """
    found: dict[Call, Delegation] = {}
    for calls in trajectory.by_conversation.values():
        found |= _delegations(trajectory, [call for call in calls if call.is_turn])
    return found


def _delegations(trajectory: Trajectory, turns: list[Call]) -> dict[Call, Delegation]:
    if not turns:
        return {}
    quotes: dict[Call, tuple[Call, ...]] = {}
    for index, call in enumerate(turns):
        quotes[call] = _quoted_calls(call, turns[max(index - _RECENT, 0) : index])
    leader = _leading_agent(turns, quotes)

    found: dict[Call, Delegation] = {}
    running: list[ToolUse] = []
    for call in turns:
        running = [use for use in running if use.is_answered_after(call)]
        if earlier := call.follows:
            if earlier in found:
                found[call] = found[earlier]
        elif call.tool:
            found[call] = Delegation(call.tool.agent, call.tool)
        elif call.agent != turns[0].agent:
            if handed_over := _hand_over(call, running, leader, trajectory.agents):
                found[call] = handed_over
            elif quotes[call]:
                found[call] = Delegation(call.agent, quotes=quotes[call])
        running += trajectory.tools_asked_by(call)
    return found


def _hand_over(
    call: Call, running: list[ToolUse], leader: str | None, agents: list[str]
) -> Delegation | None:
    """Find who started this conversation: its parent, an agent that waits, or else the leader."""
    waiting = [use for use in running if use.agent != call.agent]
    if call.exchange.parent in agents:
        agent = call.exchange.parent
    elif waiting:
        agent = waiting[-1].agent
    else:
        agent = leader
    if not agent:
        return None
    its_tools = [use for use in waiting if use.agent == agent]
    return Delegation(agent, its_tools[0] if len(its_tools) == 1 else None)


def _leading_agent(turns: list[Call], quotes: dict[Call, tuple[Call, ...]]) -> str | None:
    """Return the first agent, if anything shows that its plain code calls the others."""
    first = turns[0]
    if _NAME_OF_A_LEADER.search(first.agent or ""):
        return first.agent
    others = [call for call in turns if call.agent != first.agent and not call.follows]
    for call in others:
        if any(quoted.agent != first.agent for quoted in quotes[call]):
            return None  # A pipeline, in which each passes its work to the next.

    # It leads if another agent is told of a name from its conversation, in new words.
    task = _user_text(first)
    names = set(_PROPER_NAME.findall(f"{task}\n{_reply_text(first)}"))
    for call in others:
        message = _user_text(call)
        if not quotes[call] and message != task and names & set(re.findall(r"\w+", message)):
            return first.agent
    return None


def _quoted_calls(call: Call, before: list[Call]) -> tuple[Call, ...]:
    """Find the other agents' replies that this call's user message holds whole."""
    message = _user_text(call)
    quoted: list[Call] = []
    for earlier in reversed(before):
        reply = _reply_text(earlier)
        if earlier.agent == call.agent or not reply:
            continue
        if reply == message or (len(reply) >= _SHORTEST_QUOTE and reply in message):
            quoted.append(earlier)
    return tuple(quoted)


def _user_text(call: Call) -> str:
    return "\n".join(m.text for m in call.new_messages if m.role == "user").strip()


def _reply_text(call: Call) -> str:
    return call.reply.text.strip() if call.reply else ""
