"""Picks out of a request what the model and its tools have done so far, as it is sent back.

It reads the raw JSON, because a decoded prompt leaves out hosted tools, signed thinking, and
whatever a provider adds next.
"""

from ..wire import jsontree, walk
from ..wire.jsontree import Json, JsonPath
from .layout import Layout
from .parameters import CACHE_MARKS
from .shapes import at, items, obj


def past_turns(body: Json, layout: Layout) -> list[bytes]:
    """List them in a form that is equal for the same turns."""
    turns: list[Json] = []
    for item in (item for key in layout.history_keys for item in items(body, key)):
        if _instructs(item, layout):
            turns += [part for part in layout.content_of(item) if not _instructs(part, layout)]
        else:
            turns.append(item)
    return [jsontree.canonical(walk.rebuilt(turn, _plain)) for turn in turns]


def _instructs(item: Json, layout: Layout) -> bool:
    """Tell whether an item, or a part of one, is known to be only something the model is told."""
    if role := layout.role_of(item):
        return role.lower() in ("system", "user")
    if at(item, "citations") or at(item, "document", "citations"):
        return False  # An answer points into what it cites.
    if any(layout.keys.get(key) in ("tool call", "tool result") for key in obj(item)):
        return False
    return not layout.label(item, "type") or layout.block_of(item) in ("message", "system prompt")


def _plain(_: JsonPath, value: Json) -> Json:
    """Drop what says nothing: empty fields, cache marks, and the wrapping of a lone text."""
    if isinstance(value, list):
        parts = [part for part in value if part != {}]
        if len(parts) == 1 and isinstance(parts[0], dict) and parts[0].keys() == {"type", "text"}:
            return parts[0]["text"]
        return parts
    if not isinstance(value, dict):
        return value
    fields = {key: child for key, child in value.items() if key not in CACHE_MARKS}
    if fields.get("status") == "completed":  # Clients differ in whether they send this back.
        del fields["status"]
    return {key: child for key, child in fields.items() if child not in (None, "", [], {})}
