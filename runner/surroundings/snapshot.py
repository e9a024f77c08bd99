"""The files of a folder at one moment, and what a run changed in them."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ...certs.authority import home
from ...traffic.cassette.commits import text_in
from ...traffic.cassette.files import (
    NEVER_THERE,
    UNREAD,
    FileChange,
    FileContent,
    content_of,
    describe_change,
)
from ...traffic.cassette.model import starts_like_a_cassette
from ...traffic.cassette.refs import refs_in
from ...traffic.cassette.spares import SUFFIX
from ...traffic.errors import LimitError, WiretapeError
from ...traffic.limits import MIB
from ...traffic.wire import utf8
from . import git
from .commits import History
from .digests import SOURCE
from .disk import entries_in, is_inside, start_of
from .dotenv_files import is_dotenv
from .ignoring import IgnoreFile, is_cache, is_ignored_by, is_our_output, with_rules_in
from .reach import MOST_BYTES, MOST_FILES
from .refs import Refs
from .scratch import MARK

if TYPE_CHECKING:
    from .workspace import Copy

_HARD_TO_MAKE_AGAIN = (".git", ".hg", ".svn", ".venv", "node_modules")
"""What is in these does not count, but their loss does."""
_CASSETTE_NAME = re.compile(rf"\.jsonl(?:{SUFFIX})?$")


class Snapshot:
    def __init__(
        self, folder: Path, without: Collection[Path] = (), copy: "Copy | None" = None
    ) -> None:
        """Read all but caches and what the folder's own `.gitignore` files name.

        A user's global ignore list does not count, since another machine has another one.
        """
        self._folder, self._scratch = folder, copy and copy.scratch
        self._copy = copy
        self._without = {str(path) for path in (*without, home().resolve())}
        self._tracked = set(git.ask(folder, "ls-files", "-z").split("\0"))
        self._tracked_folders = {str(p) for name in self._tracked for p in Path(name).parents}
        refs = Refs(folder, with_remotes=copy is not None)
        self._history = History(folder, self._counts_in_a_commit, copy.moved if copy else {}, refs)
        unread: list[str] = []
        self._before = dict(self._read(unread))
        self._unread = [name for name in unread if self._would_be_missed(name)]
        self._secrets = {name: self._bytes_of(name) for name in unread if is_dotenv(name)}

    def changes(self, recorded: Collection[FileChange] = ()) -> list[FileChange]:
        """Compare the folder as it is now with what it was.

        An ignored file may be on one machine alone. So one that the `recorded` run removed counts
        as removed here too, if it was never here.
        """
        after = dict(self._read([]))
        found: dict[str, FileChange] = {}
        for name in self._before.keys() | after.keys():
            old, new = self._before.get(name), after.get(name)
            is_ignored_by_now = new is None and self._exists(name)
            if old != new and not is_ignored_by_now:
                found[name] = describe_change(name, old, new)
        for name, secrets in self._secrets.items():
            if self._bytes_of(name) != secrets:  # Its content must not reach the cassette.
                found[name] = FileChange(name, "changed", "")
        for each in recorded:
            if each.diff in (UNREAD, NEVER_THERE) and not self._exists(each.path):
                found.setdefault(each.path, FileChange(each.path, "removed", NEVER_THERE))
        for name in self._unread:
            if not self._exists(name):
                found[name] = FileChange(name, "removed", UNREAD)
        if self._history.is_lost():
            found[".git"] = FileChange(".git", "removed", UNREAD)
        changes = [replace(found[name], path=utf8.encode(name).decode()) for name in sorted(found)]
        refs = refs_in(text_in(recorded))
        commits = self._history.new_commits(self._before, after, refs).as_change()
        return [*changes, commits] if commits and ".git" not in found else changes

    @cached_property
    def changed_originals(self) -> list[str]:
        """What has changed in the files that the folder is a copy of. Ask after the run."""
        return sorted(self._copy.reach.changed_since(self._is_an_original)) if self._copy else []

    def changes_in_originals(self) -> list[FileChange]:
        """Take only code and what git tracks: other programs write logs and reports there."""
        top = self._copy.reach.roots[0] if self._copy else ""
        names = (os.path.relpath(path, top) for path in self.changed_originals)
        return [
            FileChange(f"(the original)/{utf8.encode(name).decode()}", "changed", "")
            for name in names
            if name in self._tracked or SOURCE.search(name)
        ]

    def _is_an_original(self, path: str) -> bool:
        """Leave out caches, and what this run or one beside it writes for wiretape."""
        roots = self._copy.reach.roots if self._copy else []
        name = min((path.removeprefix(root) for root in roots), key=len)
        if any(map(is_cache, name.split("/"))) or any(is_inside(path, e) for e in self._without):
            return False
        with suppress(OSError):
            if os.path.isdir(path):  # It is new.
                inside = (os.path.join(path, each) for each in os.listdir(path))
                is_ours = os.path.islink(path) or os.path.exists(os.path.join(path, MARK))
                return not is_ours and any(map(self._is_an_original, inside))
            if is_our_output(os.lstat(path)):
                return False
        return ".jsonl" not in os.path.basename(path) or _holds_data(path)

    def _would_be_missed(self, name: str) -> bool:
        """Tell whether its loss is the run's doing. Outside a copy, other programs are at work."""
        is_vital = is_dotenv(name) or os.path.basename(name) in _HARD_TO_MAKE_AGAIN
        return is_vital or self._scratch is not None

    def _counts_in_a_commit(self, name: str) -> bool:
        if any(map(is_cache, name.split("/"))) or str(self._folder / name) in self._without:
            return False
        with suppress(OSError):
            if is_our_output((self._folder / name).lstat()):
                return False
        is_cassette = _CASSETTE_NAME.search(name) and starts_like_a_cassette(self._bytes_of(name))
        return not is_cassette

    def _exists(self, name: str) -> bool:
        return os.path.lexists(self._folder / name)

    def _bytes_of(self, name: str) -> bytes:
        return start_of(self._folder / name, MIB)

    def _read(self, unread: list[str]) -> Iterator[tuple[str, FileContent]]:
        """Yield the files that count, and add to `unread` those of which only the loss does."""
        size = 0
        names = (self._names(top, [], unread, is_ignored=False) for top in ("", *self._editables()))
        for count, name in enumerate(chain.from_iterable(names), 1):
            path = self._folder / name
            try:
                status = path.lstat()
                if stat.S_ISLNK(status.st_mode) and self._leads_to_other_files(str(path)):
                    status = path.stat() if path.is_file() else status
                size += status.st_size
                if count > MOST_FILES or size > MOST_BYTES:
                    raise LimitError(
                        f"{self._folder} is too large to watch for changes: the limit is "
                        f"{MOST_FILES:,} files and {MOST_BYTES // MIB:,} MiB, less what git ignores"
                    )
                if not is_our_output(status) and (content := _content(path, status)):
                    yield name, content
            except FileNotFoundError:
                continue
            except OSError as error:
                raise WiretapeError(f"cannot read {path}: {error.strerror}") from None

    def _editables(self) -> Iterator[str]:
        """Give the way to each copy of an editable install that lies beside the folder."""
        if self._copy:
            places = {Path(self._copy.relocation.place(e)) for e in self._copy.reach.editables}
            beside = places - set(self._folder.parents)
            for place in beside:
                if beside.isdisjoint(place.parents):
                    yield f"{os.path.relpath(place, self._folder)}/"

    def _names(
        self, prefix: str, rules: list[IgnoreFile], unread: list[str], *, is_ignored: bool
    ) -> Iterator[str]:
        folder = self._folder / prefix
        rules = with_rules_in(folder, prefix, rules)
        for entry in entries_in(folder):
            name = prefix + entry.name
            if entry.path in self._without:
                continue
            if is_cache(entry.name):
                if entry.name in _HARD_TO_MAKE_AGAIN:
                    unread.append(name)
                continue
            is_folder = entry.is_dir(follow_symlinks=False)
            ignored = is_ignored or is_ignored_by(f"{name}/" if is_folder else name, rules)
            if ignored and name not in (self._tracked_folders if is_folder else self._tracked):
                unread.append(name)
            elif is_folder:
                yield from self._names(f"{name}/", rules, unread, is_ignored=ignored)
            else:
                yield name
            if entry.is_symlink() and self._leads_to_other_files(entry.path):
                if ignored or is_ignored_by(f"{name}/", rules):
                    unread += _names_below(entry.path, name)
                elif entry.is_dir():
                    yield from self._names(f"{name}/", [], unread, is_ignored=False)

    def _leads_to_other_files(self, link: str) -> bool:
        """Tell whether a link leads to a copy outside the folder, and not round in a circle."""
        end = Path(os.path.realpath(link))
        if not self._scratch or not end.is_relative_to(self._scratch):
            return False
        if end.is_relative_to(self._folder) or self._folder.is_relative_to(end):
            return False
        above = [each for each in Path(link).parents if each.is_relative_to(self._folder)]
        return all(each.resolve() != end for each in above)


def _holds_data(path: str) -> bool:
    """Tell a file of JSON lines from a cassette, its journal and its spares."""
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(256)
        return bool(start) and not starts_like_a_cassette(start)
    return path.endswith(".jsonl")


def _names_below(link: str, name: str) -> Iterator[str]:
    for parent, folders, files in os.walk(link):
        folders[:] = [each for each in folders if not is_cache(each)]
        for each in files:
            if not is_cache(each):
                yield f"{name}{parent.removeprefix(link)}/{each}"


def _content(path: Path, status: os.stat_result) -> FileContent | None:
    if stat.S_ISLNK(status.st_mode):
        return FileContent(f"a link to {os.readlink(path)}\n")
    if not stat.S_ISREG(status.st_mode):
        return None
    with path.open("rb") as file:
        return content_of(file, is_executable=bool(status.st_mode & stat.S_IXUSR))
