"""All that says how one run is to go. `running.run` takes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..session.plan import Plan
from ..traffic.inbound import Inbound
from ..traffic.wire.jsontree import Json
from .process.output import Output
from .surroundings.site import FileOptions, SharedFacts

if TYPE_CHECKING:
    from ..trajectory.contracts.model import Contract


def _ignore(_: str) -> None:
    pass


@dataclass(frozen=True)
class Agent:
    """An agent that wiretape starts."""

    command: tuple[str, ...]
    files: FileOptions = field(default_factory=FileOptions)
    variables: Mapping[str, str] = field(default_factory=dict[str, str])
    """What it gets in place of our own environment's values."""
    output: Output = "shown"
    timeout: float | None = None
    """Seconds after which it is stopped."""
    isolate: bool = False
    """Whether the kernel must watch it, and it may reach no server on loopback but its own."""


@dataclass(frozen=True)
class ExternalAgent:
    """An agent that is started elsewhere. The run lasts until wiretape is told to stop."""

    on_ready: Callable[[dict[str, str]], None]
    """Gets the variables that the agent needs, once the port is bound."""
    host: str | None = None
    """An address to listen on in place of loopback."""
    is_piped: bool = False
    """Whether it is the process that started us, and controls us through our stdin."""


@dataclass(frozen=True)
class RunSpec:
    plan: Plan
    agent: Agent | ExternalAgent
    port: int = 0
    expected: Json = None
    """The fields that the run's outcome must have."""
    contract: "Contract | None" = None
    warn: Callable[[str], None] = _ignore
    """Hears each warning as it comes, from any thread. The result has them all too."""
    shared: SharedFacts | None = None
    """Lets many runs read the project once."""
    inbound: tuple[Inbound, ...] = ()
    """The ports to open in front of the agent, which is then a service."""
