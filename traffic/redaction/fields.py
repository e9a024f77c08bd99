"""Find the values of credential-named fields in text of any format, at any depth of escaping.

The search goes from a *name*, such as `DB_PASSWORD`, over a *separator*, such as `=` or `": "`, to
the value. The text may be raw JSON, so a span never takes in a closing quote or half an escape.
"""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from ..wire.late_regex import late_regex
from . import groups, literals, names, values

type Span = tuple[int, int]

_COLOUR = r"(?:\x1b|\\{1,32}(?:u001b|x1b|033|e))\[[\d;]{0,20}[mk]"
_GAP = rf"(?:[ \t]|\\{{1,32}}t|{_COLOUR}){{0,60}}+"
_QUOTE = r"""\\{0,31}["']"""
_NEXT_LINE = r"(?:\\{1,32}[nrt]|[^a-z]){1,100}+"
"""Reaches the next word, past line numbers, diff marks and punctuation."""
_MARGIN = r"(?:\s|\\{1,32}[nrt]|\d{1,6}(?:\t|\\{1,32}t|\?)|\+(?=[ ])){1,80}+"
_ITEM = rf"(?=[\r\n\\]){_MARGIN}-[ ]"
_TYPE = r"[&\w.\[\]]{1,30}(?:[ ]\|[ ]\w{1,30})?"

# These patterns run on the text in lower case, where `?` stands for all that is not ASCII.
_SEPARATOR = late_regex(
    rf"""(?P<suffix>{names.SUFFIX}|s)?(?:
        "\r\n\r\n(?P<part>[^\r\n]+)(?=\r\n--)                     # a multipart field
      | >(?P<element>[^<>]++)(?=</)                               # an XML element
      | (?P<pair>(?:</name>|</key>)?{_NEXT_LINE}(?:parameter)?(?:value|default)
            (?:{_QUOTE})?{_GAP}[:=>]{_GAP})                       # name: NAME, value: …
      | (?P<field>{_QUOTE}\s{{0,60}}:(?:\s|\\{{1,32}}[nrt]){{0,60}}+)(?={_QUOTE}|\[)
      | :[ ][|>][+-]?(?P<block>{_MARGIN})                           # a block in YAML
      | (?P<typed>(?::[ ]?{_TYPE}|[ ]string)[ ]?=[ ]?|[ ](?:\|\||\?\?)[ ])(?={_QUOTE})
      | (?P<items>:)(?={_ITEM})                                   # a list in YAML
      | (?P<closing>{_QUOTE}\]?|\*\*|`)?{_GAP}
            (?P<sign>:=|=>|\?=|=(?![=~])|:(?!:)|::(?=[ ])|\\{{1,32}}u003d)(?:\*\*[ ])?{_GAP}
      | (?P<argument>{_QUOTE},[ ]?|\()(?={_QUOTE})                # getenv("NAME", "…")
      | (?P<space>[ \t]{{1,20}}+)
    )""",
    re.VERBOSE,
)
_OPENING = late_regex(r"""(?:[bru@](?=\\*["']))?(?P<escape>\\{0,31})(?P<quote>["'`])""")
_SCHEME = late_regex(r"(?:basic|bearer|token|bot|key|api-?key|negotiate|ntlm|ssws) ")
_CHANGES_TO = late_regex(rf"{_QUOTE} [-=]> ")
"""Stands between the old value and the new one in a plan of changes."""
_NEXT_ITEM = late_regex(rf"{_ITEM}(?:{_QUOTE})?")
_COMMA = late_regex(r"(?:[\s,\d+?-]|\\{1,32}[nrt]){0,100}+")
_COOKIE = late_regex(r"[\w.-]{1,80}=([\w.~+/=|%-]*+)(?:; ?)?")
_IN_URL = late_regex(r"""(?:[^\s&"'\\<>#;,)?]|\?(?![\w.-]*+=)|\\{1,31}/)++""")
_WORD_PART = r"""(?:
    [^\s"'`\\<;&,\x00-\x1f] | <(?!/) | \\{1,31}(?:/|u(?!00[01]|002[27])[0-9a-f]{4})
  | [;&,](?![a-z][\w ]{1,30}=|\w{1,30}:)     # unless the next field starts here
)"""
_WORD_START = late_regex(_WORD_PART + "{1,200}+", re.VERBOSE)
_WORD_REST = late_regex(_WORD_PART + "*+", re.VERBOSE)
_LINE_END = late_regex(r"""[ \t]{0,60}(?:[\r\n]|\\+[nr]|\Z|\\*"|(?<= )#)""")
_LAST_WORD = late_regex(r"""[^\s"'\\]{6,200}+(?=[\r\n]|\\+[nr]|\Z)""")
_CLOSING = {quote: late_regex(f"[{quote}\n]") for quote in "\"'`"}
_ENDS_A_STRING = late_regex(r"\s|\\+[nrt]|[,:}\])]|[+.;] ")
_JSON_NAME = late_regex(r'"[^"a-z]*:[^"a-z]*\Z')
_JSON_SYNTAX = late_regex(r'"(?:\s|\\+[nrt])*+[,:}\]]')

