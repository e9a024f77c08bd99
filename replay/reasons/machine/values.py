"""The values in a command's output that are the machine's: versions, sizes, times, IDs, paths."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ....traffic.cassette.model import Machine
from ....traffic.wire.late_regex import late_regex
from ..evidence import Evidence
from ..explanation import Explanation, Mismatch
from . import stack_traces
from .commands import Command

_REACH = 300
_SHORTEST_QUOTE = 8

# A value may also follow a colour code, or an escaped line break.
_START = r"(?:(?<![\w.])|(?<=\dm)|(?<=\\n))"
_NUMBER = r"\d{1,15}(?:[.,]\d{1,12})?"
_TIME_UNIT = r"(?:[mµun]?s|[mun]?secs?|seconds?|milliseconds?|m|mins?|minutes?|h|hours?)"
_AMOUNT_OF_TIME = rf"{_NUMBER} ?{_TIME_UNIT}(?![A-Za-z])"
_LONG_TIME = r"(?:\d{1,4}|an?) (?:second|minute|hour|day|week|month|year)s?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_DAY = rf"(?:\d{{4}}-\d\d-\d\d|{_MONTH} {{1,2}}\d\d?|\d\d? {_MONTH})"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? {1,2}"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: [AP]M)?"
_ZONE = r"(?:Z| ?[+-]\d\d(?::?\d\d)?| (?:UTC|[A-Z]{1,3}T))"
_YEAR = r"(?:,? {1,2}(?:19|20)\d\d)"
_DATE = rf"(?:{_WEEKDAY})?{_DAY}{_YEAR}?(?:(?:T|,? {{1,2}}){_CLOCK}{_ZONE}?{_YEAR}?{_ZONE}?)?"
_PERMISSIONS = r"[-rwxsStT]"
_PATH = late_regex(
    r"(?<![\w./~:-])(?P<path>(?:node:[\w/]+|(?:(?:\.\./)+|/)(?:[\w.@+~-]+/)+[\w.@+~-]*\w))"
    r'(?:", line \d+|(?::\d+){1,2})?'
)


@dataclass(frozen=True)
class Kind:
    """One row of the table. What the pattern's groups match has to be the same on both sides."""

    name: str
    pattern: str
    only_with: Callable[[Command], bool] = lambda _: True
    is_evident: bool = False
    """Whether it is the machine's even where the files differ, since no file could hold it."""

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.MULTILINE)


