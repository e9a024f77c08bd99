"""The reason `rule`: the user said that the value may differ. `settings/rules.py` reads rules."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ...settings.rules import Rule
from ...traffic.timed_pattern import TimedPattern, timed
from ...traffic.wire.edits import Spans
from ...traffic.wire.jsontree import JsonPath
from .explanation import Explanation, Mismatch


def covering_whole_value(rules: Sequence[Rule], path: JsonPath) -> Rule | None:
    """Return the first rule that lets any value pass at this path."""
    for rule in rules:
        if not rule.regex and rule.covers(path):
            return rule
    return None


def with_patterns(rules: Sequence[Rule], path: JsonPath) -> list[Rule]:
    """Return the rules that let a part of the text at this path differ."""
    return [rule for rule in rules if rule.regex and rule.covers(path)]


def covered_spans(rules: Sequence[Rule], path: JsonPath, text: str) -> Spans:
    """Find the parts of a text that a rule's pattern matches."""
    spans: list[tuple[int, int]] = []
    for rule in with_patterns(rules, path):
        spans += _spans(_pattern_of(rule), text)
    return Spans(spans)


def explain(mismatch: Mismatch, rules: Sequence[Rule]) -> Iterator[Explanation]:
    """Explain the mismatch if one rule's pattern matches around it in both texts."""
    for rule in with_patterns(rules, mismatch.path):
        pattern = _pattern_of(rule)
        spans = _spans(pattern, mismatch.recorded)
        last = bisect_right(spans, mismatch.position, key=lambda span: span[0])
        # A match may end at the mismatch, and the next one start there.
        for start, end in spans[max(last - 2, 0) : last]:
            if not mismatch.may_start_at(start):
                continue
            live_start = start + mismatch.shift
            live_end = pattern.match_end(mismatch.actual, live_start)
            if live_end is not None and mismatch.is_covered(end, live_end):
                old, new = mismatch.recorded[start:end], mismatch.actual[live_start:live_end]
                yield Explanation("rule", str(rule), old, new, start)


def _pattern_of(rule: Rule) -> TimedPattern:
    assert rule.pattern
    return timed(rule.pattern, "ignore")


@lru_cache(maxsize=32)  # One text is asked about once for each value in it that differs.
def _spans(pattern: TimedPattern, text: str) -> list[tuple[int, int]]:
    return pattern.spans(text)
