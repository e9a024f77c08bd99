"""One function for each key of a contract.

What was seen can break a rule whatever else is missing. That nothing broke it is a pass only if
nothing is missing: see `gaps.py`.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from ...traffic.text import clip, plural
from ...traffic.user_names import names_in
from ..model import ToolUse, Totals, Trajectory, errors_in
from . import gaps
from .arguments import breaches
from .gaps import Note
from .model import ArgumentRule, OrderRule, RuleResult
from .names import is_among, listed_tools, not_offered

type _Amount = tuple[float, int]
"""What a step adds to a sum that has a limit, and that step."""

type _Results = Iterator[RuleResult]


def _require_tools(run: Trajectory, names: Sequence[str]) -> _Results:
    for name in listed_tools(run, names):
        if uses := _uses(run, name):
            yield RuleResult(name, "pass", f"called {plural(len(uses), 'time')}", (uses[0].step,))
        elif missing := gaps.hidden_tool_calls(run):
            yield _judge(name, [], missing, "")
        else:
            called = ", ".join(dict.fromkeys(use.name for use in run.tools)) or "no tool"
            yield RuleResult(name, "fail", f"never called; the run called {clip(called, 200)}")


def _forbid_tools(run: Trajectory, names: Sequence[str]) -> _Results:
    for name in listed_tools(run, names):
        broken = [Note(f"{use.name} was called", use.step) for use in _uses(run, name)]
        missing = gaps.in_tool_calls(run) + gaps.misspelled_ban(run, name)
        yield _judge(name, broken, missing, not_offered(run, name) or "never called")


def _max_calls(run: Trajectory, limits: Mapping[str, int]) -> _Results:
    each = [(name, limit) for key, limit in limits.items() for name in listed_tools(run, [key])]
    for name, limit in each:
        amounts = [(1, use.step) for use in _uses(run, name)]
        check_name = gaps.misspelled_ban if limit == 0 else gaps.unknown_tools
        missing = gaps.in_tool_calls(run) + check_name(run, name)
        result = _judge_sum(limit, amounts, missing, _count_of("call"))
        yield replace(result, subject=f"{name} {limit}")


def _order(run: Trajectory, rules: Sequence[OrderRule]) -> _Results:
    for rule in rules:
        first_step = min((use.step for use in _uses(run, rule.first)), default=len(run.calls) + 1)
        later_uses = _uses(run, rule.then)
        too_early = [use for use in later_uses if use.step <= first_step]
        broken = [Note(f"{use.name} had no {rule.first} before it", use.step) for use in too_early]
        missing = gaps.in_tool_calls(run) + gaps.unknown_tools(run, rule.first, rule.then)
        missing += gaps.unassigned_uses(run, rule.then)
        if_fine = "in that order" if later_uses else f"{rule.then} was never called"
        yield _judge(f"{rule.first} before {rule.then}", broken, missing, if_fine)


def _arguments(run: Trajectory, rules: Sequence[ArgumentRule]) -> _Results:
    for rule in rules:
        uses = _uses(run, rule.tool)
        broken: list[Note] = []
        missing = gaps.in_tool_calls(run) + gaps.unknown_tools(run, rule.tool)
        for use in uses:
            for status, message in breaches(rule, use.arguments):
                notes = broken if status == "fail" else missing
                notes.append(Note(message, use.step))
        held = f"holds in {plural(len(uses), 'call')}"
        if_fine = held if uses else f"{rule.tool} was never called"
        yield _judge(f"{rule.tool} {rule.path}", broken, missing, if_fine)


def _allowed_models(run: Trajectory, entries: Sequence[str]) -> _Results:
    patterns = (*entries, *names_in(*entries))
    broken: list[Note] = []
    missing = gaps.in_model_calls(run)
    used: set[str] = set()
    for call in run.calls:
        if call.kind != "model":
            continue
        model = call.requested_model
        if model is None:
            missing.append(Note("the call names no model", call.number))
        elif is_among(model, patterns):
            used.add(model)
        else:
            broken.append(Note(f"{model} is not allowed", call.number))
    yield _judge(", ".join(entries), broken, missing, f"used {', '.join(sorted(used))}")


def _allowed_hosts(run: Trajectory, entries: Sequence[str]) -> _Results:
    patterns = [re.sub(r"^\w+://|/$", "", each) for each in names_in(*entries)]
    broken: list[Note] = []
    for call in run.calls:
        if call.kind in ("local", "inbound"):
            continue
        url = urlsplit(call.exchange.request.url)
        host_and_port = url.netloc.rpartition("@")[2]
        if not (is_among(url.hostname or "", patterns) or is_among(host_and_port, patterns)):
            broken.append(Note(f"{url.hostname} is not allowed", call.number))
    yield _judge(", ".join(patterns), broken, gaps.cut_off(run), "no other host was called")


def _exit_code(run: Trajectory, wanted: int) -> _Results:
    if run.exit_code is None:
        missing = gaps.cut_off(run) or [Note("no exit code was recorded")]
        yield _judge(str(wanted), [], missing, "")
        return
    status = "pass" if run.exit_code == wanted else "fail"
    yield RuleResult(str(wanted), status, f"exited with {run.exit_code}")


def _no_errors(run: Trajectory, _: bool) -> _Results:
    broken = [Note(clip(error, 200), step) for step, error in errors_in(run, run.calls)]
    yield _judge("", broken, gaps.cut_off(run) + gaps.unfinished(run), "no call failed")


def _max_steps(run: Trajectory, limit: int) -> _Results:
    amounts = [(1, call.number) for call in run.calls]
    yield _judge_sum(limit, amounts, gaps.cut_off(run), _count_of("step"))


def _max_model_calls(run: Trajectory, limit: int) -> _Results:
    amounts = [(1, call.number) for call in run.calls if call.kind == "model"]
    missing = gaps.cut_off(run) + gaps.not_decoded(run)
    yield _judge_sum(limit, amounts, missing, _count_of("model call"))


def _max_tool_calls(run: Trajectory, limit: int) -> _Results:
    amounts = [(1, use.step) for use in run.tools]
    yield _judge_sum(limit, amounts, gaps.in_tool_calls(run), _count_of("tool call"))


def _max_duration(run: Trajectory, limit: float) -> _Results:
    missing = gaps.cut_off(run)
    if run.duration is None and not missing:
        missing = [Note("no duration was recorded")]
    taken = max([run.duration or 0, *(call.exchange.end or 0 for call in run.calls)])
    message = f"took {taken:.10g} s"
    broken: list[Note] = []
    if taken > limit:
        late_steps = (call.number for call in run.calls if (call.exchange.end or 0) > limit)
        broken.append(Note(message, next(late_steps, None)))
    yield _judge(f"{limit:.15g}", broken, missing, message)


def _max_tokens(run: Trajectory, limit: int) -> _Results:
    amounts = [(Totals.of([call]).tokens, call.number) for call in run.calls]
    yield _judge_sum(limit, amounts, gaps.in_tokens(run), _count_of("token"))


def _max_cost(run: Trajectory, limit: float) -> _Results:
    amounts = [(call.cost or 0, call.number) for call in run.calls if call.billed]
    yield _judge_sum(limit, amounts, gaps.in_cost(run), _exact_dollars)


def _no_stale(run: Trajectory, _: bool) -> _Results:
    message = "its answer was given to an earlier request"
    broken = [Note(message, call.number) for call in run.calls if call.exchange.stale]
    yield _judge("", broken, gaps.cut_off(run), "no step is stale")


RULES: dict[str, Callable[[Trajectory, Any], _Results]] = {
    "require_tools": _require_tools,
    "forbid_tools": _forbid_tools,
    "max_calls": _max_calls,
    "order": _order,
    "arguments": _arguments,
    "allowed_models": _allowed_models,
    "allowed_hosts": _allowed_hosts,
    "exit_code": _exit_code,
    "no_errors": _no_errors,
    "max_steps": _max_steps,
    "max_model_calls": _max_model_calls,
    "max_tool_calls": _max_tool_calls,
    "max_duration": _max_duration,
    "max_tokens": _max_tokens,
    "max_cost": _max_cost,
    "no_stale": _no_stale,
}


def _judge(subject: str, broken: list[Note], missing: list[Note], if_fine: str) -> RuleResult:
    """Fail if anything broke the rule. Otherwise pass, unless something is missing."""
    if broken:
        return RuleResult(subject, "fail", broken[0].message, _steps_of(broken))
    if missing:
        return RuleResult(subject, "unknown", missing[0].message, _steps_of(missing))
    return RuleResult(subject, "pass", if_fine)


def _steps_of(notes: list[Note]) -> tuple[int, ...]:
    # The message is the first note's, so it must not be shown with another note's step.
    if notes[0].step is None:
        return ()
    return tuple(dict.fromkeys(note.step for note in notes if note.step))


def _judge_sum(
    limit: float, amounts: Sequence[_Amount], missing: list[Note], describe: Callable[[float], str]
) -> RuleResult:
    """Hold a sum to its limit. A failure names the step at which the sum went over."""
    total = 0.0
    steps_over: list[int] = []
    for size, step in amounts:
        total = round(total + size, 12)
        if total > limit:
            steps_over.append(step)
    in_all = f"at least {describe(total)}" if missing else describe(total)
    broken = [Note(f"over the limit, with {in_all} in all", step) for step in steps_over[:1]]
    return _judge(f"{limit:.15g}", broken, missing, describe(total))


def _exact_dollars(total: float) -> str:
    """Keep every digit, so that a sum just over its limit does not look equal to it."""
    return "$" + f"{total:.12f}".rstrip("0").rstrip(".")


def _count_of(noun: str) -> Callable[[float], str]:
    return lambda total: plural(int(total), noun)


def _uses(run: Trajectory, pattern: str) -> list[ToolUse]:
    return [use for use in run.tools if is_among(use.name, [pattern])]
