"""One call of the agent, whether it came as HTTP, as a local tool or as a message.

Each takes the same way: `begin` to record it, `ask` for its answer, and `end` it.
"""

from dataclasses import dataclass, replace
from typing import Literal

from ..traffic.cassette.model import Ending, Request, Response
from .own_servers import AnswerCheck
from .playing.playback import Answer, ClientGone
from .recording.base_recorder import PendingExchange
from .session import Session


@dataclass(eq=False)
class AgentCall:
    session: Session
    """The one in use when it came, which its answer belongs to even if that comes later."""
    request: Request
    agent: str | None = None
    parent: str | None = None
    age: float = 0
    """Seconds since the client began to make it."""
    conversation: str | None = None
    is_inbound: bool = False
    """Whether a client made it of the agent, which is a service."""
    direct: Literal["passed", "own"] | None = None
    """Why it reaches its server in any mode, if it does. Then the mode is not asked."""
    check: AnswerCheck | None = None
    is_to_own_server: bool = False
    """Whether the run itself started its server."""
    may_be_recorded: bool = True
    is_live: bool = False
    pending: PendingExchange | None = None
    """Its exchange, if it is being recorded."""

    def begin(self) -> None:
        """Begin to record it, if the mode records such a call."""
        recorder = self.session.mode.recorder
        if (
            recorder
            and self.may_be_recorded
            and recorder.wants(self.request, inbound=self.is_inbound)
        ):
            self.pending = recorder.begin(
                self.request,
                age=self.age,
                agent=self.agent,
                parent=self.parent,
                from_child=self.is_to_own_server,
                inbound=self.is_inbound,
                conversation=self.conversation,
            )

    async def ask(self, client_gone: ClientGone = None) -> Answer | None:
        """Return its answer, or `None` if it is cleared to be made for real."""
        if self.is_inbound:
            return None  # The agent itself answers.
        answer = await self.session.mode.answer(self.request, client_gone)
        self.is_live = answer is None
        if answer and not answer.counts:
            self.discard()
        if self.pending:
            self.pending.is_live = self.is_live
            if answer and (answer.is_stale or answer.is_stubbed):
                self.pending.exchange = replace(
                    self.pending.exchange, stale=answer.is_stale, stubbed=answer.is_stubbed
                )
        return answer

    def head(self, head: Response, *, sized: bool) -> None:
        if self.pending and (recorder := self.session.mode.recorder):
            recorder.head(self.pending, head, sized=sized)

    def chunk(self, data: bytes) -> None:
        if self.pending and (recorder := self.session.mode.recorder):
            recorder.chunk(self.pending, data)

    def end(self, ending: Ending = "complete", error: str | None = None) -> None:
        if self.pending and (recorder := self.session.mode.recorder):
            recorder.end(self.pending, ending, error)

    def end_with(self, response: Response) -> None:
        """End it with an answer that came in one piece."""
        if self.pending and (recorder := self.session.mode.recorder):
            recorder.whole(self.pending, response)

    def discard(self) -> None:
        if self.pending and (recorder := self.session.mode.recorder):
            recorder.discard(self.pending)
        self.pending = None
