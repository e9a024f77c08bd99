"""The reason `place`: wiretape knows the value on both machines.

A folder may stand anywhere, in any of the forms that programs derive from it. Where two places
start at the same spot, the longest wins: a path under the working folder has to move with that
folder, even though it is under the home folder too.

A bare name, such as the user's, counts only where it is used as a name: in a path, in
`user@host`, or alone on a line of a tool's result. The word `root` in a sentence is a word.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal
from urllib.parse import quote

from ...traffic.cassette.model import Machine
from ...traffic.wire import utf8
from ...traffic.wire.edits import Edit
from ...traffic.wire.late_regex import late_regex
from .explanation import Explanation, Mismatch

FOLDERS = ("folder", "repository", "started_in", "copies", "home", "temp", "install", "environment")
NAMES = ("user", "group", "host")

# Text may still be escaped for JSON, follow a colour code, or follow a flag such as `-I`.
_AFTER_ESCAPE = re.compile(
    r"(?:\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[\d;]*m|(?<![\w/.-])-[A-Za-z]{1,8})\Z"
)
_ENDS_A_NAME = r"(?![\w-]|\.\w)"
_REST_OF_PATH = re.compile(r"(?:/[\w.@+~-]*[\w@+~-])*")
_PATH_SO_FAR = re.compile(r"(?:/[\w.@+~-]+)*/\Z")
_BEFORE_A_NAME = re.compile(
    r"(?:/|@|pytest-of-|\b[ug]id=\d+\(|\bgroups=\d+\(|\b(?:USER|LOGNAME|HOSTNAME)=)\Z"
)
_BEFORE_A_LINE = re.compile(r"(?:\A|\n|<output>|Output: )\Z")
_LONGEST_CONTEXT = 300
_GEMINIS_FOLDER = late_regex(r"(?:(?<=/\.gemini/tmp/)|(?<=/\.gemini/history/))[a-z0-9-]+")
_LINKED = ("/private/var/", "/private/tmp/")
_OF_A_MAC = ("/Users/", "/private/", "/var/folders/")


@dataclass(frozen=True, slots=True)
class _Form:
    """One way to write a place, and how the live machine writes the same."""

    place: str
    live: str
    style: Literal["path", "derived", "name"]
    """A derived form is a path that is dashed, URL-encoded or hashed. A name is one word."""


class Places:
    def __init__(self, recorded: Machine, live: Machine) -> None:
        self._forms: dict[str, list[_Form]] = {}
        """What each recorded spelling may be on the live machine."""
        for place in FOLDERS:
            for old in _paths_of(recorded, place):
                moved_along = self._moved_along(old) if place == "environment" else []
                for new in [*_paths_of(live, place), *moved_along] or [old]:
                    self._add_folder(place, old, new)
        # Some programs use /tmp whatever TMPDIR says.
        if _is_a_mac(recorded):
            for new in (*_paths_of(live, "temp"), "/tmp"):
                self._add_folder("temp", "/private/tmp", new)
        for place in NAMES:
            for old in filter(None, getattr(recorded, place)):
                for new in getattr(live, place) or [old]:
                    self._add(old, _Form(place, new, "name"))
        self._moved = [old for old, forms in self._forms.items() if _has_moved(old, forms)]
        self._seen_moved: dict[str, str] = {}
        self._kept_paths: set[str] = set()
        self._kept_places: set[str] = set()
        self._machines = (recorded, live)

    @property
    def any_moved(self) -> bool:
        return bool(self._moved or self._seen_moved)

    def used_in(self, text: str) -> set[str]:
        """Name the places that a recorded text mentions."""
        used: set[str] = set()
        if any(old in text for old in self._forms):
            for match in self._pattern.finditer(text):
                forms = self._forms[match[0]]
                used.update(form.place for form in forms if _is_used(form, match, in_result=True))
        return used

    def explain(self, mismatch: Mismatch, *, in_result: bool) -> Iterator[Explanation]:
        yield from self._geminis_folder(mismatch)
        if not self._moved:
            return
        for match in mismatch.nearby(self._pattern, self._reach):
            live_start = match.start() + mismatch.shift
            for form in self._forms[match[0]]:
                fits = form.live != match[0] and mismatch.actual.startswith(form.live, live_start)
                if fits and _is_used(form, match, in_result=in_result):
                    binds = _whole_paths(mismatch, match, form)
                    yield Explanation(
                        "place", form.place, match[0], form.live, match.start(), binds
                    )

    def saw_moved(self, recorded: str, live: str) -> None:
        """Note that a request had `live` in place of `recorded`. Replies may then use it too."""
        if recorded not in self._seen_moved:
            self._seen_moved[recorded] = live
            vars(self).pop("_for_replies", None)  # Clears the cached property.

    def any_recorded_path_in(self, live_text: str) -> bool:
        return any(old in live_text for old in self._moved_paths)

    def notice_kept(self, live_text: str) -> None:
        """Note the recorded paths that the agent still sends as they were.

        Such a path is a constant, for instance in the task, and a reply has to keep it too.
        """
        for match in self._recorded_or_live.finditer(live_text):
            if match[0] in self._moved_paths and _starts_a_path(match):
                self._kept_places.add(match[0])
                self._kept_paths.add(_whole_path(match))

    def live_edits(self, text: str) -> Iterator[Edit]:
        """Find the recorded places in a reply, each with its live value."""
        pattern, live_values = self._for_replies
        if not any(old in text for old in live_values):
            return
        for match in pattern.finditer(text):
            if match[0] not in live_values or not _starts_a_path(match):
                continue
            recorded, live = live_values[match[0]]
            only_ever_kept = recorded in self._kept_places and recorded not in self._seen_moved
            if recorded != live and not only_ever_kept:
                if _whole_path(match) not in self._kept_paths:
                    yield Edit(match.start(), match.end(), live)

    def _geminis_folder(self, mismatch: Mismatch) -> Iterator[Explanation]:
        """Gemini CLI names a folder after the project, with a number if that name is taken."""
        start = max(mismatch.position - _LONGEST_CONTEXT, 0)
        if mismatch.recorded.find("/.gemini/", start, mismatch.position) < 0:
            return
        for old, new in mismatch.twins(_GEMINIS_FOLDER, _LONGEST_CONTEXT):
            if all(map(_is_named_after_the_project, (old[0], new[0]), self._machines)):
                binds = _path_up_to(old), _path_up_to(new)
                yield Explanation("place", "folder", old[0], new[0], old.start(), binds)

    def _moved_along(self, path: str) -> list[str]:
        """List where a folder is now, if it has moved with the nearest place that holds it."""
        around = [old for old in self._forms if path.startswith(f"{old}/") or path == old]
        nearest = max(around, key=len, default="")
        return [form.live + path.removeprefix(nearest) for form in self._forms.get(nearest, ())]

    def _add_folder(self, place: str, old: str, new: str) -> None:
        self._add(old, _Form(place, new, "path"))
        for old_form, new_form in zip(_derived(old), _derived(new), strict=True):
            if old_form != old:
                self._add(old_form, _Form(place, new_form, "derived"))
        if place in ("folder", "repository"):
            self._add(_last_part(old), _Form(place, _last_part(new), "name"))

    def _add(self, old: str, form: _Form) -> None:
        self._forms.setdefault(old, []).append(form)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        choices: list[str] = []
        for old in sorted(self._forms, key=len, reverse=True):
            if self._forms[old][0].style == "derived":
                choices.append(re.escape(old) + "(?![A-Za-z0-9])")
            else:
                choices.append(re.escape(old) + _ENDS_A_NAME)
        return re.compile("|".join(choices))

    @cached_property
    def _reach(self) -> int:
        live = [form.live for forms in self._forms.values() for form in forms]
        return max(map(len, self._forms)) + max(map(len, live)) + 2

    @cached_property
    def _paths(self) -> dict[str, _Form]:
        return {old: forms[0] for old, forms in self._forms.items() if forms[0].style == "path"}

    @cached_property
    def _moved_paths(self) -> set[str]:
        return self._paths.keys() & self._moved

    @cached_property
    def _recorded_or_live(self) -> re.Pattern[str]:
        return _any_of([*self._paths, *(form.live for form in self._paths.values())])

    @cached_property
    def _for_replies(self) -> tuple[re.Pattern[str], dict[str, tuple[str, str]]]:
        """Map each spelling that a reply may use to the recorded value and the live one.

        A model knows `/tmp` by itself, so that moves only once a request has shown it moving.
        """
        live_values = {old: form.live for old, form in self._paths.items() if form.place != "temp"}
        spellings: dict[str, tuple[str, str]] = {}
        for recorded, live in (live_values | self._seen_moved).items():
            for spelling in _as_json_may_spell_it(recorded):
                spellings[spelling] = (recorded, live)
        return _any_of(list(spellings)), spellings


class PlacesBack:
    """Writes the recording's folders into new text of this run, so that it can join a cassette."""

    def __init__(self, recorded: Machine | None, live: Machine) -> None:
        self.machine = recorded
        """The recording's, with the folders added that only the new text mentions."""
        self._place_of = {
            path: place for place in reversed(FOLDERS) for path in _usable(getattr(live, place))
        }

    def as_recorded(self, text: str) -> str:
        if self.machine is None or not self._place_of:
            return text
        return _any_of(list(self._place_of)).sub(self._recorded_path, text)

    def _recorded_path(self, match: re.Match[str]) -> str:
        assert self.machine
        place = self._place_of[match[0]]
        if not _starts_a_path(match):
            return match[0]
        if not getattr(self.machine, place):
            # Only this form of it has been through redaction.
            self.machine = replace(self.machine, **{place: (match[0],)})
        recorded = getattr(self.machine, place)
        return match[0] if match[0] in recorded else recorded[0]


