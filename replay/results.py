"""Hold what a replayed run ends with, its outcome and its files, to what it should be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..traffic.cassette.files import FileChange, changes_of, has_refs
from ..traffic.cassette.local import outcome_of
from ..traffic.cassette.model import Cassette, Event
from ..traffic.redaction.redactor import Redactor
from ..traffic.text import first_few, plural
from ..traffic.wire.jsontree import Json
from .difference import Difference
from .inbound.checks import InboundChecks
from .matching.matcher import Matcher
from .matching.view import view_of
from .reasons.machine.reason import DESPITE_OTHER_FILES
from .rewriting.accepting import Acceptor
from .rewriting.calibration import Variation
from .rewriting.proposals import IsInFiles, hint_for
from .verdict.diagnosis import spell_call
from .verdict.file_findings import file_differences, files_finding
from .verdict.findings import Finding
from .verdict.outcome import outcome_finding
from .verdict.reported import changed_result, is_reported

_FILES_NOT_RECORDED = (
    "the run's files were not compared, as the cassette was recorded without --workspace or --reset"
)
_TAKE_THE_FILES = (
    "If that edit is meant, `wiretape accept` takes today's files, with no model call."
)
_RESULT_NOT_RECORDED = (
    "the agent's result was not compared, as it reported none in the recording. Record it again."
)


@dataclass
class ResultChecks:
    cassette: Cassette
    matcher: Matcher
    redactor: Redactor
    is_in_files: IsInFiles
    acceptor: Acceptor | None
    is_meant_to_differ: bool
    """True for a fork, whose outcome is not held to the recorded one."""
    variations: list[Variation]
    notes: dict[str, None]
    """The replay's own two collections, which these checks add to."""
    inbound: InboundChecks
    compared_until: float | None
    """The time in the recording from which a fork's service may answer otherwise."""

    def with_replies(
        self, findings: tuple[Finding, ...], *, is_held_to_expected: bool
    ) -> tuple[Finding, ...]:
        """Add how a service's replies differ. Its last one may be held to what is expected."""
        changed = self.inbound.changed()
        failed: list[Finding] = []
        if is_held_to_expected:
            changed = [each for each in changed if each.index != self.inbound.last]
            failed = self.inbound.failure_of_the_last()
        if (until := self.compared_until) is not None:
            changed = [c for c in changed if (self.cassette.exchanges[c.index].end or 0) < until]
        if self.acceptor:
            self.acceptor.replies = [each for each in changed if not each.has_got_worse]
            changed = [each for each in changed if each.has_got_worse]
        for each in changed:
            finding = each.finding
            self.variations.append(Variation(finding.step, finding.url, finding.differences))
        added = [*(each.finding for each in changed), *failed, *self.inbound.unfinished()]
        return _in_one_story(self.cassette, findings, added) if added else findings

    def outcome_finding(self, expected: Json, outcome: Event | None) -> Finding | None:
        """Hold the result to what is expected, or else to what the recording reported."""
        if expected is None:
            return None if self.is_meant_to_differ else self._reported_finding(outcome)
        if self.inbound.to_send and not is_reported(outcome):
            last_reply = self.inbound.outcome()
            outcome = None if last_reply is None else Event("outcome", data=last_reply)
        finding = outcome_finding(expected, outcome, self.redactor)
        if finding is None:
            return None
        reasons = self.matcher.reasons
        left = outcome_finding(reasons.live_values.in_json(expected), outcome, self.redactor)
        if left is None or all(map(reasons.waits.explains_whole, left.differences)):
            return None
        return finding

    def files_finding(self, changes: list[FileChange] | None) -> Finding | None:
        """Hold the files that the run left to the recorded ones, or else those it started from."""
        return self._finding_on_changes(changes) or self._finding_on_starting_files()

    def _finding_on_starting_files(self) -> Finding | None:
        reasons = self.matcher.reasons
        passed = [each for each in reasons.tolerated if each.kind == DESPITE_OTHER_FILES]
        if not passed or self.is_meant_to_differ:
            return None
        names = [self.redactor.text(name) for name in reasons.machine.other_files]
        first = passed[0]
        assert first.step
        exchange = self.cassette.exchanges[first.step - 1]
        if self.acceptor:
            self.acceptor.take_other_files(first.step - 1, names)
            return None
        summary = (
            f"{first_few(names)} changed since the recording, so {plural(len(passed), 'result')} "
            "cannot be put down to the machine"
        )
        call = reasons.calls.at(first.step - 1, view_of(exchange.request), first.path)
        old, new = (self.redactor.text(each) for each in (first.recorded, first.actual))
        difference = Difference(first.path, old, new, summary, call=call and spell_call(call))
        request = exchange.request
        return Finding(
            "changed",
            "differs from the recording in 1 place",
            request.method,
            request.url,
            exchange.id,
            first.step,
            (difference,),
            hint=_TAKE_THE_FILES,
        )

    def _finding_on_changes(self, changes: list[FileChange] | None) -> Finding | None:
        if changes is None:
            return None
        recorded = changes_of(self.cassette)
        if recorded is None:
            self.notes[_FILES_NOT_RECORDED] = None
            return None
        at = self.cassette.closing.duration if self.cassette.closing else None
        found = file_differences(
            recorded,
            changes,
            self.matcher,
            self.redactor,
            at,
            self.notes.setdefault,
            has_refs=has_refs(self.cassette),
        )
        if not found:
            return None
        self.variations.append(Variation(None, "", found))
        return files_finding(found, hint_for("", found, self.is_in_files))

    def _reported_finding(self, outcome: Event | None) -> Finding | None:
        if is_reported(outcome) and self.cassette.exchanges:
            if not is_reported(outcome_of(self.cassette)):
                self.notes[_RESULT_NOT_RECORDED] = None
        changed = changed_result(self.cassette, outcome, self.matcher, self.redactor)
        if self.acceptor:
            self.acceptor.result = changed
            return None
        if changed is None:
            return None
        self.variations.append(Variation(None, "", changed.differences))
        return replace(changed.finding, hint=hint_for("", changed.differences, self.is_in_files))


def _in_one_story(
    cassette: Cassette, of_calls: Sequence[Finding], of_replies: Sequence[Finding]
) -> tuple[Finding, ...]:
    """Mark what follows from a refused call, or from a service that had stopped answering."""
    exchanges = cassette.exchanges
    refused = [each for each in of_calls if each.kind not in ("missing", "out_of_order")]
    starts = [exchanges[each.step - 1].start or 0 if each.step else 0 for each in refused]
    first_refused = min(starts, default=float("inf"))
    unanswered = [each.step or 0 for each in of_replies if each.kind == "missing"]
    first_unanswered = min(unanswered, default=len(exchanges))
    story: list[Finding] = []
    for finding in (*of_replies, *of_calls):
        step = finding.step or 0
        follows = finding.follows or (finding.kind == "missing" and step > first_unanswered)
        if finding in of_replies:
            follows |= (exchanges[step - 1].end or 0) >= first_refused
        story.append(replace(finding, follows=follows))
    return tuple(sorted(story, key=lambda finding: (finding.follows, finding.step or 0)))
