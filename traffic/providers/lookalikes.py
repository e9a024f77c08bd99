"""Spots a call that seems to have made a model work, although no provider's module reads it.

Such a call may have used tools and tokens that nobody counted. So the rules on tools, tokens and
cost must say "unknown", where they would otherwise pass.

A call that was refused, or that is free, does not count.
"""

import re

from ..cassette import channel
from ..cassette.model import Exchange, Request, Response
from ..wire.late_regex import late_regex
from .events import events_of
from .provider import ApiRequest
from .shapes import Object, at, items, string

_FREE_PATH = late_regex(
    r"(count[-_]?tokens(:rawPredict)?|:computeTokens|/input_tokens|/(de)?tokenize|/tokenize-text"
    r"|/moderations|/client_secrets|/realtime/(transcription_)?sessions|/assistants)$",
    re.IGNORECASE,
)
_MODEL_PATH = late_regex(
    r"""(
        /chat/completions | /v1/(messages/batches | completions) | /realtime/calls
      | /threads/([^/]+/)?runs(/[^/]+/submit_tool_outputs)?
      | api\.openai\.com/v1/(batches | videos | responses) | api\.anthropic\.com/v1/messages
      | /models/[^/]+:(predict\w* | \w*[gG]enerate\w+ | \w*[rR]awPredict)
      | /reasoningEngines/[^/]+:(streamQ|q)uery
      | /model/.+/invoke[\w-]* | /async-invoke | /retrieveAndGenerate\w*
      | /agentAliases/[^/]+/sessions/[^/]+/text
      | api\.replicate\.com/.*predictions | /ai/run/.+ | /text-to-speech/.+
    )$""",
    re.VERBOSE,
)
_MODEL_SOCKET = late_regex(r"BidiGenerate|/realtime$|/responses$|/convai/")
_KEPT_FOR_A_MODEL = late_regex(r"/assistants(/[^/]+)?$|/threads/[^/]+/messages$|/cachedContents$")
_MODEL_KEYS = ("model", "model_id", "modelId", "agent_id")
_INPUT_KEYS = ("messages", "prompt", "input", "inputs", "contents", "document")
_SETTING_KEYS = ("max_tokens", "temperature", "tools", "stream")
_TOKEN_COUNT = late_regex(rb'"(?:prompt|input|completion|output|generated)_?[tT]oken')
_USAGE_KEYS = ("usage", "usageMetadata", "token_usage")


def looks_like_a_model_call(exchange: Exchange) -> bool:
    request, response = ApiRequest.of(exchange.request), exchange.response
    if not request.path.startswith(("http", "ws")):
        return False  # A local tool, or a stdio server.
    if channel.is_opening(exchange):
        return _MODEL_SOCKET.search(request.path) is not None or _reports_tokens(response)
    was_refused = response.status >= 400 if response else exchange.ending == "failed"
    if request.http.method != "POST" or was_refused or _FREE_PATH.search(request.path):
        return False
    if _MODEL_PATH.search(request.path):
        return True
    return _asks_a_model(request.body) or _reports_tokens(response)


def may_be_for_a_model(request: Request) -> bool:
    """Tell whether it is a message on a model's WebSocket, or stores something for a model."""
    path = ApiRequest.of(request).path
    is_on_a_socket = request.method == "SEND" and _MODEL_SOCKET.search(path)
    return bool(is_on_a_socket or _KEPT_FOR_A_MODEL.search(path))


def _asks_a_model(body: Object) -> bool:
    names_a_model = any(string(body, key) for key in _MODEL_KEYS)
    if names_a_model and any(key in body for key in _INPUT_KEYS):
        return True
    # Messages alone prove nothing: a memory service is sent them too.
    has_messages = any(string(message, "role") for message in items(body, "messages")[:1])
    return has_messages and any(key in body for key in _SETTING_KEYS)


def _reports_tokens(response: Response | None) -> bool:
    if response is None or not _TOKEN_COUNT.search(response.body):
        return False
    for event in events_of(response.body):
        for holder in (event, at(event, "response"), at(event, "result")):
            if any(at(holder, key) for key in _USAGE_KEYS):
                return True
    return False
