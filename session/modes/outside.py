"""The mode for calls that come while a test harness has no cassette in use.

Each call is written to a log before it is answered, as one line of JSON. The plugin reads the log
whenever a test or a fixture ends, so it learns whose call it was with no round trip to the proxy.
"""

import json
import os
from typing import override

from ...replay.answering import made_up
from ...replay.matching import jsonrpc
from ...traffic.cassette import local
from ...traffic.cassette.model import Request
from ...traffic.text import clip
from ..connections import Link, address
from ..plan import Plan, RunContext
from ..playing.playback import Answer, ClientGone
from ..seen import Seen
from .base import BaseMode

_REFUSED = (
    "wiretape: this call was refused, because no cassette is in use. "
    "Mark the test with `wiretape`, or give the fixture a cassette."
)


class OutsideMode(BaseMode):
    """Refuses every call if its plan is offline, and else lets it go live."""

    def __init__(self, plan: Plan, context: RunContext, seen: Seen, log: int) -> None:
        """`log` is a file descriptor."""
        super().__init__(plan, context, seen)
        self._log = log
        self._unwatched_told = 0
        self._redactor = self._plain_redactor()

    @override
    async def answer(self, request: Request, client_gone: ClientGone) -> Answer | None:
        if local.tool_name(request) is not None:  # The test's own function, which may run.
            return None
        if side_traffic := self.plan.settings.side_traffic(request):
            name, local_answer = side_traffic
            if self.is_offline:
                return Answer(local_answer)
            self._write("side traffic", request, f" ({name})")
            return None
        if not self.is_offline:
            self._write("live", request)
            return None
        self._write("refused", request)
        reply = jsonrpc.error_reply(request, _REFUSED)
        return Answer(made_up.error("replay_mismatch", _REFUSED, instead=reply), counts=False)

    @override
    def report_unreadable(self, request: Request, reason: str) -> None:
        if self.is_offline and not self.plan.settings.side_traffic(request):
            self._write("refused", request)

    @override
    def refuse_connection(self, request: Request, reason: str) -> None:
        self._write("refused", request, f" ({reason})")

    @override
    def list_link(self, link: Link) -> None:
        note = f" ({link.process})" if link.process else ""
        self._write("live" if link.place == "elsewhere" else "local", link.request, note)

    @override
    def count_passed(self, entry: str) -> None:
        self._log_line("passed", entry)

    @override
    def note(self, text: str) -> None:
        if not self.is_offline:  # A replay's notes go with its verdict, and there is none.
            super().note(text)

    def log_what_left(self, seen: Seen) -> None:
        """Log what went past a cassette that has ended. pytest shows no verdict of a green test."""
        for entry in seen.passed.elements():
            self.count_passed(entry)
        for link in seen.connections.links.elements():
            self.list_link(link)
        for what in self.context.seal.unwatched[self._unwatched_told :]:
            self._log_line("unwatched", what)
            self._unwatched_told += 1

    def _write(self, kind: str, request: Request, note: str = "") -> None:
        self._log_line(kind, clip(self._redactor.text(address(request)), 200) + note)

    def _log_line(self, kind: str, text: str) -> None:
        os.write(self._log, json.dumps([kind, text]).encode() + b"\n")
