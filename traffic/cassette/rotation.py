"""What `--rotate` and `--keep` say: how large and how old a segment and its folder may get."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}
_SIZES = {
    **_BYTES,
    "k": 10**3,
    "g": 10**9,
    "t": 10**12,
    **{f"{unit}i{b}": 1024**power for power, unit in enumerate("kmgt", 1) for b in ("", "b")},
}
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 7 * 86_400}
_AGES = {
    **_SECONDS,
    "s": 1,
    "sec": 1,
    "min": 60,
    "h": 3600,
    "hr": 3600,
    "d": 86_400,
    "w": 7 * 86_400,
}
_AMOUNT = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*([a-z]*)")
_SEGMENTS_KEPT = 10
"""A segment is at most this part of what is kept, as only whole ones are deleted."""


@dataclass(frozen=True)
class Limit:
    size: float = math.inf
    age: float = math.inf
    """In seconds."""

    def __str__(self) -> str:
        parts = [_size_in_words(self.size)] if self.size < math.inf else []
        parts += [_age_in_words(self.age)] if self.age < math.inf else []
        return " and ".join(parts)


_SEGMENT = Limit(16 * 10**6, 3600)
_FOLDER = Limit(size=2 * 10**9)


@dataclass(frozen=True)
class Rotation:
    segment: Limit
    keep: Limit

    @classmethod
    def of(cls, rotate: Limit | None, keep: Limit | None) -> "Rotation":
        """Fill in the defaults."""
        rotate, keep = rotate or Limit(), keep or _FOLDER
        size = rotate.size if rotate.size < math.inf else _SEGMENT.size
        age = rotate.age if rotate.age < math.inf else _SEGMENT.age
        size, age = min(size, keep.size / _SEGMENTS_KEPT), min(age, keep.age / _SEGMENTS_KEPT)
        return cls(Limit(size, age), keep)


def parse_limit(values: Iterable[str]) -> Limit | None:
    """Read a size, an age or one of each. Raise `ValueError` with the cause."""
    found: dict[str, float] = {}
    for text in (part.strip() for value in values for part in value.split(",")):
        kind, amount = _parse_amount(text)
        if kind in found:
            raise ValueError("give at most one size and one age")
        found[kind] = amount
    return Limit(**found) if found else None


def _parse_amount(text: str) -> tuple[str, float]:
    match = _AMOUNT.fullmatch(text.lower())
    if match and float(match[1]):
        number, unit = match.groups()
        if unit in _SIZES:
            return "size", float(number) * _SIZES[unit]
        if seconds := _AGES.get(unit) or _AGES.get(unit.removesuffix("s")):
            return "age", float(number) * seconds
        if unit == "m":  # A wrong guess would delete recordings.
            raise ValueError(f"{text} may be a size or an age. Write {number}MB or {number}min")
    raise ValueError(f"{text!r} is not a size such as 2GB, or an age such as 7d, 12h or 30min")


def _size_in_words(size: float) -> str:
    unit = max(
        (unit for unit in _BYTES if _BYTES[unit] <= size), key=_BYTES.__getitem__, default="b"
    )
    return f"{size / _BYTES[unit]:.4g} {unit.upper()}"


def _age_in_words(age: float) -> str:
    whole = [unit for unit in _SECONDS if age % _SECONDS[unit] == 0 and unit != "week"]
    unit = whole[-1] if whole else "second"
    count = age / _SECONDS[unit]
    return f"{count:g} {unit}{'' if count == 1 else 's'}"
