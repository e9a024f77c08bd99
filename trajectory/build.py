"""Reads a cassette's exchanges, in order, as a trajectory."""

from dataclasses import replace

from ..settings.model import Settings
from ..traffic.cassette import grpc, local
from ..traffic.cassette.model import Cassette, Exchange
from ..traffic.conversation_ids import conversation_ids
from ..traffic.providers.decode import Decoder
from ..traffic.providers.shapes import add_counts, obj, string
from ..traffic.providers.step import Reply, Step, Usage
from ..traffic.wire import jsontree
from .agents import Agents
from .conversations import Conversations, follow_stored_conversations
from .model import Call, ToolUse, Totals, Trajectory, grouped
from .prices import cost_of
from .service.attribution import attribute
from .service.splitting import drop_unknown_traces, has_conversations
from .service.turns import read_turns
from .tools import Tools

_RECENT_FAILURES = 32
"""How many failed calls back a retry is looked for."""


def build_trajectory(cassette: Cassette, settings: Settings, *, priced: bool = True) -> Trajectory:
    """Read a cassette. Without `priced` every cost is unknown, and no price list is loaded."""
    return CallReader(cassette, settings).whole(priced=priced)


class CallReader:
    """Decodes a cassette's calls, and finds the conversation of each. Runs are then made of them.

    `split` keeps conversations apart even where the cassette looks like one agent's run.
    """

    def __init__(self, cassette: Cassette, settings: Settings, *, split: bool = False) -> None:
        self._cassette, self._settings = cassette, settings
        exchanges = cassette.exchanges
        self._decoder = Decoder(each for each in exchanges if not each.inbound)
        turns = read_turns(exchanges)
        self.calls: list[Call] = []
        for index, name in enumerate(conversation_ids(exchanges, settings.conversation_from)):
            exchange, turn = exchanges[index], turns.get(index)
            call = _read_call(index + 1, exchange, None if turn else self._decoder.step(exchange))
            call.conversation, call.turn = name, turn
            self.calls.append(call)
        follow_stored_conversations([call for call in self.calls if not call.turn])
        _count_usage(self.calls)
        _mark_not_understood(self.calls, self._decoder, settings)
        drop_unknown_traces(self.calls)
        self._is_split = split or has_conversations(cassette, self.calls, settings)
        if self._is_split and any(call.turn or not call.conversation for call in self.calls):
            is_side_traffic = settings.side_traffic
            attribute([c for c in self.calls if c.turn or not is_side_traffic(c.exchange.request)])

    def whole(self, *, priced: bool) -> Trajectory:
        return self.trajectory(self._cassette, self.calls, priced=priced)

    def trajectory(self, cassette: Cassette, calls: list[Call], *, priced: bool) -> Trajectory:
        """Fill in the calls of one run. Nothing links those of two conversations."""
        agents: list[str] = []
        tools: list[ToolUse] = []
        for group in grouped(calls, is_split=self._is_split).values():
            _mark_retries(group)
            made = [call for call in group if not call.turn]
            agents += _assign_agents(made)
            tools += _find_tool_uses(made, self._decoder, self._settings)
        tools.sort(key=lambda use: use.step)
        for call in calls:
            if priced and call.step and call.billed:
                url, prices = call.exchange.request.url, self._settings.prices
                call.cost = cost_of(call.step, url, prices, cassette.header.recorded_at)
        names = list(dict.fromkeys(agents))
        return Trajectory(cassette, calls, tools, names, Totals.of(calls), self._is_split)


def _read_call(number: int, exchange: Exchange, step: Step | None) -> Call:
    if local.tool_name(exchange.request) is not None:
        return Call(number, exchange, "local", None, _exception_of(exchange) or exchange.error)
    if step:
        kind = "mcp" if step.api == "mcp" else "model"
        return Call(number, exchange, kind, step, step.reply.error)
    error = exchange.error
    if exchange.response is None:
        error = error or "no response"
    elif exchange.response.status >= 400:
        error = f"HTTP {exchange.response.status}"
    else:
        error = error or grpc.error_in(exchange.response.trailers)
    return Call(number, exchange, "inbound" if exchange.inbound else "http", None, error)


def _exception_of(exchange: Exchange) -> str:
    """Describe what a local tool raised, if it did."""
    if exchange.response is None or exchange.response.status < 400:
        return ""
    raised = obj(jsontree.container(exchange.response.body))
    return ": ".join(filter(None, (string(raised, "type"), string(raised, "message"))))


