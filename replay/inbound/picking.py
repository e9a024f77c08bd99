"""Pick, for each call that a fresh service makes, the recorded one that it made for this user.

Two users may have caused the very same call, and got different answers. Then the pick is a
`Choice`. It is made by the best evidence, and the run shows whether it was right: a wrong answer
leads to a call or a reply that was never recorded. `extraction.py` has the others tried.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from ...traffic.cassette.model import Document, Exchange, Request
from ...traffic.providers.decode import Decoder, is_to_a_model
from ...traffic.redaction.stand_ins import STAND_IN
from ...traffic.wire import deltas, jsontree, sse, walk
from ...traffic.wire.jsontree import Json
from ..matching.matcher import Match, Matcher
from ..reasons import id_formats
from ..reasons.origins import field_name, is_made_for
from .counted import IN_A_CALL
from .replies import recorded_reply

AFTERWARDS = 30
"""Seconds after a reply in which a call may still be work that its request set off."""
_SHORTEST_EVIDENCE = 4
_TIME = re.compile(r"20\d\d-\d\d-\d\d[T ][\d:.+Z-]+|\b1\d{9}[\d.]*")


@dataclass(frozen=True)
class Choice:
    picked: int
    others: tuple[int, ...]
    """The likeliest first."""


class Picker:
    """Holds a conversation's inbound exchanges, and the calls that may be its own."""

    def __init__(
        self, exchanges: Sequence[Exchange], is_ours: Mapping[str, bool], turns: Sequence[int]
    ) -> None:
        """`is_ours` has the ID of each call that shows whether it is this conversation's.

        `turns` are the indexes of its inbound exchanges.
        """
        self._exchanges, self._is_ours = exchanges, is_ours
        self._decoder = Decoder(exchanges)
        self._calls = [index for index, each in enumerate(exchanges) if not each.inbound]
        self._turns = turns
        self._answer_of = cache(self._read_answer)
        self._request_text = cache(self._read_request)
        replies = (recorded_reply(exchanges[index]).events() for index in self._turns)
        self._replied = "\n".join(value for events in replies for value in _values(events))
        self._hints: str | None = None
        self.begin(())

    def begin(self, forced: Sequence[int]) -> None:
        """Start a run, whose first choices are these."""
        self._forced = forced
        self.choices: list[Choice] = []
        self.in_order: list[int] = []
        """The inbound exchanges and the calls, as the run came to them."""
        self.unanswered: list[Request] = []

    def claim(self, request: Request, matcher: Matcher) -> Match | None:
        for among in self._by_likelihood():
            if match := self._claim_among(request, matcher, among):
                return match
        self.unanswered.append(request)
        return None

    def claim_in_this_turn(
        self, request: Request, matcher: Matcher, among: Iterable[int]
    ) -> Match | None:
        during = [index for index in among if self._is_during(index, self.in_order[0], 0)]
        return self._claim_among(request, matcher, during)

    def _claim_among(self, request: Request, matcher: Matcher, among: list[int]) -> Match | None:
        found = matcher.find_all(request, among)
        if not found:
            return None
        # A fresh service counts from 1, and another user's conversation had that very number.
        counted = [i for i in found if any(IN_A_CALL in e.kind for e, _ in found[i].explanations)]
        index = self._choose(counted or list(found))
        self.in_order.append(index)
        return matcher.adopt(index, found[index])

    def out_of_place(self) -> set[int]:
        """Find the calls that the run made at another point than the recording has them.

        A login that another user set off is one, even if that was during a turn of this user.
        """
        exchanges = self._exchanges
        calls = [index for index in self.in_order if not exchanges[index].inbound]
        moved = {index for index in calls if not self._is_in_its_turn(index)}
        for first, second in combinations(calls, 2):
            are_swapped = (exchanges[second].end or 0) < (exchanges[first].start or 0)
            if are_swapped and moved.isdisjoint((first, second)):
                moved.add(second if is_to_a_model(exchanges[first].request) else first)
        return moved

    def meaning(self, index: int) -> object:
        """Return what an answer says, less the IDs and times that every answer has of its own."""
        return self._answer_of(index)[0]

    def is_ruled_out(self, choice: Choice, other: int, own_words: Iterable[str]) -> bool:
        """Tell, after a run that fitted, whether the other answer cannot have been this user's.

        `own_words` are what this user wrote, and no other.
        """
        if other in self.in_order or self._has_failed(other):
            return True
        asked = (self._request_text(index) for index in self.in_order)
        anchored = [text for text in asked if any(words in text for words in own_words)]
        known = "\n".join([self._replied, *anchored])
        ours, theirs = self._answer_of(choice.picked)[1], self._answer_of(other)[1]
        was_passed_on = any(value in known for value in ours - theirs)
        return was_passed_on and not all(value in known for value in theirs - ours)

    def _is_in_its_turn(self, index: int) -> bool:
        position, start = self.in_order.index(index), self._exchanges[index].start or 0
        under_way = self._under_way(self.in_order[:position])
        if any(self._is_during(index, turn, 0) for turn in under_way):
            return True
        later = (self._exchanges[each] for each in self.in_order[position:])
        is_before_the_next = all(start < (each.start or 0) for each in later if each.inbound)
        return is_before_the_next and any(self._is_during(index, t, AFTERWARDS) for t in under_way)

    def _under_way(self, so_far: Sequence[int]) -> list[int]:
        """List the latest turn, and those that had not ended when it began."""
        sent = [index for index in so_far if self._exchanges[index].inbound]
        now = self._exchanges[sent[-1]].start or 0 if sent else 0
        return [turn for turn in sent if (self._exchanges[turn].end or 0) >= now]

    def _by_likelihood(self) -> Iterator[list[int]]:
        yield [index for index in self._calls if self._is_ours.get(self._exchanges[index].id)]
        unknown = [i for i in self._calls if self._exchanges[i].id not in self._is_ours]
        sent = [index for index in self.in_order if self._exchanges[index].inbound]
        under_way = self._under_way(sent)
        yield [i for i in unknown if any(self._is_during(i, turn, 0) for turn in under_way)]
        yield [i for i in unknown if any(self._is_during(i, turn, AFTERWARDS) for turn in sent)]
        yield unknown
        yield self._calls  # A login that all users share may carry the first one's ID.

    def _is_during(self, index: int, turn: int, afterwards: float) -> bool:
        call, inbound = self._exchanges[index], self._exchanges[turn]
        is_in_time = (inbound.start or 0) <= (call.start or 0) <= (inbound.end or 0) + afterwards
        return is_in_time and call.replica == inbound.replica

    def _choose(self, found: list[int]) -> int:
        if len(found) == 1:
            return found[0]
        ranked = self._ranked(found)
        position = len(self.choices)
        forced = self._forced[position] if position < len(self._forced) else None
        picked = forced if forced in found else ranked[0]
        assert picked is not None
        self.choices.append(Choice(picked, tuple(each for each in ranked if each != picked)))
        return picked

    def _ranked(self, found: list[int]) -> list[int]:
        """Put first the answer that this user's own traffic quotes, then the nearest in time."""
        shared = frozenset[str].intersection(*(self._answer_of(index)[1] for index in found))
        latest = self._exchanges[self.in_order[-1] if self.in_order else self._turns[0]]
        now = (latest.start if latest.inbound else latest.end) or 0

        def rank(index: int) -> tuple[int, int, float]:
            own = self._answer_of(index)[1] - shared
            since = (self._exchanges[index].start or 0) - now
            quoted = (-sum(value in text for value in own) for text in self._evidence())
            return next(quoted), next(quoted), abs(since)

        ranked = sorted(found, key=rank)
        best = self._exchanges[ranked[0]].start or 0
        retried = [
            index
            for index in found
            if self._has_failed(index) and now <= (self._exchanges[index].end or 0) <= best
        ]
        return [*retried, *(index for index in ranked if index not in retried)]

    def _evidence(self) -> tuple[str, str]:
        """Return the service's replies, and the calls that hold the user's rarest message."""
        if self._hints is None:
            said = (_values_of_request(self._exchanges[turn].request)[1:] for turn in self._turns)
            words = [max(values, key=len) for values in said if values]
            texts = [self._request_text(index) for index in self._calls]
            holding = ([text for text in texts if each in text] for each in words)
            self._hints = "\n".join(min(filter(None, holding), key=len, default=list[str]()))
        return self._replied, self._hints

    def _has_failed(self, index: int) -> bool:
        response = self._exchanges[index].response
        return response is None or response.status == 429 or response.status >= 500

    def _read_request(self, index: int) -> str:
        return "\n".join(_values_of_request(self._exchanges[index].request))

    def _read_answer(self, index: int) -> tuple[object, frozenset[str]]:
        """Return an answer's meaning, and the values in it that a service may pass on."""
        exchange = self._exchanges[index]
        step, response = self._decoder.step(exchange), exchange.response
        if step and step.api != "mcp" and (message := step.reply.message):
            calls: Json = [[call.name, call.arguments] for call in message.tool_calls]
            ids: Json = [call.id for call in message.tool_calls]
            said: Json = [message.text, message.reasoning, calls]
            return jsontree.canonical(said), _long(_values([said, ids]))
        text = deltas.text_of(response.body) if response else ""
        content: Json = [*sse.objects(response.body)] if response else []
        kept = _values(content or text, lambda name: not is_made_for("id", name))
        meaning = (response and response.status, tuple(map(_without_ids_and_times, kept)))
        return meaning, _long(_values(content or text))


def words_of(request: Request) -> frozenset[str]:
    """Return the texts that a client has sent in its body."""
    return _long(_values_of_request(request)[1:])


def _values_of_request(request: Request) -> list[str]:
    body = (
        request.body.value if isinstance(request.body, Document) else deltas.text_of(request.body)
    )
    return [request.url, *_values(body)]


def _values(tree: Json, is_wanted: Callable[[str], bool] = lambda _: True) -> list[str]:
    leaves = walk.leaves(tree, into_text=True)
    found = (value for path, value in leaves if is_wanted(field_name(path)))
    return [value if isinstance(value, str) else jsontree.text(value) for value in found]


def _long(values: Iterable[str]) -> frozenset[str]:
    return frozenset(value for value in values if len(value) >= _SHORTEST_EVIDENCE)


def _without_ids_and_times(text: str) -> str:
    for pattern in (STAND_IN, id_formats.UUID, _TIME):
        text = pattern.sub("*", text)
    return text
