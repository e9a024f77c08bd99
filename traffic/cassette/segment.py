"""Write one segment of a folder. Each method raises `OSError` if the disk refuses.

A segment is a journal until it is finished. Its writer holds a lock on the journal, which nobody
waits for: it only tells the other replicas that the writer is alive.
"""

import errno
import fcntl
import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from ..limits import MIB
from .delta import BodyEncoder
from .lines import cassette_lines, closing_line, event_line, exchange_line, header_line
from .model import Cassette, Closing, Event, Exchange, Header, journal_path
from .reader import read_cassette

type Change = Callable[[Cassette], Cassette]

NAME = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{12}-\d{6,}\.jsonl")
"""When it was begun, by which replica, and that replica's count."""


def segment_name(replica: str, number: int) -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{replica}-{number:06}.jsonl"


def draft_path(segment: Path) -> Path:
    return segment.with_name(f".{segment.name}.draft")


class Segment:
    def __init__(self, path: Path, header: Header, first: Exchange | Event) -> None:
        self.path, self.began, self.size = path, time.monotonic(), 0
        self._journal, self._encoder = journal_path(path), BodyEncoder()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = _locked(self._journal)
        try:
            self._write(header_line(header, partial=True) + b"\n" + self._line(first))
        except Exception:
            self.release()
            self._journal.unlink(missing_ok=True)
            raise

    @property
    def is_in_place(self) -> bool:
        """Tell whether its journal is still in the folder. A deleted one takes lines in silence."""
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), self._journal.stat())
        except OSError:
            return False

    @property
    def is_deleted(self) -> bool:
        try:
            return os.fstat(self._file.fileno()).st_nlink == 0
        except OSError:  # As on a network disk.
            return True

    def append(self, item: Exchange | Event) -> None:
        """Add a line. After an error add no more, as they might build on the lost one."""
        self._write(self._line(item))

    def start_again(self, change: Change) -> None:
        """Replace the journal with a changed one, in one rename that keeps it locked."""
        cassette, encoder = change(read_cassette(self._journal)), BodyEncoder()
        lines = [header_line(cassette.header, partial=True), *map(event_line, cassette.events)]
        lines += [exchange_line(exchange, encoder) for exchange in cassette.exchanges]
        data = b"\n".join([*lines, b""])
        with self._draft() as draft:
            file = _locked(draft)
            try:
                _write_all(file, data)
                draft.replace(self._journal)
            except OSError:
                file.close()
                raise
        self.release()
        self._file, self._encoder, self.size = file, encoder, len(data)

    def stop(self) -> None:
        """Free what only another line would need."""
        self._encoder = BodyEncoder()

    def finish(self, header: Header, closing: Closing, change: Change | None) -> None:
        """Put the finished file in the journal's place. With no change, no line is parsed."""
        if change:
            cassette = replace(read_cassette(self._journal), header=header, closing=closing)
            self._save(line + b"\n" for line in cassette_lines(change(cassette)))
        else:
            self._save(self._copied(header, closing))
        self._journal.unlink(missing_ok=True)
        self.release()

    def change(self, change: Change) -> None:
        """Change the finished file, unless it has been deleted."""
        if self.path.exists():
            before = self.path.stat()
            self._save(line + b"\n" for line in cassette_lines(change(read_cassette(self.path))))
            os.utime(self.path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def release(self) -> None:
        with suppress(OSError):
            self._file.close()

    def _line(self, item: Exchange | Event) -> bytes:
        line = event_line(item) if isinstance(item, Event) else exchange_line(item, self._encoder)
        return line + b"\n"

    def _write(self, data: bytes) -> None:
        try:
            _write_all(self._file, data)
        except OSError:
            with suppress(OSError):  # Readers skip half a line at the end, too.
                self._file.truncate(self.size)
            raise
        self.size += len(data)

    def _copied(self, header: Header, closing: Closing) -> Iterator[bytes]:
        first = header_line(header, partial=False) + b"\n"
        digest = hashlib.sha256(first)
        yield first
        with self._journal.open("rb") as file:
            left = self.size - len(file.readline())
            while left > 0 and (block := file.read(min(left, MIB // 4))):
                left -= len(block)
                digest.update(block)
                yield block
        yield closing_line(closing, digest) + b"\n"

    def _save(self, blocks: Iterable[bytes]) -> None:
        # A copy that fills the disk would cost the calls that are being written meanwhile.
        if 0 < shutil.disk_usage(self.path.parent).free < 2 * self.size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with self._draft() as draft:
            with draft.open("wb") as file:
                file.writelines(blocks)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)

    @contextmanager
    def _draft(self) -> Generator[Path]:
        draft = draft_path(self.path)
        try:
            yield draft
        finally:
            with suppress(OSError):
                draft.unlink()


def _locked(path: Path) -> BinaryIO:
    file = path.open("xb", buffering=0)
    with suppress(OSError):  # Some network disks have no locks.
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return file


def _write_all(file: BinaryIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
