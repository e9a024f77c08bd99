"""What stands in a cassette in place of a secret.

    __REDACTED__credential1__   came from the environment or from a request's header
    __REDACTED__secret1__       was found by its name or its shape, or came in a reply's header
    __REDACTED__given1__        was in plain text before anything showed it to be a secret
    __REDACTED__data112345__    was sent under a name such as `token`, and may be no secret
    __REDACTED__live1__         is a replayed agent's own, in a finding

The number counts the distinct secrets of a kind, so it tells nothing about any of them. A stand-in
needs no escaping in JSON, a URL or a header, so it comes back from the agent as it went.

The last five digits of a `data` stand-in are a *check* of its value, by which a replay sees that
the agent sent another. Only a value that is far too random to be guessed gets one.

A JSON Web Token keeps its three parts and its times, because clients read them. Its *mark*,
which is one of the forms above, takes the place of the signature.
"""

import base64
import hashlib
import re
from typing import Literal

from ..wire import jsontree, utf8
from ..wire.jsontree import Json
from . import values

type Kind = Literal["credential", "secret", "given", "data", "live"]

PLACEHOLDER = "__REDACTED__"
"""Starts every stand-in. By itself, as in an old cassette or an import, it stands for any value."""

KIND_AND_NUMBER = r"(?P<kind>credential|secret|given|data|live)(?P<number>\d{1,12})__"
MARK = re.compile(PLACEHOLDER + KIND_AND_NUMBER)
ANY_MARK = PLACEHOLDER + r"(?:[a-z]+\d+__)?"
"""The pattern of any mark, also the bare one and those of personal data."""
_JWT_START = r"eyJ[\w-]{1,80}\.(?P<claims>eyJ[\w-]{1,200})\."
STAND_IN = re.compile(rf"(?:{_JWT_START})?(?P<mark>{MARK.pattern})(?(claims)A{{0,3}})")

_IN_BASE64 = base64.b64encode(PLACEHOLDER.encode()).decode()
ENCODED_MARK = _IN_BASE64 + "[A-Za-z0-9]*"
"""The pattern of a mark in base64, which stands for a value that clients decode."""
_JWT = re.compile(r"eyJ[\w-]+\.(eyJ[\w-]+)\.[\w-]*")
_TIME_CLAIMS = ("iat", "nbf", "exp")
_CHECKS = 100_000
_HASH_LENGTHS = (22, 27, 43, 86)
"""Those of MD5, SHA-1, SHA-256 and SHA-512, in base64 without its padding."""


def next_number(kind: Kind, highest: int, secret: str) -> int:
    if kind == "data":
        return (highest // _CHECKS + 1) * _CHECKS + _check(secret)
    return highest + 1


def passes_check(mark: re.Match[str], value: str) -> bool:
    return int(mark["number"]) % _CHECKS == _check(value)


def may_have_a_check(value: str) -> bool:
    """Tell whether nobody could guess it. A hash or an encoding may be that of a weak password."""
    if values.is_uuid(value):
        return value[14] == "4"
    if len(value) in _HASH_LENGTHS and not values.is_object_id(value):
        return False
    if re.search(r"[0-9a-fA-F]{32}|[=%]", value):
        return False
    if values.decoded(value + "=" * (-len(value) % 4)):
        return False
    runs = re.findall("[A-Za-z0-9]+", value)
    return sum(len(run) for run in runs if values.is_random(run)) >= 20


def make(kind: Kind, number: int, secret: str) -> str:
    mark = f"{PLACEHOLDER}{kind}{number}__"
    token = _JWT.fullmatch(secret)
    if token is None or kind == "live":
        return mark
    return _as_jwt(_times_in(token[1]), mark)


def digest_of_id(secret: str) -> str:
    """Return what stands for a conversation's ID that is a secret. Whoever has the ID finds it."""
    return "sha256:" + hashlib.sha256(utf8.encode(secret)).hexdigest()[:12]


def is_stand_in(text: str) -> bool:
    """Tell whether a value is masked already, also as personal data or by the plain mark."""
    if text.startswith(_IN_BASE64):
        text = values.decoded(text) or text
    if PLACEHOLDER not in text:
        return False
    return bool(STAND_IN.fullmatch(text) or re.fullmatch(ANY_MARK, text))


def holds_a_mark(data: bytes) -> bool:
    return PLACEHOLDER.encode() in data or _IN_BASE64.encode() in data


def without_live_numbers(text: str) -> str:
    """Turn the stand-ins of a replay's own secrets into the plain placeholder."""
    return re.sub(rf"(?<={PLACEHOLDER})live\d+__", "", text)


def moved_in_time(stand_in: re.Match[str], seconds: int) -> str:
    """Return a match of `STAND_IN` with its token's times that much later."""
    if not stand_in["claims"]:
        return stand_in[0]
    times = _times_in(stand_in["claims"])
    return _as_jwt({name: time + seconds for name, time in times.items()}, stand_in["mark"])


def _check(value: str) -> int:
    return int.from_bytes(hashlib.sha256(utf8.encode(value)).digest()) % _CHECKS


def _times_in(claims: str) -> dict[str, int]:
    try:
        found = jsontree.container(base64.urlsafe_b64decode(claims + "=="))
    except ValueError:
        return {}
    times: dict[str, int] = {}
    for name in _TIME_CLAIMS:
        time = found.get(name) if isinstance(found, dict) else None
        if isinstance(time, int | float) and 0 <= time < 1e14:
            times[name] = int(time)
    return times


def _as_jwt(times: dict[str, int], mark: str) -> str:
    signature = mark + "A" * (-len(mark) % 4)  # A client may decode it as base64.
    header, claims = _encoded({"alg": "HS256", "typ": "JWT"}), _encoded({"sub": "x", **times})
    return f"{header}.{claims}.{signature}"


def _encoded(value: Json) -> str:
    return base64.urlsafe_b64encode(jsontree.dumps(value)).decode().rstrip("=")
