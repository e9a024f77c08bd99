"""The part of a replay's judge that explains the differences within a text, spot by spot."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self, override

from ...settings.rules import Rule
from ...traffic.providers.decode import layout_of
from ...traffic.providers.layout import Layout
from ...traffic.providers.step import ToolCall
from ...traffic.redaction import stand_ins
from ...traffic.redaction.redactor import Redactor
from ...traffic.wire import edits
from ...traffic.wire.edits import Edit
from ...traffic.wire.jsontree import Json, JsonPath
from ..reasons import conversation, endings, quotes, rule, tool_noise
from ..reasons.explanation import Explanation, Mismatch
from ..reasons.machine.commands import Command
from ..reasons.machine.reason import DESPITE_OTHER_FILES
from ..reasons.minted import edits_for
from . import placeholders, text_walk
from .compare import Judge
from .reasons import Reasons
from .view import View


@dataclass(frozen=True)
class Recorded:
    """The recorded side of a comparison: an exchange's request, or the run's file changes."""

    view: View
    step: int | None
    at: float | None
    """Seconds into the recording."""
    rules: Sequence[Rule]
    model_api: str | None = None
    is_routed: bool = False
    """Whether it came in by a base URL, so that wiretape chose its host, and not the agent."""
    is_imported: bool = False
    is_protobuf: bool = False
    is_for_a_model: bool = False
    """True also for an API that wiretape cannot decode, where `model_api` is `None`."""
    has_key_order: bool = True
    """Whether the cassette is known to hold the keys in the order in which they were sent."""

    @property
    def layout(self) -> Layout:
        return layout_of(self.model_api)


@dataclass
class TextTolerance(Judge):
    reasons: Reasons
    redactor: Redactor
    recorded: Recorded
    past_changes: bool = False
    """Whether to go on judging a text after its first real change, as a finding needs."""
    may_bind: bool = True
    """Whether a recorded ID may be paired with a live one that is new."""
    may_ask_machine: bool = True
    new_ids: dict[str, str] = field(default_factory=dict[str, str])
    """The live value of each made-up ID that first differs in this request."""
    new_secrets: dict[str, str] = field(default_factory=dict[str, str])
    """The same for stand-ins."""
    handles: dict[str, str] = field(default_factory=dict[str, str])
    """The same for the IDs that results hand out."""
    explanations: list[tuple[Explanation, JsonPath]] = field(
        default_factory=list[tuple[Explanation, JsonPath]]
    )
    redacted: list[JsonPath] = field(default_factory=list[JsonPath])
    """Where a redacted value was compared with a live one."""
    moved_from: dict[JsonPath, int] = field(default_factory=dict[JsonPath, int])
    """The recorded index of each item that has another one now, by its live path."""

    @property
    def used_rules(self) -> set[Rule]:
        names = {
            explanation.kind for explanation, _ in self.explanations if explanation.reason == "rule"
        }
        return {each for each in self.recorded.rules if str(each) in names}

    @override
    def trial(self) -> Self:
        return replace(
            self,
            new_ids=dict(self.new_ids),
            handles=dict(self.handles),
            new_secrets=dict(self.new_secrets),
            explanations=[],
            redacted=[],
            moved_from=dict(self.moved_from),
        )

    def for_second_look(self) -> Self:
        """Return a judge that knows the new IDs from the start, and accepts no further ones."""
        return replace(self.trial(), may_bind=False)

    @override
    def note_paired(self, path: JsonPath, recorded_index: int) -> None:
        if recorded_index == path[-1]:
            self.moved_from.pop(path, None)
        else:
            self.moved_from[path] = recorded_index

    def call_answered_at(self, path: JsonPath) -> ToolCall | None:
        """Return the recorded tool call whose result this path of the live request leads into."""
        if not self.recorded.step:
            return None
        # Parallel results may have come in another order. A missing item has its recorded index.
        around = [self.moved_from.get(path[: n + 1], key) for n, key in enumerate(path[:-1])]
        recorded_path = (*around, *path[-1:])
        return self.reasons.calls.at(self.recorded.step - 1, self.recorded.view, recorded_path)

    @override
    def must_change(self, path: JsonPath, recorded: Json) -> bool:
        if not self.reasons.minted.live and not self.new_ids:
            return False
        if self.recorded.is_routed and path == ("url", "origin"):
            return False
        if not self.recorded.layout.signed_keys.isdisjoint(path):
            return False
        if (
            isinstance(recorded, str)
            and path[-1:]
            and path[-1] in self.recorded.layout.call_id_keys
        ):
            if recorded in self.new_ids or recorded in self.reasons.minted.live:
                return True
        return bool(self.reasons.minted.bound_in(recorded, self.new_ids))

    @override
    def reads_as_text(self, path: JsonPath, recorded: str) -> bool:
        has_rule = bool(rule.with_patterns(self.recorded.rules, path))
        return has_rule or placeholders.occur_in(recorded)

    @override
    def text_edits(self, path: JsonPath, recorded: str, actual: str) -> list[Edit]:
        if self.reasons.machine.other_files and self._command_at(path):
            return self._edits_despite_other_files(path, recorded, actual)
        return self._edits_in_any_order(path, recorded, actual)

    def _edits_despite_other_files(self, path: JsonPath, recorded: str, actual: str) -> list[Edit]:
        """Ask `machine` only if the narrow reasons fail, and note that it was needed."""

        def passes(*, with_machine: bool) -> bool:
            judge = replace(self.trial(), may_ask_machine=with_machine, past_changes=False)
            return (
                edits.apply(recorded, judge._edits_in_any_order(path, recorded, actual)) == actual
            )

        self.may_ask_machine = False
        needs_machine = not passes(with_machine=False) and passes(with_machine=True)
        if needs_machine:
            narrow = self.trial()._edits_in_order(path, recorded, actual, past_changes=True)
            expected = edits.apply(recorded, narrow)
            self._keep(Explanation("machine", DESPITE_OTHER_FILES, expected, actual), path)
        self.may_ask_machine = needs_machine
        found = self._edits_in_any_order(path, recorded, actual)
        self.may_ask_machine = True
        return found

    def _edits_in_any_order(self, path: JsonPath, recorded: str, actual: str) -> list[Edit]:
        if self._passes_in_another_order(path, recorded, actual):
            return [Edit(0, len(recorded), actual)]
        if not self._counts_only_by_its_ending(path):
            found = self._edits_in_order(path, recorded, actual, self.past_changes)
            if edits.apply(recorded, found) != actual and self._learns_ahead(
                path, recorded, actual
            ):
                return self._edits_in_order(path, recorded, actual, self.past_changes)
            return found
        tolerated = self._edits_in_order(path, recorded, actual, past_changes=True)
        if edits.apply(recorded, tolerated) == actual or not endings.end_alike(recorded, actual):
            return tolerated
        self._keep(Explanation("results", endings.KIND, recorded, actual), path)
        return [Edit(0, len(recorded), actual)]

    def _learns_ahead(self, path: JsonPath, recorded: str, actual: str) -> bool:
        """Take the handles from further on in an output, which may show one before it names it."""
        command = self._command_at(path)
        if not command or not command.prints_a_process:
            return False
        ahead = self.trial()
        ahead._edits_in_order(path, recorded, actual, past_changes=True)
        self.handles |= ahead.handles
        return bool(ahead.handles)

    def edits_in_notice(self, path: JsonPath, recorded: str, actual: str) -> list[Edit]:
        """Judge a notice as a tool's result, since it tells how a job ended."""
        explain = partial(self._best_explanation, in_result=True, command=None)
        found = list(
            text_walk.explanations(path, recorded, actual, explain, past_changes=self.past_changes)
        )
        for explanation in found:
            self._keep(explanation, path)
        return [Edit(each.start, each.end, each.actual) for each in found]

    def _counts_only_by_its_ending(self, path: JsonPath) -> bool:
        """Tell whether this is the content of a result, and the user asked for verdicts alone."""
        if not self.reasons.only_verdicts or self.recorded.model_api is None:
            return False
        layout = self.recorded.layout
        if layout.part_at(self.recorded.view, path) != "tool result":
            return False
        # What the result says of itself, such as which call it answers, still counts.
        is_its_own_key = layout.part_at(self.recorded.view, path[:-2]) != "tool result"
        labels = (*layout.call_id_keys, *layout.keys_for("tool name"), "type", "role")
        return not (is_its_own_key and path[-1] in labels)

    def _passes_in_another_order(self, path: JsonPath, recorded: str, actual: str) -> bool:
        command = self._command_at(path) if "\n" in recorded else None
        if command is None:
            return False
        for kind, moved in self.reasons.machine.rearranged(recorded, actual, command):
            found = self.trial()._edits_in_order(path, moved, actual, past_changes=False)
            if edits.apply(moved, found) == actual:
                self._edits_in_order(path, moved, actual, past_changes=False)
                self._keep(Explanation("machine", kind, recorded, actual), path)
                return True
        return False

    def _edits_in_order(
        self, path: JsonPath, recorded: str, actual: str, past_changes: bool
    ) -> list[Edit]:
        may_be_masked = placeholders.may_occur_in(recorded)
        tolerated = self._explained_edits(path, recorded, actual, past_changes or may_be_masked)
        expected = edits.apply(recorded, tolerated)
        if expected == actual or not may_be_masked:
            return tolerated
        with_live_base64 = placeholders.with_live_base64(expected, actual, self._is_masked_base64)
        if with_live_base64 == actual or self._is_masked_text(with_live_base64, actual):
            self.redacted.append(path)
            return [Edit(0, len(recorded), actual)]
        return tolerated + placeholders.unnumbered_stand_ins(recorded, actual)

    def _explained_edits(
        self, path: JsonPath, recorded: str, actual: str, past_changes: bool
    ) -> list[Edit]:
        """Return the edits that turn the recorded text into what this run should send."""
        found: list[Edit] = []
        for explanation in self._explanations_in_text(path, recorded, actual, past_changes):
            # Of two edits that start together only one is made, so an insertion joins the next.
            inserted = found.pop().text if found and found[-1].start == explanation.start else ""
            found.append(Edit(explanation.start, explanation.end, inserted + explanation.actual))
            self._keep(explanation, path)
        return found + self._edits_for_unchanged_ids(path, recorded, found)

    def _explanations_in_text(
        self, path: JsonPath, recorded: str, actual: str, past_changes: bool
    ) -> Iterable[Explanation]:
        if path:
            call_id = self.reasons.minted.explain_call_id(
                path, recorded, actual, self.new_ids, may_bind=self.may_bind
            )
            if call_id:
                return [call_id]
        explain = partial(
            self._best_explanation,
            in_result=self._is_in_result(path),
            command=self._command_at(path),
        )
        return text_walk.explanations(path, recorded, actual, explain, past_changes=past_changes)

    def _keep(self, explanation: Explanation, path: JsonPath) -> None:
        """Keep an explanation, so that the rest of this request is judged with its live value."""
        self.explanations.append((explanation, path))
        if explanation.reason == "secret":
            self.redacted.append(path)
        if explanation.handle:
            self.handles.setdefault(*explanation.handle)
        if explanation.binds is None:
            return
        recorded, live = explanation.binds
        if explanation.reason == "secret":
            self.new_secrets[recorded] = live
        elif explanation.reason == "minted" and recorded not in self.reasons.minted.live:
            self.new_ids[recorded] = live

    def _edits_for_unchanged_ids(
        self, path: JsonPath, recorded: str, made: list[Edit]
    ) -> list[Edit]:
        """Find the recorded IDs that this run has replaced, and that still came as recorded."""
        minted = self.reasons.minted
        if not minted.live and not self.new_ids:
            return []
        if path and path[-1] in self.recorded.layout.call_id_keys and not made:
            if live_id := self.new_ids.get(recorded) or minted.live.get(recorded):
                return [Edit(0, len(recorded), live_id)]
        if not self.must_change(path, recorded):
            return []
        explained = edits.Spans((edit.start, edit.end) for edit in made)
        by_rule = rule.covered_spans(self.recorded.rules, path, recorded)
        due = edits_for(recorded, minted.bound_in(recorded, self.new_ids))
        return [edit for edit in due if edit.start not in explained and edit.start not in by_rule]

    def _best_explanation(
        self, mismatch: Mismatch, *, in_result: bool, command: Command | None
    ) -> Explanation | None:
        """Take the explanation that reaches furthest. Of two that tie, the one that came first."""
        if secret := self.reasons.secrets.explain(mismatch, self.new_secrets, self.recorded.view):
            return secret
        own_files = self.reasons.own_files
        if own_files and not self.reasons.exact and self._is_told_to_model(mismatch.path):
            # First, or the columns of its line would be paired with those of another file.
            if explanation := own_files.explain(mismatch):
                return explanation
        explanations = list(self._explanations(mismatch, in_result))
        if command:
            explanations += self.reasons.machine.values.explain(mismatch, command)
        explanations += rule.explain(mismatch, self.recorded.rules)
        useful = [
            explanation
            for explanation in explanations
            if explanation.recorded != explanation.actual
        ]
        return max(useful, key=lambda explanation: explanation.end, default=None)

    def _explanations(self, mismatch: Mismatch, in_result: bool) -> Iterator[Explanation]:
        """Ask each built-in reason about the mismatch."""
        reasons = self.reasons
        if reasons.exact:
            return
        yield from reasons.waits.explain(mismatch)
        yield from reasons.places.explain(mismatch, in_result=in_result)
        yield from reasons.clock.explain(mismatch, self.recorded.at)
        if in_result:
            for explanation in tool_noise.explain(mismatch):
                if not reasons.saved_output.holds(mismatch, explanation.kind, self.recorded.view):
                    yield explanation
        yield from reasons.handles.explain(mismatch, self.handles, in_result=in_result)
        yield from reasons.counted.explain(self.recorded.step, mismatch)
        yield from reasons.minted.explain(
            mismatch, self.new_ids, may_bind=self.may_bind, in_result=in_result
        )
        if self._is_told_to_model(mismatch.path):
            yield from quotes.explain(mismatch, *reasons.machines)

    def _command_at(self, path: JsonPath) -> Command | None:
        """Return the command whose output this is, if the reason `machine` holds for it."""
        reasons = self.reasons
        if reasons.exact or not self.may_ask_machine or not self.recorded.model_api:
            return None
        if not reasons.machine.knows_the_files:
            return None
        call = self.call_answered_at(path)
        return call and reasons.machine.command_of(call)

    def _is_told_to_model(self, path: JsonPath) -> bool:
        return self.recorded.model_api is not None and not self.recorded.layout.is_argument(path)

    def _is_in_result(self, path: JsonPath) -> bool:
        api = self.recorded.model_api
        return api is not None and conversation.is_in_result(self.recorded.view, path, api)

    def _is_masked_base64(self, recorded: str, actual: str) -> bool:
        explained = self.trial()._explained_edits((), recorded, actual, past_changes=True)
        expected = edits.apply(recorded, explained)
        return expected == actual or self._is_masked_text(expected, actual)

    def _is_masked_text(self, recorded: str, actual: str) -> bool:
        if not placeholders.has_slot(recorded):
            return False
        masked = stand_ins.without_live_numbers(self.redactor.text(actual))
        if masked == recorded:
            return True
        return placeholders.fits(recorded, actual) or placeholders.fits(recorded, masked)
