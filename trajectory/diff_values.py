"""The values that a server makes afresh on each run: IDs and timestamps.

Replay never meets these, as it serves the recorded ones. Two live runs each have their own.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ..replay.matching import timestamps, volatile
from ..replay.matching.compare import ABSENT, Side
from ..replay.matching.matcher import Matcher
from ..replay.matching.rules import Rule
from ..replay.wire import edits, jsontree
from ..replay.wire.edits import Edit
from ..replay.wire.jsontree import Json, JsonPath
from .model import Call

_PREFIXED = r"""(?P<prefixed>\b[a-z]{2,12}[_-](?:
    (?=[a-z\d]*[A-Z])(?=[A-Za-z]*\d)[A-Za-z\d]{14,} | (?=\d*[a-f])[\da-f]{16,}
)\b)"""
TOKEN = re.compile(f"{volatile.PATTERN}|{timestamps.PATTERN}|{_PREFIXED}", re.VERBOSE)
_ID_KEYS = volatile.CALL_ID_KEYS | {"previous_response_id"}


class Ids:
    """What run B's IDs were in run A."""

    def __init__(self, in_a: set[str], in_b: set[str]) -> None:
        self.shared = in_a & in_b
        """A value that both runs hold was not made afresh."""
        self.in_a: dict[str, str] = {}
        self.in_b: dict[str, str] = {}
        self._protocol: dict[str, str] = {}

    def learn(self, a: Call, b: Call) -> None:
        """The IDs of two replies and of their tool calls."""
        if not a.step or not b.step:
            return
        calls = zip(a.step.tool_calls, b.step.tool_calls, strict=False)
        for old, new in [(a.step.reply.id, b.step.reply.id), *((x.id, y.id) for x, y in calls)]:
            if old and new:
                self._protocol[new] = old
                if TOKEN.fullmatch(new):
                    self.in_a[new], self.in_b[old] = old, new

    def masked(self, text: str) -> str:
        return TOKEN.sub(lambda match: match[0] if match[0] in self.shared else "*", text)

    def text(self, text: str) -> str:
        return TOKEN.sub(lambda m: self.in_a.get(m[0], m[0]), text) if self.in_a else text

    def translated(self, value: Json, key: str | None = None) -> Json:
        """Part of a request of run B, with run A's IDs."""
        if isinstance(value, dict):
            return {name: self.translated(child, name) for name, child in value.items()}
        if isinstance(value, list):
            return [self.translated(item) for item in value]
        if isinstance(value, str):
            return (self._protocol.get(value) if key in _ID_KEYS else None) or self.text(value)
        return value


@dataclass
class Fresh:
    """Judges a reply or a reported value. What it lets pass also passes in later requests."""

    ids: Ids
    matcher: Matcher
    at: float | None
    rules: Sequence[Rule]
    exact: bool
    learned: dict[str, str] = field(default_factory=dict[str, str])
    clocks: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])

    def trial(self) -> Self:
        return replace(self, learned=dict(self.learned), clocks=[])

    def counterpart(self, candidates: Iterable[Json], actual: Json) -> int:
        return 0

    def reconciled(self, path: JsonPath, recorded: Side, actual: Side) -> Side:
        rules = [rule for rule in self.rules if rule.covers(path)]
        if any(not rule.pattern for rule in rules):
            return actual
        if isinstance(recorded, str) and isinstance(actual, str):
            for pattern in (*(rule.pattern for rule in rules if rule.pattern), TOKEN):
                twins = zip(pattern.finditer(recorded), pattern.finditer(actual), strict=False)
                passed = [
                    Edit(old.start(), old.end(), new[0])
                    for old, new in twins
                    if old[0] != new[0] and (pattern is not TOKEN or self._varies(old, new))
                ]
                recorded = edits.apply(recorded, passed)
        elif recorded is not ABSENT and actual is not ABSENT:
            if type(recorded) in (int, float) and type(actual) in (int, float):
                if self._is_clock(*(jsontree.dumps(n).decode() for n in (recorded, actual))):
                    return actual
        return recorded

    def commit(self) -> None:
        for old, new in self.learned.items():
            self.ids.in_a[new], self.ids.in_b[old] = old, new
        for old, new in self.clocks:
            self.matcher.clock.remember(old, new)

    def _varies(self, old: re.Match[str], new: re.Match[str]) -> bool:
        kind, then, now, ids = old.lastgroup, old[0], new[0], self.ids
        if known := self.matcher.bindings.live.get(then) or ids.in_b.get(then):
            return known == now
        if kind != new.lastgroup or self.exact:
            return False
        if kind not in ("uuid", "prefixed", "temp_path", "port"):
            return self._is_clock(then, now)
        if then in self.learned:
            return self.learned[then] == now
        if then in ids.shared or now in ids.shared or now in ids.in_a:
            return False
        if now in self.learned.values() or not volatile.is_fresh_form(kind, then, now):
            return False
        if kind == "prefixed" and re.split("[_-]", then)[0] != re.split("[_-]", now)[0]:
            return False
        self.learned[then] = now
        return True

    def _is_clock(self, old: str, new: str) -> bool:
        clock = self.matcher.clock
        if self.exact or not (clock.is_known(old, new) or clock.explains(old, new, self.at)):
            return False
        self.clocks.append((old, new))
        return True
