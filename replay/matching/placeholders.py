"""Match the plain placeholder of format 1 and of imports with whatever stands in its place.

The stand-in for personal data is narrower: it matches itself, or one value of its kind.
`live_secrets.py` has the stand-ins for secrets.
"""

import base64
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from ...traffic.redaction import personal, stand_ins
from ...traffic.redaction.secrets import PLACEHOLDER
from ...traffic.wire import edits
from ...traffic.wire.base64text import find_encoded
from ...traffic.wire.edits import Edit
from ...traffic.wire.jsontree import Json
from ...traffic.wire.late_regex import late_regex

# Within a longer text it stands for one word, so that words added after it are still drift.
_WORD = late_regex(r"""[^\s"'&;|<>\\]*""")
_NUMBERED = re.sub(r"\?P<\w+>", "?:", stand_ins.KIND_AND_NUMBER)
_SLOT = late_regex(f"{personal.STAND_IN.pattern}|{PLACEHOLDER}(?!{_NUMBERED})")
_MARKS = (PLACEHOLDER, str(personal.CARD_AS_NUMBER))
# Wherever a mark starts, base64 spells one of these three stretches of it.
_IN_BASE64 = {base64.b64encode(m[n : n + 9].encode()).decode() for m in _MARKS for n in range(3)}


@lru_cache(maxsize=8)  # One finding asks many times about one text, which may be very long.
def may_occur_in(text: str) -> bool:
    """Tell whether a text holds a placeholder, plain or in base64."""
    return any(mark in text for mark in (*_MARKS, *_IN_BASE64))


def has_slot(text: str) -> bool:
    """Tell whether a text has a plain placeholder or a stand-in for personal data."""
    return bool(_SLOT.search(text))


def occur_in(text: str) -> bool:
    return any(mark in text for mark in _MARKS)


@lru_cache(maxsize=1024)  # A conversation brings the same pair again with every turn.
def fits(recorded: str, actual: str) -> bool:
    """Tell whether `actual` is `recorded` with a fitting value in place of each placeholder."""
    slots = list(_SLOT.finditer(recorded))
    if not slots or not actual.startswith(recorded[: slots[0].start()]):
        return False
    live_personal: list[personal.Found] = []
    if any(slot[0] != PLACEHOLDER for slot in slots):
        live_personal = list(personal.find_personal(actual))
    # A value may end in several places. `starts` holds each place where the next one may start.
    starts = {slots[0].start()}
    literal_ends = [slot.start() for slot in slots[1:]] + [len(recorded)]
    for slot, literal_end in zip(slots, literal_ends, strict=True):
        literal = recorded[slot.end() : literal_end]
        if slot[0] == PLACEHOLDER:
            ends = [end for start in starts for end in _word_ends(literal, actual, start)]
        else:
            ends = _personal_value_ends(slot, actual, starts, live_personal)
        starts = {end + len(literal) for end in ends if actual.startswith(literal, end)}
    return len(actual) in starts


def _personal_value_ends(
    slot: re.Match[str], actual: str, starts: set[int], live_personal: list[personal.Found]
) -> list[int]:
    """List the ends of the values of the slot's kind, and of the stand-ins, that start here."""
    kind = slot["kind"] or "card"
    ends = [found.end for found in live_personal if found.kind == kind and found.start in starts]
    for stand_in in (slot[0], _as_live(slot[0])):
        ends += [start + len(stand_in) for start in starts if actual.startswith(stand_in, start)]
    return ends


def unnumbered_stand_ins(recorded: str, actual: str) -> list[Edit]:
    """Drop the numbers that `actual` lacks, so that a finding shows what changed."""
    if PLACEHOLDER not in actual:
        return []
    pairs = zip(*map(personal.STAND_IN.finditer, (recorded, actual)), strict=False)
    return [
        Edit(old.start(), old.end(), new[0]) for old, new in pairs if new[0] == _as_live(old[0])
    ]


def fits_number(recorded: Json, actual: Json) -> bool:
    """Tell whether a masked card number, which stayed a JSON number, has a card in its place."""
    return (
        recorded == personal.CARD_AS_NUMBER
        and type(actual) is int
        and personal.is_card(str(actual))
    )


def live_keys(recorded: Mapping[str, Json], actual: Mapping[str, Json]) -> dict[str, str]:
    """Return the live name of each key that was masked. They are paired in order."""
    names: dict[str, str] = {}
    for key in recorded:
        if PLACEHOLDER in key and key not in actual:
            spare = (new for new in actual if new not in recorded and new not in names.values())
            if name := next((new for new in spare if fits(key, new)), None):
                names[key] = name
    return names


def with_live_base64(recorded: str, actual: str, is_masked: Callable[[str, str], bool]) -> str:
    """Return `recorded` with the live form of each base64 text that differs only where masked."""
    if not any(mark in recorded for mark in _IN_BASE64):
        return recorded
    live = find_encoded(actual)
    found: list[Edit] = []
    for old in find_encoded(recorded):
        alike = (new for new in live if is_masked(old.text, new.text))
        if occur_in(old.text) and (new := next(alike, None)):
            found.append(Edit(old.start, old.end, new.spelling))
    return edits.apply(recorded, found)


def _as_live(stand_in: str) -> str:
    return re.sub(r"\d+(?=__)", str(personal.LIVE), stand_in)


def _word_ends(literal: str, text: str, start: int) -> Iterator[int]:
    """Yield where `literal` may follow a value: in the word at `start`, or just after it."""
    word = _WORD.match(text, start)
    limit = (word.end() if word else start) + len(literal)
    while (start := text.find(literal, start, limit)) >= 0:
        yield start
        start += 1
