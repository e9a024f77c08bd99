"""One replay's calls to the servers that the run started itself, which answer for themselves."""

from collections import Counter
from dataclasses import replace

from ...traffic.cassette import channel
from ...traffic.cassette.model import Request
from ...traffic.wire.jsontree import JsonPath
from ..matching.compare import MOST_DIFFERENCES
from ..matching.matcher import Match, Matcher, Nearest
from ..matching.order import Schedule
from ..reasons.explanation import Explanation
from ..verdict.findings import Finding
from .own_replies import OwnReplies
from .own_servers import RecordedServers

_SERVER_DOWN = (
    "found no server. When it was recorded, the run had started one. If that is only a stand-in "
    "which a replay does not need, set replay_own_servers = true"
)


class OwnCalls:
    def __init__(self, servers: RecordedServers, matcher: Matcher, schedule: Schedule) -> None:
        self._servers, self._matcher, self._schedule = servers, matcher, schedule
        self._exchanges = servers.exchanges
        self.replies = OwnReplies()
        self.made = Counter[str]()
        """By method and address."""
        self.unchecked: set[int] = set()
        """The calls that need not be made."""
        self._recorded_ports: dict[int, int] = {}
        """For each server of the run, its port in the recording."""
        self._still_waiting: dict[int, int] = {}
        """By port, the latest call if it was a read, and was not answered as in the recording."""
        self._found_down: set[int] = set()

    def is_start_up_poll(self, request: Request) -> bool:
        polls = self._servers.start_up_polls
        return bool(polls) and self._matcher.find(request, [max(polls), *polls]) is not None

    def finds_its_server_down(self, request: Request) -> bool:
        """Tell whether a process of the run answered this call when recorded. None listens now."""
        index = self._matcher.find(request, self._servers.from_child)
        if index is not None:
            self._found_down.add(index)
        return index is not None

    def hand_over(self, index: int, port: int) -> bool:
        """Leave this exchange to the server at the port, unless it was recorded as an upstream."""
        recorded_port = self._servers.port_of.get(index)
        if recorded_port is None:
            return False
        if self._recorded_ports.get(port) != recorded_port:
            self._recorded_ports[port] = recorded_port
            self._schedule.leave_out(
                self._servers.around_other_calls(recorded_port)
                | self._servers.repeated_reads(recorded_port)
            )
        return True

    def may_be_waiting(self, index: int) -> bool:
        """Tell whether this call was repeated in the recording."""
        return index in self._servers.repeated_reads(self._servers.port_of[index])

    def answered_otherwise(self, port: int, index: int) -> None:
        """Let a read be repeated more or less often, as it found the server in another state."""
        if self._exchanges[index].request.method in ("GET", "HEAD"):
            self._still_waiting[port] = index
            self._do_without(self._servers.repeats_of(index))

    def repeats_a_wait(self, request: Request, port: int) -> bool:
        """Tell whether the request asks again what the server has just answered otherwise."""
        index = self._still_waiting.get(port)
        if index is None:
            return False
        near = self._matcher.compare(index, request)
        if near.differences and self._explanations(near) is None:
            del self._still_waiting[port]
            return False
        return True

    def leave_socket_unchecked(self, index: int) -> None:
        """Let the messages on a WebSocket go by."""
        exchanges, opening = self._exchanges, self._exchanges[index]
        calls = self._servers.calls_to(self._servers.port_of[index])
        self._do_without({i for i in calls if channel.was_sent_on(opening, exchanges[i].request)})

    def match_next(self, request: Request) -> Match | None:
        """Try `match` with the next exchange alone, if that went to a server of the run."""
        index = self._matcher.next_unused
        if index is None or index not in self._servers.port_of:
            return None
        return self.match(request, [index])

    def match(self, request: Request, among: list[int] | None = None) -> Match | None:
        """Match a request that differs only by what the run's own servers have handed out."""
        if self._matcher.reasons.exact or not self.replies.may_explain_any():
            return None
        for index in self._matcher.alike(request, among or self._matcher.unused):
            near = self._matcher.compare(index, request)
            if explanations := self._explanations(near):
                near.tolerance.explanations += explanations
                return self._matcher.adopt(index, near.tolerance)
        return None

    def mend(self, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        """Drop the missing calls that need not be made, and say which found their server down."""
        kept: list[Finding] = []
        for finding in findings:
            missing = (finding.step or 0) - 1 if finding.kind == "missing" else None
            if missing not in self.unchecked:
                is_down = missing in self._found_down
                kept.append(replace(finding, message=_SERVER_DOWN) if is_down else finding)
        if kept and len(kept) < len(findings):
            kept[0] = replace(kept[0], follows=False)
        return tuple(kept)

    def _do_without(self, calls: set[int]) -> None:
        self.unchecked |= calls
        self._schedule.leave_out(calls)

    def _explanations(self, near: Nearest) -> list[tuple[Explanation, JsonPath]] | None:
        found: list[tuple[Explanation, JsonPath]] = []
        is_own = near.index in self._servers.port_of
        for difference in near.differences:
            explanations = self.replies.explain(difference, is_to_own_server=is_own)
            if explanations is None:
                return None
            found += [(explanation, difference.path) for explanation in explanations]
        return found if len(near.differences) < MOST_DIFFERENCES else None
