"""Compare the result that an agent reports with the one that its recording reported.

What an agent prints is not compared, since logs differ on every run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ...traffic.cassette.local import outcome_of
from ...traffic.cassette.model import Cassette, Event
from ...traffic.redaction.redactor import Redactor
from ...traffic.text import plural
from ...traffic.wire.jsontree import Json
from ..difference import ABSENT, Difference, Side
from ..matching.matcher import Matcher
from ..rewriting.merging import merged_value
from .findings import Finding

ROOT = "outcome"
"""How the path of each of its differences starts."""


@dataclass(frozen=True)
class ChangedResult:
    recorded: Event
    actual: Side
    """Redacted."""
    differences: tuple[Difference, ...]

    @property
    def finding(self) -> Finding:
        if self.actual is ABSENT:
            message = "was reported in the recording, and is not now"
        else:
            message = f"differs from the recorded one in {plural(len(self.differences), 'place')}"
        return Finding("outcome", message, differences=self.differences)

    def applied_to(
        self,
        events: tuple[Event, ...],
        is_taken: Callable[[Difference], bool],
        as_recorded: Callable[[str], str],
    ) -> tuple[Event, ...]:
        """Return a cassette's events with the differences that `is_taken` chooses."""
        if not any(map(is_taken, self.differences)):
            return events
        others = tuple(event for event in events if event.kind != self.recorded.kind)
        if self.actual is ABSENT:
            return others
        old = self.recorded.data
        data = merged_value(ROOT, old, self.actual, self.differences, is_taken, as_recorded)
        return (*others, replace(self.recorded, data=data))


def is_reported(outcome: Event | None) -> bool:
    return outcome is not None and outcome.name != "stdout"


def changed_result(
    cassette: Cassette, outcome: Event | None, matcher: Matcher, redactor: Redactor
) -> ChangedResult | None:
    """Tell how the result differs, with the same reasons as a request may have."""
    recorded = outcome_of(cassette)
    if recorded is None or not is_reported(recorded):
        return None

    def differences(value: Side) -> list[Difference]:
        actual: dict[str, Json] = {} if value is ABSENT else {ROOT: value}
        return matcher.compare_files({ROOT: recorded.data}, actual, recorded.at)

    actual: Side = outcome.data if outcome and is_reported(outcome) else ABSENT
    found = differences(actual)
    if not found:
        return None
    if actual is not ABSENT:
        # Compare once more, as what goes into a finding has to be redacted.
        actual = redactor.value(actual)
        found = differences(actual) or [replace(each, actual=ABSENT) for each in found]
    return ChangedResult(recorded, actual, tuple(found))
