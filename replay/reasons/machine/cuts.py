"""Give a recorded output that was cut short the live one's cut.

Which part is left depends on the machine: on the order of a search, or on the length of the paths.
This only proposes a text. Whether the live one is like it is judged afterwards.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ....traffic.wire.late_regex import late_regex
from .commands import Command
from .line_order import pieces_of

type AreHits = Callable[[frozenset[str]], bool]

_SAYS_IT_IS_CUT = late_regex(r"(?im)^[(\[].*(?:results (?:are )?truncated|pagination|limit: \d)")
_BETWEEN_HITS = "--"
_NUMBERED = late_regex(r"([^\s:]+):(\d{1,9}):")
_LOOKS_LIKE_A_HIT = late_regex(
    r"(?: *\d+ )?[^\s:]*[\w.][/.][^\s:]*(?::|\Z|-\d+-)|[\w-]+(?::\d+:|\Z)"
)
_END_OF_A_PREVIEW = "\n...\n</persisted-output>"
_MARK = late_regex(
    r"…\d+ (?:chars|tokens) truncated…"  # Codex.
    r"|\n\n\.\.\. \[\d+ (?:characters|lines) truncated\] \.\.\.\n\n"  # Claude Code.
    rf"|{re.escape(_END_OF_A_PREVIEW)}"
)
_HEADING = late_regex(
    r"(?s)(?:Chunk ID: .{0,200}?\nOutput:\n(?:Warning: truncated .*?\n\n)?"  # Codex.
    r"|<persisted-output>\n.{0,1000}?\nPreview \(first \w+\):\n|Exit code \d+\n"  # Claude Code.
    r"|Output: )?"  # Gemini CLI.
)
_ANY_AGENTS_MARK = late_regex(
    r"(?i)(?:[\[(<…]|\.\.\.(?!\.))(?=.{0,60}?\b(?:truncated|omitted|elided|clipped|more)\b).{1,120}"
)
_COUNT_OF_CHARACTERS = late_regex(r"\d[\d,]*(?= (?:more )?(?:char|byte|token))")
_LEAST_KEPT = 500
_BROKEN_PIPE = late_regex(
    r"(?:xargs|find|e?grep|sort|cat|sed|ls): .*(?:terminated by signal 13|Broken pipe)\Z"
)
_NUMBERED_LINE = late_regex(r"\d{1,9}[:-]")
_WARNING = "Warning: truncated output"
_WHOLE_LENGTH = late_regex(r"(?<=\(original token count: )\d+")
_LONGEST_CHARACTER = 4
_IN_A_TRACE = late_regex(r"  |Traceback ")
_MOST_MOVED = 12


class _Cut(NamedTuple):
    """An output whose middle or end a known agent has left out."""

    heading: str
    start: str
    mark: str
    end: str

    @property
    def whole_lines(self) -> list[str]:
        return [*self.start.split("\n")[:-1], *filter(None, self.end.split("\n")[1:])]


def with_live_hits(
    recorded: str, actual: str, command: Command, as_live: Callable[[str], str], are_hits: AreHits
) -> str | None:
    """Swap the recorded hits for live ones, if those that only one side has are true."""
    expected = as_live(recorded)
    if (cuts := _cut_alike(recorded, actual)) and command.finds_in_no_order:
        old, new = cuts
        before = as_live("\n".join(old.whole_lines)).split("\n")
        if _are_other_hits(before, new.whole_lines, are_hits):
            return "".join(new._replace(heading=old.heading))
    elif command.cuts_a_search if command.text else _SAYS_IT_IS_CUT.search(recorded):
        if under_headings := _with_live_groups(recorded, actual, as_live, are_hits):
            return under_headings
        pieces, lines = pieces_of(recorded), pieces_of(expected)
        places = [n for n in range(0, len(lines), 2) if _LOOKS_LIKE_A_HIT.match(lines[n])]
        now = list(filter(_LOOKS_LIKE_A_HIT.match, pieces_of(actual)[::2]))
        if len(pieces) == len(lines) and len(places) == len(now):
            if _are_other_hits([lines[n] for n in places], now, are_hits):
                for place, line in zip(places, now, strict=True):
                    pieces[place] = line
                return "".join(pieces)
    return None


def with_live_broken_pipes(recorded: str, actual: str) -> str:
    """A program complains if `head` has gone before it has written all, which is a race."""
    lines = [line for line in recorded.split("\n") if not _BROKEN_PIPE.match(line)]
    for place, line in enumerate(actual.split("\n")):
        if _BROKEN_PIPE.match(line):
            lines.insert(place, line)
    return "\n".join(lines)


def with_live_limit(recorded: str, actual: str) -> Iterator[str]:
    """Let as many characters reach further, or less far, where any agent says that it cut a text.

    All that both runs kept is still compared, up to the last character.
    """
    for old in _ANY_AGENTS_MARK.finditer(recorded, _LEAST_KEPT):
        new = _ANY_AGENTS_MARK.match(actual, old.start())
        if not new or actual.startswith(recorded[: old.start()]):
            continue
        start = _reaching_as_far(recorded[: old.start()], actual[: new.start()])
        count = _COUNT_OF_CHARACTERS.search(new[0])
        mark = _COUNT_OF_CHARACTERS.sub(count[0], old[0], count=1) if count else old[0]
        old_end, new_end = recorded[old.end() :], actual[new.end() :]
        yield start + mark + old_end
        if len(old_end) == len(new_end) >= _LEAST_KEPT:
            yield start + mark + _reaching_as_far(old_end[::-1], new_end[::-1])[::-1]


def with_live_cut(recorded: str, actual: str) -> str | None:
    """Take the live lines around an agent's cut, as far as only one side has them whole."""
    if not (cuts := _cut_alike(recorded, actual)):
        return None
    old, new = cuts
    old_start, new_start = old.start.split("\n"), new.start.split("\n")
    old_end, new_end = old.end.split("\n"), new.end.split("\n")
    first, last = min(len(old_start), len(new_start)) - 1, min(len(old_end), len(new_end)) - 1
    start = old_start[:first] + new_start[first:]
    end = new_end[: len(new_end) - last] + old_end[len(old_end) - last :]
    return old.heading + "\n".join(start) + new.mark + "\n".join(end)


