"""Spans as a collector gets them, parsed with the official protobuf definitions."""

import json
from datetime import datetime

import pytest
from click.testing import CliRunner
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness.build import cassette, request, response
from harness.cli import ROOT
from harness.tool_loop import saved, wiretape
from harness.trace import asks, says
from wiretape.cli.main import main

TRAVEL = ROOT / "examples" / "travel" / "run.jsonl"
LINES = [json.loads(line) for line in TRAVEL.read_text().splitlines()]


def export(*flags):
    return CliRunner().invoke(main, ["export", "otlp", str(TRAVEL), *map(str, flags)])


def spans(data):
    [resource] = ExportTraceServiceRequest.FromString(data).resource_spans
    return [span for scope in resource.scope_spans for span in scope.spans]


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


def test_collector_gets_parents_times_and_tokens_and_no_content(upstream):
    upstream.on("/v1/traces")(lambda h: h.reply(b""))
    assert export("-o", upstream.url).exit_code == 0
    [posted] = upstream.seen
    by_id = {span.span_id: span for span in spans(posted.body)}
    by_step = {attributes(span).get("wiretape.step"): span for span in by_id.values()}

    def ancestry(span):
        return [*ancestry(by_id[span.parent_span_id]), span.name] if span.parent_span_id else []

    assert ancestry(by_step[3]) == [
        "invoke_agent planner",
        "execute_tool ask_flight_agent",
        "invoke_agent flight agent",
        "chat gpt-4o-mini",
    ]
    assert len({span.trace_id for span in by_id.values()}) == 1
    origin = datetime.fromisoformat(LINES[0]["recorded_at"]).timestamp()
    for step, line in enumerate((line for line in LINES if line["type"] == "exchange"), 1):
        span, usage = by_step[step], json.loads(line["response"]["text"]).get("usage", {})
        assert abs(span.start_time_unix_nano / 1e9 - origin - line["start"]) < 1e-5
        assert abs(span.end_time_unix_nano / 1e9 - origin - line["end"]) < 1e-5
        assert attributes(span).get("gen_ai.usage.input_tokens") == usage.get("prompt_tokens")
        assert attributes(span).get("gen_ai.usage.output_tokens") == usage.get("completion_tokens")
    assert b"Jinan" not in posted.body


def test_files_hold_the_same_spans_and_content_on_request(tmp_path):
    for name in ("spans.pb", "spans.json"):
        assert export("-o", tmp_path / name, "--content").exit_code == 0
    binary = spans((tmp_path / "spans.pb").read_bytes())
    text = json.loads((tmp_path / "spans.json").read_text())["resourceSpans"][0]["scopeSpans"][0]
    assert [span["spanId"] for span in text["spans"]] == [span.span_id.hex() for span in binary]
    [third] = (attributes(span) for span in binary if attributes(span).get("wiretape.step") == 3)
    assert "Jinan" in json.loads(third["gen_ai.output.messages"])[0]["parts"][0]["content"]


def test_collector_that_refuses_is_an_error(upstream):
    upstream.on("/v1/traces")(lambda h: h.reply(b"", 401))
    result = export("-o", upstream.url)
    assert (result.exit_code, "401" in result.output) == (2, True)


def model_span(tmp_path, url, answer, status=200):
    call = request({"model": "m", "messages": []}, url), response(answer, status)
    wiretape("export", "otlp", saved(tmp_path / "a.jsonl", cassette(call)), "-o", tmp_path / "a.pb")
    found = map(attributes, spans((tmp_path / "a.pb").read_bytes()))
    return next(each for each in found if "wiretape.step" in each)


@pytest.mark.parametrize(
    ("message", "reason", "status", "reasons"),
    [
        (says("Hi"), "stop", 200, ["stop"]),
        (says("Hi"), "length", 200, ["length"]),
        (says("Hi"), "content_filter", 200, ["content_filter"]),
        (says("Hi"), "error", 200, ["error"]),
        (asks(find={}), "tool_calls", 200, ["tool_call"]),
        (None, None, 429, None),
    ],
)
def test_finish_reasons(tmp_path, message, reason, status, reasons):
    answer = {"choices": [{"message": message, "finish_reason": reason}]}
    span = model_span(tmp_path, "https://a.example/chat/completions", answer, status)
    found = span.get("gen_ai.response.finish_reasons")
    assert (found and [each.string_value for each in found.values]) == reasons


@pytest.mark.parametrize(
    ("url", "provider"),
    [
        ("https://api.cohere.com/v2/chat", "cohere"),
        ("https://api.perplexity.ai/chat/completions", "perplexity"),
        ("https://shop.services.ai.azure.com/models/chat/completions", "azure.ai.inference"),
        ("https://us-east5-aiplatform.googleapis.com/v1/chat/completions", "gcp.vertex_ai"),
        ("https://bedrock-runtime.us-east-1.amazonaws.com/v1/chat/completions", "aws.bedrock"),
        ("https://a.execute-api.us-east-1.amazonaws.com/chat/completions", "openai"),
        ("https://api.minimax.ai/v1/messages", "anthropic"),
    ],
)
def test_provider_names(tmp_path, url, provider):
    assert model_span(tmp_path, url, {})["gen_ai.provider.name"] == provider


def test_tokens_written_to_the_cache(tmp_path):
    answer = {"content": [], "usage": {"input_tokens": 1, "cache_creation_input_tokens": 9}}
    span = model_span(tmp_path, "https://api.anthropic.com/v1/messages", answer)
    assert span["gen_ai.usage.cache_write.input_tokens"] == 9
    assert "gen_ai.usage.cache_creation.input_tokens" not in span
    assert span["gen_ai.usage.input_tokens"] == 10
