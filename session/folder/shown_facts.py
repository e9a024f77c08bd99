"""Gather the facts of the machine that a service's traffic has shown, a few texts at a time."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import astuple

from ...replay.reasons.recording import evidence_in
from ...traffic.cassette.model import Machine

_BATCH = 50_000
"""Characters. A search of many more would keep the proxy's thread waiting."""


class ShownFacts:
    def __init__(self, machine: Machine, is_constant: Callable[[str], bool]) -> None:
        self._all, self._is_constant = machine, is_constant
        self._unread = deque[tuple[str, bool]]()
        self.machine = evidence_in(machine, (), (), is_constant)
        """What a cassette of all the traffic that has been read would keep."""

    def add(self, sent: Collection[str], received: Collection[str]) -> None:
        self._unread.extend([(text, True) for text in sent])
        self._unread.extend([(text, False) for text in received])

    def read(self) -> None:
        """Take in the texts that were added. Another thread may go on adding meanwhile."""
        left = len(self._unread)
        while left:
            sent: set[str] = set()
            received: set[str] = set()
            size = 0
            while left and size < _BATCH:
                text, was_sent = self._unread.popleft()
                (sent if was_sent else received).add(text)
                left, size = left - 1, size + len(text)
            shown = evidence_in(self._all, sent, received, self._is_constant)
            self.machine = _both(self.machine, shown)


def _both(first: Machine, second: Machine) -> Machine:
    facts = zip(astuple(first), astuple(second), strict=True)
    return Machine(*(tuple(dict.fromkeys(old + new)) for old, new in facts))
