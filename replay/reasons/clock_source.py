"""Tell by the project's own code which clock a time with no zone is from, for `clock`."""

from collections.abc import Callable
from typing import Literal

_READS_UTC = (
    *("utcnow", "timezone.utc", "(UTC)", "=UTC)", ".UTC", ".utc", "gmtime", "date -u"),
    *("toISOString", "getUTC", "Utc::now", "UtcNow"),
)
_READS_LOCAL_TIME = (
    *("datetime.now()", "today()", "localtime", "time.strftime", "date +", "Local::now"),
    *("toLocaleDate", "toLocaleTime", "toDateString", "getFullYear", "time.Now().Format"),
)


def only_clock(is_in_code: Callable[[str], bool]) -> Literal["utc", "local"] | None:
    """Name the clock that the code reads, unless it reads both or neither."""
    reads_utc = any(map(is_in_code, _READS_UTC))
    if reads_utc == any(map(is_in_code, _READS_LOCAL_TIME)):
        return None
    return "utc" if reads_utc else "local"
