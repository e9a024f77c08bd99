"""A redacted value in the cassette matches whatever stands in its place."""

import re
from collections.abc import Iterator

from ..redaction.secrets import PLACEHOLDER

# Within a longer text it stands for one word, so that words added after it are still drift.
_WORD = re.compile(r"""[^\s"'&;|<>\\]*""")


def fits(recorded: str, actual: str) -> bool:
    first, *rest = recorded.split(PLACEHOLDER)
    if not rest or not actual.startswith(first):
        return False
    ends = {len(first)}
    for literal in rest:
        ends = {end + len(literal) for start in ends for end in _places(literal, actual, start)}
    return len(actual) in ends


def _places(literal: str, text: str, start: int) -> Iterator[int]:
    """Where the literal may begin: anywhere in the word at `start`, or just after it."""
    word = _WORD.match(text, start)
    limit = (word.end() if word else start) + len(literal)
    while (start := text.find(literal, start, limit)) >= 0:
        yield start
        start += 1
