"""Reads and changes which model a request asks for. Each provider says where it is named."""

from dataclasses import replace
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from ..cassette.model import Document, Request
from .decode import provider_of
from .provider import ApiRequest, DecodeCache, Provider

_HEADERS_FOR_ANY_SERVER = ("content-type", "accept", "anthropic-version", "anthropic-beta")
_QUERY_FOR_ANY_SERVER = ("alt", "beta", "stream")
_KEY_IN_THE_BODY = "api_key"
"""Some gateways take the provider's key there."""


def is_to_a_chat_model(request: Request) -> bool:
    """Tell it from a call for an embedding, an image or the like."""
    provider = provider_of(ApiRequest.of(request))
    return provider is not None and provider.is_conversation


def chat_model_of(request: Request) -> str | None:
    if not is_to_a_chat_model(request):
        return None
    return _provider(request).read_prompt(ApiRequest.of(request), DecodeCache()).model


def with_model(request: Request, model: str) -> Request:
    """Name the model in each place that has one: Azure has it in the path and in the body."""
    if "model" in (body := ApiRequest.of(request).body):
        request = replace(request, body=Document({**body, "model": model}))
    url = urlsplit(request.url)
    path = unquote(url.path)
    for pattern in _provider(request).model_in_path:
        if found := pattern.search(path):
            before, after = _quoted(path[: found.start(1)]), _quoted(path[found.end(1) :])
            url = url._replace(path=before + quote(model, safe="@") + after)
            return replace(request, url=url.geturl())
    return request


def to_upstream(request: Request, base_url: str, key: str | None) -> Request:
    """Address it to another server of the same API, with nothing that could be a credential."""
    provider, url = _provider(request), urlsplit(request.url)
    endpoint = provider.endpoint.search(url.path) if provider.endpoint else None
    query = urlencode([each for each in parse_qsl(url.query) if each[0] in _QUERY_FOR_ANY_SERVER])
    target = (endpoint[0] if endpoint else url.path) + (query and f"?{query}")
    headers = [each for each in request.headers if each[0] in _HEADERS_FOR_ANY_SERVER]
    if key:
        name = provider.key_header
        headers.append((name, f"Bearer {key}" if name == "authorization" else key))
    body = request.body
    if _KEY_IN_THE_BODY in (fields := ApiRequest.of(request).body):
        body = Document({name: fields[name] for name in fields if name != _KEY_IN_THE_BODY})
    return Request(request.method, base_url + target, tuple(headers), body)


def _provider(request: Request) -> Provider:
    provider = provider_of(ApiRequest.of(request))
    assert provider
    return provider


def _quoted(path: str) -> str:
    return quote(path, safe="/:@")
