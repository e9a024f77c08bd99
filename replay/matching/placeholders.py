"""A redacted value in the cassette matches whatever stands in its place."""

import re

from ..redaction.secrets import PLACEHOLDER

# Within a longer text it stands for one word, so that words added after it are still drift.
_WORD = re.compile(r"""[^\s"'&;|<>\\]*""")


def fits(recorded: str, actual: str) -> bool:
    first, *rest = recorded.split(PLACEHOLDER)
    if not rest or not actual.startswith(first):
        return False
    ends = {len(first)}
    for literal in rest:
        ends = {
            end + len(literal)
            for start in ends
            for end in range(start, _word_end(actual, start) + 1)
            if actual.startswith(literal, end)
        }
    return len(actual) in ends


def _word_end(text: str, start: int) -> int:
    word = _WORD.match(text, start)
    return word.end() if word else start
