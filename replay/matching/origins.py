"""Where each volatile value of a cassette first appeared, which decides if it may be re-bound.

A value that came from a response is data. So is one that the agent first used as a tool's argument,
unless the field is made for values of its kind. What remains is the agent's own invention.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from ..cassette.model import Exchange
from ..providers.decode import api_of
from ..wire import deltas, jsontree
from ..wire.jsontree import Json, JsonPath
from . import volatile
from .view import View

_MADE_FOR = {
    "uuid": re.compile(
        r"idempoten|nonce|dedup|clienttoken|requesttoken|(?:request|req|correlation|trace|span"
        r"|run|session|conversation|thread|invocation|execution)s?(?:id|uuid|key)?$"
    ),
    "temp_path": re.compile(r"path|dir|folder|file|cwd|workspace|root|uri|output"),
    "port": re.compile(r"url|uri|origin|host|endpoint|callback|webhook|addr"),
}
_ARGUMENT_KEYS = frozenset({"arguments", "args", "toolUse"})
_NOTHING = frozenset[str]()


class Origins:
    def __init__(self, exchanges: Sequence[Exchange], views: Sequence[View]) -> None:
        self._exchanges = exchanges
        self._views = views
        self._tokens: dict[int, tuple[Json, frozenset[str]]] = {}
        self._invented: dict[str, bool] = {}
        self._call_ids: set[str] = set()

    def tokens(self, value: Json, parent: str | None = None) -> frozenset[str]:
        """The volatile values in a part of a recorded request. Shared parts are searched once."""
        if not isinstance(value, str | list | dict):
            return _NOTHING
        if known := self._tokens.get(id(value)):
            return known[1]
        if isinstance(value, str):
            found = frozenset(match[0] for match in volatile.tokens_in(value))
        elif isinstance(value, list):
            found = _NOTHING.union(*[self.tokens(item, parent) for item in value])
        else:
            found = _NOTHING.union(*[self.tokens(v, k) | self.tokens(k) for k, v in value.items()])
            if name := volatile.call_id(value, parent):
                self._call_ids.add(name)
                found |= {name}
        self._tokens[id(value)] = (value, found)
        return found

    def first_request(self, value: str) -> int | None:
        """The exchange in whose request it first appeared, unless a response had it earlier."""
        return self._first.get(value)

    def occurs(self, value: str, kind: str) -> bool:
        return value in self._first or (kind == "call_id" and self._in_a_response(value))

    def is_call_id(self, value: str) -> bool:
        return value in self._first and value in self._call_ids

    def is_invented(self, value: str, kind: str) -> bool:
        if value not in self._invented:
            index = self.first_request(value)
            self._invented[value] = index is not None and self._made_there(index, value, kind)
        return self._invented[value]

    def is_model_call(self, index: int) -> bool:
        return api_of(self._exchanges[index].request) not in (None, "other", "mcp")

    def _made_there(self, index: int, value: str, kind: str) -> bool:
        to_model = self.is_model_call(index)
        if kind == "call_id":
            return to_model and not self._in_a_response(value)
        return any(
            (to_model and not _is_argument(path)) or _MADE_FOR[kind].search(name)
            for path, name in self._places((), self._views[index], value)
        )

    def _places(self, path: JsonPath, node: Json, value: str) -> Iterator[tuple[JsonPath, str]]:
        """Each place where it stands, with the name of its field."""
        if value not in self.tokens(node):
            return
        if isinstance(node, str) and (inner := jsontree.container(node)):
            node = inner
        if isinstance(node, dict | list):
            for key, child in node.items() if isinstance(node, dict) else enumerate(node):
                yield from self._places((*path, key), child, value)
        elif isinstance(node, str):
            name = next(key for key in reversed(path) if isinstance(key, str))
            if path == ("url", "path"):  # As in /sessions/<id>.
                name = node.partition(value)[0].rstrip("/").rpartition("/")[2]
            yield path, re.sub(r"[^a-z]", "", name.lower())

    @cached_property
    def _first(self) -> dict[str, int | None]:
        sightings: list[tuple[float, int | None, frozenset[str]]] = []
        for index, exchange in enumerate(self._exchanges):
            start = index if exchange.start is None else exchange.start
            sightings.append((start, index, self.tokens(self._views[index])))
            for at, text in _response_texts(exchange):
                found = frozenset(match[0] for match in volatile.tokens_in(text))
                sightings.append((max(at or start, start), None, found))
        first: dict[str, int | None] = {}
        for _, index, found in sorted(sightings, key=lambda sighting: sighting[0]):
            first.update(dict.fromkeys(found.difference(first), index))
        return first

    @cached_property
    def _replies(self) -> bytes:
        return b"\n".join(e.response.body for e in self._exchanges if e.response)

    def _in_a_response(self, name: str) -> bool:
        return jsontree.dumps(name) in self._replies or any(
            name in text for text in self._wrapped_replies
        )

    @cached_property
    def _wrapped_replies(self) -> list[str]:
        """The text of the binary streams, whose IDs may be in base64."""
        binary = (e for e in self._exchanges if e.response and e.response.body[:1] == b"\0")
        return [text for exchange in binary for _, text in _response_texts(exchange)]


def _is_argument(path: JsonPath) -> bool:
    # Anthropic keeps them under `input`, which at the top is the Responses API's whole prompt.
    return not _ARGUMENT_KEYS.isdisjoint(path) or "input" in path[2:]


def _response_texts(exchange: Exchange) -> list[tuple[float | None, str]]:
    response = exchange.response
    if response is None:
        return []
    texts = [(response.at, "\n".join(value for _, value in response.headers))]
    if len(response.chunks) > 1:
        texts += [(at, data.decode(errors="replace")) for data, at in response.pieces()]
    whole = deltas.text_of(response.body)
    return texts + [(exchange.end, text) for text in (whole, *deltas.joined_deltas(whole))]
