"""The trace as OpenTelemetry spans, with the recorded times. Needs the `otlp` extra."""

import base64
import hashlib
import logging
import random
from collections.abc import Sequence
from logging.handlers import BufferingHandler
from typing import Any

from google.protobuf.json_format import MessageToDict  # pyright: ignore[reportMissingModuleSource]
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context
from opentelemetry.util.types import AttributeValue

from ...traffic.errors import WiretapeError
from ...traffic.wire import utf8
from ...traffic.wire.jsontree import Json
from ...trajectory.model import Trajectory
from ...trajectory.tree import Node, build_tree
from .attributes import Attributes, describe

_BATCH = 256
_KINDS = {"inbound": SpanKind.SERVER} | dict.fromkeys(("model", "mcp", "http"), SpanKind.CLIENT)


class _Ids(IdGenerator):
    """Gives the same run the same IDs, so that exporting it twice makes no second trace."""

    def __init__(self, trajectory: Trajectory) -> None:
        cassette = trajectory.cassette
        seed = f"{cassette.header.recorded_at} {cassette.closing and cassette.closing.sha256}"
        seed += trajectory.conversation or ""
        self._random = random.Random(hashlib.sha256(utf8.encode(seed)).digest())

    def generate_span_id(self) -> int:
        return self._random.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return self._random.getrandbits(128) or 1


def spans_of(trajectory: Trajectory, title: str, *, content: bool) -> Sequence[ReadableSpan]:
    """Make a span of each node. One with no time takes its parent's start, and is marked."""
    recorded_at = trajectory.cassette.header.recorded_at
    origin = round(recorded_at.timestamp() * 1e6) * 1000 if recorded_at else 1
    collected = InMemorySpanExporter()
    resource = Resource.create({"wiretape.cassette": _valid(title)})
    if str(resource.attributes.get("service.name")).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "wiretape"}))
    provider = TracerProvider(ALWAYS_ON, resource, id_generator=_Ids(trajectory))
    provider.add_span_processor(SimpleSpanProcessor(collected))
    tracer = provider.get_tracer("wiretape")

    def emit(node: Node, parent: Context, parent_start: float) -> None:
        name, attributes = describe(node, content=content, is_split=trajectory.is_split)
        start = parent_start if node.start is None else node.start
        if node.duration is None:
            attributes["wiretape.time_unknown"] = True
        span = tracer.start_span(
            _valid(title if node.kind == "run" else name),
            parent,
            _KINDS.get(node.kind, SpanKind.INTERNAL),
            _valid_attributes(attributes),
            start_time=origin + round(start * 1e9),
        )
        if node.error:  # A provider's error may quote the prompt.
            span.set_status(StatusCode.ERROR, _valid(node.error) if content else None)
        for child in node.children:
            emit(child, set_span_in_context(span), start)
        span.end(origin + round((start + (node.duration or 0)) * 1e9))

    emit(build_tree(trajectory), Context(), 0)
    if not (spans := collected.get_finished_spans()):
        raise WiretapeError("the OpenTelemetry SDK made no span. Is OTEL_SDK_DISABLED set?")
    return spans


def as_protobuf(spans: Sequence[ReadableSpan]) -> bytes:
    return encode_spans(spans).SerializeToString()


def as_json(spans: Sequence[ReadableSpan]) -> Json:
    """Encode as OTLP/JSON. Unlike protobuf's own JSON, it has hex IDs and numeric enums."""
    request: Any = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for resource in request["resourceSpans"]:
        for scope in resource["scopeSpans"]:
            for span in scope["spans"]:
                for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                    span[key] = base64.b64decode(span[key]).hex()
    return request


def send(spans: Sequence[ReadableSpan], endpoint: str) -> None:
    log = BufferingHandler(capacity=1000)  # The exporter tells only the log why it failed.
    logging.getLogger("opentelemetry").addHandler(log)
    exporter = OTLPSpanExporter(endpoint)
    for start in range(0, len(spans), _BATCH):
        if exporter.export(spans[start : start + _BATCH]) != SpanExportResult.SUCCESS:
            reason = log.buffer[0].getMessage() if log.buffer else "no reason was given"
            raise WiretapeError(f"the collector took {start} of {len(spans)} spans: {reason}")


def _valid_attributes(attributes: Attributes) -> dict[str, AttributeValue]:
    valid: dict[str, AttributeValue] = {}
    for name, value in attributes.items():
        if isinstance(value, str):
            valid[name] = _valid(value)
        elif value is not None:
            valid[name] = value
    return valid


def _valid(text: str) -> str:
    """Replace each lone surrogate, which protobuf does not take."""
    return utf8.encode(text).decode()
