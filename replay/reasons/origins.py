"""Find where each ID of a cassette first appeared, which tells whether the agent made it up.

A value that came from a response is data. So is one that the agent first used as a tool's argument,
unless the field is made for values of its kind. So is one that names an object at a provider.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from ...traffic.cassette import grpc
from ...traffic.cassette.model import Exchange, Request
from ...traffic.providers.decode import api_of, layout_of
from ...traffic.providers.layout import Layout
from ...traffic.providers.model_input import names_a_stored_object
from ...traffic.wire import deltas, jsontree, protobuf, utf8, walk
from ...traffic.wire.jsontree import Json, JsonPath
from . import id_formats
from .logins import Logins

_MADE_FOR_AN_ID = re.compile(
    r"idempoten|nonce|dedup|clienttoken|requesttoken|(?:request|req|correlation|trace|span"
    r"|run|session|conversation|thread|invocation|execution)s?(?:id|uuid|key)?$"
)
_MADE_FOR_A_REPLY = re.compile(r"(?:chat|conv|message|msg|turn|reply|response|event)(?:uu)?id$")
_MADE_FOR = {
    "temp_path": re.compile(r"path|dir|folder|file|cwd|workspace|root|uri|output"),
    "port": re.compile(r"url|uri|origin|host|endpoint|callback|webhook|addr"),
}
_NOTHING = frozenset[str]()


class Origins:
    def __init__(
        self,
        exchanges: Sequence[Exchange],
        views: Sequence[dict[str, Json]],
        temp_folders: tuple[str, ...] = (),
    ) -> None:
        self._exchanges = exchanges
        self._views = views
        self._temp_folders = temp_folders
        self._values: dict[int, tuple[Json, frozenset[str]]] = {}
        self._made_up: dict[str, bool] = {}
        self._call_ids: set[str] = set()
        self.logins = Logins(exchanges, views)

    @cached_property
    def layout(self) -> Layout:
        return layout_of(*{api_of(each.request) for each in self._exchanges})

    def values_in(self, text: str) -> set[str]:
        """Collect every value in a text that the run could have made up."""
        return id_formats.values_in(text, self._temp_folders) | self.logins.values_in(text)

    def values(self, node: Json, parent: str | None = None) -> frozenset[str]:
        """Collect the IDs in a part of a recorded request. Shared parts are searched once."""
        if not isinstance(node, str | list | dict):
            return _NOTHING
        if known := self._values.get(id(node)):
            return known[1]
        if isinstance(node, str):
            found = frozenset(self.values_in(node)) or _NOTHING
        elif isinstance(node, list):
            found = _NOTHING.union(*[self.values(item, parent) for item in node])
        else:
            found = self._in_object(node, parent)
        self._values[id(node)] = (node, found)
        return found

    def in_request(self, index: int) -> frozenset[str]:
        """Collect the IDs that the agent sent. A route's address is wiretape's, not the agent's."""
        view = self._views[index]
        if self._exchanges[index].request.route is None:
            return self.values(view)
        url = view["url"]
        assert isinstance(url, dict)
        parts = [self.values(part) for name, part in view.items() if name != "url"]
        return self.values(url["path"]).union(*parts)

    def add_files(self, changes: Json) -> None:
        """Note the IDs that the run wrote to its files. It made up those that no call held."""
        for value in self.values(changes).difference(self._first_seen_in):
            self._made_up[value] = True
            self._first_seen_in[value] = None

    def first_request(self, value: str) -> int | None:
        """Find the exchange in whose request it first appeared, unless a response was earlier."""
        return self._first_seen_in.get(value)

    def occurs(self, value: str, kind: str) -> bool:
        """Tell whether the value is anywhere in the cassette."""
        return value in self._first_seen_in or (kind == "call_id" and self._in_a_response(value))

    def is_call_id(self, value: str) -> bool:
        return value in self._first_seen_in and value in self._call_ids

    def is_made_up(self, value: str, kind: str) -> bool:
        if value not in self._made_up:
            index = self.first_request(value)
            self._made_up[value] = index is not None and self._was_made_up_in(index, value, kind)
        return self._made_up[value]

    def is_model_call(self, index: int) -> bool:
        return api_of(self._exchanges[index].request) not in (None, "mcp")

    def _in_object(self, node: dict[str, Json], parent: str | None) -> frozenset[str]:
        parts: list[frozenset[str]] = []
        for key, child in node.items():
            if key not in self.layout.signed_keys:
                parts += [self.values(key), self.values(child, key)]
        if call_id := self.layout.call_id(node, parent):
            self._call_ids.add(call_id)
            parts.append(frozenset([call_id]))
        return _NOTHING.union(*parts)

    def _was_made_up_in(self, index: int, value: str, kind: str) -> bool:
        if self._exchanges[index].inbound:
            return self._was_made_up_for_a_client(index, value, kind)
        to_model = self.is_model_call(index)
        if kind == "call_id":
            return to_model and not self._in_a_response(value)
        is_grpc = grpc.is_grpc(self._exchanges[index].request.headers)
        uses = list(self._uses((), self._views[index], value))
        if to_model and any(self._is_kept_by_the_provider(index, path) for path, _ in uses):
            return False
        if value in self.logins.values:
            return True
        for path, field in uses:
            if to_model and not self.layout.is_argument(path):
                return True
            # A protobuf field has no name to go by.
            if is_made_for(kind, field) or (is_grpc and protobuf.is_field(field)):
                return True
        return False

    def _was_made_up_for_a_client(self, index: int, value: str, kind: str) -> bool:
        """Tell a reply's own ID from data, such as an order's ID out of the service's database."""
        for path, field in self._uses((), self._views[index], value):
            is_near_the_top = sum(isinstance(key, str) for key in path) <= 3
            if is_made_for(kind, field) or is_made_for_a_reply(field):
                return True
            if field in ("id", "location") and is_near_the_top:
                return True
        later = (each.request for each in self._exchanges[index + 1 :] if each.inbound)
        return any(value in _request_text(request) for request in later)

    def _is_kept_by_the_provider(self, index: int, path: JsonPath) -> bool:
        """Tell whether an ID here names a model, a vector store or the like."""
        if self.layout.part_at(self._views[index], path) == "tool result":
            return False
        return path == ("url", "path") or (path[:1] == ("$",) and names_a_stored_object(path[1:]))

    def _uses(self, path: JsonPath, node: Json, value: str) -> Iterator[tuple[JsonPath, str]]:
        """Find each place where it stands, with the name of its field."""
        if value not in self.values(node):
            return
        if isinstance(node, str) and (inner := jsontree.container(node)):
            node = inner
        if isinstance(node, dict | list):
            for key, child in walk.children(node):
                if isinstance(key, str) and value in key:
                    yield path, ""
                yield from self._uses((*path, key), child, value)
        elif isinstance(node, str) and path == ("url", "path"):  # As in /sessions/<id>.
            yield path, node.partition(value)[0].rpartition("/")[0].rpartition("/")[2]
        else:
            yield path, field_name(path)

    @cached_property
    def _first_seen_in(self) -> dict[str, int | None]:
        """Map each ID to the exchange whose request first held it. `None`: a response did."""
        sightings: list[tuple[float, int | None, frozenset[str]]] = []
        for index, exchange in enumerate(self._exchanges):
            start = index if exchange.start is None else exchange.start
            if exchange.inbound:  # Its request is what the agent got, and its reply what it sent.
                told = frozenset(self.values_in(_request_text(exchange.request)))
                sightings.append((start, None, told))
                for at, text in _response_texts(exchange):
                    sightings.append((at or start, index, frozenset(self.values_in(text))))
                continue
            sightings.append((start, index, self.in_request(index)))
            for at, text in _response_texts(exchange):
                found = frozenset(self.values_in(text))
                sightings.append((max(at or start, start), None, found))
        first: dict[str, int | None] = {}
        for _, index, found in sorted(sightings, key=lambda sighting: sighting[0]):
            first.update(dict.fromkeys(found.difference(first), index))
        return first

    @cached_property
    def _replies(self) -> bytes:
        return b"\n".join(e.response.body for e in self._exchanges if e.response)

    def _in_a_response(self, call_id: str) -> bool:
        if jsontree.dumps(call_id) in self._replies:
            return True
        return any(call_id in text for text in self._wrapped_replies)

    @cached_property
    def _wrapped_replies(self) -> list[str]:
        """Return the text of the binary streams, whose IDs may be in base64."""
        binary = (e for e in self._exchanges if e.response and e.response.body[:1] == b"\0")
        return [text for exchange in binary for _, text in _response_texts(exchange)]


