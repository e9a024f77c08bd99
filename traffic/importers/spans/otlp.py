"""Reads the spans of OTLP's JSON form, each with its parent and with the logs that it wrote."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ...providers.shapes import Object, at, count, items, obj, text
from ...wire import jsontree
from ...wire.jsontree import Json

_TOP_KEYS = ("resourceSpans", "resource_spans", "resourceLogs", "resource_logs", "resourceMetrics")
_HEX_ID = re.compile(r"(?:[0-9a-fA-F]{16}){1,2}")
_CAPITAL = re.compile(r"[A-Z]")
_LATEST_NANOSECONDS = 2**63
_DEEPEST_NESTING = 1000


@dataclass(frozen=True, slots=True)
class SpanEvent:
    """An event of a span, or a log record that names the span."""

    name: str
    attributes: Object
    body: Json = None


@dataclass(eq=False, slots=True)
class Span:
    trace: str
    id: str
    name: str
    scope: str
    """The instrumentation that wrote it."""
    start: int | None
    """In nanoseconds since 1970."""
    end: int | None
    attributes: Object
    resource: Object
    error: str | None
    """The message of its status if it failed, which may be empty."""
    is_client: bool
    has_dropped_attributes: bool
    events: list[SpanEvent]
    parent: "Span | None" = field(default=None, repr=False)

    def lineage(self) -> Iterator["Span"]:
        """Yield this span, then its parent, and so on."""
        span: Span | None = self
        for _ in range(_DEEPEST_NESTING):  # A damaged file may hold a circle.
            if span is None:
                return
            yield span
            span = span.parent

    def first(self, *names: str) -> Json:
        """Return the first of these attributes that it has."""
        found = (self.attributes.get(name) for name in names)
        return next((value for value in found if value is not None and value != ""), None)

    def word(self, *names: str) -> str:
        value = self.first(*names)
        return str(value) if isinstance(value, str | int) else ""

    def count(self, *names: str) -> int | None:
        return count(self.first(*names))

    def indexed(self, prefix: str) -> list[Object]:
        return indexed(self.attributes, prefix)

    def exception(self) -> tuple[str, str] | None:
        """Return the type and the message of what went wrong, if anything did."""
        kind = self.word("error.type")
        if self.error is None and not kind:
            return None
        raised = next((e.attributes for e in reversed(self.events) if e.name == "exception"), None)
        message = text(raised, "exception.message") or self.error or ""
        return text(raised, "exception.type") or kind, message


def indexed(attributes: Object, prefix: str) -> list[Object]:
    """Gather a list that was flattened to `PREFIX.0.KEY`, `PREFIX.1.KEY` and so on."""
    found: dict[int, Object] = {}
    for name, value in attributes.items():
        if name.startswith(f"{prefix}."):
            index, _, key = name[len(prefix) + 1 :].partition(".")
            if index.isdecimal() and len(index) < 10:
                found.setdefault(int(index), {})[key] = value
    return [found[index] for index in sorted(found)]


def parsed(value: Json) -> Json:
    """Read an attribute that holds JSON, which most SDKs can only write as text."""
    inner = jsontree.container(value) if isinstance(value, str) else None
    return value if inner is None else inner


def is_otlp(tree: Json) -> bool:
    return any(key in obj(each) for each in items(tree) for key in (*_TOP_KEYS, "batches"))


def read_spans(tree: Json) -> list[Span]:
    """Return the spans in start order. One that was exported twice comes once."""
    spans: dict[tuple[str, str], Span] = {}
    parents: dict[Span, str] = {}
    for export in items(tree):
        for group in items(_field(export, "resourceSpans") or at(export, "batches")):
            resource = _pairs(at(group, "resource", "attributes"))
            batches = _field(group, "scopeSpans") or _field(group, "instrumentationLibrarySpans")
            for batch in items(batches):
                scope = text(at(batch, "scope") or _field(batch, "instrumentationLibrary"), "name")
                for raw in items(batch, "spans"):
                    span = _span(raw, scope, resource)
                    spans[span.trace, span.id or str(len(spans))] = span
                    parents[span] = _id(_field(raw, "parentSpanId"))
    for span in spans.values():
        span.parent = spans.get((span.trace, parents[span]))
    for key, event in dict(_logs(tree)).items():
        if span := spans.get(key[:2]):
            span.events.append(event)
    return sorted(spans.values(), key=lambda span: span.start or 0)


def _span(raw: Json, scope: str, resource: Object) -> Span:
    has_failed = at(raw, "status", "code") in (2, "2", "STATUS_CODE_ERROR")
    events = [
        SpanEvent(text(each, "name"), _pairs(at(each, "attributes")))
        for each in items(raw, "events")
    ]
    return Span(
        trace=_id(_field(raw, "traceId")),
        id=_id(_field(raw, "spanId")),
        name=text(raw, "name"),
        scope=scope,
        start=_time(_field(raw, "startTimeUnixNano")),
        end=_time(_field(raw, "endTimeUnixNano")),
        attributes=_pairs(at(raw, "attributes")),
        resource=resource,
        error=text(raw, "status", "message") if has_failed else None,
        is_client=at(raw, "kind") in (3, "SPAN_KIND_CLIENT"),
        has_dropped_attributes=bool(_whole_number(_field(raw, "droppedAttributesCount"))),
        events=events,
    )


def _logs(tree: Json) -> Iterator[tuple[tuple[str, str, object], SpanEvent]]:
    """Yield each log record under its trace, its span, and what tells it from the span's others."""
    groups = [group for export in items(tree) for group in items(_field(export, "resourceLogs"))]
    for batch in (batch for group in groups for batch in items(_field(group, "scopeLogs"))):
        for position, raw in enumerate(items(_field(batch, "logRecords"))):
            attributes = _pairs(at(raw, "attributes"))
            name = text(_field(raw, "eventName")) or text(attributes, "event.name")
            if name.startswith("gen_ai."):
                own = position, jsontree.canonical(raw)
                key = _id(_field(raw, "traceId")), _id(_field(raw, "spanId")), own
                yield key, SpanEvent(name, attributes, _value(at(raw, "body")))


def _field(value: Json, name: str) -> Json:
    """Look up a name, which protobuf's own JSON may spell in snake case."""
    found = at(value, name)
    return at(value, _CAPITAL.sub(r"_\g<0>", name).lower()) if found is None else found


def _id(value: Json) -> str:
    """Return it in hex, as OTLP has it. Protobuf's own JSON has base64."""
    if not _HEX_ID.fullmatch(text(value)):
        with suppress(ValueError):
            return base64.b64decode(text(value), validate=True).hex()
    return text(value).lower()


def _whole_number(value: Json) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,20}", value):
        return int(value)
    return value if isinstance(value, int) else None


def _time(value: Json) -> int | None:
    number = _whole_number(value)
    return number if number and 0 < number < _LATEST_NANOSECONDS else None


def _pairs(value: Json) -> Object:
    return {text(pair, "key"): _value(at(pair, "value")) for pair in items(value)}


def _value(typed: Json) -> Json:
    for key, value in obj(typed).items():
        match key.replace("_", "").lower():
            case "intvalue":
                return _whole_number(value)
            case "boolvalue":
                return bool(value)
            case "arrayvalue":
                return [_value(each) for each in items(value, "values")]
            case "kvlistvalue":
                return _pairs(at(value, "values"))
            case _:
                return value
    return None
