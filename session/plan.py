"""What a session is asked to do. It loads quickly, as it is needed before the agent starts."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ..replay.reasons.evidence import Evidence
from ..settings.model import Settings
from ..traffic.cassette.from_spans import is_from_spans, why_not_replayable
from ..traffic.cassette.model import Cassette, Exchange, Header, Request
from ..traffic.cassette.reader import read_cassette
from ..traffic.cassette.room import check_writable
from ..traffic.cassette.rotation import Rotation
from ..traffic.cassette.versions import Version
from ..traffic.cassette.writer import CassetteWriter
from ..traffic.dotenv import Dotenv
from ..traffic.errors import CassetteError
from .recording.cleaned import check_patterns

if TYPE_CHECKING:
    from ..replay.inbound.picking import Picker
    from ..replay.rewriting.fork import Fork, Live
    from ..trajectory.contracts.model import Contract
    from .live.swapping import ModelSwap

NOTHING_RECORDED = Cassette(Header(), ())
"""To replay this is to refuse every call."""


class Mode(Enum):
    RECORD = "record"
    """Every call goes live and is recorded."""
    REPLAY = "replay"
    """The cassette answers. Any other call is refused, and is a finding."""
    ACCEPT = "accept"
    """A replay that also answers when only what a model is told has changed."""
    FORK = "fork"
    """The cassette answers up to a chosen step. The whole run is recorded to a new one."""
    EXTEND = "extend"
    """The cassette answers what it holds. The rest goes live, and is added to it."""
    UPDATE = "update"
    """The cassette answers up to the first difference. From there calls go live."""
    PASS = "pass"
    """Every call goes live, and nothing is recorded."""

    @property
    def replays(self) -> bool:
        return self not in (Mode.RECORD, Mode.PASS)

    @property
    def records(self) -> bool:
        return self in (Mode.RECORD, Mode.FORK, Mode.EXTEND, Mode.UPDATE)

    @property
    def is_offline(self) -> bool:
        return self in (Mode.REPLAY, Mode.ACCEPT)


class LiveWatch(Protocol):
    """Has a say in each call that is about to go live. `runner/budget.py` has one."""

    def objection(self, request: Request) -> str | None:
        """Return why this call must not be sent, or `None` to let it go."""
        ...

    def stop(self, reason: str) -> None:
        """Let no more calls go live."""
        ...

    def ended(self, exchange: Exchange) -> str | None:
        """Take note of a call that is over. Return why its run must not be saved, if so."""
        ...


@dataclass(frozen=True)
class Plan:
    mode: Mode
    settings: Settings
    path: Path | None = None
    """The file that is written if the mode records, and else the one that is replayed."""
    cassette: Cassette = NOTHING_RECORDED
    """What is replayed."""
    overwrite: bool = False
    saves_empty: bool = False
    """Whether a recording that ends well with no call is saved, if it replaces nothing."""
    fork: "Fork | None" = None
    """Where a fork leaves the cassette, and how."""
    forked_from: Path | None = None
    """The file that `cassette` was read from, if a fork writes to another."""
    live_from: int | None = None
    """In an update, the index of the first exchange that must not be replayed."""
    may_go_live_early: bool = False
    """Whether an update is known to go live, and can do so at any step before its difference."""
    keeps_answers: bool = False
    """Whether an update that has gone live still answers the model calls that are unchanged."""
    answer_cache: Path | None = None
    """Where a recording finds earlier ones, to answer the model calls that those hold."""
    keeps_tools_offline: bool = False
    """Whether only model calls may go live. A fork says so itself."""
    is_update: bool = False
    """Whether a run with a setback, or one that was interrupted, is saved beside the cassette."""
    keeps_failed: bool = False
    """Whether an update may replace the cassette though its agent failed."""
    contract: "Contract | None" = None
    """An update that newly breaks it does not replace the cassette."""
    version: Version | None = None
    """What the file at `path` held when it was read. Nothing else in it is overwritten."""
    lenient: bool = False
    """Whether a replay answers changed requests, to see what else varies. It has no verdict."""
    advises: bool = False
    """Whether a replay keeps its calls, to work out the remedy if it fails."""
    watch: LiveWatch | None = None
    swap: "ModelSwap | None" = None
    """Changes the model of each call, in a trial of another one."""
    picker: "Picker | None" = None
    """Chooses the answers, if `cassette` holds the calls of other conversations too."""
    keeps_waits: bool = False
    """Whether the agent's output is to be as recorded, down to the waits that it prints."""
    rotation: Rotation | None = None
    """Set if `path` is a folder, which a service is recorded into for as long as it runs."""

    @property
    def hurries(self) -> bool:
        """Whether waits are cut short. A run that records would save them so."""
        return self.mode.is_offline and self.settings.pace == "fast" and not self.keeps_waits

    @property
    def vets_live_calls(self) -> bool:
        """Whether each live call is counted, and may be held back, even if nothing is replayed."""
        return self.is_update or self.watch is not None

    @property
    def live(self) -> "Live":
        """Which calls may go live."""
        if self.mode.is_offline:
            return "none"
        if self.keeps_tools_offline:
            return "llm"
        return self.fork.live if self.fork else "all"

    @property
    def may_go_live(self) -> bool:
        return self.live != "none"


