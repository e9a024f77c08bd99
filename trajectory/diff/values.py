"""Recognises the values that a server makes anew in each run: IDs and timestamps.

Replay never meets these, because it serves the recorded ones. Two live runs each have their own.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Self, override

from ...replay.difference import Side
from ...replay.matching import text_walk
from ...replay.matching.compare import Judge
from ...replay.matching.matcher import Matcher
from ...replay.reasons import id_formats, rule, timestamps
from ...replay.reasons.explanation import Explanation, Mismatch
from ...settings.rules import Rule
from ...traffic.providers.layout import Layout
from ...traffic.redaction.stand_ins import PLACEHOLDER
from ...traffic.wire import jsontree, walk
from ...traffic.wire.edits import Edit
from ...traffic.wire.jsontree import Json, JsonPath
from ..model import Call

_PREFIXED = r"""(?P<prefixed>\b[a-z]{2,12}[_-](?:
    (?=[a-z\d]*[A-Z])(?=[A-Za-z]*\d)[A-Za-z\d]{14,} | (?=\d*[a-f])[\da-f]{16,}
)\b)"""
_SHAPES = {
    "uuid": id_formats.UUID,
    "temp_path": id_formats.temp_path_pattern(),
    "port": id_formats.PORT,
    # An update gives a new number to a secret that it gets from a live reply.
    "stand_in": re.compile(rf"{PLACEHOLDER}secret\d+__"),
}
_NAMED_SHAPES = "|".join(f"(?P<{kind}>{shape.pattern})" for kind, shape in _SHAPES.items())
TOKEN = re.compile(f"{_NAMED_SHAPES}|{timestamps.PATTERN}|{_PREFIXED}", re.VERBOSE)
_LONGEST_TOKEN = 400
_LONG_TEXT = 200


@lru_cache(maxsize=8)
def _tokens_in(text: str) -> frozenset[str]:
    """Return all that has the shape of an ID or a time."""
    # Many steps and cassettes have most lines of a prompt in common.
    return frozenset[str]().union(*map(_tokens_in_line, text.split("\n")))


@lru_cache(maxsize=2048)
def _tokens_in_line(line: str) -> tuple[str, ...]:
    return tuple(match[0] for match in TOKEN.finditer(line))


class Ids:
    """Maps the IDs of run B to those of run A, and back."""

    def __init__(self, texts_of_a: Collection[str], texts_of_b: Collection[str]) -> None:
        # Most texts are in both runs and hold no new value, so each is searched only once.
        self._tokens = {text: _tokens_in(text) for text in {*texts_of_a, *texts_of_b}}
        in_a = set[str]().union(*(self._tokens[text] for text in texts_of_a))
        in_b = set[str]().union(*(self._tokens[text] for text in texts_of_b))
        self.shared = in_a & in_b
        """A value that both runs hold was not made anew."""
        self.in_a: dict[str, str] = {}
        self.in_b: dict[str, str] = {}
        self.masked_prompt = cache(self.masked)
        """For a text that every step sends again."""
        self._protocol: dict[str, str] = {}

    def learn(self, a: Call, b: Call) -> None:
        """Pair the IDs of two replies, and those of their tool calls."""
        if not a.step or not b.step:
            return
        old_ids = [a.step.reply.id, *(call.id for call in a.step.tool_calls)]
        new_ids = [b.step.reply.id, *(call.id for call in b.step.tool_calls)]
        for old, new in zip(old_ids, new_ids, strict=False):
            if old and new:
                self._protocol[new] = old
                if TOKEN.fullmatch(new):
                    self.in_a[new], self.in_b[old] = old, new

    def masked(self, text: str) -> str:
        """Put a star in place of each ID or time that only one run has."""
        if text in self._tokens and self._tokens[text] <= self.shared:
            return text
        return TOKEN.sub(lambda match: match[0] if match[0] in self.shared else "*", text)

    def translated_text(self, text: str) -> str:
        """Return a text of run B with run A's IDs."""
        if not self.in_a:
            return text
        if len(text) > _LONG_TEXT and self.in_a.keys().isdisjoint(_tokens_in(text)):
            return text
        return TOKEN.sub(lambda match: self.in_a.get(match[0], match[0]), text)

    def translated(self, body: Json, layout: Layout) -> Json:
        """Return a request's body of run B with run A's IDs."""
        id_keys = {key for key, purpose in layout.top.items() if purpose == "earlier reply"}
        id_keys |= layout.call_id_keys

        def in_a(path: JsonPath, text: str) -> str:
            if path[-1] in id_keys and text in self._protocol:
                return self._protocol[text]
            return self.translated_text(text)

        return walk.with_texts(body, in_a)


