"""Turn what went wrong in a replay into findings, root cause first.

The kind of a finding is known only when the run ends. A refused request is `changed` only if no
other request used the nearest exchange. A call is `out_of_order` only if the call that it overtook
did come later. With `keep_going` a changed request is answered, so its step is known at once.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ...traffic.cassette.model import Exchange, Request
from ...traffic.providers.step import ToolCall
from ...traffic.redaction.redactor import Redactor
from ...traffic.side_traffic import cold_cache_hint
from ...traffic.text import clip, plural
from ...traffic.wire import jsontree
from ..answering.told_once import ToldDifferences
from ..difference import ABSENT, Difference
from ..matching.matcher import Matcher, Nearest
from ..matching.order import Schedule, is_idle_listener
from ..reasons import notices
from ..reasons.machine.commands import command_of
from ..rewriting.proposals import IsInFiles, hint_for
from .findings import Finding, Kind, name_of_call, one_line
from .phrasing import describe
from .retries import is_retry

REFUSAL_PREFIX = "wiretape: trajectory mismatch"
NEVER_ASKED = "was recorded, and the agent never asked for it"
_MOST_DESCRIBED = 10
"""Only this many findings, and this many differences in one, are explained in full."""


@dataclass(frozen=True, slots=True)
class Refusal:
    request: Request
    """Redacted."""
    repeats: int | None = None
    """The used exchange that it asks for again."""
    reason: str | None = None
    """Why it could not even be compared."""
    step: int | None = None
    """The step that it is known to be, in spite of `reason`."""
    hint: str | None = None
    """How to get it answered, if the mode knows better than a replay would."""


@dataclass(slots=True)
class _Incident:
    """One thing that went wrong: a changed or refused request, or a call out of order."""

    what: Refusal | Finding
    reached: int
    """The index of the latest exchange served when it happened."""
    count: int = 1
    retry_served: int | None = None
    """The exchange that a retry got, once the client had left out what was new."""
    was_answered: bool = False
    """Whether it is a changed request after which the run went on as recorded."""


class Diagnosis:
    def __init__(
        self,
        exchanges: Sequence[Exchange],
        matcher: Matcher,
        schedule: Schedule,
        optional: set[int],
        is_in_files: IsInFiles,
    ) -> None:
        self._is_in_files = is_in_files
        self._last_refusal: _Incident | None = None
        self._optional = optional | schedule.made_by_tool
        self._exchanges = exchanges
        self._matcher = matcher
        self._schedule = schedule
        self._incidents: dict[object, _Incident] = {}
        self._reached = -1
        self._overtaken_by: dict[int, int] = {}
        self._told = ToldDifferences()
        self._answered = 0

    @property
    def has_left_the_recording(self) -> bool:
        return len(self._incidents) > self._answered

    @property
    def has_kept_going(self) -> bool:
        return self._answered > 0

    @property
    def is_thorough(self) -> bool:
        """Tell whether to search the whole cassette. After many findings that takes minutes."""
        return len(self._incidents) - self._answered <= _MOST_DESCRIBED

    def answered_despite(self, request: Request, near: Nearest) -> None:
        """Note a changed request that gets its step's answer, if it has a new difference."""
        if new := self._told.tell(self._exchanges[near.index].request, request, near.differences):
            finding = self._changed(request, replace(near, differences=new), thorough=True)
            self._incidents[object()] = _Incident(finding, self._reached, was_answered=True)
            self._answered += 1

    def refused(self, refusal: Refusal) -> Finding:
        """Note a refused request, and return its finding as far as it is known now."""
        request = refusal.request
        key = (request.method, request.url, hash(request.content))
        incident = self._incidents.get(key)
        if incident is None and refusal.repeats is None:
            incident = self._retried_by(request)
        if incident:
            incident.count += 1
        else:
            incident = self._incidents[key] = _Incident(refusal, self._reached)
        self._last_refusal = incident
        return self._explain(refusal, self._matcher.unused, thorough=self.is_thorough)

    def served(self, index: int) -> None:
        """Note that an exchange was served, and whether that shows another to be out of order."""
        if incident := self._retried_by(self._exchanges[index].request):
            incident.retry_served, self._last_refusal = index, None
        early = self._overtaken_by.pop(index, None)
        if early is not None and early not in self._incidents:
            other = self._exchanges[index].request
            message = (
                f"came before step {index + 1} ({name_of_call(other.method, other.url)}), "
                "which it followed in the recording"
            )
            finding = self._finding("out_of_order", early, message)
            self._incidents[early] = _Incident(finding, index - 1)
        for earlier in self._schedule.overtaken_by(index):
            self._overtaken_by.setdefault(earlier, index)
        self._reached = max(self._reached, index)

    def findings(self, redactor: Redactor, *, allow_unused: bool) -> tuple[Finding, ...]:
        """Return the final findings. Those that follow from an earlier one come last."""
        unused = dict.fromkeys(self._matcher.unused)
        found: list[Finding] = []
        redactor.forget_work()  # A secret may have been learned since a request was refused.
        answered: list[Finding] = []
        for incident in self._incidents.values():
            if isinstance(incident.what, Finding):
                if incident.was_answered:
                    answered.append(_redacted(incident.what, redactor))
                else:
                    found.append(incident.what)
                continue
            refusal = replace(incident.what, request=redactor.request(incident.what.request))
            among = unused if incident.retry_served is None else [incident.retry_served]
            finding = self._explain(refusal, among, thorough=len(found) < _MOST_DESCRIBED)
            follows = bool(found) and _follows(finding, refusal.request, found)
            found.append(replace(finding, count=incident.count, follows=follows))
            if finding.kind == "changed" and finding.step:
                unused.pop(finding.step - 1, None)
        rest = found if allow_unused else self._with_missing(found, unused)
        if not answered:
            return tuple(rest)
        last = len(self._exchanges) + 1
        return tuple(sorted([*answered, *rest], key=lambda f: (f.follows, f.step or last)))

    def lacks_a_notice(self, index: int, notice: str) -> Finding:
        summary = "the notice of a background job or a subagent never came"
        difference = Difference(("$",), notice, ABSENT, summary)
        return self._finding(
            "changed", index, "lacks a notice, as does every later call", (difference,)
        )

    def _with_missing(self, found: list[Finding], unused: Iterable[int]) -> tuple[Finding, ...]:
        """Add a finding for each required exchange that was never asked for."""
        missing = dict.fromkeys(filter(self._is_required, unused))
        first_incident = next((i for i in self._incidents.values() if not i.was_answered), None)
        before: list[Finding] = []
        after: list[Finding] = []
        for index in missing:
            if first_incident and not self._was_skipped(index, first_incident, found[0]):
                after.append(self._missing(index, follows=True))
                continue
            # A run that stopped short has one cause, however many steps it left.
            earlier = (i for i in reversed(range(index)) if i not in self._optional)
            follows = index > self._reached and next(earlier, None) in missing
            before.append(self._missing(index, follows=follows))
        return tuple(sorted([*before, *found, *after], key=lambda finding: finding.follows))

    def _is_required(self, index: int) -> bool:
        return index not in self._optional and not is_idle_listener(self._exchanges[index])

    def _retried_by(self, request: Request) -> _Incident | None:
        """Return the latest refusal, if this request is another try at it."""
        incident = self._last_refusal
        if incident is None or not isinstance(incident.what, Refusal) or not self.is_thorough:
            return None
        if incident.what.reason or incident.what.repeats is not None:
            return None
        return incident if is_retry(incident.what.request, request) else None

    def _was_skipped(self, index: int, first: _Incident, finding: Finding) -> bool:
        """Tell whether the agent had already gone past this exchange when it first went wrong."""
        position = first.reached
        if finding.kind == "changed" and finding.step:
            position = finding.step - 1
        return index < position and index in self._schedule.alone

    def _missing(self, index: int, *, follows: bool) -> Finding:
        finding = self._finding("missing", index, NEVER_ASKED)
        hint = cold_cache_hint(self._exchanges[index].request)
        return replace(finding, follows=follows, hint=hint)

    def _explain(self, refusal: Refusal, unused: Iterable[int], *, thorough: bool) -> Finding:
        finding = self._why_refused(refusal, unused, thorough=thorough)
        return replace(finding, hint=refusal.hint) if refusal.hint else finding

    def _why_refused(self, refusal: Refusal, unused: Iterable[int], *, thorough: bool) -> Finding:
        request = refusal.request
        if refusal.reason:
            method, url = request.method, request.url
            return Finding("unexpected", refusal.reason, method, url, step=refusal.step)
        if refusal.repeats is not None:
            message = "was asked for again, and every recorded answer to it is used"
            return self._finding("exhausted", refusal.repeats, message)
        if near := self._matcher.nearest(request, unused, thorough=thorough):
            if self.has_kept_going:
                new = self._told.new(self._exchanges[near.index].request, request, near.differences)
                near = replace(near, differences=new or near.differences)
            return self._changed(request, near, thorough=thorough)
        message = "is like no recorded call that is still unused"
        hint = cold_cache_hint(request)
        return Finding("unexpected", message, request.method, request.url, hint=hint)

    def _changed(self, request: Request, near: Nearest, *, thorough: bool) -> Finding:
        """Return the finding for a request that differs from its nearest exchange."""
        self._matcher.used_rules |= near.tolerance.used_rules
        recorded = self._exchanges[near.index].request
        differences = list(near.differences)
        hint = None
        if thorough:
            request = notices.as_compared(recorded, request)
            for n, difference in enumerate(near.differences[:_MOST_DESCRIBED]):
                summary = difference.summary or describe(recorded, request, difference)
                call = near.tolerance.call_answered_at(difference.path)
                differences[n] = replace(
                    difference, summary=summary, call=call and spell_call(call)
                )
            if len(differences) <= _MOST_DESCRIBED:
                hint = hint_for(recorded.url, near.differences, self._is_in_files)
        message = f"differs from the recording in {plural(len(differences), 'place')}"
        return replace(self._finding("changed", near.index, message, tuple(differences)), hint=hint)

    def _finding(
        self, kind: Kind, index: int, message: str, differences: tuple[Difference, ...] = ()
    ) -> Finding:
        exchange = self._exchanges[index]
        request = exchange.request
        return Finding(
            kind, message, request.method, request.url, exchange.id, index + 1, differences
        )