@dataclass(frozen=True)
class SealState:
    """How far the run's connections are watched. `runner/seal/` keeps it up to date."""

    unwatched: list[str]
    """What may have connected unseen. Empty only while every connection is watched."""
    is_isolated: bool = False
    """Whether other protocols are refused on loopback too, unless the server is the run's own."""
    left_alone: set[int] = field(default_factory=set[int])
    """The processes whose descendants are let through: live MCP servers, which no replay starts."""
    _coming: dict[int, deque[str]] = field(default_factory=dict[int, deque[str]])

    def coming_to(self, port: int) -> deque[str]:
        """Return the programs that have connected to a port of the proxy, and wait to be taken."""
        return self._coming.setdefault(port, deque())

    def add_unwatched(self, what: str) -> None:
        if what not in self.unwatched:
            self.unwatched.append(what)


@dataclass(frozen=True)
class RunContext:
    """What a session is told about the run around it."""

    header: Header
    environment: Mapping[str, str]
    warn: Callable[[str], None]
    evidence: Evidence = field(default_factory=Evidence)
    seal: SealState = field(default_factory=lambda: SealState(["any connection"]))
    dotenv: Dotenv = field(default_factory=Dotenv)
    may_go_live: bool = True
    """False for a test harness whose variables were chosen for replays alone."""

    @cached_property
    def known_values(self) -> Mapping[str, str]:
        """The variables in which redaction looks for secrets."""
        return {**self.environment, **self.dotenv.labelled()}


@dataclass(frozen=True)
class FolderOptions:
    """What all the sessions of one test harness have in common."""

    root: Path
    settings: Settings
    passes_outside: bool
    """Whether a call with no cassette in use goes upstream unrecorded. If not, it is refused."""
    outside_log: int | None = None
    """A file descriptor that such calls are written to."""


def open_writer(plan: Plan, warn: Callable[[str], None]) -> CassetteWriter | None:
    """Lock the file that the plan records to. Do so before the agent starts, as it may fail."""
    if not plan.mode.records:
        return None
    assert plan.path
    if plan.rotation:
        check_writable(plan.path)
        return None
    check_patterns(plan.path, plan.cassette, plan.settings)
    writer = CassetteWriter(plan.path, overwrite=plan.overwrite, warn=warn, version=plan.version)
    try:
        writer.make_room()
    except CassetteError as error:
        writer.close()
        if plan.watch:
            plan.watch.stop(str(error))
        raise
    return writer


def read_for_replay(path: Path) -> Cassette:
    cassette = read_cassette(path)
    if not cassette.exchanges:
        raise CassetteError(
            f"cassette {path} holds no exchange, so a replay would prove nothing. "
            "The agent was not started."
        )
    if problem := why_not_replayable(cassette.exchanges):
        raise CassetteError(f"cassette {path} {problem}. The agent was not started.")
    return cassette


def header_for_replay(cassette: Cassette, routes_now: Mapping[str, str]) -> Header:
    """Return its header. An import knows no routes, so it gets those that its calls went by."""
    header = cassette.header
    if header.source is None:
        return header
    if is_from_spans(cassette.exchanges):  # They do not tell where a call went.
        return replace(header, routes=dict(routes_now))
    routes = dict(header.routes)
    for name, base in routes_now.items():
        if any(each.request.url.startswith(f"{base}/") for each in cassette.exchanges):
            routes.setdefault(name, base)
    return replace(header, routes=routes)
