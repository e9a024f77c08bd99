"""How a cassette marks the calls that were imported from spans.

POST span://HOST/chat    a call to a model; `providers/spans.py` has the form of its bodies
CALL tool://local/NAME   a call of a tool, as in `local.py`
"""

from collections.abc import Sequence

from .model import Document, Exchange, Request, header

SCHEME = "span://"

MARKS = "x-wiretape-spans"
"""Every imported request has this header, also that of a tool. It lists words such as these:"""
PART = "part"
"""A parameter that it lacks may have been sent all the same."""
WHOLE = "whole"
"""It has every parameter that was sent."""
ANSWERING_MODEL = "answering-model"
"""Its model is the one that answered, whose name may be longer than the one that was asked for."""
RESULT_VALUES = "result-values"
"""It has the results of tools as values, and not as they were spelled for the model."""
TEXT_OR_VALUE = "text-or-value"
"""On a tool's response: the tool returned this JSON, and the spans do not tell if as a text."""

SYSTEM_LINES = "x-wiretape-system-lines"
"""If the system prompt came in pieces, the lines of each: `1,3;2`. Instructions follow the `;`."""

NO_CONTENT = "content_missing"
"""A body with this key cannot be replayed. Its value says how to get spans with content."""


def is_imported(request: Request) -> bool:
    """Tell whether a call, to a model or to a tool, was made from spans."""
    return bool(header(request.headers, MARKS))


def is_model_call(request: Request) -> bool:
    return request.url.startswith(SCHEME)


def is_from_spans(exchanges: Sequence[Exchange]) -> bool:
    return any(is_model_call(exchange.request) for exchange in exchanges)


def why_not_replayable(exchanges: Sequence[Exchange]) -> str | None:
    for step, exchange in enumerate(exchanges, 1):
        body = exchange.request.body
        fields = body.value if isinstance(body, Document) else None
        if is_model_call(exchange.request) and isinstance(fields, dict) and NO_CONTENT in fields:
            return f"is from spans that lack the content of step {step}. {fields[NO_CONTENT]}"
    return None
