"""Keep the copies of large folders between runs.

A run takes a copy off the shelf, and puts it back, with one rename each. So no two runs ever share
one, and a run that is killed leaves none half changed.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...certs.authority import home
from ...traffic.limits import MIB
from . import scratch
from .bulk import Bulk, Marks
from .disk import entries_in

MOST_BYTES, _MOST_COPIES, _MOST_SECONDS = 4096 * MIB, 16, 7 * 86400
_BLOCK = 4096
_BOX = re.compile(r"(?P<original>[0-9a-f]{16})-(?P<size>\d+)-(?P<time>\d+)-[0-9a-f]+")
"""The name of the folder that holds one copy and its marks."""


class KeptCopy:
    def __init__(self, bulk: Bulk, place: str, temporary: Path) -> None:
        """Make the copy at `place`, which is an empty folder in the run's `temporary` one."""
        self._bulk, self._place, self._temporary = bulk, place, temporary
        self._original = hashlib.sha256(os.fsencode(bulk.path)).hexdigest()[:16]
        self._name = os.path.basename(place)
        self._marks = bulk.copy_to(place, self._take())

    def put_back(self) -> None:
        """Call this once the run's processes have ended. If it fails, the next run copies anew."""
        # The agent may have left a link to any folder in its place, or in that of one above it.
        if os.path.realpath(self._place) != self._place or not os.path.isdir(self._place):
            return
        size = self._bulk.size + self._bulk.count * _BLOCK
        name = f"{self._original}-{size}-{int(time.time())}-{secrets.token_hex(4)}"
        with suppress(OSError):
            box = Path(tempfile.mkdtemp(dir=self._temporary))
            self._bulk.clear(self._place)
            os.rename(self._place, box / self._name)
            (box / "marks.json").write_text(json.dumps(self._marks))
            for shelf in self._shelves(may_make=True):
                with suppress(OSError):
                    box.rename(shelf / name)
                    self._make_room(shelf)
                    return

    def _take(self) -> Marks:
        for shelf in self._shelves(may_make=False):
            for found in _boxes_on(shelf):
                if found["original"] != self._original:
                    continue
                box = self._temporary / f".{found[0]}"
                with suppress(OSError, ValueError, TypeError):  # Another run may have been first.
                    (shelf / found[0]).rename(box)
                    marks: Marks = dict(json.loads((box / "marks.json").read_bytes()))
                    (box / self._name).rename(self._place)  # A link cannot replace a folder.
                    scratch.remove_folder(str(box))
                    return marks
        return {}

    def _shelves(self, *, may_make: bool) -> Iterator[Path]:
        """Yield those that are private, and on the run's disk: a rename cannot cross to another."""
        beside = self._temporary.parent / f"wiretape.copies-{os.geteuid()}"
        for shelf in (home() / "copies", beside):
            try:
                if may_make and shelf.parent.stat().st_dev == self._temporary.stat().st_dev:
                    shelf.mkdir(mode=stat.S_IRWXU, exist_ok=True)
                status = shelf.lstat()
                is_ours = status.st_uid == os.geteuid() and stat.S_ISDIR(status.st_mode)
                if not is_ours or status.st_mode & 0o077:
                    continue
                (shelf / scratch.MARK).touch()  # No workspace that holds the shelf is to copy it.
            except OSError:
                continue
            yield shelf

    def _make_room(self, shelf: Path) -> None:
        """Move the oldest copies into the temporary folder, which is about to be removed."""
        room = min(MOST_BYTES, shutil.disk_usage(shelf).total // 10)
        for count, found in enumerate(_boxes_on(shelf), 1):
            is_old = int(found["time"]) < time.time() - _MOST_SECONDS
            if is_old or count > _MOST_COPIES or int(found["size"]) > room:
                with suppress(OSError):
                    (shelf / found[0]).rename(self._temporary / f".{found[0]}")
            else:
                room -= int(found["size"])


def _boxes_on(shelf: Path) -> list[re.Match[str]]:
    """List them, the latest first."""
    found = filter(None, (_BOX.fullmatch(entry.name) for entry in entries_in(shelf)))
    return sorted(found, key=lambda each: -int(each["time"]))
