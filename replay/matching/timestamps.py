"""Reads the dates and times that agents put in prompts and arguments."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

DAY, MINUTE = 86400, 60

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTH = rf"(?:{'|'.join(name.title() for name in _MONTHS)})[a-z]{{0,6}}\.?"
_WEEKDAY = rf"(?:{'|'.join(name.title() for name in _WEEKDAYS)})(?:[a-z]{{0,3}}day)?"
_NTH = r"\d{1,2}(?:st|nd|rd|th)?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:\s?[AaPp][Mm])?"
_ZONE = r"(?:Z|\ ?(?:UTC|GMT)?[+-]\d\d:?\d\d|\ (?:UTC|GMT|[A-Z]{1,3}[SD]T|[CEW]ET))"

PATTERN = rf"""
    (?<![\d.])(?P<clock>
        20\d\d-\d\d-\d\d[T_-]\d\d-\d\d-\d\d(?!:)
      | (?:{_WEEKDAY},?\ )?
        (?: {_MONTH}\ +{_NTH}\ {_TIME}{_ZONE}?\ \d{{4}}
          | (?: \d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}} | \d{{1,2}}[-/.]\d{{1,2}}[-/.]\d{{4}}
              | {_MONTH}\ +{_NTH},?\ \d{{4}} | {_NTH}\ {_MONTH},?\ \d{{4}} )
            (?:(?:T|,?\ |\ at\ ){_TIME}{_ZONE}?)? )
        (?:,\ {_WEEKDAY}\b|\ \({_WEEKDAY}\))?
      | 20\d\d[01]\d[0-3]\d(?:[T_-]\d{{6}}Z?)?
      | {_TIME}{_ZONE}? | [12]\d{{9}}(?:\d{{3}}){{0,3}}(?:\.\d+)?
    )(?!\d)
"""
"""Verbose syntax."""

_TIME_PARTS = re.compile(
    r"(?<![\d+-])(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s?([ap])m)?"
    r"(?:(z)| ?(?:utc|gmt)?([+-])(\d\d):?(\d\d)| (utc|gmt)| [a-z]{1,3}[sd]t\b| [cew]et)?"
)
_COMPACT = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)[t_-](\d\d)-?(\d\d)-?(\d\d)(?!:)")
_COMPACT_DATE = re.compile(r"^(20\d\d)([01]\d)([0-3]\d)$")
_EPOCH = re.compile(r"(\d{10})((?:\d{3}){0,3})(?:\.(\d+))?")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?")


@dataclass(frozen=True, slots=True)
class Reading:
    seconds: float
    """Since the epoch, as if in UTC where `zoned` is false; since midnight for a time alone."""
    zoned: bool
    unit: int
    """What it seems to be rounded to: a day, a minute, or 0 for seconds and finer."""
    has_date: bool = True
    only_now: bool = False
    form: str = ""
    """Two readings are compared only if they were read the same way."""


def readings(text: str) -> list[Reading]:
    """Two, where it may be day-first or month-first. None, if it is no real date."""
    text = text.lower()
    if epoch := _EPOCH.fullmatch(text):
        seconds = float(f"{epoch[1]}.{epoch[2]}{epoch[3] or 0}")
        # Snowflake IDs look like times in micro- or nanoseconds, so those count only as "now".
        form, only_now = f"epoch{len(epoch[2])}", len(epoch[2]) > 3
        return [Reading(seconds, True, _unit(seconds), only_now=only_now, form=form)]
    text = _COMPACT_DATE.sub(r"\1-\2-\3", text)
    if _NUMBER.fullmatch(text):
        return []
    text = _COMPACT.sub(r"\1-\2-\3 \4:\5:\6", text)
    seconds, offset = 0.0, None
    if time := _TIME_PARTS.search(text):
        hour, minute, second, half, zulu, sign, zone_hours, zone_minutes, named = time.groups()
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        seconds = hours * 3600 + int(minute) * 60 + float((second or "0").replace(",", "."))
        if sign:
            offset = int(f"{sign}1") * (int(zone_hours) * 3600 + int(zone_minutes) * 60)
        elif zulu or named:
            offset = 0
        text = f"{text[: time.start()]} {text[time.end() :]}"
    since_midnight, zoned, unit = seconds - (offset or 0), offset is not None, _unit(seconds)
    if not text.strip():
        return [
            Reading(
                since_midnight, zoned, min(unit, MINUTE), has_date=False, only_now=True, form="time"
            )
        ]
    if unit == DAY:  # A midnight names a day, whichever zone it is in.
        since_midnight, zoned = 0, False
    return [
        Reading(day + since_midnight, zoned, unit, form=f"{order} {bool(time)}")
        for order, day in _days(text)
    ]


def _unit(seconds: float) -> int:
    return DAY if seconds % DAY == 0 else MINUTE if seconds % MINUTE == 0 else 0


def _days(text: str) -> list[tuple[str, float]]:
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    words = [word[:3] for word in re.findall(r"[a-z]{3,}", text)]
    months = [_MONTHS.index(word) + 1 for word in words if word in _MONTHS]
    if months and len(numbers) == 2:
        orders = {"named": (numbers[1], months[0], numbers[0])}
    elif len(numbers) == 3 and numbers[0] > 31:
        orders = {"ymd": (numbers[0], numbers[1], numbers[2])}
    elif len(numbers) == 3:
        a, b, year = numbers
        orders = {"dmy": (year, b, a), "mdy": (year, a, b)}
    else:
        return []
    days: list[tuple[str, float]] = []
    for order, (year, month, day) in orders.items():
        try:
            moment = datetime(year, month, day, tzinfo=UTC)
        except (ValueError, OverflowError):
            continue
        if all(word == _WEEKDAYS[moment.weekday()] for word in words if word in _WEEKDAYS):
            days.append((order, moment.timestamp()))
    return days