# These run on the few characters before a name.
_NAME_LETTERS = string.ascii_letters + string.digits + "_.-"
_ESCAPE_IN_NAME = late_regex(r"(?<=\\)(?:[nrt]|u[0-9a-f]{4})|(?<=[\[;])\d{0,3}[mK]")
_WORDS_BEFORE = late_regex(r"(?:API|Secret|Access|Private|Master|Root|Unseal|Recovery) \Z")
"""With a capital, as a tool labels a value: "Secret Key: …"."""
_AFTER_URL_MARK = ("?", "&", "#", "\\u0026")
_STARTS_LINE = late_regex(r"(?:\A|[\n\"]|\\[nr])(?:[\s\d+>|:→#-]|\\+t)*+\Z")
_LABEL = late_regex(r"""(?i)(?:(?:name|key)\\*["']?\s*[:=>]|variable)\s*\\*["']?\Z""")
_COMMAND = late_regex(r"(?:\b|\\[nt])(?:ENV|setenv|set|login \S+) \Z")
_FIRST_ARGUMENT = late_regex(r"""\w\( ?\\*["']\Z""")


class _Name(NamedTuple):
    text: str
    before: str
    """The characters just before it."""


def is_secret(name: str, value: str) -> bool:
    """Tell whether a field of structured data holds a secret. Its value is never code."""
    kind = names.field(name)
    if kind is None or not value or values.is_reference(value) or values.is_remark(value):
        return False
    if kind == "credential":
        return not literals.is_ordinary(name, value)
    return literals.is_secret_under_ambiguous_name(name, value)


def is_secret_parameter(name: str, value: str) -> bool:
    """Judge a field of a query or a form, where `key` mostly holds an API's key."""
    return is_secret(name, value) or (name.lower() == "key" and values.looks_secret(value))


def name_at(text: str, start: int) -> str:
    """Return the name that a value which starts here is given to."""
    before = text[max(start - 120, 0) : start].rstrip("\\\"' :=")
    return _name_before(before, len(before)).text


def find_fields(text: str) -> Iterator[Span]:
    """Yield where each secret value starts and ends."""
    lowered = text.encode("ascii", "replace").decode().lower()  # With the same positions.
    # A search for each word is many times faster than one pattern for them all.
    for word in [word for word in names.WORD_ENDINGS if word in lowered]:
        position = 0
        while (start := lowered.find(word, position)) >= 0:
            position = start + len(word)
            if lowered.startswith("s", position):
                yield from groups.find_in_group(text, lowered, position + 1)
            separator = _SEPARATOR.match(lowered, position)
            if not separator:
                continue
            name = _name_before(text, max(position, separator.end("suffix")))
            if not names.field(name.text):
                continue
            for span in _secrets_after(text, name, separator):
                yield span
                position = span[1]


