"""Cut one conversation out of a recording. `runner/services/extracting.py` runs the service for it.

Each call gets a recorded one that matches: one with the conversation's ID, else one made during
that turn, else one from anywhere, such as a shared login. Each rival answer that the evidence does
not rule out costs a start of the service, up to 32 in all. The new cassette is replayed once.

A shared call loses the tracing headers of the user who set it off. If a client's credential comes
from no reply, the random values in the replies from before it had one are masked, as one of them
may be a secret that was found late.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from ...traffic.bookkeeping import is_bookkeeping
from ...traffic.cassette.folder import moved_in_time
from ...traffic.cassette.model import Cassette, Closing, Exchange, Headers, Request, header
from ...traffic.redaction.stand_ins import MARK
from ..matching.view import with_wildcards
from .logins import logins_of, tickets_in
from .picking import AFTERWARDS, Choice, Picker, words_of

_MOST_FROM_ELSEWHERE = 200
"""How many calls from outside the conversation's time are offered at once."""
_MOST_TO_ONE_ADDRESS = 3
_LEAD_IN = 1.0
"""Seconds before the conversation's first exchange, for what the service asks as it starts."""
_A_MOMENT = 1e-5


class Extraction:
    def __init__(
        self,
        recording: Cassette,
        ids: Sequence[str | None],
        wanted: str,
        replaced: Collection[str] = (),
    ) -> None:
        """`ids` has the conversation that each exchange carries the ID of.

        `replaced` names the credentials that a setting gives, so that they need no login.
        """
        pairs = list(zip(recording.exchanges, ids, strict=True))
        taken = {each.id for each, name in pairs if name == wanted}
        inbound = [each for each in recording.exchanges if each.inbound]
        # A client may give each request an ID of its own, and so its login too.
        sizes = Counter(name for each, name in pairs if each.inbound)
        on_their_own = {each.id for each, name in pairs if not name or sizes[name] == 1}
        own = [each for each in inbound if each.id in taken]
        taken.update(each.id for each in logins_of(own, inbound, on_their_own, replaced))
        tickets = tickets_in([each for each in inbound if each.id in taken])
        if len(tickets.secrets):
            recording = tickets.cassette(recording)
        self._recording, self._wanted = recording, wanted
        self.carriers = [each for each in recording.exchanges if each.id in taken]
        self.turns = [each for each in self.carriers if each.inbound]
        self._of_others = [each for each in inbound if each.id not in taken]
        self._calls = [each for each in recording.exchanges if not each.inbound]
        self._names = {each.id: name for each, name in pairs if name and not each.inbound}
        self._is_ours = {call: name == wanted for call, name in self._names.items()}
        self._near = [call for call in self._calls if self._is_near(call, AFTERWARDS)]
        self._offered = {call.id for call in (*self.carriers, *self._near, *self._shared())}

    @property
    def unlabelled(self) -> list[Exchange]:
        """The calls that were made during its turns, and carry no conversation's ID."""
        return [c for c in self._near if c.id not in self._names and self._is_near(c, 0)]

    def offer(self) -> tuple[Cassette, Picker]:
        """Return its inbound exchanges with the calls that may be its own, to be replayed."""
        offered = tuple(each for each in self._recording.exchanges if each.id in self._offered)
        marks = self._marks_of(self._of_others) - self._marks_of(self.turns)
        offered = tuple(each for each in offered if marks.isdisjoint(self._marks_of([each])))
        cassette = replace(self._recording, exchanges=offered, events=())
        turns = [index for index, each in enumerate(offered) if each.inbound]
        return cassette, Picker(offered, self._is_ours, turns)

    def offer_more_like(self, request: Request) -> bool:
        """Look through the whole recording for such a call. Tell whether there were more."""
        address, now = _address(request), self.turns[0].start or 0
        left = (call for call in self._calls if call.id not in self._offered)
        alike = [call for call in left if _address(call.request) == address]
        alike.sort(key=lambda c: (c.request.body != request.body, abs((c.start or 0) - now)))
        self._offered.update(call.id for call in alike[:_MOST_FROM_ELSEWHERE])
        return bool(alike)

    def own_words(self) -> set[str]:
        """Return what this user wrote, and no other user at that time."""
        others = (each for each in self._of_others if self._is_near(each, AFTERWARDS, AFTERWARDS))
        theirs = "\n".join(words for each in others for words in words_of(each.request))
        ours = (words for each in self.turns for words in words_of(each.request))
        return {words for words in ours if words not in theirs}

    def cassette_of(self, in_order: Sequence[Exchange], shared: Collection[str] = ()) -> Cassette:
        """Make a cassette of these. A `shared` call is moved to where the service made it now."""
        own = [each for each in in_order if each.id not in shared]
        began = max(min(each.start or 0 for each in own) - _LEAD_IN, 0)
        placed: list[Exchange] = []
        for position, exchange in enumerate(in_order):
            if exchange.id in shared:
                latest = _time_before(in_order[position:], shared) - began
                at = max(min(_time_after(placed), latest), 0)
                exchange = _at_a_moment(self._without_its_user(exchange), at)
            else:
                exchange = moved_in_time(self._without_its_user(exchange), -began)
            placed.append(replace(exchange, replica=None, conversation=self._wanted))
        placed.sort(key=lambda exchange: exchange.start or 0)
        head, closing = self._recording.header, self._recording.closing or Closing()
        if head.recorded_at:
            head = replace(head, recorded_at=head.recorded_at + timedelta(seconds=began))
        duration = max(each.end or 0 for each in placed)
        closing = Closing(duration=duration, credentials=closing.credentials)
        return Cassette(replace(head, replica=None), tuple(placed), (), closing)

    def _is_near(self, exchange: Exchange, after: float, before: float = 0) -> bool:
        start = exchange.start or 0
        return any(
            (turn.start or 0) - before <= start <= (turn.end or 0) + after
            and turn.replica == exchange.replica
            for turn in self.turns
        )

    def _shared(self) -> Iterator[Exchange]:
        """Yield the latest few calls to each address before it began, such as a login."""
        began = self.turns[0].start or 0 if self.turns else 0
        counts: dict[tuple[str, str], int] = {}
        for call in reversed(self._calls):
            if (call.start or 0) < began and len(counts) < _MOST_FROM_ELSEWHERE:
                address = (call.request.method, call.request.url)
                counts[address] = counts.get(address, 0) + 1
                if counts[address] <= _MOST_TO_ONE_ADDRESS:
                    yield call

    def _without_its_user(self, exchange: Exchange) -> Exchange:
        """Take another conversation's IDs out of a call that all of them share."""
        name = self._names.get(exchange.id, self._wanted)
        if name == self._wanted:
            return exchange

        def kept(headers: Headers) -> Headers:
            return tuple((k, v) for k, v in headers if not is_bookkeeping(k) and name not in v)

        request, response = exchange.request, exchange.response
        response = response and replace(response, headers=kept(response.headers))
        request = replace(request, headers=kept(request.headers))
        return replace(exchange, request=request, response=response, agent=None, parent=None)

    def _marks_of(self, exchanges: Sequence[Exchange]) -> set[tuple[str | None, str]]:
        """Collect the credentials that were sent. A service may pass its user's on."""
        texts = ((e.replica, header(e.request.headers, "authorization")) for e in exchanges)
        return {(replica, mark[0]) for replica, text in texts for mark in MARK.finditer(text)}


