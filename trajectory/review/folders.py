"""Finds the cassettes among files and folders, and pairs those of two folders by name.

A cassette is a `.jsonl` file at any depth, outside hidden folders and `node_modules`.
"""

import codecs
import filecmp
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import NoReturn

from ...traffic.cassette import spares
from ...traffic.cassette.model import Cassette
from ...traffic.cassette.reader import read_cassette
from ...traffic.errors import WiretapeError
from ...traffic.limits import LINE_BYTES
from ...traffic.wire import jsontree

type CassettePair = tuple[str, Cassette | None, Cassette | None]

_SPARE_ENDING = re.compile(spares.SUFFIX + "$")


def cassette_paths(paths: Sequence[Path]) -> list[Path]:
    """Return the given files and the cassettes in the given folders, sorted, each once.

    A journal or a backup counts only if it is named and its cassette is not.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise WiretapeError(f"{path} does not exist")
        for file in _cassettes_in(path) if path.is_dir() else [path]:
            found.setdefault(Path(os.path.abspath(file)), file)
    # A shell pattern such as `cassettes/*` also names the files that are kept beside them.
    for absolute in list(found):
        owner = Path(_SPARE_ENDING.sub("", str(absolute)))
        if owner != absolute and owner in found:
            del found[absolute]
    return sorted(found.values())


def required_cassette_paths(paths: Sequence[Path]) -> list[Path]:
    """Do as `cassette_paths`, but refuse paths that hold no cassette."""
    found = cassette_paths(paths)
    if not found:
        refuse_empty(paths)
    return found


def refuse_empty(paths: Sequence[Path]) -> NoReturn:
    places = ", ".join(map(str, paths))
    raise WiretapeError(f"there is no cassette in {places}. A cassette's name ends in .jsonl.")


def may_be_cassette(path_in_folder: PurePath) -> bool:
    """Tell by its name whether a search of a folder would look at this file."""
    if any(map(_is_skipped_folder, path_in_folder.parent.parts)):
        return False
    return path_in_folder.suffix.lower() == ".jsonl"


def folder_pairs(before: Path, after: Path) -> Iterator[CassettePair]:
    """Pair the cassettes of two folders by their paths inside them."""
    old = {path.relative_to(before).as_posix(): path for path in cassette_paths([before])}
    new = {path.relative_to(after).as_posix(): path for path in cassette_paths([after])}
    if not old and not new:
        refuse_empty([before, after])
    return read_pairs(old, new)


def read_pairs(old: Mapping[str, Path], new: Mapping[str, Path]) -> Iterator[CassettePair]:
    """Read one pair at a time. Two files with the same bytes give one cassette, twice."""
    for name in sorted({*old, *new}):
        before = read_cassette(old[name]) if name in old else None
        if before and name in new and _have_same_bytes(old[name], new[name]):
            yield name, before, before
        else:
            yield name, before, read_cassette(new[name]) if name in new else None


def _have_same_bytes(a: Path, b: Path) -> bool:
    filecmp.clear_cache()  # It goes by size and time, which an edit may leave as they were.
    try:
        return filecmp.cmp(a, b, shallow=False)
    except OSError:  # Reading the cassette will name the cause.
        return False


def _cassettes_in(folder: Path) -> Iterator[Path]:
    for parent, folders, files in folder.walk(on_error=_refuse_unreadable):
        folders[:] = [name for name in folders if not _is_skipped_folder(name)]
        for name in files:
            if may_be_cassette(PurePath(name)) and not _holds_other_data(parent / name):
                yield parent / name


def _refuse_unreadable(error: OSError) -> NoReturn:
    raise WiretapeError(f"cannot read {error.filename}: {error.strerror}")


def _is_skipped_folder(name: str) -> bool:
    return name.startswith(".") or name == "node_modules"


def _holds_other_data(path: Path) -> bool:
    """Tell whether it is JSON Lines of another kind, such as a data set.

    A damaged cassette is not, so that it is reported and never passed over.
    """
    line = b""
    try:
        with path.open("rb") as file:
            while not line and (raw := file.readline(LINE_BYTES)):
                line = raw.removeprefix(codecs.BOM_UTF8).strip()
    except OSError:  # Reading the cassette will name the cause.
        return False
    first = jsontree.container(line)
    if not isinstance(first, dict):
        return first is not None
    return "wiretape" not in first and first.get("type") not in ("header", "exchange", "event")
