"""Collect the distinct texts of a cassette, each once however often it is resent."""

from dataclasses import replace
from itertools import compress
from operator import not_

from ..wire import jsontree, utf8
from ..wire.jsontree import Json
from .model import Cassette, Document, Event, Exchange, Header


def all_texts(cassette: Cassette) -> set[str]:
    texts = Texts()
    for item in (cassette.header, *cassette.exchanges, *cassette.events):
        texts.add_item(item)
    return texts.found


def without_unused_constants(cassette: Cassette) -> Cassette:
    """Drop each of the header's constants that the traffic has lost. It may be a masked secret."""
    machine = cassette.header.machine
    if machine is None or not machine.constants:
        return cassette
    whole = "\n".join(all_texts(cassette))
    kept = tuple(constant for constant in machine.constants if constant in whole)
    header = replace(cassette.header, machine=replace(machine, constants=kept))
    return replace(cassette, header=header)


class Texts:
    """Collect texts. The turns of a conversation share messages, so each is visited once."""

    def __init__(self) -> None:
        self.found: set[str] = set()
        self._visited: dict[int, Json] = {}

    def add_item(self, item: Header | Exchange | Event) -> None:
        if isinstance(item, Header):
            self.add([*item.command, *item.routes.values()])
        elif isinstance(item, Event):
            self.add(item.data)
        else:
            self.add(item.request.url)
            for message in filter(None, (item.request, item.response)):
                self.add_body(message.body)
                self.found.update(value for _, value in message.headers + message.trailers)

    def add_body(self, body: Document | bytes) -> None:
        """Add a body's text. In an upload, it ends where binary data begins."""
        if isinstance(body, Document):
            self.add(body.value)
            return
        end = body.find(b"\0")
        self.add(utf8.decode(body if end < 0 else body[:end]))

    def add(self, value: Json) -> None:
        if isinstance(value, str) and value not in self.found:
            self.found.add(value)
            self.add(jsontree.container(value))
        elif isinstance(value, list | dict) and id(value) not in self._visited:
            self._visited[id(value)] = value
            for child in self._new_children(value):
                self.add(child)

    def _new_children(self, value: list[Json] | dict[str, Json]) -> list[Json]:
        if isinstance(value, dict):
            return [*value, *value.values()]
        is_visited = map(self._visited.__contains__, map(id, value))  # At native speed.
        return list(compress(value, map(not_, is_visited)))
