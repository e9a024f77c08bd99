"""The recorded values that stand for live ones in this run."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from ..cassette.editing import with_body
from ..cassette.model import Response
from ..wire import deltas, edits
from ..wire.edits import Edit
from ..wire.jsontree import Json, JsonPath
from . import volatile
from .origins import Origins

_SIGNED = re.compile(
    r'"(?:thinking|signature|thoughtSignature|reasoning(?:Content|Text)"\s*:\s*\{\s*"text)"\s*:\s*'
    r'"(?:[^"\\]++|\\.)*+"'
)
_UNDECODED = re.compile("[\udc80-\udcff]")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?")


@dataclass(frozen=True, slots=True)
class Binding:
    kind: volatile.Kind
    recorded: str
    actual: str
    index: int
    path: JsonPath

    def redacted(self, redact: Callable[[str], str]) -> "Binding":
        return replace(self, actual=redact(self.actual))


class Bindings:
    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self.made: list[Binding] = []
        self.live: dict[str, str] = {}
        """By recorded value. The clock is not here: it is judged at each occurrence."""
        self.taken: set[str] = set()
        self._timestamps: dict[str, str] = {}
        self._translations: dict[int, tuple[frozenset[str], Json]] = {}

    def add(self, binding: Binding) -> None:
        self.made.append(binding)
        if binding.kind != "clock":
            self.live[binding.recorded] = binding.actual
            self.taken.add(binding.actual)
        elif _TIMESTAMP.fullmatch(binding.recorded):
            self._timestamps[binding.recorded] = binding.actual

    def translated(self, value: Json, trial: Mapping[str, str]) -> Json:
        """Part of a recorded request as it should look now, with `trial` bindings as well."""
        if not self.live and not trial:
            return value
        tokens = self._origins.tokens(value)
        if not tokens:
            return value
        bound = frozenset(self.live.keys() & tokens)
        if not trial.keys().isdisjoint(tokens):
            return self._translate(value, trial)
        if not bound:
            return value
        known = self._translations.get(id(value))
        if known is None or known[0] != bound:
            known = self._translations[id(value)] = (bound, self._translate(value, {}))
        return known[1]

    def echoed(self, response: Response) -> Response:
        """The response with live values wherever it echoes recorded ones."""
        if not self.live and not self._timestamps:
            return response
        headers = tuple((name, self._text(value)) for name, value in response.headers)
        return with_body(replace(response, headers=headers), self.echoed_bytes(response.body))

    def echoed_bytes(self, data: bytes) -> bytes:
        return deltas.rewrite(data, self._body) if self.live or self._timestamps else data

    def _translate(self, value: Json, trial: Mapping[str, str]) -> Json:
        def live(recorded: str) -> str:
            return trial.get(recorded) or self.live.get(recorded, recorded)

        def field(key: str, child: Json) -> Json:
            if isinstance(child, str) and key in volatile.CALL_ID_KEYS and live(child) != child:
                return live(child)
            return child if key in volatile.SIGNED_KEYS else self.translated(child, trial)

        if isinstance(value, str):
            found = volatile.tokens_in(value)
            return edits.apply(value, [Edit(m.start(), m.end(), live(m[0])) for m in found])
        if isinstance(value, list):
            return [self.translated(item, trial) for item in value]
        if isinstance(value, dict):
            return {str(self.translated(k, trial)): field(k, v) for k, v in value.items()}
        return value

    def _text(self, text: str) -> str:
        return edits.apply(text, self._find(text))

    def _body(self, text: str) -> str:
        found = [*deltas.across_deltas(text, self._find), *self._find(text)]
        if not found or _UNDECODED.search(text):  # Binary data stays as it is.
            return text
        signed = [match.span() for match in _SIGNED.finditer(text)]
        return edits.apply(text, (e for e in found if not any(a <= e.start < b for a, b in signed)))

    def _find(self, text: str) -> Iterator[Edit]:
        for match in volatile.tokens_in(text):
            if live := self.live.get(match[0]):
                yield Edit(match.start(), match.end(), live)
        for match in _TIMESTAMP.finditer(text) if self._timestamps else ():
            if live := self._timestamps.get(match[0]):
                yield Edit(match.start(), match.end(), live)