@dataclass
class NewValueJudge(Judge):
    """Judges a reply or a reported value. What it lets pass also passes in later requests."""

    ids: Ids
    matcher: Matcher
    at: float | None
    rules: Sequence[Rule]
    exact: bool
    learned: dict[str, str] = field(default_factory=dict[str, str])
    clocks: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])

    @override
    def trial(self) -> Self:
        return replace(self, learned=dict(self.learned), clocks=[])

    @override
    def respelled(self, path: JsonPath, recorded: Side, actual: Side) -> Side:
        if rule.covering_whole_value(self.rules, path):
            return recorded
        if isinstance(recorded, int | float) and isinstance(actual, int | float):
            old, new = jsontree.text(recorded), jsontree.text(actual)
            if self._is_clock(old, new) or self.matcher.reasons.handles.are_paired(old, new, {}):
                return recorded
        return actual

    @override
    def reads_as_text(self, path: JsonPath, recorded: str) -> bool:
        return bool(rule.with_patterns(self.rules, path))

    @override
    def text_edits(self, path: JsonPath, recorded: str, actual: str) -> list[Edit]:
        found = text_walk.explanations(path, recorded, actual, self._explanation, past_changes=True)
        return [Edit(each.start, each.end, each.actual) for each in found]

    def _explanation(self, mismatch: Mismatch) -> Explanation | None:
        explanations = list(rule.explain(mismatch, self.rules))
        if not self.exact:
            explanations += self.matcher.reasons.places.explain(mismatch, in_result=False)
            explanations += self.matcher.reasons.handles.explain(mismatch, {}, in_result=False)
        if explanations:
            return max(explanations, key=lambda explanation: explanation.end)
        for old, new in mismatch.twins(TOKEN, _LONGEST_TOKEN):
            if self._may_differ(old, new):
                return Explanation("minted", old.lastgroup or "", old[0], new[0], old.start())
        for old, new in mismatch.twins(id_formats.RUN, _LONGEST_TOKEN):
            if self.matcher.reasons.minted.live.get(old[0]) == new[0]:
                return Explanation("minted", "id", old[0], new[0], old.start())
        return None

    def commit(self) -> None:
        """Remember what passed, for the steps that follow."""
        for old, new in self.learned.items():
            self.ids.in_a[new], self.ids.in_b[old] = old, new
        for old, new in self.clocks:
            self.matcher.reasons.clock.remember(old, new)

    def _may_differ(self, old: re.Match[str], new: re.Match[str]) -> bool:
        kind, then, now = old.lastgroup or "", old[0], new[0]
        if known := self.matcher.reasons.minted.live.get(then) or self.ids.in_b.get(then):
            return known == now
        if kind != new.lastgroup or self.exact:
            return False
        if kind not in ("uuid", "prefixed", "temp_path", "port", "stand_in"):
            return self._is_clock(then, now)
        if then in self.learned:
            return self.learned[then] == now
        if then in self.ids.shared or now in self.ids.shared:
            return False
        if now in self.ids.in_a or now in self.learned.values():  # It stands for another ID.
            return False
        if not _are_made_alike(kind, then, now):
            return False
        self.learned[then] = now
        return True

    def _is_clock(self, old: str, new: str) -> bool:
        if self.exact or not self.matcher.reasons.clock.explains(old, new, self.at):
            return False
        self.clocks.append((old, new))
        return True


def _are_made_alike(kind: str, old: str, new: str) -> bool:
    """Tell whether two values of one shape could come from the same generator."""
    if kind == "temp_path":
        return id_formats.are_two_temp_names(old, new)
    if kind == "port":
        return old.rpartition(":")[0] == new.rpartition(":")[0]
    if kind == "uuid":
        return bool(id_formats.format_of(old, new, is_labelled=False))
    return re.split("[_-]", old)[0] == re.split("[_-]", new)[0]
