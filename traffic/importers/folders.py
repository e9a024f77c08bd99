"""Finds the recordings in a folder, and names the cassette for each.

It takes .yaml, .yml, .json, .har, .mitm, .flow, .flows, .pb, .binpb, .otlp, .gz, .zst and .zip.
"""

import re
from pathlib import Path

from ..errors import CassetteError

_RECORDING_SUFFIX = re.compile(
    r"(?i)(\.(ya?ml|json|har|mitm|flows?|pb|binpb|otlp))?(\.(gz|zip|zst))?$"
)
# Playwright keeps each body beside its HAR, in a file that is named for its SHA-1.
_BODY_FILE = re.compile(r"[0-9a-f]{40}\.\w+")


def find_recordings(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the files that are named like recordings, and the others. Hidden ones are neither."""

    def refuse(error: OSError) -> None:
        raise CassetteError(f"cannot read {error.filename}: {error.strerror}")

    recordings: list[Path] = []
    others: list[Path] = []
    for parent, folders, names in folder.walk(on_error=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.startswith(".") or name.endswith(".jsonl") or _BODY_FILE.fullmatch(name):
                continue
            if _without_suffix(name) == name:
                others.append(parent / name)
            else:
                recordings.append(parent / name)
    return recordings, others


def cassette_name(recording: str) -> str:
    """Change only the suffix, so that the pytest plugin finds the cassette by its old name."""
    return f"{_without_suffix(recording)}.jsonl"


def _without_suffix(name: str) -> str:
    return _RECORDING_SUFFIX.sub("", name, count=1)
