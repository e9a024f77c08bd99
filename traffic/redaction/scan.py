"""Find what should not be shared in a cassette: each place that `redact` would change."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from operator import is_not
from typing import Literal
from urllib.parse import unquote_plus

from ..cassette import file_list
from ..cassette.model import Cassette, Closing, Document, Exchange, Header, Headers
from ..wire import deltas, forms, jsontree
from ..wire.base64text import find_encoded
from ..wire.jsontree import Json, JsonPath
from . import personal
from .cleaner import Cleaner
from .patterns import find_patterns
from .redactor import secret_spans
from .shapes import find_keys
from .stand_ins import PLACEHOLDER

type Kind = Literal["credential", "pattern"] | personal.Kind
type Part = Literal["header", "request", "response", "exchange", "event", "end"]

type _Change = tuple[JsonPath, str, str]
"""Where it is, the value, and the value masked."""

_WHAT: dict[Kind, str] = {
    "credential": "credential",
    "pattern": "match of a redact pattern",
    "email": "e-mail address",
    "card": "card number",
    "home": "home folder",
}


@dataclass(frozen=True, slots=True)
class Exposure:
    """Where something private stands, and what it is. It holds no part of the value."""

    kind: Kind
    what: str
    step: int | None
    part: Part
    path: str


def scan(
    cassette: Cassette, environment: Mapping[str, str], patterns: Sequence[re.Pattern[str]] = ()
) -> list[Exposure]:
    """Clean a copy of the cassette, and list where the copy differs."""
    cleaner = Cleaner(environment, patterns)
    cleaned = cleaner.cassette(cassette)
    scanner = _Scanner(cleaner, patterns)
    scanner.compare(None, "header", _header(cassette.header), _header(cleaned.header))
    for index, exchange in enumerate(cassette.exchanges):
        cleaned_parts = dict(_parts(cleaned.exchanges[index]))
        for part, value in _parts(exchange):
            scanner.compare(index + 1, part, value, cleaned_parts[part])
    scanner.compare(None, "event", _events(cassette), _events(cleaned))
    scanner.compare(None, "end", _end(cassette), _end(cleaned))
    return list(scanner.found)


class _Scanner:
    """Compare the parts of a cassette with their cleaned copies, and name each difference."""

    def __init__(self, cleaner: Cleaner, patterns: Sequence[re.Pattern[str]]) -> None:
        self._cleaner = cleaner
        self._patterns = patterns
        self._seen: set[tuple[Part, JsonPath, str]] = set()
        self._compared: dict[int, Json] = {}
        self.found: dict[Exposure, None] = {}

    def compare(self, step: int | None, part: Part, old: Json, new: Json) -> None:
        for path, value, masked in self._changes((), old, new):
            # Without the positions, as a history that is trimmed moves its messages.
            place = (part, tuple(key for key in path if isinstance(key, str)), value)
            if place not in self._seen:
                self._seen.add(place)
                for kind, what in self._kinds(value, masked):
                    self.found[Exposure(kind, what, step, part, jsontree.format_path(path))] = None

    def _changes(self, path: JsonPath, old: Json, new: Json) -> Iterator[_Change]:
        if old == new:
            return
        if isinstance(old, dict) and isinstance(new, dict):
            yield from self._object_changes(path, old, new)
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            yield from self._list_changes(path, old, new)
        else:
            yield from self._value_changes(path, old, new)

    def _object_changes(
        self, path: JsonPath, old: dict[str, Json], new: dict[str, Json]
    ) -> Iterator[_Change]:
        for key, value in old.items():
            # A path is written with the cleaned keys, since a key itself may be private.
            name = key if key in new else self._cleaner.text(key)
            if name != key:
                yield (*path, name), key, name
            yield from self._changes((*path, name), value, new.get(name, value))

    def _list_changes(self, path: JsonPath, old: list[Json], new: list[Json]) -> Iterator[_Change]:
        changed_indexes = compress(range(len(old)), map(is_not, old, new))  # At native speed.
        for index in changed_indexes:
            item = old[index]
            if id(item) in self._compared:  # Turns share their messages.
                continue
            if isinstance(item, dict):
                self._compared[id(item)] = item
            yield from self._changes((*path, index), item, new[index])

    def _value_changes(self, path: JsonPath, old: Json, new: Json) -> Iterator[_Change]:
        value, masked = _as_text(old), _as_text(new)
        if isinstance(old, str):
            inner_old, inner_new = jsontree.container(value), jsontree.container(masked)
            if inner_old and inner_new:  # JSON in a string gives a more exact path.
                if inner := list(self._changes(path, inner_old, inner_new)):
                    yield from inner
                    return
        if jsontree.dumps(old) != jsontree.dumps(new):
            yield path, value, masked

    def _kinds(self, value: str, masked: str) -> list[tuple[Kind, str]]:
        """Tell what was masked in a value: each kind, and its name for a person."""
        old, new = _decodings(value), _decodings(masked)
        kinds: dict[tuple[Kind, str], None] = {}
        keys: dict[str, str] = {}
        for text in old:
            for shape, match in find_keys(text):
                if PLACEHOLDER not in match[1]:  # A key after `Bearer` has two shapes.
                    kinds["credential", keys.setdefault(match[1], shape.name)] = None
            for found in personal.find_personal(text):
                kinds[found.kind, _WHAT[found.kind]] = None
            if any(find_patterns(text, self._patterns)):
                kinds["pattern", _WHAT["pattern"]] = None
        names = {kind for kind, _ in kinds}
        if "pattern" in names:  # It leaves the same placeholder as a credential does.
            is_secret = any(map(_has_unmasked_field, old))
        else:
            is_secret = _count_placeholders(new) > _count_placeholders(old)
        if not kinds or (is_secret and "credential" not in names):
            kinds["credential", _WHAT["credential"]] = None
        return list(kinds)


def _has_unmasked_field(text: str) -> bool:
    return any(PLACEHOLDER not in text[start:end] for start, end in secret_spans(text))


def _decodings(text: str) -> list[str]:
    """List the text, and what it holds in URL encoding, in a stream's deltas and in base64."""
    texts = [text, unquote_plus(text), *deltas.joined_deltas(text)]
    in_base64 = {encoded.text for each in texts for encoded in find_encoded(each)}
    for inner in sorted(in_base64):
        texts += _decodings(inner)
    return texts


