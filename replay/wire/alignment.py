"""Where two sequences differ, found in bounded time."""

from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher

_MOST_COMPARISONS = 4_000_000


def shared_prefix[T](a: Sequence[T], b: Sequence[T]) -> int:
    """The length of their common beginning, by bisection so that the comparing is native."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if a[low:middle] == b[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def changed_span[T](old: Sequence[T], new: Sequence[T]) -> tuple[range, range]:
    """What is left of each without their common beginning and end."""
    head = shared_prefix(old, new)
    tail = shared_prefix(old[head:][::-1], new[head:][::-1])
    return range(head, len(old) - tail), range(head, len(new) - tail)


def changed_blocks[T: Hashable](old: Sequence[T], new: Sequence[T]) -> list[tuple[range, range]]:
    """Each stretch of `old` that gave way to one of `new`. Just one, if they are very long."""
    a, b = changed_span(old, new)
    if len(a) * len(b) > _MOST_COMPARISONS:
        return [(a, b)]
    matcher = SequenceMatcher(None, old[a.start : a.stop], new[b.start : b.stop])
    return [
        (a[i:i_end], b[j:j_end])
        for tag, i, i_end, j, j_end in matcher.get_opcodes()
        if tag != "equal"
    ]
