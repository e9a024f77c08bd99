"""Walk a recorded and a live text together, and ask for an explanation wherever they are unequal.

Only the spots that differ are looked at, so a long prompt with one date in it costs little, and a
value that is the same in both texts is never taken for anything.
"""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from ...traffic.wire.jsontree import JsonPath
from ..reasons.explanation import Explanation, Mismatch

type Explain = Callable[[Mismatch], Explanation | None]

_WORD = re.compile(r"\w+|\W")
_LOOK_AHEAD = 2000
"""How many characters are searched for the spot where the texts agree again."""
_MOST_CHANGES = 40


def explanations(
    path: JsonPath, recorded: str, actual: str, explain: Explain, *, past_changes: bool
) -> Iterator[Explanation]:
    """Yield the explanations in order. Unless `past_changes`, stop where there is none."""
    start, shift, changes = 0, 0, 0
    while True:
        position = start + _equal_length(recorded, start, actual, start + shift)
        if position == len(recorded) and position + shift == len(actual):
            return
        explanation = explain(Mismatch(path, recorded, actual, position, start, shift))
        if explanation and explanation.recorded != explanation.actual:
            yield explanation
            start = explanation.end
            shift += len(explanation.actual) - len(explanation.recorded)
            continue
        changes += 1
        if not past_changes or changes > _MOST_CHANGES:
            return
        agreement = _next_agreement(recorded, position, actual, position + shift)
        if agreement is None:
            return
        start, shift = agreement[0], agreement[1] - agreement[0]


def _equal_length(old: str, old_start: int, new: str, new_start: int) -> int:
    """Count the equal characters from these spots on, in steps that keep the comparing native."""
    limit = min(len(old) - old_start, len(new) - new_start)
    length, step = 0, 64
    while step and length < limit:
        step = min(step, limit - length)
        piece = old[old_start + length : old_start + length + step]
        if new.startswith(piece, new_start + length):
            length += step
            step = min(step * 2, 1 << 20)
        else:
            step //= 2
    return length


def _next_agreement(old: str, old_start: int, new: str, new_start: int) -> tuple[int, int] | None:
    skipped = _before_agreement(
        old[old_start : old_start + _LOOK_AHEAD], new[new_start : new_start + _LOOK_AHEAD]
    )
    if skipped is None:
        return None
    return old_start + skipped[0], new_start + skipped[1]


@lru_cache(maxsize=8 * _MOST_CHANGES)
def _before_agreement(old: str, new: str) -> tuple[int, int] | None:
    """Count the characters to skip in each. One finding walks the same texts many times."""
    old_words, new_words = _WORD.findall(old)[:200], _WORD.findall(new)[:200]
    matcher = SequenceMatcher(None, old_words, new_words, autojunk=False)
    first = matcher.find_longest_match()
    if not first.size:
        return None
    # This finds the first of `get_matching_blocks()`, without the cost of all the others.
    while (earlier := matcher.find_longest_match(0, first.a, 0, first.b)).size:
        first = earlier
    return sum(map(len, old_words[: first.a])), sum(map(len, new_words[: first.b]))
