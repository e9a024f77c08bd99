"""One replay's inbound exchanges: what to send the service, and how its replies differ."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...traffic.cassette import channel
from ...traffic.cassette.model import Document, Exchange, Request
from ...traffic.redaction.redactor import Redactor
from ...traffic.text import plural
from ...traffic.wire.jsontree import Json
from ..difference import ABSENT, Difference
from ..matching.matcher import Matcher
from ..reasons.explanation import Explanation
from ..reasons.origins import field_name
from ..rewriting.merging import merged_value
from ..rewriting.proposals import IsInFiles, hint_for
from ..verdict.findings import Finding, Kind
from .logins import hint_for_a_refusal
from .replies import Reply, ReplyView, recorded_reply, response_with
from .streams import as_far_as, past_interruptions

_NOT_DRIVEN = "only `replay`, `test` and the like send inbound requests, to a command of theirs"
_NAMES_A_DURATION = re.compile(
    r"(?i)latency|elapsed|took|duration_?m?s|(?:processing|response)_?time"
)
_NOT_BORNE_OUT = "has another ID, and the service did not give its client that one"
_A_MOMENT = 1e-6
_ROUNDING = 0.01
"""Seconds."""


@dataclass(frozen=True)
class ChangedReply:
    index: int
    recorded: Reply
    live: Reply
    """Redacted."""
    finding: Finding

    @property
    def has_got_worse(self) -> bool:
        return self.live.is_a_failure and not self.recorded.is_a_failure

    def applied_to(
        self,
        exchanges: Sequence[Exchange],
        is_taken: Callable[[Difference], bool],
        as_recorded: Callable[[str], str],
    ) -> Exchange:
        """Return its exchange with the differences that `is_taken` chooses."""
        old, found = exchanges[self.index], self.finding.differences
        if not any(map(is_taken, found)):
            return old
        recorded, live = self.recorded.view(), self.live.view()
        view: ReplyView = {}
        for part in recorded | live:
            if part in recorded and part in live:
                sides = recorded[part], live[part]
                view[part] = merged_value(part, *sides, found, is_taken, as_recorded)
            elif any(is_taken(each) for each in found if each.path == (part,)) == (part in live):
                view[part] = (recorded | live)[part]
        messages = channel.messages_by_socket(exchanges).get(self.index, [])
        starts = [each.start or 0 for each in (old, *(exchanges[index] for index in messages))]
        times = [start + _A_MOMENT for start in starts] if messages else [old.end]
        response = response_with(view, self.recorded, self.live, times)
        if response and "ending" not in view:
            ending = "open" if old.ending == "open" else "complete"
            return replace(old, response=response, ending=ending, error=None)
        return replace(old, response=response, ending="failed")


class InboundChecks:
    def __init__(
        self,
        exchanges: Sequence[Exchange],
        matcher: Matcher,
        redactor: Redactor,
        is_in_files: IsInFiles,
        note: Callable[[str], None],
    ) -> None:
        self._exchanges, self._matcher, self._redactor = exchanges, matcher, redactor
        self._is_in_files, self._note = is_in_files, note
        self.indexes = [index for index, each in enumerate(exchanges) if each.inbound]
        self.to_send = [
            index
            for index in self.indexes
            if index not in matcher.side_traffic and not _found_no_service(exchanges[index])
        ]
        self.messages = channel.messages_by_socket(exchanges) if self.indexes else {}
        """The client's messages on each WebSocket."""
        self.socket_of = {index: socket for socket, sent in self.messages.items() for index in sent}
        self._counted = matcher.reasons.counted
        self._sent_back = self._counted.sent_back
        self._sent: set[int] = set()
        self._replies: dict[int, Reply] = {}
        self._changed: dict[int, ChangedReply] = {}
        self.why_not_sent = _NOT_DRIVEN
        self.is_beside_a_timer = False
        """Whether a timer of the service's was running when the latest request was sent."""

    def recorded(self, index: int) -> Reply:
        messages = [self._exchanges[each] for each in self.messages.get(index, ())]
        return recorded_reply(self._exchanges[index], messages)

    def request(self, index: int) -> Request:
        """Return what to send now. It has the live values of all that the service has made up."""
        self._sent.add(index)
        request = self._sent_back.in_request(self._exchanges[index].request)
        live = self._matcher.reasons.live_values
        body = request.body
        if isinstance(body, Document):
            body = Document(live.with_secrets_in_json(body.value))
        else:
            body = live.in_bytes(body)
        headers = tuple((name, live.with_secrets(value)) for name, value in request.headers)
        return replace(request, url=live.with_secrets(request.url), headers=headers, body=body)

    def learn(self, index: int, so_far: Reply) -> None:
        """Learn the live IDs from a reply that has not ended. Its client may act on them."""
        recorded = self.recorded(index)
        if recorded.response and so_far.response:
            self._sent_back.learn_from_heads(recorded.response, so_far.response)
            shown = len(so_far.events())
            self._differences(index, {"$": recorded.events()[:shown]}, {"$": so_far.events()})

    def compare(self, index: int, live: Reply) -> None:
        """Hold a whole reply to the recorded one."""
        self._replies[index] = live
        self._counted.compared.add(index)
        recorded = self.recorded(index)
        if recorded.response and live.response:
            self._sent_back.learn_from_heads(recorded.response, live.response)
        if recorded.ending == "open" and not recorded.is_socket:
            self._note(f"step {index + 1} was compared only as far as its client had read")
            if recorded.response is None:
                return
        if not self._between(index, recorded, live):
            return
        exchange = replace(self._exchanges[index], response=live.response)
        response = self._redactor.exchange(exchange).response
        masked = replace(live, response=response)  # What goes into a finding has to be redacted.
        found = self._between(index, recorded, masked) or [Difference(("$",), None, ABSENT)]
        message = f"differs from the recorded one in {plural(len(found), 'place')}"
        if live.response is None:
            message, found = "never came", found[:1]
        hint = self._hint(index, recorded, live, found)
        finding = replace(self._finding("outcome", index, message), differences=tuple(found))
        self._changed[index] = ChangedReply(index, recorded, masked, replace(finding, hint=hint))

    @property
    def last(self) -> int | None:
        """The last request that has a reply of its own."""
        return max(set(self.to_send).difference(self.socket_of), default=None)

    def outcome(self) -> Json:
        """Return the service's last reply, which is the run's result."""
        last = self.last
        return self._replies[last].outcome() if last in self._replies else None

    def failure_of_the_last(self) -> list[Finding]:
        """Find an error in the last reply. No expected field makes that a pass."""
        last = self.last
        if last is None or (live := self._replies.get(last)) is None:
            return []
        then, now = self.recorded(last).view()["status"], live.view()["status"]
        is_a_new_refusal = isinstance(now, int) and now >= 400 and now != then
        if not (live.is_a_failure or is_a_new_refusal):
            return []
        what = "broke off" if live.ending == "failed" else f"has the status {now}"
        return [self._finding("outcome", last, f"{what}, and a result was expected of it")]

    def changed(self) -> list[ChangedReply]:
        return [self._changed[index] for index in sorted(self._changed)]

    def unfinished(self) -> list[Finding]:
        """Find the requests that were not sent, or whose reply was not waited for.

        Find also the calls that were answered for an ID that no reply then showed.
        """
        done = self._replies.keys() | self._sent.intersection(self.socket_of)
        found = [
            self._finding("missing", index, f"got no reply: {self.why_not_sent}")
            for index in self.to_send
            if index not in done
        ]
        for each in self._matcher.reasons.tolerated:
            if self._counted.is_unproven(each.kind, each.recorded, each.actual):
                finding = self._finding("changed", (each.step or 1) - 1, _NOT_BORNE_OUT)
                difference = Difference(each.path, each.recorded, each.actual)
                found.append(replace(finding, differences=(difference,)))
        return found

    def _between(self, index: int, recorded: Reply, live: Reply) -> list[Difference]:
        old, new, seconds = recorded.view(), live.view(), (recorded.seconds, live.seconds)
        if recorded.ending == "open" and not recorded.is_socket and live.response:
            read = as_far_as(recorded.events(), live.events())
            old, new = _with_events(old, recorded.events()), _with_events(new, read)
            return self._differences(index, old, new, seconds)
        found = self._differences(index, old, new, seconds)
        then, now = _pieces_of(recorded), _pieces_of(live)
        if found and live.is_socket and (interruptions := self._interruptions(index)):
            sides = recorded.rounds() or [], live.rounds() or []
            old["$"], new["$"] = past_interruptions(*sides, interruptions)
            if not self._differences(index, old, new, seconds):
                found, now = [], f"{now}, around the client's messages"
        if found or then == now:
            return found
        if self._matcher.reasons.exact:
            return [Difference(("$",), then, now)]
        explanation = Explanation("spelling", "the pieces of a stream", then, now)
        self._matcher.reasons.accept(explanation, index + 1, ("$",))
        return []

    def _interruptions(self, socket: int) -> set[int]:
        """Number the client's messages that came while a call for an earlier one was under way."""
        own = [socket, *self.messages.get(socket, ())]
        others = [each for index, each in enumerate(self._exchanges) if index not in own]
        found = set[int]()
        for number, index in enumerate(own):
            at = self._exchanges[index].start or 0
            under_way = [each for each in others if (each.start or 0) < at < (each.end or 0)]
            # Beside another client's request, the call may be that one's.
            if number and under_way and not any(each.inbound for each in under_way):
                found.add(number)
        return found

    def _differences(
        self, index: int, old: ReplyView, new: ReplyView, seconds: tuple[float, float] = (0, 0)
    ) -> list[Difference]:
        reasons, left = self._matcher.reasons, list[Difference]()
        # The body goes first, as a `Location` header may repeat an ID of it.
        found = self._matcher.compare_reply(index, old, new)
        for difference in sorted(found, key=lambda each: each.path[0] == "headers"):
            why = None
            if not reasons.exact:
                why = self._sent_back.explain(index, difference) or _as_time(difference, seconds)
            if why:
                reasons.accept(why, index + 1, difference.path)
            else:
                left.append(difference)
        return [each for each in found if each in left]

    def _hint(self, index: int, old: Reply, new: Reply, found: list[Difference]) -> str | None:
        request = self._exchanges[index].request
        if new.is_a_refusal and not old.is_a_refusal:
            return hint_for_a_refusal(request, self._exchanges[:index])
        return hint_for(request.url, found, self._is_in_files) if len(found) <= 10 else None

    def _finding(self, kind: Kind, index: int, message: str) -> Finding:
        exchange = self._exchanges[index]
        method, url = exchange.request.method, exchange.request.url
        return Finding(kind, message, method, url, exchange.id, index + 1)


def _with_events(view: ReplyView, events: list[Json]) -> ReplyView:
    return {"status": view["status"], "headers": view["headers"], "$": events}


def _pieces_of(reply: Reply) -> str:
    return " + ".join(plural(len(events), "piece") for events in reply.rounds() or ())


def _found_no_service(exchange: Exchange) -> bool:
    return exchange.response is None and "Connect call failed" in (exchange.error or "")


def _as_time(difference: Difference, seconds: tuple[float, float]) -> Explanation | None:
    """Explain a number that tells how long the reply took, in seconds or in milliseconds."""
    old, new = difference.recorded, difference.actual
    if not (isinstance(old, int | float) and isinstance(new, int | float)):
        return None
    if not _NAMES_A_DURATION.search(field_name(difference.path)):
        return None
    then, now = seconds
    for unit in (1, 1000):
        # The recorded one has to be most of the reply's time, or any small number would pass.
        if (
            then / 2 - _ROUNDING <= old / unit <= then + _ROUNDING
            and 0 <= new / unit <= now + _ROUNDING
        ):
            return Explanation("clock", "duration", str(old), str(new))
    return None
