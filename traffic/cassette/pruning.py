"""Delete a folder's oldest segments, whichever replica wrote them, until it keeps to its limit."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .model import journal_path
from .reader import read_header
from .rotation import Limit
from .segment import NAME, draft_path

_JOURNAL = journal_path(Path("segment")).suffix


class _File(NamedTuple):
    changed: float
    size: int
    path: Path


def prune(folder: Path, keep: Limit) -> None:
    """Raise `OSError` if a segment cannot be deleted. The newest one goes only by its age."""
    files = sorted(_named_like_segments(folder))
    size, too_old = sum(file.size for file in files), time.time() - keep.age
    for file in files:
        if file.changed >= too_old and (size <= keep.size or file is files[-1]):
            return
        header = read_header(file.path)
        if header is None or header.replica is None:
            size -= file.size  # It is no segment, or another replica has just deleted it.
        elif not _is_being_written(file.path):
            file.path.unlink(missing_ok=True)
            name = file.path.name.removesuffix(_JOURNAL)
            draft_path(folder / name).unlink(missing_ok=True)  # A killed replica may leave one.
            size -= file.size


def _named_like_segments(folder: Path) -> list[_File]:
    """List them by the recorder's own names, so that a renamed or copied segment stays."""
    found: list[_File] = []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if NAME.fullmatch(entry.name.removesuffix(_JOURNAL)):
                with suppress(FileNotFoundError):
                    if entry.is_file(follow_symlinks=False):
                        status = entry.stat()
                        found.append(_File(status.st_mtime, status.st_size, Path(entry.path)))
    return found


def _is_being_written(path: Path) -> bool:
    """Tell a living replica's journal by its lock. On a disk without locks, any may be one."""
    if path.suffix != _JOURNAL:
        return False
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return False
