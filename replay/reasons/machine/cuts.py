"""Give a recorded output that was cut short the live one's cut.

Which part is left depends on the machine: on the order of a search, or on the length of the paths.
This only proposes a text. Whether the live one is like it is judged afterwards.
"""

import re
from collections import defaultdict
from collections.abc import Callable

from .commands import Command
from .line_order import pieces_of

_SAYS_IT_IS_CUT = re.compile(r"(?im)^[(\[].*(?:results (?:are )?truncated|pagination|limit: \d)")
_BETWEEN_HITS = "--"
_NUMBERED = re.compile(r"([^\s:]+):(\d{1,9}):")
_LOOKS_LIKE_A_HIT = re.compile(r"[^\s:]*[\w.][/.][^\s:]*(?::|\Z|-\d+-)|[\w-]+(?::\d+:|\Z)")
_CUT = re.compile(
    r"…\d+ (?:chars|tokens) truncated…"  # Codex.
    r"|\.\.\. \[\d+ (?:characters|lines) truncated\] \.\.\."  # Claude Code.
)
_HEADING = re.compile(r"(?s)\A(?:Chunk ID: .{0,200}?\nOutput:\n(?:Warning: .*?\n\n)?)?")
_WHOLE_LENGTH = re.compile(r"(?<=\(original token count: )\d+")
_LONGEST_CHARACTER = 4


def with_live_hits(
    recorded: str,
    actual: str,
    command: Command,
    as_live: Callable[[str], str],
    are_hits: Callable[[frozenset[str]], bool],
) -> str | None:
    """Swap the recorded hits for as many live ones, if those that only one side has are true."""
    if not (command.cuts_a_search if command.text else _SAYS_IT_IS_CUT.search(recorded)):
        return None
    old, expected, new = pieces_of(recorded), pieces_of(as_live(recorded)), pieces_of(actual)
    if not len(old) == len(expected) == len(new):
        return None
    places = [n for n in range(0, len(old), 2) if _LOOKS_LIKE_A_HIT.match(expected[n])]
    before, now = [expected[n] for n in places], list(filter(_LOOKS_LIKE_A_HIT.match, new[::2]))
    differing = frozenset(before).symmetric_difference(now) - {_BETWEEN_HITS}
    if len(before) != len(now) or not differing or not are_hits(differing):
        return None
    if not _come_from_the_top(now):
        return None
    for place, line in zip(places, now, strict=True):
        old[place] = line
    return "".join(old)


def _come_from_the_top(lines: list[str]) -> bool:
    """Tell whether each file's hits are in their order, and none is there twice."""
    numbers = defaultdict[str, list[int]](list)
    for hit in filter(None, map(_NUMBERED.match, lines)):
        numbers[hit[1]].append(int(hit[2]))
    return all(each == sorted(set(each)) for each in numbers.values())


def where_live_is_cut(recorded: str, actual: str) -> str | None:
    """Take the live lines around an agent's cut, if it kept as much on both sides of it."""
    old, new = _around_the_cut(recorded), _around_the_cut(actual)
    if old is None or new is None:
        return None
    for before, now in zip(old[1::2], new[1::2], strict=True):
        if min(abs(len(before) - len(now)), abs(_size(before) - _size(now))) > _LONGEST_CHARACTER:
            return None
    if re.sub(r"\d", "", old[2]) != re.sub(r"\d", "", new[2]):
        return None
    old_start, new_start = old[1].split("\n"), new[1].split("\n")
    old_end, new_end = old[3].split("\n"), new[3].split("\n")
    first, last = min(len(old_start), len(new_start)) - 1, min(len(old_end), len(new_end)) - 1
    start = old_start[:first] + new_start[first:]
    end = new_end[: len(new_end) - last] + old_end[len(old_end) - last :]
    length = _WHOLE_LENGTH.search(new[0])
    heading = _WHOLE_LENGTH.sub(length[0], old[0]) if length else old[0]
    return heading + "\n".join(start) + new[2] + "\n".join(end)


def _around_the_cut(text: str) -> tuple[str, str, str, str] | None:
    """Split a text into the agent's heading, the start, the mark of the cut, and the end."""
    heading, cut = _HEADING.match(text), _CUT.search(text)
    if not heading or not cut:
        return None
    return heading[0], text[heading.end() : cut.start()], cut[0], text[cut.end() :]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
