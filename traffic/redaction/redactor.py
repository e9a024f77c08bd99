"""Mask the secrets in an exchange, and change nothing else in it."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote, unquote_plus

from ..cassette import file_list, grpc
from ..cassette.editing import with_body
from ..cassette.model import (
    Closing,
    Document,
    Event,
    Exchange,
    Header,
    Headers,
    Machine,
    Request,
    Response,
    header,
)
from ..providers.decode import api_of
from ..providers.shapes import string
from ..routes import is_provider
from ..wire import deltas, edits, forms, jsontree, protobuf, walk
from ..wire.base64text import find_encoded
from ..wire.edits import Edit, Spans
from ..wire.jsontree import Json, value_at
from ..wire.late_regex import late_regex
from . import choices, cookies, logprobs, names, records
from .authorship import Authorship
from .documents import SecretSpan, find_in_documents, find_parts
from .fields import find_fields, is_secret, is_secret_parameter, name_at
from .patterns import any_pattern_matches, find_patterns
from .secrets import Secrets
from .shapes import find_keys
from .stand_ins import PLACEHOLDER, STAND_IN, Kind, digest_of_id, is_stand_in, may_have_a_check
from .values import decoded, has_random_part, is_distinctive, is_object_id, looks_secret

_SHORTEST_SECRET = 8
_MANY_NEW = 32
_MOST_CHOICES = 5000
SCHEME = late_regex(r"(?i)(bearer|basic|token|key|api-?key)(?: +(\S+)| *)")
"""A header's value whose first word stays readable."""
_NAMED_WORD = late_regex(r"(?s)([\w-]+)(=|: ?)(.*)")
_FLAG = late_regex(r"""(--[\w-]+)([ =]["']?)([^\s"'$-][^\s"']*)""")
_PROTOCOL = late_regex(r"[^\s,]+")
_TOKEN_OF_A_CLIENT = late_regex(r"(?i)[?&](?:(?:access|auth)?_?token|auth|jwt|ticket)=([^&]{12,})")
"""A browser can give a WebSocket or an event stream its login in no other way."""
_COOKIE = late_regex(r"([^;=]*+)=([^;]+)")


class _RedactedItem(NamedTuple):
    value: Json
    secrets_known: int
    """How many secrets were known before it was searched."""


