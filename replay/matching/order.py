"""The recorded order of a run, and how far a replay has come through it.

The recording is a timeline of moments: an exchange was *asked*, an exchange was *answered*. A piece
of an answer that was recorded at time t is due once every moment before t has happened again. That
one rule releases concurrent answers in their recorded completion order, whatever order the
requests come in.

An exchange *ran alone* if no other was under way at any time during it. Its place among the others
is the agent's own choice, so a swap with it is a finding. Calls that overlap have no order.

Between those two lie the calls of one thread while another is busy. Such a call *follows* the one
that was answered last before it, if it came at once. Otherwise it follows one of the answers that
were waiting for a sequel. If it comes before all that it may follow, it is held for them. That one
of them did not come by itself is a finding.

The calls of *subagents that ran side by side* are held in their recorded order too, but no order
of theirs is a finding.

A *long-lived* exchange is a stream that stays open beside the others. It has no moments. Each of
its chunks waits for the request that was asked last before it, or, in JSON-RPC, for the very
request that it answers.

An exchange may be *made by a tool*: by a local tool's body. No replay runs that body, so it has no
moments either, and nobody has to ask for it.

An *inbound* exchange takes no time: it is the moment at which a client's request came. So a call
that moves to another turn of a conversation is out of order.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from ...traffic.cassette import grpc
from ...traffic.cassette.local import tool_name
from ...traffic.cassette.model import Exchange, header
from .jsonrpc import stream_pieces
from .subagents import side_by_side

_LONGEST_CLOSING = 0.1
"""Seconds from a stream's last byte to its end, past which the stream counts as left open."""
_AT_ONCE = 0.1
"""Seconds from an answer within which the next request is taken for its sequel."""

_NO_TIME = 1e-7

type _Spans = dict[int, tuple[float, float]]
"""The start and end of exchanges, by index and in start order."""


class Moment(NamedTuple):
    at: float
    kind: Literal["asked", "answered"]
    exchange: int


