"""What a session is told at its end, and what it gives back."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..replay.rewriting.accepting import Acceptance
from ..replay.rewriting.calibration import Variation
from ..replay.verdict.findings import Verdict
from ..traffic.cassette.files import FileChange
from ..traffic.cassette.model import Cassette, Event, Judged
from ..traffic.errors import WiretapeError
from ..traffic.providers.decode import is_to_a_model
from ..traffic.wire.jsontree import Json
from .connections import Connections
from .folder.health import Health
from .playing.rehearsal import Remedy
from .recording.setbacks import Setback


@dataclass(frozen=True)
class RunEnd:
    """How the run around a session ended."""

    exit_code: int | None = None
    expected: Json = None
    """The fields that the run's outcome must have."""
    changes: list[FileChange] | None = None
    """What the run changed in its files, if they were watched."""
    interrupted: bool = False
    discard: bool = False
    """Whether the recording is to be thrown away."""
    judged: Judged | None = None
    """How its test ended, if it is one's."""


class RecordingFailed(WiretapeError):
    """Leaves no recording, but a summary must still count what the run has used."""

    paid_for: Cassette | None = None
    """Only the model calls that went live, if they were counted."""
    stubs_used: frozenset[str] = frozenset()


@dataclass(frozen=True)
class SessionResult:
    verdict: Verdict
    """For a recording, its only possible finding is a wrong outcome."""
    remedy: Remedy | None
    """What would make the cassette fit the run, if `Plan.advises` asked."""
    cassette: Cassette
    """This run: as it was recorded, or else as much of the cassette as was replayed."""
    outcome: Event | None
    passed: int
    """How many calls went to a host that `--pass` names."""
    connections: Connections
    redact: Callable[[str], str]
    """Masks every secret that the run has shown, such as a token from a reply."""
    known_values: Mapping[str, str] = field(repr=False)
    """The run's variables and those of its dotenv files, for a redactor."""
    saved: bool = False
    why_not_saved: str | None = None
    """Set if a new recording had to give way to the older cassette."""
    setback: Setback | None = None
    """Set if that is because it was worse."""
    live: Counter[str] = field(default_factory=Counter[str])
    """The calls that went live beside the replayed ones, by method and address."""
    reused: int = 0
    """How many answers of a model a run that records took from a cassette."""
    reused_loosely: int = 0
    """How many of those were for a request with a tolerated difference."""
    stubs_used: frozenset[str] = frozenset()
    """The stubs that answered a call, each as `str` spells it."""
    faults: int = 0
    variations: list[Variation] = field(default_factory=list[Variation])
    """How a lenient replay differed from the recording."""
    acceptance: Acceptance | None = None
    health: Health | None = None
    """What came of a recording into a folder. `cassette` is then empty."""

    @property
    def paid(self) -> int:
        """How many calls of a run that records went to a model."""
        calls = (each.request for each in self.cassette.exchanges if not each.inbound)
        return sum(map(is_to_a_model, calls)) - self.reused
