"""A run as what the agent did: calls, the tools and agents they belong to, and what they cost.

`build.py` fills these in. After that they are only read.
"""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from operator import add
from typing import Literal

from ..traffic.cassette.model import Cassette, Document, Exchange
from ..traffic.conversation_ids import trace_id
from ..traffic.errors import WiretapeError
from ..traffic.providers.step import Finish, Message, Prompt, Step, ToolCall, Usage
from ..traffic.text import first_few
from ..traffic.wire.jsontree import Json


@dataclass(frozen=True, slots=True)
class Turn:
    """What an inbound exchange holds: a user's message, and the service's answer."""

    said: str
    answered: str
    fields: tuple[tuple[str, str], ...]
    """The names and texts in the request."""
    end: float | None
    """When the answer was complete. On a WebSocket that is not when the exchange ended."""
    opens_socket: bool = False


@dataclass(eq=False)
class Call:
    """One step of a run: an exchange, and what is known about it."""

    number: int
    exchange: Exchange
    kind: Literal["model", "mcp", "local", "http", "inbound"]
    """`local` is a function of the agent's own that it reported. `inbound` is a client's call."""
    step: Step | None
    """For `model` and `mcp` calls."""
    error: str | None = None
    usage: Usage | None = None
    """Counted once, though a background response repeats it at each poll."""
    cost: float | None = None
    """In US dollars."""
    billed: bool = False
    """Whether it should have a usage and a cost: a model call that was not refused."""
    agent: str | None = None
    inferred: bool = True
    """Whether its agent was worked out, rather than given by a header."""
    continues: "Call | None" = None
    """The model call whose conversation this one carries on."""
    new_messages: tuple[Message, ...] = ()
    """What its request adds to that conversation, apart from the reply it continues."""
    retry_of: "Call | None" = None
    fallback_from: "Call | None" = None
    tool: "ToolUse | None" = None
    """The tool that made this call."""
    not_understood: str | None = None
    """Why it is not known what a model did here. Its tools, tokens and cost may be missing."""
    all_tool_calls: tuple[ToolCall, ...] = ()
    """Those of the reply, with the ones that it writes as text or runs itself."""
    acts_in_text: bool = False
    """Whether the reply calls tools from its text, as code or in another form."""
    turn: Turn | None = None
    """For an `inbound` call."""
    conversation: str | None = None
    is_attributed: bool = False
    """Whether its conversation was worked out, rather than given by an ID."""
    during: "Call | None" = None
    """The inbound call that the service was answering when it made this one."""
    may_belong_to: tuple[str, ...] = ()
    """For an unassigned call, the conversations that fit it."""
    unassigned: int = 0
    """For an inbound call, how many unassigned model calls may have been made for it."""

    @property
    def is_turn(self) -> bool:
        """Tell whether it is a model call in a conversation."""
        return self.kind == "model" and self.step is not None and self.step.is_conversation

    @property
    def follows(self) -> "Call | None":
        """Return the call that it carries on or tries again."""
        return self.retry_of or self.fallback_from or self.continues

    @property
    def body(self) -> Json:
        """Return the request's body if it is JSON, or else `None`."""
        body = self.exchange.request.body
        return body.value if isinstance(body, Document) else None

    @property
    def prompt(self) -> Prompt:
        """Return what was asked. It is empty for a call that was not decoded."""
        return self.step.prompt if self.step else Prompt()

    @property
    def reply(self) -> Message | None:
        return self.step.reply.message if self.step else None

    @property
    def requested_model(self) -> str | None:
        """Return the name that was asked for, if any was: a provider answers with a dated one."""
        return self.step and (self.step.prompt.model or self.step.model)

    @property
    def finish(self) -> Finish | None:
        return self.step.reply.finish if self.step else None

    @property
    def end(self) -> float | None:
        if self.turn:
            return self.turn.end
        if self.step and self.step.reply.end is not None:
            return max(self.step.reply.end, self.exchange.end or 0)
        return self.exchange.end

    @property
    def duration(self) -> float | None:
        start, end = self.exchange.start, self.end
        return None if start is None or end is None else end - start


@dataclass(eq=False)
class ToolUse:
    """One use of a tool: asked for by a model, or called by the application over MCP or locally."""

    name: str
    arguments: Json
    agent: str | None
    id: str | None = None
    asked: Call | None = None
    """The model call whose reply asked for it."""
    answered: Call | None = None
    """The model call whose request carried its result."""
    result: str | None = None
    """As the model was told; failing that, as the tool's own last call returned it."""
    is_error: bool = False
    calls: list[Call] = field(default_factory=list[Call])
    """Empty for a tool that ran inside the agent's process and was not reported."""
    hosted: bool = False
    """Whether the provider ran it, during the model call that asked for it."""

    @property
    def step(self) -> int:
        """Return the step at which it first shows."""
        return (self.asked or self.calls[0]).number

    @property
    def is_stubbed(self) -> bool:
        return any(call.exchange.stubbed for call in self.calls)

    def is_answered_after(self, call: Call) -> bool:
        return self.answered is not None and self.answered.number > call.number


