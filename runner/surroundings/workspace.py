"""A fresh copy of a folder, and of all that it reaches, for one run. The originals never change."""

import os
import re
import shutil
import stat
from collections.abc import Collection, Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ...traffic.errors import WiretapeError
from ...traffic.limits import MIB
from . import git
from .disk import is_inside
from .dotenv_files import is_dotenv
from .moved_paths import MovedPaths, filter_for_git, paths_to_move
from .path_filter import exchanged
from .project import LARGEST_FILE
from .reach import OF_TOOLS, Reach
from .relocation import Relocation
from .repositories import lend_objects, point_at_copy
from .scratch import temporary_folder
from .shelf import KeptCopy

_WRITTEN_BY_TOOLS = re.compile(
    r"""
      /pyvenv\.cfg$
    | /(site|dist)-packages/([^/]+\.(pth|egg-link)|_[^/]+\.py|[^/]+/direct_url\.json)$
    | /node_modules/(\.bin/[^/]+|\.modules\.yaml)$
    | /__pypackages__/[^/]+/(bin/[^/]+|lib/[^/]+\.pth)$
    """,
    re.VERBOSE,
)
"""Files in which installers keep absolute paths."""
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_PYTESTS_BYTECODE = re.compile(r"/__pycache__/[^/]+-pytest-[^/]+\.pyc$")
"""It holds the path of its source, which a traceback would show and read."""


@dataclass(frozen=True)
class Copy:
    folder: Path
    scratch: Path
    """The temporary folder that holds it."""
    relocation: Relocation
    reach: Reach
    moved: MovedPaths
    """The project's own files in which paths were moved, by their place in the copy."""


def check_workspace(source: Path) -> None:
    """Refuse a folder that cannot be copied."""
    Reach(source)


@contextmanager
def copy_of(source: Path, without: Collection[Path] = ()) -> Generator[Copy]:
    """Give a copy under the same name, and remove it afterwards. `without` are real paths."""
    reach = Reach(source, without)
    source = source.resolve()
    with temporary_folder() as scratch, ExitStack() as afterwards:
        relocation = Relocation(reach.roots, scratch)
        try:
            for bulk in reach.bulks:
                os.makedirs(place := relocation.place(bulk.path), exist_ok=True)
                afterwards.callback(KeptCopy(bulk, place, scratch).put_back)
            moved = _copy(reach, relocation)
            filter_for_git(moved, scratch)
        except OSError as error:
            reason = f"{error.filename or source}: {error.strerror or error}"
            raise WiretapeError(f"cannot copy the workspace: {reason}") from None
        copy = Path(relocation.place(str(source)))
        _hide_from_git(copy, [p.relative_to(source) for p in without if source in p.parents])
        yield Copy(copy, scratch, relocation, reach, moved)


def _copy(reach: Reach, relocation: Relocation) -> MovedPaths:
    folders = sorted(path for path, status in reach.entries.items() if stat.S_ISDIR(status.st_mode))
    around = [os.path.dirname(root) for root in reach.roots]
    for folder in (*filter(os.path.isdir, around), *folders):
        os.makedirs(relocation.place(folder), exist_ok=True)
    moved = _copy_files(reach, relocation)
    _copy_links(reach, relocation)
    for pointer in reach.git_files:
        point_at_copy(pointer, relocation)
    for folder, is_borrowed in reach.git_folders.items():
        lend_objects(folder, relocation, is_borrowed=is_borrowed)
    for repository in reach.repositories:
        repository.lead_to_copies(relocation)
    for bulk in reach.bulks:
        bulk.finish(relocation.place(bulk.path))
    for folder in reversed(folders):
        with suppress(FileNotFoundError):
            shutil.copystat(folder, relocation.place(folder))
    return moved


def _copy_files(reach: Reach, relocation: Relocation) -> MovedPaths:
    moved: MovedPaths = {}
    first_names: dict[tuple[int, int], str] = {}
    for path, status in reach.entries.items():
        # A socket or a pipe is no file to copy.
        if not stat.S_ISREG(status.st_mode) or _PYTESTS_BYTECODE.search(path):
            continue
        target, file = relocation.place(path), (status.st_dev, status.st_ino)
        with suppress(FileNotFoundError):
            if status.st_size < MIB and _may_hold_paths(path, reach):
                _copy_with_paths_moved(path, target, relocation)
            elif file in first_names:  # Two names of one file stay that, within the copy.
                os.link(first_names[file], target)
            else:
                shutil.copy2(path, target)
                if status.st_nlink > 1:
                    first_names[file] = target
            if status.st_size <= LARGEST_FILE and _is_the_projects_own(path, reach):
                if paths := paths_to_move(path, relocation):
                    _rewrite(Path(target), exchanged(os.fsdecode(Path(path).read_bytes()), paths))
                    moved[target] = paths
    return moved


def _is_the_projects_own(path: str, reach: Reach) -> bool:
    """Tell source, settings and data from what git and installers keep."""
    root = next(each for each in reach.roots if is_inside(path, each))
    if Path(root) in reach.git_folders or _may_hold_paths(path, reach):
        return False
    return OF_TOOLS.isdisjoint(path.removeprefix(os.path.dirname(root)).split("/")[2:])


def _rewrite(file: Path, text: str) -> None:
    """Keep its mode, which may be read-only, and its other names."""
    mode = file.stat().st_mode
    file.chmod(mode | stat.S_IWUSR)
    file.write_bytes(os.fsencode(text))
    file.chmod(mode)


def _may_hold_paths(path: str, reach: Reach) -> bool:
    """Tell whether it belongs to this machine's set-up, and not to the project's source."""
    folder, _, name = path.rpartition("/")
    above, _, folder_name = folder.rpartition("/")
    if folder_name == "bin":
        return any(f"{above}/{mark}" in reach.entries for mark in _MARKS_OF_AN_ENVIRONMENT)
    if folder_name == "hooks":
        return Path(above) in reach.git_folders
    if name in ("config", "config.worktree"):
        return f"{folder}/HEAD" in reach.entries
    return is_dotenv(name) or bool(_WRITTEN_BY_TOOLS.search(path))


def _copy_with_paths_moved(path: str, target: str, relocation: Relocation) -> None:
    old = Path(path).read_bytes()
    new = old if b"\0" in old else os.fsencode(relocation.text(os.fsdecode(old)))
    Path(target).write_bytes(new)
    if new == old:
        shutil.copystat(path, target)
    else:  # Its new time tells Python that the bytecode beside it is out of date.
        shutil.copymode(path, target)


def _copy_links(reach: Reach, relocation: Relocation) -> None:
    """Keep each link as it is written, if it then ends at the copy of what it ended at."""
    for link in reach.links:
        written = os.readlink(link)
        named = os.path.normpath(os.path.join(os.path.dirname(link), written))
        if os.path.isabs(written) or not relocation.holds(named):
            written = relocation.path(named)
        os.symlink(written, relocation.place(link))
    for link, end in reach.links.items():
        copy = relocation.place(link)
        wanted = relocation.place(end) if relocation.holds(end) else end
        if os.path.realpath(copy) != os.path.realpath(wanted):
            os.unlink(copy)
            os.symlink(wanted, copy)


def _hide_from_git(copy: Path, left_out: list[Path]) -> None:
    """Keep `git status` from calling the cassette deleted, once it has been committed."""
    if (copy / ".git").exists():
        for path in left_out:
            git.ask(copy, "update-index", "--skip-worktree", "--", str(path))
