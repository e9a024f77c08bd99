"""One replay of one cassette: requests in, exchanges and at last a verdict out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from .cassette.model import Cassette, Request
from .diagnosis import Diagnosis, Refusal
from .findings import Finding, Verdict
from .matching.matcher import Match, Matcher
from .matching.order import Schedule
from .redaction.redactor import Redactor
from .wire.jsontree import format_path


@dataclass(frozen=True)
class ReplayOptions:
    allow_unused: bool = False
    order: Literal["recorded", "any"] = "recorded"
    pace: Literal["fast", "recorded"] = "fast"
    grace: float = 2.0
    """Seconds that an answer is held for the calls that came before it in the recording."""


class Replayer:
    def __init__(
        self, cassette: Cassette, options: ReplayOptions, environment: Mapping[str, str]
    ) -> None:
        self.cassette = cassette
        self.options = options
        self.schedule = Schedule(cassette.exchanges, enforced=options.order == "recorded")
        self._redactor = Redactor(environment)
        self._matcher = Matcher(cassette.exchanges, self._redactor)
        self._diagnosis = Diagnosis(cassette.exchanges, self._matcher, self.schedule)
        self._matches: dict[int, Match] = {}
        self._notes: list[str] = []

    @property
    def has_finding(self) -> bool:
        return self._diagnosis.has_finding

    def ask(self, request: Request) -> int | Finding:
        """The index of the exchange that answers it, or the finding as far as it is known now."""
        self._redactor.learn_from(request)
        match = self._matcher.claim(request)
        if match is None:
            repeats = self._matcher.repeated(request)
            return self._diagnosis.refused(Refusal(self._redactor.request(request), repeats))
        self._matches[match.index] = match
        self.schedule.asked(match.index)
        return match.index

    def refuse(self, request: Request, reason: str) -> Finding:
        """Count a call that could not even be compared."""
        return self._diagnosis.refused(Refusal(self._redactor.request(request), reason=reason))

    def serve(self, index: int) -> None:
        """Its answer goes out now, so its place in the order is settled."""
        self._diagnosis.served(index)

    def withdraw(self, index: int) -> None:
        """Its client left while it was held."""
        del self._matches[index]
        self._matcher.release(index)
        self.schedule.withdrawn(index)

    def note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)

    def verdict(self, failure: str | None = None) -> Verdict:
        """`failure` is an error of wiretape's own, after which no finding can be trusted."""
        if failure:
            doubt = f"the replay failed: {self._redactor.text(failure)}"
            return Verdict((), len(self.cassette.exchanges), len(self._matches), doubt=doubt)
        doubt = None
        if self.cassette.closing is None and not self.options.allow_unused:
            doubt = (
                "the cassette is partial: its recording was cut off, so a skipped call at its end "
                "cannot be seen. Record it again, or pass --allow-unused."
            )
        findings = self._diagnosis.findings(self._redactor, allow_unused=self.options.allow_unused)
        return Verdict(
            findings=findings,
            recorded=len(self.cassette.exchanges),
            served=len(self._matches),
            notes=tuple(self._notes),
            redacted=tuple(
                (index + 1, format_path(path))
                for index, match in sorted(self._matches.items())
                for path in match.redacted
            ),
            doubt=doubt,
        )
