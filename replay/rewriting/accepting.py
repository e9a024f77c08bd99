"""`accept`: keep the recorded answers, and take the new requests.

That is honest only where the change is in what a model is told: its prompt, the tools on offer,
and the parameters that `answer_fit.py` knows. The answer is then merely stale. For any other
change it might be a lie.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import is_
from urllib.parse import unquote

from ...traffic.cassette.file_list import ListedFile
from ...traffic.cassette.model import Cassette, Document, Exchange, Machine, Request
from ...traffic.cassette.texts import without_unused_constants
from ...traffic.providers.decode import Decoder
from ...traffic.providers.step import Message, Prompt
from ...traffic.wire import jsontree
from ..difference import Difference
from ..inbound.checks import ChangedReply
from ..reasons import notices
from ..reasons.place import PlacesBack
from ..reasons.starting_point import with_digests_of
from ..verdict.findings import Finding, Verdict
from ..verdict.phrasing import describe
from ..verdict.reported import ChangedResult
from .answer_fit import why_not_valid, why_not_valid_in_new_order
from .merging import merged_request

_FILES = "starting files"
_ASKS_FOR_AN_ACTION = re.compile(r"```|</\w+>|^\s*Action:|\A\s*\{", re.MULTILINE)
"""Marks a reply that an agent without tool calls runs. The next user message holds the result."""


@dataclass(frozen=True)
class ChangedStep:
    index: int
    request: Request
    """As the agent sends it now, redacted."""
    differences: tuple[Difference, ...]


@dataclass(frozen=True)
class Acceptance:
    """What one run would have accepted."""

    steps: tuple[ChangedStep, ...]
    refusal: str | None
    """Why nothing of this run may be accepted."""
    machine: Machine
    """Where this run took place."""
    result: ChangedResult | None = None
    replies: Sequence[ChangedReply] = ()
    files: Sequence[ListedFile] = ()
    """Those that this run started from. With them it gave the recorded results of its tools."""

    def findings(self, cassette: Cassette) -> Iterator[Finding]:
        """Yield what a plain replay would have found where this one accepted."""
        for step in self.steps:
            old = cassette.exchanges[step.index]
            method, url = old.request.method, old.request.url
            yield Finding("changed", "", method, url, old.id, step.index + 1, step.differences)
        yield from (reply.finding for reply in self.replies)
        if self.result:
            yield self.result.finding

    def applied_to(self, cassette: Cassette, is_taken: Callable[[Difference], bool]) -> Cassette:
        """Return the cassette with the differences that `is_taken` chooses."""
        exchanges = list(cassette.exchanges)
        places = PlacesBack(cassette.header.machine, self.machine)
        for step in self.steps:
            if any(is_taken(each) and each.path[0] != _FILES for each in step.differences):
                old = exchanges[step.index]
                request = merged_request(
                    old.request, step.request, step.differences, is_taken, places.as_recorded
                )
                exchanges[step.index] = replace(old, request=request, stale=True)
        for reply in self.replies:
            exchanges[reply.index] = reply.applied_to(exchanges, is_taken, places.as_recorded)
        if self.result:
            events = self.result.applied_to(cassette.events, is_taken, places.as_recorded)
            cassette = replace(cassette, events=events)
        machine = places.machine
        if machine and not cassette.header.cleaned:  # A new file's name would not be masked.
            machine = with_digests_of(machine, self.files)
        header = replace(cassette.header, machine=machine)
        accepted = replace(cassette, header=header, exchanges=tuple(exchanges))
        return without_unused_constants(accepted)


class Acceptor:
    """Says, during a replay, which changed requests may have their recorded answer."""

    def __init__(self, cassette: Cassette, machine: Machine) -> None:
        self._cassette, self._machine = cassette, machine
        self._decoder = Decoder(cassette.exchanges)
        self._steps: list[ChangedStep] = []
        self._refusal: str | None = None
        self.result: ChangedResult | None = None
        """How the reported result differs. No answer depends on it, so it can always be taken."""
        self.replies: Sequence[ChangedReply] = ()
        """The same for what a service answered its clients."""

    def allows(self, index: int, request: Request, differences: Sequence[Difference]) -> bool:
        exchange = self._cassette.exchanges[index]
        request = notices.as_compared(exchange.request, request)
        if objection := self._objection(exchange, request, differences):
            self._refusal = self._refusal or f"at step {index + 1}, {objection}"
            return False
        described = [
            replace(each, summary=describe(exchange.request, request, each)) for each in differences
        ]
        self._steps.append(ChangedStep(index, request, tuple(described)))
        return True

    def take_other_files(self, index: int, names: Sequence[str]) -> None:
        """Note that this step needs today's starting files. Any accepted step takes them along."""
        if not self._steps:
            summary = "a file that the run starts from changed"
            found = (
                Difference((_FILES, name), "as recorded", "changed", summary) for name in names
            )
            request = self._cassette.exchanges[index].request
            self._steps.append(ChangedStep(index, request, tuple(found)))

    def conclude(self, verdict: Verdict, exit_code: int | None) -> Acceptance:
        refusal = self._reason_to_refuse(verdict, exit_code)
        return Acceptance(tuple(self._steps), refusal, self._machine, self.result, self.replies)

    def _reason_to_refuse(self, verdict: Verdict, exit_code: int | None) -> str | None:
        if verdict.findings:
            first = verdict.findings[0]
            if first.kind == "changed" and self._refusal:
                return self._refusal
            return f"{first.headline} {first.message}"
        if verdict.doubt:
            return verdict.doubt
        recorded = self._cassette.closing.exit_code if self._cassette.closing else None
        if exit_code and exit_code != recorded:
            return f"the agent exited with {exit_code}"
        return None

    def _objection(
        self, exchange: Exchange, request: Request, differences: Sequence[Difference]
    ) -> str | None:
        step = self._decoder.step(exchange)
        if step is None or step.api == "mcp":
            return (
                "a call to a tool changed, or to some other API, which might answer otherwise now"
            )
        if step.reply.message is None and not step.reply.error:
            return "the input changed, and this kind of answer holds for that input alone"
        if step.reply.error and not _is_bad_luck(exchange):
            return "the recorded answer is an error, which the new request might not get"
        for difference in differences:
            if difference.summary == notices.CHANGED:
                return notices.CHANGED
            if difference.path[0] != "$" and difference.path != ("url", "path"):
                return f"the call's {jsontree.format_path(difference.path)} changed"
        merged = merged_request(exchange.request, request, differences, lambda _: True)
        new = self._decoder.prompt(merged)
        old_body, new_body = exchange.request.body, merged.body
        if not (new and isinstance(old_body, Document) and isinstance(new_body, Document)):
            return "the call is no longer one to the same model API"
        if not isinstance(request.body, Document):
            return "the call's body is no longer JSON"
        if _without_model(exchange.request, step.prompt) != _without_model(merged, new):
            return "the call's url.path changed"
        if change := _change_in_history(step.prompt, new):
            return change
        reason = why_not_valid(step, old_body.value, new_body.value, new)
        reordered = [each.path[1:] for each in differences if each.is_order]
        reason = reason or why_not_valid_in_new_order(step, reordered)
        return reason or _unwritable(exchange.request, request, differences)


