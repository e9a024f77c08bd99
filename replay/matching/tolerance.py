"""Judge one live request against one recorded one, by asking each reason for its evidence.

This part judges whole values, keys and order. `text_tolerance.py` judges what is within a text.
Nothing here changes the run. What a match would commit the run to is only collected, and the
matcher accepts it once the whole request has passed.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self, override

from ...traffic.providers import model_input
from ...traffic.redaction.secrets import PLACEHOLDER
from ...traffic.wire import edits, jsontext, jsontree, protobuf
from ...traffic.wire.edits import Edit
from ...traffic.wire.jsontree import Json, JsonPath
from ..difference import ABSENT, Difference, Side
from ..reasons import (
    cache_marks,
    client,
    conversation,
    endings,
    logins,
    map_order,
    notices,
    rule,
    spelling,
)
from ..reasons.explanation import Explanation, Reason
from . import held, placeholders
from .text_tolerance import TextTolerance

_MOST_KEYS_TRIED = 64

type Passed = dict[tuple[JsonPath, int], Json]
"""The live form of each recorded message that has passed, by its path and its `id()`."""


@dataclass
class Tolerance(TextTolerance):
    """The judge of one comparison. It collects the explanations and live values it finds."""

    passed_before: Passed = field(default_factory=dict[tuple[JsonPath, int], Json])
    passed: Passed = field(default_factory=dict[tuple[JsonPath, int], Json])
    have_messages_moved: bool = False
    """Whether parallel results or notices came in another order."""
    live_notices: dict[JsonPath, list[str]] = field(default_factory=dict[JsonPath, list[str]])
    """Those that were taken out of the request, to be judged after the rest of it."""
    notices_that_came: list[str] = field(default_factory=list[str])
    """As they were recorded."""

    @override
    def trial(self) -> Self:
        judge = super().trial()
        judge.passed, judge.live_notices = {}, {}
        return judge

    @override
    def has_passed(self, path: JsonPath, recorded: Json, actual: Json) -> bool:
        earlier = self.passed_before.get((path, id(recorded)))
        return earlier is not None and jsontree.identical_in_order(earlier, actual)

    @override
    def note_passed(self, path: JsonPath, recorded: Json, actual: Json) -> None:
        is_message = len(path) == 3 and isinstance(path[2], int)
        if not is_message and not (len(path) == 2 and isinstance(recorded, str)):
            return
        # Only the cassette's own objects live long enough for their `id()` to name them.
        if jsontree.value_at(self.recorded.view, path) is not recorded:
            return
        if not any(masked[: len(path)] == path for masked in self.redacted):
            self.passed[path, id(recorded)] = actual

    @override
    def respelled(self, path: JsonPath, recorded: Side, actual: Side) -> Side:
        if isinstance(actual, notices.Settled):
            return recorded
        actual = held.as_held(self.recorded.view, path, recorded, actual)
        challenge = self._challenge_for(path)
        if challenge and self._is_verifier(challenge, actual) and recorded is not ABSENT:
            self._note("minted", "login", path, recorded, actual)
            return recorded
        if not challenge and self._is_masked_value(path, recorded, actual):
            self.redacted.append(path)
            return recorded
        if label := self._reason_for_whole_value(path, recorded, actual):
            self._note(*label, path, recorded, actual)
            return recorded
        if self.recorded.model_api:
            actual = self._without_notices(path, recorded, actual)
            if self.have_messages_moved:
                actual = cache_marks.as_recorded(recorded, actual)
            actual = self._in_recorded_spelling(self.recorded.model_api, path, recorded, actual)
        if self.recorded.is_protobuf and isinstance(recorded, list) and isinstance(actual, list):
            return self._in_recorded_map_order(path, recorded, actual)
        if self.recorded.is_protobuf and isinstance(recorded, dict) and isinstance(actual, str):
            return protobuf.as_message(actual) or actual  # The same bytes, read as they were then.
        if isinstance(recorded, dict) and isinstance(actual, dict):
            return self._with_recorded_keys(path, recorded, actual)
        return actual

    @override
    def is_written_alike(self, path: JsonPath, recorded: str, actual: str) -> bool:
        if not self._is_in_model_input(path) or not model_input.is_text(path[1:]):
            return True

        def is_ignored(inner: JsonPath) -> bool:
            return bool(rule.covering_whole_value(self.recorded.rules, path + inner))

        return jsontext.are_written_alike(recorded, actual, is_ignored)

    @override
    def may_reorder(self, path: JsonPath, recorded: list[Json], actual: list[Json]) -> bool:
        if not self._is_in_model_input(path) or not model_input.has_order(path[1:]):
            return True
        if not self.recorded.has_key_order or self._was_sorted_in_import():
            kind = "the order of keys, which the cassette did not keep"
        elif not self.reasons.exact and map_order.is_written_by_protobuf(self.recorded.view):
            kind = map_order.KIND
        else:
            return False
        self._note("spelling", kind, path, recorded, actual)
        return True

    @override
    def text_edits(self, path: JsonPath, recorded: str, actual: str) -> list[Edit]:
        if self._challenge_for(path):
            return []  # It is not the challenge's verifier, and no other reason will do.
        return super().text_edits(path, recorded, actual)

    @override
    def counterpart(self, path: JsonPath, candidates: Iterable[Json], actual: Json) -> int:
        """Find the result for the same call. Some agents list results in the order they finish."""
        key = conversation.result_key(actual, self.recorded.model_api)
        if key is None or not self.recorded.model_api:
            return 0
        for position, candidate in enumerate(candidates):
            other = conversation.result_key(candidate, self.recorded.model_api)
            if other is None:
                break
            if key == (self.new_ids.get(other) or self.reasons.minted.live.get(other, other)):
                if position:
                    self.have_messages_moved = True
                    self._note("spelling", "the order of parallel tool results", path, other, key)
                return position
        return 0

    def unknown_notices(self) -> list[Difference]:
        """List the live notices that the recording does not have. Call this after the walk."""
        if not self.live_notices:
            return []
        unknown: list[Difference] = []
        spare = list(self.reasons.notices.recorded.elements())
        for path, pieces in self.live_notices.items():
            for piece in pieces:
                known = self._recorded_form_of(path, piece, spare)
                if known is None:
                    nearest = max(
                        spare, key=lambda each: _count_shared(each, piece), default=ABSENT
                    )
                    unknown.append(self._changed_notice(path, nearest, piece))
                elif notices.is_notice(known):
                    spare.remove(known)
                    self.notices_that_came.append(known)
        return unknown

    def _recorded_form_of(self, path: JsonPath, piece: str, spare: list[str]) -> str | None:
        for known in spare:
            if edits.apply(known, self.trial().edits_in_notice(path, known, piece)) == piece:
                self.edits_in_notice(path, known, piece)
                return known
        return None

    def _changed_notice(self, path: JsonPath, recorded: Side, piece: str) -> Difference:
        tolerated: list[Edit] = []
        if isinstance(recorded, str):
            tolerated = self.trial().edits_in_notice(path, recorded, piece)
        return Difference(path, recorded, piece, notices.CHANGED, tuple(tolerated))

    def _without_notices(self, path: JsonPath, recorded: Side, actual: Side) -> Side:
        if self.reasons.exact or not isinstance(recorded, list) or not isinstance(actual, list):
            return actual
        if len(path) != 2 or self.recorded.layout.purpose_at(path) != "history":
            return actual
        if not self.reasons.notices.recorded:
            return actual
        layout = self.recorded.layout
        aligned, live, have_moved = notices.with_recorded_notices(recorded, actual, layout)
        self.live_notices = {(*path, place): pieces for place, pieces in live.items()}
        if have_moved:
            self.have_messages_moved = True
            self._note("client", notices.KIND, path, "as recorded", "another")
        return aligned

    def _reason_for_whole_value(
        self, path: JsonPath, recorded: Side, actual: Side
    ) -> tuple[Reason, str] | None:
        if found := rule.covering_whole_value(self.recorded.rules, path):
            return "rule", str(found)
        is_looked_into = type(recorded) is type(actual) and isinstance(recorded, str | list | dict)
        if not is_looked_into and self._counts_only_by_its_ending(path):
            # A text may have become a list of texts, or have gone.
            if not endings.is_an_ending(path) and endings.end_alike(
                _as_text(recorded), _as_text(actual)
            ):
                return "results", endings.KIND
        if not self.reasons.exact and _is_number(recorded) and _is_number(actual):
            if self.reasons.handles.are_paired(str(recorded), str(actual), self.handles):
                return "minted", "handle"
            counted, step = self.reasons.counted, self.recorded.step
            if kind := counted.kind_of_a_number(step, path, str(recorded), str(actual)):
                return "minted", kind
            if self.reasons.clock.explains(
                _as_text(recorded), _as_text(actual), self.recorded.at, path
            ):
                return "clock", "clock"
            if self.reasons.waits.explains(_as_text(recorded), _as_text(actual), path):
                return "wait", "duration"
        return None

    def _challenge_for(self, path: JsonPath) -> str | None:
        """Return this run's challenge, if the path is that of a recorded login's verifier."""
        if path[1:] != ("code_verifier",) or self.recorded.step is None:
            return None
        challenge = self.reasons.origins.logins.challenge_for(self.recorded.step - 1)
        return challenge and self.reasons.minted.live.get(challenge, challenge)

    def _is_verifier(self, challenge: str, actual: Side) -> bool:
        if not isinstance(actual, str):
            return False
        # A request that is compared for a finding has been redacted.
        verifier = self.redactor.secrets.value_of(actual) if PLACEHOLDER in actual else actual
        return logins.is_verifier_of(challenge, verifier)

    def _in_recorded_spelling(self, api: str, path: JsonPath, recorded: Side, actual: Side) -> Side:
        exact = self.reasons.exact
        if found := client.respelled(self.recorded.view, path, recorded, actual, exact=exact):
            self._note("client", found[0], path, recorded, actual)
            return found[1]
        if not exact and (
            found := spelling.respelled(api, self.recorded.view, path, recorded, actual)
        ):
            self._note("spelling", found[0], path, recorded, actual)
            return found[1]
        return actual

    def _in_recorded_map_order(
        self, path: JsonPath, recorded: list[Json], actual: list[Json]
    ) -> list[Json]:
        ordered = None if self.reasons.exact else map_order.in_recorded_order(recorded, actual)
        if ordered is None:
            return actual
        keys = (", ".join(protobuf.map_keys(side) or ()) for side in (recorded, actual))
        self._note("spelling", map_order.KIND, path, *keys)
        return ordered

    def _is_in_model_input(self, path: JsonPath) -> bool:
        return self.recorded.is_for_a_model and path[:1] == ("$",)

    def _was_sorted_in_import(self) -> bool:
        """Tell whether every object of an imported body has sorted keys, which is no accident."""
        body = self.recorded.view.get("$")
        return self.recorded.is_imported and jsontree.dumps(body) == jsontree.canonical(body)

    def _with_recorded_keys(
        self, path: JsonPath, recorded: dict[str, Json], actual: dict[str, Json]
    ) -> dict[str, Json]:
        """Rename each live key that a recorded one may have become, such as a folder."""
        gone = [key for key in recorded if key not in actual]
        if not gone:
            return actual
        names = {new: old for old, new in placeholders.live_keys(recorded, actual).items()}
        if names:
            self.redacted.append(path)
        spare = dict.fromkeys(key for key in actual if key not in recorded and key not in names)
        for old in gone:
            for new in list(spare)[:_MOST_KEYS_TRIED]:
                if self._key_passes(path, old, new):
                    names[new] = old
                    del spare[new]
                    break
        if not names:
            return actual
        return {names.get(key, key): value for key, value in actual.items()}

    def _key_passes(self, path: JsonPath, old: str, new: str) -> bool:
        on_trial = self.trial()._explained_edits(path, old, new, past_changes=False)
        if edits.apply(old, on_trial) != new:
            return False
        self._explained_edits(path, old, new, past_changes=False)
        return True

    def _is_masked_value(self, path: JsonPath, recorded: Side, actual: Side) -> bool:
        if recorded is ABSENT or actual is ABSENT or isinstance(actual, dict | list):
            return False
        if recorded == PLACEHOLDER:
            return True
        if not isinstance(recorded, str):
            return placeholders.fits_number(recorded, actual)
        if PLACEHOLDER not in recorded[:400]:  # No stand-in is longer.
            return False
        return self.reasons.secrets.is_any_value(path, recorded, actual)

    def _note(
        self, reason: Reason, kind: str, path: JsonPath, recorded: Side, actual: Side
    ) -> None:
        """Keep a whole value's explanation, redacted: only its field's name may mark a secret."""
        if actual is not ABSENT and reason != "clock":
            actual = self.redactor.field(str(path[-1]) if path else "", actual)
        self.explanations.append(
            (Explanation(reason, kind, _as_text(recorded), _as_text(actual)), path)
        )


def _count_shared(recorded: str, actual: str) -> int:
    return len(set(recorded.split()) & set(actual.split()))


def _is_number(value: Side) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _as_text(side: Side) -> str:
    if side is ABSENT:
        return "(absent)"
    return side if isinstance(side, str) else jsontree.text(side)
