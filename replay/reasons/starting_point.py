"""Hold the files and the code that a run starts from against those of a recording."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ...traffic.cassette import file_list
from ...traffic.cassette.file_list import ListedFile
from ...traffic.cassette.model import Header, Machine
from .evidence import Evidence
from .machine.given import digest_of_value, is_a_number, traceable_values


@dataclass(frozen=True, kw_only=True)
class StartingPoint(Evidence):
    """The evidence of a run whose starting files were read. One may serve many cassettes."""

    files: Callable[[], Sequence[ListedFile]]
    """List them, or nothing if they are unknown."""
    code_run_by: Callable[[str], set[str] | None]
    """Give the digests of what a command runs from elsewhere, or `None` if that is unknown."""
    inputs: Callable[[], Mapping[str, Collection[str]]]
    """Give the values in each variable and each ignored file or folder, by its name in `files`."""

    def is_read(self, name: str, command: str) -> bool:
        """Tell whether the project or the command may read an input. A shell has many variables."""
        if "$" not in name:
            return True
        variable = name.rpartition("$")[2]
        return variable in command or self.is_in_files(variable)


def held_against(header: Header, evidence: Evidence) -> Evidence:
    """Fill in how the run's files and code differ from those of this recording."""
    if not isinstance(evidence, StartingPoint) or not header.machine:
        return evidence
    recorded, code = file_list.unpacked(header.machine.files), set(header.machine.code)
    if not recorded or not evidence.files():
        return replace(evidence, changed_files=None)

    @cache
    def runs_changed_code(command: str) -> bool:
        digests = evidence.code_run_by(command)
        return digests is None or not digests <= code

    old, new = (
        {file.path: file.digest for file in files if file.is_ignored}
        for files in (recorded, evidence.files())
    )
    unchanged = {name for name, _ in old.items() & new.items()}

    def is_given(recorded_value: str, live_value: str, command: str) -> bool:
        before, now = (
            traceable_values(each, with_numbers=True) for each in (recorded_value, live_value)
        )
        gone = {each for each in before - now if digest_of_value(each) in code}
        for name, values in evidence.inputs().items():
            gone.difference_update(values)
            for value in () if name in unchanged else (now - before).intersection(values):
                if not is_a_number(value) or evidence.is_read(name, command):
                    return True
        return bool(gone)

    changed = changed_files(recorded, evidence.files())
    return replace(
        evidence,
        changed_files=changed,
        changed_inputs=tuple(name for name in changed if name in old and name in new),
        runs_changed_code=runs_changed_code,
        is_given=is_given,
    )


def changed_files(recorded: Sequence[ListedFile], live: Sequence[ListedFile]) -> tuple[str, ...]:
    """List the paths that differ, are new or are gone. A masked name fits any that it may be."""
    in_both = {f.path for f in recorded if f.has_digest} & {f.path for f in live if f.has_digest}

    def counts(file: ListedFile) -> bool:
        may_be_unlisted = file.is_ignored or file.is_in_a_sum
        return file.has_digest and (not may_be_unlisted or file.path in in_both)

    old = [(file.path, file.digest) for file in filter(counts, recorded)]
    new = {(file.path, file.digest) for file in filter(counts, live)}
    changed = {path for path, digest in new if digest == file_list.UNKNOWN}
    gone, added = [each for each in old if each not in new], sorted(new.difference(old))
    for path, digest in gone:
        twin = next((each for each in added if each[1] == digest and _may_be(path, each[0])), None)
        if twin:
            added.remove(twin)
        else:
            changed.add(path)
    return tuple(sorted(changed | {path for path, _ in added}))


def with_digests_of(recorded: Machine, live: Sequence[ListedFile]) -> Machine:
    """Let a recording start from today's files. A file that has not changed keeps its time."""
    old = file_list.unpacked(recorded.files)
    changed = set(changed_files(old, live)) if old and live else set[str]()
    if not changed:
        return recorded
    kept = [file for file in old if file.path not in changed]
    new = [replace(file, time=None) for file in live if file.path in changed]
    return replace(recorded, files=file_list.packed([*kept, *new]))


def _may_be(masked: str, path: str) -> bool:
    from ...traffic.redaction.stand_ins import ANY_MARK  # noqa: PLC0415 (slow to load)

    parts = re.split(ANY_MARK, masked)
    return len(parts) > 1 and bool(re.fullmatch(".+".join(map(re.escape, parts)), path))
