"""The earlier recordings of one cassette, which `record --reuse` takes answers from.

Each is kept whole, and so is redacted like any cassette. Matching needs more than the model's
calls: the tools' results tell which IDs the agent made up, and the header what day it was.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...traffic.cassette.lines import cassette_lines
from ...traffic.cassette.model import Cassette
from ...traffic.cassette.replacing import read_older
from ...traffic.cassette.spares import spares_of
from ...traffic.providers.decode import is_to_a_model

MOST_RECORDINGS = 30
"""Of one cassette."""
MOST_BYTES = 200_000_000
"""Of all cassettes together."""


class AnswerCache:
    def __init__(self, root: Path, cassette: Path, warn: Callable[[str], None]) -> None:
        self._root, self._cassette, self._warn = root, cassette.resolve(), warn
        self._folder = root / hashlib.sha256(os.fsencode(self._cassette)).hexdigest()[:32]

    def recordings(self) -> list[Cassette]:
        """Return the cassette itself, and then the others from the latest to the earliest.

        The journal of a run that was killed lies beside the cassette, and is taken in now.
        """
        others = _latest_first([*spares_of(self._cassette), *self._folder.glob("*.jsonl")])
        found: dict[str, Cassette] = {}
        for path in (self._cassette, *others):
            recording = read_older(path)
            name = recording and _name_of(recording)
            if not recording or not name or name in found:
                continue
            found[name] = recording
            if not (self._folder / name).exists():
                self.keep(recording, like=None if path == self._cassette else path)
            if len(found) == MOST_RECORDINGS:
                break
        return list(found.values())

    def keep(self, recording: Cassette, like: Path | None = None) -> None:
        """Keep it as the latest, or else as old as the file `like`."""
        if (name := _name_of(recording)) is None:
            return
        try:
            self._write(recording, self._folder / name)
            if like:
                written = like.stat().st_mtime
                os.utime(self._folder / name, (written, written))
            self._prune()
        except OSError as error:
            self._warn(f"answers cannot be kept for later in {self._root}: {error.strerror}")

    def _write(self, recording: Cassette, path: Path) -> None:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self._root / ".gitignore").write_text("*\n")  # A home folder may be a repository.
        self._folder.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder, delete_on_close=False) as draft:
            draft.writelines(line + b"\n" for line in cassette_lines(recording))
            size = draft.tell()
            draft.close()
            if size > MOST_BYTES:
                self._warn("this recording is too large to keep its answers for later")
            else:
                Path(draft.name).replace(path)

    def _prune(self) -> None:
        for path in _latest_first(list(self._folder.iterdir()))[MOST_RECORDINGS:]:
            path.unlink(missing_ok=True)
        total = 0
        for path in _latest_first(list(self._root.glob("*/*"))):
            with suppress(FileNotFoundError):
                total += path.stat().st_size
                if total > MOST_BYTES:
                    path.unlink()


def _name_of(recording: Cassette) -> str | None:
    """Name it by its model's answers, so that a run that paid for nothing takes no more room."""
    answers = [
        hashlib.sha256(each.request.content + each.response.body).digest()
        for each in recording.exchanges
        if each.response and is_to_a_model(each.request)
    ]
    if not answers:
        return None
    return f"{hashlib.sha256(b''.join(sorted(answers))).hexdigest()[:32]}.jsonl"


def _latest_first(paths: list[Path]) -> list[Path]:
    times: dict[Path, int] = {}
    for path in paths:
        with suppress(OSError):  # Another recorder may prune at the same time.
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)
