"""Finds the tools that failed runs used otherwise than the passed runs of the same task.

A model as the suspect says nothing of what went wrong. This only counts, and tests nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..model import Trajectory
from .runs import RunSummary


@dataclass(frozen=True)
class ToolsAsked:
    task: int
    """Equal for runs that opened with the same message."""
    names: frozenset[str]

    @classmethod
    def of(cls, run: Trajectory) -> "ToolsAsked":
        messages = (each for call in run.calls for each in call.prompt.messages)
        opening = next((each.text for each in messages if each.role == "user"), "")
        names = (each.name for call in run.calls for each in call.all_tool_calls)
        return cls(hash(opening), frozenset(names))


@dataclass(frozen=True)
class Departure:
    tool: str
    is_left_out: bool
    """Whether every passed run of the task called it. If not, none did."""
    runs: list[RunSummary]


def departures(runs: Sequence[RunSummary], asked: Sequence[ToolsAsked]) -> list[Departure]:
    """List the commonest first. `asked` has an entry for each run."""
    passed = defaultdict[int, list[frozenset[str]]](list)
    for run, tools in zip(runs, asked, strict=True):
        if run.judgement.passed:
            passed[tools.task].append(tools.names)
    found = defaultdict[tuple[str, bool], list[RunSummary]](list)
    for run, tools in zip(runs, asked, strict=True):
        if run.judgement.passed is False and (usual := passed.get(tools.task)):
            for name in usual[0].intersection(*usual) - tools.names:
                found[name, True].append(run)
            for name in tools.names.difference(*usual):
                found[name, False].append(run)
    listed = [Departure(*key, failed) for key, failed in sorted(found.items())]
    return sorted(listed, key=lambda each: -len(each.runs))
