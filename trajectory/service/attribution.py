"""Works out in which turn the service made a call that carries no ID.

A call starts out with every turn that was under way on its replica. Each piece of evidence keeps
those that it fits, and one that fits none of them is ignored. The call is given to a conversation
only if no other is left. Otherwise it stays unassigned, and says whose it may be.

This is the evidence:

    a model's call  the user's message or ID in it; the reply that it carries on; its own reply,
                    in the turn's response or in a later call
    a tool's call   the arguments that a model has just asked for; the user's words or IDs; a
                    result that only it got, and that a model was then told
"""

import heapq
import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from urllib.parse import parse_qsl, unquote, urlsplit

from ...traffic.providers.shapes import as_text, obj
from ...traffic.providers.step import Message, ToolCall
from ...traffic.wire import jsontree, utf8, walk
from ...traffic.wire.jsontree import Json
from ..model import Call
from ..tools import named_tool, result_text
from ..unescape import unescape
from .clues import Clue, explaining, folded, ids_in

_JUST_ENDED = 32
"""How many finished turns are asked too, as work in the background may outlast its turn."""
_MOST_EARLIER_CALLS = 256
_SHORTEST_REPLY = 8
_LONG_REPLY = 40
_MOST_VALUES = 16
_NAMES_SOMEONE = re.compile(r"(?i)user|customer|account|e-?mail|name|session|id$")


@dataclass(eq=False)
class _Window:
    """The time of a turn. With no inbound exchange, that of a whole conversation on one replica."""

    owner: str | Call
    """The conversation, or the turn itself if it has none."""
    turn: Call | None
    replica: str | None
    start: float
    end: float
    words: list[Clue] = field(default_factory=list[Clue])
    ids: list[Clue] = field(default_factory=list[Clue])
    answer: str = ""
    """Without white space, which a stream may lose."""
    model_calls: dict["_Claim", None] = field(default_factory=dict["_Claim", None])
    """An ordered set of those that were, or may have been, made in it."""


@dataclass(eq=False)
class _Claim:
    """An outbound call, and the turns that still fit it."""

    call: Call
    fits: list[_Window]
    just_ended: tuple[_Window, ...]
    is_explained: bool = False
    """Whether anything but its time speaks for `fits`."""
    sources: "_Sources | None" = None
    """The calls that got the reply which it carries on."""
    asks: list[Clue] = field(default_factory=list[Clue])
    """The tool calls and the text of its own reply."""
    answered_at: float = math.inf
    """When the model was told the results of those tool calls."""

    @property
    def is_settled(self) -> bool:
        return bool(self.call.conversation) or (self.is_explained and len(_owners(self.fits)) == 1)

    def keep(self, windows: list[_Window]) -> bool:
        if windows:
            self.fits = windows
        return bool(windows)


@dataclass
class _Sources:
    """The calls that got one same reply, and all that they fit."""

    claims: list[_Claim] = field(default_factory=list[_Claim])
    windows: set[_Window] = field(default_factory=set[_Window])
    owners: set[str | Call] = field(default_factory=set[str | Call])


def attribute(calls: Sequence[Call]) -> None:
    """Set `during`, and the conversation of a call that has none, or else `may_belong_to`."""
    windows = _turn_windows(calls) or _conversation_windows(calls)
    claims = list(_by_time([call for call in calls if not call.turn], windows))
    reply_times = defaultdict[str, list[float]](list)
    for claim in claims:
        claim.asks = list(_clues_in_reply(claim.call))
        reply_times[_final_text(claim.call)].append(_start(claim.call))
    _narrow_forwards(claims, reply_times)
    if not all(claim.is_settled or len(claim.fits) < 2 for claim in claims):
        _narrow_backwards(claims)
        for window in windows:
            window.model_calls.clear()
        _narrow_forwards(claims, reply_times)
    _narrow_by_results(claims)
    quoting = {claim.call.prompt.system for claim in claims if _quotes_its_user(claim)}
    for claim in claims:
        _decide(claim, quoting)


# Time


