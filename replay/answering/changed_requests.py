"""`keep_going`: find the recorded step that a changed request plainly stands for.

That step is due next, and has the same endpoint. For a model it is also the same turn of the same
conversation. If several such steps are due, one has to be nearer than all the others.
"""

from collections.abc import Collection, Sequence
from itertools import islice

from ...traffic.cassette.model import Document, Exchange, Request
from ...traffic.providers.decode import Decoder, api_of, is_to_a_model, layout_of
from ...traffic.providers.shapes import items
from ...traffic.providers.step import Prompt
from ...traffic.wire.jsontree import value_at
from ..difference import ABSENT, Difference
from ..matching.matcher import Matcher, Nearest
from ..matching.order import Schedule
from ..matching.view import resembles, view_of
from ..reasons import notices

_MOST_AHEAD = 256
_NAME_THE_OPERATION = {
    ("$", "method"),  # JSON-RPC
    ("$", "params", "name"),  # An MCP tool
    ("$", "operationName"),  # GraphQL
    ("$", "type"),  # A message on a WebSocket
    ("query", "Action"),
    ("form", "Action"),
}


class DueSteps:
    def __init__(
        self,
        exchanges: Sequence[Exchange],
        matcher: Matcher,
        schedule: Schedule,
        left_out: Collection[int],
    ) -> None:
        self._exchanges, self._matcher, self._schedule = exchanges, matcher, schedule
        self._left_out = left_out
        self._turns: dict[int, int] = {}

    def stood_for_by(self, request: Request) -> Nearest | None:
        turns = _turns_in(request)
        due = [index for index in self._due() if self._recorded_turns(index) == turns]
        view = view_of(request)
        found: list[Nearest] = []
        for index in due:
            recorded = self._exchanges[index].request
            old = view_of(recorded)
            if resembles(old, view) and old["headers"] == view["headers"]:
                near = self._matcher.compare(index, request)
                if _is_the_same_call(recorded, request, near.differences, has_begun=bool(turns)):
                    found.append(near)
        best = min(found, key=lambda near: len(near.differences), default=None)
        if best is None or not best.differences:
            return None
        if not turns and self._matcher.repeated(request, thorough=False) is not None:
            return None
        ties = [near for near in found if len(near.differences) == len(best.differences)]
        return best if all(near.differences == best.differences for near in ties) else None

    def _due(self) -> list[int]:
        schedule = self._schedule
        # Only a call that ran alone shows that the agent has gone past another.
        reached = max(filter(schedule.was_asked, schedule.alone), default=-1)
        ahead = (
            index
            for index in self._matcher.unused
            if index not in self._left_out and (index > reached or index not in schedule.alone)
        )
        return [index for index in islice(ahead, _MOST_AHEAD) if not schedule.would_overtake(index)]

    def _recorded_turns(self, index: int) -> int:
        if index not in self._turns:
            self._turns[index] = _turns_in(self._exchanges[index].request)
        return self._turns[index]


def _turns_in(request: Request) -> int:
    """Count the items of a conversation that the model wrote."""
    if not is_to_a_model(request) or not isinstance(request.body, Document):
        return 0
    layout = layout_of(api_of(request))
    history = [item for key in layout.history_keys for item in items(request.body.value, key)]
    return sum(
        layout.role_of(item) == "assistant" or layout.block_of(item) == "tool call"
        for item in history
    )


def let_pass_from_now_on(recorded: Request, live: Request, near: Nearest) -> None:
    """Spare the later turns of a conversation from comparing these changed messages again."""
    old, new = near.tolerance.recorded.view, view_of(notices.as_compared(recorded, live))
    paths = [each.path for each in near.differences if each.summary != notices.CHANGED]
    have_shifted = any(len(path) == 3 and isinstance(path[2], int) for path in paths)
    if not have_shifted and not near.tolerance.have_messages_moved:
        for path in {path[:3] for path in paths}:
            near.tolerance.note_passed(path, value_at(old, path), value_at(new, path))


def is_to_another_endpoint(differences: Sequence[Difference]) -> bool:
    paths = [difference.path for difference in differences]
    return any(path[0] in ("method", "url") or path in _NAME_THE_OPERATION for path in paths)


def _is_the_same_call(
    recorded: Request, live: Request, differences: Sequence[Difference], *, has_begun: bool
) -> bool:
    if is_to_another_endpoint(differences):
        return False
    if not is_to_a_model(recorded):
        return True
    compared = notices.as_compared(recorded, live)
    if any(_is_in_what_the_model_said(compared, each) for each in differences):
        return False
    decoder = Decoder()
    old, new = (None, None) if has_begun else (decoder.prompt(recorded), decoder.prompt(live))
    return not (old and new and _is_another_agent(old, new))


def _is_in_what_the_model_said(live: Request, difference: Difference) -> bool:
    """Tell whether the model's own words differ, and not just a mark that the client puts there."""
    layout, view, path = layout_of(api_of(live)), view_of(live), difference.path
    is_on_one_side = difference.recorded is ABSENT or difference.actual is ABSENT
    is_part_of_a_turn = isinstance(path[-1], int) and len(path) > 3
    if difference.summary == notices.CHANGED or (is_on_one_side and not is_part_of_a_turn):
        return False
    if layout.part_at(view, path) in ("tool call", "earlier reply") or path == (
        "$",
        "conversation",
    ):
        return True
    is_in_history = layout.purpose_at(path) == "history"
    return is_in_history and layout.role_of(value_at(view, path[:3])) == "assistant"


def _is_another_agent(old: Prompt, new: Prompt) -> bool:
    """Tell whether two of these are mostly new: its system prompt, its task and its tools."""
    pairs = zip(_words_in(old), _words_in(new), strict=True)
    return sum(2 * len(before & now) < max(len(before), len(now)) for before, now in pairs) > 1


def _words_in(prompt: Prompt) -> list[set[str]]:
    task = {word for message in prompt.messages for word in message.text.split()}
    return [set((prompt.system or "").split()), task, {tool.name for tool in prompt.tools}]
