"""Parallel tools finish in any order, and some agents list their results as they finish."""

from ..wire.jsontree import Json
from .volatile import call_id

_WRAPPERS = ("toolResult", "functionResponse", "function_response")


def result_key(item: Json) -> str | None:
    """Which call this item of a conversation answers: its ID, or else its tool's name."""
    if not isinstance(item, dict):
        return None
    parts = item.get("parts", item.get("content"))
    if item.get("role") != "tool" and isinstance(parts, list) and len(parts) == 1:
        return result_key(parts[0]) if "role" in item else _own_key(item)
    return _own_key(item)


def _own_key(item: dict[str, Json]) -> str | None:
    for wrapper in _WRAPPERS:
        if isinstance(inner := item.get(wrapper), dict):
            return call_id(inner, wrapper) or _name(inner)
    kind = item.get("type")
    is_output = isinstance(kind, str) and (kind == "tool_result" or kind.endswith("_call_output"))
    return (call_id(item, None) or _name(item)) if is_output or item.get("role") == "tool" else None


def _name(item: dict[str, Json]) -> str | None:
    name = item.get("name") or item.get("tool_name")
    return f"tool {name}" if isinstance(name, str) else None
