"""The totals of a suite, and its problems as JSON."""

from collections.abc import Iterator, Sequence

from ...replay.verdict.causes import SharedCause
from ...replay.verdict.findings import difference_json
from ...reports.terminal.style import line
from ...reports.terminal.verdict import live_notes, tolerated_line
from ...runner import advice
from ...runner.suites.suite import SuiteRun
from ...runner.suites.testing import Tally
from ...traffic.text import plural
from ...traffic.wire.jsontree import Json

_MOST_NOTES = 3


def tally_lines(tally: Tally, runs: Sequence[SuiteRun], seconds: float) -> Iterator[str]:
    for note, count in tally.notes.most_common(_MOST_NOTES):
        yield line(f"note, in {plural(count, 'run')}: {note}")
    if (more := len(tally.notes) - _MOST_NOTES) > 0:
        yield line(f"and {plural(more, 'more note')}. --json lists them all.")
    if tally.tolerated:
        yield tolerated_line(tally.tolerated)
    yield from map(line, live_notes(tally.live))
    if tally.stale:
        yield line(advice.for_stale_steps(tally.stale, advice.COMMAND_LINE), "yellow")
    counts = [f"{tally.statuses['pass']} passed"]
    if failed := tally.statuses["fail"]:
        counts.append(f"{failed} failed")
    if unknown := tally.statuses["unknown"]:
        counts.append(f"{unknown} could not run")
    totals = [f"{', '.join(counts)}, in {seconds:.1f} s", *_verdicts_only(runs)]
    yield line("; ".join(totals), "red" if tally.exit_code else "green")


def verdicts_only_lines(runs: Sequence[SuiteRun]) -> list[str]:
    return [line(text, "yellow") for text in _verdicts_only(runs)]


def _verdicts_only(runs: Sequence[SuiteRun]) -> list[str]:
    count = sum(run.settings.results == "verdicts" for run in runs)
    return [advice.for_verdicts_only(count, "run")] if count else []


def problems_json(problems: Sequence[SharedCause]) -> Json:
    return [_problem_json(shared) for shared in problems]


def _problem_json(shared: SharedCause) -> Json:
    cause = shared.finding
    fields: dict[str, Json] = {
        "kind": cause.kind,
        "runs": list(shared.names),
        "message": cause.message,
        "details": list(cause.details),
    }
    if not cause.is_mishap:
        fields |= {"method": cause.method, "url": cause.url}
        fields["message"] = cause.not_accepted or cause.message
        fields["difference"] = next(map(difference_json, cause.differences), None)
    return fields
