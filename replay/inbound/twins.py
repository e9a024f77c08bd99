"""Keep two users apart who said the same at the same time, and got different answers.

The service then makes the same call twice, and the matcher would answer by who asks first. So such
requests are sent one at a time, and the call that follows gets the answer that this user's later
traffic quotes. Both answers were recorded for that very call, so this lets no change pass.
"""

from collections import Counter
from collections.abc import Sequence

from ...traffic.cassette.model import Exchange, Request
from ...traffic.conversation_ids import conversation_ids
from ..matching.matcher import Match, Matcher
from .picking import Picker


class Twins:
    def __init__(self, exchanges: Sequence[Exchange], sources: Sequence[str]) -> None:
        self._exchanges = exchanges
        self._ids = conversation_ids(exchanges, sources)
        self._picker: Picker | None = None
        self._calls = self._repeated([i for i, each in enumerate(exchanges) if not each.inbound])
        self._turns = self._repeated([i for i, each in enumerate(exchanges) if each.inbound])

    @property
    def is_waiting(self) -> bool:
        """Whether a user's request is out, and its call has yet to come."""
        return self._picker is not None

    def sent(self, index: int) -> None:
        self._picker = None
        turn, name = self._exchanges[index], self._ids[index]
        end = turn.end or 0
        beside = (i for i in self._turns if (turn.start or 0) < (self._exchanges[i].end or 0))
        has_twin = any(i != index and (self._exchanges[i].start or 0) < end for i in beside)
        if index in self._turns and has_twin and self._calls:
            own = [i for i, each in enumerate(self._ids) if name and each == name]
            turns = [i for i in own if self._exchanges[i].inbound] or [index]
            self._picker = Picker(self._exchanges, {}, turns)
            self._picker.in_order.append(index)

    def claim(self, request: Request, matcher: Matcher) -> Match | None:
        match = self._picker and self._picker.claim_in_this_turn(request, matcher, self._calls)
        if match:
            self._picker = None
        return match

    def _repeated(self, indexes: list[int]) -> list[int]:
        requests = (self._exchanges[index].request for index in indexes)
        keys = [(each.method, each.url, hash(each.content)) for each in requests]
        counts = Counter(keys)
        return [index for index, key in zip(indexes, keys, strict=True) if counts[key] > 1]
