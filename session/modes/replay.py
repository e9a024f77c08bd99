"""The modes in which the cassette answers, and nothing goes live."""

from dataclasses import replace
from typing import override

from ...replay.reasons.starting_point import StartingPoint
from ...replay.rewriting.accepting import Acceptor
from ...replay.verdict.findings import Verdict
from ...traffic.cassette.model import Request
from ...traffic.errors import WiretapeError
from ..finishing import RunEnd, SessionResult
from ..plan import Plan, RunContext
from ..playing.playback import Answer, ClientGone, Playback, replayer_for
from ..playing.rehearsal import Rehearsal
from ..seen import Seen
from .base import BaseMode


class ReplayMode(BaseMode):
    def __init__(
        self, plan: Plan, context: RunContext, seen: Seen, acceptor: Acceptor | None = None
    ) -> None:
        super().__init__(plan, context, seen)
        self._replayer = replayer_for(plan, context, acceptor)
        self._playback = self.playback = Playback(self._replayer, context.warn)
        if plan.advises:
            self.rehearsal = Rehearsal(plan, context, self._replayer)

    @override
    async def answer(self, request: Request, client_gone: ClientGone) -> Answer:
        if local := self._replayer.answer_side_traffic(request):
            return Answer(local)
        index = self._replayer.claim(request)
        if index is None:
            answer = self._playback.refuse(request)
        elif await self._playback.wait_until_due(index, client_gone):
            answer = await self._playback.answer(index, client_gone)
        else:
            answer = Answer(None, counts=False)
        if self.rehearsal:
            self.rehearsal.keep(request, answer)
        return answer

    @override
    def report_unreadable(self, request: Request, reason: str) -> None:
        self._playback.report_unreadable(request, reason)

    @override
    def note(self, text: str) -> None:
        self._replayer.note(text)

    @override
    def redact(self, text: str) -> str:
        return self._replayer.redact(text)

    @override
    def finish(self, end: RunEnd) -> SessionResult:
        result = self._result(end)
        if self.seen.failure and self.plan.lenient:
            raise WiretapeError(result.verdict.doubt)
        replayed = self._replayer.as_replayed(end.exit_code)
        return replace(result, cassette=replayed, variations=self._replayer.variations)

    @override
    def _verdict_on_calls(self, end: RunEnd) -> Verdict:
        seen = self.seen
        verdict = self._replayer.verdict(seen.failure, end.expected, seen.outcome, end.changes)
        verdict = self._with_passed(verdict)
        return verdict if verdict.doubt else seen.connections.with_new_attempts(verdict)


class AcceptMode(ReplayMode):
    def __init__(self, plan: Plan, context: RunContext, seen: Seen) -> None:
        self._acceptor = Acceptor(plan.cassette, context.evidence.machine)
        super().__init__(plan, context, seen, self._acceptor)

    @override
    def finish(self, end: RunEnd) -> SessionResult:
        result = super().finish(end)
        acceptance, evidence = (
            self._acceptor.conclude(result.verdict, end.exit_code),
            self.context.evidence,
        )
        if isinstance(evidence, StartingPoint) and self.plan.settings.results == "text":
            acceptance = replace(acceptance, files=evidence.files())
        return replace(result, acceptance=acceptance)
