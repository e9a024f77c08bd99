"""Finds which of several turns explain a call, by the texts of theirs that stand in it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

_LONG_ENOUGH = 8
"""A shorter text, such as "yes", stands in many a prompt by chance."""
_TOO_COMMON = re.compile(r".|v\d")
"""Such a value is in many a URL by chance."""
_ID = re.compile(r"(?=[^\d\s]*\d)(?=\S*[^\W\d]|\S{5})\S{3,}")
_WORD = re.compile(r"\w+(?:[@.-]\w+)*")


class Clue(NamedTuple):
    """Texts that belong together, such as the arguments of one tool call. All are `folded`."""

    texts: tuple[str, ...]
    is_main: bool = False
    """Whether finding all of it is a full explanation, which further finds cannot outweigh."""


@dataclass(frozen=True)
class _Finds:
    texts: frozenset[str]
    main: frozenset[str]
    is_solid: bool
    """Whether they are more than chance would give."""


_NOTHING = _Finds(frozenset(), frozenset(), False)


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def ids_in(text: str) -> list[str]:
    """Return the words that look like IDs, such as `a17` or `90210`."""
    return [word for word in _WORD.findall(text) if _ID.fullmatch(word)]


def explaining[Key](clues: Mapping[Key, Iterable[Clue]], parts: Iterable[str]) -> list[Key]:
    """Return the keys that may explain a call's texts, or none if no find is solid.

    One drops out only if another's finds take in all of its own, wherever they stand, and more.
    """
    wholes = set(parts)
    text = "\n".join(sorted(wholes))
    found = {key: _finds(its_clues, text, wholes) for key, its_clues in clues.items()}
    distinct = {finds for finds in found.values() if finds.texts}
    solid = [finds for finds in distinct if finds.is_solid]
    kept = {one for one in distinct if not any(_outweighs(each, one, text) for each in solid)}
    return [key for key, finds in found.items() if finds in kept] if solid else []


def _finds(clues: Iterable[Clue], text: str, wholes: set[str]) -> _Finds:
    texts: list[str] = []
    main: list[str] = []
    is_solid = False
    for clue in clues:
        if not (seen := [each for each in clue.texts if each in text and _stands_in(each, text)]):
            continue
        texts += seen
        is_solid |= any(len(each) >= _LONG_ENOUGH or _ID.fullmatch(each) for each in seen)
        if clue.is_main and len(seen) == len(clue.texts):
            main += seen
            is_solid |= len(seen) > 1 or (seen[0] in wholes and len(wholes) == 1)
            is_solid |= seen[0] in wholes and not _TOO_COMMON.fullmatch(seen[0])
    return _Finds(frozenset(texts), frozenset(main), is_solid) if texts else _NOTHING


def _stands_in(words: str, text: str) -> bool:
    """Tell whether they stand in the text other than as a part of a longer word."""
    start = text.find(words)
    while start >= 0:
        end = start + len(words)
        if not (
            _joins(text[start - 1 : start], words[0]) or _joins(words[-1], text[end : end + 1])
        ):
            return True
        start = text.find(words, start + 1)
    return False


def _joins(left: str, right: str) -> bool:
    """Go by ASCII alone, as some scripts put no spaces between words."""
    return bool(left and right) and (left + right).isascii() and (left + right).isalnum()


def _outweighs(one: _Finds, other: _Finds, text: str) -> bool:
    if other.main & one.texts or not _takes_in(one, other) or _takes_in(other, one):
        return False
    # A document in a prompt may hold one user's long message, beside another's short one.
    for longer in sorted(one.texts, key=lambda each: (-len(each), each)):
        text = text.replace(longer, "\n")
    return not any(_stands_in(each, text) for each in other.texts)


def _takes_in(one: _Finds, other: _Finds) -> bool:
    return all(any(text in longer for longer in one.texts) for text in other.texts)
