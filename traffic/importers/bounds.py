"""How much foreign input an import takes. An unpacked file, or one body, may have 128 MiB."""

from ..errors import LimitError
from ..limits import JSON_DEPTH, MIB

FILE_BYTES = 512 * MIB
"""The file on disk, and all of its bodies together once decompressed."""

DEPTH = JSON_DEPTH + 10
"""Room for the deepest JSON body inside the file's own structure."""

ALIASED_BYTES = 32 * MIB
"""What a YAML file's aliases may add to it."""


def check_depth(depth: int) -> None:
    if depth > DEPTH:
        raise LimitError(f"it is nested deeper than the limit of {DEPTH} levels")