class Redactor:
    """Return masked copies of exchanges and their parts. Each method is named for what it takes.

    It remembers every secret that it finds, and masks it wherever it occurs from then on.
    """

    _shortest_base64 = 24
    """Enough for any key shape, and longer than the words that a prompt is full of."""

    def __init__(
        self,
        environment: Mapping[str, str],
        patterns: Sequence[re.Pattern[str]] = (),
        *,
        live: bool = False,
    ) -> None:
        """Set `live` for what a replayed agent sends."""
        self.authorship = Authorship()
        self._patterns = patterns
        self.secrets = Secrets(environment, live=live)
        self._items: dict[bytes, _RedactedItem] = {}
        """The messages that were redacted before, by their JSON."""
        self._headers_seen: set[tuple[str, str]] = set()
        self._part: Literal["arguments", "reply"] | None = None
        """What is being searched: a call to anything but a model, or any reply."""
        self._call: Request | None = None
        """The call whose arguments are being searched."""
        self._call_may_be_a_login: bool | None = None
        self._live = live
        self._choices: set[str] = set()
        """The arguments that were kept though their name is a credential's."""

    def exchange(self, exchange: Exchange) -> Exchange:
        return self._redact_again_if_new_secrets(self._exchange, exchange)

    def request(self, request: Request) -> Request:
        return self._redact_again_if_new_secrets(self._request, request)

    def event(self, event: Event) -> Event:
        return self._redact_again_if_new_secrets(self._event, event)

    def header(self, header: Header) -> Header:
        return replace(
            header,
            command=self.command(header.command),
            routes={name: self.url(url) for name, url in header.routes.items()},
            machine=header.machine and self.machine(header.machine),
        )

    def machine(self, machine: Machine) -> Machine:
        plain = asdict(replace(machine, files=(), code=()))
        facts = {name: tuple(map(self.text, values)) for name, values in plain.items()}
        files = file_list.renamed(machine.files, self.text)
        return replace(Machine(**facts), files=files, code=machine.code)

    def closing(self, closing: Closing) -> Closing:
        lookups = {self.text(name): found for name, found in closing.lookups.items()}
        unreachable = tuple(map(self.text, closing.unreachable))
        return replace(closing, lookups=lookups, unreachable=unreachable)

    def text(self, text: str) -> str:
        if len(text) < _SHORTEST_SECRET and not self._patterns:
            return text
        return edits.apply(text, self.find(text))

    def url(self, url: str, *, provider: bool = False) -> str:
        address, mark, query = url.partition("?")
        return self.text(address) + mark + self._query(query, provider=provider)

    def command(self, words: Sequence[str]) -> tuple[str, ...]:
        """Mask a command line, also the word after `--api-key` and a header given to curl."""
        return tuple(self._argument(before, word) for before, word in pairwise(["", *words]))

    def _argument(self, before: str, word: str) -> str:
        """Mask one word of a command line. `before` is the word before it."""
        if before.startswith("-") and is_secret(before, word) and not word.startswith("-"):
            word = self._mask_credential(word)
        elif named := _NAMED_WORD.fullmatch(word):
            name, sign, value = named.groups()
            if sign.startswith(":"):
                word = name + sign + self._header(name.lower(), value)
            elif is_secret(name, value):
                word = name + sign + self._mask_credential(value)
        if before in ("-u", "--user") and re.fullmatch(r"[^\s:/]+:\S+", word):
            user, _, password = word.partition(":")
            word = f"{user}:{self._mask_credential(password)}"
        return self.text(_FLAG.sub(self._flag_and_value, word))

    def value(self, value: Json, depth: int = 0) -> Json:
        """Mask a JSON value. Near the top of a body, a list is taken for a conversation."""
        if isinstance(value, str):
            redacted = self.text(value)
            self.authorship.note_sent(redacted)
            return redacted
        if isinstance(value, list | dict):
            value = self._masked_by_structure(value)
        if isinstance(value, list):
            if depth < 2:
                return self._conversation(value)
            return [self.value(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {
                self.text(key): self.field(key, child, depth + 1) for key, child in value.items()
            }
        if type(value) is int and any_pattern_matches(str(value), self._patterns):
            return self.secrets.learn(str(value), "secret")
        return value

    def reserve(self, text: str) -> None:
        """Keep the numbers of the stand-ins in this text from being given to other values."""
        self.secrets.reserve(text)

    def learn_from(self, request: Request) -> None:
        """Note the credentials in a request's headers without looking at its body."""
        for name, value in request.headers:
            if (name, value) not in self._headers_seen:
                self._headers_seen.add((name, value))
                self._header(name, value)

    def learn_logins(self, headers: Headers) -> None:
        """Note the session cookies of a service's user, even those that do not look random."""
        for name, value in headers:
            if name in ("cookie", "set-cookie"):
                for cookie, held in _COOKIE.findall(value)[: 1 if name == "set-cookie" else None]:
                    if cookies.is_named_for_a_login(cookie) and is_distinctive(held):
                        self._mask_credential(held, "credential" if name == "cookie" else "secret")

    def forget_work(self) -> None:
        """Forget the messages that were searched before the newest secret was known."""
        known = len(self.secrets)
        self._items = {
            key: item for key, item in self._items.items() if item.secrets_known == known
        }

    def forget_the_past(self) -> None:
        """Forget all that grows with the traffic, but for the secrets that were seen lately."""
        self._items.clear()
        self._headers_seen.clear()
        if len(self._choices) > _MOST_CHOICES:
            self._choices.clear()
        self.authorship.forget_the_past()
        self.secrets.forget_the_oldest()

    def _redact_again_if_new_secrets[T](self, redact: Callable[[T], T], value: T) -> T:
        """Redact twice if need be, as a secret may be recognised only after its first use."""
        known = len(self.secrets)
        value = redact(value)
        if len(self.secrets) == known:
            return value
        self._forget_items_with(self.secrets.since(known))
        return redact(value)

    def _forget_items_with(self, spellings: list[str]) -> None:
        if len(spellings) > _MANY_NEW:  # Redacting again is then faster than looking for each.
            self.forget_work()
            return
        in_json = [jsontree.dumps(spelling)[1:-1] for spelling in spellings]
        for key in list(self._items):
            if any(spelling in key for spelling in in_json):
                del self._items[key]

    def _exchange(self, exchange: Exchange) -> Exchange:
        if exchange.inbound:
            for message in filter(None, (exchange.request, exchange.response)):
                self.learn_logins(message.headers)
            for token in _TOKEN_OF_A_CLIENT.findall(exchange.request.url):
                self._mask_credential(unquote_plus(token))
        return replace(
            exchange,
            request=self._request(exchange.request),
            response=exchange.response and self._response(exchange.response, exchange.request),
            error=exchange.error and self.text(exchange.error),
            agent=exchange.agent and self.text(exchange.agent),
            parent=exchange.parent and self.text(exchange.parent),
            conversation=exchange.conversation and self._conversation_id(exchange.conversation),
        )

    def _conversation_id(self, name: str) -> str:
        is_secret = self.secrets.knows(name) or self.text(name) != name
        return digest_of_id(name) if is_secret else name

    def _event(self, event: Event) -> Event:
        return replace(
            event,
            name=event.name and self.text(event.name),
            agent=event.agent and self.text(event.agent),
            data=self.field(event.name or "", event.data),
        )

    def _request(self, request: Request) -> Request:
        headers = self._headers(request.headers, "credential")
        self._part = "arguments" if api_of(request) in (None, "mcp") else None
        self._call = request if self._part else None
        self._call_may_be_a_login = None
        try:
            url = self.url(request.url, provider=is_provider(request))
            body = self._request_body(request)
        finally:
            self._part = self._call = None
        trailers = self._headers(request.trailers, "credential")
        return replace(request, url=url, headers=headers, body=body, trailers=trailers)

    def _request_body(self, request: Request) -> Document | bytes:
        if not isinstance(request.body, Document):
            return self._content(request.body, request.headers)
        value = request.body.value
        if grpc.is_grpc(request.headers):
            value = self._protobuf(value)
        return Document(self.value(value))

    def _response(self, response: Response, request: Request) -> Response:
        # CI gets these from the cassette, so unlike a credential they have no reason to differ.
        headers = self._headers(response.headers, "secret")
        trailers = self._headers(response.trailers, "secret")
        response = replace(response, headers=headers, trailers=trailers)
        if grpc.is_grpc(request.headers):
            response = with_body(response, grpc.with_replies(response.body, self._protobuf))
        self.authorship.is_in_model_reply = api_of(request) not in (None, "mcp")
        self._part = "reply"
        try:
            body = self._content(response.body, response.headers)
            if logprobs.occur_in(body):
                spelled = logprobs.spelled_text(response.body)
                if body != response.body or self.text(spelled) != spelled:
                    body = deltas.rewrite(body, logprobs.without_tokens)
        finally:
            self.authorship.is_in_model_reply = False
            self._part = None
        return with_body(response, body)

    def _protobuf(self, message: Json) -> Json:
        """Mask in a protobuf message what a search of its JSON would miss."""
        return protobuf.with_texts(message, self._protobuf_text)

    def _protobuf_text(self, key: str | None, text: str) -> Json:
        if key and is_secret(key, text) and (stand_in := self._mask_secret(text)):
            return stand_in  # The keys of its maps are the only names that a message has.
        # What reads as text may be a message, whose tag and length run into a secret. Unless the
        # secret takes those two in, it is stored as a message, so that its length is kept right.
        inner = protobuf.as_message(text)
        if inner and not any(edit.start < 2 for edit in self.find(text)):
            if (masked := self.value(self._protobuf(inner), 2)) != inner:
                return masked
        return text

    def _content(self, data: bytes, headers: Headers) -> bytes:
        """Redact a body that is held as bytes: a form, a text, a stream or an upload."""
        if forms.FORM.fullmatch(data):
            return deltas.rewrite(data, self._query)
        # curl and urllib call any body a form, an upload too. A form ends where binary data begins.
        form = b""
        if "urlencoded" in header(headers, "content-type") and not data.startswith(b"{"):
            form = data.partition(b"\0")[0]
        if b"=" not in form:
            return deltas.rewrite_in_pieces(data, self._body)
        rest = data[len(form) :]
        masked_form = deltas.rewrite(form, self._query)
        masked_rest = deltas.rewrite_in_pieces(rest, self._body)
        if masked_form == form and masked_rest == rest:
            return data  # No second copy of a large upload is kept.
        return masked_form + masked_rest

    def _body(self, text: str) -> str:
        # Deltas first: by itself, the first piece of a key may look like a whole one.
        return self.text(edits.apply(text, deltas.across_deltas(text, self.find)))

    def _flag_and_value(self, match: re.Match[str]) -> str:
        """Mask a flag's value inside one word, as in a script that is given to a shell."""
        flag, separator, value = match.groups()
        if is_secret(flag, value):
            return flag + separator + self._mask_credential(value)
        return match[0]

    def _query(self, query: str, *, provider: bool = False) -> str:
        """Mask a query string or a form. `provider` says that it goes to a model provider."""
        credential_names: list[str] = []
        if provider:
            credential_names += ["key", "token"]
        if "=authorization_code" in query:  # OAuth
            credential_names.append("code")
        pairs: list[str] = []
        for pair in query.split("&"):
            raw_name, _, raw = pair.partition("=")
            name, value = unquote_plus(raw_name), unquote_plus(raw)
            if value and name in credential_names:
                pair = f"{raw_name}={self._mask_credential(value)}"
            elif is_secret_parameter(name, value) and (stand_in := self._mask_secret(value, name)):
                pair = f"{raw_name}={stand_in}"
            elif value != raw and (masked := self.text(value)) != value:
                pair = f"{raw_name}={quote(masked, safe='', errors='replace')}"
            pairs.append(self.text(pair))
        return "&".join(pairs)

    def _conversation(self, items: list[Json]) -> list[Json]:
        return [self._item(item) for item in items]

    def _item(self, item: Json) -> Json:
        """Redact a message once, though a conversation sends it again with every turn."""
        if not isinstance(item, str | dict | list):
            return self.value(item)
        key = jsontree.dumps(item)
        if key not in self._items:
            known = len(self.secrets)
            self._items[key] = _RedactedItem(self.value(item, depth=2), known)
        return self._items[key].value

    def field(self, name: str, value: Json, depth: int = 2) -> Json:
        if isinstance(value, str | int) and not isinstance(value, bool):
            if is_secret(name, str(value)):
                return self._mask_secret(str(value), name) or value
        if isinstance(value, list) and value and names.field(name):
            if all(isinstance(item, str) for item in value):
                return [self.field(name, item, depth) for item in value]
        if depth == 1 and isinstance(value, str):  # Such as a system prompt, sent with every turn.
            return self._item(value)
        return self.value(value, depth)

    def _masked_by_structure(self, node: Json) -> Json:
        """Mask the values that this map or list shows to be secrets."""
        for place in list(records.secrets_of(node)):
            secret = str(value_at(node, place.path))
            if stand_in := self._mask_secret(secret, is_encoded=place.is_encoded):
                node = walk.with_value(node, place.path, stand_in)
        return node

    def _headers(self, headers: Headers, kind: Kind) -> Headers:
        return tuple((name, self._header(name, value, kind)) for name, value in headers)

    def _header(self, name: str, value: str, kind: Kind = "credential") -> str:
        """Mask a header's value. A scheme such as `Bearer` stays."""
        if name in ("cookie", "set-cookie"):
            if "=" not in value:
                return PLACEHOLDER
            # Set-Cookie's attributes stay, so that a client on replay keeps the cookie as it did.
            count = 1 if name == "set-cookie" else 0
            return _COOKIE.sub(lambda found: self._cookie(found, kind), value, count=count)
        if name == "sec-websocket-protocol":  # A browser has no other header for its token.
            return self.text(_PROTOCOL.sub(lambda found: self._protocol(found[0], kind), value))
        if value and names.is_account_header(name) and not is_stand_in(value):
            return self.secrets.learn(value, "credential", spreads=has_random_part(value))
        if not value or not names.is_credential_header(name):
            return self.text(value)
        if choices.is_in_header(name, value) and not self.secrets.knows(value):
            return self.text(value)
        if name.endswith("-bin") and (text := string(jsontree.container(value), "text")):
            value = text  # That is how it would be found elsewhere.
        scheme = SCHEME.fullmatch(value)
        if not scheme:
            return self._mask_credential(value, kind)
        if not scheme[2]:
            return value
        if scheme[1].lower() == "basic":
            with suppress(ValueError):
                user, _, password = base64.b64decode(scheme[2]).decode().partition(":")
                self._mask_credential(password or user, kind)
        return f"{scheme[1]} {self._mask_credential(scheme[2], kind)}"

    def _protocol(self, name: str, kind: Kind) -> str:
        is_token = looks_secret(name) and PLACEHOLDER not in name and self.text(name) == name
        return self._mask_credential(name, kind) if is_token else name

    def _cookie(self, cookie: re.Match[str], kind: Kind) -> str:
        name, value = cookie.groups()
        is_known_login = cookies.is_named_for_a_login(name) and self.secrets.knows(value)
        if looks_secret(value) or is_stand_in(value) or is_known_login:
            return f"{name}={self._mask_credential(value, kind)}"
        if cookies.is_setting(name, value) and not self.secrets.knows(value):
            return f"{name}={self.text(value)}"
        return f"{name}={PLACEHOLDER}"

    def _mask_credential(self, credential: str, kind: Kind = "credential") -> str:
        """Return the stand-in for a value that authenticates the agent."""
        if is_stand_in(credential):
            return credential
        return self.secrets.learn(credential, kind)

    def _mask_secret(self, value: str, name: str = "", *, is_encoded: bool = False) -> str | None:
        """Return the stand-in for a value found by its name or shape. `None` keeps the value."""
        if is_stand_in(value) or self.authorship.is_kept_word(value):
            return None
        if self.secrets.knows(value):
            return self.secrets.learn(value, "secret")
        if self._is_a_choice(name, value):
            return None
        kind = self.authorship.stand_in_kind(value)
        if kind and is_encoded:
            if self._part == "reply":
                return self.secrets.learn_encoded(value)
            if (inner := decoded(value)) and not inner.isalpha():
                self.secrets.learn(inner, "secret")  # The agent's next step may decode it.
        if kind and (kind == "given" or self._part == "arguments") and _may_be_data(name, value):
            kind = "data"
        return kind and self.secrets.learn(value, kind)

    def _is_a_choice(self, name: str, value: str) -> bool:
        """Tell whether it is an argument that says which thing is meant, or a copy of one."""
        if not choices.is_in_field(name, value):
            return False
        if self._call is None:
            return value in self._choices
        if self._call_may_be_a_login is None:
            self._call_may_be_a_login = choices.may_be_a_login(self._call)
        if self._call_may_be_a_login:
            return False
        if not self._live:  # A replay's value may still have to match a stand-in.
            self._choices.add(value)
        return True

    def find(self, text: str) -> Iterator[Edit]:
        """Yield the edits that would mask the text, leaving out what lies inside a stand-in."""
        found = self._find_all(text)
        if PLACEHOLDER not in text:
            return found
        masked = Spans(match.span() for match in STAND_IN.finditer(text))
        return (edit for edit in found if edit.start not in masked or edit.end - 1 not in masked)

    def _find_all(self, text: str) -> Iterator[Edit]:
        """Find secrets by shape, by name, by the user's patterns, as known values and in base64."""
        for start, end, is_encoded in self._secrets_in(text):
            spelling = text[start:end]
            value = spelling if self.secrets.knows(spelling) else _unescaped(spelling)
            if stand_in := self._mask_secret(value, name_at(text, start), is_encoded=is_encoded):
                yield Edit(start, end, stand_in)
        for edit in find_patterns(text, self._patterns):
            if edit.text == PLACEHOLDER:
                edit = edit._replace(text=self._mask_pattern_match(text[edit.start : edit.end]))
            yield edit
        yield from self.secrets.find(text)
        for encoded in find_encoded(text, self._shortest_base64):
            if (masked := self.text(encoded.text)) != encoded.text:
                yield encoded.holding(masked)

    def _secrets_in(self, text: str) -> Iterator[SecretSpan]:
        """Find the secrets. In a reply, one with parts keeps the form that the agent parses."""
        for (start, end), is_encoded in sorted(secret_spans(text).items()):
            parts = find_parts(text[start:end]) if self._part == "reply" else []
            yield from (SecretSpan(start + part.start, start + part.end) for part in parts)
            if not parts:
                yield SecretSpan(start, end, is_encoded)

    def _mask_pattern_match(self, value: str) -> str:
        """Mask a match of the user's own pattern, whoever wrote it."""
        kind = "secret"
        if not self.secrets.knows(value) and self.authorship.was_sent(value):
            kind = "given"
        return self.secrets.learn(value, kind, spreads=not value.isdigit())


def secret_spans(text: str) -> dict[tuple[int, int], bool]:
    """Find secrets by shape, name and structure. Tell of each whether clients decode it."""
    spans = {match.span(1): False for _, match in find_keys(text)}
    spans |= dict.fromkeys(find_fields(text), False)
    for start, end, is_encoded in find_in_documents(text):
        spans[start, end] = is_encoded or spans.get((start, end), False)
    return spans


def _may_be_data(name: str, value: str) -> bool:
    is_a_payment = names.letters(name).endswith("authorization") and is_object_id(value)
    may_hold_data = is_a_payment or names.may_hold_data(name)
    return may_hold_data and may_have_a_check(value) and not any(find_keys(value))


def _unescaped(spelling: str) -> str:
    """Undo the escapes of JSON and of a URL, so that one secret gets one stand-in."""
    with suppress(ValueError):
        for _ in range(3):
            if "\\" in spelling:
                spelling = str(jsontree.loads(f'"{spelling}"'))
    return unquote(spelling)
