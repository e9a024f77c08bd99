"""Write a cassette so that no failure loses an older one.

While a recording runs, its lines are appended to a journal beside the cassette, which is also the
lock against a second recorder. The finished file replaces the cassette in one rename.
`replacing.py` decides when an older cassette is kept or backed up.
"""

import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import NoReturn, Self

from ..errors import CassetteError
from ..text import plural, printable
from .delta import BodyEncoder
from .lines import cassette_lines, event_line, exchange_line, header_line
from .model import Cassette, Event, Exchange, Header, journal_path
from .replacing import read_older, reason_to_back_up, reason_to_keep
from .room import Room
from .spares import free_path
from .versions import MISSING, Version, version_of

_CHANGED = "the cassette has changed since this command read it"
_ROOM_FOR_A_REPLY = 16 * 1024


class OlderCassetteKept(CassetteError):
    """The new recording was saved beside the older cassette, and not in its place."""


def _print_warning(message: str) -> None:
    print(f"wiretape: {printable(message)}", file=sys.stderr)


class CassetteWriter:
    def __init__(
        self,
        path: Path,
        *,
        overwrite: bool,
        warn: Callable[[str], None] = _print_warning,
        version: Version | None = None,
    ) -> None:
        """`version` is the only one that may be replaced. By default it is the one of now."""
        self.path = path
        self._warn = warn
        self._encoder = BodyEncoder()
        self._started = False
        self._early_events = b""
        self._room: Room | None = None
        with self._as_cassette_error():
            if path.exists() and not path.is_file():
                raise CassetteError(f"cannot write cassette {path}: it is not a file")
            self._target = path.resolve() if path.is_symlink() else path
            self.journal = journal_path(self._target)
            self._draft = self._target.with_name(f".{self._target.name}.draft")
            self._target.parent.mkdir(parents=True, exist_ok=True)
            self._lock()
        try:
            if path.exists() and not overwrite:
                cure = "Pass --overwrite to replace it."
                raise CassetteError(f"cassette {path} already exists. {cure}")
            self.take_as_read()
            if version not in (None, self._version):
                raise self._changed_error()
            with self._as_cassette_error():
                self._set_aside_earlier_journal()
        except CassetteError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

    def take_as_read(self) -> None:
        """Let the cassette be replaced as it is now, as after the user's own reset command."""
        self._version = version_of(self._target)

    def older(self) -> Cassette:
        """Return what would be replaced. It is empty if that is missing or damaged."""
        return read_older(self._target) or Cassette(Header(), ())

    def make_room(self, request_size: int = 0) -> None:
        """Raise `CassetteError` unless one more call, and then the cassette, fit on the disk."""
        if self._file.closed:
            return  # The run is over, and nothing more is written.
        with self._as_cassette_error():
            self._file.flush()  # It fails again, if a line is still waiting for room.
            written = os.fstat(self._file.fileno()).st_size
            older = self._target.stat().st_size if self._target.exists() else 0
            expected = max(written + request_size, older) + _ROOM_FOR_A_REPLY
            self._room = self._room or Room(self._target.parent)
            self._room.hold(expected, beside=expected - written)

    def append(self, header: Header, item: Exchange | Event) -> None:
        """Add a finished exchange or an event to the journal."""
        if isinstance(item, Event):
            line = event_line(item)
            if not self._started:
                self._early_events += line + b"\n"  # A run with no exchange leaves no journal.
                return
        else:
            line = exchange_line(item, self._encoder)
        with self._as_cassette_error():
            if not self._started:
                self._copy_mode(self._file.fileno(), also=stat.S_IRUSR | stat.S_IWUSR)
                self._file.write(header_line(header, partial=True) + b"\n" + self._early_events)
                self._started = True
            self._file.writelines((line, b"\n"))
            self._file.flush()

    def start_again(self, header: Header, items: Sequence[Exchange | Event]) -> None:
        """Replace the journal with one of these items, in one rename that keeps it locked."""
        was_started, self._started = self._started, False
        self._encoder, self._early_events = BodyEncoder(), b""
        with self._as_cassette_error(), ExitStack() as undo:
            if was_started:
                undo.enter_context(self._file)
                undo.callback(self._draft.unlink, missing_ok=True)
                self._draft.unlink(missing_ok=True)
                self._file = self._draft.open("ab")
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for item in items:
                self.append(header, item)
            if was_started:
                self._draft.replace(self.journal)

    def finish(
        self, cassette: Cassette, *, interrupted: bool = False, failure: str | None = None
    ) -> None:
        """Save the cassette. Raise `OlderCassetteKept` if it had to go beside an older one.

        `failure` names a call that failed only in the new one. The older one is then backed up.
        """
        with self._drafted(cassette):
            # An import or a cleaned copy has no journal. It can be made again, so it just replaces.
            if not self._started:
                if version_of(self._target) != self._version:
                    raise self._changed_error()
            elif (version := version_of(self._target)) != MISSING:
                if version != self._version:
                    self._keep_beside(cassette, _CHANGED)
                if reason := reason_to_keep(self._target, cassette, interrupted=interrupted):
                    self._keep_beside(cassette, reason)
                if reason := reason_to_back_up(self._target, cassette) or failure:
                    self._back_up(reason)
            self._draft.replace(self._target)
        self.abandon()

    def save_beside(self, cassette: Cassette, reason: str) -> NoReturn:
        """Save it under another name, and raise `OlderCassetteKept`."""
        with self._drafted(cassette):
            self._keep_beside(cassette, reason)

    def _keep_beside(self, cassette: Cassette, reason: str) -> NoReturn:
        beside = free_path(self._target, "new")
        self._draft.replace(beside)
        self.abandon()
        result = f"the older {self.path} is left as it was"
        if not self._target.exists():
            result = f"{self.path} was not written"
        count = plural(len(cassette.exchanges), "exchange")
        raise OlderCassetteKept(
            f"{reason}, so {result}. "
            f"The new recording ({count}) is in {beside}; rename it to use it."
        )

    def abandon(self) -> None:
        """Throw away what this recording has written to its journal."""
        if self._started:
            with self._as_cassette_error():
                self.journal.unlink(missing_ok=True)

    def close(self) -> None:
        """Release the lock. A journal that holds exchanges stays, unless `finish` replaced it."""
        self._release_room()
        if self._file.closed:
            return
        with suppress(OSError):
            if self._holds_journal() and self.journal.stat().st_size == 0:
                self.journal.unlink()
        with suppress(OSError):  # A write that failed was reported then.
            self._file.close()

    def _release_room(self) -> None:
        if self._room:
            self._room.release()
            self._room = None

    def _changed_error(self) -> CassetteError:
        return CassetteError(f"{_CHANGED}, so {self.path} is left as it is. Run the command again.")

    @contextmanager
    def _drafted(self, cassette: Cassette) -> Generator[None]:
        """Write the draft for the caller to rename, so that no cassette is ever half written."""
        self._release_room()
        with self._as_cassette_error(), ExitStack() as undo:
            undo.callback(self._draft.unlink, missing_ok=True)
            self._draft.unlink(missing_ok=True)  # One that a killed recorder left may be read-only.
            with self._draft.open("wb") as file:
                self._copy_mode(file.fileno())
                for line in cassette_lines(cassette):
                    file.writelines((line, b"\n"))
                file.flush()
                os.fsync(file.fileno())
            yield

    def _back_up(self, reason: str) -> None:
        backup = free_path(self._target, "bak")
        try:
            shutil.copy2(self._target, backup)
        except OSError:
            backup.unlink(missing_ok=True)
            raise
        self._warn(f"{reason}, so the older {self.path} is kept as {backup}")

    def _copy_mode(self, descriptor: int, also: int = 0) -> None:
        """Give a file the older cassette's mode, if there is one and the disk has modes."""
        with suppress(OSError):
            os.fchmod(descriptor, stat.S_IMODE(self._target.stat().st_mode) | also)

    def _set_aside_earlier_journal(self) -> None:
        if not self.journal.stat().st_size:
            return
        kept = free_path(self._target, "partial")
        with self._file:
            self.journal.rename(kept)
        self._lock()
        self._warn(f"{self.journal} held an unfinished recording, which is kept as {kept}")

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
        """Tell whether our open file is still the one at the journal's path."""
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), self.journal.stat())
        except FileNotFoundError:
            return False

    @contextmanager
    def _as_cassette_error(self) -> Generator[None]:
        try:
            yield
        except OSError as error:
            raise CassetteError(f"cannot write cassette {self.path}: {error.strerror}") from None
