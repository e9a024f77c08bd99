"""The reason `clock`: the value was the time when it was recorded, and is the time now.

"The time" may be now, today, or a round distance away, such as "an hour ago". Both values must be
spelled the same way. A zone may change only as the machine's did. A date that was edited in the
project's files is no reading of the clock, however well it fits.

The agent read the clock at some moment that we do not see. So the value is tried against the
intervals in which that could have been: just before this request, at start-up, and wherever the
value itself points.
"""

import re
from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from ...traffic.cassette.model import Header, Machine
from ...traffic.wire.edits import Edit
from ...traffic.wire.jsontree import JsonPath
from . import timestamps
from .clock_source import only_clock
from .evidence import Evidence
from .explanation import Explanation, Mismatch
from .origins import field_name
from .timestamps import DAY, HOUR, MINUTE, Reading, readings

TOLERANCE = 5.0
"""Seconds."""
_BEFORE_THE_RUN = 60
"""Seconds. A test may read the clock before its cassette starts."""
_FURTHEST_BACK, _FURTHEST_AHEAD = 370 * DAY, 32 * DAY
"""Further from now than this, a date is taken to be fixed."""
_ROUND_MINUTES = (0, 1, 2, 3, 5, 10, 15, 20, 30, 45, 90)
_LONGEST_TIME = 80
_NAMES_NO_TIME = re.compile(r"(?i:(?:^|[_-])ids?|amount|price|total|number|cents)$|[a-z]I[dD]s?$")
_HAS_SECONDS = re.compile(r"\d{4}-?\d\d-?\d\d[T _-]?\d\d[:-]?\d\d[:-]?\d\d")
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")
_BEFORE_IN_A_NAME = re.compile(r"(?:/|\w[_-])\Z")
_AFTER_IN_A_NAME = re.compile(r"/|\.[a-z]|_\w")

type _Offsets = tuple[float, float]
"""From UTC: of the recorded value, and of the live one."""
_UTC = (0, 0)


class _Instant(NamedTuple):
    """One point of the trajectory, by the wall clock then and now."""

    recorded: float
    live: float


@dataclass(frozen=True, slots=True)
class _Zone:
    """A machine's time zone."""

    offset: float
    names: tuple[str, ...]

    def matches(self, reading: Reading) -> bool:
        if reading.offset is not None:
            return reading.offset == self.offset
        # A cassette that does not know its machine has no names.
        return reading.zone.strip().upper() in self.names or (not self.names and self.offset != 0)


