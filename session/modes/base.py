"""What a mode does unless it says otherwise. By itself, this is the mode `PASS`."""

from dataclasses import replace

from ...replay.verdict.findings import PassedHost, Verdict
from ...replay.verdict.outcome import outcome_finding
from ...traffic.cassette.model import Request
from ...traffic.errors import WiretapeError
from ...traffic.redaction.redactor import Redactor
from ..connections import Link, address
from ..finishing import RunEnd, SessionResult
from ..folder.health import Health
from ..plan import Plan, RunContext
from ..playing.playback import Answer, ClientGone, Playback
from ..playing.rehearsal import Rehearsal, Remedy
from ..recording.base_recorder import BaseRecorder
from ..seen import Seen


class BaseMode:
    playback: Playback | None = None
    recorder: BaseRecorder | None = None
    rehearsal: Rehearsal | None = None
    health: Health | None = None
    is_always_on = False
    """Whether a call that cannot be recorded goes through all the same."""

    def __init__(self, plan: Plan, context: RunContext, seen: Seen) -> None:
        self.plan, self.context, self.seen = plan, context, seen
        self.replays, self.records = plan.mode.replays, plan.mode.records
        self.is_offline = plan.mode.is_offline

    async def answer(self, request: Request, client_gone: ClientGone) -> Answer | None:
        """Answer a call, or return `None` if it is to be made for real."""
        return None

    def fail(self, reason: str) -> None:
        """Hear of an error of wiretape's own."""
        self.seen.fail(reason)

    def lose_call(self, reason: str) -> None:
        """Hear of a call that was made, and cannot be recorded."""
        self.fail(reason)

    def report_unreadable(self, request: Request, reason: str) -> None:
        if not self.plan.settings.side_traffic(request):
            self.seen.connections.unreadable[self.redact(f"{address(request)} {reason}")] = None

    def refuse_connection(self, request: Request, reason: str) -> None:
        self.report_unreadable(request, reason)

    def list_link(self, link: Link) -> None:
        """Note a connection that carries no HTTP, and was let through."""
        self.seen.connections.links[link] += 1

    def count_passed(self, entry: str) -> None:
        """Count a call or a tunnel to a host that `--pass` names."""
        self.seen.passed[entry] += 1

    def note(self, text: str) -> None:
        """Tell the user of something that may have kept a call from being seen."""
        self.context.warn(text)

    def redact(self, text: str) -> str:
        return self._plain_redactor().text(text)

    def verdict(self, end: RunEnd) -> Verdict:
        """Give the verdict as it stands. The session may still be in use."""
        verdict = self.seen.connections.told_in(self._verdict_on_calls(end))
        return replace(verdict, unwatched=tuple(self.context.seal.unwatched))

    def remedy(self, verdict: Verdict) -> Remedy | None:
        return self.rehearsal and self.rehearsal.remedy(verdict)

    def finish(self, end: RunEnd) -> SessionResult:
        """Call this once, after `Session.end`. Raise `WiretapeError` if the run has no result."""
        if self.seen.failure:
            raise WiretapeError(f"the proxy failed: {self.seen.failure}")
        return self._result(end)

    def _verdict_on_calls(self, end: RunEnd) -> Verdict:
        finding = None
        if end.expected is not None:
            finding = outcome_finding(end.expected, self.seen.outcome, self._plain_redactor())
        return Verdict((finding,) if finding else (), 0, 0)

    def _with_passed(self, verdict: Verdict) -> Verdict:
        counts = dict.fromkeys(self.plan.settings.passed, 0) | self.seen.passed
        return replace(verdict, passed=tuple(PassedHost(*each) for each in counts.items()))

    def _result(self, end: RunEnd) -> SessionResult:
        verdict = self.verdict(end)
        return SessionResult(
            verdict=verdict,
            remedy=self.remedy(verdict),
            cassette=self.plan.cassette,
            outcome=self.seen.outcome,
            passed=self.seen.passed.total(),
            connections=self.seen.connections,
            redact=self.redact,
            known_values=self.context.known_values,
        )

    def _plain_redactor(self) -> Redactor:
        return Redactor(self.context.known_values, self.plan.settings.redact)