def cut_only_as_live(recorded: str, actual: str) -> str | None:
    """Do the same where only one is cut, if the other is short enough to pass the same limit."""
    cuts = [cut for text in (recorded, actual) if (cut := _cut_in(text))]
    if len(cuts) != 1 or (cut := cuts[0]).mark == _END_OF_A_PREVIEW:
        return None
    (heading, old), (live_heading, new) = map(_after_the_heading, (recorded, actual))
    whole = "\n".join(new if _cut_in(recorded) else old)
    first, last = cut.start.count("\n"), cut.end.count("\n")
    if len(whole) > len(cut.start + cut.end) or whole.count("\n") < first + last:
        return None
    heading = heading.partition(_WARNING)[0] + "".join(live_heading.partition(_WARNING)[1:])
    return heading + "\n".join(old[:first] + new[first : len(new) - last] + old[len(old) - last :])


def with_live_tail(recorded: str, actual: str) -> Iterator[str]:
    """Move the start of `tail`'s lines through a stack trace, which may have more or fewer now."""
    if recorded.count("\n") != actual.count("\n"):
        return
    heading, old = _after_the_heading(recorded)
    _, new = _after_the_heading(actual)
    for count in range(1, min(len(old), len(new), _MOST_MOVED)):
        if all(map(_IN_A_TRACE.match, new[:count])):
            yield heading + "\n".join(new[:count] + old)
        if all(map(_IN_A_TRACE.match, old[:count])):
            yield heading + "\n".join(old[count:])


