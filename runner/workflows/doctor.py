"""Runs an agent live under the seal, and lists the connections that a cassette could not hold."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from ...session.connections import Connections, Link
from ...session.plan import Mode, Plan
from ...settings.model import Settings
from ..running import run
from ..spec import Agent, RunSpec


@dataclass(frozen=True)
class Examination:
    seen: Connections
    unwatched: tuple[str, ...]
    exit_code: int

    def links_to(self, place: str) -> Counter[Link]:
        return Counter({link: n for link, n in self.seen.links.items() if link.place == place})

    @property
    def doubt(self) -> str | None:
        """Why it would prove nothing that no connection was found."""
        if self.unwatched:
            return f"wiretape did not watch {self.unwatched[0]}"
        if self.exit_code:
            return f"the agent exited with {self.exit_code}, so it may not have made all its calls"
        if not (self.seen.proxied or self.seen.caught or self.seen.links):
            return "the agent made no connection"
        return None

    @property
    def verdict(self) -> str:
        if self.links_to("elsewhere") or self.seen.unreadable:
            return "bypassed"
        return "unknown" if self.doubt else "fine"


def examine(
    command: tuple[str, ...], settings: Settings, warn: Callable[[str], None]
) -> Examination:
    """Run the agent as `record` would, and record nothing."""
    result = run(RunSpec(Plan(Mode.PASS, settings), Agent(command, output="stderr"), warn=warn))
    return Examination(result.session.connections, result.verdict.unwatched, result.exit_code or 0)