class Clock:
    def __init__(self, header: Header, evidence: Evidence, now: Callable[[], datetime]) -> None:
        self._now = now
        self._evidence = evidence
        machine = header.machine or Machine()
        self._constants = machine.constants
        self._recorded_at = header.recorded_at
        self._knows_constants = header.machine is not None
        self._known: set[tuple[str, str]] = set()
        """The pairs of a recorded and a live time that have passed."""
        self._live_times: dict[str, str] = {}
        """Those of them that are also written into replies."""
        self._instants: list[_Instant] = []
        self._began = evidence.began or now()
        self._zone_now = _Zone(_offset(self._began), evidence.machine.zone)
        self._zone_then = _Zone(0, ())
        if header.recorded_at:
            self._origin = _Instant(header.recorded_at.timestamp(), self._began.timestamp())
            self._latest = self._origin
            self._instants.append(self._origin)
            self._zone_then = _Zone(_offset(header.recorded_at), machine.zone)

    def reached(self, at: float | None) -> None:
        """Note that the run is now where the recording was, `at` seconds in."""
        if self._instants and at is not None:
            self._latest = self._instant(at)
            insort(self._instants, self._latest)

    def allow(self, recorded: str, live: str) -> None:
        """Note a time that wiretape itself has moved in a reply."""
        self._known.add((recorded, live))

    def remember(self, recorded: str, live: str) -> None:
        """Keep a pair for later: a conversation resends what the clock said earlier."""
        self._known.add((recorded, live))
        if _HAS_SECONDS.match(recorded) or _DATE.fullmatch(recorded):
            self._live_times[recorded] = live

    @property
    def has_live_times(self) -> bool:
        return bool(self._live_times)

    def live_edits(self, text: str) -> Iterator[Edit]:
        """Find the times that a reply repeats from a request, each with its live value.

        A date may as well be data that happens to be today's, so it counts only in a file's name.
        """
        if not any(recorded in text for recorded in self._live_times):
            return
        for match in timestamps.TIME.finditer(text):
            live = self._live_times.get(match[0])
            if live and (_HAS_SECONDS.match(match[0]) or _is_in_a_file_name(match)):
                yield Edit(match.start(), match.end(), live)

    def explain(self, mismatch: Mismatch, at: float | None) -> Iterator[Explanation]:
        for old, new in mismatch.twins(timestamps.TIME, _LONGEST_TIME):
            if self.explains(old[0], new[0], at, mismatch.path):
                yield Explanation("clock", "clock", old[0], new[0], old.start())
        for old, new in mismatch.twins(timestamps.MONTH_AND_YEAR, _LONGEST_TIME):
            if (old[0], new[0]) in self._known or self._is_this_month(old[0], new[0], at):
                yield Explanation("clock", "clock", old[0], new[0], old.start())
        yield from self._zone_names(mismatch)

    def explains(self, recorded: str, live: str, at: float | None, path: JsonPath = ()) -> bool:
        """Tell whether both are the time, for a request that was recorded `at` seconds in."""
        if (recorded, live) in self._known:
            return True
        if not self._instants or not timestamps.are_spelled_alike(recorded, live):
            return False
        current = self._instant(at or 0)
        for old in readings(recorded):
            for new in readings(live):
                if old.form == new.form and self._is_the_time(old, new, current, path):
                    return not self._was_edited(recorded, live)
        if dates := timestamps.dates_with_one_time(recorded, live):  # "Today at 09:00".
            return self.explains(*dates, at, path)
        return False

    def _was_edited(self, recorded: str, live: str) -> bool:
        """Tell whether the live date has taken the recorded one's place in the project's files."""
        is_constant = self._evidence.is_constant
        were_there = timestamps.days_of(recorded).intersection(self._constants)
        if all(map(is_constant, were_there)):
            return False
        return any(map(is_constant, timestamps.days_of(live)))

    @cached_property
    def _has_zone_left_the_code(self) -> bool:
        """Tell whether the project named the recording machine's zone then, and no longer does."""
        were_there = set(self._zone_then.names).intersection(self._constants)
        has_moved = self._zone_then.offset != self._zone_now.offset
        return has_moved and not all(map(self._evidence.is_constant, were_there))

    @cached_property
    def _only_clock(self) -> str | None:
        command = " ".join(self._evidence.command)
        return only_clock(lambda text: text in command or self._evidence.is_in_files(text))

    def _instant(self, at: float) -> _Instant:
        return _Instant(self._origin.recorded + at, self._now().timestamp())

    def _is_this_month(self, recorded: str, live: str, at: float | None) -> bool:
        if self._recorded_at is None:
            return False
        then = (self._recorded_at, self._recorded_at + timedelta(seconds=at or 0))
        now = self._now().astimezone(self._began.tzinfo)
        was = recorded in map(timestamps.month_and_year, then)
        return was and live in map(timestamps.month_and_year, (self._began, now))

    def _zone_names(self, mismatch: Mismatch) -> Iterator[Explanation]:
        """Explain a zone's full name, such as `Asia/Seoul`."""
        for old in self._zone_then.names:
            for new in self._zone_now.names:
                if "/" not in old and "/" not in new:
                    continue
                for match in mismatch.nearby(re.compile(rf"\b{re.escape(old)}\b"), _LONGEST_TIME):
                    live_start = match.start() + mismatch.shift
                    if old != new and mismatch.actual.startswith(new, live_start):
                        yield Explanation("clock", "zone", old, new, match.start())

    def _offsets(self, old: Reading, new: Reading) -> list[_Offsets]:
        """List the UTC offsets that the two values may have been written in."""
        machines = (self._zone_then.offset, self._zone_now.offset)
        if old.zone != new.zone:
            both_have_one = bool(old.zone and new.zone)
            is_named_alike = old.zone[-1:].isdigit() == new.zone[-1:].isdigit()
            if machines[0] == machines[1] or not both_have_one:
                return []
            if not is_named_alike and 0 not in machines:
                return []
            if self._zone_then.matches(old) and self._zone_now.matches(new):
                return [machines]
            return []
        if old.offset is None:
            return [_UTC, machines]
        if old.unit == DAY:  # A midnight names a day, which may be the machine's today.
            return [(old.offset, old.offset), _UTC, machines]
        return [(old.offset, old.offset)]

    def _is_the_time(self, old: Reading, new: Reading, current: _Instant, path: JsonPath) -> bool:
        """Tell whether both values lie equally far from the clock of their own run.

        A value with no zone may be local or UTC. Where only one of the two fits, it may as well be
        a change by just the zones' difference. So there has to be evidence for that one.
        """
        offsets = self._offsets(old, new)
        fitting = [zones for zones in offsets if self._fits(old, new, zones, current, path)]
        if len(fitting) == len(offsets) > 1:
            return True
        if old.zone == new.zone and old.unit != DAY and len({a - b for a, b in offsets}) == 1:
            return bool(fitting)  # The zone has not moved, so each reading expects the same time.
        return any(self._is_written_in(zones, old, new, current) for zones in fitting)

    def _is_written_in(self, zones: _Offsets, old: Reading, new: Reading, now: _Instant) -> bool:
        """Tell whether there is evidence that the agent wrote the two values in these zones."""
        if zones == (old.offset, old.offset):
            return True
        is_present = self._is_present(old, zones[0], now)
        if zones == _UTC:
            return self._only_clock == "utc" or (is_present and self._only_clock != "local")
        if self._has_zone_left_the_code:
            return False
        # A framework may tell the model the local date, whatever the project's own code reads.
        return is_present or old.zone != new.zone or self._only_clock != "utc"

    def _is_present(self, reading: Reading, zone: float, current: _Instant) -> bool:
        """Tell whether the recorded value was "now" or "today" in this zone."""
        value = reading.seconds - zone
        earliest = self._origin.recorded - _BEFORE_THE_RUN - reading.unit
        return not reading.has_date or earliest <= value <= current.recorded + TOLERANCE

    def _fits(
        self, old: Reading, new: Reading, zones: _Offsets, current: _Instant, path: JsonPath
    ) -> bool:
        """Tell whether they are equally far from the clock, if they were written in these zones."""
        unit = min(old.unit, new.unit)
        zone_then, zone_now = zones
        then = old.seconds - zone_then
        now = new.seconds - zone_now
        if not old.has_date:
            then = _on_nearest_day(then, current.recorded)
            now = _on_nearest_day(now, current.live)
        if not self._may_follow_the_clock(old, then, unit, current, path):
            return False
        for first, last in self._intervals(then, current, only_now=old.only_now):
            if unit:  # Rounded values must be the same number of whole units from the clock.
                units_then = _distances(then, first.recorded, last.recorded, zone_then, unit)
                units_now = _distances(now, first.live, last.live, zone_now, unit)
                if units_then & units_now:
                    return True
            elif _moved_with_the_run(now - then, first, last):
                return True
        return False

    def _may_follow_the_clock(
        self, reading: Reading, value: float, unit: int, current: _Instant, path: JsonPath
    ) -> bool:
        """Tell whether the recorded value lies in the run's own span, or a round distance away."""
        if not -_FURTHEST_BACK <= value - current.recorded <= _FURTHEST_AHEAD:
            return False
        start, end = self._origin.recorded - TOLERANCE, current.recorded + TOLERANCE
        if start - _BEFORE_THE_RUN <= value <= end:
            return True
        if reading.is_number:
            if path == ("url", "path") or _NAMES_NO_TIME.search(field_name(path)):
                return False
        elif not self._knows_constants:
            return True
        if unit == DAY:
            return True
        if unit and value % (HOUR / 4) == 0:  # The start of an hour, in some zone.
            return True
        return _has_round_distance(value - end, value - start + unit)

    def _intervals(
        self, value: float, current: _Instant, *, only_now: bool
    ) -> Iterator[tuple[_Instant, _Instant]]:
        """Yield the intervals of the run in which the agent may have read the clock."""
        instants = self._instants
        if not only_now:
            yield self._latest, current
            yield instants[0], instants[1] if len(instants) > 1 else current
        position = max(bisect_left(instants, (value,)), 1)
        before = instants[position - 1]
        after = instants[position] if position < len(instants) else current
        if before.recorded - _BEFORE_THE_RUN <= value <= after.recorded + TOLERANCE:
            yield before, after


