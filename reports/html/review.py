"""A review as an overview, in which each change leads to its runs, old beside new."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...replay.verdict.causes import SharedCause
from ...settings.model import Settings
from ...traffic.cassette.model import Cassette
from ...traffic.text import plural
from ...trajectory.build import build_trajectory
from ...trajectory.diff.comparing import diff
from ...trajectory.diff.excerpts import Excerpt
from ...trajectory.review.model import Review, SharedChange, section_of
from ..review.outline import Limits, examples, headline, outline
from .comparison import diff_json, main_change, rows_of_changes
from .overview import Block, Card, Figure, Overview, counted
from .page import overview_page
from .shelf import Content, Label, Place, Shelf
from .suite import cause_card, title_of

_LIMITS = Limits(names=3)
_TONES = {"behaviour": "bad", "instructions": "warn", "wording": "plain"}


class ReviewPage:
    def __init__(self, settings: Settings, failed: Collection[str] = ()) -> None:
        """`failed` names the runs that failed, as for `review`."""
        self._settings, self._failed = settings, failed
        self._shelf = Shelf()
        self._rows: dict[str, dict[tuple[int | None, str], int]] = {}

    def noting[Pair: tuple[str, Cassette | None, Cassette | None]](
        self, pairs: Iterable[Pair]
    ) -> Iterator[Pair]:
        """Pass the pairs on to the review, and keep what the page shows of each."""
        for pair in pairs:
            self._add(*pair)
            yield pair

    def written(
        self,
        review: Review,
        title: str,
        warnings: Collection[str] = (),
        causes: Sequence[SharedCause] = (),
    ) -> bytes:
        """`causes` say why runs did not pass."""
        for name in review.failed:
            if name not in self._shelf:
                label = Label(name, "failed", "bad", "it left no recording")
                self._shelf.add(name, label, lambda: Content([]))
        groups = _groups(review)
        blocks = [
            Block(
                part.heading,
                rows=[self._fact(label, text, review, groups) for label, text in part.facts],
                cards=[self._card(change) for change in part.changes],
            )
            for part in outline(review, _LIMITS)
        ]
        if causes:
            blocks.insert(0, Block("What went wrong", cards=[*map(self._cause_card, causes)]))
        totals = [
            (name.capitalize(), counted(self._shelf, name.capitalize(), self._places(groups[name])))
            for name in ("changed", "in behaviour", "unchanged")
        ]
        overview = Overview(title, headline(review), totals, blocks, [*warnings])
        return overview_page(overview, self._shelf)

    def _add(self, name: str, before: Cassette | None, after: Cassette | None) -> None:
        has_failed = name in self._failed
        if before and after and before is not after:
            old, new = (build_trajectory(each, self._settings) for each in (before, after))
            result = diff(old, new, self._settings)
            if result.verdict != "same":
                self._rows[name] = rows_of_changes(result)
                change, row = main_change(result)
                label = Label(name, "changed", "warn", change=change)
                if result.verdict == "unknown":
                    label = Label(name, "unknown", "warn", "a recording was cut off")
                if result.first_behaviour_divergence:
                    label = replace(label, verdict="new behaviour", tone="bad")
                if has_failed:
                    label = replace(label, verdict="failed", tone="bad")
                both = Content([(old, "Old"), (new, "New")], diff_json(result, row))
                self._shelf.add(name, label, lambda: both)
                return
        only = after or before
        if only is None:
            return
        label = Label(name, "unchanged")
        if has_failed:
            label = Label(name, "failed", "bad")
        elif not (before and after):
            label = Label(name, "added", "good") if after else Label(name, "removed", "bad")

        def content() -> Content:
            return Content([(build_trajectory(only, self._settings), name)])

        self._shelf.add(name, label, content, is_fine=label.verdict == "unchanged")

    def _cause_card(self, cause: SharedCause) -> Card:
        places = self._places(name for name in cause.names if name in self._shelf)
        if len(places) > 1:
            return cause_card(cause, self._shelf.listing(title_of(cause.finding), {"": places}))
        return cause_card(cause, places[0] if places else None)

    def _card(self, change: SharedChange) -> Card:
        parts: list[dict[str, Any]] = []
        for example in examples(change, _LIMITS):
            if example.steps:
                parts.append({"figure": Figure(example.where, self._to(change, example.steps))})
            if example.excerpt:
                parts.append({"excerpt": _excerpt(example.excerpt)})
        count = None
        if len(change.steps) > 1 or not any("figure" in part for part in parts):
            count = Figure(plural(len(change.steps), "cassette"), self._to(change, change.steps))
        return Card(change.summary, _TONES[section_of(change.kind)], count, parts)

    def _to(self, change: SharedChange, steps: Mapping[str, int | None]) -> Place:
        places = [
            self._shelf.place(name, change=self._rows.get(name, {}).get((step, change.summary)))
            for name, step in steps.items()
        ]
        return places[0] if len(places) == 1 else self._shelf.listing(change.summary, {"": places})

    def _fact(
        self, label: str, text: str, review: Review, groups: Mapping[str, Collection[str]]
    ) -> list[Figure]:
        """Link a line to its cassettes. A total is of all that both versions have."""
        if label not in groups and label in self._shelf:
            return [Figure(label), Figure(text, self._shelf.place(label))]
        names = groups.get(label, (*review.changed, *review.unchanged))
        to = self._shelf.listing(label.capitalize(), {"": self._places(names)})
        return [Figure(label), Figure(text, to)]

    def _places(self, names: Iterable[str]) -> list[Place]:
        return [self._shelf.place(name) for name in names]


def _groups(review: Review) -> dict[str, Collection[str]]:
    """Name the cassettes behind each label of the outline."""
    return {
        "changed": review.changed,
        "in behaviour": review.changed_in_behaviour,
        "unchanged": review.unchanged,
        "failed": review.failed,
        "failed runs": review.failed,
        "added": review.added,
        "removed": review.removed,
        "renamed": review.renamed.values(),
        "cut off": review.cut_off,
        "stale": review.stale,
        "stubbed": review.stubbed,
    }


def _excerpt(excerpt: Excerpt) -> dict[str, list[str] | None]:
    sides = {"old": excerpt.old, "new": excerpt.new}
    return {
        name: None if words is None else [excerpt.before, words, excerpt.after]
        for name, words in sides.items()
    }
