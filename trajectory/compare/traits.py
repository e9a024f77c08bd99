"""Lists what a run did, in terms that do not depend on the number of a step.

A trait such as "`update` was given `archive: true`" is the same trait at step 2 of one run and at
step 7 of another. That is how runs of different lengths are aligned.
"""

import re
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice, pairwise
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from ...settings.model import Settings
from ...traffic.providers.shapes import obj
from ...traffic.wire import jsontree, utf8, walk
from ...traffic.wire.jsontree import Json
from ..model import Call, ToolUse, Trajectory
from ..tools import result_text

type Kind = Literal[
    "model",
    "setting",
    "retry",
    "error",
    "tool",
    "argument",
    "order",
    "result",
    "state",
    "phrase",
]
type Relation = Literal["is", "given", "at_least", "at_most", "contains", "before"]

REQUEST, REPLY, RESULT = range(3)

_LONGEST_VALUE = 80
"""A longer text counts only by its words."""
_MOST_WORDS = 4000
"""Of one text: half from its start and half from its end."""
_MOST_FIELDS = 1000
_MOST_ORDERED_TOOLS = 60
_WORD = re.compile(r"\w+(?:['’.-]\w+)*")
_ID_IN_PATH = re.compile(r"(?<=/)(?!v\d+(?:/|$))[^/]*\d[^/]*")


class Trait(NamedTuple):
    kind: Kind
    owner: str
    """The tool, model, or place in the conversation that it belongs to."""
    path: str = ""
    """The field, within a tool's arguments or result."""
    relation: Relation = "is"
    value: str = "null"
    """As JSON, so that `1` and `true` stay apart."""

    @property
    def subject(self) -> str:
        if not self.path or self.path.startswith("["):
            return self.owner + self.path
        return f"{self.owner}.{self.path}"

    @property
    def parsed_value(self) -> Json:
        return jsontree.loads(self.value)

    @property
    def is_wording(self) -> bool:
        return self.relation == "contains"


class RunMoment(NamedTuple):
    step: int
    phase: int
    """`REQUEST`, `REPLY` or `RESULT`."""


