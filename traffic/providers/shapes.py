"""Reads JSON of any shape without raising. A value of the wrong type reads as absent.

Most functions take a value and the keys that lead into it: `text(event, "delta", "text")`.
"""

from collections.abc import Iterable

from ..wire import jsontree
from ..wire.jsontree import Json

type Object = dict[str, Json]

_LARGEST_NUMBER = 2**53


def at(value: Json, *keys: str) -> Json:
    """Return whatever is at the keys, or `None`."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def obj(value: Json, *keys: str) -> Object:
    """Return the object at the keys, or an empty one."""
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}


def items(value: Json, *keys: str) -> list[Json]:
    """Return an array's items. A lone value is an array of one, as several APIs allow."""
    found = at(value, *keys)
    if isinstance(found, list):
        return found
    if found is None:
        return []
    return [found]


def string(value: Json, *keys: str) -> str | None:
    """Return the string at the keys, or `None` if it is absent or empty."""
    found = at(value, *keys)
    return found if isinstance(found, str) and found else None


def text(value: Json, *keys: str) -> str:
    """Return the string at the keys, or an empty one."""
    return string(value, *keys) or ""


def first_string(value: Json, names: Iterable[str]) -> str | None:
    """Return the string under the first of these names that has one."""
    for name in names:
        if found := string(value, name):
            return found
    return None


def amount(value: Json, *keys: str) -> float | None:
    """Return the number at the keys, unless it is negative or absurdly large."""
    found = at(value, *keys)
    if isinstance(found, bool) or not isinstance(found, int | float):
        return None
    return float(found) if 0 <= found < _LARGEST_NUMBER else None


def count(value: Json, *keys: str) -> int | None:
    """Do as `amount`, for a whole number."""
    found = amount(value, *keys)
    return None if found is None else int(found)


def first_known(*counts: int | None) -> int | None:
    for number in counts:
        if number is not None:
            return number
    return None


def add_counts(base: int | None, *extras: int | None) -> int | None:
    """Add the extras that were reported to the base. The sum is unknown if the base is."""
    if base is None:
        return None
    return base + sum(extra or 0 for extra in extras)


def latest(values: Iterable[Json], *keys: str) -> Json:
    """Look at the keys in each of the values, and return the last find that is not empty."""
    for value in reversed(list(values)):
        if found := at(value, *keys):
            return found
    return None


def as_text(value: Json) -> str:
    """Return a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else jsontree.text(value)


def arguments(value: Json) -> Json:
    """Parse a tool's arguments, which may be JSON in a string, or left out if there are none."""
    if value is None:
        return {}
    if not isinstance(value, str):
        return value
    if value.strip() in ("", "null"):
        return {}
    parsed = jsontree.container(value)
    return value if parsed is None else parsed


def error_in(value: Json) -> str | None:
    """Return the message under `error`, where nearly every API puts one."""
    error = at(value, "error")
    if not error:
        return None
    return string(error, "message") or as_text(error)
