"""Tell a value that says which thing is meant from a credential, where the name allows both.

A mask would hide a change to such a value. One that could as well be a weak password is masked.
"""

from ..cassette.model import Request
from ..wire import utf8
from ..wire.late_regex import late_regex
from . import names, values

_KEY_OR_TOKEN = late_regex(r"(?:.*[-_])?(\w+)[-_](?:key|token)")
_OF_A_LOGIN = late_regex(
    r"auth|api|secret|access|admin|sess|srf|user|login|pass|sign|crypt|master|private|\Ax-\w+\Z"
)
_WHAT_IS_CHOSEN = late_regex(
    r"routing|binding|shard|row|sort|object|message|queue|topic|group|project|issue|tenant|space"
    r"|workspace|lock|lease|dedup\w*|correlation|flag|feature|resource|version"
)
_SLUG = late_regex(r"(?:(?:[A-Z]?[a-z]{1,16}|[A-Z]{1,10}|\d)\d{0,5}+(?:[_/.:-]|\Z)){1,6}")
_CODE_OR_PATH = late_regex(r"[A-Z]{2,5}(?:-\d{1,5})?|[a-z]{2,16}(?:[./][a-z]{2,16}){1,5}")
_IN_FIELD = {
    # A stored secret's name, which has its stage or version in it.
    "secret": late_regex(
        r"(?=.*(?<![a-z])(?:test|live|prod|production|staging|dev|sandbox|v\d+)(?![a-z\d]))"
        r"[a-z]{2,16}(?:[_/.-](?:[a-z]{2,16}|v\d{1,3})){1,5}"
    ),
    "pass": late_regex(r"(?:[a-z]{3,16}[_-]){1,3}[A-Z]{1,2}\d{1,3}"),  # A ticket, and its seat.
    "accesskey": late_regex(r"(?:(?:Ctrl|Alt|Shift)\+)*(?:[A-Za-z]|F\d\d?)"),  # On a keyboard.
}
"""The other meaning of a credential's name, by what its value then looks like."""
_MADE_UP_PASSWORD = late_regex(r"secret|pass|pwd|key|token|change|dummy|\Amy[_.-]")
_WHO_LOGS_IN = late_regex(
    rb"(?i)user|log_?in|sign_?in|e-?mail|account|client_?id|app_?id|key_?id|passw|\bauth\b"
)


def is_in_field(name: str, value: str) -> bool:
    form = _IN_FIELD.get(names.letters(name))
    return bool(form and form.fullmatch(value)) and not _MADE_UP_PASSWORD.search(value)


def may_be_a_login(request: Request) -> bool:
    return any(map(_WHO_LOGS_IN.search, (utf8.encode(request.url), request.content)))


def may_be_in_header(name: str) -> bool:
    """Tell whether only its last word makes this the name of a credential."""
    if names.field(name) == "credential" or _OF_A_LOGIN.search(name):
        return False
    return bool(_KEY_OR_TOKEN.fullmatch(name))


def is_named_for_one(name: str) -> bool:
    """Tell whether a header's name says what it chooses, as `x-routing-key` does."""
    found = _KEY_OR_TOKEN.fullmatch(name)
    return bool(found and may_be_in_header(name) and _WHAT_IS_CHOSEN.fullmatch(found[1]))


def is_in_header(name: str, value: str) -> bool:
    if is_named_for_one(name):
        return bool(_SLUG.fullmatch(value)) and not values.has_random_part(value)
    if not may_be_in_header(name) or not _CODE_OR_PATH.fullmatch(value):
        return False
    return not values.is_placeholder(value) and not _OF_A_LOGIN.search(value.lower())
