"""Compares two runs, and reports each change at the step where it first shows.

A difference is left out only when one that was already reported explains it. That can shorten the
list, but never empty it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import chain

from ...replay.difference import ABSENT, Difference
from ...replay.matching.compare import differences
from ...replay.matching.matcher import Matcher
from ...replay.matching.order import is_idle_listener
from ...replay.reasons.evidence import Evidence
from ...replay.verdict.phrasing import describe
from ...settings.model import Settings
from ...settings.rules import Rule
from ...traffic.cassette import file_list
from ...traffic.cassette.model import Document, Exchange, Machine
from ...traffic.redaction.redactor import Redactor
from ...traffic.wire import deltas, jsontree, utf8
from ...traffic.wire.jsontree import JsonPath
from ..model import Call, Trajectory
from . import history
from .alignment import align
from .content import StepText, alignment_keys, label_tree, reply_tree, run_tree, step_text
from .model import Diff
from .pair import Pair
from .values import Ids, NewValueJudge

_MOST_DESCRIBED = 6
_LONGEST_DESCRIBED = 100
"""A summary decodes the whole conversation, so a very long one goes without."""


def diff(a: Trajectory, b: Trajectory, settings: Settings) -> Diff:
    old, new = _step_texts(a, settings), _step_texts(b, settings)
    ids = Ids(set(chain(*old.values())), set(chain(*new.values())))
    texts = old | new
    pairs = align(list(old), list(new), lambda call: alignment_keys(call, texts[call], ids))
    comparison = _Comparison(a, b, pairs, ids, settings)
    return Diff(a, b, tuple(map(comparison.compare_step, pairs)), comparison.compare_ends())


def is_compared(call: Call, settings: Settings) -> bool:
    """Tell whether a call is part of the trajectory: no side traffic and no idle stream."""
    return not settings.side_traffic(call.exchange.request) and not is_idle_listener(call.exchange)


def _step_texts(run: Trajectory, settings: Settings) -> dict[Call, StepText]:
    return {call: step_text(call) for call in run.calls if is_compared(call, settings)}


@dataclass(frozen=True)
class _RuleForCutRequest(Rule):
    """A user's rule, which names places in whole requests, applied to ones with no history."""

    place: Callable[[JsonPath], JsonPath] = field(kw_only=True)

    def covers(self, path: JsonPath) -> bool:
        return super().covers(self.place(path))