def _count_placeholders(texts: list[str]) -> int:
    return sum(personal.STAND_IN.sub("", text).count(PLACEHOLDER) for text in texts)


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else jsontree.text(value)


def _header(header: Header) -> Json:
    machine: dict[str, Json] = {}
    if header.machine:
        for fact, values in asdict(header.machine).items():
            if fact not in ("user", "group"):  # These go with the home folder, which is reported.
                machine[fact] = list(values)
        machine["files"] = [file.path for file in file_list.unpacked(header.machine.files)]
        del machine["code"]
    return {
        "command": list(header.command),
        "routes": dict(header.routes),
        "cwd": header.cwd,
        "workspace": header.workspace,
        "parent": header.parent and header.parent.cassette,
        "machine": machine,
    }


def _events(cassette: Cassette) -> Json:
    return {"events": [asdict(event) for event in cassette.events]}


def _end(cassette: Cassette) -> Json:
    closing = cassette.closing or Closing()
    return {"lookups": dict.fromkeys(closing.lookups), "unreachable": list(closing.unreachable)}


def _parts(exchange: Exchange) -> Iterator[tuple[Part, Json]]:
    request, response = exchange.request, exchange.response
    yield (
        "request",
        {"url": request.url, **_message(request.headers + request.trailers, request.body)},
    )
    if response:
        yield "response", _message(response.headers + response.trailers, response.body)
    yield "exchange", {"agent": exchange.agent, "parent": exchange.parent, "error": exchange.error}


def _message(headers: Headers, body: Document | bytes) -> dict[str, Json]:
    named = forms.by_name(headers)
    if isinstance(body, Document):
        return {"headers": named, "$": body.value}
    text = deltas.text_of(body)
    if text.lstrip().startswith(("{", "[")):
        return {"headers": named, "$": text}
    return {"headers": named, "body": text}