def _mark_retries(calls: list[Call]) -> None:
    failed: list[Call] = []
    for call in calls:
        for earlier in reversed(failed[-_RECENT_FAILURES:]):
            if not _asks_the_same(earlier, call):
                continue
            if earlier.step and call.step and earlier.step.prompt.model != call.step.prompt.model:
                call.fallback_from = earlier
            else:
                call.retry_of = earlier
            failed.remove(earlier)
            break
        if call.error:
            failed.append(call)


def _asks_the_same(earlier: Call, call: Call) -> bool:
    if earlier.step and call.step and earlier.kind == call.kind == "model":
        return _question(earlier.step) == _question(call.step)
    old, new = earlier.exchange.request, call.exchange.request
    return (old.method, old.url, old.body) == (new.method, new.url, new.body)


def _question(step: Step) -> list[str | None]:
    """Return what was asked, in terms that survive a move to another provider."""
    words = [step.prompt.system]
    if messages := step.prompt.messages:
        words += [messages[0].text, messages[-1].text]
        words += [result.text for result in messages[-1].tool_results]
    return words


def _count_usage(calls: list[Call]) -> None:
    """Set `usage` and `billed`. A background response counts once, however often it is polled."""
    counted: dict[str, Call] = {}
    for call in calls:
        if call.step is None or call.kind != "model":
            continue
        reply = call.step.reply
        call.usage = _all_usage(reply)
        call.billed = bool(reply.usage) or not reply.refused
        if reply.id is None:
            continue
        earlier = counted.get(reply.id) if call.step.prompt.operation else None
        if earlier and earlier.usage:
            call.usage, call.billed = None, False
            continue
        if earlier:
            earlier.billed = False
        counted[reply.id] = call


def _all_usage(reply: Reply) -> Usage | None:
    usage = reply.usage
    if usage is None:
        return None
    for extra in reply.extra_usage:
        usage = replace(
            usage,
            input=add_counts(usage.input, extra.usage.input),
            output=add_counts(usage.output, extra.usage.output),
            cached=add_counts(usage.cached, extra.usage.cached),
            cache_writes=add_counts(usage.cache_writes, extra.usage.cache_writes),
        )
    return usage


def _mark_not_understood(calls: list[Call], decoder: Decoder, settings: Settings) -> None:
    for call in calls:
        if call.kind == "http" and not settings.side_traffic(call.exchange.request):
            if decoder.is_unknown_model_call(call.exchange):
                call.not_understood = "it looks like a model call, in a form that is not decoded"
                call.billed = True
        elif call.step and call.is_turn and call.billed and _says_nothing(call.step.reply):
            call.not_understood = "the model's reply could not be read"


def _says_nothing(reply: Reply) -> bool:
    """Tell a reply that was not read from one in which the model had nothing to say."""
    if reply.message or reply.hosted_calls or reply.error:
        return False
    return reply.id is None or not (reply.usage or reply.finish_reason)


def _assign_agents(calls: list[Call]) -> list[str]:
    """Put each call in its conversation and with its agent, and return the agents' names."""
    conversations, agents = Conversations(), Agents()
    first_with_reply: dict[str, Call] = {}
    for call in calls:
        step = call.step
        if step is None or not call.is_turn:
            agents.assign_other_call(call)
            if call.kind == "model":
                call.new_messages = call.prompt.messages
            continue
        origin = first_with_reply.setdefault(step.reply.id, call) if step.reply.id else call
        if step.prompt.operation and origin.step and origin is not call:
            # A poll for a background response stands for the call that started it.
            call.step = replace(step, prompt=origin.step.prompt)
            conversations.link(call)
            call.continues, call.new_messages = origin.continues, ()
            call.agent, call.inferred = origin.agent, origin.inferred
        else:
            conversations.link(call)
            agents.assign_turn(call)
    return list(agents.names)


def _find_tool_uses(calls: list[Call], decoder: Decoder, settings: Settings) -> list[ToolUse]:
    tools = Tools(calls)
    for call in calls:
        if call.is_turn:
            tools.take_results(call)
            if call.billed:
                tools.take_calls(call)
        elif not (
            settings.side_traffic(call.exchange.request)
            or decoder.is_on_a_model_socket(call.exchange)
        ):
            tools.attach(call)
    return tools.uses