def _moved_with_the_run(seconds: float, first: _Instant, last: _Instant) -> bool:
    """Tell whether a value is as much later as the run itself is, between these two instants."""
    low, high = sorted((first.live - first.recorded, last.live - last.recorded))
    return low - TOLERANCE <= seconds <= high + TOLERANCE


def _is_in_a_file_name(match: re.Match[str]) -> bool:
    before = match.string[max(match.start() - 2, 0) : match.start()]
    is_before_more = _AFTER_IN_A_NAME.match(match.string, match.end())
    return bool(is_before_more or _BEFORE_IN_A_NAME.search(before))


def _has_round_distance(low: float, high: float) -> bool:
    """Tell whether a usual number of minutes, up to 72 hours, or whole days lie in this range."""
    for minutes in _ROUND_MINUTES:
        if low <= minutes * MINUTE <= high or low <= -minutes * MINUTE <= high:
            return True
    unit = HOUR if abs(low) <= 73 * HOUR else DAY
    return high // unit * unit >= low


def _distances(value: float, start: float, end: float, zone: float, unit: int) -> set[int]:
    """Count the whole units from each moment of an interval to the value."""
    first, last = sorted(int((moment + zone) // unit) for moment in (start, end))
    ticks = range(first, min(last, first + 1000) + 1)
    return {int((value + zone) // unit) - tick for tick in ticks}


def _on_nearest_day(time_of_day: float, moment: float) -> float:
    return time_of_day + round((moment - time_of_day) / DAY) * DAY


def _offset(moment: datetime) -> float:
    offset = moment.utcoffset()
    return offset.total_seconds() if offset else 0.0
