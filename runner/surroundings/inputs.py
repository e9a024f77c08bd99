"""What a run is given beside the project's own files: ignored files, `.env` files and variables.

Another machine may well lack them. But a value that comes from one is not the machine's.
"""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from ...replay.reasons.id_formats import PORT
from ...replay.reasons.machine.given import traceable_values
from ...traffic.cassette.file_list import IGNORED
from ...traffic.limits import MIB
from ...traffic.redaction import names
from ...traffic.wire import utf8
from .digests import blob_id, digest_of, is_secret_file, names_a_secret
from .disk import entries_in
from .ignoring import is_cache
from .project import MARKS_OF_A_CACHE
from .scratch import MARK

_LEFT_BY_A_RUN = re.compile(
    r"(?i)cache|coverage|htmlcov|lock|\.(?:log|out|pid|egg-info|jsonl\..*)\Z|\A(?:logs?|te?mp)\Z"
    r"|\A\.(?:[a-z]+-versions?|nvmrc)\Z"
)
_CHANGES_BY_ITSELF = re.compile(r"(?i)report|result|state|\A\.[^/]*/")
"""These are searched for values, but have no digest."""
_MOST_ENTRIES = 5000
"""Of one ignored folder."""
_MOST_READ_FILES, _MOST_READ_BYTES = 2000, 16 * MIB
_LARGEST_SETTINGS = 64 * 1024
_SETTING = re.compile(r"(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=(.*)")


class IgnoredFiles:
    """Past the limits, and past its first MiB, a file counts by its size alone."""

    def __init__(self, read: Callable[[os.DirEntry[str]], bytes | None]) -> None:
        """`read` gives `None` for a file of wiretape's own."""
        self._read = read
        self._entries: dict[str, dict[str, tuple[int, bytes]]] = {}
        """For each ignored file or folder, the size and the content of each of its files."""
        self._files_read = self._bytes_read = 0

    def add(self, name: str, top: os.DirEntry[str]) -> None:
        files: dict[str, tuple[int, bytes]] = {}
        for entry in _files_in(top):
            with suppress(OSError):
                status = entry.stat()
                if stat.S_ISREG(status.st_mode) and not is_secret_file(entry.path, status.st_size):
                    if (content := self._content(entry)) is not None:
                        files[entry.path.removeprefix(top.path)] = status.st_size, content
        if files:
            self._entries[name] = files

    @cached_property
    def digests(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for name, files in self._entries.items():
            if not _CHANGES_BY_ITSELF.search(name):
                parts = (_describe(path, *file) for path, file in files.items())
                found[name] = IGNORED + digest_of(*parts)
        return found

    @property
    def settings(self) -> list[bytes]:
        """The text of each small file that is ignored by itself, as `local.ini` may be."""
        alone = (files[""] for files in self._entries.values() if "" in files)
        return [content for size, content in alone if size <= _LARGEST_SETTINGS]

    def values(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for name, files in self._entries.items():
            texts = [utf8.decode(text) for _, text in files.values() if b"\0" not in text[:4096]]
            found[name] = traceable_values("\n".join([*files, *texts]), with_numbers=False)
        return found

    def _content(self, entry: os.DirEntry[str]) -> bytes | None:
        if self._files_read >= _MOST_READ_FILES or self._bytes_read >= _MOST_READ_BYTES:
            return b""
        content = self._read(entry)
        self._files_read += 1
        self._bytes_read += len(content or b"")
        return content


def variables_of(environment: Mapping[str, str], dotenv: Mapping[str, str]) -> dict[str, set[str]]:
    """Give the values in each variable that is no secret, as `$NAME` or as `.env$NAME`."""
    settings = [("", name, text) for name, text in environment.items()]
    for file, content in dotenv.items():
        settings += [(file, name, text) for name, text in _SETTING.findall(content)]
    found: dict[str, set[str]] = {}
    for file, name, text in settings:
        is_secret = "@" in text or names_a_secret(name) or names.variable(name)
        if is_secret or text.startswith("/") or _is_the_machines(name, environment):
            continue
        # A server on this machine gets another port in each run, which is no other input.
        if values := traceable_values(PORT.sub("", text), with_numbers=True):
            found[f"{file}${name}"] = values
    return found


def _is_the_machines(name: str, environment: Mapping[str, str]) -> bool:
    """An image names what it has installed, as in `PYTHON_VERSION`."""
    if name.endswith("_VERSION"):
        program = name.partition("_")[0].lower().removesuffix("lang")
        return bool(shutil.which(program, path=environment.get("PATH")))
    return name.startswith(("LC_", "WIRETAPE_")) or name in ("LANG", "LS_COLORS", "SHLVL", "TZ")


def _describe(path: str, size: int, content: bytes) -> str:
    is_whole = bool(content) and size <= MIB
    return f"{path} {'' if is_whole else size} {blob_id(content)}".lstrip()


def _files_in(top: os.DirEntry[str]) -> Iterator[os.DirEntry[str]]:
    """Yield them by name, so that every disk gives the same ones."""
    waiting = [top]
    for _ in range(_MOST_ENTRIES):
        if not waiting:
            return
        entry = waiting.pop()
        if is_cache(entry.name) or _LEFT_BY_A_RUN.search(entry.name):
            continue
        if not entry.is_dir(follow_symlinks=False):
            yield entry
            continue
        inside = sorted(entries_in(entry.path), key=lambda each: each.name, reverse=True)
        if not any(each.name in (*MARKS_OF_A_CACHE, MARK) for each in inside):
            waiting += inside
