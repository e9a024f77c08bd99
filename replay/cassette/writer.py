"""Writes a cassette so that no failure costs an older one.

While a recording runs, its lines are appended to a journal beside the cassette, which is also the
lock against a second recorder. The finished file replaces the cassette in one rename.
"""

import fcntl
import os
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from ..errors import CassetteError
from .delta import Encoder
from .lines import cassette_lines, event_line, exchange_line, header_line
from .model import Cassette, Event, Exchange, Header, journal_path


class CassetteWriter:
    def __init__(self, path: Path, *, overwrite: bool) -> None:
        self.path = path
        self._encoder = Encoder()
        self._started = False
        self._early_events = b""
        with self._reporting():
            if path.exists() and not path.is_file():
                raise CassetteError(f"cannot write cassette {path}: it is not a file")
            self._target = path.resolve() if path.is_symlink() else path
            self.journal = journal_path(self._target)
            self._target.parent.mkdir(parents=True, exist_ok=True)
            self._lock()
        if path.exists() and not overwrite:
            self.close()
            raise CassetteError(f"cassette {path} already exists. Pass --overwrite to replace it.")

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

    def append(self, header: Header, item: Exchange | Event) -> None:
        line = event_line(item) if isinstance(item, Event) else exchange_line(item, self._encoder)
        line += b"\n"
        if isinstance(item, Event) and not self._started:
            self._early_events += line  # A run with no exchange leaves no journal.
            return
        with self._reporting():
            if not self._started:
                # Until now it may have held what an earlier, killed recorder left.
                self._file.truncate(0)
                line = header_line(header, partial=True) + b"\n" + self._early_events + line
                self._started = True
            self._file.write(line)
            self._file.flush()

    def finish(self, cassette: Cassette) -> None:
        draft = self._target.with_name(f".{self._target.name}.draft")
        with self._reporting():
            try:
                with draft.open("wb") as file:
                    file.writelines(line + b"\n" for line in cassette_lines(cassette))
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self._target)
            finally:
                draft.unlink(missing_ok=True)
        self.abandon()

    def abandon(self) -> None:
        """Throw away what this recording has written to its journal."""
        if self._started:
            with self._reporting():
                self.journal.unlink(missing_ok=True)

    def close(self) -> None:
        """Release the lock. A journal that holds exchanges stays, unless `finish` replaced it."""
        if self._file.closed:
            return
        with suppress(OSError):
            if self._holds_journal() and self.journal.stat().st_size == 0:
                self.journal.unlink()
        with suppress(OSError):  # A write that failed was reported then.
            self._file.close()

    def _lock(self) -> None:
        while True:
            self._file = self.journal.open("ab")
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._file.close()
                raise CassetteError(f"another wiretape is recording {self.path}") from None
            if self._holds_journal():
                return
            self._file.close()  # Its last holder removed it between our open and our lock.

    def _holds_journal(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), self.journal.stat())
        except FileNotFoundError:
            return False

    @contextmanager
    def _reporting(self) -> Generator[None]:
        try:
            yield
        except OSError as error:
            raise CassetteError(f"cannot write cassette {self.path}: {error.strerror}") from None
