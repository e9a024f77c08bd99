"""What runs inside the process of an agent or a test suite."""

from .helper import (
    NotJSONError,
    ReplayMismatchError,
    ToolError,
    WiretapeError,
    outcome,
    span,
    state,
    tool,
)

__all__ = [
    "NotJSONError",
    "ReplayMismatchError",
    "ToolError",
    "WiretapeError",
    "outcome",
    "span",
    "state",
    "tool",
]