def field_name(path: JsonPath) -> str:
    """Return the last key of a path, skipping indexes."""
    return next((key for key in reversed(path) if isinstance(key, str)), "")


def is_made_for(kind: str, field: str) -> bool:
    """Tell whether a field's name says that it takes new values of this kind, as `nonce` does."""
    letters = re.sub(r"[^a-z]", "", field.lower())
    return bool(_MADE_FOR.get(kind, _MADE_FOR_AN_ID).search(letters))


def is_made_for_a_reply(field: str) -> bool:
    """Tell whether a field of a service's reply names the conversation, or a part of it."""
    letters = re.sub(r"[^a-z]", "", field.lower())
    return is_made_for("id", field) or bool(_MADE_FOR_A_REPLY.search(letters))


def _request_text(request: Request) -> str:
    headers = (value for _, value in request.headers)
    return "\n".join([request.url, *headers, utf8.decode(request.content)])


def _response_texts(exchange: Exchange) -> list[tuple[float | None, str]]:
    response = exchange.response
    if response is None:
        return []
    texts = [(response.at, "\n".join(value for _, value in response.headers))]
    texts.append((exchange.end, "\n".join(value for _, value in response.trailers)))
    if len(response.chunks) > 1:
        texts += [(at, utf8.decode(data)) for data, at in response.pieces()]
    whole = deltas.text_of(response.body)
    return texts + [(exchange.end, text) for text in (whole, *deltas.joined_deltas(whole))]
