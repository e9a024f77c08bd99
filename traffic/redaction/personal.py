"""Find personal data in plain text, and in JSON that is still escaped.

A card is 14 to 16 digits. Digits with no spaces are no card if they are named as an ID or follow a
slash. A home folder's name is no person's if it is `user`, `runner` or the like.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..wire.late_regex import late_regex
from .stand_ins import PLACEHOLDER

type Kind = Literal["email", "card", "home"]

CARD_AS_NUMBER = 1111111111111111
"""Stands for a card that was a JSON number, and has to stay one. No card has this number."""

LIVE = 0
"""The number in the stand-in for a value that a replayed agent sent."""

STAND_IN = late_regex(rf"{PLACEHOLDER}(?P<kind>email|card|home)\d+__|\b{CARD_AS_NUMBER}\b")
"""It starts with the plain placeholder, so code that looks for redacted values finds it too."""

_ESCAPE = r"\\+(?:u[0-9a-fA-F]{4}|[nrtbf])|%(?!2[Bb])[0-9A-F]{2}"
_DOMAIN = late_regex(
    r"(?:@|%40|\\u0040)(?:[^\W_][\w-]{0,62}\.){1,8}(?P<top>[a-z]{2,24}|[A-Z]{2,24}|[A-Z][a-z]{1,23})"
    r"(?![a-z])"
)
_LETTER = r"[A-Za-z0-9_À-ɏ]|\\+u00[c-fC-F][0-9a-fA-F]"
_LOCAL_PART = late_regex(
    rf"(?P<local>(?:{_LETTER})(?:{_LETTER}|[.+-]|%2[Bb]|'(?=\w))*+)(?<!\.)\\*\Z|{_ESCAPE}"
)
_NOT_A_PERSON = late_regex(r"(?i)git|(?:do-?not|no)[-_]?reply")
_FILE_TYPES = frozenset({"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "tgz"})
_IN_URL = late_regex(r"""//[^\s/"'?#]*\Z""")
_BINARY = late_regex("[\x01-\x08\udc80-\udcff]")

_CARD_DIGITS = late_regex(
    r"[2-6]\d{3}(?:\d{10,12}|(?P<gap>[ -])(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{4}|\d{6}(?P=gap)\d{4,5}))"
    r"(?!\w|[.-]\d|-[0-9a-f]{4})",
    re.ASCII,
)
_CARD_PREFIX_AND_LENGTH = late_regex(
    r"(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|6011|6[245]\d\d|35\d\d)\d{12}|3[47]\d{13}|3[068]\d{12}"
)
_JOINED = late_regex(r"(?a)(?:\w|\d\.|\w-)\Z")
_AFTER_ESCAPE = late_regex(rf"(?:{_ESCAPE})\Z")
_AFTER_ID = late_regex(r"(?:(?:\b|_)(?i:ids?|seed|trace|span|nonce)|[a-z]I[dD]s?)\W*\Z|/\Z")
_AS_NUMBER = late_regex(r'"\s*:[\s\[]*\Z|[\[,]\s*\Z')
_NUMBER_ENDS = late_regex(r"(?:\s|\\+n)*[,\]}]")
_CARD_WORD = late_regex(r"(?i)card|(?<![a-z])(?:pan|cc)(?![a-z])")

_NAME = r"(?:[\w-]|\\+u00[c-fC-F][0-9a-fA-F]|\.(?=\w))"
_HOME = late_regex(
    rf"/(?:home|Users)\\*/(?P<unix>{_NAME}+)"
    rf"|:\\+[Uu]sers\\+(?P<windows>{_NAME}+(?: {_NAME}+(?=\\))?)"
)
_BEFORE_HOME = late_regex(r"(?:/mnt/[a-z]|/var|/usr|/export|(?<![\w.}-]))\\*\Z")
_NO_PERSONS_NAME = frozenset({"user", "username", "runner", "shared", "public", "default"})


class Found(NamedTuple):
    kind: Kind
    start: int
    end: int
    is_number: bool = False


def stand_in(kind: Kind, number: int) -> str:
    return f"{PLACEHOLDER}{kind}{number}__"


def find_personal(text: str) -> Iterator[Found]:
    for found in (*_addresses(text), *_cards(text), *_homes(text)):
        if PLACEHOLDER not in text[found.start : found.end]:
            yield found


def is_card(digits: str) -> bool:
    """Tell whether it has an issuer's prefix and length, and passes the Luhn check."""
    if not _CARD_PREFIX_AND_LENGTH.fullmatch(digits):
        return False
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0


def names_a_card(name: str) -> bool:
    return bool(_CARD_WORD.search(name)) and not names_an_id(name)


def names_an_id(name: str) -> bool:
    return bool(_AFTER_ID.search(name))


def _addresses(text: str) -> Iterator[Found]:
    """Find each domain after an `@` first, which is fast, and then what stands before it."""
    for domain in _DOMAIN.finditer(text):
        local = _local_part_before(text, domain.start())
        if not local or _NOT_A_PERSON.fullmatch(local["local"]):
            continue
        if domain["top"] in _FILE_TYPES:  # As in `logo@2x.png`.
            continue
        start, end = local.start(), domain.end()
        is_in_url = _IN_URL.search(_before(text, start))
        is_in_binary_data = _BINARY.search(text, max(start - 4, 0), end + 4)
        if not is_in_url and not is_in_binary_data:
            yield Found("email", start, end)


def _local_part_before(text: str, at_sign: int) -> re.Match[str] | None:
    for match in _LOCAL_PART.finditer(text, max(at_sign - 80, 0), at_sign):
        if match["local"]:
            return match
    return None


def _cards(text: str) -> Iterator[Found]:
    for match in _CARD_DIGITS.finditer(text):
        before = _before(text, match.start())
        if not is_card(re.sub("[ -]", "", match[0])):
            continue
        if _JOINED.search(before) and not _AFTER_ESCAPE.search(before):
            continue
        if match["gap"]:
            yield Found("card", *match.span())
            continue
        # One long number in ten passes the check, so the words before it decide.
        is_number = bool(_AS_NUMBER.search(before) and _NUMBER_ENDS.match(text, match.end()))
        if not _AFTER_ID.search(before) and (not is_number or _CARD_WORD.search(before)):
            yield Found("card", *match.span(), is_number)


def _homes(text: str) -> Iterator[Found]:
    for match in _HOME.finditer(text):
        group = match.lastgroup or 0
        before = _before(text, match.start())
        starts_path = match["windows"] or _BEFORE_HOME.search(before)
        if not starts_path and not _AFTER_ESCAPE.search(before):
            continue
        if match[group].lower() not in _NO_PERSONS_NAME:
            yield Found("home", *match.span(group))


def _before(text: str, position: int) -> str:
    return text[max(position - 40, 0) : position]
