"""Tells how a model's reply ended.

The tables hold the places and words that providers share. A provider with others sets
`finish_reason`, `finish` or `error` on its reply itself.
"""

import re
from dataclasses import replace

from ..wire import jsontree
from ..wire.jsontree import Json
from .shapes import Object, count, items, string
from .step import Finish, Reply

_LISTS_OF_CHOICES = ("choices", "candidates", "results", "outputs", "generations", "completions")
_PLACES_OF_THE_REASON = (
    ("finish_reason",),
    ("finishReason",),
    ("finishReason", "reason"),
    ("stop_reason",),
    ("delta", "stop_reason"),
    ("stopReason",),
    ("messageStop", "stopReason"),
    ("completionReason",),
    ("done_reason",),
    ("incomplete_details", "reason"),
    ("response", "incomplete_details", "reason"),
)
_EARLY_ENDINGS: dict[str, Finish] = {
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "model_context_window_exceeded": "length",
    "continuation": "length",
    "content_filter": "filter",
    "content_filtered": "filter",
    "guardrail_intervened": "filter",
    "refusal": "filter",
    "safety": "filter",
    "recitation": "filter",
    "image_recitation": "filter",
    "blocklist": "filter",
    "prohibited_content": "filter",
    "spii": "filter",
    "language": "filter",
    "escalation": "filter",
    "model_armor": "filter",
}
_FAILURE = re.compile(r"malformed_.*|error(_.*)?|.*_error|failed|timeout|insufficient_.*")
_LAST_EVENT_TYPES = ("message_stop", "response.completed", "response.incomplete", "response.done")
_LAST_EVENT_KEYS = ("done", "is_finished", "messageStop", "amazon-bedrock-invocationMetrics")
_DONE_LINE = re.compile(rb"^data: ?\[DONE\]", re.MULTILINE)


def with_finish(reply: Reply, events: list[Object], body: bytes) -> Reply:
    """Add the finish reason, and the `finish` or the `error` that it stands for."""
    reason = reply.finish_reason or _last_reason(events)
    reply = replace(reply, finish_reason=reason)
    if reply.error:
        return replace(reply, finish=None)
    if reply.finish:
        return reply
    # A reason or an end mark is enough: servers omit either, and clients leave between the two.
    if reason is None:
        return replace(reply, finish="stop" if _reached_its_end(events, body) else "unfinished")
    if _FAILURE.fullmatch(reason.lower()):
        return replace(reply, error=f"the model's reply ended with {reason}")
    return replace(reply, finish=ending_for(reason))


def ending_for(reason: str | None) -> Finish:
    """Tell what a provider's word for the end of a reply that did not fail stands for."""
    return _EARLY_ENDINGS.get((reason or "").lower(), "stop")


def _last_reason(events: list[Object]) -> str | None:
    for event in reversed(events):
        holders: list[Json] = [event]
        for key in _LISTS_OF_CHOICES:
            holders += items(event, key)[:1]
        for holder in holders:
            if count(holder, "index"):  # Only the first choice counts.
                continue
            for place in _PLACES_OF_THE_REASON:
                if reason := string(holder, *place):
                    return reason
    return None


def _reached_its_end(events: list[Object], body: bytes) -> bool:
    if any(map(_is_last_event, events)) or _DONE_LINE.search(body):
        return True
    # One line of Ollama's stream is a whole JSON document too.
    is_part_of_a_stream = any("done" in event for event in events)
    return not is_part_of_a_stream and jsontree.container(body) is not None


def _is_last_event(event: Object) -> bool:
    if event.get("type") in _LAST_EVENT_TYPES:
        return True
    return any(event.get(key) for key in _LAST_EVENT_KEYS)
