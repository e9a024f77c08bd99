"""How a cassette holds the commits of a run: as the text of a change to `.git`.

    +commit: Mend add
    commit 1:
    changed calc.py
    as it is in the folder
    earlier work, not committed: notes.txt

The subjects of the checked-out branch come first, and an older cassette has only those. Earlier
work is a file that was uncommitted when the run began, and that the run did not change.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

from ..wire import utf8
from .files import FileChange
from .refs import Ref, as_text

PATH = ".git"
_SUBJECT = "+commit: "
_EARLIER_WORK = "earlier work, "


@dataclass(frozen=True)
class Commit:
    subject: str
    body: str
    is_checked_out: bool
    changes: list[FileChange]


@dataclass(frozen=True)
class Commits:
    made: list[Commit]
    earlier_work: dict[str, bool]
    """Whether a commit took each file along."""
    refs: list[Ref]
    began_on: str

    def as_change(self) -> FileChange | None:
        if not self.made and not self.refs:
            return None
        text = "".join(f"{_SUBJECT}{each.subject}\n" for each in self.made if each.is_checked_out)
        for number, commit in enumerate(self.made, 1):
            where = "" if commit.is_checked_out else f" on another branch, {commit.subject}"
            text += f"commit {number}:{where}\n"
            text += "".join(f"> {line}\n" for line in commit.body.splitlines())
            text += "".join(f"{each.change} {each.path}\n{each.diff}" for each in commit.changes)
        for name, is_committed in sorted(self.earlier_work.items()):
            text += f"{_EARLIER_WORK}{'committed' if is_committed else 'not committed'}: {name}\n"
        text += as_text(self.refs, self.began_on)
        return FileChange(PATH, "changed", utf8.encode(text).decode())


def text_in(changes: Iterable[FileChange]) -> str:
    return next((each.diff for each in changes if each.path == PATH), "")


def subjects_in(text: str) -> str:
    lines = takewhile(lambda line: line.startswith(_SUBJECT), text.split("\n"))
    return "".join(f"{line}\n" for line in lines)


def earlier_work_in(text: str) -> set[str]:
    return {name for line in text.split("\n") if (name := _earlier_work(line))}


def without_earlier_work(text: str, names: set[str]) -> str:
    return "\n".join(line for line in text.split("\n") if _earlier_work(line) not in names)


def _earlier_work(line: str) -> str | None:
    return line.partition(": ")[2] if line.startswith(_EARLIER_WORK) else None
