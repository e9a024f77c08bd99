"""The runs of a page, and the lists of them that its figures lead to.

Each run is written out when it is added, so that no trajectory is kept. It gets a block of its
own, which the viewer reads only when the run is opened.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field

from ...traffic.text import plural
from ...traffic.wire.jsontree import Json
from ...trajectory import figures
from ...trajectory.model import Trajectory
from .pool import pooled
from .run import run_json

MOST_MEGABYTES = 20
"""Past this, runs in which nothing is wrong are left out."""
_SHORTEST_SHARED = 500

type Place = dict[str, Json]
"""Where a link leads: see `viewer/address.js`."""


@dataclass(frozen=True)
class Label:
    """What a list says of a run."""

    title: str
    verdict: str = ""
    tone: str = "plain"
    reason: str = ""
    change: str = ""
    """What differs in it, with names between backticks."""


@dataclass(frozen=True)
class Content:
    runs: Sequence[tuple[Trajectory, str]]
    """With their titles: none, one, or the old and the new."""
    comparison: Json = None
    marks: Json = None
    """What an experiment did or found at some of the steps of the last run."""
    opens_at: int | None = None
    """The step to show if the address names none."""


type ContentMaker = Callable[[], Content]


@dataclass
class _Entry:
    label: Label
    is_fine: bool
    block: bytes | None = None
    """`None` if it is left out."""
    figures: list[Json] = field(default_factory=list[Json])


class Shelf:
    def __init__(self, fine: str = "unchanged") -> None:
        """`fine` is the word for the runs that may be left out."""
        self._fine = fine
        self._numbers: dict[Hashable, int] = {}
        self._entries: list[_Entry] = []
        self._lists: list[Json] = []
        self._size = 0
        self._seen_texts: set[int] = set()
        self._shared_texts: dict[str, int] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._numbers

    def add(
        self, key: Hashable, label: Label, content: ContentMaker, *, is_fine: bool = False
    ) -> None:
        """Add a run. `content` is not called if there is no room for it."""
        entry = _Entry(label, is_fine)
        self._entries.append(entry)
        self._numbers[key] = len(self._entries)
        if is_fine and self._is_full:
            return
        held = content()
        runs: Json = [run_json(*each) for each in held.runs]
        shown: dict[str, Json] = {"runs": runs, "comparison": held.comparison, "marks": held.marks}
        pool = pooled(shown | {"opensAt": held.opens_at})
        entry.block = data_block([self._shared(each) for each in pool])
        entry.figures = _figures(held.runs[-1][0]) if held.runs else []
        self._size += len(entry.block)
        self._make_room()

    def place(self, key: Hashable, **within: Json) -> Place:
        """Give the place of a run, or of a `step` or a `change` in it."""
        return {"of": self._numbers[key], **within}

    def listing(self, title: str, groups: Mapping[str, Iterable[Place]]) -> Place:
        """Add a list of runs, in groups under their headings, and give its place."""
        listed: Json = [[heading, [*places]] for heading, places in groups.items()]
        self._lists.append({"title": title, "groups": listed})
        return {"list": len(self._lists)}

    def notes(self) -> list[str]:
        left_out = sum(entry.block is None for entry in self._entries)
        if not left_out:
            return []
        runs = plural(left_out, f"{self._fine} run")
        return [f"To keep the page near {MOST_MEGABYTES} MB, it leaves out the steps of {runs}."]

    def as_json(self) -> dict[str, Json]:
        entries: list[Json] = []
        for entry in self._entries:
            words: list[Json] = [*astuple(entry.label)]
            entries.append([*words, entry.figures, entry.is_fine, entry.block is None])
        return {"entries": entries, "lists": self._lists}

    def blocks(self) -> list[tuple[str, bytes]]:
        """List the name and the text of each block that follows the script."""
        blocks = [("texts", data_block([*self._shared_texts]))]
        numbered = enumerate(self._entries, 1)
        return blocks + [(f"run-{n}", entry.block) for n, entry in numbered if entry.block]

    @property
    def _is_full(self) -> bool:
        return self._size > MOST_MEGABYTES * 1e6

    def _make_room(self) -> None:
        for entry in reversed(self._entries):
            if not self._is_full:
                return
            if entry.is_fine and entry.block:
                self._size -= len(entry.block)
                entry.block = None

    def _shared(self, entry: Json) -> Json:
        """Refer to a long text that an earlier run has too, such as the system prompt."""
        if not isinstance(entry, str) or len(entry) < _SHORTEST_SHARED:
            return entry
        if hash(entry) not in self._seen_texts:
            self._seen_texts.add(hash(entry))
            return entry
        if entry not in self._shared_texts:
            self._shared_texts[entry] = len(self._shared_texts)
            self._size += len(entry)
        return ["t", self._shared_texts[entry]]


def data_block(value: Json) -> bytes:
    """Write the data with no `<`, so that nothing in it can end its element or open a comment."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return text.encode(errors="backslashreplace")  # It spells a lone surrogate as JSON does.


def _figures(run: Trajectory) -> list[Json]:
    tokens = figures.tokens(run.totals)
    parts = [
        plural(len(run.calls), "step"),
        figures.seconds(run.duration),
        tokens and f"{tokens} tokens",
        figures.cost(run.totals),
    ]
    return [part for part in parts if part and "?" not in part]
