"""Turns steps and runs into the JSON trees that are compared, without the protocol's own noise."""

from collections.abc import Hashable
from hashlib import sha256
from typing import NamedTuple

from ...replay.matching.view import view_of
from ...replay.verdict.changes import tool_calls_tree
from ...traffic.cassette import files, local
from ...traffic.cassette.model import Cassette, Event, Response, header
from ...traffic.providers.step import Message
from ...traffic.wire import jsontree, sse, utf8
from ...traffic.wire.jsontree import Json
from ..model import Call
from .values import Ids


class StepText(NamedTuple):
    """What a step itself says, without the history that it sends again."""

    system: str
    asked: str
    answer: str


def reply_tree(call: Call) -> dict[str, Json]:
    response, step = call.exchange.response, call.step
    tree: dict[str, Json] = {"status": response.status if response else None}
    if call.error:
        tree["error"] = call.error
    if call.is_turn:
        # A failure has no finish, and its error is the one difference.
        tree["finish"] = call.finish or "stop"
    if step and step.reply.hosted_calls:
        tree["hosted_calls"] = tool_calls_tree(step.reply.hosted_calls)

    if call.reply:
        tree["reply"] = _message(call.reply)
    elif step and step.reply.tools:
        tree["tools"] = {t.name: [t.description, t.parameters] for t in step.reply.tools}
    elif response and not _is_fully_decoded(call):
        tree |= _plain_response(call, response)
    return tree


def label_tree(call: Call, agents: set[str]) -> dict[str, Json]:
    """Return the headers by which the agent names itself and its parent."""
    exchange = call.exchange
    # A parent that is no agent's name is an ID, which is new in each run.
    parent = exchange.parent if exchange.parent in agents else None
    return {"headers": {"x-wiretape-agent": exchange.agent, "x-wiretape-parent": parent}}


def run_tree(cassette: Cassette) -> dict[str, Json]:
    """Return what is compared of a whole run. Each state and span lists its values in turn."""
    values: dict[str, dict[str, list[Json]]] = {"state": {}, "span": {}}
    for event in cassette.events:
        if event.kind in values:
            name = "/".join(filter(None, (event.agent, event.name)))
            values[event.kind].setdefault(name, []).append(_event_value(event))
    # Spans may overlap, so their order is left to the calls inside them.
    for spans in values["span"].values():
        spans.sort(key=jsontree.canonical)

    tree: dict[str, Json] = {kind: dict(named) for kind, named in values.items()}
    if (changes := files.changes_of(cassette)) is not None:
        tree["files"] = files.as_tree(changes)
    if outcome := local.outcome_of(cassette):
        tree["outcome"] = outcome.data
    if cassette.closing and cassette.closing.exit_code is not None:
        tree["exit_code"] = cassette.closing.exit_code
    return tree


def step_text(call: Call) -> StepText:
    answer = jsontree.text(reply_tree(call), sort=True)
    if not call.is_turn:
        return StepText("", jsontree.text(view_of(call.exchange.request), sort=True), answer)
    messages = [_message(message) for message in call.new_messages]
    return StepText(call.prompt.system or "", jsontree.text(messages, sort=True), answer)


def alignment_keys(call: Call, text: StepText, ids: Ids) -> tuple[Hashable, ...]:
    """Return the keys by which a step finds its partner, from the strictest to the loosest."""
    request, step = call.exchange.request, call.step
    asked = ids.masked_prompt(text.system), ids.masked(text.asked)
    answer = ids.masked(text.answer)
    if step and call.kind == "model":
        # An extra turn of a tool loop is asked what the other run's next turn is asked, so it is
        # the reply that tells which of the two is new.
        tools = tuple(each.name for each in step.tool_calls)
        return (asked, answer), ("model", answer), asked, (call.agent, tools), "model"

    operation: list[str | None] = []
    if step:
        operation.append(step.prompt.operation)
        for message in step.prompt.messages:
            operation += [each.name for each in message.tool_calls]
    address = ids.masked(request.url.partition("?")[0])
    target = (request.method, address, *operation)
    similar_target = target
    if call.kind in ("http", "inbound"):  # The last part of a path is often an argument.
        similar_target = (request.method, address.rpartition("/")[0])
    return (asked, answer), asked, (target, answer), (target,), similar_target


def _is_fully_decoded(call: Call) -> bool:
    """Tell whether a response with no message holds nothing else that is worth comparing."""
    if call.step is None:
        return False
    if call.error or call.step.api == "embeddings":
        return True
    # A rerank or an image has an ID too, but its content is only in the body.
    return bool(call.step.reply.id) and (call.is_turn or call.kind == "mcp")


def _plain_response(call: Call, response: Response) -> dict[str, Json]:
    tree: dict[str, Json] = {}
    is_listening = call.step and call.exchange.request.method == "GET"
    if response.body and not is_listening:
        if call.kind == "mcp":
            tree["$"] = [each["result"] for each in sse.objects(response.body) if "result" in each]
        else:
            tree["$"] = _body(response.body)
    if 300 <= response.status < 400:
        tree["location"] = header(response.headers, "location")
    return tree


def _event_value(event: Event) -> Json:
    if event.kind == "span" and isinstance(event.data, dict):
        return event.data.get("attributes") or {}
    return event.data


def _message(message: Message) -> Json:
    attachments: list[Json] = []
    for holder in (message, *message.tool_results):
        for attachment in holder.attachments:
            source = utf8.encode(attachment.source or "")
            attachments.append(f"{attachment.kind} {_digest(source)}")
    parts: dict[str, Json] = {
        "text": message.text,
        "reasoning": message.reasoning,
        "tool_calls": tool_calls_tree(message.tool_calls),
        "results": [result.text for result in message.tool_results],
        "attachments": attachments,
    }
    return {name: part for name, part in parts.items() if part}


def _body(data: bytes) -> Json:
    if (value := jsontree.container(data)) is not None:
        return value
    try:
        return data.decode()
    except UnicodeDecodeError:
        return _digest(data)


def _digest(data: bytes) -> str:
    return f"({len(data)} bytes, SHA-256 {sha256(data).hexdigest()[:16]})"
