"""What runs inside the process of an agent or a test suite: the helper and the pytest plugin.

This is also a package of its own, so it imports nothing from the rest of wiretape.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .helper import (
        NotJSONError,
        ReplayMismatchError,
        ToolError,
        WiretapeError,
        conversation,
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
    "conversation",
    "outcome",
    "span",
    "state",
    "tool",
]


def __getattr__(name: str) -> object:
    """Import the helper only when it is used, because every pytest run imports this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import helper

    return getattr(helper, name)
