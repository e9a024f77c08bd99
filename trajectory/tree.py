"""The trace: a run's agents, model calls and tools as a tree, with sums at every node."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from ..replay.matching.order import last_byte
from ..traffic.cassette import grpc
from ..traffic.cassette.model import Event
from ..traffic.providers.shapes import obj
from .model import Call, ToolUse, Totals, Trajectory, ids_from_client
from .tools import best_fit

_DEEPEST = 40
"""Below this depth nothing is nested further, so that walking the tree cannot overflow."""


@dataclass(eq=False)
class Node:
    kind: Literal[
        "run", "conversation", "inbound", "agent", "model", "tool", "mcp", "local", "http", "span"
    ]
    name: str
    call: Call | None = None
    tool: ToolUse | None = None
    event: Event | None = None
    start: float | None = None
    end: float | None = None
    inferred: bool = False
    """Whether its place in the tree was worked out, rather than given by a header."""
    parallel: bool = False
    """Whether it overlapped a sibling."""
    unassigned: int = 0
    """How many unassigned model calls may belong below it."""
    children: list["Node"] = field(default_factory=list["Node"])
    parent: "Node | None" = None

    @property
    def duration(self) -> float | None:
        return None if self.start is None or self.end is None else round(self.end - self.start, 6)

    @cached_property
    def totals(self) -> Totals:
        known = Totals.of(node.call for node in self.walk() if node.call)
        return replace(known, unassigned=self.unassigned) if self.unassigned else known

    @property
    def error(self) -> str | None:
        if self.tool and self.tool.is_error:
            return self.tool.result or "the tool failed"
        return self.call.error if self.call else None

    @property
    def is_stubbed(self) -> bool:
        """Whether a stub gave its answer, or that of a call that its tool made."""
        if self.tool:
            return self.tool.is_stubbed
        return self.call is not None and self.call.exchange.stubbed

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def is_below(self, other: "Node") -> bool:
        return self.parent is not None and (self.parent is other or self.parent.is_below(other))

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def add(self, child: "Node") -> "Node":
        child.parent = self
        self.children.append(child)
        return child


def build_tree(trajectory: Trajectory) -> Node:
    root = Node("run", "run", unassigned=trajectory.totals.unassigned)
    groups = trajectory.by_conversation
    by_name: dict[str, Node] = {}
    for name, calls in groups.items():
        top = root
        if name and len(groups.keys() - {None}) > 1:
            unassigned = sum(call.billed for call in trajectory.doubtful_for(name))
            top = root.add(Node("conversation", name, unassigned=unassigned))
        by_name = _Builder(trajectory, top).place(calls)
    for event in trajectory.cassette.events:
        if event.kind == "span":
            # An event names no conversation.
            parent = by_name.get(event.agent or "", root) if len(groups) == 1 else root
            parent.add(_span_node(event))
    _finish(root)
    if trajectory.duration is not None:
        root.start, root.end = 0, trajectory.duration
    return root


def slowest(trajectory: Trajectory) -> Call | None:
    """Return the call that took longest. A stream that was only listened on does not count."""
    timed = [call for call in trajectory.calls if _is_timed_work(call) and not call.turn]
    return max(timed, key=lambda call: call.duration or 0, default=None)


def most_expensive(trajectory: Trajectory) -> Call | None:
    priced = [call for call in trajectory.calls if call.cost]
    return max(priced, key=lambda call: call.cost or 0, default=None)


def call_name(call: Call) -> str:
    request = call.exchange.request
    if call.step and call.kind == "model":
        return call.step.model or call.step.api
    if call.turn:
        return f"{request.method} /{''.join(request.url.split('/', 3)[3:])}"
    if call.prompt.operation:
        return f"MCP {call.prompt.operation}"
    if grpc.is_grpc(request.headers):
        method = request.url.partition("?")[0].split("/", 3)[-1]
        return f"{'gRPC' if request.method == 'POST' else request.method} {method}"
    return f"{request.method} {request.url.partition('://')[2]}"


class _Builder:
    """Places the calls of one conversation, or of a whole ordinary run."""

    def __init__(self, trajectory: Trajectory, top: Node) -> None:
        self._trajectory = trajectory
        self._top = top
        self._root = top
        """What the present call stands below: its turn, or else the top."""
        self._turn_nodes: dict[Call | None, Node] = {}
        self._tool_nodes: dict[ToolUse, Node] = {}
        self._running: list[ToolUse] = []
        self._agent_nodes: dict[tuple[str, Node], Node] = {}
        """By name and parent: an agent has a node under each tool that called it."""
        self._agent_node_of: dict[Call, Node] = {}
        self._by_name: dict[str, Node] = {}
        """By each name or ID that a parent header can give."""

    def place(self, calls: list[Call]) -> dict[str, Node]:
        """Return the nodes by their names."""
        for call in calls:
            self._running = [use for use in self._running if use.is_answered_after(call)]
            self._root = self._turn_nodes.get(call.during, self._top)
            if call.turn:
                self._turn_nodes[call] = self._top.add(_call_node(call))
            else:
                self._place_call(call)
        return self._by_name

    def _place_call(self, call: Call) -> None:
        new_uses = self._trajectory.tools_first_shown_at(call)
        exchange = call.exchange
        node = _call_node(call)
        parent = self._root if call.tool in self._tool_nodes else self._parent_of(call)
        if call.tool:
            node.inferred = bool(call.tool.asked) and not exchange.parent and call.kind == "http"
        else:
            node.inferred = call.inferred and parent is not self._root
            parent.add(node)
        node.inferred |= call.is_attributed
        for use in new_uses:
            self._tool_nodes[use] = parent.add(Node("tool", use.name, tool=use))
            self._running.append(use)
            if use.id:
                self._by_name[use.id] = self._tool_nodes[use]
        if call.tool:
            self._tool_nodes[call.tool].add(node)
        for name in (exchange.id, *ids_from_client(exchange)):
            self._by_name[name] = node

    def _parent_of(self, call: Call) -> Node:
        """Return the node that a call goes under. That is mostly its agent's."""
        stated = self._by_name.get(call.exchange.parent or "")
        if stated and stated.depth >= _DEEPEST:
            stated = None
        if call.agent is None:
            return stated or self._root
        if stated and _is_of_agent(stated, call.agent):
            return stated
        named = self._by_name.get(call.agent)
        if not stated and call.kind != "model" and named and named.is_below(self._root):
            return named
        return self._agent_node(call, call.agent, stated)

    def _agent_node(self, call: Call, agent: str, stated: Node | None) -> Node:
        earlier = self._agent_node_of.get(call.continues) if call.continues else None
        if earlier and not earlier.is_below(self._root):  # It goes on from an earlier turn.
            earlier = None
        parent = stated or (earlier and earlier.parent) or self._calling_tool(call) or self._root
        if (agent, parent) not in self._agent_nodes:
            inferred = call.inferred or (parent is not self._root and not stated)
            self._agent_nodes[agent, parent] = parent.add(Node("agent", agent, inferred=inferred))
        node = self._agent_nodes[agent, parent]
        self._agent_node_of[call] = self._by_name[agent] = node
        return node

    def _calling_tool(self, call: Call) -> Node | None:
        """Take a conversation that begins while another agent waits for a tool as its work."""
        waiting = [use for use in self._running if use.agent != call.agent]
        waiting = [use for use in waiting if self._tool_nodes[use].depth < _DEEPEST]
        waiting = [use for use in waiting if self._tool_nodes[use].is_below(self._root)]
        if not waiting or call.may_belong_to:
            return None
        idle = [use for use in waiting if not self._tool_nodes[use].children]
        return self._tool_nodes[best_fit(idle or waiting, call)]


