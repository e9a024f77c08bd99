"""Give a workspace's files the times that a cassette holds, or can hold.

Files with one time are listed in an order that depends on the disk. So each gets its own, within
the same second and in the order that `ls -t` shows.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import groupby
from pathlib import Path

_SECOND, _MILLISECOND = 10**6, 1000
_LAST_SECOND = 10**10 - 1


def set_times(folder: Path, names: Iterable[str], recorded: Mapping[str, int]) -> dict[str, int]:
    """Return the time that each has now, in microseconds. `recorded` has those to restore."""
    found: dict[str, int] = {}
    for name in sorted(names, reverse=True):
        with suppress(OSError):
            found[name] = os.lstat(folder / name).st_mtime_ns
    times = _apart({name: time for name, time in found.items() if name not in recorded})
    times |= {name: recorded[name] for name in found if name in recorded}
    for name, time in times.items():
        with suppress(OSError):
            os.utime(folder / name, ns=(time * 1000, time * 1000), follow_symlinks=False)
    return times


def _apart(nanoseconds: Mapping[str, int]) -> dict[str, int]:
    times: dict[str, int] = {}
    oldest_first = sorted(nanoseconds, key=nanoseconds.__getitem__)
    for second, group in groupby(oldest_first, lambda name: nanoseconds[name] // 10**9):
        names = list(group)
        # JavaScript's dates count milliseconds. But no file may get a time that is yet to come.
        latest = nanoseconds[names[-1]] // 1000 % _SECOND
        step = max(min(latest // len(names), _MILLISECOND), 1)
        start = min(max(second, 0), _LAST_SECOND) * _SECOND
        times |= {name: start + rank * step for rank, name in enumerate(names)}
    return times
