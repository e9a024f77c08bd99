"""Pairs tool calls with their results, and with the HTTP calls made in between.

A tool that made no call takes the time between the two, which `stats` does not count.
"""

from urllib.parse import unquote_plus

from ..traffic.cassette import grpc, local
from ..traffic.providers.shapes import as_text
from ..traffic.providers.step import Message, Reply, ToolResult
from ..traffic.wire import utf8, walk
from ..traffic.wire.jsontree import Json
from .model import Call, ToolUse
from .text_actions import as_tool_results, calls_in_text


class Tools:
    """Takes the calls of a run in order, once their conversations and agents are known."""

    def __init__(self, calls: list[Call]) -> None:
        self.uses: list[ToolUse] = []
        self._asked_by: dict[Call, list[ToolUse]] = {}
        self._running: dict[ToolUse, None] = {}
        """An ordered set of the uses whose result the model has not been told yet."""
        self._hosted_without_result: list[ToolUse] = []
        self._waiting_for_input: list[ToolUse] = []
        self._told_next: dict[Call, tuple[Message, ...]] = {}
        for call in calls:
            if call.continues:
                self._told_next.setdefault(call.continues, call.new_messages)

    def take_calls(self, call: Call) -> None:
        """Note the tools that this model call's reply asks for, and those that it ran."""
        assert call.step
        reply = call.step.reply
        self._take_hosted(call, reply)
        asked = list(call.step.tool_calls)
        if reply.message and not asked:
            asked = calls_in_text(call.step.prompt, reply.message, self._told_next.get(call, ()))
            call.acts_in_text = bool(asked)
        call.all_tool_calls = (*reply.hosted_calls, *asked)
        uses = [ToolUse(one.name, one.arguments, call.agent, one.id, asked=call) for one in asked]
        self.uses += uses
        self._asked_by[call] = uses
        self._running |= dict.fromkeys(uses)

    def take_results(self, call: Call) -> None:
        """Note the results that this model call carries. Its conversation's tools are then over."""
        own = self._asked_by.get(call.continues, []) if call.continues else []
        if call.continues and call.continues.acts_in_text:
            call.new_messages = as_tool_results(call.new_messages)
        known_names = {use.name for use in own}
        if own:
            known_names.update(tool.name for tool in call.prompt.tools)
        for message in call.new_messages:
            for result in message.tool_results:
                if use := self._use_answered_by(result, own, known_names):
                    use.answered, use.result, use.is_error = call, result.text, result.is_error
                    self._running.pop(use, None)
        for use in own:
            self._running.pop(use, None)

    def attach(self, call: Call) -> None:
        """Give a call that is no turn of a conversation to the tool that made it, if any did."""
        name, arguments = named_tool(call)
        if name is None:
            candidates = self._possible_makers(call)
        else:
            candidates = self._uses_of_named_tool(call, name, arguments)
        if not candidates:
            return
        use = best_fit(candidates, call)
        use.calls.append(call)
        call.tool, call.agent = use, call.agent or use.agent
        use.result, use.is_error = result_text(call), bool(call.error)
        if name is not None and call.step and call.step.reply.needs_input:
            self._waiting_for_input.append(use)

    def _take_hosted(self, call: Call, reply: Reply) -> None:
        waiting = self._hosted_without_result
        for one in reply.hosted_calls:
            use = ToolUse(one.name, one.arguments, call.agent, one.id, asked=call, hosted=True)
            self.uses.append(use)
            waiting.append(use)
        for result in reply.hosted_results:
            for use in waiting:
                if use.id == result.call_id and (use.id or use.name == result.name):
                    use.result, use.is_error = result.text, result.is_error
                    waiting.remove(use)
                    break

    def _use_answered_by(
        self, result: ToolResult, own: list[ToolUse], known_names: set[str]
    ) -> ToolUse | None:
        name, call_id = result.name, result.call_id
        if name not in known_names:
            # Some Gemini clients put the call's ID where its name belongs.
            name, call_id = None, call_id or name
        for use in [*own, *reversed(self._running)]:
            if call_id and use.id == call_id and use.answered is None:
                return use
        # A model may give no IDs, and an SDK may put its own in their place.
        for use in own:
            if name in (None, use.name) and use.answered is None:
                return use
        return None

    def _possible_makers(self, call: Call) -> list[ToolUse]:
        running = [use for use in self._running if _was_asked_before(use, call)]
        running = [use for use in running if _may_share_a_turn(use, call)]
        parent = call.exchange.parent
        if parent and (named := [use for use in running if use.id == parent]):
            return named
        if parent or call.agent:
            return [use for use in running if _agrees_with_headers(use, call)]
        return running

    def _uses_of_named_tool(self, call: Call, name: str, arguments: Json) -> list[ToolUse]:
        """Return the uses that an MCP call or a local call may belong to, or else a new one."""
        for use in self._waiting_for_input:
            if named_tool(use.calls[-1]) == (name, arguments):
                self._waiting_for_input.remove(use)
                return [use]
        # Clients put their server's name before a tool's.
        alike = [use for use in self._possible_makers(call) if use.name.endswith(name)]
        if not_started := [use for use in alike if not _has_started(use)]:
            return not_started
        if failed := [use for use in alike if use.calls[-1].error]:
            return failed
        self.uses.append(ToolUse(name, arguments, call.agent))
        return self.uses[-1:]


