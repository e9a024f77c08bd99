"""The IDs of exchanges, and of a whole recording."""

import hashlib
import secrets
from collections import Counter

from ..wire import utf8
from .model import Cassette


def recording_id(cassette: Cassette) -> str:
    """Tell one recording from another by its times, which `redact` and `accept` leave alone."""
    times = [cassette.header.recorded_at, *(each.start for each in cassette.exchanges)]
    return hashlib.sha256(" ".join(map(str, times)).encode()).hexdigest()[:12]


class UniqueIds:
    """Give a replica's IDs. None comes twice, and another replica's meet them only by chance."""

    _SPACE = 1 << 48

    def __init__(self) -> None:
        self._last = secrets.randbelow(self._SPACE)
        self._step = secrets.randbelow(self._SPACE) | 1  # An odd step visits every number.

    def next(self) -> str:
        self._last = (self._last + self._step) % self._SPACE
        return f"x{self._last:012x}"


class ExchangeIds:
    """Give IDs that stay the same when an unchanged agent is recorded again, for small diffs."""

    def __init__(self) -> None:
        self._seen = Counter[str]()
        self._taken: set[str] = set()

    def next(self, method: str, url: str) -> str:
        host_and_path = url.partition("?")[0].partition("//")[2]
        path = host_and_path.partition("/")[2]
        endpoint = f"{method} /{path}"
        while True:
            self._seen[endpoint] += 1
            seed = utf8.encode(f"{endpoint} {self._seen[endpoint]}")
            name = "x" + hashlib.sha256(seed).hexdigest()[:7]  # The x tells it from a step number.
            if name not in self._taken:
                self._taken.add(name)
                return name
