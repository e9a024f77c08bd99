"""Hold the reasons of one replay, and the differences that they have let pass so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ...settings.model import Settings
from ...traffic.cassette.model import Cassette, Machine, Request
from ...traffic.redaction.redactor import Redactor
from ...traffic.wire import utf8
from ...traffic.wire.edits import Finder
from ...traffic.wire.jsontree import JsonPath
from ..inbound.counted import CountedInCalls
from ..reasons.clock import Clock
from ..reasons.conversation import AnsweredCalls
from ..reasons.evidence import Evidence
from ..reasons.explanation import Explanation, Reason
from ..reasons.handles import Handles
from ..reasons.machine.reason import MachineReason
from ..reasons.minted import Minted, temp_folders
from ..reasons.notices import Notices
from ..reasons.origins import Origins
from ..reasons.own_files import OwnFiles
from ..reasons.place import Places
from ..reasons.saved_output import SavedOutput
from ..reasons.wait import Waits
from .expiry import Expiry
from .live_secrets import LiveSecrets
from .live_values import SIGNED, LiveValues
from .view import View


@dataclass(frozen=True, slots=True)
class Tolerated:
    """One difference that was tolerated, and where it was first seen."""

    reason: Reason
    kind: str
    recorded: str
    actual: str
    step: int | None
    """`None` in the files that the run changed."""
    path: JsonPath

    def redacted(self, redact: Callable[[str], str]) -> "Tolerated":
        return replace(self, actual=redact(self.actual))


class Reasons:
    def __init__(
        self,
        cassette: Cassette,
        views: Sequence[View],
        evidence: Evidence,
        redactor: Redactor,
        now: Callable[[], datetime],
        was_sent_unchanged: Callable[[str], bool],
        settings: Settings,
    ) -> None:
        header = cassette.header
        recorded = header.machine or Machine()
        self.exact = settings.exact
        self.only_verdicts = settings.results == "verdicts"
        self.origins = Origins(cassette.exchanges, views, temp_folders(header, evidence))
        self.places = Places(recorded, evidence.machine)
        self.machines = (recorded, evidence.machine)
        self.own_files = OwnFiles(evidence.cassette_path) if evidence.cassette_path else None
        self.clock = Clock(header, evidence, now)
        self.minted = Minted(header, evidence, self.origins, was_sent_unchanged)
        self.handles = Handles()
        self.counted = CountedInCalls(cassette.exchanges)
        self.calls = AnsweredCalls(cassette.exchanges)
        self.machine = MachineReason(recorded, evidence, self.as_live)
        self.notices = Notices(cassette.exchanges, views, self.origins.layout)
        self.saved_output = SavedOutput(evidence.files_with)
        self.waits = Waits()
        self.secrets = LiveSecrets(redactor)
        self._expiry = None
        if header.recorded_at:
            self._expiry = Expiry(header.recorded_at, evidence.began or now(), self.clock.allow)
        self._tolerated: dict[tuple[object, ...], Tolerated] = {}

    @property
    def tolerated(self) -> list[Tolerated]:
        return list(self._tolerated.values())

    @property
    def live_values(self) -> LiveValues:
        """Return what writes the live values that are known by now into a reply."""
        finders: list[Finder] = []
        if self.places.any_moved and not self.exact:
            finders.append(self.places.live_edits)
        if self.minted.live:
            finders.append(self.minted.live_edits)
        if self.handles.live:
            finders.append(self.handles.live_edits)
        if self.clock.has_live_times:
            finders.append(self.clock.live_edits)
        return LiveValues(finders, self.secrets, self._expiry)

    def as_live(self, text: str) -> str:
        return self.live_values.in_text(text)

    def note_kept_paths(self, request: Request) -> None:
        """Learn from a live request which recorded paths the agent has kept."""
        if self.places.any_moved:
            text = f"{request.url} {utf8.decode(request.content)}"
            if self.places.any_recorded_path_in(text):
                self.places.notice_kept(SIGNED.sub("", text))

    def accept(self, explanation: Explanation, step: int | None, path: JsonPath) -> None:
        """Apply an explanation to the rest of the run, and keep it for the report."""
        if explanation.reason == "secret":
            if explanation.binds:
                self.secrets.values.setdefault(*explanation.binds)
            return
        if explanation.reason == "clock":
            self.clock.remember(explanation.recorded, explanation.actual)
        elif explanation.reason == "minted" and explanation.binds:
            self.minted.bind(*explanation.binds)
        elif explanation.reason in ("place", "machine") and explanation.binds:
            self.places.saw_moved(*explanation.binds)
        if explanation.handle:
            self.handles.live.setdefault(*explanation.handle)
        key = (explanation.reason, explanation.kind, explanation.recorded, explanation.actual)
        if key not in self._tolerated:
            self._tolerated[key] = Tolerated(*key, step, path)
