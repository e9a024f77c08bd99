"""Saves a trial as a cassette of its own, and never over another."""

import os
from collections.abc import Container
from dataclasses import replace
from itertools import count
from pathlib import Path

from ...traffic.cassette.model import Cassette
from ...traffic.cassette.versions import MISSING, Version
from ...traffic.cassette.writer import CassetteWriter


def unused_path(folder: Path, stem: str, taken: Container[Path] = ()) -> Path:
    paths = (folder / f"{stem}-{number}.jsonl" for number in count(1))
    return next(path for path in paths if path not in taken and not os.path.lexists(path))


def keep(cassette: Cassette, path: Path, replacing: Version = MISSING) -> None:
    header = replace(cassette.header, cwd=os.path.relpath(Path.cwd(), path.resolve().parent))
    with CassetteWriter(path, overwrite=replacing != MISSING, version=replacing) as writer:
        writer.finish(replace(cassette, header=header))
