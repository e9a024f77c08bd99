"""One place where two JSON trees differ."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum
from typing import Literal

from ..traffic.text import clip, printable
from ..traffic.wire import edits, jsontree
from ..traffic.wire.edits import Edit
from ..traffic.wire.jsontree import Json, JsonPath


class _Absent(Enum):
    ABSENT = "absent"


ABSENT = _Absent.ABSENT
type Side = Json | Literal[_Absent.ABSENT]


@dataclass(frozen=True, slots=True)
class Difference:
    path: JsonPath
    recorded: Side
    """As the cassette holds it."""
    actual: Side
    summary: str | None = None
    """What it means to the agent, for example that the system prompt changed."""
    tolerated: tuple[Edit, ...] = ()
    """The tolerated changes to a recorded text. They are not part of this difference."""
    is_order: bool = False
    """Whether the two sides are the keys of one object, each in its order."""
    call: str | None = None
    """In a tool's result: the tool, with its command or its arguments."""

    @property
    def expected(self) -> Side:
        """Return what this run should have sent: the recorded value with tolerated edits."""
        if isinstance(self.recorded, str):
            return edits.apply(self.recorded, self.tolerated)
        return self.recorded

    @property
    def changed_lines(self) -> tuple[list[str], list[str]] | None:
        """Return the lines that only one side of a tool's result has, if there are such lines."""
        expected = self.expected
        if not self.call or not isinstance(expected, str) or not isinstance(self.actual, str):
            return None
        old, new = Counter(expected.splitlines()), Counter(self.actual.splitlines())
        if old == new or max(old.total(), new.total()) < 2:
            return None
        return list((old - new).elements()), list((new - old).elements())


def spell(side: Side, width: int = 400) -> str:
    if side is ABSENT:
        return "(absent)"
    return printable(clip(jsontree.text(side), width))
