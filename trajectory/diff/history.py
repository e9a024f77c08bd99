"""Separates what a request adds to its conversation from what it merely sends again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...replay.difference import ABSENT, Difference
from ...traffic.cassette.model import Document, Request
from ...traffic.providers.decode import Decoder, layout_of
from ...traffic.providers.layout import Layout
from ...traffic.providers.shapes import obj
from ...traffic.providers.step import Role
from ...traffic.wire.alignment import shared_prefix
from ...traffic.wire.jsontree import Json, JsonPath
from ..model import Call


@dataclass(frozen=True, slots=True)
class Turn:
    """One step of a pair, and how much of its conversation was compared before."""

    call: Call
    base: Call | None = None
    """The latest step of its conversation that has a counterpart in the other run."""
    extra: Call | None = None
    """The step it continues, if that one has none."""
    skip: int = 0
    """How many items of history were compared before."""

    def request(self) -> Request:
        """Return its request without the history that was compared before."""
        return _with_items(self.call, items_of(self.call)[self.skip :])

    def placed(self, path: JsonPath) -> JsonPath:
        """Turn a path in `request()` into one in the whole request."""
        if is_in_history(self.call, path) and isinstance(path[2], int):
            return (*path[:2], path[2] + self.skip, *path[3:])
        return path


def turns(a: Call, b: Call, partner: Mapping[Call, Call]) -> tuple[Turn, Turn]:
    old, new = _turn(a, partner), _turn(b, partner)
    if not old.base or not new.base or partner[old.base] is not new.base:
        return old, new
    # An item that either run has edited since is compared again, in both.
    old_size, new_size = len(items_of(old.base)), len(items_of(new.base))
    edited = max(old_size - _unchanged_items(old.base, a), new_size - _unchanged_items(new.base, b))
    if edited > min(old_size, new_size):
        return old, new
    return replace(old, skip=old_size - edited), replace(new, skip=new_size - edited)


def unpaired_turn(call: Call) -> Turn:
    return Turn(call, skip=_unchanged_items(call.continues, call) if call.continues else 0)


def is_explained(difference: Difference, old: Turn, new: Turn, *, reply_changed: bool) -> bool:
    """Tell whether it is only the echo of an added or removed step, or of a changed reply."""
    path = difference.path
    if (old.extra or new.extra) and new.call.prompt.previous_response_id:
        if layout(new.call).purpose_at(path) in ("earlier reply", "history"):
            return True
    if not is_in_history(new.call, path) or not isinstance(index := path[2], int):
        return False
    is_item = len(path) == 3 and (difference.recorded is ABSENT or difference.actual is ABSENT)
    side = old if is_item and difference.actual is ABSENT else new
    if is_item and side.extra:
        was_sent = side.skip <= index < len(items_of(side.extra))
        return was_sent or role_at(side.call, index) in ("assistant", "tool")
    is_new = side.base is not None and index >= len(items_of(side.base))
    return reply_changed and is_new and role_at(side.call, index) == "assistant"


def layout(call: Call) -> Layout:
    return layout_of(call.step and call.step.api)


def role_at(call: Call, index: int) -> Role | None:
    """Tell who speaks in one item of the history."""
    decoder = Decoder()
    alone = decoder.prompt(_with_items(call, items_of(call)[index : index + 1]))
    # An API may send the newest message apart from the history.
    without = decoder.prompt(_with_items(call, []))
    if alone and len(alone.messages) > len(without.messages if without else ()):
        return alone.messages[0].role
    return None


def is_in_history(call: Call, path: JsonPath) -> bool:
    return len(path) > 2 and path[:2] == ("$", _history(call)[1])


def items_of(call: Call) -> list[Json]:
    return _history(call)[2]


def _history(call: Call) -> tuple[dict[str, Json], str | None, list[Json]]:
    """Return the body, the key under which it holds its conversation, and the items there."""
    body = obj(call.body) if call.kind == "model" else {}
    for key in layout(call).history_keys:
        if isinstance(items := body.get(key), list):
            return body, key, items
    return {}, None, []


def _with_items(call: Call, items: list[Json]) -> Request:
    body, key, _ = _history(call)
    request = call.exchange.request
    return replace(request, body=Document({**body, key: items})) if key else request


def _turn(call: Call, partner: Mapping[Call, Call]) -> Turn:
    base = call.continues
    while base and base not in partner:
        base = base.continues
    return Turn(call, base, extra=None if call.continues is base else call.continues)


def _unchanged_items(earlier: Call, call: Call) -> int:
    return shared_prefix(items_of(earlier), items_of(call))
