"""Sum up a replay as its verdict: the findings in their order, the notes, and any doubt."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ..settings.model import Settings
from ..settings.slips import misspelled_addresses, misspelled_header
from ..traffic.cassette.files import FileChange
from ..traffic.cassette.model import Cassette, Event
from ..traffic.redaction.redactor import Redactor
from ..traffic.text import first_few, plural
from ..traffic.wire.jsontree import Json, format_path
from .answering.from_spans import SpanAnswers
from .answering.own_calls import OwnCalls
from .matching.matcher import Match, Matcher
from .matching.order import Schedule
from .reasons.evidence import Evidence
from .reasons.notices import CHANGED as CHANGED_NOTICE
from .results import ResultChecks
from .verdict.diagnosis import Diagnosis
from .verdict.findings import Finding, MaskedValue, OwnServerCall, Verdict
from .verdict.recorded_retries import retry_notes

_PARTIAL = "the cassette is partial: its recording was cut off"
_ONLY_VERDICTS = (
    "of each tool's result, only the error flag, the exit status and the test counts were compared"
)


@dataclass(kw_only=True)
class Judging:
    """It reads the parts of one `Replayer`, as they stand when a verdict is asked for."""

    cassette: Cassette
    settings: Settings
    evidence: Evidence
    redactor: Redactor
    matcher: Matcher
    schedule: Schedule
    diagnosis: Diagnosis
    spans: SpanAnswers
    own_calls: OwnCalls
    results: ResultChecks
    matches: Mapping[int, Match]
    """The exchanges that were used, by index."""
    notes: Collection[str]
    side_traffic: Counter[str]
    is_lenient: bool

    def verdict(
        self,
        failure: str | None,
        expected: Json,
        outcome: Event | None,
        changes: list[FileChange] | None,
    ) -> Verdict:
        redact, made = self.redactor.text, self.own_calls.made
        recorded = len(self.cassette.exchanges) - len(self.matcher.side_traffic)
        recorded -= len(self.spans.not_needed(self.matches))
        verdict = Verdict(
            findings=(),
            recorded=recorded,
            served=len(self.matches),
            own_servers=tuple(OwnServerCall(redact(call), count) for call, count in made.items()),
            results=self.settings.results,
        )
        if failure:
            return replace(verdict, doubt=f"the replay failed: {redact(failure)}")
        findings = self._findings(expected, outcome, changes)
        doubt = self._doubt(recorded, has_findings=bool(findings))
        return replace(
            verdict,
            findings=findings,
            notes=tuple(self._all_notes(has_doubt=bool(doubt))),
            redacted=tuple(
                MaskedValue(index + 1, format_path(path))
                for index, match in sorted(self.matches.items())
                for path in match.redacted
            ),
            tolerated=tuple(each.redacted(redact) for each in self.matcher.reasons.tolerated),
            unused_rules=tuple(
                str(rule) for rule in self.settings.ignore if rule not in self.matcher.used_rules
            ),
            doubt=doubt,
            kept_going=self.diagnosis.has_kept_going,
            from_spans=self.spans.is_in_use,
        )

    def _findings(
        self, expected: Json, outcome: Event | None, changes: list[FileChange] | None
    ) -> tuple[Finding, ...]:
        results, allow_unused = self.results, self.settings.allow_unused
        findings = self.diagnosis.findings(self.redactor, allow_unused=allow_unused)
        findings = self.own_calls.mend(findings)
        if not (findings or allow_unused):
            findings = tuple(self.spans.missing(self.matches))
        findings = results.with_replies(findings, is_held_to_expected=expected is not None)
        # An answered change sends the run nowhere else, so it explains no later finding.
        has_only_changes = all(finding.kind == "changed" for finding in findings)
        is_whole = has_only_changes and not self.diagnosis.has_left_the_recording
        for finding in (results.files_finding(changes), results.outcome_finding(expected, outcome)):
            if finding:
                findings += (replace(finding, follows=not is_whole),)
                is_whole = False
        if is_whole and not any(map(_is_about_a_notice, findings)):
            findings += tuple(self._missing_notices())
        if findings and (changed := self.evidence.changed_files):
            names = tuple(map(self.redactor.text, changed))
            findings = (replace(findings[0], changed_files=names), *findings[1:])
        return findings

    def _missing_notices(self) -> Iterator[Finding]:
        """Find the notices that a served request had in the recording, and none had now."""
        notices = self.matcher.reasons.notices
        for notice in notices.that_never_came():
            index = notices.first_request_with(notice)
            if index in self.matches:
                yield self.diagnosis.lacks_a_notice(index, notice)

    def _all_notes(self, *, has_doubt: bool) -> Iterator[str]:
        yield from (*self.notes, *self.matcher.headers.notes, *self._notes_on_the_cassette)
        exchanges = self.cassette.exchanges
        if stubbed := [str(i + 1) for i in sorted(self.matches) if exchanges[i].stubbed]:
            yield f"a stub, and no real tool, gave the answer of step {first_few(stubbed)}"
        yield from map(self.redactor.text, self.spans.notes(self.matches))
        if self.settings.results == "verdicts":
            yield _ONLY_VERDICTS
        if self.cassette.closing is None and not has_doubt:
            yield _PARTIAL
        if unasked := sorted(self.schedule.made_by_tool - self.matches.keys()):
            steps = first_few([str(index + 1) for index in unasked], 10)
            yield f"not required, as a frozen tool was running when it was made: step {steps}"
        for name, count in self.side_traffic.items():
            yield f"{plural(count, 'call')} answered locally and not checked: {name}"

    @cached_property
    def _notes_on_the_cassette(self) -> list[str]:
        slips = misspelled_addresses(self.settings, self.cassette)
        return [*retry_notes(self.cassette.exchanges), *slips]

    def _doubt(self, recorded: int, *, has_findings: bool) -> str | None:
        """Say why a run with no finding has not been shown to match, if so."""
        if self.is_lenient:
            return "changed requests were answered"
        if not recorded:
            return "every recorded call is ignored, so nothing was checked"
        if slip := misspelled_header(self.settings, self.cassette):
            return slip
        if self.evidence.project_doubt and self._has_unproven_ids():
            return (
                f"{self.evidence.project_doubt}, so wiretape cannot tell whether the IDs that "
                "differ are constants there. Run the agent in its project's own folder."
            )
        if self.cassette.closing is None and not (has_findings or self.settings.allow_unused):
            return f"{_PARTIAL}, so a skipped call at its end cannot be seen. Record it again."
        return None

    def _has_unproven_ids(self) -> bool:
        minted = [each for each in self.matcher.reasons.tolerated if each.reason == "minted"]
        has_ids = any(each.kind != "call_id" for each in minted)
        return has_ids and self.cassette.header.machine is not None


def _is_about_a_notice(finding: Finding) -> bool:
    return any(each.summary == CHANGED_NOTICE for each in finding.differences)
