"""Follows a tool's answer back to the arguments that asked for it, and to who chose them."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from urllib.parse import parse_qsl, unquote, urlsplit

from ...traffic.cassette.model import Document, Request, header
from ...traffic.providers.shapes import as_text, at
from ...traffic.wire import jsontree, utf8, walk
from ...traffic.wire.jsontree import Json
from ..model import Call, ToolUse, Trajectory
from ..tools import named_tool
from .passages import Passage, Source, call_target
from .searching import TextSearch
from .sightings import Sighting, sightings

_MOST_CALLS = 8
_MOST_ARGUMENTS = 20
_SHORTEST_FOLLOWED = 3
"""A shorter value, such as 1 or 20, stands in many a text by chance."""


@dataclass(frozen=True, slots=True)
class Argument:
    name: str
    value: Json
    chosen_by: Source
    origin: Sighting | None
    """Where the value stood before this call. `None` if the caller was the first to say it."""


@dataclass(frozen=True, slots=True)
class Asker:
    """A call that asked a tool for an answer: a model's tool call, or the application's request."""

    step: int
    agent: str | None
    source: Source
    name: str
    arguments: tuple[Argument, ...]
    more_arguments: int
    """How many were left out, past the most that are followed."""


def askers(trajectory: Trajectory, passages: Sequence[Passage], answer: Sighting) -> list[Asker]:
    """Return the calls that led to a tool's answer, the nearest first.

    An argument that came from an earlier tool's answer is followed on to the calls for that one.
    """
    found: list[Asker] = []
    seen: set[Call | ToolUse] = set()
    answers = deque([answer])
    while answers and len(found) < _MOST_CALLS:
        for call in _calls_behind(trajectory, answers.popleft()):
            if call not in seen:
                seen.add(call)
                found.append(_asker(call, passages))
                answers += [each.origin for each in found[-1].arguments if each.origin]
    return found[:_MOST_CALLS]


def _calls_behind(trajectory: Trajectory, answer: Sighting) -> Iterator[Call | ToolUse]:
    """Yield the recorded request that got this answer, and then the model's call of the tool."""
    if answer.source != "tool" or answer.step is None:
        return
    call, use = trajectory.calls[answer.step - 1], answer.tool
    if call.kind != "model":
        use = call.tool
        is_passed_on = use and use.asked and jsontree.identical(use.arguments, _sent(call)[1])
        if not is_passed_on:
            yield call
    if use and use.asked:
        yield use


def _asker(call: Call | ToolUse, passages: Sequence[Passage]) -> Asker:
    source: Source
    if isinstance(call, ToolUse):
        step, source, name, given = call.step, "model", call.name, call.arguments
    else:
        step, source, (name, given) = call.number, "application", _sent(call)
    before = takewhile(lambda passage: (passage.step, passage.source) != (step, source), passages)
    # A tool's definition lists the values that may be chosen, and chooses none of them.
    earlier = [each for each in before if not each.incidental and not each.is_definition]
    root = () if isinstance(given, dict) else ("input",)
    fields = [] if given in (None, {}) else list(walk.leaves(given, root))
    arguments: list[Argument] = []
    for path, value in fields[:_MOST_ARGUMENTS]:
        origin = _origin(value, earlier)
        field = jsontree.format_path(path)
        arguments.append(Argument(field, value, origin.source if origin else source, origin))
    return Asker(step, call.agent, source, name, tuple(arguments), len(fields) - len(arguments))


def _origin(value: Json, earlier: Sequence[Passage]) -> Sighting | None:
    if value is None or isinstance(value, bool | dict | list):
        return None
    text = as_text(value).strip()
    if len(text) < _SHORTEST_FOLLOWED or text.lower() in ("true", "false", "null"):
        return None
    return next(sightings(TextSearch(text, whole_words=True), earlier), None)


def _sent(call: Call) -> tuple[str, Json]:
    """Return the name and the arguments of a recorded call."""
    name, arguments = named_tool(call)
    if name is not None:
        return name, arguments
    if call.prompt.operation:
        return call.prompt.operation, at(call.body, "params")
    return call_target(call), _http_arguments(call.exchange.request)


def _http_arguments(request: Request) -> dict[str, Json]:
    url = urlsplit(request.url)
    arguments: dict[str, Json] = {}
    fields = parse_qsl(url.query, keep_blank_values=True)
    if isinstance(request.body, Document):
        body = request.body.value
        arguments |= body if isinstance(body, dict) else {"body": body}
    elif "urlencoded" in header(request.headers, "content-type"):
        fields += parse_qsl(utf8.decode(request.body), keep_blank_values=True)
    elif request.body:
        arguments["body"] = utf8.decode(request.body)
    for name, value in fields:
        arguments[name] = [arguments[name], value] if name in arguments else value
    # In a call such as `GET /orders/A17`, the end of the path is the argument.
    if not arguments and (last_part := url.path.rstrip("/").rpartition("/")[2]):
        arguments["path"] = unquote(last_part)
    return arguments
