"""A cassette that several tests or workers use. The first to pass with it settles it for the run.

The others replay it. If each wrote its own calls, the last would break all the others unseen.
"""

import fcntl
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from ...traffic.wire import utf8
from ..policy import AskedMode


@dataclass(frozen=True)
class Settled:
    test: str
    teardown_mode: AskedMode


class SharedCassette:
    """One test's hold on it. Files carry that, as each xdist worker has a proxy of its own."""

    def __init__(self, run_folder: Path, cassette: Path) -> None:
        run_folder.mkdir(exist_ok=True)
        self._note = run_folder / hashlib.sha256(os.fsencode(cassette)).hexdigest()
        self._lock = self._note.with_suffix(".lock")
        self._file = self._lock.open("a+")

    def try_to_hold(self, process: int) -> bool:
        """`process` is the one that runs the test."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            if self._has_lost_its_holder():
                self._lock.unlink(missing_ok=True)
            return False
        self._file.truncate(0)
        print(process, file=self._file, flush=True)
        return True

    def release(self) -> None:
        with self._file:
            self._file.truncate(0)

    def settled(self) -> Settled | None:
        if not self._note.exists():
            return None
        mode, _, test = utf8.decode(self._note.read_bytes()).partition(" ")
        return Settled(test, cast(AskedMode, mode))

    def settle(self, settled: Settled) -> None:
        self._note.write_bytes(utf8.encode(f"{settled.teardown_mode} {settled.test}"))

    def _has_lost_its_holder(self) -> bool:
        """A JavaScript worker may die with its cassette in use, and the proxy lives on."""
        try:
            os.kill(int(self._lock.read_text()), 0)
        except ProcessLookupError:
            return True
        except (OSError, ValueError):
            pass  # It has the lock, and has yet to write its number.
        return False
