"""Put the lines of a recorded output in the order of the live one.

This only pairs lines. Whether each pair is alike is judged afterwards, like any other text.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable
from itertools import accumulate, groupby

from ....traffic.wire.late_regex import late_regex
from .commands import Command

# Agents write a label or a tag right before the first line, and right after the last.
_BREAK = late_regex(r"\r?\n|^Output: |</?(?:output|stdout|stderr|result)>", re.MULTILINE)
_BETWEEN_LINES = late_regex(rf"((?:{_BREAK.pattern})+)", re.MULTILINE)
_HOLDS_A_DIGIT = late_regex(r"(?<![^\s/])[^\s/\d]*+\d[^\s/]*+")
_LISTED = late_regex(r"[-dl][-rwxsStT]{9}\S? .{20,80}? (?:\d\d:\d\d|\d{4}) (.+)")
_HAS_A_WORD = late_regex(r"[^\W\d_]|\d%")
_HIT = late_regex(r"([^\s:]*[A-Za-z][^\s:]*):\d+:(?!\d\d\b[^:])")
_BELONGS_TO_THE_LINE_ABOVE = late_regex(
    r"\s++(?![\d.]+[BKMG]?\s)|L?\d+[:-]|\W*(?i:ok|pass(?:ed)?|fail(?:ed)?|error|skip(?:ped)?)\W*\Z"
)


def in_live_order(
    recorded: str, actual: str, command: Command, as_live: Callable[[str], str]
) -> str | None:
    """Return the recorded text with its lines moved, or `None` if no move can make it the live one.

    `as_live` writes this run's folders and IDs into a recorded text.
    """
    order = command.order
    if order == "fixed":
        return None
    old, new = _lines_of(recorded), _lines_of(actual)
    if len(old) != len(new) or len(old) < 2:
        return None
    expected = _lines_of(as_live(recorded))
    sources = _pairs(expected, new) if len(expected) == len(old) else None
    if sources is None:
        return None
    if sources == sorted(sources) and not (order == "any" and _moves_blanks(recorded, actual)):
        return None
    in_new_order = [old[source] for source in sources]
    if _hits_by_file(old) != _hits_by_file(in_new_order):
        return None
    if not _keeps_groups(old, in_new_order) and not _are_two_streams(recorded, actual, sources):
        return None
    if not command.is_a_search and not _keeps_its_ends(old, in_new_order):
        return None
    if order == "sorted" and not _differ_in_collation(old, new, sources):
        return None
    # Blank lines move with the lines and groups that they follow. None may be lost.
    if sorted(_BREAK.findall(recorded)) != sorted(_BREAK.findall(actual)):
        return None
    moved = iter(in_new_order)
    pieces = pieces_of(actual)
    pieces[::2] = [piece and next(moved) for piece in pieces[::2]]
    return "".join(pieces)


def pieces_of(text: str) -> list[str]:
    """Split a text into lines, with what stands between two of them at the odd places."""
    return _BETWEEN_LINES.split(text)


def _lines_of(text: str) -> list[str]:
    return [line for line in pieces_of(text)[::2] if line]


def _pairs(old: list[str], new: list[str]) -> list[int] | None:
    """Find each live line's recorded one: an equal one, one with its words, or one in its place."""
    sources: dict[int, int] = {}
    for key_of in (str, _without_digits, _words_of):
        unpaired = defaultdict[str, deque[int]](deque)
        for index in sorted(set(range(len(old))).difference(sources.values())):
            unpaired[key_of(old[index])].append(index)
        for index, line in enumerate(new):
            if index not in sources and (alike := unpaired[key_of(line)]):
                sources[index] = alike.popleft()
    # A value of the machine may have no digit, as with a name, or by chance with a short hash.
    paired = [sources.get(index, index) for index in range(len(new))]
    return paired if len(set(paired)) == len(new) else None


def _without_digits(line: str) -> str:
    return re.sub(r" *\d+", "0", line)


