"""Proposes the narrowest rules for what varies by itself.

It takes two replays of the unchanged agent. A value that differs from the recording, and between
the two, varies by itself. One that is the same in both has changed, and no rule should hide it.
"""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import unquote, urlsplit

from .cassette.model import Cassette
from .matching import volatile
from .matching.compare import Difference
from .matching.matcher import Nearest
from .matching.rules import Rule
from .wire.jsontree import JsonPath, format_path

_WORD = re.compile(r"(\d+\.\d+(?![\w.])|[^\W_]+)")
_CLASSES = (r"\d+", r"\d+\.\d+", "[0-9a-f]+", "[A-Za-z0-9]+", r"[\w-]+", r"\S+", r"[^\n]*")
_CONTEXT = 24


@dataclass(frozen=True)
class Calibration:
    rules: list[Rule]
    changes: list[tuple[int, Difference]]
    """By step: what differs in the same way on each run, or in one that no narrow rule covers."""


def calibrate(
    cassette: Cassette, first: Sequence[Nearest], second: Sequence[Nearest]
) -> Calibration:
    one, two = (
        {(n.index, d.path): d for n in run for d in n.differences} for run in (first, second)
    )
    found: dict[tuple[Rule, JsonPath], list[JsonPath]] = {}
    changes: list[tuple[int, Difference]] = []
    for (index, path), difference in (two | one).items():
        a, b = (
            run[index, path].actual if (index, path) in run else difference.recorded
            for run in (one, two)
        )
        patterns = _patterns(difference.recorded, a, b)
        if patterns == [None] and isinstance(path[-1], int):
            patterns = []  # A list in another order: a rule would let any list pass.
        if not patterns:
            changes.append((index + 1, difference))
        url = urlsplit(cassette.exchanges[index].request.url)
        endpoint = volatile.TOKEN.sub("*", glob.escape(unquote(url.path))) or "/"
        if moved := (two | one).get((index, ("url", "path"))):
            endpoint = _shared_segments(endpoint, str(moved.actual))
        for pattern in patterns:
            rule = Rule(url.hostname, endpoint, regex=pattern)
            shape = tuple(part if isinstance(part, str) else -1 for part in path)
            found.setdefault((rule, shape), []).append(path)
    rules = [replace(rule, field=_field(paths)) for (rule, _), paths in found.items()]
    return Calibration(list(dict.fromkeys(rules)), changes)


def _patterns(recorded: object, a: object, b: object) -> list[str | None]:
    """What covers the variation: `None` for the whole value, and nothing if it is a change."""
    if a == b:
        return []
    if not (isinstance(recorded, str) and isinstance(a, str) and isinstance(b, str)):
        return [None]
    texts = [_WORD.split(text) for text in (recorded, a, b)]
    if len({len(words) for words in texts}) > 1:
        stretches = [_middle(texts)]
    else:
        stretches = list(_stretches(texts))
    patterns: list[str | None] = []
    for before, samples, after in stretches:
        if samples[1] == samples[2]:
            return []
        kind = next(
            (kind for kind in _CLASSES if all(re.fullmatch(kind, s) for s in samples)), None
        )
        if kind is None:
            return []
        if not before and not after:
            return [None]
        # The words before it are its anchor, unless they vary too.
        anchor = re.split(r"\n|\d{2,}[^\s]*", before)[-1][-_CONTEXT:]
        start = _literal(anchor) if before else "^"
        end = "" if anchor.strip() or not before else _literal(after[:_CONTEXT]) or "$"
        patterns.append(start + kind + end)
    return patterns


type _Stretch = tuple[str, list[str], str]
"""The text before it, its text in each run, and the text after it."""


def _stretches(texts: list[list[str]]) -> Iterator[_Stretch]:
    """Words are at odd positions. Varying ones that only a dash parts are one stretch."""
    words, spans = texts[0], list[list[int]]()
    for n in range(len(words)):
        if len({text[n] for text in texts}) > 1:
            if spans and re.fullmatch(r"(?:[-_]\w{0,4})*", "".join(words[spans[-1][1] : n])):
                spans[-1][1] = n + 1
            else:
                spans.append([n, n + 1])
    for n, (start, end) in enumerate(spans):
        before = "".join(words[spans[n - 1][1] if n else 0 : start])
        after = "".join(words[end : spans[n + 1][0] if n + 1 < len(spans) else None])
        yield before, ["".join(text[start:end]) for text in texts], after


def _middle(texts: list[list[str]]) -> _Stretch:
    def shared(columns: Iterator[tuple[str, ...]]) -> int:
        return next((n for n, column in enumerate(columns) if len(set(column)) > 1), 0)

    head = shared(zip(*texts, strict=False))
    tail = shared(zip(*(text[head:][::-1] for text in texts), strict=False))
    middles = ["".join(text[head : len(text) - tail]) for text in texts]
    return "".join(texts[0][:head]), middles, "".join(texts[0][len(texts[0]) - tail :])


def _literal(text: str) -> str:
    return re.sub(r"\\([ -])", r"\1", re.escape(text))


def _shared_segments(recorded: str, live: str) -> str:
    pairs = zip(recorded.split("/"), live.split("/"), strict=False)
    return "/".join(old if old == new else "*" for old, new in pairs)


def _field(paths: list[JsonPath]) -> str:
    """One path for them all, with `[*]` where their indexes differ."""
    parts = (part[0] if len(set(part)) == 1 else -1 for part in zip(*paths, strict=True))
    return format_path(tuple(parts)).replace("[-1]", "[*]")
