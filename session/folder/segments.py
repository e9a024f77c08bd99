"""One replica's segments: the one being written, and those that may still need work.

The proxy's thread only appends a line. `tidy` does all that takes longer, in another thread.
"""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from ...traffic.cassette.model import Closing, Event, Exchange, Header
from ...traffic.cassette.pruning import prune
from ...traffic.cassette.rotation import Rotation
from ...traffic.cassette.segment import Segment, segment_name
from ...traffic.errors import CassetteError, reason_for
from ...traffic.limits import MIB
from ...traffic.redaction.late_secrets import LateSecrets
from .health import Health
from .written_words import WrittenWords

_QUICK_TO_MEND = MIB // 4
"""A journal up to this size is written anew for a late secret. A larger one is closed for it."""
_WATCHED_WORDS = 2 * MIB
_WATCHED_SEGMENTS = 32
"""How far back a late secret is looked for. The segment before the current one always counts."""
_MOST_UNFINISHED = 32
_PRUNE_SECONDS = 60
_RETRY_SECONDS = 2
_PROBE = bytes(64 * 1024)


@dataclass(eq=False)
class _Own:
    segment: Segment
    words: WrittenWords = field(default_factory=WrittenWords)
    late: dict[str, str] = field(default_factory=dict[str, str])
    """The secrets that are yet to be masked in it, with their stand-ins."""
    calls: int = 0
    is_finished: bool = False
    has_failed: bool = False


class Segments:
    def __init__(
        self,
        folder: Path,
        rotation: Rotation,
        health: Health,
        header: Callable[[], Header],
        closing: Callable[[], Closing],
    ) -> None:
        self.lock = threading.RLock()
        """Hold it for any method but `tidy` and `close`. It is held for the two callbacks."""
        self.closed = 0
        """How many segments take no more lines."""
        self._folder, self._rotation, self._health = folder, rotation, health
        self._header, self._closing = header, closing
        self._numbers = count(1)
        self._current: _Own | None = None
        self._earlier: list[_Own] = []
        self._prune_at = self._retry_at = 0.0

    def append(self, item: Exchange | Event, texts: Iterable[str]) -> None:
        """Write a redacted item. `texts` are those of its texts that are new to the segment."""
        try:
            current = self._written_with(item)
        except Exception as error:
            self._rotate()
            self._health.cannot_write(self._reason(error), calls=isinstance(item, Exchange))
            return
        self._health.recorded += isinstance(item, Exchange)
        current.calls += isinstance(item, Exchange)
        self._health.can_write()
        current.words.add(texts)
        if current.segment.size >= self._rotation.segment.size:
            self._rotate()

    def check_place(self) -> None:
        """Give up a journal that was moved or deleted, so that the next line starts another."""
        own = self._current
        if own is None or own.segment.is_in_place:
            return
        if own.segment.is_deleted:
            self._health.lose_segment(f"{own.segment.path} was deleted", calls=own.calls)
        self._rotate()

    def mask_late(self, spellings: Mapping[str, tuple[str, str]]) -> bool:
        """Mask new secrets in what is written. Return whether the current segment had any.

        Each spelling comes with its secret and the stand-in for that.
        """
        current = self._current
        for own in filter(None, (*self._earlier, current)):
            own.late.update(found for each, found in spellings.items() if own.words.may_hold(each))
        if current is None or not current.late:
            return False
        try:
            if current.segment.size <= _QUICK_TO_MEND:
                current.segment.start_again(LateSecrets(current.late).cassette)
                current.late = {}
        except (OSError, CassetteError):
            pass  # `tidy` tries again, and reports it.
        if current.late:
            self._rotate()
        return True

    def tidy(self, before_finishing: Callable[[], None]) -> None:
        """Rotate by age, finish and mend segments, delete old ones, and try a failing disk."""
        now = time.monotonic()
        with self.lock:
            self.check_place()
            if self._current and now - self._current.segment.began >= self._rotation.segment.age:
                self._rotate()
            due = [own for own in self._earlier if own.late or not own.is_finished]
        before_finishing()
        if retries := now >= self._retry_at:
            self._retry_at = now + _RETRY_SECONDS
        due = [own for own in due if retries or not own.has_failed]
        for own in due:
            self._finish(own)
        self._forget_the_oldest()
        if due or now >= self._prune_at:
            self._prune_at = now + min(_PRUNE_SECONDS, self._rotation.segment.age)
            self._prune()
        if retries and not self._health.is_recording:
            self._probe()

    def close(self, before_finishing: Callable[[], None]) -> None:
        with self.lock:
            self._rotate()
        self._retry_at = 0
        self.tidy(before_finishing)
        for own in self._earlier:
            self._let_go(own)

    def _written_with(self, item: Exchange | Event) -> _Own:
        if self._current:
            self._current.segment.append(item)
            return self._current
        header = self._header()
        path = self._folder / segment_name(self._health.replica, next(self._numbers))
        self._current = _Own(Segment(path, header, item))
        self._current.words.add([*header.command, *header.routes.values()])
        return self._current

    def _rotate(self) -> None:
        self.closed += 1  # Also with no segment, so that a failing disk fills no cache.
        if own := self._current:
            own.segment.stop()
            own.words.stop()
            self._earlier.append(own)
            self._current = None

    def _finish(self, own: _Own) -> None:
        with self.lock:
            late, header, closing = dict(own.late), self._header(), self._closing()
        change = LateSecrets(late).cassette if late else None
        try:
            if own.is_finished and change:
                own.segment.change(change)
            elif own.segment.is_in_place:
                own.segment.finish(header, closing, change)
        except Exception as error:
            if not own.has_failed:
                reason = self._reason(error)
                self._health.warn(f"{own.segment.path.name} is not finished yet: {reason}")
            own.has_failed = True
            return
        own.segment.release()
        with self.lock:
            own.is_finished, own.has_failed = True, False
            own.late = {value: mark for value, mark in own.late.items() if value not in late}

    def _forget_the_oldest(self) -> None:
        with self.lock:
            done = [own for own in self._earlier if own.is_finished and not own.late]
            while len(done) > 1 and (
                len(done) > _WATCHED_SEGMENTS
                or sum(len(own.words) for own in done) > _WATCHED_WORDS
            ):
                self._earlier.remove(done.pop(0))
            for own in [own for own in self._earlier if own.has_failed][:-_MOST_UNFINISHED]:
                self._earlier.remove(own)
                self._let_go(own)

    def _let_go(self, own: _Own) -> None:
        """Leave it as it is. A journal can be read, and is deleted in its turn."""
        own.segment.release()
        if own.late:
            name = own.segment.path.name
            self._health.error(f"{name} may hold a secret that could not be masked. Delete it")

    def _prune(self) -> None:
        try:
            prune(self._folder, self._rotation.keep)
        except OSError as error:
            self._health.warn(f"cannot delete old segments of {self._folder}: {error.strerror}")

    def _probe(self) -> None:
        """Find out whether the disk works again, even if no call comes."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self._folder) as file:
                file.write(_PROBE)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            return
        with self.lock:
            self._health.can_write()

    def _reason(self, error: Exception) -> str:
        if isinstance(error, OSError):
            return f"cannot write to {self._folder}: {error.strerror}"
        return reason_for(error)
