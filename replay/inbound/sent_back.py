"""Follow what a service hands out to its client, and what the client then sends back.

`reasons/minted.py` follows the IDs that look random. These are the others: cookies, and IDs
that a fresh service counts from the start. Such an ID may differ only if all of this holds:

- It is a whole value, in a field that is made for IDs, or in an ID's field and sent back later.
- The two values differ only in their digits, or both look random.
- No client and no upstream had told the service the recorded one.
- The pair is one to one, for the whole run.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from ...traffic.cassette.model import Document, Exchange, Headers, Request, Response
from ...traffic.redaction.stand_ins import PLACEHOLDER
from ...traffic.wire import forms, jsontree, sse, walk
from ...traffic.wire.jsontree import Json, JsonPath
from ..difference import Difference, Side
from ..reasons import id_formats
from ..reasons.explanation import Explanation
from ..reasons.origins import field_name, is_made_for_a_reply

NAMES_AN_ID = re.compile(r"(?i:(?:^|[_-])(?:uu)?id)$|[a-z]I[dD]$")
_CONVERSATION = ("conv", "chat", "thread", "session")
_DIGITS = re.compile(r"\d+")
_PART_OF_A_URL = re.compile(r"(?P<name>[\w.-]*)(?P<sign>[/=])(?=(?P<value>[^/?&=#]+))")


class SentBack:
    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges = exchanges
        self._live: dict[str, dict[str, str]] = {}
        """For each recorded ID, its live value by the name of its field."""
        self.counted: dict[tuple[str, str], str] = {}
        """The same by what it counts and its recorded value, as one ID goes by several names."""
        self._cookies: dict[str, str] = {}
        """Each recorded `name=value`, with the live one."""

    def learn_from_heads(self, recorded: Response, live: Response) -> None:
        """Learn the cookies, and the IDs in headers. Those are not compared, and may come back."""
        now = {pair.partition("=")[0]: pair for pair in _cookies_set(live.headers)}
        for pair in _cookies_set(recorded.headers):
            self._cookies[pair] = now.get(pair.partition("=")[0], pair)
        for name, old in recorded.headers:
            new = dict(live.headers).get(name, old)
            if NAMES_AN_ID.search(name) and id_formats.are_two_tokens(old, new):
                self._live.setdefault(old, {}).setdefault(name, new)

    def explain(self, index: int, difference: Difference) -> Explanation | None:
        """Explain a difference in the reply of this exchange, if it is such an ID."""
        old, new = _as_id(difference.expected), _as_id(difference.actual)
        name = field_name(difference.path)
        if old is None or new is None or type(difference.expected) is not type(difference.actual):
            return None
        if name == "location" and self._in_url(old) == new:
            return Explanation("minted", "counter", old, new)
        if not NAMES_AN_ID.search(name):
            return None
        counter = counter_of(name, self._exchanges[index].request)
        known = self._live.get(old, {}).get(name) or self.counted.get((counter, old))
        if known is None and self._may_pair(index, difference.path, old, new):
            known = self._live.setdefault(old, {})[name] = self.counted[counter, old] = new
        kind = "random_id" if id_formats.are_two_tokens(old, new) else "counter"
        return Explanation("minted", kind, old, new) if known == new else None

    def in_request(self, request: Request) -> Request:
        """Return a client's request with the live cookies and IDs in it."""
        headers = tuple((name, self._in_header(name, value)) for name, value in request.headers)
        body = request.body
        if isinstance(body, Document):
            body = Document(walk.rebuilt(body.value, self._in_field))
        elif forms.FORM.fullmatch(body):
            body = self._in_url(body.decode("latin-1")).encode("latin-1")
        return replace(request, url=self._in_url(request.url), headers=headers, body=body)

    def _may_pair(self, index: int, path: JsonPath, old: str, new: str) -> bool:
        name = field_name(path)
        if any(names.get(name) == new for names in self._live.values()):
            return False
        if not is_counted(old, new) and not id_formats.are_two_tokens(old, new):
            return False
        if self._was_told(index, name, old):
            return False
        own_name = f"{counter_of(name, self._exchanges[index].request)}_id"
        if is_made_for_a_reply(name) or (path == ("$", "id") and is_made_for_a_reply(own_name)):
            return True
        return len(path) <= 4 and self._comes_back(index, name, old)

    def _was_told(self, index: int, name: str, value: str) -> bool:
        end = self._exchanges[index].end or 0
        for position, exchange in enumerate(self._exchanges):
            if exchange.inbound and position <= index:
                told = fields_of(exchange.request)
            elif not exchange.inbound and exchange.response and (exchange.start or 0) < end:
                echoed = {each for _, each in fields_of(exchange.request)}
                told = fields_in([*sse.objects(exchange.response.body)])
                told = (pair for pair in told if pair[1] not in echoed)
            else:
                continue
            if any(each == value and _are_alike(name, field) for field, each in told):
                return True
        return False

    def _comes_back(self, index: int, name: str, value: str) -> bool:
        later = (each.request for each in self._exchanges[index + 1 :] if each.inbound)
        sent = (pair for request in later for pair in fields_of(request))
        return any(each == value and _are_alike(name, field) for field, each in sent)

    def _live_value(self, name: str, old: str) -> str:
        """Two counters may have had the same number, so the closest name decides."""
        pairs = self._live.get(old, {})
        alike = [given for given in pairs if _are_alike(given, name) or len(old) >= 8]
        alike.sort(key=lambda given: (_stem(given) != _stem(name), not _stem(given)))
        return pairs[alike[0]] if alike else old

    def _in_field(self, path: JsonPath, value: Json) -> Json:
        old = _as_id(value)
        if old is None or not (NAMES_AN_ID.search(field_name(path)) or len(old) >= 8):
            return value
        new = self._live_value(field_name(path), old)
        return int(new) if isinstance(value, int) and new.isdecimal() else new

    def _in_header(self, name: str, value: str) -> str:
        if name == "cookie":
            return "; ".join(map(self._live_cookie, re.split(r"; *", value)))
        return str(self._in_field((name,), value))

    def _live_cookie(self, pair: str) -> str:
        """One user's cookie may have been renewed by a reply that the cassette does not hold."""
        if pair in self._cookies or PLACEHOLDER not in pair:
            return self._cookies.get(pair, pair)
        users = {each.conversation for each in self._exchanges if each.inbound}
        if len(users) > 1 or None in users:
            return pair
        name = pair.partition("=")[0] + "="
        return next((new for new in reversed(self._cookies.values()) if new.startswith(name)), pair)

    def _in_url(self, url: str) -> str:
        for part in reversed(list(_PART_OF_A_URL.finditer(url))):
            start, end = part.span("value")
            if part["sign"] == "/" or NAMES_AN_ID.search(part["name"]) or end - start >= 8:
                url = url[:start] + self._live_value(part["name"], part["value"]) + url[end:]
        return url


