"""The reason `tool_noise`: a known program prints the value anew on each run.

It holds only in a tool's result, and only where the text proves which program wrote it.
`programs/` has one row for each program.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache

from .explanation import Explanation, Mismatch
from .programs import PROGRAMS, Noise, find_noise

_PROCESS_ID_PATTERNS = {
    program.name: program.process_id for program in PROGRAMS if program.process_id
}


def explain(mismatch: Mismatch) -> Iterator[Explanation]:
    """Explain the mismatch if both texts have the same kind of noise there."""
    recorded = _noise_in(mismatch.recorded)
    for old in _starting_within(recorded, mismatch.equal_since, mismatch.position):
        live_start = old.start + mismatch.shift
        for new in _starting_within(_noise_in(mismatch.actual), live_start, live_start):
            if old.key == new.key and mismatch.is_covered(old.end, new.end):
                old_text = mismatch.recorded[old.start : old.end]
                new_text = mismatch.actual[new.start : new.end]
                handle = _process_ids_in(old.program, old_text, new_text)
                yield Explanation(
                    "tool_noise", old.program, old_text, new_text, old.start, handle=handle
                )


def _process_ids_in(program: str, old_text: str, new_text: str) -> tuple[str, str] | None:
    if pattern := _PROCESS_ID_PATTERNS.get(program):
        old, new = re.match(pattern, old_text), re.match(pattern, new_text)
        if old and new and old[1] != new[1]:
            return old[1], new[1]
    return None


@lru_cache(maxsize=8)  # One text is asked about once for each value in it that differs.
def _noise_in(text: str) -> list[Noise]:
    return find_noise(text)


def _starting_within(noise: list[Noise], first: int, last: int) -> list[Noise]:
    low = bisect_left(noise, first, key=lambda each: each.start)
    high = bisect_right(noise, last, key=lambda each: each.start)
    return noise[low:high]
