"""Move a request's cache marks with its messages.

An agent marks whatever it sends last. Where parallel results or a notice came in another order,
that is another message than in the recording.
"""

from ...traffic.providers.parameters import CACHE_MARKS
from ...traffic.wire.jsontree import Json
from ..difference import Side


def as_recorded(recorded: Side, actual: Side) -> Side:
    """Give the live value the recorded one's mark. A plain text needs a block to carry one."""
    if isinstance(recorded, dict) and isinstance(actual, dict):
        if any((mark in recorded) != (mark in actual) for mark in CACHE_MARKS):
            unmarked = {key: value for key, value in actual.items() if key not in CACHE_MARKS}
            return unmarked | {key: recorded[key] for key in CACHE_MARKS if key in recorded}
    elif isinstance(recorded, str) and (block := _only_marked_text(actual)):
        return block["text"]
    elif isinstance(actual, str) and (block := _only_marked_text(recorded)):
        return [block | {"text": actual}]
    return actual


def _only_marked_text(content: Side) -> dict[str, Json] | None:
    if not isinstance(content, list) or len(content) != 1 or not isinstance(content[0], dict):
        return None
    keys = content[0].keys()
    return content[0] if keys - set(CACHE_MARKS) == {"type", "text"} and len(keys) > 2 else None
