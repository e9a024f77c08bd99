"""Look at files and folders that may be missing, unreadable, or gone by now."""

import os
from contextlib import suppress
from pathlib import Path


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def entries_in(folder: Path | str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def start_of(path: Path | str, size: int) -> bytes:
    """Read a regular file. To read a pipe would take its content from the agent."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(size)
    return b""
