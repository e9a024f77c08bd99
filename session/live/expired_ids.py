"""Finds an ID that a replayed reply gave, and that the live service no longer knows."""

import re
from collections.abc import Iterator

from ...traffic.cassette.model import Cassette, Document, Exchange, header
from ...traffic.providers.events import events_of
from ...traffic.providers.shapes import obj, string
from ...traffic.wire import utf8, walk
from ...traffic.wire.jsontree import Json

_KEY_OF_AN_ID = re.compile(r"(^|_)(id|name|uri)$|[a-z](Id|ID)$")
_SAYS_IT_IS_GONE = re.compile(r"not.?found|expired|not exist|no such|no longer", re.IGNORECASE)
_SHORTEST = 4


def expired_id(new: Cassette, old: Cassette) -> str | None:
    """Return the ID for which a call of the new run was turned down, if the old one gave it."""
    old_replies = [each.response.body for each in old.exchanges if each.response]
    for index, exchange in enumerate(new.exchanges):
        response = exchange.response
        if not response or not 400 <= response.status < 500:
            continue
        said = utf8.decode(response.body)
        is_gone = response.status in (404, 410) or _SAYS_IT_IS_GONE.search(said)
        sent, named = _sent_in(exchange), _named_by(exchange)
        for found in _replayed_ids(new.exchanges[:index], old_replies):
            is_quoted = found.rpartition("/")[2] in said and found in sent
            if is_quoted or (is_gone and found in named):
                return found
    return None


def _replayed_ids(earlier: tuple[Exchange, ...], old_replies: list[bytes]) -> Iterator[str]:
    """Yield the IDs that came from the cassette. One that a request had first is the agent's."""
    sent = ""
    for exchange in earlier:
        sent += _sent_in(exchange)
        response = exchange.response
        if response is None or response.body not in old_replies:
            continue
        given = {each for event in events_of(response.body) for each in _ids_in(event)}
        given.add(header(response.headers, "mcp-session-id"))
        for each in sorted(given):
            if len(each.rpartition("/")[2]) >= _SHORTEST and each not in sent:
                yield each


def _ids_in(value: Json) -> Iterator[str]:
    for path, text in walk.texts(value):
        if path and _KEY_OF_AN_ID.search(str(path[-1])):
            yield text


def _sent_in(exchange: Exchange) -> str:
    return exchange.request.url + utf8.decode(exchange.request.content)


def _named_by(exchange: Exchange) -> str:
    """Join the places that say what a call is about: its URL, headers and topmost fields."""
    request = exchange.request
    fields = obj(request.body.value) if isinstance(request.body, Document) else {}
    values = [string(value) or string(value, "id") or "" for value in fields.values()]
    return " ".join([request.url, *(value for _, value in request.headers), *values])
