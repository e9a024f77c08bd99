"""Decides whether a cassette holds several users' conversations, or one agent's run.

An ordinary agent may send IDs too: a new one with each call, or a trace for each task in turn.

IDs get branches of their own only if each covers several model calls, and they overlap in time.
"""

import re
from collections.abc import Sequence

from ...settings.model import Settings
from ...traffic.cassette import local
from ...traffic.cassette.model import Cassette, Exchange
from ...traffic.wire import walk
from ..model import Call

_TRACE_ID = re.compile(r"[0-9a-f]{32}")


def may_have_many_users(cassette: Cassette, settings: Settings) -> bool:
    """Tell it from what was stated when it was recorded or read, and not from its traffic."""
    exchanges = cassette.exchanges
    stated = any(
        each.inbound or each.replica or states_its_conversation(each) for each in exchanges
    )
    return stated or bool(settings.conversation_from)


def states_its_conversation(exchange: Exchange) -> bool:
    """Leave out a local tool, which is given the trace of any program that has one."""
    return bool(exchange.conversation) and local.tool_name(exchange.request) is None


def has_conversations(cassette: Cassette, calls: Sequence[Call], settings: Settings) -> bool:
    """Tell whether the calls of each ID are to be read apart from the others."""
    if any(call.turn or call.exchange.replica for call in calls):
        return True
    if may_have_many_users(cassette, settings):
        names = {call.conversation for call in calls}
        return None not in names or len(names) > 2
    return _ids_tell_users_apart(cassette, calls)


def drop_unknown_traces(calls: Sequence[Call]) -> None:
    """Forget a trace that only local tools have, where other IDs name the conversations."""
    known = {call.conversation for call in calls if call.kind != "local"}
    for call in calls if known - {None} else ():
        if call.conversation not in known and _TRACE_ID.fullmatch(call.conversation or ""):
            call.conversation = None


def _ids_tell_users_apart(cassette: Cassette, calls: Sequence[Call]) -> bool:
    """Tell whether the IDs in the headers stand for conversations that are each on their own."""
    by_id: dict[str, list[Call]] = {}
    for call in calls:
        if call.conversation and call.is_turn:
            by_id.setdefault(call.conversation, []).append(call)
    groups = list(by_id.values())
    if len(groups) < 2 or all(sum(not call.error for call in group) < 2 for group in groups):
        return False
    handed_over = {text for group in groups for text in _handed_over(group)}
    if any(_is_part_of_another(group[0], handed_over) for group in groups[1:]):
        return False
    is_served = cassette.closing is None or cassette.closing.exit_code is None
    return (is_served and not cassette.header.command) or _overlap(groups)


def _handed_over(group: list[Call]) -> set[str]:
    """Return the texts that a model gave its tools, less those that it only repeated."""
    asked = [each.arguments for call in group if call.step for each in call.step.tool_calls]
    said = {message.text for message in group[0].prompt.messages}
    return {text for _, text in walk.texts(asked) if " " in text} - said


def _is_part_of_another(first: Call, handed_over: set[str]) -> bool:
    last = first.prompt.messages[-1:]
    return bool(first.exchange.parent) or any(m.tool_results or m.text in handed_over for m in last)


def _overlap(groups: list[list[Call]]) -> bool:
    busy_until = 0.0
    for group in groups:
        if (group[0].exchange.start or 0) < busy_until:
            return True
        busy_until = max(call.exchange.start or 0 for call in group)
    return False
