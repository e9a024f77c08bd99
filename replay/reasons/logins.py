"""Find the random values of an OAuth login, for `minted`.

A client makes up a `state`, a `nonce` and a `code_verifier` for each login, in any length and
alphabet. The evidence is where they stand: in an authorization request. That request holds only the
verifier's hash, the `code_challenge`. So the verifier that redeems the login's code has to have the
live challenge as its hash, just as the server would demand.
"""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import quote

from ...traffic.cassette.model import Exchange
from ...traffic.providers.shapes import obj, text
from ...traffic.redaction.stand_ins import PLACEHOLDER
from ...traffic.wire import utf8
from ...traffic.wire.edits import Edit, occurrences
from ...traffic.wire.jsontree import Json
from . import id_formats
from .explanation import Mismatch

_FIELDS = ("state", "nonce", "code_challenge")
_RANDOM_PART = re.compile(r"[A-Za-z0-9+/]{16,}(?==*\Z)|[\w.~-]{8,}", re.ASCII)
"""What follows it in a field, such as the page to return to, is compared as it is."""

type _View = dict[str, Json]


class Logins:
    def __init__(self, exchanges: Sequence[Exchange], views: Sequence[_View]) -> None:
        self._exchanges = exchanges
        self._views = views

    @cached_property
    def values(self) -> frozenset[str]:
        """Collect the random values of the recorded logins."""
        found: set[str] = set()
        for view in self._views:
            for fields in _parameters(view):
                found.update(_random_values(fields))
        return frozenset(found)

    def values_in(self, source: str) -> set[str]:
        return {value for value in self.values if value in source}

    def look_alikes(self, mismatch: Mismatch) -> Iterator[tuple[int, str, str]]:
        """Find such a value at the mismatch, with a live one that is just as random."""
        for old in self.values:
            earliest = max(mismatch.position - len(old) + 1, 0)
            start = mismatch.recorded.find(old, earliest, mismatch.position + len(old))
            if start >= 0 and mismatch.may_start_at(start):
                new = mismatch.actual[start + mismatch.shift :][: len(old)]
                if _RANDOM_PART.fullmatch(new) and id_formats.are_two_tokens(old, new):
                    yield start, old, new

    def challenge_for(self, index: int) -> str | None:
        """Return the recorded challenge of the login whose code this exchange redeemed."""
        response = self._exchanges[index].response
        code = next(filter(None, (text(f, "code") for f in _parameters(self._views[index]))), None)
        if not code or response is None or response.status >= 400:
            return None
        challenges: dict[str, str] = {}  # By their login's `state`.
        for exchange, view in zip(self._exchanges[:index], self._views, strict=False):
            for fields in _parameters(view):
                if challenge := text(fields, "code_challenge"):
                    challenges[text(fields, "state")] = challenge
            answer = _answer_text(exchange)
            if challenges and (code in answer or quote(code, safe="") in answer):
                named = [each for state, each in challenges.items() if state and state in answer]
                challenge = (named or [*challenges.values()])[-1]
                return None if PLACEHOLDER in challenge else challenge
        return None


def is_verifier_of(challenge: str, verifier: str) -> bool:
    """Check a verifier by either of the methods of RFC 7636, `S256` and `plain`."""
    digest = hashlib.sha256(utf8.encode(verifier)).digest()
    hashed = base64.urlsafe_b64encode(digest).decode()
    return challenge.rstrip("=") in (hashed.rstrip("="), verifier)


def live_edits(reply: str, recorded: str, live: str) -> Iterator[Edit]:
    """Replace a login's value in a reply. In a redirect's URL, it is escaped."""
    for spelling in {recorded, quote(recorded), quote(recorded, safe="")}:
        for edit in occurrences(reply, spelling, live):
            is_in_a_url = reply.endswith("=", 0, edit.start)
            yield edit._replace(text=quote(live, safe="")) if is_in_a_url else edit


def _parameters(view: _View) -> Iterator[dict[str, Json]]:
    for part in ("query", "form", "$"):
        if fields := obj(view.get(part)):
            yield fields


def _random_values(fields: dict[str, Json]) -> Iterator[str]:
    names_the_client = "client_id" in fields or "response_type" in fields
    if names_the_client and fields.keys() & {"redirect_uri", "code_challenge", "scope", "state"}:
        for name in _FIELDS:
            found = _RANDOM_PART.match(text(fields, name))
            if found and PLACEHOLDER not in found[0]:
                yield found[0]


def _answer_text(exchange: Exchange) -> str:
    if exchange.response is None:
        return ""
    headers = "\n".join(value for _, value in exchange.response.headers)
    return headers + utf8.decode(exchange.response.body)
