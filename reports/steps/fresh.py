"""Names the values that differ between any two recordings, judging from one recording alone.

They become `<uuid 1>`, `<id 1>`, `<temp 1>`, `<port>` and `<now>`. A computed time stays.
"""

import re

from ...replay.reasons.clock import TOLERANCE
from ...replay.reasons.timestamps import DAY, readings
from ...traffic.cassette.model import Cassette
from ...trajectory.diff.values import TOKEN

_CHOSEN_NAME = re.compile(r"(?!tmp)[a-z_-]+(?:\.\w+)?")


class FreshValues:
    def __init__(self, cassette: Cassette) -> None:
        self._began = cassette.header.recorded_at
        ends = (exchange.end or 0 for exchange in cassette.exchanges)
        duration = cassette.closing.duration if cassette.closing else None
        self._duration = max([duration or 0, *ends])
        self._numbers: dict[str, dict[str, int]] = {}

    def masked(self, text: str) -> str:
        """Put a name such as `<uuid 1>` or `<now>` in place of each such value."""
        return TOKEN.sub(self._name, text)

    def _name(self, match: re.Match[str]) -> str:
        kind, text = match.lastgroup or "", match[0]
        if kind == "clock":
            return "<now>" if self._is_now(text) else text
        if kind == "port":
            return f"{text.rpartition(':')[0]}:<port>"
        if kind == "temp_path" and _CHOSEN_NAME.fullmatch(text.rpartition("/")[2]):
            return text
        # Numbered, so that it still shows when one of two IDs is used in the other's place.
        label = {"prefixed": "id", "temp_path": "temp"}.get(kind, kind)
        numbers = self._numbers.setdefault(label, {})
        return f"<{label} {numbers.setdefault(text, len(numbers) + 1)}>"

    def _is_now(self, text: str) -> bool:
        """Tell whether this timestamp falls within the recording."""
        if self._began is None:
            return False
        offset = self._began.utcoffset()
        local_zone = offset.total_seconds() if offset else 0
        for reading in readings(text):
            # A time with no zone may be in UTC or in the recording machine's zone.
            zones = [0, local_zone] if reading.offset is None else [reading.offset]
            slack = reading.unit or TOLERANCE
            for zone in zones:
                since_start = reading.seconds - zone - self._began.timestamp() + slack
                if not reading.has_date:
                    since_start %= DAY
                if 0 < since_start <= slack + self._duration + TOLERANCE:
                    return True
        return False
