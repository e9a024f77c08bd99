"""The text of the project's files, and of the agent's variables, when the run began.

An ID that stands there is a constant, however random it looks. The files are read before the agent
starts, because the agent may write an ID that it made up into one of them.
"""

import hashlib
import os
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import batched
from pathlib import Path

from ...traffic.cassette.model import starts_like_a_cassette
from ...traffic.limits import MIB
from ...traffic.wire import utf8
from . import git
from .disk import entries_in
from .dotenv_files import is_dotenv

MOST_FILES = 50_000
LARGEST_FILE = 8 * MIB
"""A larger file is taken for data, and is not searched."""
_READ_AT_ONCE_FILES, _READ_AT_ONCE_BYTES = 2000, 16 * MIB
"""Past these, a file is read only when it is needed, so that the agent starts soon."""

CACHES = frozenset(
    {
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".cache"),
        *(".git", ".hg", ".svn", ".venv", ".tox", ".nox", "node_modules", ".gradle", ".turbo"),
    }
)
"""Folders that hold no source of the project's own."""
MARKS_OF_A_CACHE = frozenset({"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"})
_SQLITE = b"SQLite format"
_NO_FILES = ("/proc", "/sys", "/dev")
_NO_SOURCE = re.compile(r"(?:\.(?:log|out|[ct]sv|jsonl|ndjson|db|sqlite3?|xml|html|svg)|lock\S*)\Z")
REPORT = b'"tolerated":'
# It begins with the digit and only then looks behind, which is several times faster.
_PORT_NUMBER = re.compile(rb"[0-9](?<![\w.].)[\d_]{2,5}(?!\w|\.\d)")
_PORT_BY_NAME = re.compile(rb"(?i)port\W{1,6}(\d{2,5})\b")
_MOST_WORDS_KEPT = 300_000
_MOST_IN_A_SOURCE = 100
"""A file with more numbers or dates is data, and holds any of them by chance."""


