"""The user's own patterns, applied so that a JSON body stays valid."""

import re
from collections.abc import Iterator, Sequence

from ..wire.edits import Edit
from .secrets import PLACEHOLDER

# A match must not swallow a quote or half an escape, however greedy its pattern is.
_STRETCH = re.compile(r'\\u[0-9a-fA-F]{4}|\\+[nrt"]?|"|((?:[^"\\]|\\/)+)')
_BARE_NUMBERS = re.compile(r"\s*:[\s\d.eE+,\[\]{}-]*(?:(?:true|false|null)[\s,\]}]*)?")
_NUMBER = re.compile(r"-?\d[\d.eE+-]*")


def find_patterns(text: str, patterns: Sequence[re.Pattern[str]]) -> Iterator[Edit]:
    for stretch in _STRETCH.finditer(text) if patterns else ():
        if not stretch[1]:
            continue
        start = stretch.start()
        is_syntax = text[start - 1 : start] == '"' and _BARE_NUMBERS.fullmatch(stretch[1])
        for pattern in patterns:
            if is_syntax:  # A number has to stay one.
                numbers = (n for n in _NUMBER.finditer(stretch[1]) if pattern.search(n[0]))
                yield from (Edit(start + n.start(), start + n.end(), "0") for n in numbers)
                continue
            for match in pattern.finditer(stretch[1]):
                if match[0] and match[0] not in PLACEHOLDER and PLACEHOLDER not in match[0]:
                    yield Edit(start + match.start(), start + match.end(), PLACEHOLDER)
