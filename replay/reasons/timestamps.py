"""Read the dates and times that agents put in prompts and arguments."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice

DAY, HOUR, MINUTE = 86400, 3600, 60

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTH = rf"(?:{'|'.join(name.title() for name in _MONTHS)})[a-z]{{0,6}}\.?"
_WEEKDAY = rf"(?:{'|'.join(name.title() for name in _WEEKDAYS)})(?:[a-z]{{0,3}}day)?"
_NTH = r"\d{1,2}(?:st|nd|rd|th)?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:\s?[AaPp][Mm])?"
_ZONE_NAME = "UTC|GMT|[A-Z]{1,3}[SD]T|[CEW]ET|SGT|HKT|MSK"
_ZONE = rf"(?:Z|\ ?(?:UTC|GMT)?[+-]\d\d:?\d\d|\ (?:{_ZONE_NAME}))"

PATTERN = rf"""
    (?<![\d.])(?P<clock>
        20\d\d-\d\d-\d\d[T_-]\d\d-\d\d-\d\d(?!:)
      | (?:{_WEEKDAY},?\ )?
        (?: {_MONTH}\ +{_NTH}\ {_TIME}{_ZONE}?\ \d{{4}}
          | (?: \d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}} | \d{{1,2}}[-/.]\d{{1,2}}[-/.]\d{{4}}
              | {_MONTH}\ +{_NTH},?\ \d{{4}} | {_NTH}\ {_MONTH},?\ \d{{4}} )
            (?:(?:T|,?\ |\ at\ ){_TIME}{_ZONE}?)? )
        (?:,\ {_WEEKDAY}\b|\ \({_WEEKDAY}\))?
      | 20\d\d[01]\d[0-3]\d(?:[T_-]?\d{{6}}Z?)?
      | {_TIME}{_ZONE}? | [12]\d{{9}}(?:\d{{3}}){{0,3}}(?:\.\d+)?
    )(?!\d)