def best_fit(candidates: list[ToolUse], call: Call) -> ToolUse:
    """Pick the tool whose arguments and name show in the request; else the latest, idle one."""
    if len(candidates) == 1:
        return candidates[0]
    request = call.exchange.request
    text = f"{unquote_plus(request.url)} {utf8.decode(request.content)}".casefold()

    def fit(use: ToolUse) -> tuple[float, int, int, int]:
        leaves = [leaf for _, leaf in walk.leaves(use.arguments) if leaf not in ({}, [])]
        values = list(map(as_text, leaves))
        values_shown = sum(value.casefold() in text for value in values) / max(len(values), 1)
        words = [word for word in use.name.casefold().split("_") if len(word) > 3]
        words_shown = sum(word in text for word in words)
        asked_at = use.step if use.asked else 0
        return values_shown, words_shown, asked_at, -len(use.calls)

    return max(candidates, key=fit)


def result_text(call: Call) -> str | None:
    """Return what a tool's own call returned, or `None` if it has not."""
    if call.turn:
        return call.turn.answered
    if call.step and call.step.reply.needs_input:
        return None
    if call.kind == "mcp" and call.reply and call.reply.tool_results:
        return call.reply.tool_results[0].text
    response = call.exchange.response
    if response is None or (call.kind == "mcp" and call.error):
        return call.error
    if grpc.is_call(call.exchange):
        return call.error or "\n".join(grpc.replies(response))
    try:
        return response.body.decode()
    except UnicodeDecodeError:
        return f"({len(response.body)} bytes)"


def named_tool(call: Call) -> tuple[str | None, Json]:
    """Return the tool's name and arguments, for a local call or an MCP `tools/call`."""
    if (name := local.tool_name(call.exchange.request)) is not None:
        return name, call.body
    if call.kind == "mcp" and call.prompt.messages:
        asked = call.prompt.messages[0].tool_calls[0]
        return asked.name, asked.arguments
    return None, None


def _has_started(use: ToolUse) -> bool:
    return any(named_tool(call)[0] for call in use.calls)


def _was_asked_before(use: ToolUse, call: Call) -> bool:
    """Allow that a tool starts before its reply's stream ends, but not before that begins."""
    response = use.asked.exchange.response if use.asked else None
    if response is None or not call.exchange.end:
        return True
    return (response.at or 0) <= call.exchange.end


def _may_share_a_turn(use: ToolUse, call: Call) -> bool:
    """Only a conversation carries a tool from one turn into another, as to wait for approval."""
    return bool(call.conversation) or use.asked is None or use.asked.during is call.during


def _agrees_with_headers(use: ToolUse, call: Call) -> bool:
    parent = call.exchange.parent
    if parent and use.asked:
        return parent in (use.asked.exchange.id, use.agent, use.name)
    return use.agent == call.agent