def without_unused(machine: Machine, texts: list[str]) -> Machine:
    """Drop the places that the traffic does not mention, so a cassette tells nothing new."""
    places = Places(machine, machine)
    used: set[str] = set()
    for text in texts:
        used |= places.used_in(text)
    if "environment" in used:  # It may move along with the place that holds it.
        around = replace(machine, environment=())
        used |= Places(around, around).used_in("\n".join(machine.environment))
    return replace(machine, **{place: () for place in (*FOLDERS, *NAMES) if place not in used})


def _paths_of(machine: Machine, place: str) -> list[str]:
    """List a place's paths. On macOS, `/var` and `/tmp` are links into `/private`."""
    paths = _usable(getattr(machine, place))
    paths += [path.removeprefix("/private") for path in paths if path.startswith(_LINKED)]
    paths += [f"/private{path}" for path in paths if path.startswith("/var/folders/")]
    return list(dict.fromkeys(paths))


def _is_a_mac(machine: Machine) -> bool:
    paths = (*machine.folder, *machine.home, *machine.temp)
    return "darwin" in machine.system or any(path.startswith(_OF_A_MAC) for path in paths)


def _is_named_after_the_project(name: str, machine: Machine) -> bool:
    names = (_last_part(path).lower() for path in (*machine.folder, *machine.repository))
    slugs = {re.sub(r"[^a-z0-9]+", "-", each).strip("-") or "project" for each in names}
    return name in slugs or re.sub(r"-\d+\Z", "", name) in slugs


