"""Amazon Bedrock's InvokeModel, where each model family keeps its own format.

The family is told by the body's shape, because an inference profile's ARN does not name it.
"""

import re
from dataclasses import replace

from . import anthropic, bedrock_converse, cohere, openai_chat
from .layout import Layout
from .parts import Parts
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import Object, at, count, first_known, items, latest, obj, string, text
from .step import Prompt, Reply, Usage

PATH = re.compile(r"/model/(.+)/invoke(?:-with-response-stream)?$")
_TEXT_KEYS = ("generation", "completion", "outputText", "text")
_LISTS_OF_RESULTS = ("results", "outputs", "generations", "completions")


def recognises(request: ApiRequest) -> bool:
    return bool(request.body) and PATH.search(request.path) is not None


def read_prompt(request: ApiRequest, cache: DecodeCache) -> Prompt:
    path = PATH.search(request.path)
    return replace(_read_prompt_of_family(request, cache), model=path[1] if path else None)


def read_reply(events: list[Object]) -> Reply:
    reply = _read_reply_of_family(events)
    # Bedrock adds these counts to the last event of a stream.
    metrics = bedrock_converse.read_usage(latest(events, "amazon-bedrock-invocationMetrics"))
    return replace(reply, usage=reply.usage or metrics or _read_own_counts(events))


def _read_prompt_of_family(request: ApiRequest, cache: DecodeCache) -> Prompt:
    messages = items(request.body, "messages")
    if not messages:
        return _read_plain_prompt(request.body, cache)
    if "anthropic_version" in request.body:
        return anthropic.read_prompt(request, cache)
    # Only Nova's content blocks have no `type`.
    if any(obj(block) and not at(block, "type") for block in items(messages[0], "content")):
        return bedrock_converse.read_prompt(request, cache)
    return openai_chat.read_prompt(request, cache)


def _read_reply_of_family(events: list[Object]) -> Reply:
    if any(event.get("type") in ("message", "message_start") for event in events):
        return anthropic.read_reply(events)
    keys = {key for event in events for key in event}
    if "choices" in keys:
        return openai_chat.read_reply([_with_delta(event) for event in events])
    if keys & {"output", "messageStart", "contentBlockDelta"}:
        return bedrock_converse.read_reply(events)
    return _read_plain_reply(events)


def _with_delta(event: Object) -> Object:
    """Move the pieces that Mistral streams under `message` to `delta`, where others have them."""
    if event.get("object") != "chat.completion.chunk":
        return event
    choices = map(obj, items(event, "choices"))
    return {**event, "choices": [{"delta": choice.get("message"), **choice} for choice in choices]}


def _read_plain_prompt(body: Object, cache: DecodeCache) -> Prompt:
    """Read Titan, Llama, Cohere, and the text completions of Claude, Mistral and AI21."""
    if asked := string(body, "prompt") or string(body, "inputText"):
        return Prompt(messages=(cache.one(openai_chat.read_message, asked),))
    return cohere.read_v1_prompt(body, cache)


def _read_plain_reply(events: list[Object]) -> Reply:
    # Cohere ends a stream with the whole response.
    whole = obj(latest(events, "response"))
    parts = Parts()
    for event in [whole] if whole else events:
        results = [result for key in _LISTS_OF_RESULTS for result in items(event, key)]
        result = results[0] if results else event
        for key in _TEXT_KEYS:
            parts.texts.append(text(obj(result, "data") or result, key))
        parts.calls += cohere.read_v1_calls(event)
    return parts.in_reply(Reply(id=string(latest(events, "id"))))


def _read_own_counts(events: list[Object]) -> Usage | None:
    """Read the counts of Llama and Titan."""
    results = items(latest(events, "results"))
    return Usage(
        input=count(latest(events, "prompt_token_count") or latest(events, "inputTextTokenCount")),
        output=first_known(
            count(latest(events, "generation_token_count")),
            count(latest(events, "totalOutputTextTokenCount")),
            *(count(result, "tokenCount") for result in results),
        ),
    ).or_none()


LAYOUT = cohere.LAYOUT | Layout(top={"inputText": "message"})
PROVIDER = Provider(
    "bedrock-invoke",
    recognises,
    read_prompt,
    read_reply,
    LAYOUT,
    model_in_path=(PATH,),
    endpoint=PATH,
)
