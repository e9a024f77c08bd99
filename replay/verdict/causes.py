"""Splits findings into their causes, and knows a cause again in another run."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ...traffic.wire import jsontree, utf8
from ...traffic.wire.word_diff import hunks
from ..difference import ABSENT, Difference, Side
from .findings import Finding

_LOOPBACK_PORT = re.compile(r"(?<=//)(127\.[\d.]+|localhost|\[::1\]):\d+")


@dataclass
class SharedCause:
    key: str
    finding: Finding
    """As the first run met it."""
    names: list[str] = field(default_factory=list[str])
    """The runs that have it."""


class SharedCauses:
    """Keeps each distinct cause once, with the names of the runs that have it."""

    def __init__(self) -> None:
        self._by_key: dict[str, SharedCause] = {}

    def add(self, name: str, findings: Iterable[Finding]) -> None:
        for key, cause in causes_of(findings).items():
            self._by_key.setdefault(key, SharedCause(key, cause)).names.append(name)

    def rarest_first(self) -> list[SharedCause]:
        for shared in self._by_key.values():
            shared.names.sort()
        return sorted(self._by_key.values(), key=lambda each: (len(each.names), each.names))


def causes_of(findings: Iterable[Finding]) -> dict[str, Finding]:
    """Give each distinct root difference a finding of its own, under a key that any run shares."""
    causes: dict[str, Finding] = {}
    for finding in findings:
        if finding.follows:
            continue
        for difference in finding.differences:
            causes.setdefault(key_of(difference), replace(finding, differences=(difference,)))
        if finding.is_mishap:
            last_line = finding.details[-1:] if finding.kind == "crash" else ()
            causes.setdefault(_digest(finding.kind, finding.message, *last_line), finding)
        elif not finding.differences:
            endpoint = _LOOPBACK_PORT.sub(r"\1", finding.url.partition("?")[0])
            causes.setdefault(_digest(finding.kind, finding.method, endpoint), finding)
    return causes


def key_of(difference: Difference) -> str:
    """Name a difference by its field and what changed, whatever stands around the change."""
    place = ["*" if isinstance(part, int) else part for part in difference.path]
    old, new = difference.expected, difference.actual
    if isinstance(old, str) and isinstance(new, str):
        words = [side for hunk in hunks(old, new) for side in hunk.sides(old, new)]
        return _digest(*place, *words)
    return _digest(*place, _spelled(old), _spelled(new))


def _spelled(side: Side) -> str:
    return "" if side is ABSENT else jsontree.canonical(side).decode()


def _digest(*parts: str) -> str:
    return hashlib.sha256(utf8.encode(repr(parts))).hexdigest()[:12]
