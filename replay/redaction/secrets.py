"""The credentials that a run is known to use, so that each is masked wherever it turns up."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from urllib.parse import quote, quote_plus, unquote

from ..wire.edits import Edit, occurrences
from . import names
from .shapes import find_keys, is_distinctive, looks_secret

PLACEHOLDER = "__REDACTED__"
"""Needs no escaping in JSON, a URL or a header, so it comes back from the agent as it went."""

DUMMY_KEY = "wiretape-dummy-key"
"""What replay gives an agent for a key that is not set."""

_MANY, _START = 200, 8


class Secrets:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._spellings: dict[str, str] = {}
        self._by_start: dict[str, list[str]] = {}
        self._variables: dict[str, list[str]] = {}
        self._seen: set[str] = set()
        for name, raw in environment.items():
            value, verdict = raw.strip(), names.variable(name)
            is_file = value.startswith("/") and os.path.exists(value)
            if (verdict == "credential" and not is_file) or (verdict and looks_secret(value)):
                self._variables.setdefault(value, []).append(name)
                self._add(value)
            for shape, match in find_keys(value):
                if shape.name == "URL password":
                    self._add(unquote(match[1]))

    def __len__(self) -> int:
        return len(self._spellings)

    @property
    def variables_seen(self) -> tuple[str, ...]:
        """The environment variables whose values were in the traffic."""
        return tuple(sorted(n for value in self._seen for n in self._variables.get(value, ())))

    def since(self, known: int) -> list[str]:
        """The spellings that were learned after there were `known` of them."""
        return list(islice(reversed(self._spellings), len(self) - known))

    def learn(self, value: str) -> None:
        if value not in self._seen:
            self._seen.add(value)
            self._add(value)

    def find(self, text: str) -> Iterator[Edit]:
        candidates: Iterable[str] = self._spellings
        if len(self._spellings) > _MANY:  # As when each reply sets a new cookie.
            starts = (
                {text[n : n + _START] for n in range(len(text))}
                if len(text) < 1e5
                else self._by_start
            )
            candidates = [
                s for start in self._by_start.keys() & starts for s in self._by_start[start]
            ]
        for spelling in [spelling for spelling in candidates if spelling in text]:
            self._seen.add(self._spellings[spelling])
            yield from occurrences(text, spelling, PLACEHOLDER)

    def _add(self, value: str) -> None:
        if not is_distinctive(value) or PLACEHOLDER in value or value in PLACEHOLDER:
            return
        raw = value.encode(errors="replace")
        spellings = {value, quote(raw, safe=""), quote(raw), quote_plus(raw)}
        for ascii_only in (True, False):
            escaped = json.dumps(value, ensure_ascii=ascii_only)[1:-1]
            spellings |= {escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1]}
        for spelling in spellings.difference(self._spellings):
            self._spellings[spelling] = value
            self._by_start.setdefault(spelling[:_START], []).append(spelling)
