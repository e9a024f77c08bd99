"""Keeps the warnings of a run that never ends from flooding its log."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ...traffic.text import plural

_SECONDS = 60
_MOST = 10
"""How many different warnings are shown within that time."""


class Throttle:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn, self._lock = warn, threading.Lock()
        self._shown: set[str] = set()
        self._held_back = 0
        self._until = 0.0

    def __call__(self, message: str) -> None:
        with self._lock, suppress(OSError):  # The log may be on the disk that is full.
            if time.monotonic() >= self._until:
                self._until = time.monotonic() + _SECONDS
                self._shown.clear()
                held_back, self._held_back = self._held_back, 0
                if held_back:
                    self._warn(f"left out {plural(held_back, 'more warning')}")
            # Many warnings about single calls must not hide that the whole recording fails.
            has_room = len(self._shown) < _MOST or message.startswith("RECORDING")
            if message in self._shown or not has_room:
                self._held_back += 1
                return
            self._shown.add(message)
            self._warn(message)