def _path_up_to(match: re.Match[str]) -> str:
    before = _PATH_SO_FAR.search(_before(match, _LONGEST_CONTEXT))
    return (before[0] if before else "") + match[0]


def _usable(paths: tuple[str, ...]) -> list[str]:
    """Leave out the root folder, which starts every path."""
    return [path for path in paths if _last_part(path)]


def _last_part(path: str) -> str:
    return path.rpartition("/")[2]


def _derived(path: str) -> list[str]:
    raw = utf8.encode(path)
    dashed = re.sub(r"[^A-Za-z0-9]", "-", path)
    return [dashed, quote(raw, safe=""), quote(raw), hashlib.sha256(raw).hexdigest()]


def _as_json_may_spell_it(path: str) -> Iterator[str]:
    """Yield its spellings in JSON within JSON, where either may escape an accent or a slash."""
    escaped = json.dumps(path)[1:-1]
    for spelling in (path, escaped, json.dumps(escaped)[1:-1]):
        for backslashes in range(4):
            # What stands before the first slash stays, and then escapes the live path's.
            yield spelling[0] + spelling[1:].replace("/", "\\" * backslashes + "/")


def _has_moved(old: str, forms: list[_Form]) -> bool:
    return any(form.live != old for form in forms)


def _any_of(values: list[str]) -> re.Pattern[str]:
    longest_first = sorted(set(values), key=len, reverse=True)
    return re.compile(f"(?:{'|'.join(map(re.escape, longest_first))}){_ENDS_A_NAME}")


def _before(match: re.Match[str], length: int = 16) -> str:
    return match.string[max(match.start() - length, 0) : match.start()]


def _starts_a_path(match: re.Match[str]) -> bool:
    before = _before(match).rstrip("\\")
    return not re.search(r"[\w.~}-]\Z", before) or bool(_AFTER_ESCAPE.search(before))


def _whole_path(match: re.Match[str]) -> str:
    rest = _REST_OF_PATH.match(match.string, match.end())
    return match[0] + (rest[0] if rest else "")


def _is_used(form: _Form, match: re.Match[str], *, in_result: bool) -> bool:
    """Tell whether the match is the place itself, and not a part of something else."""
    before = _before(match)
    if form.style == "path":
        return _starts_a_path(match)
    if form.style == "derived":
        return not before[-1:].isalnum() or bool(_AFTER_ESCAPE.search(before))
    after = match.string[match.end() : match.end() + 1]
    if _BEFORE_A_NAME.search(before):
        return True
    if after in ("/", "@"):
        return _starts_a_path(match)
    return in_result and after in ("", "\n", "\r") and bool(_BEFORE_A_LINE.search(before))


def _whole_paths(mismatch: Mismatch, match: re.Match[str], form: _Form) -> tuple[str, str] | None:
    """Return the pair of paths to replace in replies. For a bare name, the path that it ends."""
    if form.style != "name":
        return match[0], form.live
    live_start = match.start() + mismatch.shift
    live_before = mismatch.actual[max(live_start - _LONGEST_CONTEXT, 0) : live_start]
    old = _PATH_SO_FAR.search(_before(match, _LONGEST_CONTEXT))
    new = _PATH_SO_FAR.search(live_before)
    if old and new and old[0] != "/":
        return old[0] + match[0], new[0] + form.live
    return None
