"""How a cassette holds what a run did to its files: one event of the kind `files`.

Its `data` lists the changed files, each as `{"path", "change", "diff"}`. An empty list says that
the files were watched and none changed. With no such event, that is unknown.
"""

import hashlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from difflib import unified_diff
from itertools import islice
from typing import BinaryIO

from ..limits import MIB
from ..wire.jsontree import Json
from .model import Cassette, Event

KIND = "files"
_WITH_REFS = "files and refs"
"""The event's name. An older one has none, and holds neither refs nor editable installs."""
UNREAD = "its content was not watched\n"
"""The `diff` of an ignored file that was removed."""
NEVER_THERE = "it was not there to begin with\n"
"""The `diff` of an ignored file that the recorded run removed, and a replay did not have."""
_LARGEST_TEXT = MIB // 2
"""A larger file is compared by its hash."""


@dataclass(frozen=True, slots=True)
class FileContent:
    text: str
    """For a binary or very large file, one line with its size and hash."""
    is_executable: bool = False
    is_text: bool = True


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    change: str
    """`added`, `changed` or `removed`."""
    diff: str


def content_of(file: BinaryIO, *, is_executable: bool) -> FileContent:
    data = file.read(_LARGEST_TEXT + 1)
    if len(data) <= _LARGEST_TEXT and b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return FileContent(data.decode(), is_executable)
    digest = hashlib.sha256(data)
    while data := file.read(MIB):
        digest.update(data)
    summary = f"{file.tell()} bytes, sha256 {digest.hexdigest()}\n"
    return FileContent(summary, is_executable, is_text=False)


def describe_change(path: str, old: FileContent | None, new: FileContent | None) -> FileChange:
    """Describe one file's change. `None` means that the file does not exist on that side."""
    if new is None:  # Its old content is left out: the run did not write it, and it may be private.
        return FileChange(path, "removed", "")
    before = old or FileContent("")
    diff = ""
    if before.is_executable != new.is_executable:
        diff = "now executable\n" if new.is_executable else "no longer executable\n"
    if before.text != new.text and not new.is_text:
        diff += f"now {new.text}"
    elif before.text != new.text:
        lines = unified_diff(_lines(before.text), _lines(new.text), n=0)
        diff += "".join(islice(lines, 2, None))
    return FileChange(path, "changed" if old else "added", diff)


def files_event(changes: list[FileChange]) -> Event:
    return Event(KIND, name=_WITH_REFS, data=[asdict(change) for change in changes])


def changes_of(cassette: Cassette) -> list[FileChange] | None:
    """Return what the recorded run changed, or `None` if its files were not watched."""
    event = next((event for event in cassette.events if event.kind == KIND), None)
    if event is None or not isinstance(event.data, list):
        return None
    changes: list[FileChange] = []
    for item in event.data:
        if isinstance(item, dict):
            changes.append(FileChange(*(str(item.get(key, "")) for key in FileChange.__slots__)))
    return changes


def has_refs(cassette: Cassette) -> bool:
    return any((event.kind, event.name) == (KIND, _WITH_REFS) for event in cassette.events)


def as_tree(changes: list[FileChange]) -> dict[str, Json]:
    """Arrange changes for comparing, so that a difference's path names the file."""
    tree: dict[str, Json] = {}
    for each in changes:
        diff = "" if each.change == "removed" else each.diff
        tree[each.path] = f"{each.change}\n{diff}".removesuffix("\n")
    return tree


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    lines = [f"{line}\n" for line in whole]
    if last:
        lines.append(f"{last}\n\\ No newline at end of file\n")
    return lines