def _words_of(line: str) -> str:
    if listed := _LISTED.match(line):
        return listed[1]
    return " ".join(_HOLDS_A_DIGIT.sub("", line).split())


def _keeps_its_ends(old: list[str], new: list[str]) -> bool:
    """Tell whether the first and the last line, which may be a heading and a summary, stay put.

    Where a line of the same shape takes their place, they were entries like the others. A line
    with no word, such as a rule, is neither.
    """
    old, new = (
        [line for line in lines if _HAS_A_WORD.search(line)] or lines for lines in (old, new)
    )
    return all(_shape_of(old[end]) == _shape_of(new[end]) for end in (0, -1))


def _shape_of(line: str) -> tuple[bool, int]:
    is_a_hit = bool(_HIT.match(line))
    return is_a_hit, 0 if is_a_hit else len(line.split())


def _hits_by_file(lines: list[str]) -> dict[str, list[str]]:
    """Files are searched in any order, but each from its top."""
    hits = defaultdict[str, list[str]](list)
    for line in lines:
        if hit := _HIT.match(line):
            hits[hit[1]].append(line)
    return hits


def _keeps_groups(old: list[str], new: list[str]) -> bool:
    """Tell whether each indented line, and each bare verdict, is still under its own heading."""
    return sorted(_groups(old)) == sorted(_groups(new))


def _groups(lines: list[str]) -> list[list[str]]:
    groups: list[list[str]] = []
    for line in lines:
        if groups and _BELONGS_TO_THE_LINE_ABOVE.match(line):
            groups[-1].append(line)
        else:
            groups.append([line])
    return groups


def _moves_blanks(recorded: str, actual: str) -> bool:
    """A blank line of stdout may land anywhere in stderr. A tag between the two stays put."""
    old, new = pieces_of(recorded)[1::2], pieces_of(actual)[1::2]
    return old != new and [each.split() for each in old] == [each.split() for each in new]


def _are_two_streams(recorded: str, actual: str, sources: list[int]) -> bool:
    """Tell whether stdout and stderr, each in its order, may have been merged in another way.

    An indented line still has to keep its heading, unless a blank line stands between them.
    """
    late = [
        each for each, most in zip(sources, accumulate(sources, max), strict=True) if each < most
    ]
    if late != sorted(late):
        return False
    old, new = _lines_above(recorded), _lines_above(actual)
    return all(
        old[source] == (None if above is None else sources[above])
        for source, above in zip(sources, new, strict=True)
    )


def _lines_above(text: str) -> list[int | None]:
    """Give each line that has a heading in its paragraph the number of the line above it."""
    above: list[int | None] = []
    has_heading = False
    for place, piece in enumerate(pieces_of(text)):
        if place % 2:
            has_heading = has_heading and piece.count("\n") < 2
        elif piece:
            belongs = has_heading and _BELONGS_TO_THE_LINE_ABOVE.match(piece)
            above.append(len(above) - 1 if belongs else None)
            has_heading = has_heading or not piece[0].isspace()
    return above


def _differ_in_collation(old: list[str], new: list[str], sources: list[int]) -> bool:
    """Tell whether each stretch of lines that moved is sorted on both sides, by some locale."""
    furthest, stretches = -1, list[int]()
    for index, source in enumerate(sources):
        stretches.append(index if furthest < index else stretches[-1])
        furthest = max(furthest, source)
    for _, members in groupby(range(len(sources)), key=stretches.__getitem__):
        places = list(members)
        if not all(_is_sorted([lines[index] for index in places]) for lines in (old, new)):
            return False
    return True


def _is_sorted(lines: list[str]) -> bool:
    names = [listed[1] if (listed := _LISTED.match(line)) else line for line in lines]
    names = [re.sub(r"\A *\d+ ", "", name) for name in names]  # As `wc` writes them.
    without_case = [name.lower() for name in names]
    letters_only = [re.sub(r"[\W_]", "", name) for name in without_case]
    return any(keys == sorted(keys) for keys in (names, without_case, letters_only))
