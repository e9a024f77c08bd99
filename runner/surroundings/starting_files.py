"""The files that a run starts from, each with a digest. They are read before the agent starts."""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ...certs.authority import home
from ...traffic.cassette.file_list import CASSETTE, IN_A_SUM, NO_DIGEST, TOP, ListedFile
from ...traffic.cassette.model import starts_like_a_cassette
from ...traffic.limits import MIB
from ...traffic.wire import utf8
from . import git, scratch
from .digests import SMALL, SOURCE, blob_id, digest_of, is_secret_file
from .disk import entries_in, is_inside, start_of
from .dotenv_files import is_dotenv
from .ignoring import IgnoreFile, is_cache, is_ignored_by, is_our_output, with_rules_in
from .inputs import IgnoredFiles
from .project import MARKS_OF_A_CACHE, MOST_FILES, REPORT, Project

if TYPE_CHECKING:
    from .workspace import Copy

MOST_LISTED = 10_000
"""With more files, a cassette gets one digest for each folder."""
_MOST_BYTES = 64 * MIB
"""Of the files that git has no hash for."""
_MARKS_OF_NO_SOURCE = MARKS_OF_A_CACHE | {scratch.MARK}


class _Unknown(Exception):
    """There is too much to read."""


@dataclass(frozen=True)
class _Index:
    """What git knows of the files below a folder, by their whole paths."""

    blobs: dict[str, str] = field(default_factory=dict[str, str])
    """Of the files that are as the index has them."""
    ignored: set[str] | None = None
    """`None` where git tracks nothing."""


class StartingFiles:
    def __init__(
        self, folder: Path, project: Project, own_files: Collection[Path], copy: "Copy | None"
    ) -> None:
        self.folder, self.copy = folder, copy
        self._project = project
        self._without = {str(path) for path in (*own_files, home().resolve())}
        self._files: dict[str, tuple[str, str | bytes]] = {}
        """The kind of each, and its hash or, for a small one, its content."""
        self.folders = [TOP]
        self.left_out: list[str] = []
        """The caches, ignored files and files of secrets in those folders."""
        self.ignored = IgnoredFiles(self._read_ignored)
        self.dotenv: dict[str, str] = {}
        """The text of each `.env` file among them."""
        self.cassettes: list[str] = []
        """The other files of wiretape's in them."""
        self.times: dict[str, int] = {}
        """In a workspace, the time that each of all these was given."""
        self._unread: list[str] = []
        self._bytes_to_read = 0
        self.are_known = True
        self.read_at = time.time()
        try:
            self._add_folder("", entries_in(folder), _index_of(str(folder)), [])
            if self._bytes_to_read > _MOST_BYTES:
                raise _Unknown
            for name in self._unread:  # Only now is it clear that they are not too many.
                self._files[name] = (self._files[name][0], self._read(f"{folder}/{name}"))
        except (_Unknown, OSError, RecursionError):
            self.are_known = False

    @cached_property
    def digests(self) -> dict[str, str]:
        own = {
            name: digest_of(kind, blob if isinstance(blob, str) else blob_id(blob))
            for name, (kind, blob) in self._files.items()
        }
        return self.ignored.digests | (_with_sums(own) if len(own) > MOST_LISTED else own)

    @property
    def names(self) -> list[str]:
        return [*self._files, *self.folders, *self.left_out, *self.cassettes]

    def listed(self) -> list[ListedFile]:
        """Return nothing if they are unknown."""
        if not self.are_known:
            return []
        digests = self.digests | dict.fromkeys(self.cassettes if self.copy else (), CASSETTE)
        names = {*digests, *self.times, TOP}
        return [
            ListedFile(as_stored(name), digests.get(name, NO_DIGEST), self.times.get(name))
            for name in names
        ]

    def holds(self, path: str) -> bool:
        """Tell whether this real path is one of the files, or one of their folders."""
        name = os.path.relpath(path, self.folder)
        return name in self._files or f"{name}/" in self.folders

    def has_line(self, line: str) -> bool:
        return hash(utf8.encode(line)) in self._lines

    def as_in_the_original(self, path: str, content: bytes) -> bytes:
        """Undo the moving of paths into the copy, which has another place in each run."""
        for old, new in self.copy.moved.get(path, {}).items() if self.copy else ():
            content = content.replace(os.fsencode(new), os.fsencode(old))
        return content

    @cached_property
    def _lines(self) -> set[int]:
        texts = self._project.texts_of({f"{self.folder}/{name}" for name in self._files})
        texts = chain(texts, self.ignored.settings)
        return {hash(line.strip()) for text in texts for line in text.splitlines()}

    def _add_folder(
        self, prefix: str, entries: list[os.DirEntry[str]], index: _Index, rules: list[IgnoreFile]
    ) -> None:
        if index.ignored is None:
            rules = with_rules_in(self.folder / prefix, prefix, rules)
        for entry in entries:
            if max(len(self._files), len(self.folders)) > MOST_FILES:
                raise _Unknown
            is_folder = entry.is_dir(follow_symlinks=False)
            name = prefix + entry.name + "/" * is_folder
            is_ignored = entry.path in (index.ignored or ()) or is_ignored_by(name, rules)
            if entry.path in self._without:
                continue
            if is_dotenv(name) and entry.is_file():
                self.dotenv[name] = utf8.decode(start_of(entry.path, MIB))
            if is_ignored or is_cache(entry.name):
                self.left_out.append(name)
                self.ignored.add(name, entry)
            elif is_folder:
                self._enter(name, entry.path, index, rules)
            else:
                self._add_file(name, entry, index.blobs.get(entry.path))

    def _read_ignored(self, entry: os.DirEntry[str]) -> bytes | None:
        status = entry.stat()
        if entry.path in self._without or is_our_output(status) or _is_wiretapes(entry, status):
            return None
        content = self._project.text_read(entry.path)[:MIB] or start_of(entry.path, MIB)
        return self.as_in_the_original(entry.path, content)

    def _enter(self, name: str, path: str, index: _Index, rules: list[IgnoreFile]) -> None:
        entries = entries_in(path)
        names = {entry.name for entry in entries}
        if names & _MARKS_OF_NO_SOURCE:
            self.left_out.append(name)
            return
        self.folders.append(name)
        if ".git" in names:
            index, rules = _index_of(path), []
        self._add_folder(name, entries, index, rules)

    def _add_file(self, name: str, entry: os.DirEntry[str], blob: str | None) -> None:
        try:
            status = entry.stat(follow_symlinks=False)
            if is_secret_file(name, status.st_size):
                self.left_out.append(name)
            elif entry.is_symlink():
                self._files[name] = ("link", self._target_of(entry.path))
            elif is_our_output(status):
                return
            elif _is_wiretapes(entry, status):
                self.cassettes.append(name)
            elif stat.S_ISREG(status.st_mode):
                kind = "program" if status.st_mode & stat.S_IXUSR else "file"
                self._files[name] = (kind, blob or "")
                if not blob or status.st_size <= SMALL:
                    self._unread.append(name)
                    self._bytes_to_read += status.st_size
        except FileNotFoundError:
            return

    def _read(self, path: str) -> str | bytes:
        content = self._project.text_read(path) or Path(path).read_bytes()
        content = self.as_in_the_original(path, content)
        return content if len(content) <= SMALL else blob_id(content)

    def _target_of(self, link: str) -> str:
        """Spell a path into the project, or into a copy, so that it holds in any checkout."""
        target = os.readlink(link)
        if is_inside(target, str(self.copy.scratch if self.copy else self.folder)):
            return os.path.relpath(target, os.path.dirname(link))
        return target


