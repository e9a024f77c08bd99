"""Finds and reads the cassettes that `compare` is given."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...traffic.cassette.folder import is_service_folder, read_recording
from ...traffic.cassette.model import Cassette
from ...traffic.errors import CassetteError, LimitError, WiretapeError


def cassette_or_error(path: Path) -> Cassette | CassetteError:
    try:
        return read_recording(path)
    except (CassetteError, LimitError) as error:
        if not os.path.lexists(path):  # A mistyped name is no run.
            raise
        return CassetteError(str(error))


def cassettes_in(paths: Sequence[Path]) -> list[Path]:
    """List each file once: a run that counted twice would look like more evidence."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path]
        if path.is_dir() and not is_service_folder(path):
            found = sorted(file for file in path.rglob("*") if file.suffix.lower() == ".jsonl")
        if not found:
            raise WiretapeError(f"{path} holds no cassette (*.jsonl)")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def two_folders(paths: Sequence[Path]) -> Sequence[Path]:
    if len(paths) != 2 or not all(path.is_dir() for path in paths):
        return ()
    first, second = (path.resolve() for path in paths)
    if first.is_relative_to(second) or second.is_relative_to(first):
        raise WiretapeError(f"cannot compare {paths[0]} with {paths[1]}: one holds the other")
    return paths
