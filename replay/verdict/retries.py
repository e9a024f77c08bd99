"""Tell a client's second try at a refused request from a new request.

Few clients retry a 400 as it was. Coding agents take it for a sign that the server lacks a feature,
and try again with parts left out or moved, or with another model.
"""

from ...traffic.cassette.model import Request
from ...traffic.providers.decode import Decoder, api_of
from ...traffic.providers.step import Prompt
from ..difference import ABSENT
from ..matching.compare import Judge, differences
from ..matching.view import view_of


def is_retry(refused: Request, request: Request) -> bool:
    decoder = Decoder()
    first, second = decoder.prompt(refused), decoder.prompt(request)
    if first and second and first.messages and not first.operation:
        return api_of(refused) == api_of(request) and _is_same_turn(first, second)
    if _endpoint(refused) != _endpoint(request):
        return False
    found = differences(view_of(refused), view_of(request), Judge())
    return all(difference.actual is ABSENT for difference in found)


def _endpoint(request: Request) -> tuple[str, str]:
    return request.method, request.url.partition("?")[0]


def _is_same_turn(first: Prompt, second: Prompt) -> bool:
    """Tell whether the model is at the same point of one conversation, and hears nothing new."""
    if _model_turns(first) != _model_turns(second):
        return False
    all_is_said_again = _lines(first, with_system=False) <= _lines(second, with_system=True)
    nothing_is_new = _lines(second, with_system=False) <= _lines(first, with_system=True)
    if first.system and second.system:
        if set(first.system.splitlines()).isdisjoint(second.system.splitlines()):
            return False  # Another agent.
    return all_is_said_again or nothing_is_new


def _model_turns(prompt: Prompt) -> list[object]:
    turns = [message for message in prompt.messages if message.role == "assistant"]
    return [(message.text, message.tool_calls) for message in turns]


def _lines(prompt: Prompt, *, with_system: bool) -> set[str]:
    """Collect the lines of text that the model is given, wherever they stand."""
    texts = [prompt.system or ""] if with_system else []
    for message in prompt.messages:
        if with_system or message.role != "system":
            texts += [message.text, *(result.text for result in message.tool_results)]
    return {line.strip() for text in texts for line in text.splitlines()} - {""}
