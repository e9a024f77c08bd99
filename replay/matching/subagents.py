"""Find the model calls of subagents that ran side by side.

Each waits for its own tools, so their calls interleave by chance, even where no two overlapped.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from ...traffic.cassette.model import Exchange
from ...traffic.providers.decode import Decoder
from ...traffic.providers.step import Step
from ...traffic.wire import walk

_STARTS_ONE = r"(?i:agent|task|delegat)"
_MAY_START_ONE = re.compile(rf'"name": ?"[\w.-]*?{_STARTS_ONE}'.encode())
_SHORTEST_TASK = 12


def side_by_side(exchanges: Sequence[Exchange]) -> set[int]:
    """Return the calls of each subagent that was started with another, or that ran beside its lead.

    A subagent is a conversation that opens with the text that an earlier tool call gave it.
    """
    if not any(each.response and _MAY_START_ONE.search(each.response.body) for each in exchanges):
        return set()
    decoder = Decoder(exchanges)
    steps = {n: step for n, each in enumerate(exchanges) if (step := decoder.step(each))}
    openings = {index: _opening_of(step) for index, step in steps.items()}
    started: list[tuple[int, list[int]]] = []
    for starter, step in steps.items():
        for task in _tasks_in(step):
            if task not in openings[starter]:
                calls = [n for n, opening in openings.items() if n > starter and task in opening]
                started += [(starter, calls)] if calls else []
    at_once = Counter(starter for starter, _ in started)
    found: set[int] = set()
    for starter, calls in started:
        lead_went_on = openings[starter] in map(openings.get, range(starter + 1, calls[-1]))
        if at_once[starter] > 1 or lead_went_on:
            found.update(calls)
    return found


def _tasks_in(step: Step) -> list[str]:
    """Take the longest text among the arguments of each call that may start a subagent."""
    calls = [call for call in step.tool_calls if re.search(_STARTS_ONE, call.name)]
    tasks = [max((t for _, t in walk.texts(c.arguments)), key=len, default="") for c in calls]
    return [task for task in tasks if len(task) >= _SHORTEST_TASK]


def _opening_of(step: Step) -> str:
    opening = takewhile(lambda message: message.role != "assistant", step.prompt.messages)
    return "\n".join(message.text for message in opening if message.role == "user")