@dataclass
class Traits:
    first: dict[Trait, RunMoment] = field(default_factory=dict[Trait, RunMoment])
    """When the run first showed each trait."""
    numbers: dict[Trait, list[tuple[float, RunMoment]]] = field(
        default_factory=dict[Trait, list[tuple[float, RunMoment]]]
    )
    """The numbers in each field. Which limits are worth a test depends on the other runs."""
    places: dict[str, RunMoment] = field(default_factory=dict[str, RunMoment])
    """When the run last came to each place where a phrase can stand."""

    def add(self, trait: Trait, moment: RunMoment) -> None:
        self.first[trait] = min(self.first.get(trait, moment), moment)

    def add_number(self, of: Trait, number: float, moment: RunMoment) -> None:
        self.numbers.setdefault(of, []).append((number, moment))

    def add_words(self, of: Trait, text: str, moment: RunMoment) -> None:
        words = _WORD.findall(text.casefold())
        if len(words) > _MOST_WORDS:
            del words[_MOST_WORDS // 2 : -_MOST_WORDS // 2]
        if of.kind == "phrase":
            self.places[of.owner] = moment
        for phrase in {*words, *map(" ".join, pairwise(words))}:
            value = sys.intern(f'"{phrase}"')
            self.add(Trait(of.kind, of.owner, of.path, "contains", value), moment)

    def add_fields(self, kind: Kind, owner: str, data: Json, moment: RunMoment) -> None:
        for path, value in islice(_fields(data), _MOST_FIELDS):
            place = Trait(kind, owner, path)
            if path:
                self.add(place._replace(relation="given"), moment)
            if isinstance(value, str):
                self.add_words(place, value, moment)
            elif isinstance(value, int | float) and not isinstance(value, bool):
                if abs(value) < 1e300:  # Not NaN or infinity, which have no order.
                    self.add_number(place, value, moment)
            if not isinstance(value, str) or len(value) <= _LONGEST_VALUE:
                self.add(place._replace(value=spelled(value)), moment)


def spelled(value: Json) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    return jsontree.text(value)


def traits_of(trajectory: Trajectory, settings: Settings) -> Traits:
    traits = Traits()
    uses = list(trajectory.tools)
    for call in trajectory.calls:
        if settings.side_traffic(call.exchange.request):
            continue
        if call.turn:  # Its response is how the run ended, and no cause of that.
            fields: Json = dict(call.turn.fields) if call.body is None else call.body
            traits.add_fields(
                "argument", stable_name(call), fields, RunMoment(call.number, REQUEST)
            )
            continue
        if call.kind == "http" and call.tool is None:
            uses.append(_as_tool(call))
        _add_trouble(traits, call)
    _add_model_calls(traits, trajectory)
    _add_tools(traits, sorted(uses, key=lambda use: use.step))
    _add_state(traits, trajectory)
    return traits


def stable_name(call: Call) -> str:
    """Name a call so that the same call has the same name in another run."""
    if call.kind == "model":
        return call.requested_model or "the model"
    if call.tool:
        return call.tool.name
    request = call.exchange.request
    address = urlsplit(request.url)
    host = "" if call.turn else address.hostname
    return f"{request.method} {host}{_ID_IN_PATH.sub('*', address.path)}"


def _as_tool(call: Call) -> ToolUse:
    """Treat a call that the application made by itself like the use of a tool."""
    request = call.exchange.request
    address = urlsplit(request.url)
    arguments: dict[str, Json] = dict(parse_qsl(address.query))
    if _ID_IN_PATH.search(address.path):
        arguments["path"] = address.path
    if isinstance(call.body, dict):
        arguments |= call.body
    elif request.content:
        arguments["body"] = utf8.decode(request.content)
    return ToolUse(stable_name(call), arguments, call.agent, result=result_text(call), calls=[call])


def _add_trouble(traits: Traits, call: Call) -> None:
    if earlier := call.retry_of or call.fallback_from:
        # It dates from the failure, or the failure would rank as its cause.
        moment = RunMoment(earlier.number, REPLY)
        traits.add(Trait("retry", stable_name(earlier), relation="given"), moment)
        traits.add(Trait("retry", stable_name(earlier), value=_failure(earlier)), moment)
    if call.error or call.finish not in (None, "stop"):
        how = _failure(call) if call.error else spelled(call.finish)
        traits.add(Trait("error", stable_name(call), value=how), RunMoment(call.number, REPLY))


def _failure(call: Call) -> str:
    response = call.exchange.response
    if response is None:
        return spelled("no reply")
    return spelled(response.status if response.status >= 400 else "failed")


def _add_model_calls(traits: Traits, trajectory: Trajectory) -> None:
    last_tool = {use.answered: use.name for use in trajectory.tools}
    turns = Counter[str | None]()
    systems: set[str] = set()
    for call in trajectory.calls:
        if call.kind != "model" or call.step is None:
            continue
        asked = RunMoment(call.number, REQUEST)
        for model in (call.step.prompt.model, call.step.model):
            if model:
                traits.add(Trait("model", "model", value=spelled(model)), asked)
        # Its numbers and switches, such as the temperature.
        fields = obj(call.body).items()
        numbers: Json = {key: value for key, value in fields if isinstance(value, int | float)}
        traits.add_fields("setting", "request", numbers, asked)
        if (system := call.step.prompt.system) and system not in systems:
            systems.add(system)
            traits.add_words(Trait("phrase", "system prompt"), system, asked)
        for message in call.new_messages:
            traits.add_words(Trait("phrase", "prompt"), message.text, asked)
        if reply := call.reply:
            turns[call.agent] += 1
            place = f"reply {turns[call.agent]} of {call.agent}"
            if call in last_tool:
                place = f"reply after {last_tool[call]}"
            for owner in ("reply", place):
                traits.add_words(Trait("phrase", owner), reply.text, RunMoment(call.number, REPLY))


def _add_tools(traits: Traits, uses: list[ToolUse]) -> None:
    counts = Counter[str]()
    earlier: set[tuple[str, bytes]] = set()
    for use in uses:
        tool, asked = Trait("tool", use.name), RunMoment(use.step, REPLY)
        answered = RunMoment(max([use.step, *(call.number for call in use.calls)]), RESULT)
        counts[use.name] += 1
        traits.add(tool, asked)
        traits.add_number(tool, counts[use.name], asked)
        traits.add_fields("argument", use.name, use.arguments, asked)
        whole_call = use.name, jsontree.canonical(use.arguments)
        if whole_call in earlier:
            traits.add(Trait("retry", use.name, value=spelled("same arguments")), asked)
        earlier.add(whole_call)
        if use.is_error:
            traits.add(Trait("error", use.name, value=spelled("failed")), answered)
        if use.result is not None:
            parsed = jsontree.container(use.result)
            result = use.result if parsed is None else parsed
            traits.add_fields("result", use.name, result, answered)
    for first, second in combinations(list(counts)[:_MOST_ORDERED_TOOLS], 2):
        trait = Trait("order", first, relation="before", value=spelled(second))
        traits.add(trait, traits.first[Trait("tool", first)])


def _add_state(traits: Traits, trajectory: Trajectory) -> None:
    starts = [call.exchange.start or 0 for call in trajectory.calls]
    for event in trajectory.cassette.events:
        if event.kind == "state" and event.at is not None:
            moment = RunMoment(max(bisect_right(starts, event.at), 1), RESULT)
            traits.add_fields("state", event.name or "state", event.data, moment)


def _fields(data: Json) -> Iterator[tuple[str, Json]]:
    """List the innermost values. The items of a list share one path, as their order may vary."""
    if data == {}:
        return
    for path, value in walk.leaves(data):
        parts = ["[*]" if isinstance(part, int) else f".{part}" for part in path]
        yield "".join(parts).removeprefix("."), value
