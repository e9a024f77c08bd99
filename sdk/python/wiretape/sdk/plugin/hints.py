"""Says where a test's missing cassette may be."""

import os
import shlex
from pathlib import Path

from .printing import printable
from .vcr_tests import not_yet_imported

_MOST_OFFERS = 3


def where_else(missing: Path, imported: list[Path], old: list[Path], folder: Path) -> str:
    """Return a hint with a command to run in `folder`, or an empty text if there is none."""

    def word(path: Path) -> str:
        return printable(shlex.quote(os.path.relpath(path, folder)))

    if original := not_yet_imported(imported):
        source = word(original.parent)
        return (
            f"VCR.py has a cassette for it. Bring it over:\n  wiretape import {source} -o {source}"
        )
    offers = old[:_MOST_OFFERS]
    if not offers:
        return ""
    move = "mv"
    if not missing.parent.is_dir():
        move = f"mkdir -p {word(missing.parent)} && mv"
    lines = ["If the test was renamed, give it its old cassette. These fit, and have no test:"]
    lines += [f"  {move} {word(offer)} {word(missing)}" for offer in offers]
    return "\n".join(lines)
