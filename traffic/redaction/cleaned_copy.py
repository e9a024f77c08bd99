"""Write the copy of a cassette that `wiretape redact` makes."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ..cassette import integrity
from ..cassette.reader import read_cassette
from ..cassette.versions import version_of
from ..cassette.writer import CassetteWriter
from .cleaner import Cleaner
from .scan import Exposure, scan


def write_cleaned_copy(
    path: Path,
    copy: Path,
    patterns: Sequence[re.Pattern[str]],
    *,
    overwrite: bool,
    warn: Callable[[str], None],
) -> tuple[list[Exposure], list[Exposure]]:
    """Return what a scan finds in the original, and what it still finds in the written copy."""
    version = version_of(copy)
    cassette = read_cassette(path)
    if fault := integrity.fault(integrity.as_written(integrity.read_bytes(path))):
        warn(f"the copy gets a fresh hash, though {path} fails `verify`: {fault}")
    with CassetteWriter(copy, overwrite=overwrite, version=version) as writer:
        writer.finish(Cleaner(os.environ, patterns).cassette(cassette))
    return scan(cassette, os.environ, patterns), scan(read_cassette(copy), os.environ, patterns)