class _Comparison:
    """Replays run B against run A, on run B's clock."""

    def __init__(
        self, a: Trajectory, b: Trajectory, pairs: list[Pair], ids: Ids, settings: Settings
    ) -> None:
        self._a, self._b, self._ids, self._settings = a.cassette, b.cassette, ids, settings
        self._agents_a, self._agents_b = set(a.agents), set(b.agents)
        partners: dict[Call, Call] = {}
        for pair in pairs:
            if pair.a and pair.b:
                partners[pair.a], partners[pair.b] = pair.b, pair.a
        self._turns = {p.a: history.turns(p.a, p.b, partners) for p in pairs if p.a and p.b}
        self._turn: history.Turn | None = None
        self._elapsed = 0.0
        self._reported: set[tuple[bytes, ...]] = set()
        self._reported_at: set[tuple[JsonPath, tuple[bytes, ...]]] = set()
        self._changed_replies: set[Call] = set()

        exchanges = tuple(self._without_history(call) for call in a.calls)
        rules = tuple(
            _RuleForCutRequest(**rule.parts, place=self._placed) for rule in settings.ignore
        )
        began = b.cassette.header.recorded_at or a.cassette.header.recorded_at or datetime.now(UTC)
        machine = b.cassette.header.machine or Machine()
        self._matcher = Matcher(
            replace(a.cassette, exchanges=exchanges),
            replace(settings, ignore=rules),
            Redactor({}, live=True),
            _evidence_of(machine, a.cassette.header.machine or Machine()),
            lambda: began + timedelta(seconds=self._elapsed),
        )

    def compare_step(self, pair: Pair) -> Pair:
        a, b = pair.a, pair.b
        if a is None or b is None:
            return pair
        self._elapsed = b.exchange.start or 0
        old, new = self._turns[a]
        found = self._compare_requests(old, new)
        own = [each for each in found if not self._is_carried(each, old, new)]
        described = _with_summaries(own, a, new)
        rules = [r for r in self._settings.ignore if r.applies_to(a.exchange.request.url)]
        request = (*described, *self._compare_labels(a, b, rules))

        self._elapsed = b.exchange.end or self._elapsed
        self._ids.learn(a, b)
        judge = self._judge(a.exchange.end, rules)
        reply = tuple(differences(reply_tree(a), reply_tree(b), judge))
        judge.commit()
        if reply:
            self._changed_replies.add(b)
        self._reported.update(map(_both_values, (*request, *reply)))
        self._reported_at.update((each.path, _both_values(each)) for each in request)
        return replace(pair, request=request, reply=reply, carried=len(found) - len(own))

    def compare_ends(self) -> tuple[Difference, ...]:
        old, new = run_tree(self._a), run_tree(self._b)
        for key in ("exit_code", "files"):
            if key not in old or key not in new:  # It is unknown, which is no change.
                old[key] = new[key] = None
        if self._b.closing and self._b.closing.duration:
            self._elapsed = self._b.closing.duration
        rules = [rule for rule in self._settings.ignore if not rule.host and not rule.path]
        at = self._a.closing.duration if self._a.closing else None
        return tuple(differences(old, new, self._judge(at, rules)))

    def _without_history(self, call: Call) -> Exchange:
        turn = self._turns[call][0] if call in self._turns else history.unpaired_turn(call)
        # The matcher would leave a client's request out, as a replay sends it itself.
        return replace(call.exchange, request=turn.request(), inbound=False)

    def _compare_labels(self, a: Call, b: Call, rules: list[Rule]) -> list[Difference]:
        """Compare the agents' names, which the proxy takes off a request before it is matched."""
        judge = self._judge(a.exchange.start, rules)
        old, new = label_tree(a, self._agents_a), label_tree(b, self._agents_b)
        found = list(differences(old, new, judge))
        judge.commit()
        return [each for each in found if (each.path, _both_values(each)) not in self._reported_at]

    def _judge(self, at: float | None, rules: list[Rule]) -> NewValueJudge:
        rules = [rule for rule in rules if not rule.is_whole_call]
        return NewValueJudge(self._ids, self._matcher, at, rules, self._settings.exact)

    def _placed(self, path: JsonPath) -> JsonPath:
        return self._turn.placed(path) if self._turn else path

    def _compare_requests(self, old: history.Turn, new: history.Turn) -> list[Difference]:
        self._turn, request = new, new.request()
        body = request.body
        if isinstance(body, Document):
            body = Document(self._ids.translated(body.value, history.layout(new.call)))
        else:
            text = self._ids.translated_text(utf8.decode_exactly(body))
            body = utf8.encode_exactly(text)
        request = replace(request, url=self._ids.translated_text(request.url), body=body)
        near = self._matcher.compare(old.call.number - 1, request)
        self._matcher.adopt(near.index, near.tolerance)
        found: list[Difference] = []
        for difference in near.differences:
            is_removed_item = len(difference.path) == 3 and difference.actual is ABSENT
            side = old if is_removed_item else new
            placed = replace(difference, path=side.placed(difference.path))
            if not _is_provider_value(placed, old, new):
                found.append(placed)
        return found

    def _is_carried(self, difference: Difference, old: history.Turn, new: history.Turn) -> bool:
        """Tell whether the difference only repeats one from earlier in the conversation."""
        values = _both_values(difference)
        if new.base and (difference.path, values) in self._reported_at:
            return True
        if new.base and history.is_in_history(new.call, difference.path):
            if values in self._reported:
                return True
        reply_changed = new.base in self._changed_replies
        return history.is_explained(difference, old, new, reply_changed=reply_changed)


def _evidence_of(machine: Machine, earlier: Machine) -> Evidence:
    """Neither run's files are at hand, so `machine` covers only what no file could cause."""
    evidence = Evidence(machine, is_constant=set(machine.constants).__contains__)
    if not machine.files or not earlier.files:
        return evidence
    return replace(evidence, changed_files=(file_list.TOP,))


def _with_summaries(found: list[Difference], a: Call, b: history.Turn) -> list[Difference]:
    if b.skip >= _LONGEST_DESCRIBED:
        return found
    old, new = a.exchange.request, b.call.exchange.request
    first, rest = found[:_MOST_DESCRIBED], found[_MOST_DESCRIBED:]
    return [replace(each, summary=describe(old, new, each)) for each in first] + rest


def _is_provider_value(difference: Difference, old: history.Turn, new: history.Turn) -> bool:
    """Tell whether it is a signature or an ID from an earlier reply, sent back to the provider."""
    path, then, now = difference.path, difference.recorded, difference.actual
    if not isinstance(then, str) or not isinstance(now, str):
        return False
    if not history.is_in_history(new.call, path):
        return False
    layout = history.layout(new.call)
    if layout.is_argument(path):
        return False
    if path[-1] not in layout.keys_for("signature") and path[3:] != ("id",):
        return False
    return _was_given(then, old.call) and _was_given(now, new.call)


def _was_given(value: str, call: Call) -> bool:
    """Tell whether an earlier reply in the call's conversation holds the value."""
    earlier = call.continues
    while earlier:
        response = earlier.exchange.response
        if response and value in deltas.text_of(response.body):
            return True
        earlier = earlier.continues
    return False


def _both_values(difference: Difference) -> tuple[bytes, ...]:
    sides = difference.expected, difference.actual
    return tuple(b"" if side is ABSENT else jsontree.canonical(side) for side in sides)
