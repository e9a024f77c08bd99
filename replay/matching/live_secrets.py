"""Match each stand-in of a cassette with what a replayed agent sends in its place.

A `credential` stands for anything, as CI is expected to hold another one. Any other stand-in stands
for itself, or for a value that is a secret by the same test. It then stands for that value for the
rest of the run, and replies that name it get that value. None of this is ever written to a file.

Two kinds of value have no reason to differ, and so may not. One is a stand-in that a replayed reply
gave to the agent. The other is a `data` stand-in, which has a check of its value.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from ...traffic.cassette.model import Response
from ...traffic.redaction import names, records
from ...traffic.redaction.redactor import Redactor
from ...traffic.redaction.secrets import DUMMY_KEY
from ...traffic.redaction.stand_ins import MARK, PLACEHOLDER, STAND_IN, passes_check
from ...traffic.redaction.values import is_distinctive, is_file
from ...traffic.wire import protobuf, utf8
from ...traffic.wire.edits import Edit
from ...traffic.wire.jsontree import Json, JsonPath
from ...traffic.wire.late_regex import late_regex
from ..reasons import conversation
from ..reasons.explanation import Explanation, Mismatch
from ..reasons.origins import field_name

_LONGEST_STAND_IN = 340
_SHORTEST_EQUAL_STRETCH = 4
_WORD = late_regex(r"""[^\s"'&;|<>\\]*""")
_NEEDS_ESCAPING = late_regex(r'["\\\x00-\x1f]')


