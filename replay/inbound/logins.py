"""The credentials that a service's clients send: which reply handed each out, if any did."""

from collections.abc import Collection, Iterator, Sequence

from ...traffic.cassette.model import Exchange, Request
from ...traffic.redaction.late_secrets import LateSecrets
from ...traffic.redaction.stand_ins import MARK, PLACEHOLDER
from ...traffic.redaction.values import has_random_part
from ...traffic.wire import sse, utf8
from ..reasons.origins import is_made_for_a_reply
from .sent_back import fields_in, fields_of

_SHORTEST_TICKET = 16


def logins_of(
    turns: Sequence[Exchange],
    inbound: Sequence[Exchange],
    may_take: Collection[str],
    replaced: Collection[str],
) -> list[Exchange]:
    """Find the earlier requests whose replies handed out a credential that these turns send.

    `may_take` has the IDs of those that are no other conversation's. A cookie that each reply
    renews is followed through the others too. `replaced` names the headers that a setting fills.
    """
    own, logins = {turn.id for turn in turns}, list[Exchange]()
    needed = set[tuple[str | None, str]]()
    for exchange in reversed(inbound):
        replica = exchange.replica
        given = {(replica, mark) for mark in _handed_out(exchange)} if needed else needed
        is_a_source = not needed.isdisjoint(given)
        if is_a_source and exchange.id in may_take and exchange.id not in own:
            logins.append(exchange)
        if is_a_source or exchange.id in own:
            sent = _sent(exchange.request)
            needed -= given
            needed |= {(replica, mark) for name, _, mark in sent if name.lower() not in replaced}
    return logins[::-1]


def tickets_in(turns: Sequence[Exchange]) -> LateSecrets:
    """Return what masks a credential that was handed out before anything showed it to be one.

    A folder's recorder masks it in its own latest segments only. Elsewhere it is a random value in
    a reply to a client that had no credential yet, and that afterwards has one from nowhere.
    """
    stand_ins: dict[str, str] = {}
    for position, turn in enumerate(turns):
        brought = (found for found in _brought(turn.request, turns[:position]) if turn.replica)
        for name, _, mark in brought:
            later = "\n".join(v for each in turns[position:] for _, v in fields_of(each.request))
            for earlier in turns[:position]:
                if all(name != each for each, _, _ in _sent(earlier.request)):
                    stand_ins |= {new: mark for new in _random_values(earlier) if new not in later}
    return LateSecrets(stand_ins)


def hint_for_a_refusal(request: Request, earlier: Sequence[Exchange]) -> str | None:
    """Name the setting that gives the service a credential in place of a masked one."""
    for name, value, _ in _brought(request, earlier):
        what = "BEARER_TOKEN" if value.lower().startswith("bearer ") else name
        variable = "$TEST_" + "".join(c if c.isalnum() else "_" for c in what.upper())
        given = f"Bearer {variable}" if what != name else variable
        return (
            f"The client's `{name}` is masked in the cassette. Give the service one that it takes, "
            f'with inbound_headers = {{ {name} = "{given}" }} in wiretape.toml.'
        )
    return None


def _sent(request: Request) -> Iterator[tuple[str, str, str]]:
    """Yield the name, the whole value and the mark of each masked value in a request."""
    for name, value in fields_of(request):
        yield from ((name, value, mark[0]) for mark in MARK.finditer(value))


def _brought(request: Request, earlier: Sequence[Exchange]) -> Iterator[tuple[str, str, str]]:
    """Yield those that none of these replies handed out."""
    given = {mark for each in earlier if each.inbound for mark in _handed_out(each)}
    return (found for found in _sent(request) if found[2] not in given)


def _handed_out(exchange: Exchange) -> set[str]:
    if (response := exchange.response) is None:
        return set()
    text = "\n".join([*(value for _, value in response.headers), utf8.decode(response.body)])
    if PLACEHOLDER not in text:
        return set()
    return {mark[0] for mark in MARK.finditer(text)} - {m for _, _, m in _sent(exchange.request)}


def _random_values(exchange: Exchange) -> Iterator[str]:
    documents = sse.objects(exchange.response.body) if exchange.response else []
    for name, value in fields_in([*documents]):
        is_one_word = len(value) >= _SHORTEST_TICKET and " " not in value
        if is_one_word and PLACEHOLDER not in value and not is_made_for_a_reply(name):
            if has_random_part(value.replace("-", "")):
                yield value
