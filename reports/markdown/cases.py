"""Write cases as Markdown, for a pull request or a job summary."""

from collections.abc import Iterator, Sequence

from ...traffic.text import clip
from ..ci.cases import Case, CaseGroup
from .text import block, cell, code, comment

_WORST_FIRST = ("fail", "unknown", "pass")
_MARKS = {"fail": "❌", "unknown": "⚠️", "pass": "✅"}
_WORDS = {"fail": "failed", "unknown": "unknown", "pass": "passed"}


def markdown(groups: Sequence[CaseGroup]) -> str:
    sections: list[str] = []
    # What failed comes first, so that it is never what is cut.
    for group in sorted(groups, key=lambda group: not group.problems):
        sections += _sections(group)
    return comment(sections)


def _sections(group: CaseGroup) -> Iterator[str]:
    counts = group.counts
    statuses = [status for status in _WORST_FIRST if counts[status]]
    totals = ", ".join(f"{counts[status]} {_WORDS[status]}" for status in statuses)
    yield f"### {_MARKS[statuses[0]]} wiretape {group.command} {code(group.subject)}: {totals}"
    yield from map(_problem, group.problems)
    if passed := [case for case in group.cases if case.status == "pass"]:
        rows = [f"| {cell(case.name)} | {cell(clip(case.message, 200))} |" for case in passed]
        yield "\n".join(["| Passed | |", "|---|---|", *rows])


def _problem(case: Case) -> str:
    title = f"**{_WORDS[case.status].capitalize()}** {code(clip(case.name, 300))}"
    if case.place and case.place.line:
        title += f" at {code(f'{case.place.file}:{case.place.line}')}"
    lines = [clip(line, 600) for line in (case.message, *case.details)]
    return f"{title}\n\n{block(lines)}"
