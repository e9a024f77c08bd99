"""A review as cases, for JUnit XML and GitHub's annotations."""

from pathlib import Path

from ...trajectory.review.model import Review, SharedChange
from ..ci.cases import Case, CaseGroup, FileLine
from .outline import Limits, headline, unified_diff, who

_IN_DETAILS = Limits(variants=10, names=3)
_MOST_NAMES = 20


def review_cases(review: Review, title: str, folder: Path) -> CaseGroup:
    """Make one case of each change. The cassettes' names are relative to `folder`."""
    cases = [_change_case(change, folder) for change in review.changes]
    for name in review.added:
        cases.append(Case(f"added: {name}", "fail", "the cassette is new", FileLine(folder / name)))
    for name in review.removed:
        cases.append(Case(f"removed: {name}", "fail", "the cassette is gone"))
    for old, new in review.renamed.items():
        cases.append(Case(f"renamed: {old}", "fail", f"it is now {new}", FileLine(folder / new)))
    for name in review.cut_off:
        cases.append(Case(f"cut off: {name}", "unknown", "a recording of it was cut off"))
    if not cases:
        cases.append(Case("suite", "pass", headline(review)))
    return CaseGroup("diff", title, tuple(cases))


def _change_case(change: SharedChange, folder: Path) -> Case:
    details = tuple(unified_diff(change, _IN_DETAILS))
    place = FileLine(folder / next(iter(change.steps)))
    name = f"{change.summary}, {who(change.steps, 1)}"
    return Case(name, "fail", who(change.steps, _MOST_NAMES), place, details)
