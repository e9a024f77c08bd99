"""The recording in which earlier recordings answer the model calls that they hold."""

from dataclasses import replace
from typing import override

from ...replay.reasons.starting_point import held_against
from ...traffic.cassette.model import Cassette, Request
from ...traffic.cassette.writer import CassetteWriter
from ...traffic.providers.decode import is_to_a_model
from ..finishing import RunEnd, SessionResult
from ..live.answer_cache import AnswerCache
from ..live.kept_answers import KeptAnswers
from ..plan import Plan, RunContext
from ..playing.playback import Answer, ClientGone, Playback, replayer_for
from ..seen import Seen
from .record import RecordMode


class ReuseMode(RecordMode):
    def __init__(self, plan: Plan, context: RunContext, seen: Seen, writer: CassetteWriter) -> None:
        super().__init__(plan, context, seen, writer)
        assert plan.answer_cache
        self._cache = AnswerCache(plan.answer_cache, writer.path, context.warn)
        self._earlier = [self._answers_of(each) for each in self._cache.recordings()]

    @override
    async def answer(self, request: Request, client_gone: ClientGone) -> Answer | None:
        if not is_to_a_model(request) or not self._recorder.wants(request):
            return None
        # Many hold the same answer. So each is asked, or a second such call would get it again.
        claims = [(kept, kept.claim(request)) for kept in self._earlier]
        found = [(kept, index) for kept, index in claims if index is not None]
        if not found:
            return None
        found.sort(key=lambda each: each[0].is_loose(each[1]))
        kept, index = found[0]
        playback = kept.playback
        if not await playback.wait_out_of_turn(index, client_gone):
            for other, its_index in found[1:]:
                other.playback.replayer.withdraw(its_index)
            return Answer(None, counts=False)
        self._reused += 1
        self._reused_loosely += kept.is_loose(index)
        self._recorder.keep_masking(playback.replayer.masked_so_far)
        return await playback.answer(index, client_gone)

    @override
    def finish(self, end: RunEnd) -> SessionResult:
        for kept in self._earlier:
            kept.playback.gate.close()
        return super().finish(end)

    @override
    def _close(self, end: RunEnd) -> Cassette:
        recording = super()._close(end)
        self._cache.keep(recording)
        return recording

    def _answers_of(self, recording: Cassette) -> KeptAnswers:
        evidence = held_against(recording.header, self.context.evidence)
        context = replace(self.context, evidence=evidence)
        replayer = replayer_for(replace(self.plan, cassette=recording), context)
        playback = Playback(replayer, self.context.warn)
        playback.forget_the_order()
        return KeptAnswers(playback)