KINDS = (
    Kind("version", rf"{_START}v?\d+\.\d+\.\d+(?:[-+.]?(?:a|b|rc|dev|post)\.?\d+)?(?!\.?\d)"),
    Kind(
        "version",
        r"(?i)(?<![a-z])(c?python[ -]?|py|cp|go|ruby |node(?:\.js)? v)\d\.?\d+(?:\.\d+){0,2}",
        is_evident=True,
    ),
    Kind("version", r"(version_info\(major=3, )minor=\d+, micro=\d+", is_evident=True),
    Kind("version", r"(?<=\(3, )\d\d(?:, \d\d?)?(?=[,)])", lambda it: "version_info" in it.text),
    Kind("version", r"(git version )\d[\d.]*(?: \(Apple Git-[\d.]+\))?", is_evident=True),
    Kind("time", rf"{_START}{_AMOUNT_OF_TIME}(?: ?{_AMOUNT_OF_TIME}){{0,2}}"),
    Kind("time", rf"(?i)\b((?:duration|elapsed)\w{{0,8}}\W{{1,4}}){_NUMBER}"),
    Kind("time", rf"{_START}\d+\.\d{{3,}}(?:e-\d\d)?", lambda command: command.reads_a_stopwatch),
    Kind("time", rf"{_START}{_LONG_TIME}(?:, {_LONG_TIME})? ago", is_evident=True),
    Kind("time", rf"{_START}{_DATE}(?!\w)"),
    Kind("time", r"(?<=datetime\.datetime\()20\d\d(?:, \d{1,6}){4,6}"),
    Kind("time", rf"(?<![\w.:]){_CLOCK}(?![\w:])"),
    Kind("time", rf"{_START}(?:1[6-9]|2\d)\d{{8}}(?:\d{{3}}|\.\d{{1,9}})?(?!\w)"),
    Kind("size", rf"{_START}{_NUMBER} ?(?:[KMGT]i?B|[KMGT]i?|kB|B|bytes)(?!\w)"),
    Kind("size", r"(?<= size=)\d+(?= sha256=)"),  # An archive holds times and paths.
    Kind("size", rf"{_START}\d{{1,4}} (thread|worker|core|CPU)s?\b"),
    Kind("size", rf"(?<![^\n> ]) *{_NUMBER}[BKMGT]?(?=\t)", lambda command: command.runs("du")),
    Kind("size", rf"total {_NUMBER}[BKMGT]?(?=\r?\n[-dl]{_PERMISSIONS}{{9}})"),
    # A line of `ls -l` up to the name. Others' permissions come from the umask.
    Kind(
        "size",
        rf"(?<![^\n> ])(l|[-d]{_PERMISSIONS}{{3}}){_PERMISSIONS}{{6,9}}[@.+]? +\d+(?: +\S+){{1,3}}?"
        rf" +{_NUMBER}[BKMGT]? +{_DATE}(?= )",
    ),
    # An inode and a count of blocks, as `ls -lis` and `find -ls` put them first.
    Kind("ID", rf"(?<![^\n>]) *\d+(?: +\d+)? (?=[-dl]{_PERMISSIONS}{{9}})"),
    # A hash that a cache has split into folders.
    Kind("ID", r"(?<=/)(?:[0-9a-f]{2}/){1,3}[0-9a-f]{30,64}(?!\w)"),
    # A loopback port that the system assigned, as `curl -v` shows it.
    Kind("ID", r"((?:127\.0\.0\.1|::1)\)? port )(?:3[3-9]|[4-6]\d)\d{3}(?!\d)"),
    Kind("ID", rf"{_START}0x[0-9a-f]{{9,16}}(?!\w)", is_evident=True),
    # What is left of an object's address where its description is shortened.
    Kind("ID", r"(?:(?<= id=')|(?<= at 0x))[0-9a-f]+(?=\.\.\.)", is_evident=True),
    Kind("ID", r"(?<=\.\.\.)(0?x|)[0-9a-f]{5,15}(?='?>)"),
    Kind("ID", rf"{_START}[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}(?!\w)"),
    Kind(
        "system",
        r"(?:\b(?:Linux|Darwin) (?:\S+ )?|^)\d+\.\d+\.\d.*",
        lambda command: command.runs("uname"),
    ),
    Kind("system", r"(?i)(?<![a-z])(?:darwin|linux|macos)(?![a-z])", is_evident=True),
    Kind("system", r"(?<![a-z])(?:x86_64|amd64|x64|arm64|aarch64)(?![a-z])", is_evident=True),
)
_HASH = late_regex(r"(?:(?<![\w])|(?<=\dm))[0-9a-f]{7,64}(?!\w|\.\d)")
_NAMED_PROCESS = late_regex(r"(?i)\b((?:p[pg]?id|process)\W{1,3})(\d{2,7})\b")
_ANY_PROCESS = late_regex(r"()(?<![\w.])(\d{2,7})(?![\w.])")
_ENDING = late_regex(r"(?i)(?:code|status)\W{1,3}\Z")
_NAME = late_regex(r"(?<![\w.-])\w(?:[\w.-]*\w)?")
_RULE = late_regex(r"([=_-])\1{2,}")
_SPACES = late_regex(r" *")
_ASKS_FOR_A_VERSION = late_regex(r"\s(?:--version|-[vV]|version)(?!\S)")


class MachineValues:
    def __init__(self, recorded: Machine, evidence: Evidence) -> None:
        self._machines = (recorded, evidence.machine)
        self._evidence = evidence

    def explain(self, mismatch: Mismatch, command: Command) -> Iterator[Explanation]:
        found = [
            *_of_a_kind(mismatch, command, evident=True),
            *_processes(mismatch, command),
            *self._paths(mismatch),
            *_padding(mismatch),
        ]
        doubtful = _of_a_kind(mismatch, command, evident=False)
        for each in (*doubtful, *_hashes(mismatch), *self._names(mismatch)):
            if not self._may_be_given(each, mismatch, command):
                found.append(each)
        yield from stack_traces.explain(mismatch)
        # A version that a file pins is still the machine's, when a program is asked for its own.
        if found and (_ASKS_FOR_A_VERSION.search(command.text) or not self._is_quoted(mismatch)):
            yield from found

    def _may_be_given(self, value: Explanation, mismatch: Mismatch, command: Command) -> bool:
        """Tell whether a file or a variable that differs may be where the value comes from."""
        evidence = self._evidence
        if command.only_describes_the_machine:
            start, end = _line_around(mismatch.recorded, mismatch.position)
            named = {os.path.basename(word) for word in mismatch.recorded[start:end].split()}
            changed = {os.path.basename(name.rstrip("/")) for name in evidence.changed_inputs}
            return not named.isdisjoint(changed)
        if command.only_reads_history and evidence.changed_files == evidence.changed_inputs:
            return False
        if evidence.changed_files:
            return True
        return evidence.is_given(value.recorded, value.actual, command.text)

    def _is_quoted(self, mismatch: Mismatch) -> bool:
        """Tell whether the mismatch is in a line of the project, whatever was put before that."""
        live_position = mismatch.position + mismatch.shift
        for text, at in ((mismatch.recorded, mismatch.position), (mismatch.actual, live_position)):
            start, end = _line_around(text, at)
            line = re.sub(r"</\w+>\Z", "", text[start:end])
            for gap in re.finditer(r"\A|[\s:>→|+-]", line[: min(at - start, _REACH)]):
                rest = line[gap.end() :].strip()
                is_telling = len(rest) >= _SHORTEST_QUOTE or rest == line.strip()
                if is_telling and self._evidence.has_line(rest):
                    return True
        return False

    def _names(self, mismatch: Mismatch) -> Iterator[Explanation]:
        """Explain a word that is the user's, the host's or the folder's name on each machine."""
        for old, new in mismatch.twins(_NAME, _REACH):
            for before, now in zip(*map(_names_on, self._machines), strict=True):
                if old[0] in before and new[0] in now:
                    yield Explanation("machine", "name", old[0], new[0], old.start())

    def _paths(self, mismatch: Mismatch) -> Iterator[Explanation]:
        """Explain the path of a file, such as an interpreter, that each machine has elsewhere."""
        for old, new in mismatch.twins(_PATH, _REACH):
            paths = (old["path"], new["path"])
            names = {re.sub(r"[\d.]+\Z", "", path.rpartition("/")[2]) for path in paths}
            if len(names) == 1 and all(map(_is_the_machines, paths, self._machines)):
                moved = paths if paths[0] != paths[1] and paths[0].startswith("/") else None
                yield Explanation("machine", "path", old[0], new[0], old.start(), moved)


