"""Finds the values of credential-named fields in text: JSON at any depth of escaping, XML, URLs."""

import re
from collections.abc import Iterator
from urllib.parse import unquote_plus

from . import names
from .shapes import looks_secret

_ENDING = re.compile(
    r"""(?:
        \\*["']\s*:\s*(?P<escape>\\*)(?P<quote>["'])    # "name": "value"
      | (?P<equals>=|\\+u003d)(?P<opening>\\*["'])?     # name=value
      | >(?P<element>[^<>]+)(?=</)                      # an XML element
      | "\r\n\r\n(?P<part>[^\r\n]+)(?=\r\n--)           # a multipart field
    )""",
    re.VERBOSE,
)
_NAME = re.compile(r"(?:(?P<joint>[?&#]|\\+u0026)|\\+[nrt]|[^\w.-]|^)(?P<name>[\w.-]+)\Z")
_BARE_VALUE = re.compile(r"""[^\s&"'\\<>#;,)]+""")
_QUOTES = {quote: re.compile(rf"(\\*+)({quote}|\n)") for quote in "\"'"}


def is_secret(name: str, value: str) -> bool:
    verdict = names.field(name)
    if verdict is None or not value:
        return False
    return verdict == "credential" or looks_secret(value)


def find_fields(text: str) -> Iterator[tuple[int, int]]:
    """Where each secret value starts and ends."""
    lowered = text.encode("ascii", "replace").decode().lower()  # With the same positions.
    for match in _after_names(lowered):
        word_end = match.start()
        named = _NAME.search(text[max(0, word_end - 80) : word_end])
        if not named or not names.field(named["name"]):
            continue
        start, end = _value(text, match)
        value = text[start:end]
        if match["element"] and not text.startswith(f"</{named['name']}>", end):
            continue
        if match["equals"]:
            value = unquote_plus(value)
            # Outside a URL this may be source code, such as `password=password`.
            if not named["joint"] and not looks_secret(text[start:end]):
                continue
        if is_secret(named["name"], value):
            yield start, end


def _after_names(lowered: str) -> Iterator[re.Match[str]]:
    """A search for each word is many times faster than one pattern for them all."""
    for word in [word for word in names.WORD_ENDINGS if word in lowered]:
        end = 0
        while (start := lowered.find(word, end)) >= 0:
            end = start + len(word)
            if match := _ENDING.match(lowered, end):
                yield match


def _value(text: str, match: re.Match[str]) -> tuple[int, int]:
    start = match.end()
    if match["part"] or match["element"]:
        return match.span(match.lastgroup or 0)
    if match["equals"]:
        bare = _BARE_VALUE.match(text, start)
        return bare.span() if bare else (start, start)
    # At each depth of JSON within a string, the closing quote has its own count of backslashes.
    depth = len(match["escape"])
    for candidate in _QUOTES[match["quote"]].finditer(text, start):
        if candidate[2] == "\n" or len(candidate[1]) < depth:
            break
        if len(candidate[1]) % (2 * depth + 2) == depth:
            return start, candidate.end() - 1 - depth
    return start, start