def _call_node(call: Call) -> Node:
    node = Node(call.kind, call_name(call), call, start=call.exchange.start, end=call.end)
    node.unassigned = call.unassigned
    return node


def _span_node(event: Event) -> Node:
    duration = obj(event.data).get("duration")
    end = None
    if event.at is not None and isinstance(duration, int | float) and 0 <= duration < 1e10:
        end = event.at + duration
    return Node("span", event.name or "span", event=event, start=event.at, end=end)


def _is_of_agent(node: Node, agent: str) -> bool:
    if node.call:
        return node.call.agent == agent and node.parent is not None
    return node.kind == "agent" and node.name == agent


def _finish(node: Node) -> None:
    """Give each node the time of what it holds, put its spans in order, and mark overlaps."""
    for child in node.children:
        _finish(child)
    _set_times(node)
    _move_spans_into_order(node.children)
    _mark_parallel([child for child in node.children if _has_own_time(child)])


def _set_times(node: Node) -> None:
    family = (node, *node.children)
    starts = [each.start for each in family if each.start is not None]
    ends = [each.end for each in family if each.end is not None]
    if starts and ends:
        node.start, node.end = min(starts), max(ends)
    elif (use := node.tool) and use.asked and use.answered:
        # It ran in the agent's process, some time between the reply and the next request.
        start, end = use.asked.end, use.answered.exchange.start
        if start is not None and end is not None:
            node.start, node.end, node.inferred = min(start, end), end, True


def _move_spans_into_order(siblings: list[Node]) -> None:
    for span in [node for node in siblings if node.event and node.start is not None]:
        siblings.remove(span)
        later = (n for n, node in enumerate(siblings) if (node.start or 0) > (span.start or 0))
        siblings.insert(next(later, len(siblings)), span)


def _has_own_time(node: Node) -> bool:
    """Leave out spans, streams and tools with estimated times, which only seem to overlap."""
    if node.duration is None or node.kind == "span" or (node.call and _listens(node.call)):
        return False
    return bool(node.call or node.children)


def _mark_parallel(siblings: list[Node]) -> None:
    # Go by their calls, or else two agents that take turns would overlap.
    stretches: list[tuple[float, float, Node]] = []
    for sibling in siblings:
        for node in sibling.walk():
            if node.call and _is_timed_work(node.call):
                stretches.append((node.start or 0, last_byte(node.call.exchange) or 0, sibling))
    busy: Node | None = None
    busy_until = 0.0
    for start, end, sibling in sorted(stretches, key=lambda stretch: stretch[0]):
        if busy and busy is not sibling and start < busy_until:
            sibling.parallel = busy.parallel = True
        if busy is None or end > busy_until:
            busy, busy_until = sibling, end


def _is_timed_work(call: Call) -> bool:
    return call.duration is not None and not _listens(call)


def _listens(call: Call) -> bool:
    if call.turn:
        return call.turn.opens_socket
    exchange = call.exchange
    is_open = exchange.ending == "open" and exchange.response is not None
    return exchange.request.method == "GET" and (is_open or call.kind == "mcp")
