"""Define what a reason is asked (a `Mismatch`), and what it answers (an `Explanation`)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ...traffic.wire.jsontree import JsonPath

type Reason = Literal[
    "place",
    "clock",
    "minted",
    "tool_noise",
    "machine",
    "client",
    "spelling",
    "own_server",
    "wait",
    "rule",
    "results",
    "secret",
]
"""`secret` is not reported as tolerated: there the cassette has no value to compare with."""


@dataclass(frozen=True, slots=True)
class Explanation:
    """One reason's claim that `recorded` may be `actual` now."""

    reason: Reason
    kind: str
    """What the value is, such as `folder` or `uuid`, or whose it is, such as `pytest`."""
    recorded: str
    actual: str
    start: int = 0
    """Where `recorded` starts in the recorded text."""
    binds: tuple[str, str] | None = None
    """A recorded value and its live value. The rest of the run has to keep to this pair."""
    handle: tuple[str, str] | None = None
    """The same for an ID that a result hands out. `handles.py` keeps those."""

    @property
    def end(self) -> int:
        return self.start + len(self.recorded)


@dataclass(frozen=True, slots=True)
class Mismatch:
    """The next character at which a recorded and a live text are unequal.

    The texts are equal from `equal_since` up to `position`, both counted in the recorded text.
    Add `shift` to get the same spot in the live text.
    """

    path: JsonPath
    recorded: str
    actual: str
    position: int
    equal_since: int
    shift: int

    def may_start_at(self, start: int) -> bool:
        """Tell whether a value that starts here starts at the same spot in both texts."""
        return self.equal_since <= start <= self.position

    def is_covered(self, recorded_end: int, actual_end: int) -> bool:
        """Tell whether two values that end here reach up to the unequal character."""
        return recorded_end >= self.position and actual_end >= self.position + self.shift

    def nearby(self, pattern: re.Pattern[str], reach: int) -> Iterator[re.Match[str]]:
        """Find the recorded matches that start in the equal stretch, at most `reach` back."""
        window_start = max(self.position - reach, 0)
        for match in pattern.finditer(self.recorded, window_start, self.position + reach):
            if self.may_start_at(match.start()):
                yield match

    def twins(
        self, pattern: re.Pattern[str], reach: int
    ) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
        """Yield pairs of a recorded and a live match that start together and cover the mismatch."""
        for old in self.nearby(pattern, reach):
            new = pattern.match(self.actual, old.start() + self.shift)
            if new and old[0] != new[0] and self.is_covered(old.end(), new.end()):
                yield old, new
