"""A step of one run beside the step that stands for it in the other run."""

from dataclasses import dataclass
from typing import Literal

from ...replay.difference import Difference
from ...replay.verdict.findings import difference_json
from ...traffic.wire.jsontree import Json
from ..model import Call, number_of

type Kind = Literal["same", "changed", "moved", "added", "removed"]


@dataclass(frozen=True, slots=True)
class Pair:
    """A step and its counterpart. An added step has no `a`, and a removed one no `b`."""

    a: Call | None
    b: Call | None
    request: tuple[Difference, ...] = ()
    reply: tuple[Difference, ...] = ()
    moved: bool = False
    carried: int = 0
    """How many more differences its request takes over from earlier steps, apart from history."""

    @property
    def kind(self) -> Kind:
        if self.a is None or self.b is None:
            return "added" if self.b else "removed"
        if self.request or self.reply:
            return "changed"
        return "moved" if self.moved else "same"

    @property
    def call(self) -> Call:
        call = self.b or self.a
        assert call is not None
        return call

    def as_json(self) -> dict[str, Json]:
        return {
            "kind": self.kind,
            "a": number_of(self.a),
            "b": number_of(self.b),
            "method": self.call.exchange.request.method,
            "url": self.call.exchange.request.url,
            "error": {"a": self.a.error if self.a else None, "b": self.b.error if self.b else None},
            "moved": self.moved,
            "request": [difference_json(each) for each in self.request],
            "reply": [difference_json(each) for each in self.reply],
            "carried": self.carried,
        }
