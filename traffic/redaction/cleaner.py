"""Redact a cassette that is to be shared: mask personal data as well as secrets."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import is_
from typing import override

from ..cassette.model import Cassette, Header, Machine
from ..cassette.texts import all_texts, without_unused_constants
from ..wire import deltas, edits
from ..wire.base64text import SHORTEST
from ..wire.edits import Edit
from ..wire.jsontree import Json
from . import personal
from .patterns import find_patterns
from .redactor import Redactor


class Cleaner(Redactor):
    _shortest_base64 = SHORTEST

    def __init__(
        self,
        environment: Mapping[str, str],
        patterns: Sequence[re.Pattern[str]] = (),
        *,
        live: bool = False,
    ) -> None:
        """Set `live` for a replay's requests, whose values have no number in the cassette."""
        super().__init__(environment, patterns, live=live)
        self._conversations: dict[int, tuple[list[Json], list[Json]]] = {}
        """The latest turn's messages and their cleaned forms, by the `id()` of the first."""
        self._numbers: dict[str, int] = {}
        self._highest_number = 0

    def cassette(self, cassette: Cassette) -> Cassette:
        """Clean it, and once more if a late step showed that an earlier value is a secret."""
        texts = all_texts(cassette)
        for text in texts:
            self.reserve(text)
        used = [p for p in self._patterns if any(any(find_patterns(text, [p])) for text in texts)]
        patterns = max(len(used), cassette.header.patterns)
        cassette = replace(cassette, header=replace(cassette.header, patterns=patterns))
        known = len(self.secrets)
        cleaned = self._cassette(cassette)
        if len(self.secrets) != known:
            self.forget_work()
            cleaned = self._cassette(cassette)
        return without_unused_constants(cleaned)

    @override
    def reserve(self, text: str) -> None:
        super().reserve(text)
        for stand_in in personal.STAND_IN.finditer(text):
            if stand_in["kind"]:
                number = int(re.sub(r"\D", "", stand_in[0])[:9])
                self._highest_number = max(self._highest_number, number)

    @override
    def header(self, header: Header) -> Header:
        parent = header.parent
        return replace(
            super().header(header),
            cwd=header.cwd and self.text(header.cwd),
            workspace=header.workspace and self.text(header.workspace),
            parent=parent and replace(parent, cassette=self.text(parent.cassette)),
            cleaned=True,
        )

    @override
    def machine(self, machine: Machine) -> Machine:
        """Mask it, and drop the user's name if the home folder that holds it was masked."""
        cleaned = super().machine(machine)
        if (cleaned.home, cleaned.folder) == (machine.home, machine.folder):
            return cleaned
        return replace(cleaned, user=(), group=())

    @override
    def text(self, text: str) -> str:
        return edits.apply(text, self.find(text))

    def _cassette(self, cassette: Cassette) -> Cassette:
        return replace(
            cassette,
            header=self.header(cassette.header),
            exchanges=tuple(map(self.exchange, cassette.exchanges)),
            events=tuple(map(self.event, cassette.events)),
            closing=cassette.closing and self.closing(cassette.closing),
        )

    @override
    def forget_work(self) -> None:
        super().forget_work()
        self._conversations.clear()

    @override
    def _conversation(self, items: list[Json]) -> list[Json]:
        """Go on from where the earlier turn ended: in a cassette, turns share their messages.

        A message that was cleaned before a secret was known is cleaned again in the second pass.
        """
        if not items or self._live:
            return super()._conversation(items)
        earlier, earlier_cleaned = self._conversations.get(id(items[0]), ([], []))
        done: list[Json] = []
        if len(earlier) <= len(items) and all(map(is_, earlier, items)):
            done += earlier_cleaned
        for item in items[len(done) :]:
            cleaned = self._item(item)
            if cleaned == item:
                cleaned = item  # The same object, which `scan` can skip without comparing.
            done.append(cleaned)
        self._conversations[id(items[0])] = (items, done)
        return done

    @override
    def field(self, name: str, value: Json, depth: int = 2) -> Json:
        if isinstance(value, int) and personal.names_a_card(name) and personal.is_card(str(value)):
            return personal.CARD_AS_NUMBER
        if isinstance(value, str) and personal.is_card(value) and personal.names_an_id(name):
            return edits.apply(value, super().find(value))
        return super().field(name, value, depth)

    @override
    def _body(self, text: str) -> str:
        return self.text(edits.apply(text, deltas.across_deltas(text, self._find_in_each_copy)))

    def _find_in_each_copy(self, joined: str) -> Iterator[Edit]:
        """Search each copy of a text by itself, as some streams repeat it when they close."""
        length = (joined + joined).find(joined, 1)  # The length of the part that repeats.
        found = list(self.find(joined[:length]))
        if not found and length < len(joined):  # A value may repeat itself, as 4242… does.
            yield from self.find(joined)
        for edit in found:
            for at in range(0, len(joined), length):
                yield Edit(at + edit.start, at + edit.end, edit.text)

    @override
    def find(self, text: str) -> Iterator[Edit]:
        yield from super().find(text)
        for found in personal.find_personal(text):
            if found.is_number:
                yield Edit(found.start, found.end, str(personal.CARD_AS_NUMBER))
                continue
            # Numbered, so that two people are still two to the agent that reads the copy.
            value = text[found.start : found.end].replace("%40", "@")
            if value not in self._numbers:
                self._highest_number += 1
                self._numbers[value] = self._highest_number
            number = personal.LIVE if self._live else self._numbers[value]
            yield Edit(found.start, found.end, personal.stand_in(found.kind, number))