class LiveSecrets:
    def __init__(self, redactor: Redactor) -> None:
        """Take the replay's own redactor, which knows the live secrets."""
        self.values: dict[str, str] = {}
        """The live value of each stand-in, by the stand-in's mark."""
        self.seen: dict[str, str] = {}
        """Each value that stood where the cassette has a stand-in, with that stand-in's mark.

        Failed comparisons count too, since it has to stay out of findings and new cassettes.
        """
        self._redactor = redactor
        self._had_by_agent: set[str] = set()
        """The marks in whose place the agent has sent a value of its own."""
        self._given: set[str] = set()
        """The marks that the agent first got from a reply."""
        self._found_in = lru_cache(maxsize=64)(self._find)

    def explain(
        self, mismatch: Mismatch, pending: Mapping[str, str], view: Json
    ) -> Explanation | None:
        """Explain a mismatch at a stand-in. `pending` holds the values that this request gave."""
        start = max(mismatch.position - _LONGEST_STAND_IN, 0)
        end = mismatch.position + _LONGEST_STAND_IN
        if mismatch.recorded.find(PLACEHOLDER, start, end) >= 0:
            for old in mismatch.nearby(STAND_IN, _LONGEST_STAND_IN):
                if old.end() > mismatch.position:
                    return self._in_place_of(old, mismatch, pending, view)
        return self._masked_only_now(mismatch)

    def note_given(self, response: Response) -> None:
        """Note the stand-ins in a reply that the agent is about to get."""
        texts = [value for _, value in response.headers + response.trailers]
        if PLACEHOLDER.encode() in response.body:
            texts.append(utf8.decode(response.body))
        marks = {mark[0] for text in texts for mark in MARK.finditer(text)}
        self._given |= marks - self._had_by_agent

    def is_any_value(self, path: JsonPath, recorded: str, actual: Json) -> bool:
        """Tell whether a field that holds only a stand-in may hold this other value."""
        old = STAND_IN.fullmatch(recorded)
        if old is None or isinstance(actual, dict | list):
            return False
        if actual is None:
            return False  # That is no other credential, but the lack of one.
        if old["kind"] == "credential":
            if isinstance(actual, str) and " " not in actual:
                self._note_seen(actual, old["mark"])
            return True
        if isinstance(actual, str) and _is_from_the_cassette(actual):
            return False  # One of the keys that a reply listed, in place of another.
        if self._rules_out(old, str(actual)):
            return False
        if path[0] in ("query", "headers", "trailers", "form"):
            if names.field(str(path[-1])) is None or old["mark"] in self.values:
                return False
            self._had_by_agent.add(old["mark"])
            return True
        is_text = isinstance(actual, str)
        return not is_text and self._redactor.field(str(path[-1]), actual) != actual

    def live_edits(self, text: str) -> Iterator[Edit]:
        """Replace each stand-in in a reply with its live value, if that is known."""
        for match in STAND_IN.finditer(text):
            value = self.values.get(match["mark"])
            if value and not _NEEDS_ESCAPING.search(value):
                yield Edit(match.start(), match.end(), value)

    def _in_place_of(
        self, old: re.Match[str], mismatch: Mismatch, pending: Mapping[str, str], view: Json
    ) -> Explanation | None:
        """Explain what the live text has in place of this stand-in, if it may have it."""
        start, mark = old.start() + mismatch.shift, old["mark"]
        new = STAND_IN.match(mismatch.actual, start)
        if new and new["kind"] != "live":
            if new["mark"] == mark or old["kind"] == "credential":
                return Explanation("secret", "", old[0], new[0], old.start())
            return None
        bound = pending.get(mark) or self.values.get(mark)
        for spelling, value in self._live_values(old, mismatch, bound, view):
            is_read = conversation.is_in_result(view, mismatch.path)
            if value != bound and self._rules_out(old, value, is_read=is_read):
                continue
            if old["kind"] == "credential" or bound in (None, value):
                self._had_by_agent.add(mark)
                # After a real change, a short equal stretch may be chance.
                equal_stretch = old.start() - mismatch.equal_since
                if mismatch.equal_since == 0 or equal_stretch >= _SHORTEST_EQUAL_STRETCH:
                    self._note_seen(value, mark)
                binds = (mark, value) if value != PLACEHOLDER else None
                return Explanation("secret", "", old[0], spelling, old.start(), binds)
        return None

    def _rules_out(self, old: re.Match[str], value: str, *, is_read: bool = False) -> bool:
        """Tell whether it is shown to be another value. `is_read` says that a tool returned it."""
        if old["kind"] == "credential" or self._redactor.secrets.is_from_environment(value):
            return False
        if old["kind"] == "data":
            return "dummy" not in value and not passes_check(old, value)
        # A tool may find on the disk what a reply has held too.
        return old["mark"] in self._given and not is_read

    def _note_seen(self, value: str, mark: str) -> None:
        if is_distinctive(value) and PLACEHOLDER not in value and not is_file(value):
            self.seen.setdefault(value, mark)
            self._redactor.secrets.learn(value, "secret")

    def _live_values(
        self, old: re.Match[str], mismatch: Mismatch, bound: str | None, view: Json
    ) -> Iterator[tuple[str, str]]:
        """Yield what the agent may have sent for the stand-in: its spelling and its value."""
        actual, start = mismatch.actual, old.start() + mismatch.shift
        secrets = self._redactor.secrets
        if masked := MARK.match(actual, start):  # A request that was redacted for a finding.
            yield masked[0], secrets.value_of(masked[0])
            return
        if mismatch.recorded == old[0] and self._is_secret_field(view, mismatch.path, actual):
            yield actual, actual
        if found := self._found_in(actual, len(secrets)).get(start):
            yield actual[start : found.end], secrets.value_of(found.text)
        for known in (bound, DUMMY_KEY, PLACEHOLDER):
            if known and actual.startswith(known, start):
                yield known, known
        if old["kind"] != "secret":
            word = _word_at(actual, start, _word_at(mismatch.recorded, old.end(), ""))
            if word or old["kind"] == "credential":
                if old["kind"] == "given":
                    secrets.learn(word, "secret")  # It must stay out of the report, too.
                yield word, word

    def _is_secret_field(self, view: Json, path: JsonPath, value: str) -> bool:
        if records.is_secret_at(view, path, value):
            return True
        name = protobuf.key_above(view, path) or field_name(path)
        return bool(STAND_IN.fullmatch(str(self._redactor.field(name, value))))

    def _masked_only_now(self, mismatch: Mismatch) -> Explanation | None:
        """Pass a word that the recording kept, and that this run took for a secret."""
        live_position = mismatch.position + mismatch.shift
        masked = MARK.match(mismatch.actual, live_position)
        if masked and masked["kind"] == "live":
            value = self._redactor.secrets.value_of(masked[0])
            if mismatch.recorded.startswith(value, mismatch.position):
                return Explanation("secret", "", value, masked[0], mismatch.position)
        return None

    def _find(self, text: str, _known: int) -> dict[int, Edit]:
        """Find a text's secrets, by where they start. A newly known one may change the answer."""
        shortest_first = sorted(self._redactor.find(text), key=lambda edit: edit.end)
        return {edit.start: edit for edit in shortest_first}


def _is_from_the_cassette(text: str) -> bool:
    return any(mark["kind"] != "live" for mark in MARK.finditer(text))


def _word_at(text: str, start: int, ending: str) -> str:
    """Return the word that starts here, less the ending that the recorded one had."""
    word = _WORD.match(text, start)
    return word[0].removesuffix(ending) if word else ""