class Project:
    def __init__(self, folders: Sequence[Path], command: Sequence[str] = ()) -> None:
        """Read `folders`, the repositories around them, and the files that `command` names."""
        self.doubt: str | None = None
        """Why a constant may have been missed."""
        self.dotenv_files: list[str] = []
        self._names: list[str] = []
        self._began = time.time()
        self._folders, self._command = folders, command
        self._read: dict[str, bytes] = {}
        self._unread: list[tuple[str, int]] = []
        self._bytes_read = 0
        self._visited: set[str] = set(_NO_FILES)
        for word in command[1:]:
            if os.path.isfile(word):
                self._add(word)
        for folder in folders:
            if not self._add_folder(folder):
                self.doubt = f"{folder} holds more than {MOST_FILES:,} files"
        for folder in folders:
            if root := git.repository_root(folder):
                self._add_folder(root)

    def is_constant(self, value: str) -> bool:
        """Tell whether a value of a kind that may differ stood in one of the files."""
        if re.fullmatch(r"\d{2,5}", value):
            return value.encode() in self._numbers
        if re.fullmatch(r"\d{4}-\d\d-\d\d", value):
            return value in self._days
        if re.fullmatch(r"[A-Z]\w+/[\w/+-]+", value):  # A time zone.
            return self.holds(value)
        plain = _plain(value)
        if plain in self._values:
            return True
        if not re.fullmatch("[0-9a-f]{32}", plain):
            return False
        return any(bytes.fromhex(plain) in database for database in self._databases)

    def holds(self, text: str) -> bool:
        """Tell whether this text stood in one of the files."""
        wanted = utf8.encode(text)
        return any(wanted in content for content in self._contents())

    def is_elsewhere(self, value: str) -> bool:
        """Tell whether an ID stood in a file that is not the project's text, or is one's hash."""
        plain = _plain(value)
        if plain.encode() in self._words_elsewhere:
            return True
        return bool(re.fullmatch("[0-9a-f]+", plain)) and f" {plain}" in self._hashes

    def files_with(self, text: str) -> dict[str, str]:
        """Return the files that hold this text and that the run has left alone, by name."""
        wanted = utf8.encode(text)
        found: dict[str, str] = {}
        for path, content in self._files():
            with suppress(OSError):
                if wanted in content and os.stat(path).st_mtime < self._began:
                    found[os.path.basename(path)] = utf8.decode(content)
        return found

    def text_read(self, path: str) -> bytes:
        """Return a file's text if it has been read already, and else nothing."""
        return self._read.get(path, b"")

    def texts_of(self, paths: Collection[str]) -> Iterator[bytes]:
        return (content for path, content in self._files() if path in paths)

    @cached_property
    def _words_elsewhere(self) -> bytes:
        from .elsewhere import words_elsewhere

        searched = {path for path, content in self._files() if content}
        named_in = [*self._sources(), os.fsencode(" ".join(["", *self._command]))]
        return words_elsewhere(self._folders, named_in, os.environ, searched, self._began)

    @cached_property
    def _hashes(self) -> str:
        """List the usual hashes of each file, with a space before each."""
        return "".join(
            " " + hashlib.new(name, content, usedforsecurity=False).hexdigest()
            for content in self._read.values()
            for name in ("md5", "sha1", "sha256")
        )

    @cached_property
    def _numbers(self) -> set[bytes]:
        """Collect the numbers that may be ports."""
        found: set[bytes] = set()
        for content in self._sources():
            numbers = set(_PORT_NUMBER.findall(content))
            if len(numbers) > _MOST_IN_A_SOURCE:
                numbers = set(_PORT_BY_NAME.findall(content))
            found.update(number.replace(b"_", b"") for number in numbers)
        return found

    @cached_property
    def _days(self) -> set[str]:
        from ...replay.reasons.timestamps import days_in

        texts = (utf8.decode(content) for content in self._sources())
        return {day for text in texts for day in days_in(text, _MOST_IN_A_SOURCE)}

    @cached_property
    def _values(self) -> set[str]:
        from ...replay.reasons.id_formats import values_in

        found = values_in("\n".join(self._names))
        for words in batched(self._distinct_words(), 10_000):
            found |= values_in(utf8.decode(b"\n".join(words)))
        return set(map(_plain, found))

    def _distinct_words(self) -> Iterator[bytes]:
        """Yield what stands between spaces. Most of it is in many files, and is yielded once."""
        seen: set[bytes] = set()
        for content in self._contents():
            new = set(content.split()) - seen
            yield from new
            if len(seen) < _MOST_WORDS_KEPT:
                seen |= new

    @cached_property
    def _databases(self) -> list[bytes]:
        """Return the SQLite files, which may hold a UUID as its 16 bytes."""
        return [content for content in self._contents() if content.startswith(_SQLITE)]

    def _contents(self) -> Iterator[bytes]:
        return (content for _, content in self._files())

    def _sources(self) -> Iterator[bytes]:
        """Yield the files that a person may have written, as against logs, data and reports."""
        for path, content in self._files():
            if not _NO_SOURCE.search(os.path.basename(path)) and REPORT not in content:
                yield content

    def _files(self) -> Iterator[tuple[str, bytes]]:
        yield from self._read.items()
        for path, size in self._unread:
            yield path, _text_of(path, size)

    def _add_folder(self, top: Path) -> bool:
        """Add its files. Return False if there were too many."""
        # Outside a repository this may be a home folder, whose hidden folders belong to programs.
        skips_hidden = git.repository_root(top) is None
        waiting = [str(top)]
        while waiting:
            folder = waiting.pop()
            if folder in self._visited:
                continue
            self._visited.add(folder)
            entries = entries_in(folder)
            if folder != str(top) and any(entry.name in MARKS_OF_A_CACHE for entry in entries):
                continue
            for entry in entries:
                if len(self._names) >= MOST_FILES:
                    return False
                if not entry.is_dir(follow_symlinks=False):
                    self._add(entry.path)
                elif entry.name not in CACHES and not (skips_hidden and entry.name[0] == "."):
                    waiting.append(entry.path)
        return True

    def _add(self, path: str) -> None:
        self._names.append(os.path.basename(path))
        if is_dotenv(path):
            self.dotenv_files.append(path)
        try:
            size = os.stat(path).st_size
        except OSError:
            return
        if not 0 < size <= LARGEST_FILE:  # Pipes and devices have no size.
            return
        if len(self._read) < _READ_AT_ONCE_FILES and self._bytes_read < _READ_AT_ONCE_BYTES:
            self._read[path] = _text_of(path, size)
            self._bytes_read += len(self._read[path])
        else:
            self._unread.append((path, size))


class Variables:
    """An ID in the environment was given to the run, like one on its command line."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        values = [value for value in environment.values() if not _is_a_local_path(value)]
        self._text = _plain("\n".join(values))

    def hold(self, value: str) -> bool:
        """Tell it of an ID only. A shell may well make up a port, a folder or a date."""
        is_an_id = re.fullmatch(r"(?!\d{4}-\d\d-\d\d\Z)[\w.~+-]{8,}", value)
        return bool(is_an_id) and _plain(value) in self._text


def _is_a_local_path(value: str) -> bool:
    """Tell a place on this machine, whose name the system or a CI service may have made up."""
    folder = os.path.dirname(value.partition(":")[0])
    return value.startswith("/") and folder != "/" and os.path.isdir(folder)


def _text_of(path: str, size: int) -> bytes:
    """Read as much as the file held at first. A binary file or a cassette counts as empty."""
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(min(size, 4096))
        holds_text = b"\0" not in start or start.startswith(_SQLITE)
        if holds_text and not starts_like_a_cassette(start):
            return start + file.read(size - len(start))
    return b""


def _plain(value: str) -> str:
    """Spell an ID one way, as a program may add its dashes or change its case."""
    return value.replace("-", "").lower()