class Schedule:
    def __init__(
        self, exchanges: Sequence[Exchange], left_out: set[int], *, enforced: bool
    ) -> None:
        self._exchanges = exchanges
        self._left_out = left_out
        self._enforced = enforced
        self._happened: set[tuple[str, int]] = set()
        self._latest_asked = -1
        self._waited_in_vain: set[int] = set()
        self._came_first: dict[int, list[int]] = {}
        """For a call that came before all that it may follow, those calls."""
        self._of_subagents = side_by_side(exchanges) if enforced else set[int]()
        self._plan()

    def leave_out(self, indexes: set[int]) -> None:
        """Take exchanges out of the order, so that the others are judged without them."""
        if not indexes <= self._left_out:
            self._left_out = self._left_out | indexes
            self._plan()

    def _plan(self) -> None:
        """Sort the exchanges into the kinds above, and lay out the timeline."""
        exchanges = self._exchanges
        spans: _Spans = {}
        for index, exchange in enumerate(exchanges):
            if exchange.start is not None and exchange.end is not None:
                end = last_byte(exchange) if exchange.inbound else exchange.end
                spans[index] = (exchange.start, end or 0)
        spans = _without(spans, self._left_out)
        self.made_by_tool = _made_by_tool(exchanges, spans)
        spans = _without(spans, self.made_by_tool)
        self.long_lived = _long_lived(exchanges, spans)
        spans = _until_last_byte(exchanges, _without(spans, self.long_lived))
        self.pieces = {index: stream_pieces(exchanges, index) for index in self.long_lived}

        self.alone: set[int] = set()
        if self._enforced:
            self.alone = _ran_alone(self._until_result(spans)) - self._of_subagents
        self.sequential = self._enforced and len(self.alone) == len(spans)
        """Whether the agent is known to make one call at a time."""
        self.holds = self._enforced and not self.sequential
        """Whether an early request is held back, rather than judged at once."""

        self._asks = [Moment(start, "asked", index) for index, (start, _) in spans.items()]
        self._timeline: list[Moment] = []
        if self.holds:
            answers = [Moment(end, "answered", index) for index, (_, end) in spans.items()]
            self._timeline = sorted(self._asks + answers)
        ordered = _without(spans, self._of_subagents)
        self._follows = _sequels([each for each in self._timeline if each.exchange in ordered])
        self._passed = 0
        """How many moments at the start of the timeline have happened."""
        self._ordered = set(ordered)
        self._calls = {i: span for i, span in spans.items() if not exchanges[i].inbound}
        """The calls that a service's client may still have to wait for."""
        self._not_yet_asked = dict.fromkeys(ordered if self._enforced else ())
        """In start order, without those that another call is already known to have overtaken."""
        self._alone_not_yet_asked = dict.fromkeys(sorted(self.alone))

    def _until_result(self, spans: _Spans) -> _Spans:
        """Lengthen each call whose result comes on a long-lived stream, up to that result."""
        result_at: dict[int | None, float] = {}
        for pieces in self.pieces.values():
            for piece in pieces:
                result_at[piece.answers] = piece.at or 0
        return {i: (start, max(end, result_at.get(i, 0))) for i, (start, end) in spans.items()}

    def asked(self, index: int) -> None:
        self._happened.add(("asked", index))
        before = self._follows.get(index, [])
        is_a_sequel = any(("answered", other) in self._happened for other in before)
        self._came_first[index] = [] if is_a_sequel else before
        if index not in self.long_lived:
            self._latest_asked = max(self._latest_asked, index)

    def answered(self, index: int) -> None:
        self._happened.add(("answered", index))

    def withdrawn(self, index: int) -> None:
        self._happened.discard(("asked", index))

    def was_asked(self, index: int) -> bool:
        return ("asked", index) in self._happened

    def was_skipped(self, index: int) -> bool:
        return not self.was_asked(index) and self._latest_asked > index

    def overtaken_by(self, index: int) -> list[int]:
        """List the calls that had to come before this one, and have not. Each is listed once."""
        if index not in self._ordered:
            return []
        waiting = self._waiting_before(index)
        earlier = list(takewhile(lambda other: other < index, waiting))
        for other in earlier:
            del waiting[other]
        for before in self._came_first.get(index, ()):
            if before in self._waited_in_vain and before not in earlier:
                earlier.append(before)
        return [other for other in earlier if not self.was_asked(other)]

    def would_overtake(self, index: int) -> bool:
        """Tell whether `overtaken_by` would list any call now."""
        earlier = takewhile(lambda other: other < index, self._waiting_before(index))
        return index in self._ordered and not all(map(self.was_asked, earlier))

    def _waiting_before(self, index: int) -> dict[int, None]:
        # Two calls have an order if at least one of them ran alone.
        return self._not_yet_asked if index in self.alone else self._alone_not_yet_asked

    def awaited(self, at: float) -> Moment | None:
        """Return the earliest moment before `at` that has yet to happen."""
        while self._passed < len(self._timeline):
            moment = self._timeline[self._passed]
            if (moment.kind, moment.exchange) not in self._happened:
                return moment if moment.at < at else None
            self._passed += 1
        return None

    def waive(self, at: float) -> None:
        """Stop waiting for the requests before `at` that have not come, and for their answers."""
        late = {m.exchange for m in self._asks if m.at < at and not self.was_asked(m.exchange)}
        self._waited_in_vain |= late
        ahead = self._timeline[self._passed :]
        if not late:
            ahead = [moment for moment in ahead if moment.at >= at]
        self._timeline = [moment for moment in ahead if moment.exchange not in late]
        self._passed = 0

    def next_call_before(self, at: float) -> int | None:
        """Return the first call that had come further by then than it has now."""
        for index, (start, end) in list(takewhile(lambda c: c[1][0] < at, self._calls.items())):
            if ("answered", index) in self._happened:
                del self._calls[index]
            elif end < at or (start < at and not self.was_asked(index)):
                return index
        return None

    def stop_waiting_for(self, index: int) -> None:
        self._calls.pop(index, None)

    def silence_before(self, index: int) -> float:
        """Return for how many seconds nothing had happened when this call was made."""
        start = self._exchanges[index].start or 0
        times = (time or 0 for each in self._exchanges[:index] for time in (each.start, each.end))
        return start - max((time for time in times if time <= start), default=start)

    def cause(self, at: float) -> int | None:
        """Return the exchange that was asked last before `at`."""
        position = bisect_left(self._asks, at, key=lambda moment: moment.at)
        return self._asks[position - 1].exchange if position else None


def last_byte(exchange: Exchange) -> float | None:
    """Return when the exchange was answered.

    A client may move on at a stream's last event, before the stream is seen to close.
    """
    if exchange.inbound and exchange.start is not None:
        return exchange.start + _NO_TIME
    chunks = exchange.response.chunks if exchange.response else ()
    return chunks[-1].at if chunks else exchange.end


