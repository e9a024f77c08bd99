"""Compare what a replay did to its files with what the recorded run did."""

from collections.abc import Callable
from dataclasses import replace

from ...traffic.cassette import commits, refs
from ...traffic.cassette.files import NEVER_THERE, FileChange, as_tree
from ...traffic.redaction.redactor import Redactor
from ...traffic.text import first_few
from ...traffic.wire.jsontree import Json
from ..difference import ABSENT, Difference
from ..matching.matcher import Matcher
from .findings import Finding

_REFS = "(branches)"
"""Refs are compared under a name of their own: under `.git`, an ID is taken for a hash."""
_NEVER_THERE = "the recorded run removed what git ignores, and this replay did not have it"
_ONLY_SUBJECTS = "commits were compared by their subjects alone, as the cassette holds no more"
_NO_REFS = "branches, tags and pushes were not compared, as the cassette is older and holds none"
_NO_EDITABLES = "changes in editable installs were not compared, as the cassette is older"
_UNWATCHED = "pushes were not compared for a remote that this replay had no copy of"
_EARLIER_WORK = "what was uncommitted before only one of the two runs was left out of their commits"


def file_differences(
    recorded: list[FileChange],
    actual: list[FileChange],
    matcher: Matcher,
    redactor: Redactor,
    at: float | None,
    note: Callable[[str], None],
    *,
    has_refs: bool,
) -> list[Difference]:
    """List the files that the two runs changed in different ways."""
    if missing := [each.path for each in actual if each.diff == NEVER_THERE]:
        note(f"{_NEVER_THERE}: {first_few(missing)}")
    if not has_refs:
        actual = _as_an_older_cassette_has_it(actual, note)
    recorded, actual = _with_comparable_refs(recorded, actual, note)
    recorded, actual = _with_comparable_commits(recorded, actual, note)
    before: dict[str, Json] = {"files": as_tree(recorded)}
    found = matcher.compare_files(before, {"files": as_tree(actual)}, at)
    if not found:
        return []
    # Compare once more, as what goes into a finding has to be redacted.
    redacted = matcher.compare_files(before, {"files": redactor.value(as_tree(actual))}, at)
    if not redacted:  # Only a secret differs, and it must not be shown.
        redacted = [replace(each, actual=ABSENT) for each in found]
    return [replace(each, summary=_summary(each)) for each in redacted]


def files_finding(found: list[Difference], hint: str | None) -> Finding:
    listed = first_few([str(each.path[1]) for each in found])
    message = f"left other files than the recorded run did: {listed}"
    return Finding("outcome", message, differences=tuple(found), hint=hint)


def _as_an_older_cassette_has_it(
    changes: list[FileChange], note: Callable[[str], None]
) -> list[FileChange]:
    text = commits.text_in(changes)
    if refs.refs_in(text):
        note(_NO_REFS)
    if outside := [each.path for each in changes if each.path.startswith("../")]:
        note(f"{_NO_EDITABLES}: {first_few(outside)}")
    inside = [each for each in changes if each.path not in outside]
    return _with_commits(inside, refs.without_refs(text))


def _with_comparable_refs(
    recorded: list[FileChange], actual: list[FileChange], note: Callable[[str], None]
) -> tuple[list[FileChange], list[FileChange]]:
    old, new = commits.text_in(recorded), commits.text_in(actual)
    if remotes := refs.unwatched_in(new):
        note(f"{_UNWATCHED}: {first_few(sorted(remotes))}")
        old, new = (refs.without_remotes(text, remotes) for text in (old, new))
    old, new = refs.comparable(old, new)
    return _with_refs_apart(recorded, old), _with_refs_apart(actual, new)


def _with_refs_apart(changes: list[FileChange], text: str) -> list[FileChange]:
    changes = _with_commits(changes, refs.without_refs(text))
    listed = refs.as_text(refs.refs_in(text))
    return [*changes, FileChange(_REFS, "changed", listed)] if listed else changes


def _with_comparable_commits(
    recorded: list[FileChange], actual: list[FileChange], note: Callable[[str], None]
) -> tuple[list[FileChange], list[FileChange]]:
    """Leave out of the commits what is known of only one run."""
    old, new = commits.text_in(recorded), commits.text_in(actual)
    if not old or not new:
        return recorded, actual
    if old == commits.subjects_in(old):
        note(_ONLY_SUBJECTS)
        new = commits.subjects_in(new)
    elif names := commits.earlier_work_in(old) ^ commits.earlier_work_in(new):
        note(f"{_EARLIER_WORK}: {first_few(sorted(names))}")
        old, new = (commits.without_earlier_work(text, names) for text in (old, new))
    return _with_commits(recorded, old), _with_commits(actual, new)


def _with_commits(changes: list[FileChange], text: str) -> list[FileChange]:
    """With no text left, `.git` has not changed."""
    kept = [
        each for each in changes if text or (each.path, each.change) != (commits.PATH, "changed")
    ]
    return [replace(each, diff=text) if each.path == commits.PATH else each for each in kept]


def _summary(difference: Difference) -> str:
    name = difference.path[1]
    if name == _REFS:
        return "the run's branches, tags or pushes differ"
    if difference.actual is ABSENT:
        return f"{name} was {_what_happened(difference.recorded)} in the recording, and is not now"
    if difference.recorded is ABSENT:
        return f"{name} is {_what_happened(difference.actual)} now, and was not in the recording"
    if name == commits.PATH and _what_happened(difference.actual) == "changed":
        return "the run's commits differ"
    return f"{name} ends up with other content"


def _what_happened(entry: object) -> str:
    return str(entry).partition("\n")[0]
