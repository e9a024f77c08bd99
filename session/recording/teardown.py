"""The mark in a test's cassette between the calls of its body and those of its teardown."""

from dataclasses import replace

from ...replay.difference import ABSENT
from ...replay.verdict.findings import Finding, Verdict
from ...traffic.cassette.local import outcome_of
from ...traffic.cassette.model import Cassette, Event

TEARDOWN = Event("teardown")


def without_needless_mark(cassette: Cassette) -> Cassette:
    """Leave the mark out if no call came after it."""
    if _calls_of_teardown(cassette):
        return cassette
    events = [event for event in cassette.events if event.kind != TEARDOWN.kind]
    return replace(cassette, events=tuple(events))


def before_teardown(verdict: Verdict, cassette: Cassette) -> Verdict:
    """Take out the findings for what the teardown has yet to do."""
    later = _calls_of_teardown(cassette)
    due = [f for f in verdict.findings if f.kind != "missing" or f.exchange not in later]
    due = [f for f in due if not _awaits_result(f, cassette)]
    if due:
        due[0] = replace(due[0], follows=False)
    return replace(verdict, findings=tuple(due))


def _awaits_result(finding: Finding, cassette: Cassette) -> bool:
    recorded = outcome_of(cassette)
    if recorded is None or not finding.is_about_reported_result:
        return False
    # An older cassette does not tell when its result came.
    first = finding.differences[0]
    return recorded.name == TEARDOWN.kind or (len(first.path) == 1 and first.actual is ABSENT)


def _calls_of_teardown(cassette: Cassette) -> set[str]:
    for event in cassette.events:
        if event.kind == TEARDOWN.kind and event.at is not None:
            return {each.id for each in cassette.exchanges if (each.start or 0) > event.at}
    return set()
