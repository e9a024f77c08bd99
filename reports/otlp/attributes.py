"""Describes a node of the tree in the words of OpenTelemetry's GenAI and HTTP conventions.

The host gives the provider's name, or else the API that was spoken does. A refused call has no
finish reason, and an attachment is given as its kind alone.
"""

import json
import re
from dataclasses import asdict
from urllib.parse import urlsplit

from ...traffic.cassette.from_spans import NO_CONTENT
from ...traffic.cassette.model import Document
from ...traffic.providers.decode import layout_of
from ...traffic.providers.parameters import PLAIN_PARAMETERS, in_common_words
from ...traffic.providers.shapes import obj, text
from ...traffic.providers.step import Message, Step
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json
from ...trajectory.model import Call, ToolUse
from ...trajectory.tree import Node

type Attributes = dict[str, str | int | float | bool | tuple[str, ...] | None]

# The first pattern that matches the end of the host's name gives the provider.
_PROVIDER_BY_HOST = {
    r"openai\.com": "openai",
    r"anthropic\.com": "anthropic",
    r"(openai|cognitiveservices)\.azure\.com": "azure.ai.openai",
    r"ai\.azure\.com": "azure.ai.inference",
    r"aiplatform(\.[\w.]+)?\.googleapis\.com": "gcp.vertex_ai",
    r"generativelanguage\.googleapis\.com": "gcp.gemini",
    r"bedrock[\w.-]*\.(amazonaws\.com|api\.aws)": "aws.bedrock",
    r"cohere\.(com|ai)": "cohere",
    r"ml\.cloud\.ibm\.com": "ibm.watsonx.ai",
    r"perplexity\.ai": "perplexity",
    r"groq\.com": "groq",
    r"mistral\.ai": "mistral_ai",
    r"deepseek\.com": "deepseek",
    r"x\.ai": "x_ai",
    r"openrouter\.ai": "openrouter",
    r"writer\.com": "writer",
}
# On any other host, the first word of the API's name gives it.
_PROVIDER_BY_API = {
    "gemini": "gcp.gen_ai",
    "bedrock": "aws.bedrock",
    "embeddings": "openai",
    "images": "openai",
    "audio": "openai",
    "rerank": "cohere",
}
_OPERATION_BY_API = {
    "embeddings": "embeddings",
    "gemini": "generate_content",
    "images": "generate_content",
    "audio": "generate_content",
    "rerank": "rerank",
}
_NAMES_OF_PARAMETERS = {"stop": "stop_sequences", "n": "choice.count"}
_FINISH_REASONS = {
    "stop": "stop",
    "length": "length",
    "filter": "content_filter",
    "unfinished": "error",
}


def describe(node: Node, *, content: bool, is_split: bool) -> tuple[str, Attributes]:
    """Return the span's name and attributes. Only model calls have tokens, so that sums hold."""
    name = node.name
    attributes: Attributes = {"wiretape.inferred": node.inferred}
    if node.kind == "agent":
        name = f"invoke_agent {node.name}"
        attributes |= {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": node.name}
    elif node.tool:
        name = f"execute_tool {node.tool.name}"
        attributes |= _of_tool(node.tool, content=content)
        if asked := node.tool.asked or next(iter(node.tool.calls), None):
            attributes["gen_ai.conversation.id"] = _conversation(asked, is_split=is_split)
    elif call := node.call:
        attributes |= _of_exchange(call, content=content, is_split=is_split)
        if call.step and call.kind == "model":
            name = f"{_operation(call, call.step)} {call.requested_model or ''}".strip()
            attributes |= _of_model_call(call, call.step, is_split=is_split)
            if content and NO_CONTENT not in obj(call.body):
                attributes |= _of_messages(call.step) | _of_parameters(call, call.step)
        elif call.kind in ("http", "inbound"):
            name = call.exchange.request.method
    elif node.event and content:
        attributes["wiretape.span"] = _as_json(node.event.data)
    if node.is_stubbed:
        attributes["wiretape.stubbed"] = True
    if node.error:
        attributes["error.type"] = _error_type(node.call)
    return name, attributes


def _conversation(call: Call, *, is_split: bool) -> str | None:
    return call.conversation if is_split else call.exchange.conversation


def _error_type(call: Call | None) -> str:
    response = call.exchange.response if call else None
    if response and response.status >= 400:
        return str(response.status)
    return "_OTHER"


def _of_tool(use: ToolUse, *, content: bool) -> Attributes:
    attributes: Attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": use.name,
        "gen_ai.tool.call.id": use.id,
        "gen_ai.tool.type": "extension" if use.hosted else "function",
    }
    if content:
        attributes["gen_ai.tool.call.arguments"] = _as_json(use.arguments)
        attributes["gen_ai.tool.call.result"] = use.result
    return attributes