def is_idle_listener(exchange: Exchange) -> bool:
    """Tell whether it is an MCP client's optional background GET, and carried nothing."""
    return _is_listener(exchange) and not (exchange.response and b"data:" in exchange.response.body)


def _is_listener(exchange: Exchange) -> bool:
    request = exchange.request
    return request.method == "GET" and any(name.startswith("mcp-") for name, _ in request.headers)


def _without(spans: _Spans, indexes: set[int]) -> _Spans:
    return {index: span for index, span in spans.items() if index not in indexes}


def _until_last_byte(exchanges: Sequence[Exchange], spans: _Spans) -> _Spans:
    return {i: (start, last_byte(exchanges[i]) or end) for i, (start, end) in spans.items()}


def _made_by_tool(exchanges: Sequence[Exchange], spans: _Spans) -> set[int]:
    """Find the calls labelled as a tool's children, and those inside a tool that ran alone."""
    tools = {index for index in spans if tool_name(exchanges[index].request) is not None}
    if not tools:
        return set()
    tool_ids = {exchanges[index].id for index in tools}
    found = {index for index in spans if exchanges[index].parent in tool_ids}
    others = _until_last_byte(exchanges, _without(spans, found | _long_lived(exchanges, spans)))
    for first, *rest in _overlapping_groups(others):
        tool = exchanges[first]
        if first not in tools or tool.ending != "complete":
            continue
        tool_end = others[first][1]
        if any(index in tools or others[index][1] > tool_end for index in rest):
            continue
        for index in rest:
            if not exchanges[index].parent and exchanges[index].agent in (None, tool.agent):
                found.add(index)
    return found


def _long_lived(exchanges: Sequence[Exchange], spans: _Spans) -> set[int]:
    long_lived: set[int] = set()
    earliest_later_end = float("inf")
    for index, (_, end) in reversed(spans.items()):
        exchange, outlasts_another = exchanges[index], earliest_later_end < end
        if exchange.inbound:
            continue
        if _is_of_a_client_stream(exchange):
            # Streams that only run beside each other overlap, and so have no order.
            if outlasts_another and grpc.is_call(exchange):
                long_lived.add(index)
        elif _stays_open(exchange, end, outlasts_another=outlasts_another):
            long_lived.add(index)
        else:
            earliest_later_end = min(earliest_later_end, end)
    return long_lived


def _is_of_a_client_stream(exchange: Exchange) -> bool:
    """Tell whether it is a later message of a gRPC call, or opens one that is not sent at once."""
    if exchange.response is None or not grpc.is_grpc(exchange.request.headers):
        return False
    return not grpc.is_call(exchange) or grpc.client_side(exchange.response) != (0, True)


def _stays_open(exchange: Exchange, end: float, *, outlasts_another: bool) -> bool:
    """Tell whether it is long-lived. `outlasts_another`: a later call ended before it did."""
    if _is_listener(exchange):
        return True
    is_open = exchange.ending == "open"
    if exchange.request.method != "GET":
        # SDKs leave a model's stream at its last event. That is not staying open.
        silence = end - (last_byte(exchange) or end)
        return is_open and silence > _LONGEST_CLOSING and outlasts_another
    if exchange.response is None:
        return is_open and outlasts_another
    is_event_stream = "event-stream" in header(exchange.response.headers, "content-type")
    return is_open or (is_event_stream and outlasts_another)


def _sequels(timeline: list[Moment]) -> dict[int, list[int]]:
    """Map each call to those that it may follow."""
    follows: dict[int, list[int]] = {}
    without_sequel: list[Moment] = []
    under_way = 0
    for moment in timeline:
        if moment.kind == "answered":
            under_way -= 1
            without_sequel.append(moment)
            continue
        if without_sequel:
            came_at_once = moment.at - without_sequel[-1].at < _AT_ONCE
            before = without_sequel[-1:] if came_at_once else without_sequel
            follows[moment.exchange] = [each.exchange for each in before]
            without_sequel.pop()
        if not under_way:  # All threads have met again.
            without_sequel.clear()
        under_way += 1
    return follows


def _ran_alone(spans: _Spans) -> set[int]:
    return {group[0] for group in _overlapping_groups(spans) if len(group) == 1}


def _overlapping_groups(spans: _Spans) -> list[list[int]]:
    """Group the exchanges. A new group starts whenever no exchange is under way."""
    groups: list[list[int]] = []
    busy_until = float("-inf")
    for index, (start, end) in spans.items():
        if start >= busy_until:
            groups.append([])
        groups[-1].append(index)
        busy_until = max(busy_until, end)
    return groups
