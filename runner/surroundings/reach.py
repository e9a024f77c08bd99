"""List all that a workspace reaches: its files, and what its links, installs and git lead to."""

import os
import stat
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...traffic.errors import LimitError, WiretapeError
from ...traffic.limits import MIB
from . import scratch
from .bulk import Bulk
from .disk import is_inside, start_of
from .editables import folders_named_in
from .project import CACHES
from .relocation import is_of_the_system
from .repositories import Repository, git_folder_of, is_git_folder

MOST_FILES = 200_000
MOST_BYTES = 2048 * MIB

OF_TOOLS = CACHES | {"site-packages", "dist-packages"}
"""The folders whose files are not the project's own."""
_STARTS_OF_A_PROGRAM = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_NOT_BORROWED = ("objects", "lfs", "hooks/post-receive", "hooks/post-update")
"""A git folder outside the workspace lends its objects. These hooks would deploy a push."""


@dataclass(frozen=True)
class _Root:
    path: str
    reached_by: str | None = None
    is_borrowed: bool = False
    """Whether it is a git folder whose objects can stay where they are."""


class Reach:
    def __init__(self, source: Path, without: Collection[Path] = ()) -> None:
        """Refuse a folder that cannot be copied, before anything is. `without` are real paths."""
        if not source.is_dir():
            problem = "is not a folder" if source.exists() else "does not exist"
            raise WiretapeError(f"the workspace {source} {problem}")
        self.roots: list[str] = []
        """The real paths of the workspace, and of all that it reaches outside itself."""
        self.entries: dict[str, os.stat_result] = {}
        self.bulks: list[Bulk] = []
        """The large folders of tools. Of what is in them, `entries` has only their `others`."""
        self.links: dict[str, str] = {}
        """Where each link ends."""
        self.editables: set[str] = set()
        """The folders outside the workspace that are installed in one of its environments."""
        self.git_files: list[Path] = []
        self.git_folders: dict[Path, bool] = {}
        """Whether each is borrowed."""
        self.repositories: list[Repository] = []
        self._source, self._count, self._size = source, 0, 0
        self._without = {str(path) for path in without}
        self._waiting = deque([_Root(str(source.resolve()))])
        while self._waiting:
            self._add_root(self._waiting.popleft())

    def changed_since(self, counts: Callable[[str], bool]) -> Iterator[str]:
        """List the originals that are no longer as they were, and what is new among them."""
        for bulk in self.bulks:
            if counts(bulk.path):
                yield from filter(counts, bulk.changed())
        tops = {bulk.path for bulk in self.bulks}
        for path, old in self.entries.items():
            if path in tops:
                continue
            found = [path]
            with suppress(OSError):
                new = os.lstat(path)
                if (new.st_mtime_ns, new.st_size) == (old.st_mtime_ns, old.st_size):
                    continue
                if stat.S_ISDIR(new.st_mode):
                    inside = (os.path.join(path, name) for name in os.listdir(path))
                    found = [each for each in inside if each not in self.entries]
            yield from (each for each in found if each not in self._without and counts(each))

    def _add_root(self, root: _Root) -> None:
        if root.path in self.entries or is_of_the_system(root.path):
            return
        if any(is_inside(root.path, bulk.path) for bulk in self.bulks):
            return
        if not any(is_inside(root.path, each) for each in self.roots):
            self.roots.append(root.path)
        waiting = [root.path]
        while waiting:
            path = waiting.pop()
            if path in self.entries or path in self._without:
                continue
            try:
                waiting += self._add(path, root)
            except (FileNotFoundError, NotADirectoryError):
                continue  # A link may lead nowhere, and another run's journal may have gone.
            except OSError as error:
                way = f" The workspace reaches it by {root.reached_by}." if root.reached_by else ""
                raise WiretapeError(f"cannot read {path}: {error.strerror}.{way}") from None

    def _add(self, path: str, root: _Root) -> list[str]:
        """Add one entry, and return those that are in it."""
        status = os.lstat(path)
        names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else []
        if scratch.MARK in names:  # It is another run's copy.
            return []
        self.entries[path] = status
        bulk = self._as_bulk(path, root) if names else None
        self._count += bulk.count if bulk else 1
        self._size += bulk.size if bulk else status.st_size
        if self._count > MOST_FILES or self._size > MOST_BYTES:
            raise self._too_large(root)
        if bulk:
            self.bulks.append(bulk)
            return bulk.others
        if stat.S_ISLNK(status.st_mode):
            self._add_link(path)
        elif path.endswith("/.git") and stat.S_ISREG(status.st_mode):
            self._add_git_file(Path(path))
        elif is_git_folder(names):
            self._add_git_folder(Path(path), names, root)
        elif stat.S_ISREG(status.st_mode):
            self._add_editables(path)
        return [os.path.join(path, name) for name in names]

    def _as_bulk(self, path: str, root: _Root) -> Bulk | None:
        name = os.path.basename(path)
        if name not in OF_TOOLS or name == ".git" or path == root.path:
            return None
        if any(is_inside(each, path) for each in (*self.roots, *self._without)):
            return None
        with suppress(OSError):  # The slow way says what is wrong.
            bulk = Bulk(path, MOST_FILES)
            return bulk if bulk.is_large else None
        return None

    def _add_link(self, link: str) -> None:
        named = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
        end = self.links[link] = named if is_of_the_system(named) else os.path.realpath(link)
        if is_inside(end, self.roots[0]) or not _needs_a_copy(end):
            return
        # An installed Node package needs those beside it.
        folder, modules, _ = end.partition("/node_modules/")
        root = folder + modules.rstrip("/")
        self._waiting.append(_Root(root, f"the link {link}"))

    def _add_editables(self, record: str) -> None:
        for folder in folders_named_in(record):
            if not is_inside(folder, self.roots[0]) and not is_of_the_system(folder):
                self.editables.add(folder)
                self._waiting.append(_Root(folder, f"the editable install in {record}"))

    def _add_git_file(self, pointer: Path) -> None:
        if folder := git_folder_of(pointer):
            self.git_files.append(pointer)
            self._waiting.append(_Root(str(folder), str(pointer), is_borrowed=True))
            self._add_repository(folder, pointer.parent, is_borrowed=False)

    def _add_git_folder(self, folder: Path, names: list[str], root: _Root) -> None:
        # A lock belongs to a git that is at work on the original, such as the one that runs a hook.
        left_out = [name for name in names if name.endswith(".lock")]
        # The entry of a worktree is added by its `.git` file. Any other would lead out.
        left_out.append("worktrees")
        if root.is_borrowed:
            left_out += _NOT_BORROWED
        self._without.update(f"{folder}/{name}" for name in left_out)
        if "objects" in names:
            self.git_folders[folder] = root.is_borrowed
        top = folder.parent if folder.name == ".git" else folder
        self._add_repository(folder, top, is_borrowed=root.is_borrowed)

    def _add_repository(self, folder: Path, top: Path, *, is_borrowed: bool) -> None:
        self.repositories.append(repository := Repository(folder, top))
        way = f"the git settings in {folder}"
        for other in repository.other_git_folders():
            self._waiting.append(_Root(str(other), way, is_borrowed=True))
        if not is_borrowed:
            self._waiting += [_Root(str(path), way) for path in repository.named_files()]

    def _too_large(self, root: _Root) -> LimitError:
        cause = f", with {root.path}, which it reaches by {root.reached_by}"
        return LimitError(
            f"the workspace {self._source} is too large to copy{cause if root.reached_by else ''}: "
            f"the limit is {MOST_FILES:,} files and {MOST_BYTES // MIB:,} MiB. "
            "Name a smaller folder, or use --reset COMMAND."
        )


def _needs_a_copy(path: str) -> bool:
    """Leave a socket or a device where it is, and a compiled program, which needs its libraries."""
    if os.path.isdir(path) or not os.path.exists(path):
        return True
    is_a_program = start_of(path, 4) in _STARTS_OF_A_PROGRAM and os.access(path, os.X_OK)
    return os.path.isfile(path) and not is_a_program
