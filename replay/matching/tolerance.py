"""Which unequal values are no difference: the user's rules, placeholders, and what is volatile."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ..redaction.redactor import Redactor
from ..redaction.secrets import PLACEHOLDER
from ..wire import edits, jsontree
from ..wire.alignment import changed_span
from ..wire.edits import Edit
from ..wire.jsontree import Json, JsonPath
from . import placeholders, timestamps, volatile
from .bindings import Binding, Bindings
from .clock import Clock
from .compare import ABSENT, Side
from .origins import Origins
from .rules import Rule
from .tool_results import result_key

_TOKEN = re.compile(f"{volatile.PATTERN}|{timestamps.PATTERN}", re.VERBOSE)
_LONGEST_TOKEN = 400
_RUN_CACHE_KEY = re.compile(r"agents-sdk:\w+:[0-9a-f]+")


@dataclass(frozen=True)
class Knowledge:
    """What the whole run knows."""

    redactor: Redactor
    origins: Origins
    bindings: Bindings
    clock: Clock
    is_pinned: Callable[[str], bool]
    """Whether a value has already been matched as itself."""
    exact: bool


@dataclass
class Tolerance:
    """Judges one live request against one exchange, and notes what that would commit the run to."""

    run: Knowledge
    index: int
    start: float | None
    rules: Sequence[Rule]
    bound: dict[str, Binding] = field(default_factory=dict[str, Binding])
    clocks: list[Binding] = field(default_factory=list[Binding])
    redacted: list[JsonPath] = field(default_factory=list[JsonPath])
    used_rules: set[Rule] = field(default_factory=set[Rule])
    may_bind: bool = True

    def trial(self) -> Self:
        return replace(self, bound=dict(self.bound), clocks=[], redacted=[], used_rules=set())

    def reconciled(self, path: JsonPath, recorded: Side, actual: Side) -> Side:
        for rule in self.rules:
            if not rule.regex and rule.covers(path):
                self.used_rules.add(rule)
                return actual
        if isinstance(recorded, dict) and isinstance(actual, dict):
            if names := placeholders.live_keys(recorded, actual):
                self.redacted.append(path)
                return {names.get(key, key): value for key, value in recorded.items()}
        if recorded is ABSENT or actual is ABSENT or isinstance(actual, dict | list):
            return recorded
        if recorded == PLACEHOLDER or placeholders.fits_number(recorded, actual):
            self.redacted.append(path)
            return actual
        if isinstance(recorded, str) and isinstance(actual, str):
            return self._text(path, recorded, actual)
        if _is_number(recorded) and _is_number(actual) and not self.run.exact:
            if self._is_clock(
                path, jsontree.dumps(recorded).decode(), jsontree.dumps(actual).decode()
            ):
                return actual
        return recorded

    def counterpart(self, candidates: Iterable[Json], actual: Json) -> int:
        key = result_key(actual)
        if key is None or not self.run.origins.is_model_call(self.index):
            return 0
        for position, candidate in enumerate(candidates):
            if (other := result_key(candidate)) is None:
                break
            if key == (self.bound[other].actual if other in self.bound else other):
                return position
        return 0

    def _text(self, path: JsonPath, recorded: str, actual: str) -> str:
        for rule in self.rules:
            if rule.pattern and rule.covers(path):
                before, recorded = recorded, _by_rule(rule.pattern, recorded, actual)
                if recorded != before:
                    self.used_rules.add(rule)
        if recorded == actual or self._is_generated(path, recorded, actual):
            return actual
        if not self.run.exact:
            pairs = (pair for pair in _token_pairs(recorded, actual) if self._varies(path, *pair))
            recorded = _carried_over(recorded, pairs)
        if recorded == actual:
            return actual
        opened = placeholders.with_live_base64(recorded, actual, self._is_masked)
        if opened == actual or self._is_masked(opened, actual):
            self.redacted.append(path)
            return actual
        return placeholders.with_live_stand_ins(recorded, actual)

    def _is_masked(self, recorded: str, actual: str) -> bool:
        if not placeholders.occur_in(recorded) and not self.run.redactor.has_patterns:
            return False
        masked = self.run.redactor.text(actual)
        return masked == recorded or any(placeholders.fits(recorded, t) for t in (actual, masked))

    def _is_generated(self, path: JsonPath, recorded: str, actual: str) -> bool:
        """IDs of the protocol itself, which `--exact` leaves alone."""
        if path == ("$", "prompt_cache_key"):
            return all(_RUN_CACHE_KEY.fullmatch(value) for value in (recorded, actual))
        if path[-1] not in volatile.CALL_ID_KEYS or not self.run.origins.is_call_id(recorded):
            return False
        return self._binds("call_id", path, recorded, actual)

    def _varies(self, path: JsonPath, old: re.Match[str], new: re.Match[str]) -> bool:
        if old.lastgroup != new.lastgroup:
            return False
        match old.lastgroup:
            case "uuid" | "temp_path" | "port" as kind:
                return self._binds(kind, path, old[0], new[0])
            case _:
                return self._is_clock(path, old[0], new[0])

    def _binds(self, kind: volatile.Kind, path: JsonPath, recorded: str, actual: str) -> bool:
        if recorded in self.bound:
            return self.may_bind and self.bound[recorded].actual == actual
        run = self.run
        allowed = (
            self.may_bind
            and recorded not in run.bindings.live
            and actual not in run.bindings.taken
            and all(binding.actual != actual for binding in self.bound.values())
            and volatile.is_fresh_form(kind, recorded, actual)
            and run.origins.is_invented(recorded, kind)
            and not run.origins.occurs(actual, kind)
            and not run.is_pinned(recorded)
        )
        if allowed:
            self.bound[recorded] = Binding(kind, recorded, actual, self.index, path)
        return allowed

    def _is_clock(self, path: JsonPath, recorded: str, actual: str) -> bool:
        if self.run.clock.is_known(recorded, actual):
            return True
        if not self.run.clock.explains(recorded, actual, self.start):
            return False
        self.clocks.append(Binding("clock", recorded, actual, self.index, path))
        return True


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


type _Twins = tuple[re.Match[str], re.Match[str]]


def _by_rule(pattern: re.Pattern[str], recorded: str, actual: str) -> str:
    return _carried_over(
        recorded, zip(pattern.finditer(recorded), pattern.finditer(actual), strict=False)
    )


def _carried_over(recorded: str, pairs: Iterable[_Twins]) -> str:
    """`recorded`, with each of these matches replaced by its live twin."""
    return edits.apply(recorded, [Edit(old.start(), old.end(), new[0]) for old, new in pairs])


def _token_pairs(recorded: str, actual: str) -> Iterator[_Twins]:
    """The tokens that differ. The pattern is slow, so it sees only the lines that do."""
    old_lines, new_lines = recorded.split("\n"), actual.split("\n")
    if len(old_lines) != len(new_lines):
        old_lines, new_lines = [recorded], [actual]
    old_start = new_start = 0
    for old, new in zip(old_lines, new_lines, strict=True):
        if old != new:
            x, y = changed_span(old, new)
            pairs = zip(
                _near(recorded, old_start, old, x), _near(actual, new_start, new, y), strict=False
            )
            yield from (pair for pair in pairs if pair[0][0] != pair[1][0])
        old_start, new_start = old_start + len(old) + 1, new_start + len(new) + 1


def _near(text: str, offset: int, line: str, span: range) -> Iterator[re.Match[str]]:
    start, end = max(span.start - _LONGEST_TOKEN, 0), min(span.stop + _LONGEST_TOKEN, len(line))
    return _TOKEN.finditer(text, offset + start, offset + end)