def _name_before(text: str, end: int) -> _Name:
    near = text[max(end - 120, 0) : end]
    start = len(near.rstrip(_NAME_LETTERS))
    if escape := _ESCAPE_IN_NAME.match(near, start):
        start = escape.end()
    if (words := _WORDS_BEFORE.search(near, max(start - 12, 0), start)) and near[start:].istitle():
        start = words.start()
    elif near[start:].isdigit() or near[start:] == "ID":  # As in "Unseal Key 1" and "Secret ID".
        start = len(near[: max(start - 1, 0)].rstrip(_NAME_LETTERS))
    return _Name(near[start:], near[:start])


def _secrets_after(text: str, name: _Name, separator: re.Match[str]) -> Iterator[Span]:
    """Pick the reader for the syntax that follows the name, and yield what it finds."""
    lowered, start = separator.string, separator.end()
    if separator["part"] or separator["element"]:
        yield from _in_part_or_element(text, name, separator)
    elif not _gives_a_value(name, separator):
        return
    elif separator["items"]:
        yield from _in_yaml_list(text, name, separator)
    elif lowered.startswith("[", start) and (
        separator["field"] or _OPENING.match(lowered, start + 1)
    ):
        yield from _in_list(text, name, separator)
    elif opening := _OPENING.match(lowered, start):
        yield from _in_quotes(text, name, separator, opening)
    elif separator["sign"] == ":" and name.text.lower().endswith("cookie"):
        yield from _in_cookies(text, start)
    elif separator["sign"] in ("=", "\\u003d") and name.before.endswith(_AFTER_URL_MARK):
        value = _IN_URL.match(text, start)
        spellings = (unquote_plus(value[0]), unquote(value[0])) if value else ()
        if value and any(is_secret_parameter(name.text, each) for each in spellings):
            yield value.span()
    else:
        yield from _without_quotes(text, name, separator)


def _in_part_or_element(text: str, name: _Name, separator: re.Match[str]) -> Iterator[Span]:
    """Find the secret in a multipart field or in an XML element."""
    if separator["part"]:
        start, end = separator.span("part")
    else:
        start, end = separator.span("element")
        if not _is_whole_element(text, name, start, end):
            return
    if is_secret(name.text, text[start:end]):
        yield start, end


def _is_whole_element(text: str, name: _Name, start: int, end: int) -> bool:
    if name.before.endswith("/") or _JSON_SYNTAX.search(text, start, end):
        return False
    return text.startswith(f"</{name.text}>", end)


def _gives_a_value(name: _Name, separator: re.Match[str]) -> bool:
    """Rule out the separators that mean something only after certain words."""
    if separator["pair"]:
        return "{" in separator["pair"][:8] or bool(_LABEL.search(name.before[-30:]))
    if separator[0] == ":" and name.text == "secret" and name.before.endswith(":"):
        return False  # An AWS ARN, which only names a secret.
    if separator["argument"] == "(":
        return name.text.rpartition(".")[2].startswith(("set", "with"))
    if separator["argument"]:
        return bool(_FIRST_ARGUMENT.search(name.before[-10:]))
    if not separator["space"]:
        return True
    if name.text.startswith("--") or _COMMAND.search(name.before):
        return True
    if name.text == "PASSWORD" and _OPENING.match(separator.string, separator.end()):  # SQL
        return True
    # A line of a server's settings.
    if word := _LAST_WORD.match(separator.string, separator.end()):
        if values.looks_like_a_password(word[0]) and _STARTS_LINE.search(name.before):
            return name.text.islower()
    return name.text in ("password", "requirepass") and bool(_STARTS_LINE.search(name.before))


def _in_list(text: str, name: _Name, separator: re.Match[str]) -> Iterator[Span]:
    position = separator.end() + 1
    while comma := _COMMA.match(separator.string, position):
        opening = _OPENING.match(separator.string, comma.end())
        end = opening and _closing_quote(text, opening)
        if not opening or not end:
            return
        if literals.is_secret_string(name.text, text[opening.end() : end]):
            yield opening.end(), end
        position = end + len(opening["escape"]) + 1


