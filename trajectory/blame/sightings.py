"""Finds each place in a run where a text appears, and says who wrote it there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...traffic.validation import NOT_IN_JSON
from ..model import ToolUse
from .passages import Passage, Source
from .searching import Snippet, TextSearch


@dataclass(frozen=True, slots=True)
class Sighting:
    step: int | None
    agent: str | None
    source: Source
    where: str
    excerpt: str
    snippet: Snippet = field(metadata=NOT_IN_JSON)
    """The same text, split around the match."""
    tool: ToolUse | None = field(metadata=NOT_IN_JSON)
    """For a tool's result as a model was told it: the use of the tool."""
    stubbed: bool = False
    """Whether a stub said it, and no real tool."""


def sightings(search: TextSearch, passages: Iterable[Passage]) -> Iterator[Sighting]:
    last: Sighting | None = None
    for passage in passages:
        # Incidental text repeats the content of its call, which was just reported.
        is_same_side = last and (last.step, last.source) == (passage.step, passage.source)
        if passage.incidental and is_same_side:
            continue
        if snippet := search.find(passage):
            agent, source = _agent(search, passage), _source(search, passage)
            step, where = passage.step, passage.where
            excerpt, is_stubbed = "".join(snippet), passage.stubbed and source == "tool"
            last = Sighting(step, agent, source, where, excerpt, snippet, passage.tool, is_stubbed)
            yield last


def _source(search: TextSearch, passage: Passage) -> Source:
    if passage.retells and not any(search.find(returned) for returned in passage.retells):
        return "application"  # The tool's own calls never returned it, so code added it.
    return passage.source


def _agent(search: TextSearch, passage: Passage) -> str | None:
    return next((quoted.agent for quoted in passage.quotes if search.find(quoted)), passage.agent)
