"""Which unequal values are no difference: the user's rules, placeholders, and what is volatile."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ..redaction.redactor import Redactor
from ..redaction.secrets import PLACEHOLDER
from ..wire import edits, jsontree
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
        if recorded is ABSENT or actual is ABSENT or isinstance(actual, dict | list):
            return recorded
        if recorded == PLACEHOLDER:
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

    def counterpart(self, candidates: Sequence[Json], actual: Json) -> int:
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
                before, recorded = recorded, _carried_over(rule.pattern, recorded, actual, None)
                if recorded != before:
                    self.used_rules.add(rule)
        if recorded == actual or self._is_generated(path, recorded, actual):
            return actual
        if not self.run.exact:
            recorded = _carried_over(
                _TOKEN, recorded, actual, lambda old, new: self._varies(path, old, new)
            )
        if recorded != actual and (PLACEHOLDER in recorded or self.run.redactor.has_patterns):
            masked = self.run.redactor.text(actual)
            if masked == recorded or any(placeholders.fits(recorded, t) for t in (actual, masked)):
                self.redacted.append(path)
                return actual
        return recorded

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


def _carried_over(
    pattern: re.Pattern[str],
    recorded: str,
    actual: str,
    accept: Callable[[re.Match[str], re.Match[str]], bool] | None,
) -> str:
    """`recorded`, with each match of the pattern that is accepted replaced by its live twin."""
    pairs = zip(pattern.finditer(recorded), pattern.finditer(actual), strict=False)
    return edits.apply(
        recorded,
        [
            Edit(old.start(), old.end(), new[0])
            for old, new in pairs
            if old[0] != new[0] and (accept is None or accept(old, new))
        ],
    )
