"""Calls to a server that the run itself started. It answers for itself, and is checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..replay.answering.own_servers import is_for_an_upstream, loopback_port
from ..traffic.cassette.model import Headers, Request, Response
from .connections import address
from .plan import Mode
from .playing.playback import Playback
from .session import Session

type PortOwner = Literal["run", "other", "nobody"]
"""Who listens on a loopback port."""


@dataclass(frozen=True)
class LiveServers:
    """The servers that may be reached in any mode."""

    passed: Sequence[str]
    owner_of: Callable[[int], PortOwner]
    listener_at: Callable[[str, int], Literal["nobody", "wiretape", "somebody"]]
    """Tells who would take a connection to a loopback address and port."""
    has_other_udp_server: Callable[[int], bool]


@dataclass
class AnswerCheck:
    """Compares what the run's own server says with what it said in the recording."""

    playback: Playback
    warn: Callable[[str], None]
    request: Request
    port: int
    index: int
    recorded: Response | None

    def __post_init__(self) -> None:
        self._own = self.playback.replayer.own_calls
        self._reply = self.recorded and self._own.replies.begin(self.recorded)

    def head(self, status: int, headers: Headers) -> None:
        if self._reply:
            self._reply.status, self._reply.headers = status, headers
        if status >= 400:
            self.failed(f"status {status}")

    def body(self, data: bytes) -> None:
        """Take the next piece of the body. Empty data marks its end."""
        if self._reply and data:
            self._reply.add(data)
        elif not data:
            self._end(is_as_recorded=bool(self._reply and self._reply.is_as_recorded))

    def failed(self, what: str) -> None:
        recorded = self.recorded
        if recorded and recorded.status < 400 and not self._own.may_be_waiting(self.index):
            reason = f"got {what} from the run's own server, and {recorded.status} when recorded"
            self.playback.replayer.refuse(self.request, reason, step=self.index + 1)
            self.warn(self.playback.replayer.redact(f"{address(self.request)} {reason}"))
            self.playback.gate.notify()
        if what == "no answer":
            self._end(is_as_recorded=recorded is None)

    def _end(self, *, is_as_recorded: bool) -> None:
        if self._reply:
            self._own.replies.end(self._reply)
        if not is_as_recorded:
            self._own.answered_otherwise(self.port, self.index)
        self.playback.gate.notify()


@dataclass(frozen=True)
class LoopbackWay:
    """Where a call to a loopback port goes."""

    to: Literal["session", "server", "nowhere"]
    """`nowhere` refuses the connection, as the port would while its server is starting."""
    is_recorded: bool = False
    check: AnswerCheck | None = None
    is_to_own_server: bool = False


def way_for(
    session: Session, request: Request, owner_of: Callable[[int], PortOwner], *, is_socket: bool
) -> LoopbackWay:
    port, settings = loopback_port(request.url), session.plan.settings
    if port is None or is_for_an_upstream(request):
        return LoopbackWay("session")
    if session.mode.replays and (settings.replay_own_servers or settings.side_traffic(request)):
        return LoopbackWay("session")
    owner = owner_of(port)
    way = _way_by_owner(session, request, port, owner, is_socket=is_socket)
    return replace(way, is_to_own_server=owner == "run")


def _way_by_owner(
    session: Session, request: Request, port: int, owner: PortOwner, *, is_socket: bool
) -> LoopbackWay:
    if session.plan.mode is Mode.RECORD:
        return LoopbackWay("session")
    playback = session.mode.playback
    if playback is None or not session.plan.cassette.exchanges:
        if owner == "run":
            return LoopbackWay("server", is_recorded=True)
        if owner == "nobody" and request.method in ("GET", "HEAD"):
            return LoopbackWay("nowhere")  # A fixture waits for its server to come up.
    elif owner == "run":
        return _to_own_server(playback, session.context.warn, request, port, is_socket=is_socket)
    elif owner == "nobody" and playback.replayer.own_calls.is_start_up_poll(request):
        return LoopbackWay("nowhere")
    elif owner == "nobody" and playback.replayer.own_calls.finds_its_server_down(request):
        return LoopbackWay("nowhere")  # An app that crashed at its start must not be answered for.
    return LoopbackWay("session")


def _to_own_server(
    playback: Playback, warn: Callable[[str], None], request: Request, port: int, *, is_socket: bool
) -> LoopbackWay:
    replayer, own, check = playback.replayer, playback.replayer.own_calls, None
    if own.repeats_a_wait(request, port):
        where = replayer.redact(request.url.partition("?")[0])
        replayer.note(
            f"the run's own server was asked again for {where}, as its answer had differed"
        )
    elif not own.is_start_up_poll(request):
        index = replayer.claim(request)
        if index is None:
            return LoopbackWay("session")
        if not own.hand_over(index, port):
            replayer.withdraw(index)
            return LoopbackWay("session")
        recorded = replayer.serve(index, is_given=False)
        replayer.answered(index)
        if is_socket:
            own.leave_socket_unchecked(index)
            replayer.note("the messages on a WebSocket to the run's own server were not matched")
        else:
            check = AnswerCheck(playback, warn, request, port, index, recorded)
    own.made[address(request)] += 1
    playback.gate.notify()
    return LoopbackWay("server", is_recorded=not is_socket, check=check)