def _turn_windows(calls: Sequence[Call]) -> list[_Window]:
    windows: list[_Window] = []
    for call in calls:
        if turn := call.turn:
            end = math.inf if turn.end is None else turn.end
            owner = call.conversation or call
            window = _Window(owner, call, call.exchange.replica, _start(call), end)
            said = folded(turn.said)
            texts = {folded(text) for _, text in turn.fields} | {said}
            window.words = [Clue((text,), text == said) for text in texts if text]
            names = [folded(text) for name, text in turn.fields if _NAMES_SOMEONE.search(name)]
            names += ids_in(folded(f"{said} {urlsplit(call.exchange.request.url).path}"))
            names.append(folded(call.conversation or ""))
            window.ids = [Clue((name,)) for name in set(names[-_MOST_VALUES:]) if name]
            window.answer = _without_spaces(turn.answered)
            windows.append(window)
    return windows


def _conversation_windows(calls: Sequence[Call]) -> list[_Window]:
    windows: dict[tuple[str, str | None], _Window] = {}
    for call in calls:
        if name := call.conversation:
            replica = call.exchange.replica
            new = _Window(name, None, replica, _start(call), 0, ids=[Clue((folded(name),))])
            window = windows.setdefault((name, replica), new)
            window.end = max(window.end, call.end or 0)
    return list(windows.values())


def _by_time(calls: list[Call], windows: list[_Window]) -> Iterator[_Claim]:
    """Give each call the turns that were under way from its start until its answer began."""
    waiting = deque(sorted(windows, key=lambda window: window.start))
    endings: list[tuple[float, int, _Window]] = []
    under_way = defaultdict[str | None, dict[_Window, None]](dict)
    ended = defaultdict[str | None, tuple[_Window, ...]](tuple)
    for call in sorted(calls, key=_start):
        while waiting and waiting[0].start <= _start(call):
            window = waiting.popleft()
            under_way[window.replica][window] = None
            heapq.heappush(endings, (window.end, id(window), window))
        while endings and endings[0][0] < _start(call):
            window = heapq.heappop(endings)[2]
            del under_way[window.replica][window]
            ended[window.replica] = (window, *ended[window.replica][: _JUST_ENDED - 1])
        begun = under_way[call.exchange.replica]
        if call.conversation:
            yield _Claim(call, [each for each in begun if each.owner == call.conversation], ())
            continue
        fits = [window for window in begun if _holds(window, call)]
        late = [window for window in begun if not _holds(window, call)]
        earlier = ended[call.exchange.replica]
        yield _Claim(call, fits, (*late, *earlier) if late else earlier)


def _holds(window: _Window, call: Call) -> bool:
    response = call.exchange.response
    return max(_start(call), (response and response.at) or 0) <= window.end


def _start(call: Call) -> float:
    return call.exchange.start or 0


# Content


def _narrow_forwards(claims: list[_Claim], reply_times: dict[str, list[float]]) -> None:
    replies: dict[Hashable, _Sources] = {}
    for claim in claims:
        call = claim.call
        if call.is_turn:
            claim.sources = next(filter(None, map(replies.get, _replies_carried_on(call))), None)
        if not claim.is_settled:
            _by_tool_results(claim)
        if not claim.is_settled:
            _by_words(claim)
        if not claim.is_settled and claim.sources:
            _by_owners(claim, claim.sources.owners)
        if not claim.is_settled and call.is_turn:
            _by_answer(claim, reply_times)
        if not claim.is_settled and call.is_turn and claim.is_explained:
            claim.keep(explaining({each: each.ids for each in claim.fits}, _surroundings(call)))
        if call.is_turn:
            _note_reply(claim, replies)


def _narrow_backwards(claims: list[_Claim]) -> None:
    """Let a later call tell whose an earlier one was, if it carries on that one's own reply."""
    for claim in reversed(claims):
        if claim.sources and len(claim.sources.claims) == 1:
            source = claim.sources.claims[0]
            if not source.is_settled and (claim.is_explained or claim.is_settled):
                _by_owners(source, _owners(claim.fits))


def _narrow_by_results(claims: list[_Claim]) -> None:
    """Give a tool's call to the turn whose model was told its answer, if no other had the same."""
    told = defaultdict[str, set[_Window]](set)
    answers = defaultdict[str, list[_Claim]](list)
    for claim in claims:
        if claim.call.kind != "model":
            answers[_letters(result_text(claim.call) or "")].append(claim)
        for message in takewhile(lambda each: each.tool_results, claim.call.prompt.messages[::-1]):
            for result in message.tool_results:
                told[_letters(result.text)].update(claim.fits)
    for answer, (claim, *others) in answers.items():
        if len(answer) >= _SHORTEST_REPLY and not (others or claim.is_settled):
            claim.is_explained |= claim.keep([each for each in claim.fits if each in told[answer]])