"""
"""Verbose syntax."""
TIME = re.compile(PATTERN, re.VERBOSE)

_FULL_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
MONTH_AND_YEAR = re.compile(rf"(?<!\d )\b(?:{'|'.join(_FULL_MONTHS)}) 20\d\d\b")

_TIME_PARTS = re.compile(
    r"(?<![\d+-])(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"(?:\s?(?P<half>[ap])m)?"
    r"(?P<zone>z| ?(?:utc|gmt)?(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)"
    rf"| (?:{_ZONE_NAME.lower()})\b)?"
)
_COMPACT = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)[t_-]?(\d\d)-?(\d\d)-?(\d\d)(?![:\d])")
_COMPACT_NUMBER = re.compile(r"(20\d\d)([01]\d)([0-3]\d)(\d{6})?")
_EPOCH = re.compile(r"(\d{10})((?:\d{3}){0,3})(?:\.(\d+))?")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_YEAR = re.compile(r"20(?<![\da-f]20)[2-9]\d")
_DATE_IN_CODE = re.compile(r"(\d{4}), ?(?:month=)?(\d\d?), ?(?:day=)?(\d\d?)\b")
_PIECE = re.compile(r"\d+(?:st|nd|rd|th)?|[A-Za-z]+|\s+|.")


@dataclass(frozen=True, slots=True)
class Reading:
    """One way to understand a date or time."""

    seconds: float
    """What the clock face says: since the epoch as if in UTC, or else since midnight."""
    unit: int
    """What it seems to be rounded to: a day, a minute, or 0 for seconds and finer."""
    form: str
    """Two readings are compared only if they were read the same way."""
    zone: str = ""
    """As it was written."""
    offset: float | None = None
    """From UTC, where the text gives it."""
    has_date: bool = True
    only_now: bool = False
    """Whether it can only be the present moment, and never "an hour ago" or the like."""
    is_number: bool = False


def readings(text: str) -> list[Reading]:
    """Read a date or time. There are two readings if it may be day-first or month-first."""
    text = text.lower()
    if epoch := _EPOCH.fullmatch(text):
        seconds = float(f"{epoch[1]}.{epoch[2]}{epoch[3] or 0}")
        # Snowflake IDs look like times in micro- or nanoseconds, so those count only as "now".
        form, only_now = f"epoch{len(epoch[2])}", len(epoch[2]) > 3
        return [Reading(seconds, _unit(seconds), form, "", 0, only_now=only_now, is_number=True)]
    is_number = bool(_NUMBER.fullmatch(text))
    if compact := _COMPACT_NUMBER.fullmatch(text):
        text = "-".join(filter(None, compact.groups()))
    elif is_number:
        return []
    text = _COMPACT.sub(r"\1-\2-\3 \4:\5:\6", text)
    seconds, zone, offset = 0.0, "", None
    if time := _TIME_PARTS.search(text):
        seconds, zone, offset = _since_midnight(time), time["zone"] or "", _zone_offset(time)
        text = f"{text[: time.start()]} {text[time.end() :]}"
    unit = _unit(seconds)
    if not text.strip():
        unit = min(unit, MINUTE)
        return [Reading(seconds, unit, "time", zone, offset, has_date=False, only_now=True)]
    return [
        Reading(day + seconds, unit, f"{order} {bool(time)}", zone, offset, is_number=is_number)
        for order, day in _days(text)
    ]


def days_of(text: str) -> set[str]:
    """Return the day that a date or time names, as 2026-03-10, in each way to read it."""
    dated = (each for each in readings(text) if each.has_date and "epoch" not in each.form)
    return {datetime.fromtimestamp(each.seconds, UTC).date().isoformat() for each in dated}


def days_in(text: str, most: int) -> set[str]:
    """Collect the days that a text names, also as code does. Past `most` it is data: none."""
    years = list(islice(_YEAR.finditer(text), most + 1))
    if len(years) > most:
        return set()
    stretches = {text[max(year.start() - 20, 0) : year.end() + 20] for year in years}
    return {day for stretch in stretches for day in _days_around_a_year(stretch)}


@lru_cache(maxsize=4096)
def _days_around_a_year(stretch: str) -> frozenset[str]:
    dates = set(TIME.findall(_DATE_IN_CODE.sub(r"\1-\2-\3", stretch)))
    return frozenset(day for date in dates for day in days_of(date))


def are_spelled_alike(old: str, new: str) -> bool:
    """Tell whether one format could have written both. Their zones are left aside."""
    if _EPOCH.fullmatch(old) and _EPOCH.fullmatch(new):
        return True
    old_pieces, new_pieces = _PIECE.findall(_without_zone(old)), _PIECE.findall(_without_zone(new))
    if len(old_pieces) != len(new_pieces):
        return False
    return all(map(_are_alike, old_pieces, new_pieces))


def dates_with_one_time(old: str, new: str) -> tuple[str, str] | None:
    """Return the two dates, if the same time of day follows both."""
    old_time, new_time = _TIME_PARTS.search(old.lower()), _TIME_PARTS.search(new.lower())
    if not old_time or not new_time or not old_time.start():
        return None
    if old[old_time.start() :] != new[new_time.start() :]:
        return None
    joint = re.compile(r"(?:T|,? | at )\Z")
    return joint.sub("", old[: old_time.start()]), joint.sub("", new[: new_time.start()])


def month_and_year(moment: datetime) -> str:
    return f"{_FULL_MONTHS[moment.month - 1]} {moment.year}"


def _without_zone(text: str) -> str:
    time = _TIME_PARTS.search(text.lower())
    if time and time["zone"]:
        return text[: time.start("zone")] + text[time.end("zone") :]
    return text


def _are_alike(old: str, new: str) -> bool:
    """Tell whether one format could have written both pieces, each a number, word or sign."""
    if old[0].isdigit() and new[0].isdigit():
        one_is_padded = {len(old), len(new)} == {1, 2} and max(old, new, key=len)[0] == "0"
        return old.isdigit() == new.isdigit() and not one_is_padded
    if old.lower() in ("am", "pm"):
        return old[1:] == new[1:]
    if old.isalpha() and new.isalpha() and min(len(old), len(new)) >= 3:
        # The name of a month or a day, short or in full. May is both.
        is_short = [len(name) == 3 or name == "Sept" for name in (old, new)]
        return is_short[0] == is_short[1] or "May" in (old, new)
    return old == new or (old.isspace() and new.isspace())


def _since_midnight(time: re.Match[str]) -> float:
    hours = int(time["hour"])
    if time["half"]:
        hours = hours % 12 + (12 if time["half"] == "p" else 0)
    seconds = float((time["second"] or "0").replace(",", "."))
    return hours * HOUR + int(time["minute"]) * MINUTE + seconds


def _zone_offset(time: re.Match[str]) -> float | None:
    if time["sign"]:
        offset = int(time["hours"]) * HOUR + int(time["minutes"]) * MINUTE
        return offset if time["sign"] == "+" else -offset
    return 0 if time["zone"] in ("z", " utc", " gmt") else None


def _unit(seconds: float) -> int:
    if seconds % DAY == 0:
        return DAY
    if seconds % MINUTE == 0:
        return MINUTE
    return 0


def _days(text: str) -> list[tuple[str, float]]:
    """List each valid way to read the date: the order of its parts, and its midnight."""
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
