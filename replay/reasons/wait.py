"""The reason `wait`: wiretape cut a recorded wait short, and the agent passes the short one on.

The recorded value has to be the wait that a reply asked for, and the live value the one that
wiretape gave in its place. A word such as "retry" or "wait" has to stand beside it or name its
field, since a quantity may be 6 as well.
"""

import math
import re
from collections.abc import Iterator, Sequence

from ...traffic.wire.jsontree import JsonPath
from ...traffic.wire.waits import Wait
from ..difference import Difference
from .explanation import Explanation, Mismatch

_NUMBER = re.compile(r"(?<![\d.])\d{1,15}(?:\.\d{1,15})?(?!\.?\d)")
_NAMES_A_WAIT = re.compile(
    r"(?i)retr[yi]|wait|sleep|slept|delay|paus|back.?off|again|reset|rate.?limit|throttl|cool.?down"
    r"|poll|interval|estimated_time"
)
_REACH = 40
"""How many characters from the number that word may stand."""


class Waits:
    """The waits that one replay has cut short."""

    def __init__(self) -> None:
        self.seconds = 0.0
        """How much waiting the agent has been spared."""
        self._numbers: set[tuple[float, float]] = set()
        self._times: dict[str, set[str]] = {}

    def add(self, waits: Sequence[Wait]) -> None:
        """Take the waits of one reply."""
        self.seconds += max(wait.seconds for wait in waits)
        self._numbers |= number_pairs(waits) | {(round(self.seconds, 6), 0)}
        for wait in waits:
            if wait.is_a_time:
                self._times.setdefault(wait.recorded, set()).add(wait.short)

    def explain(self, mismatch: Mismatch) -> Iterator[Explanation]:
        for old, shorts in self._times.items():
            for match in mismatch.nearby(re.compile(re.escape(old)), len(old)):
                for new in shorts:
                    if mismatch.actual.startswith(new, match.start() + mismatch.shift):
                        yield Explanation("wait", "time", old, new, match.start())
        for old, new in mismatch.twins(_NUMBER, _REACH) if self._numbers else ():
            if self._is_pair(mismatch.path, old, new[0]):
                yield Explanation("wait", "duration", old[0], new[0], old.start())

    def explains(self, recorded: str, live: str, path: JsonPath) -> bool:
        """Do the same for two JSON numbers."""
        if live in self._times.get(recorded, ()):
            return True
        number = _NUMBER.fullmatch(recorded)
        if number is None or not _NUMBER.fullmatch(live):
            return False
        return self._is_pair(path, number, live)

    def explains_whole(self, difference: Difference) -> bool:
        """Tell whether an expected value differs from the live one in these waits alone."""
        old, new = difference.recorded, difference.actual
        if isinstance(old, int | float) and isinstance(new, int | float):
            return self.explains(str(old), str(new), difference.path)
        if not (isinstance(old, str) and isinstance(new, str)):
            return False
        if new in self._times.get(old, ()):
            return True
        if _NUMBER.split(old) != _NUMBER.split(new):
            return False
        return all(
            a[0] == b[0] or self._is_pair(difference.path, a, b[0])
            for a, b in zip(_NUMBER.finditer(old), _NUMBER.finditer(new), strict=True)
        )

    def _is_pair(self, path: JsonPath, old: re.Match[str], new: str) -> bool:
        return (float(old[0]), float(new)) in self._numbers and _is_named(path, old)


def number_pairs(waits: Sequence[Wait]) -> set[tuple[float, float]]:
    """List what an agent may make of each wait, with what it then makes of the short one."""
    pairs: set[tuple[float, float]] = set()
    for wait in waits:
        old, new = wait.seconds, wait.short_seconds
        pairs |= {(old, new), (old * 1000, new * 1000), (old + 1, new + 1)}
        pairs |= {(math.floor(old), math.floor(new)), (math.ceil(old), math.ceil(new))}
        if not wait.is_a_time:
            numbers = (map(float, _NUMBER.findall(text)) for text in (wait.recorded, wait.short))
            pairs.update(zip(*numbers, strict=False))
    return {(round(old, 6), round(new, 6)) for old, new in pairs if old != new}


def mentions(
    path: JsonPath, text: str, waits: Sequence[Wait], *, even_named: bool
) -> Iterator[re.Match[str]]:
    """Find the numbers in a text that may be one of these waits, and could not be explained."""
    wanted = {old for old, _ in number_pairs(waits)} if even_named else set[float]()
    for wait in waits:
        wanted |= {wait.seconds, wait.seconds * 1000}
    for number in _NUMBER.finditer(text):
        if float(number[0]) in wanted - {0} and (even_named or not _is_named(path, number)):
            yield number


def _is_named(path: JsonPath, number: re.Match[str]) -> bool:
    """Look in its field's name and, in a text, at the words beside it."""
    names = [key for key in path if isinstance(key, str)]
    around = number.string[max(number.start() - _REACH, 0) : number.end() + _REACH]
    return bool(_NAMES_A_WAIT.search(f"{' '.join(names[-2:])} {around}"))