def other_ways(
    choices: Sequence[Choice],
    settled: int,
    is_worth_trying: Callable[[Choice, int], bool] = lambda _, __: True,
) -> list[tuple[int, ...]]:
    """List the first choices of each run that goes another way. `settled` of them stay."""
    ways: list[tuple[int, tuple[int, ...]]] = []
    for position, choice in list(enumerate(choices))[settled:]:
        before = tuple(each.picked for each in choices[:position])
        others = (other for other in choice.others if is_worth_trying(choice, other))
        ways += [(rank, (*before, other)) for rank, other in enumerate(others)]
    return [way for _, way in sorted(ways, key=lambda each: each[0])]


def _address(request: Request) -> tuple[str, str]:
    return request.method, with_wildcards(request.url.partition("?")[0])


def _time_after(placed: Sequence[Exchange]) -> float:
    latest = placed[-1] if placed else None
    return ((latest.start if latest.inbound else latest.end) or 0) + _A_MOMENT if latest else 0


def _time_before(rest: Sequence[Exchange], shared: Collection[str]) -> float:
    """Return the latest time that leaves a moment for each shared call, before all that stays."""
    staying = [(each.start or 0, n) for n, each in enumerate(rest) if each.id not in shared]
    return min((start - 3 * n * _A_MOMENT for start, n in staying), default=float("inf"))


def _at_a_moment(exchange: Exchange, at: float) -> Exchange:
    end, response = round(at + _A_MOMENT, 6), exchange.response
    if response:
        chunks = tuple(replace(chunk, at=end) for chunk in response.chunks)
        response = replace(response, at=end, chunks=chunks)
    return replace(exchange, start=round(at, 6), end=end, response=response)
