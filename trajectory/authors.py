"""Who wrote the user-role messages of each conversation: a person, or an agent's code."""

from dataclasses import dataclass

from .model import Call, ToolUse, Trajectory


@dataclass(frozen=True, slots=True)
class Delegation:
    agent: str | None
    """The one that handed the work over."""
    tool: ToolUse | None = None
    """The tool that it did so with, if only one was running."""


def delegations(trajectory: Trajectory) -> dict[Call, Delegation]:
    """The model calls of delegated conversations.

    Every other conversation is a top-level one, in which the user speaks.
    """
    asked: dict[Call, list[ToolUse]] = {}
    for use in trajectory.tools:
        if use.asked:
            asked.setdefault(use.asked, []).append(use)
    found: dict[Call, Delegation] = {}
    running: list[ToolUse] = []
    opening: Call | None = None
    for call in trajectory.calls:
        if call.kind != "model" or call.step is None or call.step.api == "embeddings":
            continue
        opening = opening or call
        running = [use for use in running if use.answered and use.answered.number > call.number]
        if earlier := call.continues or call.retry_of or call.fallback_from:
            if earlier in found:
                found[call] = found[earlier]
        elif call.tool:
            found[call] = Delegation(call.tool.agent, call.tool)
        elif call.agent != opening.agent:
            waiting = [use for use in running if use.agent != call.agent]
            parent = call.exchange.parent if call.exchange.parent in trajectory.agents else None
            agent = parent or (waiting[-1].agent if waiting else opening.agent)
            own = [use for use in waiting if use.agent == agent]
            found[call] = Delegation(agent, own[0] if len(own) == 1 else None)
        running += asked.get(call, [])
    return found
