"""What a session has seen of its run, beside the calls."""

from collections import Counter
from dataclasses import dataclass, field

from ..traffic.cassette.model import Event
from .connections import Connections


@dataclass
class Seen:
    connections: Connections
    passed: Counter[str] = field(default_factory=Counter[str])
    """The calls and tunnels to each host that `--pass` names."""
    outcome: Event | None = None
    failure: str | None = None
    """The first error of wiretape's own. After one, nothing that the session saw is trusted."""

    def fail(self, reason: str) -> None:
        self.failure = self.failure or reason
