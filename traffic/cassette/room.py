"""Hold room on the disk for a cassette, so that a call is paid for only if it can be saved."""

import errno
import os
import tempfile
from pathlib import Path

from ..errors import CassetteError

_CANNOT_ALLOCATE = (errno.EOPNOTSUPP, errno.EINVAL)


def check_writable(folder: Path) -> None:
    """Make the folder. Raise `CassetteError` if it takes no file, unless its disk is just full."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):  # That may pass, and calls must flow.
            reason = "it is a file" if folder.is_file() else error.strerror
            raise CassetteError(f"cannot record into the folder {folder}: {reason}") from None


class Room:
    """The room is a file with no name, which nothing sees and no crash leaves behind."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def hold(self, size: int, *, beside: int) -> None:
        """Hold `size` bytes. Raise `OSError` unless `beside` more are free."""
        self._allocate(size + beside)
        self._file.truncate(size)

    def release(self) -> None:
        self._file.close()

    def _allocate(self, size: int) -> None:
        if hasattr(os, "posix_fallocate"):
            try:
                os.posix_fallocate(self._file.fileno(), 0, size)
            except OSError as error:
                if error.errno not in _CANNOT_ALLOCATE:
                    raise
            else:
                return
        disk = os.statvfs(self._folder)  # Where nothing can be held, it can still be counted.
        if disk.f_bavail * disk.f_frsize < size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
