"""One cassette in use. It does what is the same in every mode, and holds the mode for the rest."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..replay.replayer import Replayer
from ..traffic.cassette.model import Event, Request
from ..traffic.cassette.writer import CassetteWriter
from ..traffic.routes import Routes
from .connections import Connections, Link
from .modes.base import BaseMode
from .modes.folder import FolderMode
from .modes.outside import OutsideMode
from .modes.record import RecordMode
from .modes.replay import AcceptMode, ReplayMode
from .modes.resume import ExtendMode, ForkMode, UpdateMode
from .modes.reuse import ReuseMode
from .plan import Mode, Plan, RunContext
from .recording.teardown import TEARDOWN
from .seen import Seen

_READING = {Mode.PASS: BaseMode, Mode.REPLAY: ReplayMode, Mode.ACCEPT: AcceptMode}
_WRITING = {
    Mode.RECORD: RecordMode,
    Mode.FORK: ForkMode,
    Mode.EXTEND: ExtendMode,
    Mode.UPDATE: UpdateMode,
}


class Session:
    mode: BaseMode

    def __init__(
        self,
        plan: Plan,
        context: RunContext,
        writer: CassetteWriter | None = None,
        *,
        outside_log: int | None = None,
    ) -> None:
        """`writer` comes from `open_writer`. `outside_log` asks for `OutsideMode`."""
        self.plan, self.context, self.writer = plan, context, writer
        self.routes = Routes(context.header.routes)
        self.connections = Connections(plan)
        self.seen = Seen(self.connections)
        if outside_log is not None:
            self.mode = OutsideMode(plan, context, self.seen, outside_log)
        elif plan.rotation:
            self.mode = FolderMode(plan, context, self.seen)
        elif writer and plan.answer_cache:
            self.mode = ReuseMode(plan, context, self.seen, writer)
        elif writer:
            self.mode = _WRITING[plan.mode](plan, context, self.seen, writer)
        else:
            self.mode = _READING[plan.mode](plan, context, self.seen)
        self.fail = self.mode.fail
        self.has_ended = False
        self.arriving: dict[str, Callable[[], Request]] = {}
        """The requests whose body is still coming, by flow. Few ever need to be worked out."""
        self.cut_off: set[str] = set()
        """The flows that were still arriving at the end, and have been reported."""
        self._is_in_teardown = False

    @property
    def replayer(self) -> Replayer:
        """Ask for it only where a cassette is being replayed."""
        assert self.mode.playback
        return self.mode.playback.replayer

    @property
    def live(self) -> Counter[str]:
        return self.mode.live.sent if isinstance(self.mode, RecordMode) else Counter()

    def warn(self, text: str) -> None:
        self.context.warn(self.mode.redact(text))

    def report_unreadable(self, request: Request, reason: str) -> None:
        """Report a call that could be neither compared nor passed on."""
        # Its route may be unknown, and only that tells whether a `?key=` is a credential.
        self.mode.report_unreadable(replace(request, url=request.url.partition("?")[0]), reason)

    def allows(self, link: Link) -> bool:
        """Tell whether what carries no HTTP may reach its server. Nothing of it can be replayed."""
        if link.place == "run" or not self.mode.replays:
            return True
        return link.place == "machine" and not self.context.seal.is_isolated

    def admit(self, link: Link) -> bool:
        """Tell whether it may, and report it either way."""
        if not self.allows(link):
            self.mode.refuse_connection(link.request, link.cure)
            return False
        self.mode.list_link(link)
        return True

    def add_event(self, event: Event) -> None:
        self._is_in_teardown |= event == TEARDOWN
        if event.kind == "outcome":
            is_late = self._is_in_teardown
            self.seen.outcome = replace(event, name=TEARDOWN.kind) if is_late else event
        elif self.mode.recorder:
            self.mode.recorder.event(event)

    def end(self) -> None:
        """Report the requests that were still arriving, and let go of those that are held."""
        for request in self.arriving.values():
            self.report_unreadable(request(), "was still being sent when the run or its test ended")
        self.cut_off.update(self.arriving)
        self.arriving.clear()
        self.has_ended = True
        if self.mode.playback:
            self.mode.playback.gate.close()


@dataclass
class ActiveSession:
    """Holds the session that one port's requests go to now."""

    session: Session
    agent_has_ended: bool = False
    """From then on, a call can only come from a process that the agent left behind."""
    is_stopping: bool = False
    """Whether wiretape only waits for the calls under way."""

    def fail(self, reason: str) -> None:
        self.session.fail(reason)
