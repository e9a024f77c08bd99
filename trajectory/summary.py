"""What `show --json` prints."""

from dataclasses import asdict

from ..traffic.cassette.files import changes_of
from ..traffic.cassette.local import outcome_of
from ..traffic.providers.step import Message, Reply, ToolCall, Usage
from ..traffic.wire.jsontree import Json
from .model import Call, Totals, Trajectory, number_of
from .tree import Node, most_expensive, slowest


def summary_json(trajectory: Trajectory, root: Node) -> dict[str, Json]:
    outcome = outcome_of(trajectory.cassette)
    return {
        "complete": trajectory.cassette.closing is not None,
        "exit_code": trajectory.exit_code,
        "outcome": outcome.data if outcome else None,
        "files": files_json(trajectory),
        "agents": list(trajectory.agents),
        "totals": totals_json(trajectory.totals),
        "slowest": number_of(slowest(trajectory)),
        "dearest": number_of(most_expensive(trajectory)),
        "tool_calls_known": trajectory.shows_every_tool_call,
        "exchanges": [call_json(call) for call in trajectory.calls],
        "tree": _node_json(root),
    }


def files_json(trajectory: Trajectory) -> Json:
    changes = changes_of(trajectory.cassette)
    return None if changes is None else [asdict(change) for change in changes]


def call_json(call: Call) -> dict[str, Json]:
    step, request, response = call.step, call.exchange.request, call.exchange.response
    reply = step.reply if step else Reply()
    return {
        "step": call.number,
        "id": call.exchange.id,
        "method": request.method,
        "url": request.url,
        "status": response.status if response else None,
        "api": step.api if step else None,
        "model": step.model if step else None,
        "tool_calls": [_tool_call_json(asked) for asked in step.tool_calls] if step else [],
        "hosted_tool_calls": [_tool_call_json(hosted) for hosted in reply.hosted_calls],
        "usage": _usage_json(reply.usage) if reply.usage else None,
        "extra_usage": [
            {"model": extra.model, **_usage_json(extra.usage)} for extra in reply.extra_usage
        ],
        "finish": call.finish,
        "cost": call.cost,
        "error": call.error,
        "agent": call.agent,
        "duration": call.duration and round(call.duration, 6),
        "retry_of": number_of(call.retry_of),
        "fallback_from": number_of(call.fallback_from),
        "inbound": call.exchange.inbound,
        "conversation": call.conversation,
        "conversation_inferred": call.is_attributed,
        "stale": call.exchange.stale,
        "stubbed": call.exchange.stubbed,
        "not_understood": call.not_understood,
    }


def totals_json(totals: Totals) -> dict[str, Json]:
    """Give `cost` as unknown if any call's is, and the sum of the rest as `known_cost`."""
    cost = None if totals.without_cost or totals.unassigned else totals.cost
    fields = {**asdict(totals), "cost": cost, "known_cost": totals.cost}
    if not totals.unassigned:
        del fields["unassigned"]
    return fields


def _tool_call_json(call: ToolCall) -> dict[str, Json]:
    return {"id": call.id, "name": call.name, "arguments": call.arguments}


def message_json(message: Message) -> dict[str, Json]:
    parts: dict[str, Json] = {
        "reasoning": message.reasoning,
        "attachments": [attachment.kind for attachment in message.attachments],
        "tool_calls": [_tool_call_json(call) for call in message.tool_calls],
        "tool_results": [
            {"id": r.call_id, "name": r.name, "text": r.text, "is_error": r.is_error}
            for r in message.tool_results
        ],
    }
    present = {name: part for name, part in parts.items() if part}
    return {"role": message.role, "text": message.text, **present}


def _usage_json(usage: Usage) -> dict[str, Json]:
    return {
        "input": usage.input,
        "output": usage.output,
        "cached": usage.cached,
        "reasoning": usage.reasoning,
    }


def _node_json(node: Node) -> dict[str, Json]:
    fields: dict[str, Json] = {
        "kind": node.kind,
        "name": node.name,
        "step": number_of(node.call),
        "start": node.start,
        "duration": node.duration,
        "totals": totals_json(node.totals) if node.totals != Totals() else None,
        "error": node.error,
        "inferred": node.inferred,
        "parallel": node.parallel,
    }
    if node.tool:
        fields |= {"arguments": node.tool.arguments, "result": node.tool.result}
        fields["hosted"] = node.tool.hosted
    if node.call and node.call.turn:
        fields |= {"said": node.call.turn.said, "answered": node.call.turn.answered}
    if node.event:
        fields["data"] = node.event.data
    return {**fields, "children": [_node_json(child) for child in node.children]}
