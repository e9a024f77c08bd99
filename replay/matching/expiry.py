"""Move the expiry times of recorded tokens along with the replay.

A month later every recorded token has expired, and its client would ask for a new one again and
again. So a token has as long to live on replay as it had in the recording.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import format_datetime, parsedate_to_datetime

from ...traffic.redaction import stand_ins
from ...traffic.wire.edits import Edit
from ...traffic.wire.late_regex import late_regex

_MASKED_TOKEN = late_regex(
    rf"""(?i:token|jwt|secret_?access_?key|client_?secret)\W{{1,12}}(?:value\W{{1,12}})?"""
    rf"(?:[\w-]+\.[\w-]+\.)?{stand_ins.PLACEHOLDER}"
)
_EXPIRY = late_regex(
    r"""(?i)["<&](?:\w{0,24}expir(?:es|y|ation|e)_?(?:on|at|time|date|timestamp)?|exp"""
    r"""|not_?(?:before|after)|valid_?until|issued_?at)(?:\\*"\s*:\s*\\*"?|>|=)"""
    r"(?:(?P<epoch>[12]\d{9})(?:\d{3})?(?!\d)|(?P<iso>\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d))"
)
_COOKIE_EXPIRY = late_regex(r"(?i)(?<=expires=)\w+, \d\d[ -]\w+[ -]\d+ [\d:]+ GMT")


class Expiry:
    def __init__(
        self, recorded_at: datetime, began: datetime, note: Callable[[str, str], None]
    ) -> None:
        """Call `note` with each time that is moved, as the agent may send that time back."""
        self._recorded_at = recorded_at
        self._seconds = round((began - recorded_at).total_seconds())
        self._note = note

    def live_edits(self, text: str) -> Iterator[Edit]:
        """Move the times inside masked JWTs, and the expiry fields beside a masked token."""
        for match in stand_ins.STAND_IN.finditer(text):
            if match["claims"]:
                moved = stand_ins.moved_in_time(match, self._seconds)
                yield Edit(match.start(), match.end(), moved)
        if not _MASKED_TOKEN.search(text):
            return
        for match in _EXPIRY.finditer(text):
            group = "epoch" if match["epoch"] else "iso"
            with suppress(ValueError, OverflowError):
                moved = self._moved(match[group])
                ending = _fraction_and_zone(text, match.end(group))
                self._note(match[group] + ending, moved + ending)
                yield Edit(*match.span(group), moved)

    def in_cookie(self, header: str) -> str:
        return _COOKIE_EXPIRY.sub(self._moved_cookie_date, header)

    def _moved(self, time: str) -> str:
        if time.isdigit():
            return str(int(time) + self._seconds)
        moved = datetime.fromisoformat(time) + timedelta(seconds=self._seconds)
        return moved.isoformat(sep=time[10])

    def _moved_cookie_date(self, date: re.Match[str]) -> str:
        with suppress(ValueError, OverflowError, TypeError):
            expires = parsedate_to_datetime(date[0])
            if expires > self._recorded_at:  # An earlier one deletes the cookie.
                return format_datetime(expires + timedelta(seconds=self._seconds), usegmt=True)
        return date[0]


def _fraction_and_zone(text: str, start: int) -> str:
    """Return what follows a time's whole seconds."""
    match = re.match(r"[\d.,]*(?:Z|[+-]\d\d:?\d\d)?", text[start : start + 24])
    assert match
    return match[0].rstrip(",")
