"""Large folders of installed packages, whose copy from an earlier run is mended and used again.

A file's change time moves with every write, rename, link or change of mode, and no program can set
it back. So one look at each file, here and in the copy, shows which folders to copy anew.
"""

import hashlib
import marshal
import os
import shutil
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter, itemgetter

from ...traffic.wire.late_regex import late_regex
from . import scratch
from .repositories import is_git_folder

FEWEST_FILES = 1000

_MAY_HOLD_PATHS = late_regex(
    r"\.env|\.git\Z|(?:pyvenv\.cfg|\.modules\.yaml|direct_url\.json|conda-meta|.*\.pth)\Z|.*-pytest-"
)
_HOLD_SCRIPTS = frozenset({"bin", ".bin", "site-packages", "dist-packages"})
_SECOND = 10**9
_STATE = attrgetter("st_size", "st_mtime_ns", "st_ino", "st_ctime_ns")

type _Files = dict[str, tuple[int, int, int, int]]
"""The `_STATE` of each, by its name."""

type Marks = dict[str, str]
"""For each folder, a hash of how its files stood in the original and in the copy."""


@dataclass(frozen=True, slots=True)
class _Folder:
    status: os.stat_result
    files: _Files
    folders: set[str]


class Bulk:
    def __init__(self, path: str, most: int) -> None:
        """List the original, but no more than about `most` of its files."""
        self.path = path
        self.count = self.size = 0
        self.others: list[str] = []
        """The links, repositories and files with paths in them, which each run copies afresh."""
        self._listed_at = time.time_ns()
        self._folders: dict[str, _Folder] = {}
        """By their way from the top, which starts with a slash. A folder precedes those in it."""
        waiting = [""]
        while waiting and self.count <= most:
            way = waiting.pop()
            if folder := self._list(way):
                waiting += [f"{way}/{name}" for name in folder.folders]

    @property
    def is_large(self) -> bool:
        return self.count >= FEWEST_FILES

    def copy_to(self, top: str, marks: Marks) -> Marks:
        """Make `top` a copy. It may hold an earlier one, which `marks` describes."""
        now: Marks = {}
        for way, folder in self._folders.items():
            copies = _cleared(top + way, folder)
            now[way] = _mark(folder.files, copies)
            if now[way] != marks.get(way):
                self._copy_files(way, top, copies)
                is_settled = all(self._is_settled(state[-1]) for state in folder.files.values())
                now[way] = _mark(folder.files, _cleared(top + way, folder)) if is_settled else ""
        return now

    def finish(self, top: str) -> None:
        """Give the copy's folders their modes and times, once nothing more is put in them."""
        for way, folder in self._folders.items():
            if not _is_alike(top + way, folder.status):
                os.chmod(top + way, stat.S_IMODE(folder.status.st_mode))
                os.utime(top + way, ns=(folder.status.st_atime_ns, folder.status.st_mtime_ns))

    def clear(self, top: str) -> None:
        """Take out of the copy what a run has added, so that it does not fill the disk."""
        for way, folder in self._folders.items():
            if not _is_alike(top + way, folder.status):
                _cleared(top + way, folder)

    def changed(self) -> Iterator[str]:
        """List the original's files that are no longer as they were."""
        with suppress(OSError):
            before, after = self._files(), Bulk(self.path, self.count + FEWEST_FILES)._files()
            yield from {path for path, _, _ in before ^ after}

    def _files(self) -> set[tuple[str, int, int]]:
        return {
            (f"{self.path}{way}/{name}", size, written)
            for way, folder in self._folders.items()
            for name, (size, written, _, _) in folder.files.items()
        }

    def _list(self, way: str) -> _Folder | None:
        path = self.path + way
        with scratch.opened(path) as descriptor:
            entries = list(os.scandir(descriptor))
            names = {entry.name for entry in entries}
            if is_git_folder(names) or scratch.MARK in names:
                above, _, name = way.rpartition("/")
                if way:
                    self._folders[above].folders.remove(name)
                    self.others.append(path)
                return None
            plain = names.difference(filter(_MAY_HOLD_PATHS.match, names))
            holds_scripts = path.rpartition("/")[2] in _HOLD_SCRIPTS
            files = _files_among(entries, () if holds_scripts else plain)
            folders = _folders_among(entries, plain.difference(files))
            folder = self._folders[way] = _Folder(os.fstat(descriptor), files, folders)
        self.others += [f"{path}/{name}" for name in names.difference(files, folders)]
        self.count += 1 + len(files)
        self.size += sum(map(itemgetter(0), files.values()))
        return folder

    def _copy_files(self, way: str, top: str, earlier: _Files) -> None:
        for name in earlier:
            os.unlink(f"{top}{way}/{name}")
        for name in self._folders[way].files:
            with suppress(FileNotFoundError):
                shutil.copy2(f"{self.path}{way}/{name}", f"{top}{way}/{name}")

    def _is_settled(self, changed_at: int) -> bool:
        """Tell whether the clock has ticked since a change, so that the next would show."""
        tick = _SECOND // 50 if changed_at % _SECOND else 2 * _SECOND
        return changed_at < self._listed_at - tick


def _cleared(path: str, original: _Folder) -> _Files:
    """Leave in a folder of the copy only what the original has, and list its files."""
    if not os.access(path, os.R_OK | os.W_OK | os.X_OK) and not os.path.islink(path):
        os.makedirs(path, exist_ok=True)
        os.chmod(path, stat.S_IRWXU)
    with scratch.opened(path) as descriptor:
        entries = list(os.scandir(descriptor))
        files = _files_among(entries, original.files)
        folders = _folders_among(entries, original.folders)
        for entry in entries if len(files) + len(folders) < len(entries) else ():
            if not entry.is_dir(follow_symlinks=False) and entry.name not in files:
                os.unlink(entry.name, dir_fd=descriptor)
            elif entry.name not in files and entry.name not in folders:
                scratch.remove_folder(f"{path}/{entry.name}")
    return files


def _files_among(entries: list[os.DirEntry[str]], names: Collection[str]) -> _Files:
    return {
        entry.name: _STATE(entry.stat())
        for entry in entries
        if entry.name in names and entry.is_file(follow_symlinks=False)
    }


def _folders_among(entries: list[os.DirEntry[str]], names: Collection[str]) -> set[str]:
    if not names:
        return set()
    return {e.name for e in entries if e.name in names and e.is_dir(follow_symlinks=False)}


def _mark(originals: _Files, copies: _Files) -> str:
    # Later versions of the format also tell which values are one object.
    return hashlib.blake2b(marshal.dumps((originals, copies), 2), digest_size=12).hexdigest()


def _is_alike(path: str, original: os.stat_result) -> bool:
    try:
        copy = os.lstat(path)
    except FileNotFoundError:
        return False
    return (copy.st_mode, copy.st_mtime_ns) == (original.st_mode, original.st_mtime_ns)