def refusal_message(finding: Finding) -> str:
    """Return what the agent is told. It is short, as it may end up in a prompt or a log."""
    text = REFUSAL_PREFIX
    if finding.step:
        text += f" at step {finding.step}"
    text += f" ({finding.kind}): {finding.method} {finding.url} {finding.message}"
    if finding.differences:
        return f"{text}: " + "; ".join(map(one_line, finding.differences[:3]))
    return f"{text}. {finding.hint or ''}".rstrip()


def _redacted(finding: Finding, redactor: Redactor) -> Finding:
    """Mask the secrets that were learned after the finding was made."""
    differences = tuple(
        replace(
            each,
            actual=ABSENT if each.actual is ABSENT else redactor.value(each.actual, depth=2),
            tolerated=tuple(e._replace(text=redactor.text(e.text)) for e in each.tolerated),
        )
        for each in finding.differences
    )
    hint = finding.hint and redactor.text(finding.hint)
    return replace(finding, differences=differences, hint=hint)


def spell_call(call: ToolCall) -> str:
    command = command_of(call)
    what = command.text if command and command.text else jsontree.text(call.arguments)
    return f"{call.name}: {clip(what, 200)}"


def _follows(finding: Finding, request: Request, earlier: list[Finding]) -> bool:
    """Tell whether it carries an earlier refusal's message, or only repeats earlier differences."""
    if REFUSAL_PREFIX.encode() in request.content:
        return True
    if not finding.differences:
        return False
    shown: set[str] = set()
    for other in earlier[:_MOST_DESCRIBED]:
        if not other.follows:
            shown.update(map(one_line, other.differences))
    return all(one_line(difference) in shown for difference in finding.differences)
