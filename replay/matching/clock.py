"""Tells the clock from a fixed date.

A value is the clock if it lies as far from its request's time now as it did then: "now", "today",
"an hour ago". The agent read the clock at some moment that we do not see, so the value is tried
against the stretches in which that could have been: just before this request, at start-up, and
wherever the value itself points.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from .timestamps import DAY, Reading, readings

TOLERANCE = 5.0
"""Seconds."""
_FURTHEST_BACK, _FURTHEST_AHEAD = 370 * DAY, 32 * DAY
"""Further from now than this, a date is taken to be fixed."""


class _Instant(NamedTuple):
    """One point of the trajectory, by the wall clock then and now."""

    recorded: float
    live: float


class Clock:
    def __init__(self, recorded_at: datetime | None, now: Callable[[], datetime]) -> None:
        self._now = now
        self._known: set[tuple[str, str]] = set()
        self._instants: list[_Instant] = []
        self._zones = {(0.0, 0.0)}
        if recorded_at:
            self._latest = self._origin = _Instant(recorded_at.timestamp(), now().timestamp())
            self._instants.append(self._origin)
            self._zones.add((_offset(recorded_at), _offset(now())))

    def reached(self, at: float | None) -> None:
        """The run is now where the recording was, `at` seconds in."""
        if self._instants and at is not None:
            self._latest = self._instant(at)
            insort(self._instants, self._latest)

    def remember(self, recorded: str, live: str) -> None:
        """A conversation resends its history, and with it what the clock said earlier."""
        self._known.add((recorded, live))

    def is_known(self, recorded: str, live: str) -> bool:
        return (recorded, live) in self._known

    def explains(self, recorded: str, live: str, at: float | None) -> bool:
        if not self._instants:
            return False
        return any(
            self._explains(old, new, self._instant(at or 0))
            for old in readings(recorded)
            for new in readings(live)
            if old.form == new.form
        )

    def _instant(self, at: float) -> _Instant:
        return _Instant(self._origin.recorded + at, self._now().timestamp())

    def _explains(self, old: Reading, new: Reading, current: _Instant) -> bool:
        unit = min(old.unit, new.unit)
        for zones in self._zones:
            zone_then, zone_now = zones[0] * (not old.zoned), zones[1] * (not new.zoned)
            then, now = old.seconds - zone_then, new.seconds - zone_now
            if not old.has_date:
                then, now = _nearest(then, current.recorded), _nearest(now, current.live)
            if not -_FURTHEST_BACK <= then - current.recorded <= _FURTHEST_AHEAD:
                continue
            for a, b in self._stretches(then, current, only_now=old.only_now):
                if unit:  # Rounded values must be the same number of whole units from the clock.
                    distances = _distances(
                        then + zone_then, a.recorded, b.recorded, zone_then, unit
                    )
                    if distances & _distances(now + zone_now, a.live, b.live, zone_now, unit):
                        return True
                else:
                    low, high = sorted((a.live - a.recorded, b.live - b.recorded))
                    if low - TOLERANCE <= now - then <= high + TOLERANCE:
                        return True
        return False

    def _stretches(
        self, value: float, current: _Instant, *, only_now: bool
    ) -> Iterator[tuple[_Instant, _Instant]]:
        instants = self._instants
        if not only_now:
            yield self._latest, current
            yield instants[0], instants[1] if len(instants) > 1 else current
        position = max(bisect_left(instants, (value,)), 1)
        before, after = instants[position - 1], (*instants[position : position + 1], current)[0]
        if before.recorded - 60 <= value <= after.recorded + TOLERANCE:
            yield before, after


def _distances(value: float, a: float, b: float, zone: float, unit: int) -> set[int]:
    first, last = sorted(int((moment + zone) // unit) for moment in (a, b))
    return {int(value // unit) - tick for tick in range(first, min(last, first + 1000) + 1)}


def _nearest(time_of_day: float, moment: float) -> float:
    return time_of_day + round((moment - time_of_day) / DAY) * DAY


def _offset(moment: datetime) -> float:
    offset = moment.utcoffset()
    return offset.total_seconds() if offset else 0.0
