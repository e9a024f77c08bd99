"""Give the snapshot at every step in turn, without reading the whole past again for each.

The results are those of `state.py`, less the tool calls. An agent is looked at only when a step
concerns it, and running sums are enough while it has a single conversation under way.
"""

import math
from bisect import bisect_left
from dataclasses import replace

from ..replay.matching.order import last_byte
from .model import Call, Totals, Trajectory
from .state import (
    AgentState,
    RunState,
    changes,
    conversation_state,
    conversation_states,
    reported_between,
)


class _Agent:
    """What one agent has done so far."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.calls: list[Call] = []
        self.totals = Totals()
        self.states: list[AgentState] = []
        self.turns: list[Call] = []
        self.ended_by = [-math.inf]
        """For each N, the time by which its first N turns were over."""
        self.resumed_by = [0]
        """For each N, the last step that follows one of its first N turns."""


class Timeline:
    def __init__(self, trajectory: Trajectory) -> None:
        # The events are read again at every step, so leave out those that no snapshot shows.
        reported = [e for e in trajectory.cassette.events if e.kind in ("state", "outcome")]
        cassette = replace(trajectory.cassette, events=tuple(reported))
        self._trajectory = replace(trajectory, cassette=cassette)
        self._without_tools = replace(self._trajectory, tools=[])
        self._agents: dict[str, _Agent] = {}
        self._last_follower = {call.follows: call.number for call in trajectory.calls}
        self._first_of_thread: dict[Call, Call] = {}
        self._thread_length: dict[Call, int] = {}
        """How many turns of the same agent lead up to it without a break, itself included."""

    def changes(self, call: Call) -> RunState:
        """Return what this call changed in the snapshot."""
        return changes(self._trajectory, call)

    def advance(self, call: Call) -> RunState:
        """Return the snapshot at this call. Give each call once, in order."""
        self._first_of_thread[call] = self._first_of_thread[call.follows] if call.follows else call
        if call.agent:
            self._add(self._agents.setdefault(call.agent, _Agent(call.agent)), call)
        for agent in self._agents_changed_by(call):
            agent.states = self._states(agent, call)
        states = [state for agent in self._agents.values() for state in agent.states]
        return RunState(call, states, reported_between(self._trajectory, 0, call.number))

    def _agents_changed_by(self, call: Call) -> list[_Agent]:
        names = {call.agent}
        if call.follows:
            names.add(call.follows.agent)
        agents = [self._agents[name] for name in names if name]
        if call.is_turn or call.billed or call.follows:
            return agents
        return [agent for agent in agents if not agent.states]

    def _add(self, agent: _Agent, call: Call) -> None:
        agent.calls.append(call)
        agent.totals += Totals.of([call])
        if not call.is_turn:
            return
        self._thread_length[call] = 1
        if call.follows and call.follows.agent == call.agent:
            self._thread_length[call] += self._thread_length.get(call.follows, 0)
        agent.turns.append(call)
        agent.ended_by.append(max(agent.ended_by[-1], last_byte(call.exchange) or -math.inf))
        agent.resumed_by.append(max(agent.resumed_by[-1], self._last_follower.get(call, 0)))

    def _states(self, agent: _Agent, now: Call) -> list[AgentState]:
        if not agent.turns:
            return [AgentState(agent.name, totals=agent.totals)]
        if self._has_one_conversation(agent, now):
            return [conversation_state(agent.name, agent.turns[-1], (), agent.totals)]
        return conversation_states(self._without_tools, agent.name, agent.calls, now)

    def _has_one_conversation(self, agent: _Agent, now: Call) -> bool:
        """Tell whether each turn leads up to the latest, or was over before the first that does."""
        latest = agent.turns[-1]
        first = self._first_of_thread[latest]
        before = bisect_left(agent.turns, first.number, key=lambda turn: turn.number)
        if before + self._thread_length[latest] != len(agent.turns):
            return False
        start = first.exchange.start
        are_over = start is None or agent.ended_by[before] <= start
        return are_over and agent.resumed_by[before] <= now.number
