"""The mode in which a service is recorded into a folder. Whatever fails, its calls go through."""

import gc
import secrets
import sys
from dataclasses import replace
from typing import override

from ...traffic.cassette.model import Closing
from ..connections import Link
from ..finishing import RunEnd, SessionResult
from ..folder.folder_recorder import FolderRecorder
from ..folder.health import Health
from ..plan import Plan, RunContext
from ..seen import Seen
from .record import RecordingMode


class FolderMode(RecordingMode[FolderRecorder]):
    is_always_on = True

    def __init__(self, plan: Plan, context: RunContext, seen: Seen) -> None:
        super().__init__(plan, context, seen)
        assert plan.path
        assert plan.rotation
        # Random, as containers share host names and process IDs.
        self._health = self.health = Health(secrets.token_hex(6), context.warn)
        self._recorder = self.recorder = FolderRecorder(
            plan.path, plan.rotation, plan.settings, context, self._health, self._closing
        )
        _tune_for_a_long_run()

    @override
    def fail(self, reason: str) -> None:
        self._health.error(self.redact(reason))

    @override
    def lose_call(self, reason: str) -> None:
        self._health.lose(self.redact(reason))

    @override
    def list_link(self, link: Link) -> None:
        # Else the list would grow with each process.
        super().list_link(replace(link, pid=None, ip=None))

    @override
    def finish(self, end: RunEnd) -> SessionResult:
        self._recorder.close()
        return replace(self._result(end), health=self._health)

    def _closing(self) -> Closing:
        closing = self.seen.connections.closing(None, is_sealed=not self.context.seal.unwatched)
        return replace(closing, lookups=dict(closing.lookups))


def _tune_for_a_long_run() -> None:
    # mitmproxy's flows are cycles, and a command's own thresholds would keep thousands of them.
    gc.set_threshold(10_000, 1, 1)
    # The proxy's thread waits this long after each system call, while a segment is being mended.
    sys.setswitchinterval(0.0005)