def _names_on(machine: Machine) -> list[tuple[str, ...]]:
    folders = tuple(map(os.path.basename, machine.folder))
    return [machine.user, machine.group, machine.host, folders]


def _is_the_machines(path: str, machine: Machine) -> bool:
    """Tell it from a path in the project, and from a temporary one, which other reasons judge."""
    if re.search(r"/(?:site-packages|lib/python[\d.]+)/", path):
        return True
    if any(path.startswith(f"{folder}/") for folder in (*machine.install, *machine.environment)):
        return True
    if path.startswith("../"):
        return False
    folders = (*machine.folder, *machine.repository, *machine.copies, *machine.temp, "/tmp")
    return not any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def _of_a_kind(mismatch: Mismatch, command: Command, *, evident: bool) -> Iterator[Explanation]:
    for kind in KINDS:
        # In git's history, a version or a size is part of what someone wrote.
        is_written = command.only_reads_history and kind.name in ("version", "size")
        if kind.is_evident == evident and kind.only_with(command) and not is_written:
            for old, new in mismatch.twins(kind.compiled, _REACH):
                if old.groups() == new.groups():
                    yield Explanation("machine", kind.name, old[0], new[0], old.start())


def _hashes(mismatch: Mismatch) -> Iterator[Explanation]:
    """Explain a hash, which a later reply may name."""
    for old, new in mismatch.twins(_HASH, _REACH):
        both = old[0] + new[0]
        is_a_hash = not both.isdigit() and not both.isalpha()
        has_only_moved = old[0] in mismatch.actual and old[0] not in new[0]
        if is_a_hash and not has_only_moved and abs(len(old[0]) - len(new[0])) <= 2:
            yield Explanation("machine", "ID", old[0], new[0], old.start(), handle=(old[0], new[0]))


def _processes(mismatch: Mismatch, command: Command) -> Iterator[Explanation]:
    """Explain a process ID, which a later reply may name."""
    pairs = [*mismatch.twins(_NAMED_PROCESS, _REACH)]
    pairs += mismatch.twins(_ANY_PROCESS, _REACH) if command.prints_a_process else ()
    for old, new in pairs:
        start, end = _line_around(mismatch.recorded, old.start())
        is_last = old[1] or not mismatch.recorded[old.end() : end].strip()
        if (
            old[1] == new[1]
            and is_last
            and not _ENDING.search(mismatch.recorded[start : old.start()])
        ):
            yield Explanation("machine", "ID", old[0], new[0], old.start(), handle=(old[2], new[2]))


def _padding(mismatch: Mismatch) -> Iterator[Explanation]:
    """Explain the spaces that line up a number, and a rule that fills its line to one width."""
    recorded, actual, shift = mismatch.recorded, mismatch.actual, mismatch.shift
    start = len(recorded[: mismatch.position].rstrip(" "))
    start = max(start, mismatch.equal_since)
    old, new = _SPACES.match(recorded, start), _SPACES.match(actual, start + shift)
    assert old and new
    starts_a_line = bool(re.search(r"(?:\A|[\n>]|Output:)\Z", recorded[max(start - 8, 0) : start]))
    is_by_a_number = recorded[old.end() : old.end() + 1].isdigit()
    follows_a_value = start == mismatch.equal_since and not starts_a_line
    if (is_by_a_number or follows_a_value) and (starts_a_line or (old[0] and new[0])):
        yield Explanation("machine", "padding", old[0], new[0], start)
    for old, new in mismatch.twins(_RULE, _REACH):
        lines = _line_around(recorded, old.start()), _line_around(actual, new.start())
        if old[1] == new[1] and len({end - start for start, end in lines}) == 1:
            yield Explanation("machine", "padding", old[0], new[0], old.start())


def _line_around(text: str, position: int) -> tuple[int, int]:
    end = text.find("\n", position)
    return text.rfind("\n", 0, position) + 1, len(text) if end < 0 else end