def _cookies_set(headers: Headers) -> list[str]:
    return [value.partition(";")[0].strip() for name, value in headers if name == "set-cookie"]


def _as_id(side: Side) -> str | None:
    return str(side) if type(side) in (str, int) else None


def fields_of(request: Request) -> Iterator[tuple[str, str]]:
    """Yield each value that a request holds, with the name that it goes by."""
    parts = urlsplit(request.url)
    for part in _PART_OF_A_URL.finditer(f"{parts.path}?{parts.query}"):
        yield part["name"], part["value"]
    yield from request.headers
    if isinstance(request.body, Document):
        yield from fields_in(request.body.value)
    elif forms.FORM.fullmatch(request.body):
        yield from fields_in(forms.urlencoded(request.body.decode("latin-1")))


def fields_in(document: Json) -> Iterator[tuple[str, str]]:
    for path, value in walk.leaves(document, into_text=True):
        if type(value) in (str, int):
            yield field_name(path), value if isinstance(value, str) else jsontree.text(value)


def _are_alike(given: str, used: str) -> bool:
    """Tell whether `conversation_id` may come back as `X-Conversation-ID` or `/conversations/`."""
    return not _stem(given) or not _stem(used) or _stem(given)[:4] == _stem(used)[:4]


def is_counted(old: str, new: str) -> bool:
    return _DIGITS.sub("0", old) == _DIGITS.sub("0", new)


def counter_of(name: str, request: Request | None = None) -> str:
    """Name what an ID counts. A bare `id` counts what the address of its request ends in."""
    path = urlsplit(request.url).path if request else ""
    words = [word for word in path.split("/") if word.isalpha()]
    stem = _stem(name) or _stem(words[-1] if words else "")
    return "conversation" if stem in _CONVERSATION else stem


def _stem(name: str) -> str:
    return re.sub(r"^x-|[^a-z]|(?:uu)?id$", "", name.lower()).removesuffix("s")
