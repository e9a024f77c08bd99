"""Find the line of a cassette's file on which an exchange stands."""

import codecs
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...traffic.wire import jsontree
from .cases import FileLine


class ExchangeLines:
    """Finds exchanges in one cassette. It reads the file only once a line is asked for."""

    def __init__(self, cassette: Path) -> None:
        self._cassette = cassette

    def of(self, exchange: str | None) -> FileLine:
        """Return the place of the exchange with this ID, or the whole file for `None`."""
        if exchange is None:
            return FileLine(self._cassette)
        return FileLine(self._cassette, self._lines.get(exchange))

    @cached_property
    def _lines(self) -> dict[str, int]:
        lines: dict[str, int] = {}
        if not self._cassette.is_file():  # A pipe cannot be read twice.
            return lines
        # The last line of an unfinished recording may be cut short.
        with suppress(OSError, ValueError), self._cassette.open("rb") as file:
            for number, raw in enumerate(file, 1):
                value = jsontree.loads(raw.removeprefix(codecs.BOM_UTF8).strip() or b"null")
                if isinstance(value, dict) and value.get("type") == "exchange":
                    name = str(value.get("id"))
                    # A line that was copied by hand repeats an ID. Rename it as the reader does.
                    if name in lines:
                        name = f"{name}.{len(lines) + 1}"
                    lines[name] = number
        return lines
