"""Gathers the changes of many cassettes, so that each is told once, and puts them in order."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ...replay.verdict.changes import ACTIONS, BEHAVIOUR, INSTRUCTIONS, Change, Kind
from ..diff.excerpts import Excerpt, excerpts_of
from .model import SharedChange, Variant, section_of

_SECTIONS = ("behaviour", "instructions", "wording")
_KINDS: tuple[Kind, ...] = (*BEHAVIOUR, *INSTRUCTIONS, "wording")
_MOST_TOLD_APART = 2
"""Of the changes with one summary, how many get an entry of their own. The rest share one."""


@dataclass
class _Topic:
    """All the changes with one summary."""

    variants: dict[bytes, Variant] = field(default_factory=dict[bytes, Variant])
    positions: dict[str, int] = field(default_factory=dict[str, int])
    """For each cassette, how many of its changes came before the first of these."""


class ChangeGroups:
    def __init__(self) -> None:
        self.names: dict[str, None] = {}
        """An ordered set of the cassettes that have changed."""
        self._topics: dict[tuple[Kind, str], _Topic] = {}

    def add(self, name: str, changes: Iterable[tuple[int | None, Change]]) -> None:
        """Take one cassette's changes, each with its step, in the order of the run."""
        self.names[name] = None
        for position, (step, change) in enumerate(changes):
            topic = self._topics.setdefault((change.kind, change.summary), _Topic())
            topic.positions.setdefault(name, position)
            excerpts: Iterable[Excerpt | None] = excerpts_of(change) or [None]
            for excerpt in excerpts:
                digest = excerpt.digest if excerpt else b""
                variant = topic.variants.setdefault(digest, Variant(excerpt, {}))
                variant.steps.setdefault(name, step)

    def in_order(self) -> tuple[SharedChange, ...]:
        """Put behaviour first, causes before effects, and then rare changes before common ones."""
        changes: list[SharedChange] = []
        for (kind, summary), topic in self._topics.items():
            for variants in _split(kind, list(topic.variants.values())):
                changes.append(SharedChange(kind, summary, tuple(variants), _first_steps(variants)))

        actions: dict[str, list[SharedChange]] = {}
        for change in changes:
            if change.kind in ACTIONS:
                for name in change.steps:
                    actions.setdefault(name, []).append(change)

        def rank(change: SharedChange) -> tuple[int, bool, int, int]:
            section = _SECTIONS.index(section_of(change.kind))
            is_effect = change.kind == "result"
            if change.kind in BEHAVIOUR and not is_effect:
                is_effect = all(self._follows(change, n, actions.get(n, [])) for n in change.steps)
            return section, is_effect, len(change.steps), _KINDS.index(change.kind)

        return tuple(sorted(changes, key=rank))

    def _follows(self, change: SharedChange, name: str, actions: list[SharedChange]) -> bool:
        """Tell whether an earlier action in this cassette may explain the change.

        An action that more cassettes share does not: the others had it without this effect.
        """
        position = self._position(change, name)
        rarer = [action for action in actions if len(action.steps) <= len(change.steps)]
        return any(self._position(action, name) < position for action in rarer)

    def _position(self, change: SharedChange, name: str) -> int:
        return self._topics[change.kind, change.summary].positions[name]


def _split(kind: Kind, variants: list[Variant]) -> list[list[Variant]]:
    """Set apart what many cassettes share, so that it does not hide the one that is unlike them."""
    by_cassettes: dict[frozenset[str], list[Variant]] = {}
    for variant in variants:
        by_cassettes.setdefault(frozenset(variant.steps), []).append(variant)

    groups: list[list[Variant]] = []
    if kind != "wording":  # Two replies that change in the same way do so by chance.
        for names in sorted(by_cassettes, key=len, reverse=True)[:_MOST_TOLD_APART]:
            if len(names) > 1:
                groups.append(by_cassettes.pop(names))
    rest = [variant for names in sorted(by_cassettes, key=len) for variant in by_cassettes[names]]
    return [*groups, rest] if rest else groups


def _first_steps(variants: list[Variant]) -> dict[str, int | None]:
    steps: dict[str, int | None] = {}
    for variant in variants:
        for name, step in variant.steps.items():
            known = steps.get(name)
            if known is None or (step is not None and step < known):
                steps[name] = step
    return dict(sorted(steps.items()))
