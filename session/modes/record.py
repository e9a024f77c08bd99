"""The mode in which every call goes live and is recorded, and how any recording is saved."""

from dataclasses import replace
from typing import override

from ...replay.answering import made_up
from ...traffic.cassette.files import files_event
from ...traffic.cassette.model import Cassette, Closing, Header, Request
from ...traffic.cassette.writer import CassetteWriter, OlderCassetteKept
from ..connections import Link, address
from ..finishing import RecordingFailed, RunEnd, SessionResult
from ..live.live_calls import LiveCalls
from ..plan import Plan, RunContext
from ..playing.playback import Answer, ClientGone
from ..recording.base_recorder import BaseRecorder
from ..recording.outage import failure_in
from ..recording.recorder import Recorder
from ..recording.setbacks import Setback, setback_of
from ..recording.teardown import without_needless_mark
from ..seen import Seen
from .base import BaseMode


class RecordingMode[R: BaseRecorder](BaseMode):
    """What is the same for a file and for a folder."""

    _recorder: R

    @override
    def report_unreadable(self, request: Request, reason: str) -> None:
        if self._recorder.wants(request):
            self.context.warn(self.redact(f"not recorded: {address(request)} {reason}"))

    @override
    def list_link(self, link: Link) -> None:
        if link.place == "elsewhere" and link not in self.seen.connections.links:
            self.report_unreadable(link.request, link.cure)
        super().list_link(link)

    @override
    def redact(self, text: str) -> str:
        return self._recorder.redact(text)


class RecordMode(RecordingMode[Recorder]):
    def __init__(self, plan: Plan, context: RunContext, seen: Seen, writer: CassetteWriter) -> None:
        super().__init__(plan, context, seen)
        self._writer = writer
        self._reused = self._reused_loosely = 0
        self.live = LiveCalls(plan.watch, writer, seen)
        self._recorder = self.recorder = Recorder(
            writer,
            context.header,
            plan.settings,
            context.known_values,
            context.evidence,
            live=self.live,
            dotenv=context.dotenv,
            parent=plan.cassette,
        )

    @override
    async def answer(self, request: Request, client_gone: ClientGone) -> Answer | None:
        if self.plan.vets_live_calls and self._recorder.wants(request):
            return self._go_live(request)
        return None

    @override
    def finish(self, end: RunEnd) -> SessionResult:
        with self._writer:
            cassette = self._close(end)
            setback = self._setback(cassette, end)
            try:
                saved = self._save(cassette, end, setback)
            except OlderCassetteKept as kept:
                result = replace(self._result(end), why_not_saved=str(kept), setback=setback)
            else:
                result = replace(self._result(end), saved=saved)
        result = replace(result, reused=self._reused, reused_loosely=self._reused_loosely)
        return replace(result, cassette=cassette, live=self.live.sent)

    def _go_live(self, request: Request, flaw: str | None = None) -> Answer | None:
        """Return `None`, or the error for a call that must not be sent."""
        if self.live.clear(request, self.redact(address(request)), flaw):
            return None
        error = made_up.error("wiretape_error", f"wiretape: {self.seen.failure}")
        return Answer(error, counts=False)

    def _is_worth_saving(self, end: RunEnd) -> bool:
        """Judge a recording that holds calls. Raise `OlderCassetteKept` to give a reason."""
        return True

    def _close(self, end: RunEnd) -> Cassette:
        recorder, seen = self._recorder, self.seen
        if seen.failure:
            if self.plan.vets_live_calls and not self.live.answered:
                self._writer.abandon()  # Its journal holds no answer that was paid for.
            reason = self.redact(seen.failure)
            failure = RecordingFailed(
                f"the recording failed, and {self.plan.path} was not written: {reason}"
            )
            if self.plan.vets_live_calls:
                paid_for = recorder.redacted_exchanges(self.live.to_models)
                failure.paid_for = Cassette(Header(), paid_for, closing=Closing())
            raise failure
        if end.changes is not None:
            recorder.event(files_event(end.changes))
        if seen.outcome:
            recorder.event(seen.outcome)
        is_sealed = not self.context.seal.unwatched
        closing = seen.connections.closing(end.exit_code, is_sealed=is_sealed)
        cassette = recorder.close(replace(closing, judged=end.judged))
        for warning in recorder.warnings:
            self.context.warn(warning)
        return without_needless_mark(cassette)

    def _setback(self, cassette: Cassette, end: RunEnd) -> Setback | None:
        plan = self.plan
        if not plan.is_update:
            return None
        old = plan.cassette if plan.cassette.exchanges else self._writer.older()
        is_as_expected = not self._verdict_on_calls(end).findings
        setback = setback_of(cassette, old, plan, is_as_expected=is_as_expected)
        if setback and setback.cause == "expired ID" and end.discard:
            self.context.warn(setback.reason)  # Its test has failed, and may not show why.
        return setback

    def _save(self, cassette: Cassette, end: RunEnd, setback: Setback | None) -> bool:
        plan, writer = self.plan, self._writer
        if end.interrupted and plan.is_update and self.live.answered:
            writer.save_beside(cassette, "the run was interrupted")  # Its answers were paid for.
        # An agent that failed to start leaves nothing in the next try's way.
        may_be_empty = plan.saves_empty and not end.exit_code and not writer.path.exists()
        if end.discard or not (self._is_worth_saving(end) if cassette.exchanges else may_be_empty):
            writer.abandon()
            return False
        if setback and setback.cause == "expired ID" and plan.watch:
            writer.abandon()  # `update` starts the run again.
            raise OlderCassetteKept(setback.reason)
        if setback:
            writer.save_beside(cassette, setback.reason)
        is_unjudged = not plan.is_update and writer.path.exists()
        failure = failure_in(cassette, writer.older) if is_unjudged else None
        writer.finish(cassette, interrupted=end.interrupted, failure=failure)
        return True
