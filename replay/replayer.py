"""One replay of one cassette: requests in, exchanges and at last a verdict out."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from ..settings.model import Settings
from ..settings.rules import Rule
from ..traffic.cassette import grpc
from ..traffic.cassette.editing import with_body
from ..traffic.cassette.files import FileChange
from ..traffic.cassette.model import Cassette, Closing, Document, Event, Request, Response
from ..traffic.cassette.texts import Texts
from ..traffic.redaction.cleaner import Cleaner
from ..traffic.redaction.redactor import Redactor
from ..traffic.redaction.stand_ins import MARK
from ..traffic.wire import utf8
from ..traffic.wire.jsontree import Json
from .answering.changed_requests import DueSteps, let_pass_from_now_on
from .answering.from_spans import SpanAnswers
from .answering.hurrying import Hurry
from .answering.own_calls import OwnCalls
from .answering.own_servers import RecordedServers
from .inbound.checks import InboundChecks
from .inbound.picking import Picker
from .inbound.twins import Twins
from .judging import Judging
from .matching import jsonrpc
from .matching.matcher import Match, Matcher
from .matching.order import Schedule, last_byte
from .reasons.evidence import Evidence
from .results import ResultChecks
from .rewriting.accepting import Acceptor
from .rewriting.calibration import Variation
from .rewriting.fork import Fork
from .verdict.diagnosis import Diagnosis, Refusal
from .verdict.findings import Finding, Verdict

_OF_VALUES = ("place", "clock", "minted", "tool_noise", "machine", "wait")
_COULD_NOT_KEEP_GOING = (
    "a request was refused, as it does not plainly stand for one recorded step, "
    "so later differences may be missing"
)


def _local_time() -> datetime:
    return datetime.now().astimezone()


class Replayer:
    def __init__(
        self,
        cassette: Cassette,
        settings: Settings,
        environment: Mapping[str, str],
        *,
        evidence: Evidence | None = None,
        now: Callable[[], datetime] = _local_time,
        lenient: bool = False,
        fork: Fork | None = None,
        acceptor: Acceptor | None = None,
        hurries: bool = False,
        picker: Picker | None = None,
    ) -> None:
        """`lenient` answers a changed request all the same, to see what else varies. No verdict.

        `hurries` cuts short the waits that replies ask for. A `picker` chooses among the calls of
        many conversations.
        """
        self.cassette = cassette
        self.settings = settings
        self._acceptor, self._picker = acceptor, picker
        self.variations: list[Variation] = []
        evidence = evidence or Evidence()
        self._lenient = lenient
        self.judges_order = True
        self._redactor = (
            Cleaner(environment, settings.redact, live=True)
            if cassette.header.cleaned
            else Redactor(environment, settings.redact, live=True)
        )
        withheld = fork.withheld(cassette) if fork else ()
        self._matcher = Matcher(cassette, settings, self._redactor, evidence, now, withheld)
        self._reasons = self._matcher.reasons
        self.waits = self._reasons.waits
        self._hurry = Hurry(cassette, self.waits, exact=settings.exact) if hurries else None
        self._now = now
        optional = fork.optional(cassette) if fork else set[int]()
        self._spans = SpanAnswers(cassette.exchanges, optional | self._matcher.side_traffic)
        optional |= self._spans.optional
        self.inbound = InboundChecks(
            cassette.exchanges, self._matcher, self._redactor, evidence.is_in_files, self.note
        )
        has_twins = cassette.is_of_a_service and not picker
        self.twins = Twins(cassette.exchanges if has_twins else (), settings.conversation_from)
        not_sent = set(self.inbound.indexes).difference(self.inbound.to_send)
        not_own = {*self._matcher.side_traffic, *self.inbound.indexes}
        if fork and fork.answers_at:
            not_own.add(fork.at)
        servers = RecordedServers(cassette.exchanges, not_own)
        if not settings.replay_own_servers:
            optional |= servers.start_up_polls
        self.schedule = Schedule(
            cassette.exchanges,
            self._matcher.side_traffic | optional | not_sent,
            enforced=settings.order == "recorded",
        )
        self._diagnosis = Diagnosis(
            cassette.exchanges, self._matcher, self.schedule, optional, evidence.is_in_files
        )
        of_own_servers = set(() if settings.replay_own_servers else servers.from_child)
        self._due = DueSteps(cassette.exchanges, self._matcher, self.schedule, of_own_servers)
        required = set(fork.prerequisites(cassette) if fork else ())
        self._before_fork = required - self._matcher.side_traffic - self.schedule.long_lived
        self._before_fork -= self.schedule.made_by_tool | servers.start_up_polls
        self._before_fork -= self._spans.optional | not_sent
        self._matches: dict[int, Match] = {}
        self._live_ids: dict[int, jsonrpc.Ids] = {}
        self._beside_a_job: set[int] = set()
        self._side_traffic = Counter[str]()
        self._notes: dict[str, None] = {}
        self.own_calls = OwnCalls(servers, self._matcher, self.schedule)
        self.results = ResultChecks(
            cassette,
            self._matcher,
            self._redactor,
            evidence.is_in_files,
            acceptor,
            is_meant_to_differ=fork is not None and not fork.extends,
            variations=self.variations,
            notes=self._notes,
            inbound=self.inbound,
            compared_until=fork.compares_replies_until(cassette) if fork else None,
        )
        self._judging = Judging(
            cassette=cassette,
            settings=settings,
            evidence=evidence,
            redactor=self._redactor,
            matcher=self._matcher,
            schedule=self.schedule,
            diagnosis=self._diagnosis,
            spans=self._spans,
            own_calls=self.own_calls,
            results=self.results,
            matches=self._matches,
            notes=self._notes,
            side_traffic=self._side_traffic,
            is_lenient=lenient,
        )

    @property
    def has_left_the_recording(self) -> bool:
        """Whether it has a finding, other than a changed request that was answered."""
        return self._diagnosis.has_left_the_recording

    @property
    def has_kept_going(self) -> bool:
        return self._diagnosis.has_kept_going

    @property
    def served(self) -> int:
        return len(self._matches)

    @property
    def reached_fork(self) -> bool:
        return self._before_fork - self.own_calls.unchecked <= self._matches.keys()

    @property
    def next_body(self) -> Document | bytes | None:
        """The request body of the first exchange that is still unused."""
        index = self._matcher.next_unused
        return None if index is None else self.cassette.exchanges[index].request.body

    def next_call_to(self, path: str) -> Request | None:
        """Return the first unused request that opens a gRPC call of the method at this path."""
        for index in self._matcher.unused:
            exchange = self.cassette.exchanges[index]
            if exchange.request.url.endswith(path) and grpc.is_call(exchange):
                return exchange.request
        return None

    def answer_side_traffic(self, request: Request) -> Response | None:
        """Return the local answer, if this call is no part of the trajectory."""
        found = self.settings.side_traffic(request)
        if found is None:
            return None
        reason, answer = found
        if isinstance(reason, Rule):
            self._matcher.used_rules.add(reason)
        self._side_traffic[str(reason)] += 1
        index = self._matcher.find(request, sorted(self._matcher.side_traffic))
        return (None if index is None else self.cassette.exchanges[index].response) or answer

    def claim(self, request: Request) -> int | None:
        """Use up the exchange that answers this request, and return its index."""
        self._redactor.learn_from(request)
        live, request = request, self._spans.as_stored(request)
        match = self._picker.claim(request, self._matcher) if self._picker else self._match(request)
        if match is None:
            return None
        index = match.index
        self._matches[index] = match
        self._spans.matched(index, live, request)
        self._live_ids[index] = jsonrpc.live_ids(self.cassette.exchanges[index].request, request)
        self.schedule.asked(index)
        if self._reasons.notices.is_job_running(index):
            self._beside_a_job.add(index)
        return index

    def _match(self, request: Request) -> Match | None:
        # First, as one counter's live value may be what the recording has in a later call.
        match = self.own_calls.match_next(request) or self.twins.claim(request, self._matcher)
        thorough = self._diagnosis.is_thorough and not self.has_kept_going
        match = match or self._matcher.claim(request, thorough=thorough)
        match = match or self.own_calls.match(request)
        return match or self._despite_changes(request)

    def has_tolerated(self, index: int) -> bool:
        """Tell whether the request that claimed this exchange differed from the recorded one."""
        if self._matches[index].has_tolerated:
            return True
        # A message that has passed once is not explained again when the history repeats it.
        sent = utf8.decode(self.cassette.exchanges[index].request.content)
        values = (each for each in self._reasons.tolerated if each.reason in _OF_VALUES)
        return any(each.recorded in sent for each in values)

    def would_rewrite(self, index: int) -> bool:
        """Tell whether its answer would be served with a folder, an ID or a time of this run."""
        response = self.cassette.exchanges[index].response
        return bool(response) and self._reasons.live_values.in_bytes(response.body) != response.body

    @property
    def moved_times(self) -> list[tuple[str, str]]:
        """Each recorded time that has differed by the clock so far, with its live value."""
        return [(t.recorded, t.actual) for t in self._reasons.tolerated if t.reason == "clock"]

    def repeated(self, request: Request) -> int | None:
        """Return the latest used exchange that this request asks for again."""
        return self._matcher.repeated(self._spans.as_stored(request))

    def sent(self, index: int) -> None:
        """Note that an inbound request has been sent to the service."""
        self._matches[index] = Match(index)
        if self._picker:
            self._picker.in_order.append(index)
        else:
            self.twins.sent(index)
        self.schedule.asked(index)
        self._diagnosis.served(index)
        self.answered(index)

    def keeps_pace(self, index: int) -> bool:
        """Tell whether its answer has to take as long as it did in the recording."""
        is_beside_other_work = index in self._beside_a_job or self.inbound.is_beside_a_timer
        return self.settings.pace == "recorded" or is_beside_other_work

    def skips_a_call(self, index: int) -> bool:
        """Tell whether a call that had to come before this one has not. Ask when it is due."""
        skipped = self.schedule.overtaken_by(index)
        return bool(skipped) and not self.settings.allow_unused

    @property
    def masked_so_far(self) -> Mapping[str, str]:
        """The live values that the cassette has masked, each with its stand-in's mark."""
        return self._reasons.secrets.seen

    def look_for_masked_values(self, request: Request) -> None:
        """Add to `masked_so_far` from a request that no exchange answers.

        The recording may have known a secret from a variable that this run lacks.
        """
        if not self._marks_in_requests <= set(self.masked_so_far.values()):
            self._matcher.nearest(self._spans.as_stored(request), self._matcher.unused)

    @cached_property
    def _marks_in_requests(self) -> set[str]:
        texts = Texts()
        for exchange in self.cassette.exchanges:
            texts.add(exchange.request.url)
            texts.add_body(exchange.request.body)
        return {mark[0] for text in texts.found for mark in MARK.finditer(text)}

    def redact(self, text: str) -> str:
        return self._redactor.text(text)

    def refuse(
        self,
        request: Request,
        reason: str | None = None,
        step: int | None = None,
        hint: str | None = None,
    ) -> Finding:
        """Return the finding as it stands. `reason` is why the request could not be compared."""
        request = self._spans.as_stored(request)
        thorough = self._diagnosis.is_thorough
        repeats = None if reason else self._matcher.repeated(request, thorough=thorough)
        if self.settings.keep_going and self.cassette.exchanges and not reason:
            self.note(_COULD_NOT_KEEP_GOING)
        reason = reason and self._redactor.text(reason)  # It may quote a malformed header.
        refusal = Refusal(self._redactor.request(request), repeats, reason, step, hint)
        return self._diagnosis.refused(refusal)

    def serve(self, index: int, *, is_given: bool = True) -> Response | None:
        """Return its answer, with live values in it. Its place in the order is now settled.

        `is_given` is false if the agent gets a live answer, which is only compared with this one.
        """
        if self.judges_order:
            self._diagnosis.served(index)
        response = self.cassette.exchanges[index].response
        if response is None:
            return None
        if is_given:
            self._reasons.secrets.note_given(response)
        response = with_body(response, jsonrpc.with_ids(response.body, self._live_ids[index]))
        if self._hurry and index not in self.schedule.long_lived:
            response, note = self._hurry.shortened(index, response, self._now())
            if note:
                self.note(note)
        return self._spans.written(index, self._reasons.live_values.in_response(response))

    def piece(self, piece: jsonrpc.Piece, stream: int) -> bytes:
        """Return a piece of a long-lived stream, with the live values that are known by now."""
        asker = piece.subscription if piece.answers is None else piece.answers
        ids = self._live_ids.get(stream if asker is None else asker, {})
        return self._reasons.live_values.in_bytes(jsonrpc.with_ids(piece.data, ids))

    def answered(self, index: int) -> None:
        self.schedule.answered(index)
        self._reasons.clock.reached(last_byte(self.cassette.exchanges[index]))

    def withdraw(self, index: int) -> None:
        """Make an exchange unused again, as when its client left while it was held."""
        del self._matches[index]
        self._matcher.release(index)
        self.schedule.withdrawn(index)

    def note(self, note: str) -> None:
        self._notes[note] = None

    def verdict(
        self,
        failure: str | None = None,
        expected: Json = None,
        outcome: Event | None = None,
        changes: list[FileChange] | None = None,
    ) -> Verdict:
        """Judge the run. `failure` is an error of wiretape's own, after which nothing is sure."""
        return self._judging.verdict(failure, expected, outcome, changes)

    def as_replayed(self, exit_code: int | None) -> Cassette:
        """Return the cassette less what the agent left out, with the way that this run ended."""
        served = tuple(self.cassette.exchanges[index] for index in sorted(self._matches))
        closing = replace(self.cassette.closing or Closing(), exit_code=exit_code)
        return replace(self.cassette, exchanges=served, closing=closing)

    def _despite_changes(self, request: Request) -> Match | None:
        keeps_going = self.settings.keep_going
        if not (self._lenient or self._acceptor or keeps_going):
            return None
        redacted = self._redactor.request(request)
        if keeps_going:
            near = self._due.stood_for_by(redacted)
        else:
            near = self._matcher.nearest(redacted, self._matcher.unused)
        if near is None:
            return None
        if self._acceptor and not self._acceptor.allows(near.index, redacted, near.differences):
            return None
        recorded = self.cassette.exchanges[near.index].request
        if keeps_going:
            self._diagnosis.answered_despite(redacted, near)
            let_pass_from_now_on(recorded, request, near)
        else:
            self.variations.append(Variation(near.index + 1, recorded.url, near.differences))
        return self._matcher.adopt(near.index, near.tolerance)
