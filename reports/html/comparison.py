"""Turn what a run is shown beside, another run or the report of a replay, into rows.

A row names a step of either run, or of neither, and what differs there.
"""

from collections.abc import Iterator, Sequence

from ...replay.difference import Difference
from ...replay.verdict.changes import Change
from ...replay.verdict.findings import Finding, Verdict
from ...traffic.wire.jsontree import Json, format_path
from ...trajectory.contracts.model import RuleResult
from ...trajectory.diff.meaning import changes_in_run, changes_in_step
from ...trajectory.diff.model import Diff, Pair
from ..terminal.findings import changed_files_note
from ..terminal.verdict import all_notes
from .sides import sides_json

type _Row = dict[str, Json]


def diff_json(diff: Diff, opens_at: int | None = None) -> Json:
    """Describe how another run differs. Run A is the page's own. `opens_at` is a row, from 1."""
    rows = [_pair_row(pair) for pair in diff.pairs]
    if diff.run:
        found: Json = [difference_json(each, "run") for each in diff.run]
        row: _Row = {"kind": "changed", "name": "The run's result", "differences": found}
        rows.append(row | {"summaries": _summaries(changes_in_run(diff.run))})
    changes = (index for index, row in enumerate(rows) if row["kind"] != "same")
    return {
        "verdict": diff.verdict,
        "first": next(changes, None),
        "opensAt": opens_at,
        "rows": [*rows],
        "notes": [f"Run {name.upper()} was cut off." for name in diff.partial],
    }


def rows_of_changes(diff: Diff) -> dict[tuple[int | None, str], int]:
    """Give the row of each change, from 1, by its step and its summary as a review has them."""
    rows: dict[tuple[int | None, str], int] = {}
    for number, pair in enumerate(diff.pairs, 1):
        for change in changes_in_step(pair):
            rows.setdefault((pair.call.number, change.summary), number)
    return rows | {(None, each.summary): len(diff.pairs) + 1 for each in changes_in_run(diff.run)}


def main_change(diff: Diff) -> tuple[str, int | None]:
    """Give the summary and the row of the first change in behaviour, or else of the first."""
    rows = rows_of_changes(diff)
    main = next(iter(rows), None)
    if found := diff.first_behaviour_divergence:
        main = (found.pair.call.number if found.pair else None), found.changes[0].summary
    return (main[1], rows[main]) if main else ("", None)


def _pair_row(pair: Pair) -> _Row:
    in_request = [difference_json(each, "request") for each in pair.request]
    in_response = [difference_json(each, "response") for each in pair.reply]
    told = {each.summary for each in pair.request}
    return {
        "kind": pair.kind,
        "a": pair.a and pair.a.number,
        "b": pair.b and pair.b.number,
        "carried": pair.carried,
        "summaries": _summaries([c for c in changes_in_step(pair) if c.summary not in told]),
        "differences": in_request + in_response,
    }


def _summaries(changes: Sequence[Change]) -> Json:
    return [*dict.fromkeys(change.summary for change in changes)]


def difference_json(difference: Difference, part: str | None = None) -> Json:
    """Write a difference with its whole values, where a report has only excerpts."""
    return {
        "part": part,
        "path": format_path(difference.path),
        "summary": difference.summary,
        "call": difference.call,
        **sides_json(difference.expected, difference.actual),
    }


def replay_json(
    verdict: Verdict,
    exit_code: int | None,
    contract: Sequence[RuleResult],
    mishaps: Sequence[Finding],
) -> Json:
    """Describe a replay. A mishap comes first, unless it follows from a finding."""
    causes = [each for each in mishaps if not each.follows]
    findings = [*causes, *verdict.findings, *(each for each in mishaps if each.follows)]
    broken = [rule for rule in contract if rule.status != "pass"]
    problems = [*map(_finding_row, findings), *map(_rule_row, broken)]
    return {
        "verdict": verdict.name if verdict.findings or not causes else causes[0].kind,
        "first": 0 if problems else None,
        "rows": [*problems, *_tolerated_rows(verdict)],
        "notes": [*filter(None, (verdict.doubt, *all_notes(verdict)))],
        "replay": {
            "recorded": verdict.recorded or None,
            "served": verdict.served if verdict.recorded else None,
            "exit": exit_code,
            "broken": len(broken),
            "tolerated": len(verdict.tolerated),
        },
    }


def sides_of(finding: Finding) -> Json:
    return ["Expected", "Actual"] if finding.is_about_expectation else ["Recorded", "Replay"]


def _finding_row(finding: Finding) -> _Row:
    name = "the agent" if finding.is_mishap else finding.subject
    return {
        "kind": finding.kind,
        "a": finding.step,
        "name": name[0].upper() + name[1:],
        "message": finding.message,
        "differences": [difference_json(each) for each in finding.differences],
        "sides": sides_of(finding),
        "count": finding.count,
        "follows": finding.follows,
        "files": changed_files_note(finding),
        "hint": finding.hint,
        "stderr": "\n".join(finding.details),
    }


def _rule_row(rule: RuleResult) -> _Row:
    return {
        "kind": f"contract {rule.status}",
        "a": next(iter(rule.steps), None),
        "name": rule.name,
        "message": f"the rule {rule.name}: {rule.message}",
    }


def _tolerated_rows(verdict: Verdict) -> Iterator[_Row]:
    """Make one row for each reason."""
    by_reason: dict[str, list[Json]] = {}
    for each in verdict.tolerated:
        where: _Row = {"kind": each.kind, "step": each.step, "path": format_path(each.path)}
        by_reason.setdefault(each.reason, []).append(where | sides_json(each.recorded, each.actual))
    for reason, found in by_reason.items():
        yield {"kind": "tolerated", "name": reason, "differences": found}
