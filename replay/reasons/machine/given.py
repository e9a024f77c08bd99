"""Find the values in a text that look like a machine's, so that they can be traced to an input.

A version, size, time or ID that a variable or an ignored file gave to the run is not the machine's.
"""

import hashlib
import re

from ....traffic.wire.late_regex import late_regex

_UNIT = r"(?:[mµun]?s|secs?|seconds?|m|mins?|minutes?|h|hours?|days?|[kKMGT]i?B?|B|bytes)"
_VALUE = late_regex(
    r"(?<![A-Za-z0-9.])(?:"
    r"(?P<id>(?=[0-9a-f-]{0,8}\d)(?=[\d-]{0,40}[a-f])[0-9a-f]{7,64}(?:-[0-9a-f]{4,12}){0,4})"
    r"|v?(?P<parts>\d{1,15}(?:\.\d+){2,3}|\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?"
    r"|\d\d?:\d\d(?::\d\d)?|\d{10}(?:\d{3})?)"
    rf"|(?P<number>\d{{1,9}}(?:\.\d{{1,9}})?)(?: ?(?P<unit>{_UNIT}))?"
    r")(?![A-Ya-z0-9])"
)


def traceable_values(text: str, *, with_numbers: bool) -> set[str]:
    """A number with no unit stands in any long text by chance, so it counts only if asked for."""
    found: set[str] = set()
    for match in _VALUE.finditer(text):
        if value := match["id"] or match["parts"]:
            found.add(value)
        if match["unit"]:
            found.add(match["number"] + match["unit"])
        if match["number"] and with_numbers:
            found.add(match["number"])
    return found


def is_a_number(value: str) -> bool:
    return bool(re.fullmatch(r"\d{1,9}(?:\.\d+)?", value))


def digest_of_value(value: str) -> str:
    """A cassette keeps this, as the value itself may be masked later."""
    return hashlib.sha256(f"given {value}".encode()).hexdigest()[:8]
