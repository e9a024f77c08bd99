"""The first view of a page of many runs. `viewer/report.js` draws it, with all text as text."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...traffic.wire.jsontree import Json
from .shelf import Place, Shelf


@dataclass(frozen=True)
class Figure:
    """A number or a few words, and the runs that they stand for."""

    text: str
    to: Place | None = None
    small: str = ""
    look: str = ""
    """`pill`, `strong`, `effect` or `sentence`."""
    tone: str = "plain"
    share: Sequence[float | None] = ()
    """A value from 0 to 1 with the ends of its interval, which is drawn as a bar."""


@dataclass(frozen=True)
class Card:
    title: str
    tone: str = "plain"
    count: Figure | None = None
    parts: Sequence[dict[str, Any]] = ()
    """Each has one key: `figure`, `difference`, `excerpt`, `note` or `quote`."""


@dataclass(frozen=True)
class Block:
    heading: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Figure]] = ()
    cards: Sequence[Card] = ()
    quotes: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Overview:
    title: str
    headline: str
    figures: Sequence[tuple[str, Figure]] = ()
    """The totals, with their labels."""
    blocks: Sequence[Block] = ()
    warnings: Sequence[str] = ()
    all_runs: Place | None = None
    """The list that stands beside it, if its runs are not all of one kind."""

    def as_json(self, more_warnings: Sequence[str]) -> Json:
        whole = replace(self, warnings=[*self.warnings, *more_warnings])
        return json.loads(json.dumps(asdict(whole)))  # The pool takes no tuples.


def counted(shelf: Shelf, title: str, places: Sequence[Place], tone: str = "plain") -> Figure:
    """Count some runs, with a link to their list."""
    if not places:
        return Figure("0")
    return Figure(f"{len(places):,}", shelf.listing(title, {"": places}), tone=tone)
