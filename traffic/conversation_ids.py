"""Tell which conversation each exchange carries the ID of.

The ID is what the setting `conversation_from` names, else `X-Correlation-ID`, else the trace ID.
A client's request with none of these may name it in one of the usual places. Nothing here is a
guess: an exchange that carries no ID has none.

An ID that is a secret is stored as the start of its SHA-256.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, partial
from urllib.parse import unquote

from .cassette import channel
from .cassette.model import Exchange, Headers, header
from .errors import WiretapeError
from .redaction.stand_ins import PLACEHOLDER, digest_of_id
from .text import clip, first_few
from .user_patterns import as_meant
from .wire import sse, walk
from .wire.fieldpath import FieldPath
from .wire.jsontree import Json

type _Finder = Callable[[Exchange], str | None]

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-")
_LONGEST_ID = 200
_WORDS = "conversation|thread|chat|session"
_ALL_OF_THEM = rf"/(?:{_WORDS})s"
_NAMES_ONE = re.compile(rf'"(?:{_WORDS})(?:_id|Id)"'.encode())
_USUAL_PLACES = (
    rf"regex:{_ALL_OF_THEM}/([^/?]*\d[^/?]*)",
    rf"regex:[?&](?:{_WORDS})_?[iI]d=([^&]+)",
    *(
        place
        for word in _WORDS.split("|")
        for place in (f"$.{word}_id", f"$.{word}Id", f"x-{word}-id")
    ),
)


@cache
def finder_for(source: str) -> _Finder:
    """Read one value of `conversation_from`. Raise `ValueError` if it is none."""
    source = source.strip()
    if source.startswith("$"):
        return partial(_in_body, FieldPath(source))
    if source.lower().startswith("regex:"):
        return partial(_in_url, re.compile(as_meant(source[len("regex:") :])))
    if cookie := re.fullmatch(r"(?i)cookie: *([\w.-]+)", source):
        return partial(_in_cookie, cookie[1])
    if source.lower().removesuffix(":") in ("cookie", "set-cookie"):
        raise ValueError("say which cookie it is, as in cookie:sid")
    if re.fullmatch(r"[\w-]+:?", source):
        return partial(_in_header, source.lower().removesuffix(":"))
    raise ValueError(
        f"{source!r} is not a header's name, a cookie:NAME, a $.json.path or a regex:PATTERN"
    )


def named_in(exchange: Exchange, sources: Sequence[str]) -> str | None:
    """Return the first ID that one of these places holds in the request, or else in the reply."""
    sides = (replace(exchange, response=None), exchange) if sources else ()
    found = (finder_for(source)(side) for side in sides for source in sources)
    return next((name for name in found if name and len(name) <= _LONGEST_ID), None)


def conversation_ids(
    exchanges: Sequence[Exchange], sources: Sequence[str] = ()
) -> list[str | None]:
    """Return the conversation of each exchange, or `None` where it carries no ID."""
    carried = [list(_ids_carried(exchange, sources)) for exchange in exchanges]
    if any(exchange.inbound for exchange in exchanges):
        _share_along_sockets(exchanges, carried)
        if not sources:
            pairs = zip(exchanges, carried, strict=True)
            carried = [ids or _in_a_usual_place(exchange) for exchange, ids in pairs]
            _share_along_sockets(exchanges, carried)
        return _as_the_clients_named_them(exchanges, carried)
    return _with_other_names_joined(carried, carried)


def find_conversation(wanted: str, known: Iterable[str | None]) -> str:
    """Return the ID as the recording has it, or raise an error that lists the near ones."""
    names = list(dict.fromkeys(name for name in known if name))
    wanted = wanted.strip()
    for spelling in (wanted, digest_of_id(wanted)):
        if spelling in names:
            return spelling
    folded = wanted.casefold()
    if len(same := [name for name in names if name.casefold() == folded]) == 1:
        return same[0]
    problem = f"there is no conversation {clip(wanted, _LONGEST_ID)!r}"
    if not names:
        raise WiretapeError(
            f"{problem}: no exchange carries an ID. Say where it is with --conversation-from. "
            "One that is masked, as a cookie is, has to be named so when recording"
        )
    near = [name for name in names if folded in name.casefold()][:5]
    if near := list(dict.fromkeys(near + get_close_matches(wanted, names, 5))):
        raise WiretapeError(f"{problem}. Near it: {first_few(near[:5], None)}")
    raise WiretapeError(f"{problem}. There are {first_few(names, 5)}")


def trace_id(headers: Headers) -> str | None:
    match = _TRACEPARENT.match(header(headers, "traceparent").lower())
    return match[1] if match else None


def _ids_carried(exchange: Exchange, sources: Sequence[str]) -> Iterator[str]:
    """Yield each of its IDs, the one that counts first."""
    named = named_in(exchange, sources)
    found = (
        None if named and PLACEHOLDER in named else named,
        exchange.conversation,
        _in_header("x-correlation-id", exchange),
        trace_id(exchange.request.headers),
    )
    return filter(None, found)


def _in_a_usual_place(exchange: Exchange) -> list[str]:
    if not exchange.inbound:
        return []
    makes_one = re.search(rf"{_ALL_OF_THEM}/?(?:\?|$)", exchange.request.url)
    first = ["$.id"] if makes_one and exchange.request.method == "POST" else []
    places, response = [*first, *_USUAL_PLACES], exchange.response
    if response and not first and not _NAMES_ONE.search(response.body):
        exchange = replace(exchange, response=replace(response, body=b""))  # Reading it is slow.
    named = named_in(exchange, places)
    return [named] if named and PLACEHOLDER not in named else []


def _as_the_clients_named_them(
    exchanges: Sequence[Exchange], carried: list[list[str]]
) -> list[str | None]:
    """Let only inbound exchanges name a conversation. A call joins one by any of its IDs."""
    inbound = [ids for each, ids in zip(exchanges, carried, strict=True) if each.inbound]
    joined = _with_other_names_joined(carried, inbound)
    known = {name for each, name in zip(exchanges, joined, strict=True) if each.inbound}
    return [name if name in known else None for name in joined]


def _with_other_names_joined(carried: list[list[str]], naming: list[list[str]]) -> list[str | None]:
    """Put a conversation's own ID for one that only ever came beside it, such as a turn's trace."""
    came_with = defaultdict[str, set[str]](set)
    for ids in naming:
        for other in ids[1:]:
            came_with[other].add(ids[0])
    own = {other: names.pop() for other, names in came_with.items() if len(names) == 1}
    known = {ids[0] for ids in naming if ids} | own.keys()
    chosen = (next((name for name in ids if name in known), None) for ids in carried)
    return [name and own.get(name, name) for name in chosen]


def _share_along_sockets(exchanges: Sequence[Exchange], carried: list[list[str]]) -> None:
    """Give an inbound WebSocket and all of its messages the same IDs."""
    for opening, messages in channel.messages_by_socket(exchanges).items():
        if exchanges[opening].inbound:
            in_a_message = next(
                (carried[index] for index in messages if carried[index]), list[str]()
            )
            shared = list(dict.fromkeys([*in_a_message, *carried[opening]]))
            for index in (opening, *messages):
                carried[index] = shared


def _in_header(name: str, exchange: Exchange) -> str | None:
    """A service may make the ID up, and tell it in its first response."""
    value = header(exchange.request.headers, name)
    if not value and exchange.inbound and exchange.response:
        value = header(exchange.response.headers, name)
    return value.strip() or None


def _in_cookie(name: str, exchange: Exchange) -> str | None:
    """Only a recorder can read it, as a cassette has a stand-in in its place."""
    pairs = re.split(r"[;,] *", header(exchange.request.headers, "cookie"))
    if exchange.inbound and exchange.response:
        fields = exchange.response.headers
        pairs += [value.partition(";")[0] for key, value in fields if key == "set-cookie"]
    found = (pair.partition("=")[2] for pair in pairs if pair.partition("=")[0] == name)
    return next(filter(None, found), None)


def _in_url(pattern: re.Pattern[str], exchange: Exchange) -> str | None:
    match = pattern.search(unquote(exchange.request.url))
    return match and match[1 if pattern.groups else 0]


def _in_body(path: FieldPath, exchange: Exchange) -> str | None:
    for document in _documents(exchange):
        for here, value in walk.leaves(document, ("$",)):
            if type(value) in (str, int) and value != "" and path.names(here):
                return str(value)
    return None


def _documents(exchange: Exchange) -> Iterator[Json]:
    if not isinstance(exchange.request.body, bytes):
        yield exchange.request.body.value
    if exchange.inbound and exchange.response:
        yield from sse.objects(exchange.response.body)