def _of_exchange(call: Call, *, content: bool, is_split: bool) -> Attributes:
    request, response = call.exchange.request, call.exchange.response
    attributes: Attributes = {"wiretape.step": call.number, "wiretape.id": call.exchange.id}
    attributes["gen_ai.conversation.id"] = _conversation(call, is_split=is_split)
    if request.url.startswith("http"):
        attributes |= {
            "http.request.method": request.method,
            "http.response.status_code": response.status if response else None,
            "server.address": urlsplit(request.url).hostname,
            # A query is a tool's arguments.
            "url.full": request.url if content else request.url.partition("?")[0],
        }
    return attributes


def _of_model_call(call: Call, step: Step, *, is_split: bool) -> Attributes:
    finish_reason = _finish_reason(step)
    attributes: Attributes = {
        "gen_ai.operation.name": _operation(call, step),
        "gen_ai.provider.name": _provider(call, step),
        "gen_ai.request.model": step.prompt.model,
        "gen_ai.response.model": step.reply.model,
        "gen_ai.response.id": step.reply.id,
        "gen_ai.response.finish_reasons": (finish_reason,) if finish_reason else None,
        "wiretape.cost": call.cost,
    }
    if step.prompt.conversation and not is_split:
        attributes["gen_ai.conversation.id"] = step.prompt.conversation
    if usage := call.usage:
        attributes |= {
            "gen_ai.usage.input_tokens": usage.input,
            "gen_ai.usage.output_tokens": usage.output,
            "gen_ai.usage.cache_read.input_tokens": usage.cached,
            "gen_ai.usage.cache_write.input_tokens": usage.cache_writes,
            "gen_ai.usage.reasoning.output_tokens": usage.reasoning,
        }
    return attributes


def _operation(call: Call, step: Step) -> str:
    body = call.exchange.request.body
    if step.api == "openai-chat" and isinstance(body, Document):
        if isinstance(body.value, dict) and "messages" not in body.value:
            return "text_completion"
    return _OPERATION_BY_API.get(step.api, "chat")


def _provider(call: Call, step: Step) -> str:
    host = urlsplit(call.exchange.request.url).hostname or ""
    for pattern, provider in _PROVIDER_BY_HOST.items():
        if re.search(rf"(^|[.-]){pattern}$", host):
            return provider
    family = step.api.partition("-")[0]
    return _PROVIDER_BY_API.get(family, family)


def _finish_reason(step: Step) -> str | None:
    """Return `None` if the model never began, and `error` if it did not get to an end."""
    reply = step.reply
    if not step.is_conversation or reply.refused:
        return None
    if reply.finish == "stop" and step.tool_calls:
        return "tool_call"
    return _FINISH_REASONS.get(reply.finish or "", "error")


def _of_parameters(call: Call, step: Step) -> Attributes:
    attributes: Attributes = {}
    parameters = in_common_words(layout_of(step.api), obj(call.body))
    for name in PLAIN_PARAMETERS:
        value = parameters.get(name)
        key = "gen_ai.request." + _NAMES_OF_PARAMETERS.get(name, name)
        if isinstance(value, list):
            attributes[key] = tuple(map(text, value))
        elif isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 2**63):
            attributes[key] = value
    return attributes


def _of_messages(step: Step) -> Attributes:
    sent: Json = [_message(message) for message in step.prompt.messages]
    tools: Json = [{"type": "function", **asdict(tool)} for tool in step.prompt.tools]
    attributes: Attributes = {"gen_ai.input.messages": _as_json(sent)}
    if step.is_conversation:
        attributes["gen_ai.tool.definitions"] = _as_json(tools)
    if system := step.prompt.system:
        attributes["gen_ai.system_instructions"] = _as_json([{"type": "text", "content": system}])
    if reply := step.reply.message or (step.reply.finish == "stop" and Message("assistant")):
        attributes["gen_ai.output.messages"] = _as_json([_message(reply)])
    return attributes


def _message(message: Message) -> Json:
    parts: list[Json] = []
    if message.reasoning:
        parts.append({"type": "reasoning", "content": message.reasoning})
    if message.text:
        parts.append({"type": "text", "content": message.text})
    for attachment in message.attachments:
        parts.append({"type": "blob", "modality": attachment.kind})
    for call in message.tool_calls:
        parts.append(
            {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        )
    for result in message.tool_results:
        named: dict[str, Json] = {"name": result.name} if result.name else {}
        parts.append(
            {"type": "tool_call_response", "id": result.call_id, "response": result.text, **named}
        )
    return {"role": message.role, "parts": parts}


def _as_json(value: Json) -> str:
    return json.dumps(jsontree.standard(value), ensure_ascii=False)