def _reaching_as_far(old: str, new: str) -> str:
    """End the old text in the line and the column where the new one, which is as long, ends."""
    if old[-1:] == new[-1:] == "\n":  # The agent's own, before its mark.
        return _reaching_as_far(old[:-1], new[:-1]) + "\n"
    old_lines, new_lines = old.split("\n"), new.split("\n")
    last = min(len(old_lines), len(new_lines)) - 1
    before, now = old_lines[last], new_lines[last]
    if len(new_lines) <= len(old_lines):
        before = before[: len(now)]
    if len(old_lines) <= len(new_lines):
        before += now[len(before) :]
    return "\n".join([*old_lines[:last], before, *new_lines[last + 1 :]])


def _with_live_groups(
    recorded: str, actual: str, as_live: Callable[[str], str], are_hits: AreHits
) -> str | None:
    """Swap the hits where each file's name stands once, above its numbered lines."""
    if recorded.count("\n") != actual.count("\n"):
        return None
    (heading, old), (_, new) = map(_after_the_heading, (recorded, actual))
    before, now = _under_headings([as_live(line) for line in old]), _under_headings(new)
    length = max(len(before), len(now))
    if not before or not now or any(old[len(before) : length] + new[len(now) : length]):
        return None
    if _are_other_hits([*filter(None, before)], [*filter(None, now)], are_hits):
        return heading + "\n".join(new[:length] + old[length:])
    return None


def _under_headings(lines: list[str]) -> list[str]:
    """Put its file's name before each of the first lines, as far as they are hits."""
    hits: list[str] = []
    path = ""
    for line in lines:
        if path and (number := _NUMBERED_LINE.match(line)):
            hits.append(path + number[0][-1] + line)
        elif not path and _LOOKS_LIKE_A_HIT.fullmatch(line):
            hits.append(path := line)
        elif path and line in ("", _BETWEEN_HITS):
            hits.append(line)
            path = line and path
        else:
            break
    return hits if any(map(_NUMBERED_LINE.match, lines[: len(hits)])) else []


def _after_the_heading(text: str) -> tuple[str, list[str]]:
    heading = _HEADING.match(text)
    assert heading
    return heading[0], text[heading.end() :].split("\n")


def _are_other_hits(before: list[str], now: list[str], are_hits: AreHits) -> bool:
    numbers = defaultdict[str, list[int]](list)
    for hit in filter(None, map(_NUMBERED.match, now)):
        numbers[hit[1]].append(int(hit[2]))
    if any(each != sorted(set(each)) for each in numbers.values()):
        return False  # Each file is searched once, and from its top.
    differing = frozenset(before).symmetric_difference(now) - {_BETWEEN_HITS}
    return bool(differing) and are_hits(differing)


def _cut_alike(recorded: str, actual: str) -> tuple[_Cut, _Cut] | None:
    """Split both at their cuts, if one agent made them and has kept as much of each."""
    old, new = _cut_in(recorded), _cut_in(actual)
    if not old or not new or re.sub(r"\d", "", old.mark) != re.sub(r"\d", "", new.mark):
        return None
    # A preview ends with its last whole line, and its heading says how long it may be.
    if old.mark != _END_OF_A_PREVIEW:
        if not _are_as_long(old.start, new.start) or not _are_as_long(old.end, new.end):
            return None
    elif old.end != new.end:
        return None
    if length := _WHOLE_LENGTH.search(new.heading):
        old = old._replace(heading=_WHOLE_LENGTH.sub(length[0], old.heading))
    return old, new


def _cut_in(text: str) -> _Cut | None:
    heading, _ = _after_the_heading(text)
    if not (mark := _MARK.search(text, len(heading))):
        return None
    return _Cut(heading, text[len(heading) : mark.start()], mark[0], text[mark.end() :])


def _are_as_long(old: str, new: str) -> bool:
    """One agent counts characters, and another bytes."""
    in_bytes = len(old.encode(errors="replace")) - len(new.encode(errors="replace"))
    return min(abs(len(old) - len(new)), abs(in_bytes)) <= _LONGEST_CHARACTER