def _note_reply(claim: _Claim, replies: dict[Hashable, _Sources]) -> None:
    if claim.sources and len(claim.sources.claims) == 1:
        source = claim.sources.claims[0]
        source.answered_at = min(source.answered_at, _start(claim.call))
    for window in claim.fits:
        window.model_calls[claim] = None
    for key in _names_of_reply(claim.call):
        sources = replies.setdefault(key, _Sources())
        sources.claims.append(claim)
        sources.windows.update(claim.fits)
        sources.owners.update(_owners(claim.fits))


def _by_owners(claim: _Claim, owners: set[str | Call]) -> None:
    claim.is_explained |= claim.keep([each for each in claim.fits if each.owner in owners])


def _by_tool_results(claim: _Claim) -> None:
    """A call that brings the results of tools belongs to the turn that asked for them."""
    messages, sources = claim.call.prompt.messages, claim.sources
    if not (sources and messages and messages[-1].tool_results):
        return
    if claim.keep([window for window in claim.fits if window in sources.windows]):
        claim.is_explained |= all(each.is_explained for each in sources.claims[-_MOST_VALUES:])
    elif not sources.owners & _owners(claim.fits):
        claim.fits = [*claim.fits, *(each for each in claim.just_ended if each in sources.windows)]


def _by_words(claim: _Claim) -> None:
    call = claim.call
    parts = _user_words(call) if call.is_turn else _request_values(call)
    windows = dict.fromkeys((*claim.fits, *(() if claim.is_explained else claim.just_ended)))
    best = explaining({window: _clues_for(claim, window) for window in windows}, parts)
    claim.is_explained |= claim.keep([each for each in best if _holds(each, call)] or best)


def _clues_for(claim: _Claim, window: _Window) -> Iterator[Clue]:
    """Yield what the user said in a turn, and what its model had just said or asked for."""
    yield from window.words
    if not claim.call.is_turn:
        yield from window.ids
    start = _start(claim.call)
    for earlier in islice(reversed(window.model_calls), _MOST_EARLIER_CALLS):
        response = earlier.call.exchange.response
        if response and (response.at or 0) <= start <= earlier.answered_at:
            yield from earlier.asks


def _by_answer(claim: _Claim, reply_times: dict[str, list[float]]) -> None:
    """Keep the turns that passed this reply on, unless another call got the same reply then."""
    reply = _final_text(claim.call)
    if len(reply) < _SHORTEST_REPLY:
        return
    times = reply_times[reply]
    passed_on = [window for window in claim.fits if reply in window.answer]
    for window in passed_on:
        if bisect_right(times, window.end) - bisect_left(times, window.start) > 1:
            return
        if len(reply) < min(_LONG_REPLY, len(window.answer) / 2):
            return
    claim.is_explained |= claim.keep(passed_on)


def _quotes_its_user(claim: _Claim) -> bool:
    if not (claim.call.is_turn and claim.is_settled and claim.fits):
        return False
    turn = claim.fits[0].turn
    said = folded(turn.turn.said) if turn and turn.turn else ""
    return bool(said) and any(said in words for words in _user_words(claim.call))


def _decide(claim: _Claim, quoting: set[str | None]) -> None:
    call, fits = claim.call, claim.fits
    if call.conversation:
        call.during = fits[-1].turn if fits else None
    elif len(_owners(fits)) == 1 and _is_enough(claim, quoting):
        call.during = [window for window in fits if _holds(window, call)][-1].turn
        owner = fits[0].owner
        call.conversation = owner if isinstance(owner, str) else None
        call.is_attributed = True
    else:
        call.may_belong_to = tuple(each for each in _owners(fits) if isinstance(each, str))
        for window in fits:
            if window.turn and call.billed:
                window.turn.unassigned += 1


def _is_enough(claim: _Claim, quoting: set[str | None]) -> bool:
    """Tell whether a call may go to the only conversation that is left.

    Its own turn may be missing, as it is recorded only when it ends. So time alone does not do for
    an agent that is always told what its user said.
    """
    call, window = claim.call, claim.fits[-1]
    if not any(_holds(each, call) for each in claim.fits):
        return False
    if claim.is_explained:
        return True
    if not (window.turn and window.turn.turn):
        return False
    said = folded(window.turn.turn.said)
    if call.is_turn and said and call.prompt.system in quoting:
        return any(said in words for words in _user_words(call))
    return True


