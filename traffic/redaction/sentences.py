"""Find a secret that a sentence gives, as in "the password for root is …".

Such a sentence more often goes on with "expired", so the value has to look the part.
"""

import re
from collections.abc import Iterator

from ..wire.edits import occurrences
from ..wire.late_regex import late_regex
from . import values

_NOUN = late_regex(
    r"(?P<password>pass(?:word|phrase|code|wort)|pwd?|pin)|secret|token|key"
    r"|(?P<foreign>mot de passe|contrase.a|senha|wachtwoord)"
)
_STARTS = (
    "pass",
    "pw",
    "pin ",
    "secret",
    "token",
    "key",
    "mot de",
    "contrase",
    "senha ",
    "wachtwoord ",
)
_KIND_OF_KEY = late_regex(r"(?:api|access|secret|private|license|master|admin|recovery)[ -]\Z")
_OWNER = late_regex(r"\b(?:my|our)(?: \w+)? \Z")
_ENDS_A_WORD = late_regex(r"\s|:\r?\n|[.,](?:\s|\Z)|\Z")
_REST = late_regex(r"(?:[^\n\"\\.!?;{}]|[.!?](?=\S)){0,100}+")
_LINK = late_regex(r" (?:is|was|to|ist|est|es)(?: now)?:? |:\s{1,20}| = |\A ")
_VALUE = late_regex(
    r"""\**+(?:\\?(?P<quote>["'`])(?P<quoted>[^\s"'`\\]{4,200})\\?(?P=quote)
      | (?P<bare>[^\s"'`\\<]{4,200}+))""",
    re.VERBOSE,
)
_SAID_FIRST = late_regex(r"""(?<![^\s"'`])([^\s"'`\\]{6,}+)["'`]? (?:as|is) (?:the|my|your) \Z""")
_OTHER_SUBJECT = late_regex(
    r"\b(?:hash\w*|ids?|name|file|path|length|version|commit|fingerprint|digest|policy|field|type"
    r"|reset link|url|arn|prefix|and|but|or|see|error|code|request|ticket|sent)\b"
)
_THEN_ITS_VALUE = late_regex(
    r"[.!:]?\s{1,20}(?:(?:the |its )?(?:new|generated|temporary|initial) value(?: is:?|:)|value:) +"
)
_DESCRIBES = late_regex(r"(?:ed|ing|ble|ent|ure|ous|ive|ate|ory|ary|ten|long|short|same)\Z")


def find_in_sentences(text: str) -> Iterator[tuple[int, int]]:
    lowered = text.encode("ascii", "replace").decode().lower()  # With the same positions.
    # A search for each word is many times faster than one pattern for them all.
    starts = [each.start for word in _STARTS for each in occurrences(lowered, word, "")]
    for noun in filter(None, (_NOUN.match(lowered, start) for start in starts)):
        before = lowered[max(noun.start() - 30, 0) : noun.start()]
        if not _stands_alone(noun, before):
            continue
        span = _value_after(text, noun, is_owned=bool(_OWNER.search(before)))
        if not span and noun["password"]:
            span = _value_before(text, noun.start())
        if span := span or _value_in_next_sentence(text, noun):
            yield span


def _stands_alone(noun: re.Match[str], before: str) -> bool:
    """Tell a word of a sentence from a part of a name in code. "Key" needs to say of what kind."""
    if before[-1:].isalnum() or before.endswith(("_", ".", "-")):
        return False
    if noun[0] == "key" and not _KIND_OF_KEY.search(before):
        return False
    return bool(_ENDS_A_WORD.match(noun.string, noun.end()))


def _value_before(text: str, end: int) -> tuple[int, int] | None:
    """Read "use … as the password" and "… is my password"."""
    found = _SAID_FIRST.search(text, max(end - 100, 0), end)
    return found.span(1) if found and values.looks_like_a_password(found[1]) else None


def _value_after(text: str, noun: re.Match[str], *, is_owned: bool) -> tuple[int, int] | None:
    """Find the first word of the sentence that follows a link, such as "is", and looks secret."""
    lowered, start = noun.string, noun.end()
    rest = _REST.match(lowered, start)
    assert rest
    for link in _LINK.finditer(lowered[start : rest.end() + 20]):
        if link.start() >= len(rest[0]) or _OTHER_SUBJECT.search(_outside_brackets(link)):
            break
        found = _VALUE.match(text, start + link.end())
        if not found:
            continue
        group = "quoted" if found["quoted"] else "bare"
        value = found["quoted"] or _without_punctuation(found["bare"], link[0])
        if noun["password"] or noun["foreign"]:
            is_said_outright = is_owned and link[0] == " is " and link.start() == 0
            is_secret = values.looks_like_a_password(value)
            is_secret = is_secret or (is_said_outright and _is_a_word_alone(value, found))
        else:
            is_secret = values.looks_secret(value)
        if is_secret:
            return found.start(group), found.start(group) + len(value)
    return None


def _value_in_next_sentence(text: str, noun: re.Match[str]) -> tuple[int, int] | None:
    """Read "The password was reset. New value: …"."""
    rest = _REST.match(noun.string, noun.end())
    assert rest
    label = _THEN_ITS_VALUE.match(noun.string, rest.end())
    found = label and _VALUE.match(text, label.end())
    if not label or not found or _OTHER_SUBJECT.search(rest[0]):
        return None
    start, end = found.span("quoted") if found["quoted"] else (label.end(), found.end())
    value = text[start:end]
    if noun["password"] or noun["foreign"]:
        is_secret = values.looks_like_a_password(value) or values.is_short_key(value)
    else:
        is_secret = values.looks_secret(value)
    return (start, end) if is_secret else None


def _outside_brackets(link: re.Match[str]) -> str:
    return re.sub(r"\(.*\)", "", link.string[: link.start()])


def _without_punctuation(word: str, link: str) -> str:
    """Drop what ends the clause. After a colon, the word is a tool's output and has none."""
    return word if ":" in link else word.rstrip(".,;:?)").removesuffix("**")


def _is_a_word_alone(value: str, found: re.Match[str]) -> bool:
    """Tell "my password is sunshine" from "my password is expired" and "… is always rejected"."""
    goes_on = found["bare"] == value and found.string.startswith(" ", found.end())
    if goes_on or len(value) < 6 or not value.replace("-", "").isalpha():
        return False
    return not values.is_placeholder(value) and not _DESCRIBES.search(value)