def as_stored(name: str) -> str:
    """Spell a name that is not valid UTF-8 as a cassette can hold it."""
    return utf8.encode(name).decode()


def _with_sums(digests: dict[str, str]) -> dict[str, str]:
    """Give each folder but the top one a digest of its own files' names and digests."""
    found = dict(digests)
    by_folder = defaultdict[str, list[str]](list)
    for name in sorted(digests):
        if folder := os.path.dirname(name):
            by_folder[f"{folder}/"] += (as_stored(name), digests[name])
            found[name] = IN_A_SUM + digests[name]
    return found | {folder: digest_of(*parts) for folder, parts in by_folder.items()}


def _is_wiretapes(entry: os.DirEntry[str], status: os.stat_result) -> bool:
    """Tell a cassette, a journal or a report."""
    if SOURCE.search(entry.name):
        return False
    if ".jsonl" in entry.name:
        is_new_journal = not status.st_size and not entry.name.endswith(".jsonl")
        if is_new_journal or starts_like_a_cassette(start_of(entry.path, 256)):
            return True
    if entry.name.endswith(".json") and b'"verdict":' in start_of(entry.path, 256):
        return REPORT in start_of(entry.path, _MOST_BYTES)
    return False


def _index_of(folder: str) -> _Index:
    if git.repository_root(Path(folder)) is None:
        return _Index()
    listing = git.ask(Path(folder), "ls-files", "-z", "-v", "--stage", "--cached", "--modified")
    if not listing:
        return _Index()
    blobs: dict[str, str] = {}
    for line in listing.split("\0")[:-1]:
        about, _, name = line.partition("\t")
        # A file that differs is listed a second time, with another tag.
        blobs[os.path.join(folder, name)] = about.split()[2] if about[0] == "H" else ""
    others = ("--others", "--ignored", "--exclude-standard", "--directory")
    ignored = git.ask(Path(folder), "ls-files", "-z", *others).split("\0")
    return _Index(blobs, {os.path.join(folder, name.rstrip("/")) for name in ignored})
