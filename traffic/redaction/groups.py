"""Find the secrets in a map whose own name says what it holds, as `api_keys: {serper: …}` does.

The names in such a map say nothing, so only a value that looks random counts.
"""

import re
from collections.abc import Iterator

from ..wire.late_regex import late_regex
from . import values

_GROUP = late_regex(r"(?i)(?:api[_-]?keys|passwords|secrets|tokens|credentials)\Z")
_KEYS = late_regex(
    r"(?i)(?:\A|access|secret|function|system|master|unseal|recovery|encryption|signing)[_-]?keys"
    r"(?:_(?:b64|base64|hex))?\Z|(?:recovery|backup)[_-]?codes\Z"
    r"|\A(?:env|environment|(?:environment_?)?variables)\Z"
)
_HOLDS_OTHER_THINGS = late_regex(r"(?i)\Akeys\Z|\Aenv|variables\Z")
_LABEL = late_regex(r"(?i)(?:id|name|arn|sha|hash|digest|commit|version|path|file|ur[li])\Z")
"""The members that say which secret it is, or where it is kept."""

_QUOTE = r"""(?:\\{0,31}["'])"""
_START = late_regex(
    rf"""{_QUOTE}?[ ]?[:=][ ]?\{{       # JSON, or a dictionary in code
       | \](?=[\r\n\\])                 # a table in TOML or INI
       | (?P<yaml>:)(?=[\r\n\\])
    """,
    re.VERBOSE,
)
_MEMBER = late_regex(
    rf"""(?P<margin>(?:[\s,+]|\\{{1,32}}[nrt]|\d{{1,6}}(?:\t|\\{{1,32}}t|\?)){{0,80}}+)
        {_QUOTE}?(?P<name>[\w.-]{{1,80}}+){_QUOTE}?[ ]{{0,30}}+[:=][ ]{{0,30}}+
        {_QUOTE}?(?P<value>[^\s"'\\,{{}}\[\]]++)(?<!:){_QUOTE}?
    """,
    re.VERBOSE,
)


def is_group(name: str) -> bool:
    return len(name) < 80 and bool(_GROUP.search(name) or _KEYS.search(name))


def is_secret_item(group: str, value: str) -> bool:
    """Judge an item of a list with such a name, which may as well list IDs or a model's tokens."""
    if group.lower().endswith(("codes", "passwords")):
        return values.looks_like_a_password(value) or value.isdigit()
    if _HOLDS_OTHER_THINGS.search(group) or group.lower() == "tokens":
        return values.is_generated_key(value)
    return values.looks_secret(value)


def is_secret_member(group: str, name: str, value: str) -> bool:
    if not is_group(group) or _LABEL.search(name):
        return False
    if _HOLDS_OTHER_THINGS.search(group):
        return values.is_generated_key(value)
    if group.lower() == "passwords" or name.lower() == "pin":
        return values.looks_like_a_password(value)
    if " " in value or "://" in value or values.is_file(value):
        return False
    return values.has_random_part(value)


def find_in_group(text: str, lowered: str, end: int) -> Iterator[tuple[int, int]]:
    """Yield each secret's start and end, if a group's name ends at `end`.

    `lowered` is the text in lower case, with `?` for all that is not ASCII.
    """
    opening = _START.match(lowered, end)
    if not opening:
        return
    before = text[max(end - 120, 0) : end]
    own_indent = _spaces_at_end(re.sub(r"[\w.-]+\Z", "", before))
    position = opening.end()
    while member := _MEMBER.match(lowered, position):
        if opening["yaml"] and _spaces_at_end(member["margin"]) <= own_indent:
            return
        start, stop = member.span("value")
        if is_secret_member(before[-20:], member["name"], text[start:stop]):
            yield start, stop
        position = member.end()


def _spaces_at_end(text: str) -> int:
    return len(text) - len(text.rstrip(" "))
