"""The timers that a service's own code has set. Work after a reply often begins with one.

Within Python and Node, `runner/seal/inside` keeps an empty file for each while it runs, with the
name `ID SECONDS FILE:LINE`.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

TIMERS = "WIRETAPE_TIMERS"
"""The variable that names the folder of those files."""
LONGEST_TIMER = 10
"""Seconds for which a call is awaited that the service makes some time after its reply."""


@dataclass(frozen=True)
class Timer:
    place: str
    seconds: float
    due: float
    """By `time.time`."""


def running_timers(environment: Mapping[str, str]) -> set[Timer]:
    folder, found = environment.get(TIMERS), set[Timer]()
    for file in Path(folder).glob("* *") if folder else ():
        with suppress(OSError, ValueError):  # It may have just run out.
            _, seconds, place = file.name.split(" ", 2)
            found.add(Timer(place, float(seconds), file.stat().st_mtime + float(seconds)))
    return found
