"""The modes in which the cassette answers a part of the run, and the whole run is recorded."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import override

from ...replay.answering.stubs import spelled_call
from ...replay.rewriting.fork import Fork, unfit_to_send
from ...replay.verdict.findings import Finding, Verdict
from ...traffic.cassette.files import changes_of
from ...traffic.cassette.model import Request
from ...traffic.cassette.writer import CassetteWriter, OlderCassetteKept
from ...traffic.providers.decode import is_to_a_model
from ...traffic.text import clip
from ..connections import address
from ..finishing import RecordingFailed, RunEnd, SessionResult
from ..live.kept_answers import KeptAnswers
from ..live.offline_tools import OfflineTools
from ..plan import Plan, RunContext
from ..playing.playback import Answer, ClientGone, Playback, replayer_for
from ..seen import Seen
from .record import RecordMode


class ResumeMode(RecordMode, ABC):
    _lacks_a_tool = False

    def __init__(self, plan: Plan, context: RunContext, seen: Seen, writer: CassetteWriter) -> None:
        super().__init__(plan, context, seen, writer)
        self._replayer = replayer_for(plan, context)
        self._playback = self.playback = Playback(self._replayer, context.warn)
        self._kept = KeptAnswers(self._playback)
        self._tools = OfflineTools(self._playback) if plan.live == "llm" else None

    @override
    async def answer(self, request: Request, client_gone: ClientGone) -> Answer | None:
        if local := self._replayer.answer_side_traffic(request):
            return Answer(local)
        return await self._answer_step(request, client_gone)

    @abstractmethod
    async def _answer_step(self, request: Request, client_gone: ClientGone) -> Answer | None:
        """Answer a call that is a part of the trajectory, or let it go live."""

    @override
    def report_unreadable(self, request: Request, reason: str) -> None:
        self._playback.report_unreadable(request, reason)

    @override
    def refuse_connection(self, request: Request, reason: str) -> None:
        """Fail the run. With no finding to show for it, it would be saved as if it were whole."""
        self.report_unreadable(request, reason)
        self.seen.fail(f"{address(request)} {reason}")

    @override
    def finish(self, end: RunEnd) -> SessionResult:
        if self._lacks_a_tool:
            self._writer.abandon()  # The run went on from a refusal, so its journal is of no use.
        used = frozenset(self._tools.stubs_used if self._tools else ())
        try:
            return replace(super().finish(end), stubs_used=used)
        except RecordingFailed as failure:
            failure.stubs_used = used
            raise

    async def _play_when_due(self, index: int, client_gone: ClientGone) -> Answer:
        if await self._playback.wait_until_due(index, client_gone):
            return await self._play(index, client_gone)
        return Answer(None, counts=False)

    async def _play_out_of_turn(self, index: int, client_gone: ClientGone) -> Answer:
        if await self._playback.wait_out_of_turn(index, client_gone):
            return await self._play(index, client_gone)
        return Answer(None, counts=False)

    async def _play(self, index: int, client_gone: ClientGone) -> Answer:
        self._recorder.keep_masking(self._replayer.masked_so_far)
        if is_to_a_model(self.plan.cassette.exchanges[index].request):
            self._reused += 1
            self._reused_loosely += self._kept.is_loose(index)
        answer = await self._playback.answer(index, client_gone)
        return self._tools.replayed(index, answer) if self._tools else answer

    async def _answer_offline(self, request: Request, client_gone: ClientGone) -> Answer:
        """Answer a tool that may not go live, and that no unused exchange matches."""
        assert self._tools
        if (index := self._tools.claim_again(request)) is not None:
            return await self._play_out_of_turn(index, client_gone)
        stubbed = await self._tools.stub(request)
        return stubbed or self._refuse_tool(request, self._tools.cure(request))

    def _refuse_tool(self, request: Request, cure: str | None) -> Answer:
        """Fail the run, which has no findings to show it."""
        self._lacks_a_tool = True
        call = clip(self.redact(spelled_call(request)), 300)
        reason = f"{call} is not in the cassette, and only model calls may go live."
        self.seen.fail(f"{reason} {cure or 'No stub can answer such a call.'}")
        return self._playback.refuse(request, hint=cure)

    def _stays_offline(self, request: Request) -> bool:
        return self._tools is not None and not is_to_a_model(request)

    def _leave_cassette(self, request: Request) -> Answer | None:
        """Send a call live, unless it holds something that the replayed part has made up."""
        if self._lacks_a_tool:  # Nothing will be saved, so nothing more is paid for.
            return self._playback.refuse(request)
        self._replayer.look_for_masked_values(request)
        self._recorder.keep_masking(self._replayer.masked_so_far)
        is_for_upstream = request.url.startswith(("http", "ws"))  # A local tool or server is none.
        return self._go_live(request, unfit_to_send(request) if is_for_upstream else None)


class ForkMode(ResumeMode):
    _faults = 0

    @override
    async def _answer_step(self, request: Request, client_gone: ClientGone) -> Answer | None:
        index, fork = self._replayer.claim(request), self.plan.fork
        assert fork
        if index is None:
            if self._replayer.reached_fork and fork.may_go_live(request):
                return self._leave_cassette(request)
            if self._replayer.reached_fork and self._tools:
                return await self._answer_offline(request, client_gone)
            return self._playback.refuse(request)
        if fork.fault and index == fork.at and self._faults < fork.times:
            self._faults += 1
            again = self._faults < fork.times or not fork.may_go_live(request)
            return await self._playback.fault(index, fork.fault, client_gone, again=again)
        if self._tools and index >= fork.at + fork.answers_at:
            return await self._play_out_of_turn(index, client_gone)
        return await self._play_when_due(index, client_gone)

    @override
    def _refuse_tool(self, request: Request, cure: str | None) -> Answer:
        return self._playback.refuse(request, hint=cure)

    @override
    def refuse_connection(self, request: Request, reason: str) -> None:
        self.report_unreadable(request, reason)  # A fork has findings.

    @override
    def finish(self, end: RunEnd) -> SessionResult:
        return replace(super().finish(end), faults=self._faults)

    @override
    def _verdict_on_calls(self, end: RunEnd) -> Verdict:
        verdict = self._with_passed(self._replayer.verdict(None, end.expected, self.seen.outcome))
        return replace(verdict, findings=tuple(map(self._with_fault_told, verdict.findings)))

    @override
    def _is_worth_saving(self, end: RunEnd) -> bool:
        return self._replayer.reached_fork or bool(self._faults)

    def _with_fault_told(self, finding: Finding) -> Finding:
        fork = self.plan.fork
        if fork and self._faults and (finding.kind, finding.step) == ("missing", fork.at + 1):
            return replace(finding, message="met the fault, and the agent did not try it again")
        return finding


class ExtendMode(ResumeMode):
    _has_more_calls = False
    """Whether a tool that stayed offline was called in a way that the cassette lacks."""

    def __init__(self, plan: Plan, context: RunContext, seen: Seen, writer: CassetteWriter) -> None:
        super().__init__(replace(plan, fork=Fork(0, extends=True)), context, seen, writer)

    @override
    async def _answer_step(self, request: Request, client_gone: ClientGone) -> Answer | None:
        index = self._replayer.claim(request)
        if index is not None:
            return await self._play_when_due(index, client_gone)
        if not self._stays_offline(request):
            return self._leave_cassette(request)
        self._has_more_calls = True
        return await self._answer_offline(request, client_gone)

    @override
    def _verdict_on_calls(self, end: RunEnd) -> Verdict:
        if self._is_worth_saving(end):
            return super()._verdict_on_calls(end)
        # It was a replay after all.
        finding = self._replayer.results.outcome_finding(end.expected, self.seen.outcome)
        return Verdict((finding,) if finding else (), 0, 0)

    @override
    def _is_worth_saving(self, end: RunEnd) -> bool:
        return bool(self.live.sent) or self._has_more_calls


class UpdateMode(ResumeMode):
    _has_left_cassette = False

    @override
    async def _answer_step(self, request: Request, client_gone: ClientGone) -> Answer | None:
        index = None if self._has_left_cassette else self._replayer.claim(request)
        if index is not None:
            if not await self._playback.wait_until_due(index, client_gone):
                return Answer(None, counts=False)
            is_too_late = self.plan.live_from is not None and index >= self.plan.live_from
            is_outdated = self._kept.is_about_another_time(index)
            is_asked_again = is_too_late or (is_outdated and self.plan.may_go_live_early)
            if not is_asked_again and not self._replayer.skips_a_call(index):
                answer = await self._play(index, client_gone)
                # The run may yet be a mere replay. If it is saved, `--stale` asks again.
                return replace(answer, is_stale=True) if is_outdated else answer
            self._replayer.withdraw(index)
        self._has_left_cassette = True
        self._playback.forget_the_order()
        return await self._answer_after_leaving(request, client_gone)

    async def _answer_after_leaving(
        self, request: Request, client_gone: ClientGone
    ) -> Answer | None:
        if self._stays_offline(request):
            if (index := self._replayer.claim(request)) is None:
                return await self._answer_offline(request, client_gone)
            return await self._play_out_of_turn(index, client_gone)
        if self.plan.keeps_answers and is_to_a_model(request):
            if (index := self._kept.claim(request)) is not None:
                return await self._play_out_of_turn(index, client_gone)
        return self._leave_cassette(request)

    @override
    def _is_worth_saving(self, end: RunEnd) -> bool:
        if not self.live.sent:
            return self._has_drifted(end) and not end.exit_code  # An agent that broke has not.
        if not self.live.answered:
            self._writer.abandon()
            calls, path = ", ".join(self.live.sent), self._writer.path
            raise OlderCassetteKept(f"nothing answered {calls}, so {path} is left as it was")
        return True

    def _has_drifted(self, end: RunEnd) -> bool:
        if self._has_left_cassette:
            return True
        changes = end.changes if changes_of(self.plan.cassette) is not None else None
        verdict = self._replayer.verdict(None, end.expected, self.seen.outcome, changes)
        drifts = [finding for finding in verdict.findings if not finding.is_about_expectation]
        return bool(drifts or verdict.doubt)
