"""Whether a recording into a folder works, and what it has lost."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...traffic.text import plural


@dataclass
class Health:
    replica: str
    warn: Callable[[str], None] = field(repr=False)
    """It has to hold back a warning that it has just shown."""
    recorded: int = 0
    lost: int = 0
    """How many calls were passed on, and are in no segment."""
    errors: int = 0
    """How many other things went wrong."""
    last_error: str | None = None
    is_recording: bool = True
    """False from a write that failed until one that worked."""

    def lose(self, reason: str) -> None:
        """Count a call that cannot be recorded, for a reason of its own."""
        self.lost += 1
        self.last_error = reason
        self.warn(f"not recorded: {reason}")

    def error(self, reason: str) -> None:
        self.errors += 1
        self.last_error = reason
        self.warn(reason)

    def cannot_write(self, reason: str, *, calls: int) -> None:
        self.lost += calls
        self.last_error = reason
        self.is_recording = False
        self.warn(f"RECORDING FAILS: {reason}. Calls still go through, and are not recorded.")

    def lose_segment(self, reason: str, *, calls: int) -> None:
        self.recorded -= calls
        self.lost += calls
        self.last_error = reason
        self.warn(f"{reason}, with {plural(calls, 'call')}. A new segment is begun.")

    def can_write(self) -> None:
        if not self.is_recording:
            self.warn(f"recording works again. It has lost {plural(self.lost, 'call')}.")
        self.is_recording = True
