"""Which calls of a fork are replayed, which go live, and which meet a fault."""

import base64
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from ...traffic.cassette.model import Cassette, Chunk, Exchange, Request, Response, header
from ...traffic.providers.decode import is_to_a_model
from ...traffic.providers.errors import Status, error_reply
from ...traffic.redaction.secrets import DUMMY_KEY, PLACEHOLDER
from ...traffic.redaction.stand_ins import ANY_MARK, ENCODED_MARK, holds_a_mark
from ...traffic.wire import utf8
from ..answering import made_up
from ..matching.order import last_byte

type Live = Literal["all", "llm", "none"]
type Fault = Literal["429", "500", "timeout", "cut"]

MISSING_KEY = "it holds a dummy key. Set the real one in the environment."
HOLDS_A_STAND_IN = (
    "it holds a redacted value from a replayed reply, such as a login's token, "
    "so the run must go live from that reply."
)
_STAND_IN = re.compile(f"{ANY_MARK}|{ENCODED_MARK}".encode())
_NEVER = sys.maxsize


@dataclass(frozen=True)
class Fork:
    at: int
    """The index of the exchange that it forks at."""
    live: Live = "all"
    answers_at: bool = False
    """Whether that exchange is still answered here, with a patch or a fault."""
    fault: Fault | None = None
    times: int = 1
    extends: bool = False
    """No fork point: whatever is recorded is replayed, and the rest goes live."""
    checks_replies: bool = False
    """Whether a service must answer its clients as recorded, after the fork too."""

    def may_go_live(self, request: Request) -> bool:
        return self.live == "all" or (self.live == "llm" and is_to_a_model(request))

    def withheld(self, cassette: Cassette) -> set[int]:
        """Return the exchanges that live calls take the place of."""
        later = range(self.at + self.answers_at, 0 if self.extends else len(cassette.exchanges))
        own = (i for i in later if not cassette.exchanges[i].inbound)
        return {i for i in own if self.may_go_live(cassette.exchanges[i].request)}

    def optional(self, cassette: Cassette) -> set[int]:
        """Return the exchanges that answer if they are asked for, in any order."""
        if self.live == "none":
            return set()
        return set(range(self.at + self.answers_at, len(cassette.exchanges)))

    def compares_replies_until(self, cassette: Cassette) -> float | None:
        """Return the time after which a service's replies are meant to differ."""
        return None if self.extends or self.checks_replies else cassette.exchanges[self.at].start

    def prerequisites(self, cassette: Cassette) -> list[int]:
        """Return what the agent must have asked for before any call goes live."""
        if self.extends:
            return []
        start = cassette.exchanges[self.at].start
        return [
            index
            for index, exchange in enumerate(cassette.exchanges[: self.at + self.answers_at])
            if start is None or index == self.at or (last_byte(exchange) or 0) <= start
        ]


def faulty(exchange: Exchange, fault: Fault) -> Response | None:
    """Return what comes in place of its reply. `None` is no reply at all."""
    if fault == "429":
        response = _error(exchange, 429, "rate_limit_error")
        return replace(response, headers=(*response.headers, ("retry-after", "1")))
    if fault == "500":
        return _error(exchange, 500, "api_error")
    if fault == "timeout" or exchange.response is None:
        return None
    half = exchange.response.body[: len(exchange.response.body) // 2]
    return replace(exchange.response, body=half, chunks=(Chunk(len(half)),))


def _error(exchange: Exchange, status: Status, code: str) -> Response:
    message = f"wiretape: this {status} was injected by `fork --fault`"
    in_own_form = error_reply(exchange, status, message)
    return in_own_form or made_up.json_response(made_up.error_body(code, message), status)


def unfit_to_send(request: Request) -> str | None:
    """Say why a request must not go upstream, if it holds something that replay made up."""
    spelled = _as_sent(request)
    with suppress(ValueError):
        basic = header(request.headers, "authorization").removeprefix("Basic ")
        spelled.append(base64.b64decode(basic, validate=True))
    if any(DUMMY_KEY.encode() in text for text in spelled):
        return MISSING_KEY
    if any(holds_a_mark(text) for text in spelled):
        return HOLDS_A_STAND_IN
    return None


def has_needless_cookie(request: Request) -> bool:
    """Tell whether a call to a model holds a masked cookie. A CDN sets those, for its own use."""
    return PLACEHOLDER in header(request.headers, "cookie") and is_to_a_model(request)


def first_step_to_go_live(exchanges: Sequence[Exchange], first: int) -> int:
    """Move the index `first` back to any reply whose secret a later request sends.

    A replayed login gives a stand-in for its token, which no live service would take.
    """
    needs = _replies_needed(exchanges)
    while (earliest := min(needs[first:], default=first)) < first:
        first = earliest
    return first


def has_login(exchanges: Sequence[Exchange]) -> bool:
    return bool(after_a_login(exchanges))


def after_a_login(exchanges: Sequence[Exchange]) -> set[int]:
    """Find the requests that send a stand-in that an earlier reply gave."""
    return {index for index, need in enumerate(_replies_needed(exchanges)) if need < index}


def _replies_needed(exchanges: Sequence[Exchange]) -> list[int]:
    """Return, for each request, the index of the first reply whose secret it sends."""
    given_by: dict[bytes, int] = {}
    needs: list[int] = []
    for index, exchange in enumerate(exchanges):
        if exchange.inbound:  # The service gives its own secrets anew in each run.
            needs.append(_NEVER)
            continue
        sent = _stand_ins_in(*_as_sent(exchange.request))
        # One that a request had first is the agent's own, and so is real on every run.
        needs.append(min((given_by.setdefault(each, _NEVER) for each in sent), default=_NEVER))
        if response := exchange.response:
            headers = [utf8.encode(value) for _, value in response.headers]
            for each in _stand_ins_in(response.body, *headers):
                given_by.setdefault(each, index)
    return needs


def _as_sent(request: Request) -> list[bytes]:
    """List the parts of a request that would go upstream."""
    parts = [utf8.encode(request.url), request.content]
    for name, value in request.headers:
        if name != "cookie" or not has_needless_cookie(request):
            parts.append(utf8.encode(value))
    return parts


def _stand_ins_in(*texts: bytes) -> set[bytes]:
    return {found for text in texts for found in _STAND_IN.findall(text)}