def _in_yaml_list(text: str, name: _Name, separator: re.Match[str]) -> Iterator[Span]:
    position = separator.end()
    while item := _NEXT_ITEM.match(separator.string, position):
        word = _WORD_REST.match(separator.string, item.end())
        assert word
        if literals.is_secret_word(name.text, text[word.start() : word.end()], is_setting=False):
            yield word.span()
        position = word.end()
        if quote := _OPENING.match(separator.string, position):
            position = quote.end()


def _in_quotes(
    text: str, name: _Name, separator: re.Match[str], opening: re.Match[str]
) -> Iterator[Span]:
    """Find the secret in a quoted value."""
    start, end = opening.end(), _closing_quote(text, opening)
    if end is None:
        return
    if separator["field"] and opening["quote"] == '"':  # JSON is judged alike, parsed or not.
        if is_secret(name.text, text[start:end]):
            yield start, end
        return
    # In `{"prompt": "Password:", "a": 1}`, the quote after the name closes a string.
    if _ENDS_A_STRING.match(text, start):
        return
    if scheme := _SCHEME.match(separator.string, start, end):
        start = scheme.end()
    value = text[start:end]
    if (
        separator["argument"]
        and value.replace("_", "").isalpha()
        and not values.looks_secret(value)
    ):
        return
    if literals.is_secret_string(name.text, value):
        yield start, end
    arrow = _CHANGES_TO.match(text, end)
    if arrow and (new := _OPENING.match(separator.string, arrow.end())):
        new_end = _closing_quote(text, new)
        if new_end and literals.is_secret_string(name.text, text[new.end() : new_end]):
            yield new.end(), new_end


def _closing_quote(text: str, opening: re.Match[str]) -> int | None:
    """Return where a string's content ends, if it does on this line and within its own string."""
    # At each depth of JSON within a string, the closing quote has its own count of backslashes.
    depth, quote = len(opening["escape"]), opening["quote"]
    start = previous = opening.end()
    for candidate in _CLOSING[quote].finditer(text, start):
        passed = text[previous : candidate.start()]
        backslashes = len(passed) - len(passed.rstrip("\\"))
        previous = candidate.end()
        if candidate[0] == "\n" or backslashes < depth:
            return None
        if backslashes % (2 * depth + 2) == depth:
            end = candidate.start() - depth
            if quote != '"' and _JSON_SYNTAX.search(text, start, end):
                return None
            return end
    return None


def _in_cookies(text: str, position: int) -> Iterator[Span]:
    while cookie := _COOKIE.match(text, position):
        if values.looks_secret(cookie[1]):
            yield cookie.span(1)
        position = cookie.end()


def _without_quotes(text: str, name: _Name, separator: re.Match[str]) -> Iterator[Span]:
    """Find the secret in a bare word, which may as well be code."""
    lowered, start = separator.string, separator.end()
    if _JSON_NAME.search(separator[0]):  # A number or `null` in JSON has to stay one.
        return
    scheme = _SCHEME.match(lowered, start)
    if scheme:
        start = scheme.end()
    word = _WORD_START.match(lowered, start)
    if not word:
        return
    value = text[start : word.end()].rstrip(",;.:)]}")
    if scheme and value.isalpha() and value[1:].islower():  # As in "Basic authentication".
        return
    is_setting = bool(scheme) or _is_setting(name, separator, start + len(value))
    if not value or not literals.is_secret_word(name.text, value, is_setting=is_setting):
        return
    rest = _WORD_REST.match(lowered, word.end())
    assert rest
    yield start, start + len(text[start : rest.end()].rstrip(",;.:)]}"))


def _is_setting(name: _Name, separator: re.Match[str], end: int) -> bool:
    """Tell whether the line looks like a setting or a command, where a plain word is a value."""
    lowered = separator.string
    ends_line = bool(_LINE_END.match(lowered, end))
    if separator["pair"] or separator["space"]:
        return ends_line
    if separator["sign"] in (":", "::"):
        return ends_line and bool(_STARTS_LINE.search(name.before))
    if not separator[0].endswith("=") or separator[0].endswith(" ="):
        return False
    if name.text.isupper() or name.text.startswith("--"):
        return ends_line or lowered.startswith(" ", end)
    return ends_line and "." in name.text and not name.text.startswith(("self.", "this."))
