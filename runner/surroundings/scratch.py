"""Temporary folders. One that a killed run left behind is removed by the next run.

Its owner holds a lock on it, which the system gives up when the owner dies.
"""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "wiretape-"
MARK = ".wiretape-scratch"
"""The file that tells such a folder from one of the user's with a like name."""


@contextmanager
def temporary_folder() -> Generator[Path]:
    _remove_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with opened(folder) as descriptor:
        try:
            with suppress(OSError):  # With no lock it gets no mark, and so is left to its owner.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                (folder / MARK).touch()
            yield folder
        finally:
            _remove(folder)


def remove_folder(path: str) -> None:
    """Remove it though it is read-only. Raise `OSError` if some of it is left."""
    os.chmod(path, stat.S_IRWXU)
    _remove(Path(path))
    with suppress(FileNotFoundError):
        os.rmdir(path)


def _remove_abandoned() -> None:
    for mark in list(Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{MARK}")):
        with suppress(OSError), opened(mark.parent) as descriptor:
            if os.fstat(descriptor).st_uid == os.geteuid():
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(mark.parent)


@contextmanager
def opened(folder: Path | str) -> Generator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _remove(folder: Path) -> None:
    """Remove the mark last, so that a removal which is cut short is taken up again."""
    for parent, folders, _ in folder.walk():
        for name in folders:
            with suppress(OSError):  # Nothing in a read-only folder can be removed.
                (parent / name).chmod(stat.S_IRWXU)
    with suppress(OSError):
        for path in list(folder.iterdir()):
            shutil.rmtree(path, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
