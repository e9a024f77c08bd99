"""Quicker forms of three things that mitmproxy does many times in each request.

Together they save a sixth of the time of a small one. `tests/proxy/test_engine.py` guards them.
"""

from functools import cache
from typing import Any

from mitmproxy import http, optmanager

from ..traffic.wire import utf8

_read_option = vars(optmanager.OptManager)["__getattr__"]


def _trust_the_types(_: object) -> None:
    """Skip the check of each message's field types."""


def _header_values(headers: http.Headers, name: str | bytes) -> list[str]:
    """Do as `Headers.get_all` does, without a call for each header that is passed over."""
    wanted = (name if isinstance(name, bytes) else utf8.encode_exactly(name)).lower()
    return [utf8.decode_exactly(value) for key, value in headers.fields if key.lower() == wanted]


def _option(options: Any, name: str) -> Any:
    """Read an option, without the two deep copies of a value that cannot be changed anyway."""
    if option := options._options.get(name):
        value = option._default if option.value is optmanager.unset else option.value
        if value is None or isinstance(value, str | int):
            return value
    return _read_option(options, name)


@cache
def install() -> None:
    patches: list[tuple[Any, str, Any]] = [
        (http.MessageData, "__post_init__", _trust_the_types),
        (http.Headers, "get_all", _header_values),
        (optmanager.OptManager, "__getattr__", _option),
    ]
    for owner, name, patched in patches:
        setattr(owner, name, patched)