@dataclass(frozen=True, slots=True)
class Totals:
    """Sums of what is known, and how many model calls are missing from them."""

    input: int = 0
    output: int = 0
    cached: int = 0
    reasoning: int = 0
    cost: float = 0
    model_calls: int = 0
    without_usage: int = 0
    without_cost: int = 0
    unassigned: int = 0
    """Further model calls that may belong here, or to another conversation."""

    @property
    def tokens(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Totals") -> "Totals":
        total = Totals(*map(add, astuple(self), astuple(other)))
        return replace(total, cost=round(total.cost, 12))

    @classmethod
    def of(cls, calls: Iterable[Call]) -> "Totals":
        billed = [call for call in calls if call.billed]
        usages = [call.usage for call in billed if call.usage]
        return cls(
            input=sum(usage.input or 0 for usage in usages),
            output=sum(usage.output or 0 for usage in usages),
            cached=sum(usage.cached or 0 for usage in usages),
            reasoning=sum(usage.reasoning or 0 for usage in usages),
            cost=round(sum(call.cost or 0 for call in billed), 12),
            model_calls=len(billed),
            without_usage=len(billed) - sum(usage.input is not None for usage in usages),
            without_cost=sum(call.cost is None for call in billed),
        )


@dataclass(frozen=True)
class Trajectory:
    cassette: Cassette
    calls: list[Call]
    """Step N is `calls[N - 1]`."""
    tools: list[ToolUse]
    """In the order in which they first show."""
    agents: list[str]
    totals: Totals
    is_split: bool = False
    """Whether each conversation was read apart from the others."""
    conversation: str | None = None
    """Its ID, if this is one conversation out of a recording."""
    doubtful: list[Call] = field(default_factory=list[Call])
    """The unassigned calls that may belong to that conversation. They are not among `calls`."""
    with_doubtful: "Callable[[], Trajectory] | None" = None
    """If there are any, makes the run as it would be if all of them were its own."""

    @cached_property
    def by_conversation(self) -> dict[str | None, list[Call]]:
        return grouped(self.calls, is_split=self.is_split)

    def doubtful_for(self, conversation: str | None) -> list[Call]:
        """Return the unassigned calls that may belong to one of its conversations."""
        return self.doubtful or self._doubtful_by_conversation.get(conversation, [])

    @cached_property
    def _doubtful_by_conversation(self) -> dict[str | None, list[Call]]:
        return doubtful_by_conversation(self.calls)

    @property
    def shows_every_tool_call(self) -> bool:
        """Tell whether every model call was read well enough to list its tool calls."""
        if self.totals.unassigned:
            return False
        return not any(call.not_understood or call.acts_in_text for call in self.calls)

    @property
    def exit_code(self) -> int | None:
        return self.cassette.closing and self.cassette.closing.exit_code

    @property
    def duration(self) -> float | None:
        return self.cassette.closing and self.cassette.closing.duration

    def call(self, step: str) -> Call:
        return self.calls[step_number(self.cassette, step) - 1]

    def tools_at(self, call: Call) -> list[ToolUse]:
        """Return the tool uses that a call asks for, answers or carries out."""
        return self._tools_by_call.get(call, [])

    def tools_first_shown_at(self, call: Call) -> list[ToolUse]:
        return [use for use in self.tools_at(call) if use.step == call.number]

    def tools_asked_by(self, call: Call) -> list[ToolUse]:
        return [use for use in self.tools_at(call) if use.asked is call]

    @cached_property
    def _tools_by_call(self) -> dict[Call | None, list[ToolUse]]:
        found: dict[Call | None, list[ToolUse]] = {}
        for use in self.tools:
            for call in {use.asked, use.answered, *use.calls}:
                found.setdefault(call, []).append(use)
        return found


def grouped(calls: list[Call], *, is_split: bool) -> dict[str | None, list[Call]]:
    """Group calls by their conversation. Those of an ordinary run stay together, under `None`."""
    groups: dict[str | None, list[Call]] = {}
    for call in calls:
        groups.setdefault(call.conversation if is_split else None, []).append(call)
    return groups


def doubtful_by_conversation(calls: list[Call]) -> dict[str | None, list[Call]]:
    found: dict[str | None, list[Call]] = {}
    for call in calls:
        for name in call.may_belong_to:
            found.setdefault(name, []).append(call)
    return found


def errors_in(run: Trajectory, calls: list[Call]) -> list[tuple[int, str]]:
    """Return the step and text of each call that failed, and of each tool that failed with none."""
    errors: list[tuple[int, str]] = []
    for call in calls:
        if call.error:
            errors.append((call.number, call.error))
        for use in run.tools_asked_by(call):
            if use.is_error and not any(made.error for made in use.calls):
                errors.append((use.step, f"{use.name} failed: {use.result or ''}"))
    return errors


def number_of(call: Call | None) -> int | None:
    return call and call.number


def step_number(cassette: Cassette, step: str) -> int:
    """Find a STEP as users give it: by its number from 1, or by its correlation ID."""
    exchanges = cassette.exchanges
    if step.isdecimal() and len(step) < 10 and 1 <= int(step) <= len(exchanges):
        return int(step)
    numbered = list(enumerate(exchanges, 1))
    found = [number for number, exchange in numbered if step.lower() == exchange.id.lower()]
    found = found or [number for number, exchange in numbered if step in _all_ids(exchange)]
    if len(found) == 1:
        return found[0]
    if found:
        raise WiretapeError(
            f"{len(found)} steps have the ID {step}: {first_few(found, 8)}. Give one of these "
            "numbers. To read one conversation, there is --conversation."
        )
    if not exchanges:
        raise WiretapeError(f"there is no step {step}: the cassette holds none")
    raise WiretapeError(
        f"there is no step {step}. Give a number from 1 to {len(exchanges)}, "
        f"or a correlation ID such as {exchanges[0].id}."
    )


def _all_ids(exchange: Exchange) -> list[str | None]:
    return [*ids_from_client(exchange), exchange.conversation, trace_id(exchange.request.headers)]


def ids_from_client(exchange: Exchange) -> list[str]:
    """Return the correlation IDs that the client put on its request."""
    headers = exchange.request.headers
    return [value for name, value in headers if name in ("x-correlation-id", "x-request-id")]
