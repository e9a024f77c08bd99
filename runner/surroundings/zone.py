"""Choose the time zone in which an agent is replayed: the one that it was recorded in.

A time with no zone does not say how it was meant. In another zone, "two hours ago" by the local
clock reads just as "an hour ago" by UTC does. In the same zone, the two cannot be confused.
"""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo

from ...replay.reasons.evidence import Evidence
from ...traffic.cassette.model import Header


def in_recorded_zone(header: Header, evidence: Evidence) -> tuple[Evidence, dict[str, str]]:
    """Return the evidence of a run in that zone, and the variables that put the agent there."""
    if header.recorded_at is None or header.machine is None or evidence.began is None:
        return evidence, {}
    if header.recorded_at.utcoffset() == evidence.began.utcoffset():
        return evidence, {}
    name, zone = _zone_of(header.recorded_at, header.machine.zone)
    began = evidence.began.astimezone(zone)
    machine = replace(evidence.machine, zone=tuple(dict.fromkeys([began.tzname() or name, name])))
    return replace(evidence, began=began, machine=machine), {"TZ": name}


def _zone_of(moment: datetime, names: tuple[str, ...]) -> tuple[str, tzinfo]:
    """Find the zone by its name, or else make one with its offset."""
    from zoneinfo import ZoneInfo

    offset = moment.utcoffset() or timedelta()
    for name in reversed(names):
        with suppress(KeyError, ValueError, OSError):
            zone = ZoneInfo(name)
            if moment.astimezone(zone).utcoffset() == offset:
                return name, zone
    name = next((each for each in names if re.fullmatch("[A-Za-z0-9+-]{3,6}", each)), "LOCAL")
    return _as_posix(name, offset), timezone(offset, name)


def _as_posix(name: str, offset: timedelta) -> str:
    """Spell a zone that needs no database. POSIX counts westwards."""
    hours, minutes = divmod(abs(offset) // timedelta(minutes=1), 60)
    sign = "-" if offset > timedelta() else ""
    quoted = name if name.isalpha() else f"<{name}>"
    return f"{quoted}{sign}{hours}" + (f":{minutes:02}" if minutes else "")
