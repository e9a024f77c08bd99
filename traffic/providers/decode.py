"""Turns an exchange into a step, whichever provider it went to and on whatever host."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from ..cassette.model import Exchange, Request, Response, header
from . import (
    anthropic,
    audio,
    bedrock_converse,
    bedrock_invoke,
    cohere,
    embeddings,
    gemini,
    gemini_interactions,
    images,
    mcp,
    ollama,
    openai_chat,
    openai_responses,
    rerank,
    spans,
)
from .events import events_of
from .finish import with_finish
from .layout import Layout
from .lookalikes import looks_like_a_model_call
from .openai_sockets import ModelSockets
from .provider import ApiRequest, DecodeCache, Provider
from .shapes import Object, error_in, latest, string
from .step import Api, Prompt, Reply, Step, Usage

# The first provider that recognises a request reads it.
PROVIDERS = (
    spans.PROVIDER,
    anthropic.PROVIDER,
    ollama.PROVIDER,
    cohere.PROVIDER,
    openai_chat.PROVIDER,
    openai_responses.PROVIDER,
    gemini.PROVIDER,
    gemini_interactions.PROVIDER,
    embeddings.PROVIDER,
    rerank.PROVIDER,
    images.PROVIDER,
    audio.PROVIDER,
    bedrock_converse.PROVIDER,
    bedrock_invoke.PROVIDER,
    mcp.PROVIDER,
)

# Gateways take these shapes at any address, and many other APIs copy them.
_WIDESPREAD = (
    openai_chat.LAYOUT
    | anthropic.LAYOUT
    | openai_responses.LAYOUT
    | gemini.LAYOUT
    | bedrock_converse.LAYOUT
)

_TIER_HEADERS = ("x-amzn-bedrock-service-tier", "x-gemini-service-tier")


def api_of(request: Request) -> Api | None:
    """Name the API of a request. Return `None` for plain HTTP, and for a WebSocket to a model."""
    provider = provider_of(ApiRequest.of(request))
    return provider.api if provider else None


@cache
def layout_of(*apis: Api | None) -> Layout:
    """Return the layout of these APIs. Any other API is taken to have the widespread one."""
    layout = _WIDESPREAD
    for provider in PROVIDERS:
        if provider.api in apis:
            layout |= provider.layout
    return layout


class Decoder:
    """Decodes the exchanges of one cassette. An item that requests share gives one `Message`.

    Given those exchanges, it also finds the answers that came on another one: on a WebSocket, or
    on an MCP server's separate stream.
    """

    def __init__(self, exchanges: Iterable[Exchange] = ()) -> None:
        exchanges = list(exchanges)
        self._cache = DecodeCache()
        self._mcp_streams = mcp.Streams(exchanges)
        self._sockets = ModelSockets(exchanges, self._cache)

    def prompt(self, request: Request) -> Prompt | None:
        asked = ApiRequest.of(request)
        provider = provider_of(asked)
        return provider.read_prompt(asked, self._cache) if provider else None

    def step(self, exchange: Exchange) -> Step | None:
        """Decode an exchange. Return `None` for plain HTTP."""
        if self.is_on_a_model_socket(exchange):
            return self._sockets.steps.get(exchange.id)
        request = ApiRequest.of(exchange.request)
        is_listener = exchange.id in self._mcp_streams.listeners
        provider = mcp.PROVIDER if is_listener else provider_of(request)
        if provider is None:
            return None
        prompt = provider.read_prompt(request, self._cache)
        reply = self._reply(provider, request, exchange)
        return Step(provider.api, prompt, reply, provider.is_conversation)

    def is_on_a_model_socket(self, exchange: Exchange) -> bool:
        """Tell whether it opened a WebSocket to a model, or was sent on one."""
        return exchange.id in self._sockets.members

    def is_unknown_model_call(self, exchange: Exchange) -> bool:
        """Tell whether an exchange that gave no step seems to have made a model work."""
        if self.is_on_a_model_socket(exchange):
            return exchange.id in self._sockets.not_understood
        return looks_like_a_model_call(exchange)

    def _reply(self, provider: Provider, request: ApiRequest, exchange: Exchange) -> Reply:
        response = exchange.response
        if response is None:
            return Reply(error=exchange.error or "no response", refused=exchange.ending == "failed")
        events = events_of(response.body)
        failure = _http_error(response, events)
        if provider is mcp.PROVIDER:
            events = self._mcp_streams.answers_to(exchange, events)
            # A server need not offer a stream, nor let the client end a session.
            if response.status == 405 and exchange.request.method != "POST":
                failure = None
        if exchange.ending == "failed":
            failure = failure or exchange.error or "the upstream broke off"
        reply = provider.read_reply(events)
        reply = replace(
            reply,
            usage=reply.usage or _usage_in_headers(response),
            error=reply.error or _first_error(events) or failure,
            refused=response.status >= 400,
        )
        if provider.is_conversation:
            reply = with_finish(reply, events, response.body)
        return _with_billing_from_elsewhere(reply, provider, request, response)


def provider_of(request: ApiRequest) -> Provider | None:
    return next((provider for provider in PROVIDERS if provider.recognises(request)), None)


def _first_error(events: list[Object]) -> str | None:
    return next(filter(None, map(error_in, events)), None)


def _http_error(response: Response, events: list[Object]) -> str | None:
    if response.status < 400:
        return None
    messages = (string(latest(events, key)) for key in ("message", "Message", "detail"))
    return _first_error(events) or next(filter(None, messages), f"HTTP {response.status}")


def _usage_in_headers(response: Response) -> Usage | None:
    """Read Bedrock's counts, for the model families whose answers hold none."""
    return Usage(
        input=_count_in_header(response, "x-amzn-bedrock-input-token-count"),
        output=_count_in_header(response, "x-amzn-bedrock-output-token-count"),
    ).or_none()


def _count_in_header(response: Response, name: str) -> int | None:
    digits = header(response.headers, name)
    return int(digits) if digits.isdecimal() and len(digits) < 16 else None


def _with_billing_from_elsewhere(
    reply: Reply, provider: Provider, request: ApiRequest, response: Response
) -> Reply:
    """Fill in what the reply's body leaves out, from its headers or else from the request."""
    options: dict[str, str] = {}
    body = request.body
    if speed := string(body, "speed"):
        options["speed"] = speed
    tiers = [header(response.headers, name) for name in _TIER_HEADERS]
    tiers += [string(body, "service_tier"), string(body, "serviceTier")]
    tiers.append(string(body, "serviceTier", "type"))
    if tier := next(filter(None, tiers), None):
        options["service_tier"] = tier.lower()
    units = provider.units_in_request(request) if provider.units_in_request else {}
    if reply.usage:
        units = {}  # It is charged by its tokens.
    stated = reply.billing
    merged = replace(stated, options={**options, **stated.options}, units={**units, **stated.units})
    return replace(reply, billing=merged)


def is_to_a_model(request: Request) -> bool:
    return api_of(request) not in (None, "mcp")
