"""Describe the commits that a run made, without their hashes, which differ on every run."""

import io
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ...traffic.cassette.commits import Commit, Commits
from ...traffic.cassette.files import FileChange, FileContent, content_of, describe_change
from ...traffic.cassette.refs import Ref
from . import git
from .dotenv_files import is_dotenv
from .moved_paths import MovedPaths
from .path_filter import exchanged
from .refs import Refs

_LINK, _EXECUTABLE, _SUBMODULE, _MISSING = "120000", "100755", "160000", "000000"

type Files = Mapping[str, FileContent]


@dataclass(frozen=True)
class _Version:
    mode: str
    blob: str


class History:
    def __init__(
        self, folder: Path, counts: Callable[[str], bool], moved: MovedPaths, refs: Refs
    ) -> None:
        """Note which commits there are. `counts` tells a file of the project's from a cache."""
        self._folder, self._counts = folder, counts
        self._moved, self._refs = moved, refs
        self._head = refs.head.split()
        self._tips = self._git("rev-parse", "--all").split()
        self._prefix = self._git("rev-parse", "--show-prefix").removesuffix("\n")

    def is_lost(self) -> bool:
        """Tell whether the commit that the run began at is gone, as after a new `git init`."""
        return any(not self._git("cat-file", "-t", each) for each in self._head)

    def new_commits(self, before: Files, after: Files, recorded: Collection[Ref]) -> Commits:
        """List them. `before` and `after` are the folder's files around the run."""
        on_head = self._listed("HEAD", self._head)
        on_others = self._listed("--branches", [*self._head, *self._tips, *on_head])
        hashes = [*on_head, *on_others]
        commits: list[Commit] = []
        committed: set[str] = set()
        earlier_work: dict[str, bool] = {}
        for each in hashes:
            subject, body, parent = self._read(each)
            for number, other in enumerate(hashes, 1):
                body = body.replace(other, f"commit {number}")
            changes: list[FileChange] = []
            # An amended commit also holds files that were committed before the run.
            was_pending = self._versions(each, self._head[0] if self._head else None)
            for name, old, new in self._changed_in(each, parent):
                is_final = new == after.get(name)
                is_as_before = is_final and new == before.get(name)
                if is_as_before and name in was_pending and name not in committed:
                    earlier_work[name] = True
                else:
                    changes.append(_describe(name, old, new, is_final=is_final))
                committed.add(name)
            commits.append(Commit(subject, body, each in on_head, changes))
        if commits:
            for name in filter(self._counts, self._uncommitted()):
                if before.get(name) == after.get(name):
                    earlier_work.setdefault(name, False)
        refs = self._refs.changed(hashes, recorded)
        return Commits(commits, earlier_work, refs, self._refs.branch)

    def _listed(self, start: str, known: list[str]) -> list[str]:
        stdin = "".join(f"^{each}\n" for each in known)
        order = ("--reverse", "--ignore-missing")
        return self._git("rev-list", *order, start, "--stdin", "--", stdin=stdin).split()

    def _read(self, commit: str) -> tuple[str, str, str | None]:
        """Give its subject, the rest of its message, and its first parent."""
        shown = self._git("log", "-1", "--no-show-signature", "--format=%P%n%s%n%b", commit, "--")
        parents, subject, body = (*shown.split("\n", 2), "", "")[:3]
        return subject, body.strip(), parents.partition(" ")[0] or None

    def _changed_in(
        self, commit: str, parent: str | None
    ) -> Iterator[tuple[str, FileContent | None, FileContent | None]]:
        versions = self._versions(commit, parent)
        contents = self._contents([side for pair in versions.values() for side in pair])
        for name, (old, new) in versions.items():
            yield (
                name,
                self._as_copied(name, contents.get(old)),
                self._as_copied(name, contents.get(new)),
            )

    def _as_copied(self, name: str, content: FileContent | None) -> FileContent | None:
        """Move the paths that were moved in the folder's file."""
        paths = self._moved.get(os.path.normpath(self._folder / name))
        return (
            replace(content, text=exchanged(content.text, paths)) if content and paths else content
        )

    def _versions(self, commit: str, parent: str | None) -> dict[str, tuple[_Version, _Version]]:
        sides = (parent, commit) if parent else ("--root", "--no-commit-id", commit)
        words = self._git("diff-tree", "-r", "-z", "--no-renames", *sides).split("\0")
        versions: dict[str, tuple[_Version, _Version]] = {}
        for line, path in zip(words[::2], words[1::2], strict=False):
            old_mode, new_mode, old, new, _ = line.removeprefix(":").split()
            if self._counts(name := self._from_the_folder(path)):
                versions[name] = (_Version(old_mode, old), _Version(new_mode, new))
        return versions

    def _contents(self, versions: list[_Version]) -> dict[_Version, FileContent]:
        found = {each: FileContent("a submodule\n") for each in versions if each.mode == _SUBMODULE}
        files = [each for each in versions if each.mode not in (_SUBMODULE, _MISSING)]
        asked = "".join(f"{each.blob}\n" for each in files)
        answers = io.BytesIO(os.fsencode(self._git("cat-file", "--batch", stdin=asked)))
        for each in files:
            heading = answers.readline().split()
            if len(heading) != 3:  # A partial clone may lack it.
                found[each] = FileContent(f"git's object {each.blob}\n", is_text=False)
                continue
            data = answers.read(int(heading[2]) + 1)[:-1]
            if each.mode == _LINK:
                found[each] = FileContent(f"a link to {os.fsdecode(data)}\n")
            else:
                found[each] = content_of(io.BytesIO(data), is_executable=each.mode == _EXECUTABLE)
        return found

    def _uncommitted(self) -> list[str]:
        listed = self._git("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
        return [self._from_the_folder(line[3:]) for line in listed.split("\0") if line]

    def _from_the_folder(self, path: str) -> str:
        return os.path.relpath(f"/{path}", f"/{self._prefix}")

    def _git(self, *arguments: str, stdin: str = "") -> str:
        return git.ask(self._folder, *arguments, stdin=stdin)


def _describe(
    name: str, old: FileContent | None, new: FileContent | None, *, is_final: bool
) -> FileChange:
    """Leave out content that the file's own change shows, and that of a file of secrets."""
    change = describe_change(name, old, new)
    if new is not None and (is_final or is_dotenv(name)):
        return FileChange(name, change.change, "as it is in the folder\n" if is_final else "")
    return change