def _is_bad_luck(exchange: Exchange) -> bool:
    """Tell whether it failed in a way that any request might."""
    response = exchange.response
    if response is None or exchange.ending != "complete":
        return True
    return response.status == 429 or response.status >= 500


def _without_model(request: Request, prompt: Prompt) -> str:
    """Return the URL less the model, which Gemini, Bedrock and Azure name in the path."""
    url = unquote(request.url)
    return re.sub(rf"/{re.escape(prompt.model)}(?=[/:])", "/", url) if prompt.model else url


def _unwritable(recorded: Request, live: Request, differences: Sequence[Difference]) -> str | None:
    """Find a difference that the cassette would not hold afterwards."""
    for difference in differences:
        merged = merged_request(recorded, live, differences, partial(is_, difference))
        if merged == recorded and merged.content == recorded.content:
            return f"the order or the spelling of {jsontree.format_path(difference.path)} changed"
    return None


def _change_in_history(old: Prompt, new: Prompt) -> str | None:
    """Find a change in what has happened, as against what the model is told."""
    if old.previous_response_id != new.previous_response_id:
        return "the call continues another response"
    if old.conversation != new.conversation:
        return "the call continues another conversation"
    if _tool_calls(old) != _tool_calls(new):
        return "the arguments of a tool call changed"
    if _tool_results(old) != _tool_results(new):
        return "the result of a tool changed"
    if _replies(old) != _replies(new):
        return "an earlier reply of the model changed"
    if _observations(old) != _observations(new):
        return "a message changed that gives the result of the model's action"
    return None


# By `repr`, because `==` takes `true` for `1`.
def _tool_calls(prompt: Prompt) -> list[str]:
    return [repr(call) for message in prompt.messages for call in message.tool_calls]


def _tool_results(prompt: Prompt) -> list[str]:
    return [repr(result) for message in prompt.messages for result in message.tool_results]


def _replies(prompt: Prompt) -> list[str]:
    return [message.text for message in prompt.messages if message.role == "assistant"]


def _observations(prompt: Prompt) -> list[Message]:
    found: list[Message] = []
    is_awaited = False
    for message in prompt.messages:
        if message.role == "assistant":
            is_awaited = not message.tool_calls and bool(_ASKS_FOR_AN_ACTION.search(message.text))
        elif message.role == "user" and is_awaited:
            found.append(message)
    return found
