"""Tells which conversation and which agent a span belongs to."""

from ...providers.shapes import Object, obj
from .otlp import Span, parsed

_CONVERSATION_KEYS = (
    "gen_ai.conversation.id",
    "session.id",
    "conversation.id",
    "langfuse.session.id",
)
_METADATA_PREFIXES = (
    "",
    "traceloop.association.properties.",
    "langsmith.metadata.",
    "ai.telemetry.metadata.",
    "ai.settings.context.",
)
_METADATA_KEYS = ("conversation_id", "session_id", "thread_id", "conversationId", "sessionId")
_KEYS = _CONVERSATION_KEYS + tuple(
    prefix + key
    for prefix in _METADATA_PREFIXES
    for key in _METADATA_KEYS
    if prefix + key != "thread_id"  # That may be the operating system's.
)


class Conversations:
    def __init__(self, spans: list[Span]) -> None:
        self._own = {span: _named_by(span) for span in spans}
        self._in_trace: dict[str, set[str]] = {}
        for span in spans:
            if name := self._outermost(span):
                self._in_trace.setdefault(span.trace, set()).add(name)

    def of(self, span: Span) -> str:
        """Return the ID on it or around it, else the only one in its trace, else the trace's."""
        if name := self._outermost(span):
            return name
        in_trace = self._in_trace.get(span.trace, set())
        if len(in_trace) == 1:
            return next(iter(in_trace))
        return _first_of(span.resource, _CONVERSATION_KEYS) or span.trace

    def _outermost(self, span: Span) -> str:
        """A framework makes up an ID of its own for each agent that is given none."""
        names = [name for each in span.lineage() if (name := self._own.get(each))]
        return names[-1] if names else ""


def agent_of(span: Span) -> str | None:
    for each in span.lineage():
        if name := each.word("gen_ai.agent.name", "agent.name"):
            return None if each.first("wiretape.inferred") else name
    return None


def _named_by(span: Span) -> str:
    metadata = obj(parsed(span.first("metadata")))
    return _first_of(span.attributes, _KEYS) or _first_of(metadata, _METADATA_KEYS)


def _first_of(values: Object, keys: tuple[str, ...]) -> str:
    found = (values.get(key) for key in keys)
    return next((str(value) for value in found if value and isinstance(value, str | int)), "")
