"""An ID that the service counts up, in a call that it makes: 37 when recorded, and 1 now.

It may differ where a like name stands before it, if the service's reply to its client shows the
same pair (`sent_back.py`). The call often comes before that reply. Then it is answered, and is a
finding unless the reply bears it out.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from ...traffic.cassette.model import Exchange
from ...traffic.wire.jsontree import JsonPath
from ..reasons.explanation import Explanation, Mismatch
from ..reasons.origins import field_name
from .replies import recorded_reply
from .sent_back import NAMES_AN_ID, SentBack, counter_of, fields_in, is_counted

IN_A_CALL = "counter of each "
"""Starts the kind of such a difference. What it counts follows."""
_VALUE = re.compile(r"(?<![\w-])(?:[A-Za-z]{1,20}[_-]?)?\d{1,18}(?![\w-]|\.\d)")
_NAME_BEFORE = re.compile(r"(?i)([a-z]+)(?:[ _-]?id)?[^\w\n]{1,4}\Z")
_REACH = 40


class CountedInCalls:
    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges = exchanges
        self.sent_back = SentBack(exchanges)
        self.compared: set[int] = set()
        """The inbound exchanges whose replies have shown all of their IDs."""

    def kind_of_a_number(self, step: int | None, path: JsonPath, old: str, new: str) -> str | None:
        name = _name_at(path)
        return self._kind(step, name, old, new) if NAMES_AN_ID.search(name) else None

    def explain(self, step: int | None, mismatch: Mismatch) -> Iterator[Explanation]:
        if not self._first_handed_out:
            return
        for old, new in mismatch.twins(_VALUE, _REACH):
            before = mismatch.recorded[max(old.start() - _REACH, 0) : old.start()]
            names = [*_NAME_BEFORE.findall(before), old[0].rstrip("0123456789")]
            if old[0] == mismatch.recorded and NAMES_AN_ID.search(name := _name_at(mismatch.path)):
                names.append(name)
            for kind in filter(None, (self._kind(step, name, old[0], new[0]) for name in names)):
                yield Explanation("minted", kind, old[0], new[0], old.start())

    def is_unproven(self, kind: str, old: str, new: str) -> bool:
        """Tell whether a call was let pass for a pair that no reply has shown."""
        shown = self.sent_back.counted.get((kind.removeprefix(IN_A_CALL), old))
        return kind.startswith(IN_A_CALL) and shown != new

    def _kind(self, step: int | None, name: str, old: str, new: str) -> str | None:
        """Name the counter, if this step's request may have the new value under this name."""
        if step is None or self._exchanges[step - 1].inbound or not is_counted(old, new):
            return None
        counter, start = counter_of(name), self._exchanges[step - 1].start or 0
        turn = self._first_handed_out.get((counter, old))
        if turn is None or start < (self._exchanges[turn].start or 0):
            return None
        shown = self.sent_back.counted.get((counter, old))
        may_be_shown = shown is None and turn not in self.compared
        return IN_A_CALL + counter if shown == new or may_be_shown else None

    @cached_property
    def _first_handed_out(self) -> dict[tuple[str, str], int]:
        """The first recorded reply that has each ID, by what it counts and its value."""
        found: dict[tuple[str, str], int] = {}
        for index, exchange in enumerate(self._exchanges):
            if exchange.inbound:
                for name, value in fields_in(recorded_reply(exchange).view()):
                    if NAMES_AN_ID.search(name) and (counter := counter_of(name, exchange.request)):
                        found.setdefault((counter, value), index)
        return found


def _name_at(path: JsonPath) -> str:
    """Return a field's name. That of `conversation.id` takes in the object's."""
    name = field_name(path)
    return f"{field_name(path[:-1])}_id" if name == "id" else name
