"""Tell whether a recording has to be cleaned, as `redact` cleaned the one that it follows."""

from pathlib import Path

from ...settings.model import Settings
from ...traffic.cassette.model import Cassette, Header
from ...traffic.cassette.reader import read_header
from ...traffic.errors import CassetteError
from ...traffic.text import plural


def cleaned_before(path: Path, parent: Cassette | None) -> Header | None:
    """Return the header of the cassette that is replayed or replaced, if that was cleaned."""
    earlier = (parent and parent.header, read_header(path))
    cleaned = [header for header in earlier if header and header.cleaned]
    return max(cleaned, key=lambda header: header.patterns, default=None)


def check_patterns(path: Path, parent: Cassette, settings: Settings) -> None:
    """Raise `CassetteError` if the patterns that cleaned it are gone. It cannot hold them."""
    cleaned = cleaned_before(path, parent)
    if cleaned and cleaned.patterns > len(settings.redact):
        raise CassetteError(
            f"{path} was not recorded: the cassette before it was cleaned with "
            f"{plural(cleaned.patterns, 'redact pattern')}, and the settings have "
            f"{len(settings.redact)} now, so what was masked would be back. Put the patterns in "
            "the settings, or delete the cassette and record it anew."
        )
