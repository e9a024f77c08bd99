"""Keeps one span for each call, where a framework and an SDK have both written one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from .model_call import ModelCall
from .tool_calls import is_tool

_CLOCK_SLACK = 5_000_000
"""Nanoseconds by which an inner span may stick out. Some instrumentations have a coarser clock."""


def without_repeats(calls: list[ModelCall]) -> list[ModelCall]:
    """`calls` are in start order."""
    inside: dict[ModelCall, list[ModelCall]] = {}
    for outer, inner in _nested(calls):
        inside.setdefault(outer, []).append(inner)
    dropped: set[ModelCall] = set()
    stands_for: dict[ModelCall, list[ModelCall]] = {}

    def resolve(call: ModelCall) -> list[ModelCall]:
        inner = [each for one in inside.get(call, ()) for each in stands_for.get(one, [one])]
        if (
            not call.span.exception()
        ):  # A try that failed was made again, and the caller never knew.
            dropped.update(each for each in inner if each.span.exception())
            inner = [each for each in inner if each not in dropped]
        if len(inner) > 1 and not all(each.gap for each in inner):
            kept = inner  # It went round a loop of calls.
        else:
            kept = [max([*inner, call], key=_detail)]
            for other in (*inner[-1:], call):
                _fill_in(kept[0], other)
        dropped.update({call, *inner}.difference(kept))
        return kept

    for call in sorted(inside, key=lambda each: (each.span.end or 0) - (each.span.start or 0)):
        stands_for[call] = resolve(call)
    return [call for call in calls if call not in dropped]


def _nested(calls: list[ModelCall]) -> Iterator[tuple[ModelCall, ModelCall]]:
    """Yield each call that is part of another, after that other one."""
    by_span = {call.span: call for call in calls}
    loose: list[ModelCall] = []
    for call in calls:
        above = islice(call.span.lineage(), 1, None)
        # A call that a tool makes is one of its own.
        nearest = next((span for span in above if span in by_span or is_tool(span)), None)
        if nearest and nearest in by_span and nearest is not call.span:
            yield by_span[nearest], call
        else:
            loose.append(call)
    # Instrumentations that do not share a context leave their spans side by side.
    running: list[ModelCall] = []
    for call in loose:
        running = [each for each in running if (each.span.end or 0) >= (call.span.start or 0)]
        if outer := next((each for each in running if _are_one_call(each, call)), None):
            running.remove(outer)
            yield outer, call
        running.append(call)


def _are_one_call(first: ModelCall, second: ModelCall) -> bool:
    if first.span.scope == second.span.scope:
        return False
    if first.reply.id and second.reply.id:
        return first.reply.id == second.reply.id
    if (second.span.end or 0) > (first.span.end or 0) + _CLOCK_SLACK:
        return False
    is_related = first.span.trace == second.span.trace
    if first.gap or second.gap:
        return is_related and first.span.parent is second.span.parent
    is_alone = first.span.parent is None and second.span.parent is None
    return (is_related or is_alone) and _gist(first) == _gist(second)


def _gist(call: ModelCall) -> object:
    asked = [message.text for message in call.messages if message.role == "user"]
    reply = call.reply.message
    return asked, reply and (reply.text, reply.tool_calls)


def _detail(call: ModelCall) -> tuple[bool, bool, bool]:
    return call.gap is None, call.is_whole, call.tools is not None


def _fill_in(kept: ModelCall, other: ModelCall) -> None:
    kept.model = kept.model or other.model
    kept.reply = replace(
        kept.reply, id=kept.reply.id or other.reply.id, usage=kept.reply.usage or other.reply.usage
    )