def _owners(windows: Iterable[_Window]) -> set[str | Call]:
    return {window.owner for window in windows}


# What a call holds


def _user_words(call: Call) -> list[str]:
    """Return the latest user messages of a model call, up to the reply before them."""
    texts: list[str] = []
    for message in reversed(call.prompt.messages):
        if message.role == "user" and message.text:
            texts += {message.text, unescape(message.text)}
        elif message.role == "assistant" and texts:
            break
    return list(map(folded, texts))


def _request_values(call: Call) -> list[str]:
    name, arguments = named_tool(call)
    if name is not None:
        return [folded(name), *_values(arguments)]
    request = call.exchange.request
    address = urlsplit(request.url)
    texts = [unquote(part) for part in address.path.split("/")]
    texts += [value for _, value in parse_qsl(address.query)]
    if call.body is None:
        body = utf8.decode(request.content)
        texts += [body, *(value for _, value in parse_qsl(body))]
    return [*filter(None, map(folded, texts)), *_values(call.body)]


def _surroundings(call: Call) -> list[str]:
    """Return the places in a model call where a service may name its user."""
    texts = [call.prompt.system or "", *(value for _, value in call.exchange.request.headers)]
    for value in obj(call.body).values():
        if not isinstance(value, list):
            texts += [text for _, text in walk.texts(value)]
    return [*map(folded, texts), *_user_words(call)]


def _values(document: Json) -> list[str]:
    leaves = (leaf for _, leaf in walk.leaves(document) if type(leaf) in (str, int, float))
    return [text for leaf in leaves if (text := folded(as_text(leaf)))]


def _clues_in_reply(call: Call) -> Iterator[Clue]:
    if not (call.is_turn and call.reply):
        return
    if len(text := folded(call.reply.text)) >= _SHORTEST_REPLY:
        yield Clue((text,), is_main=True)
    for asked in call.reply.tool_calls:
        values = tuple(_values(asked.arguments)[:_MOST_VALUES])
        yield Clue(values or (folded(asked.name) or "?",), is_main=True)
        if asked.id and len(asked.id.strip()) >= _SHORTEST_REPLY:
            yield Clue((folded(asked.id),))


def _final_text(call: Call) -> str:
    """Return what a service may pass on of a reply. A structured answer is a tool's arguments."""
    if not (call.is_turn and call.reply):
        return ""
    text = call.reply.text
    document = jsontree.container(text) or [asked.arguments for asked in call.reply.tool_calls]
    if not text or jsontree.container(text):
        text = max((text for _, text in walk.texts(document)), key=len, default="")
        text = text if len(text) >= _LONG_REPLY else ""
    return _without_spaces(text)


def _without_spaces(text: str) -> str:
    return "".join(text.casefold().split())


def _letters(text: str) -> str:
    """Drop quotes and spaces, which change when a result is parsed and written again."""
    return re.sub(r"\W+", "", text).casefold()


def _names_of_reply(call: Call) -> Iterator[Hashable]:
    """Yield each way in which a later request can refer to this call's reply."""
    if call.step and call.step.reply.id:
        yield call.step.reply.id
    if call.reply and (call.reply.text or call.reply.tool_calls):
        yield from _history_keys(call.prompt.messages, call.reply)


def _replies_carried_on(call: Call) -> Iterator[Hashable]:
    if call.prompt.previous_response_id:
        yield call.prompt.previous_response_id
        return
    messages = call.prompt.messages
    for index in reversed(range(len(messages))):
        if messages[index].role == "assistant" and (
            messages[index].text or messages[index].tool_calls
        ):
            yield from _history_keys(messages[:index], messages[index])
            return


def _history_keys(before: Sequence[Message], reply: Message) -> Iterator[Hashable]:
    """Name a reply by all that the user said before it, and by the last, which outlives a trim."""
    said = [message.text for message in before if message.role == "user" and message.text]
    gist = _gist(reply.tool_calls[-1]) if reply.tool_calls else reply.text.strip()
    yield hash((gist, *said))
    yield hash((*said[-1:], gist))


def _gist(asked: ToolCall) -> Hashable:
    return asked.id, asked.name, jsontree.canonical(asked.arguments)
