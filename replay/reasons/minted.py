"""The reason `minted`: the run made the value up, and makes up another one each time.

All of this has to hold:

- Both values look random, in the same format.
- The recorded one first appeared in a request, and not as a tool's argument (`origins.py`).
- Neither was in the project's files, on the command line or in a variable when its run began.
  A constant looks just as random. Nor was the live one in another file that the run may have read.
- The live one occurs nowhere in the cassette, so two swapped IDs are a change.
- The pair is one to one, for the whole run.

An old or imported cassette does not say what was in the project when it was recorded. There only
the live value is looked up, and the wider tests for ports and temporary folders still apply.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import urlsplit

from ...traffic.cassette.model import Header
from ...traffic.wire.edits import Edit, occurrences
from ...traffic.wire.jsontree import Json, JsonPath
from . import id_formats, logins
from .evidence import Evidence
from .explanation import Explanation, Mismatch
from .origins import Origins, field_name, is_made_for

_FIRST_ASSIGNED_PORT = 32768
"""Linux assigns ports from here up, and macOS from 49152."""
_LONGEST_ID = 100
_LONGEST_PATH = 400
_BASE64_AROUND = re.compile(r"[A-Za-z0-9+/]{80}")


def temp_folders(header: Header, evidence: Evidence) -> tuple[str, ...]:
    recorded = header.machine.temp if header.machine else ()
    return tuple(folder for folder in (*recorded, *evidence.machine.temp) if folder.strip("/"))


class Minted:
    """The made-up values of one replay. `pending` holds the pairs of the request being judged."""

    def __init__(
        self,
        header: Header,
        evidence: Evidence,
        origins: Origins,
        was_sent_unchanged: Callable[[str], bool],
    ) -> None:
        self.live: dict[str, str] = {}
        """The live value of each recorded one."""
        self._taken: set[str] = set()
        self._recorded = header.machine
        self._recorded_command = " ".join(header.command)
        self._routes = header.routes
        self._evidence = evidence
        self._origins = origins
        self._was_sent_unchanged = was_sent_unchanged
        self._temp_folders = temp_folders(header, evidence)

    def bind(self, recorded: str, live: str) -> None:
        self.live[recorded] = live
        self._taken.add(live)

    def bound_in(self, node: Json, pending: Mapping[str, str]) -> dict[str, str]:
        """Find the values in a part of a recorded request that have a live value by now."""
        bound: dict[str, str] = {}
        if self.live or pending:
            values = self._origins.values(node)
            for pairs in (self.live, pending):
                bound |= {value: pairs[value] for value in pairs.keys() & values}
        return bound

    def live_edits(self, text: str) -> Iterator[Edit]:
        """Find the recorded values in a reply, each with its live value."""
        found = self._origins.values_in(text) & self.live.keys()
        of_logins = self._origins.logins.values & self.live.keys()
        yield from edits_for(text, {value: self.live[value] for value in found - of_logins})
        for value in of_logins:
            yield from logins.live_edits(text, value, self.live[value])

    def explain(
        self, mismatch: Mismatch, pending: Mapping[str, str], *, may_bind: bool, in_result: bool
    ) -> Iterator[Explanation]:
        """Explain the mismatch if it is in a value that each run made up."""
        for kind, start, old, new in self._look_alikes(mismatch, pending, in_result):
            if not self._may_pair(kind, old, new, pending, may_bind=may_bind):
                continue
            # The report shows such an ID with its prefix, as `note_3fa9c1d2`.
            prefix = ""
            if kind in ("hex_id", "random_id"):
                prefix = id_formats.prefix_before(mismatch.recorded, start)
            if start - len(prefix) < mismatch.equal_since:
                prefix = ""
            start -= len(prefix)
            yield Explanation("minted", kind, prefix + old, prefix + new, start, binds=(old, new))

    def explain_call_id(
        self, path: JsonPath, old: str, new: str, pending: Mapping[str, str], *, may_bind: bool
    ) -> Explanation | None:
        """Explain the ID of a tool call that the SDK made up, as the model gave none."""
        if path[-1] not in self._origins.layout.call_id_keys or not self._origins.is_call_id(old):
            return None
        if self._may_pair("call_id", old, new, pending, may_bind=may_bind):
            return Explanation("minted", "call_id", old, new, binds=(old, new))
        return None

    def _may_pair(
        self, kind: str, old: str, new: str, pending: Mapping[str, str], *, may_bind: bool
    ) -> bool:
        """Tell whether these two are a pair already, or may become one."""
        known = pending.get(old) or self.live.get(old)
        if known is not None:
            return known == new
        return may_bind and self._has_evidence(kind, old, new, pending)

    def _has_evidence(self, kind: str, old: str, new: str, pending: Mapping[str, str]) -> bool:
        """Check the conditions at the top of this module, apart from the shape."""
        if new in self._taken or new in pending.values():
            return False
        if not self._origins.is_made_up(old, kind) or self._origins.occurs(new, kind):
            return False
        if self._was_sent_unchanged(old):
            return False
        if kind == "call_id":
            return True
        if self._recorded is not None:
            if old in self._recorded.constants or self._was_on_command_line(kind, old, new):
                return False
        if self._evidence.is_constant(new):
            return False
        if kind == "login" and self._evidence.is_in_files(new):
            return False
        return kind in ("port", "temp_path") or not self._evidence.is_elsewhere(new)

    def _was_on_command_line(self, kind: str, old: str, new: str) -> bool:
        """Tell whether an ID was given on the command line, and so is an input of the run."""
        if kind in ("port", "temp_path"):  # A shell may well make these up, as `$(mktemp -d)` does.
            return False
        return old in self._recorded_command or new in " ".join(self._evidence.command)

    def _look_alikes(
        self, mismatch: Mismatch, pending: Mapping[str, str], in_result: bool
    ) -> Iterator[tuple[str, int, str, str]]:
        """Find the pairs at the mismatch that have the shape of a made-up value."""
        for start, old, new in self._origins.logins.look_alikes(mismatch):
            yield "login", start, old, new
        for old, new in mismatch.twins(id_formats.PORT, _LONGEST_ID):
            if old[0] in self.live or self._are_assigned_ports(old[0], new[0], in_result):
                yield "port", old.start(), old[0], new[0]
        temp_path = id_formats.temp_path_pattern(self._temp_folders)
        for old, new in mismatch.twins(temp_path, _LONGEST_PATH):
            if self._are_temp_paths(old[0], new[0]):
                yield "temp_path", old.start(), old[0], new[0]
        for pattern in (id_formats.UUID, id_formats.RUN, id_formats.NANO_ID):
            for old, new in mismatch.twins(pattern, _LONGEST_ID):
                is_bound = old[0] in self.live or old[0] in pending
                if kind := _id_kind(mismatch, old, new[0], is_bound=is_bound):
                    yield kind, old.start(), old[0], new[0]

    def _are_assigned_ports(self, old: str, new: str, in_result: bool) -> bool:
        old_host, _, old_port = old.rpartition(":")
        new_host, _, new_port = new.rpartition(":")
        if old_host != new_host:
            return False
        if self._serve_one_route(old, new):
            return True
        # Any one number may stand in a file by chance. Here each stood there in its own run.
        if self._recorded and old_port in self._recorded.constants:
            if self._evidence.is_constant(new_port):
                return False
        if min(int(old_port), int(new_port)) >= _FIRST_ASSIGNED_PORT:
            if id_formats.are_two_drawn_ports(old_port, new_port):
                return True
            # Docker and macOS count up, so theirs look like edits. But then a server has the port.
            if self._evidence.is_served(int(new_port)):
                return True
        if self._recorded is None and not in_result:
            return not self._evidence.is_constant(new_port)
        return self._evidence.listens_on(int(new_port))

    def _serve_one_route(self, old: str, new: str) -> bool:
        """Tell whether a base-URL variable named the one then, and names the other now."""
        for name, url in self._routes.items():
            live_url = self._evidence.routes.get(name, "")
            if (urlsplit(url).netloc, urlsplit(live_url).netloc) == (old, new):
                return True
        return False

    def _are_temp_paths(self, old: str, new: str) -> bool:
        if not id_formats.are_two_temp_names(old, new):
            return False
        if self._recorded is None:
            return True
        if old.rpartition("/")[2] == new.rpartition("/")[2] and old[-1].isalpha():
            if not id_formats.MADE_BY_A_LIBRARY.search(old):
                return False  # Only the temporary folder moved, which is a matter of place.
        return self._below_temp(old) == self._below_temp(new)

    def _below_temp(self, path: str) -> str:
        """Return the folders between the temporary folder and the random name."""
        parent = id_formats.MADE_BY_A_LIBRARY.sub("", path)
        if parent == path:
            parent = path.rpartition("/")[0]
        longest_first = sorted(map(re.escape, self._temp_folders), key=len, reverse=True)
        roots = "|".join([*longest_first, id_formats.USUAL_TEMP_FOLDER])
        return re.sub(rf"\A(?:{roots})(?=/|\Z)", "TEMP", parent)


def edits_for(text: str, live_values: Mapping[str, str]) -> Iterator[Edit]:
    """Replace each of these recorded values where it is not part of a longer word."""
    if not live_values:
        return
    plain = id_formats.without_escapes(text)
    for recorded, live in live_values.items():
        for edit in occurrences(plain, recorded, live):
            before = plain[edit.start - 1 : edit.start]
            after = plain[edit.end : edit.end + 1]
            if id_formats.UUID.fullmatch(recorded) or not (before.isalnum() or after.isalnum()):
                yield edit


def _id_kind(mismatch: Mismatch, old: re.Match[str], new: str, *, is_bound: bool) -> str | None:
    """Name the ID format that both values have. A hash or a piece of base64 has none."""
    prefix = id_formats.prefix_before(mismatch.recorded, old.start())
    field = field_name(mismatch.path)
    if not is_bound:
        if id_formats.names_a_hash(prefix) or id_formats.names_a_hash(f"{field}_"):
            return None
        if id_formats.is_in_a_hashed_uuid(mismatch.recorded, old.start()):
            return None
        around = mismatch.recorded[max(old.start() - 80, 0) : old.end() + 80]
        if len(old[0]) != 36 and _BASE64_AROUND.search(around) and not prefix:
            return None
    is_labelled = is_bound or bool(prefix) or is_made_for("id", field)
    found = id_formats.format_of(old[0], new, is_labelled=is_labelled)
    return found.name if found else None
