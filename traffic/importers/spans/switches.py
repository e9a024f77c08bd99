"""Says how to make an instrumentation keep the messages and the replies in its spans."""

import re

from .model_call import Gap
from .otlp import Span

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_OPENTELEMETRY = (
    f"Set {_CAPTURE}=SPAN_ONLY and OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental. "
    f"With {_CAPTURE}=true the messages are logs, which must be in the same file"
)
_SWITCHES = {
    r"wiretape": "Export them with --content",
    r"pydantic-ai": "Give pydantic-ai InstrumentationSettings(include_content=True)",
    r"ai|gen_ai": "Leave recordInputs and recordOutputs on, in the telemetry of `ai`",
    r".*openinference.*": (
        "Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other "
        "OPENINFERENCE_HIDE_* variables"
    ),
    r"@traceloop/.*|opentelemetry\.instrumentation\.(openai(\.v\d)?|anthropic|langchain|bedrock"
    r"|google_generativeai|vertexai)": "Set TRACELOOP_TRACE_CONTENT=true",
}
"""By the name of the instrumentation. Any other is taken to follow OpenTelemetry's own."""
_OTHER_CAUSES: dict[Gap, str] = {
    "cut": "Its text was cut short: raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT",
    "dropped": "Attributes were dropped: raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT",
    "unanswered": "It has a request and no reply, as when a client leaves a stream early",
}


def advice(span: Span, gap: Gap) -> str:
    if gap in _OTHER_CAUSES:
        return _OTHER_CAUSES[gap]
    found = (words for scope, words in _SWITCHES.items() if re.fullmatch(scope, span.scope))
    return next(found, _OPENTELEMETRY)
