"""Spans that real instrumentations wrote, imported and replayed with the requests of those runs."""

import gzip
import json
import random
from itertools import pairwise
from pathlib import Path

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from harness import build, secrets
from wiretape.replay.replayer import Replayer
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.lines import cassette_lines
from wiretape.traffic.cassette.reader import read_cassette
from wiretape.traffic.errors import WiretapeError
from wiretape.traffic.wire.compression import zstd
from wiretape.trajectory.build import build_trajectory

SAMPLES = Path(__file__).parent / "span_samples"
NAMES = sorted(path.name.split(".")[0] for path in SAMPLES.glob("*.requests.json.gz"))
CHANGES = {
    "You plan trips.": ("You plan raids.", "the system prompt changed"),
    "And tomorrow?": ("And Friday?", "a user message changed"),
    "degrees": ("kelvin", "the result of tool `weather` changed"),
    "The weather in a city.": ("The climate.", "the description of tool `weather` changed"),
}


def spans(name):
    return gzip.decompress((SAMPLES / f"{name}.jsonl.gz").read_bytes()).decode()


def requests(name, old="", new=""):
    text = gzip.decompress((SAMPLES / f"{name}.requests.json.gz").read_bytes()).decode()
    sent = json.loads(text.replace(old, new))
    return [build.request(body, f"https://models.example{path}") for path, body in sent]


def span(name, attributes, start=1, end=2, parent="", trace="a", scope="made.by.hand", **more):
    pairs = [
        {"key": key, "value": {"stringValue": value if type(value) is str else json.dumps(value)}}
        for key, value in attributes.items()
    ]
    times = {"startTimeUnixNano": f"177000000{start}000000000"}
    times["endTimeUnixNano"] = f"177000000{end}000000000"
    ids = {"traceId": trace * 32, "spanId": name * 16, "parentSpanId": parent * 16}
    written = ids | times | {"attributes": pairs} | more
    return {"scope": {"name": scope}, "spans": [written]}


def otlp(*batches):
    return {"resourceSpans": [{"scopeSpans": list(batches)}]}


def says(role, *texts):
    return {"role": role, "parts": [{"type": "text", "content": text} for text in texts]}


def chat(*messages, **more):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.input.messages": messages or [says("user", "hi")],
        "gen_ai.output.messages": [says("assistant", "hello")],
    } | more


def asks(*messages, path="chat/completions", **more):
    sent = [{"role": role, "content": content} for role, content in messages or [("user", "hi")]]
    return build.request({"model": "m", "messages": sent} | more, f"https://models.example/{path}")


def tool(name, **arguments):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return attributes | {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": [1]}


def calls(name, **arguments):
    return build.request(arguments, f"tool://local/{name}", "CALL")


@pytest.mark.parametrize("name", NAMES)
def test_each_call_counts_once_and_replays_until_something_changes(imported, warnings, name):
    cassette = imported(spans(name))
    run = build_trajectory(cassette, Settings(), priced=False)
    assert [call.usage.input for call in run.calls if call.kind == "model"] == [20] * 4
    assert [use.arguments["city"] for use in run.tools] == ["Jeju", "Busan"] * 2
    assert len({exchange.conversation for exchange in cassette.exchanges}) == 1 and not warnings

    report = build.replay(cassette, *requests(name))
    assert (report["verdict"], report["served"], report["recorded"]) == ("match", 4, 4)
    for old, (new, summary) in CHANGES.items():
        report = build.replay(cassette, *requests(name, old, new))
        if name == "opentelemetry-logs" and "description" in summary:
            assert "not compared either: the tools on offer" in report["notes"]
        else:
            assert report["findings"][0]["differences"][0]["summary"] == summary
    for old, new, path in [
        ("-4o", "-4o-mini", "$.model"),
        ("-4-5", "-4-6", "$.model"),
        ("-flash", "-flash-lite", "$.model"),
        ('": 0.2', '": 0.9', "$.temperature"),
        ('": 200', '": 300', "$.max_tokens"),
    ]:
        if (changed := requests(name, old, new)) != requests(name):
            assert build.changes(build.replay(cassette, *changed))[0][0] == path
    assert build.kinds(build.replay(cassette, *requests(name)[:-1])) == [("missing", 8)]


def test_calls_in_turn_do_not_overlap_by_the_clock_of_javascript(imported):
    exchanges = imported(spans("openinference-js")).exchanges
    calls = [each for each in exchanges if each.request.method == "POST"]
    assert all(first.end < second.start for first, second in pairwise(calls))


def test_a_reference_to_an_item_of_an_earlier_answer_stands_for_that_item(imported):
    later = chat(says("user", "hi"), says("assistant", "hello"), says("user", "bye"))
    cassette = imported(json.dumps(otlp(span("1", chat()), span("2", later, 3, 4))))
    replayer = Replayer(cassette, Settings(), {})

    def claims(*given):
        body = {"model": "m", "input": [{"role": "user", "content": "hi"}, *given]}
        return replayer.claim(build.request(body, "https://models.example/v1/responses"))

    [item] = json.loads(replayer.serve(claims()).body)["output"]
    bye = {"role": "user", "content": "bye"}
    assert claims({"type": "item_reference", "id": "msg_other"}, bye) is None
    assert claims({"type": "item_reference", "id": item["id"]}, bye) == 1


def test_a_new_parameter_fails_if_the_spans_had_them_all_and_is_listed_if_not(imported):
    def with_a_seed(name):
        changed = requests(name, '"temperature"', '"seed": 1, "temperature"')
        return build.replay(imported(spans(name)), *changed)

    assert build.changes(with_a_seed("openinference-chat")) == [("$.seed", None, 1)]
    report = with_a_seed("pydantic-ai-chat")
    assert (report["verdict"], report["from_spans"]) == ("match", True)
    assert any("`seed`" in note and "`tools.strict`" in note for note in report["notes"])


def test_every_encoding_gives_the_same_cassette(imported):
    text = spans("opentelemetry-logs")
    kinds = zip(text.splitlines(), (TracesData(), LogsData()), strict=True)
    messages = [ParseDict(json.loads(line), kind).SerializeToString() for line, kind in kinds]

    def framed(frames):
        return b"".join(len(frame).to_bytes(4) + frame for frame in frames)

    expected = imported(text)
    for content in (
        "\ufeff\n" + text.replace("\n", "\r\n\r\n"),
        text + text,
        framed(messages),
        framed(map(zstd.compress, messages)),
        zstd.compress(text.encode()),
    ):
        assert imported(content) == expected
    assert len(imported(messages[0]).exchanges) == 4
    for cut in (messages[0][:-9], framed(messages)[:-9]):
        with pytest.raises(WiretapeError, match="damaged or cut off"):
            imported(cut)


def test_a_damaged_file_is_refused_or_imported(imported):
    text, chance, outcomes = spans("openinference-gemini"), random.Random(1), set()
    packed = ParseDict(json.loads(text), TracesData()).SerializeToString()
    for data in (text.encode(), packed) * 25:
        damaged = bytearray(data)
        for _ in range(3):
            damaged[chance.randrange(len(data))] = chance.choice(b'\0\x80"0[')
        try:
            outcomes.add(bool(imported(bytes(damaged)).exchanges))
        except WiretapeError:
            outcomes.add(False)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("name", "switch"),
    [
        ("pydantic-ai", "include_content=True"),
        ("opentelemetry", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        ("openinference", "OPENINFERENCE_HIDE_INPUTS"),
        ("openllmetry", "TRACELOOP_TRACE_CONTENT=true"),
    ],
)
def test_spans_with_no_content_name_the_switch(command, tmp_path, name, switch):
    cassette = tmp_path / "run.jsonl"
    result = command("import", SAMPLES / f"no-content-{name}.jsonl.gz", "-o", cassette)
    assert result.exit_code == 0 and switch in result.stderr
    result = command("replay", cassette, "--", "true")
    assert result.exit_code == 2 and switch in result.stderr


def test_hidden_or_cut_text_is_no_wildcard(imported, warnings):
    hidden = {"openinference.span.kind": "LLM", "llm.output_messages.0.message.content": "hello"}
    hidden["llm.input_messages.0.message.content"] = "__REDACTED__"
    for attributes in (hidden, chat(**{"gen_ai.input.messages": '[{"role": "us'})):
        assert build.replay(imported(otlp(span("1", attributes))), asks())["verdict"] == "mismatch"
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in warnings[-1]


def test_traces_are_joined_by_the_outermost_id(imported, warnings):
    cassette = imported(
        otlp(
            span("1", {"session.id": "conv-1"}),
            span("2", chat(**{"gen_ai.conversation.id": "made up"}), parent="1"),
            span("3", chat(**{"gen_ai.conversation.id": "conv-1"}), 3, 4, trace="b"),
            span("4", chat(), 5, 6, trace="c"),
        )
    )
    assert [each.conversation for each in cassette.exchanges] == ["conv-1", "conv-1", "c" * 32]
    assert "2 conversations" in warnings[0]


def test_a_span_around_several_calls_and_one_of_http_are_no_calls(imported, warnings):
    http = {"http.request.method": "POST"}
    cassette = imported(
        otlp(
            span("1", chat(), 1, 6),
            span("2", chat(), 2, 3, parent="1"),
            span("3", chat(), 4, 5, parent="1"),
            span("4", http, 4, 5, parent="3", kind=3),
            span("5", http, 7, 8, kind=3),
        )
    )
    assert [each.start for each in cassette.exchanges] == [0, 2]
    assert warnings[0].startswith("left out 1 item")
    lacking = build.request(url="https://tools.example/a")
    assert build.kinds(build.replay(cassette, asks(), asks(), lacking)) == [("unexpected", None)]
    with pytest.raises(WiretapeError, match="none of a call to a model"):
        imported(otlp(span("5", http)))


def test_the_numbered_attributes_of_older_instrumentations_are_read(imported):
    older = {"llm.request.type": "chat", "gen_ai.request.model": "m"}
    older |= {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "hi"}
    older |= {"gen_ai.completion.0.tool_calls.0.name": "look"}
    report = build.replay(imported(otlp(span("1", older))), asks())
    assert report["verdict"] == "match" and '"name":"look"' in report["replies"][0]


def test_a_framework_s_choice_of_tool_is_compared(imported):
    held = {"openinference.span.kind": "LLM", "llm.output_messages.0.message.content": "hello"}
    held["llm.input_messages.0.message.content"] = "hi"
    held["llm.invocation_parameters"] = {"model": "m", "tool_choice": "none", "_type": "its own"}
    report = build.replay(imported(otlp(span("1", held))), asks(tool_choice="auto"))
    assert build.changes(report) == [("$.tool_choice", "none", "auto")]


def test_secrets_are_redacted(imported):
    key = secrets.openai_key()
    source = otlp(
        span("1", chat(says("user", f"use {key}"))), span("2", tool("a", token=key), 3, 4)
    )
    assert key.encode() not in b"".join(cassette_lines(imported(source)))


def test_a_failed_call_fails_again(imported):
    failed = chat(**{"gen_ai.output.messages": [], "error.type": "RateLimitError"})
    cassette = imported(otlp(span("1", failed, status={"code": 2, "message": "slow down"})))
    [reply] = build.replay(cassette, asks())["replies"].responses
    assert reply.status == 429 and b"slow down" in reply.body


def test_a_try_that_failed_inside_a_call_that_did_not_is_left_out(imported):
    failed = span("2", chat(), 2, 3, parent="1", status={"code": 2})
    cassette = imported(otlp(span("1", chat(), 1, 6), failed, span("3", chat(), 4, 5, parent="1")))
    assert [each.response.status for each in cassette.exchanges] == [200]


def test_diff_shows_a_parameter_that_only_one_cassette_has(command, tmp_path):
    for name, more in (("a", {}), ("b", {"gen_ai.request.seed": "3"})):
        (tmp_path / name).write_text(json.dumps(otlp(span("1", chat(**more)))))
        command("import", tmp_path / name, "-o", tmp_path / f"{name}.jsonl")
    assert "seed" in command("diff", tmp_path / "a.jsonl", tmp_path / "b.jsonl").output


def test_only_the_tools_that_come_to_wiretape_are_required(imported):
    cassette = imported(
        otlp(
            span("1", tool("ask", n=1), 1, 4),
            span("2", chat(), 2, 3, parent="1"),
            span("3", tool("ask", n=2), 5, 6),
            span("4", chat(says("user", "bye")), 7, 8),
        )
    )
    last = asks(("user", "bye"))
    assert build.kinds(build.replay(cassette, asks(), last)) == []
    assert build.kinds(build.replay(cassette, last)) == [("missing", 2)]
    report = build.replay(cassette, calls("ask", n=1), calls("ask", n=2, default=0), last)
    assert (report["verdict"], report["replies"][0]) == ("match", "[1]")
    assert "not compared either: argument `default` of tool `ask`" in report["notes"]
    assert build.kinds(build.replay(cassette, calls("ask", n=1), last)) == [("missing", 3)]
    assert build.changes(build.replay(cassette, calls("ask", n=3)))[0][0] == "$.n"


@pytest.mark.parametrize(
    ("system", "verdict"),
    [
        ("A\nB\nC", "match"),
        ("A\n\nB\n\nC", "match"),
        ("C\nA\nB", "match"),
        ("B\nA\nC", "mismatch"),
        ("A\nB\nC\nD", "mismatch"),
        ("A\nD\nB\nC", "mismatch"),
    ],
)
def test_a_client_joins_the_pieces_of_a_system_prompt_its_own_way(imported, system, verdict):
    held = chat(says("system", "A", "B"), says("user", "hi"))
    held["gen_ai.system_instructions"] = says("system", "C")["parts"]
    live = asks(("system", system), ("user", "hi"))
    assert build.replay(imported(otlp(span("1", held))), live)["verdict"] == verdict


@pytest.mark.parametrize(
    ("value", "api", "sent", "verdict"),
    [
        ({"a": 1}, "chat", '{"a": 1}', "match"),
        ("ok", "chat", '{"result": "ok"}', "mismatch"),
        (["a"], "chat", "a", "mismatch"),
        (["a", {"b": 1}], "anthropic", ["a", '{"b":1}'], "match"),
        (["a", "b"], "anthropic", ["b", "a"], "mismatch"),
        ("ok", "gemini", {"return_value": "ok"}, "match"),
        ("ok", "gemini", {"return_value": "no"}, "mismatch"),
    ],
)
def test_a_result_that_is_held_as_a_value_is_compared_as_one(imported, value, api, sent, verdict):
    result = {"type": "tool_call_response", "name": "look", "result": value}
    cassette = imported(otlp(span("1", chat({"role": "user", "parts": [result]}))))
    if api == "chat":
        live = asks(("tool", sent))
    elif api == "anthropic":
        blocks = [{"type": "text", "text": text} for text in sent]
        live = asks(("user", [{"type": "tool_result", "content": blocks}]), path="v1/messages")
    else:
        body = {"contents": [{"parts": [{"functionResponse": {"name": "look", "response": sent}}]}]}
        live = build.request(body, "https://models.example/v1/models/m:generateContent")
    assert build.replay(cassette, live)["verdict"] == verdict


def test_a_setting_may_be_absent_only_if_the_api_does_not_take_it(imported):
    cassette = imported(otlp(span("1", chat(**{"gen_ai.request.seed": "3"}))))
    assert build.changes(build.replay(cassette, asks())) == [("$.seed", "3", None)]
    report = build.replay(cassette, asks(path="v1/messages"))
    assert report["verdict"] == "match" and "`seed`" in report["notes"][1]


def test_our_own_export_imports_back_and_replays(command, tmp_path):
    first, exported, second = (tmp_path / name for name in ("1.jsonl", "spans.pb", "2.jsonl"))
    command("import", SAMPLES / "openinference-gemini.jsonl.gz", "-o", first)
    command("export", "otlp", first, "--content", "-o", exported)
    assert command("import", exported, "-o", second).exit_code == 0
    command("export", "har", second, "-o", tmp_path / "run.har")
    assert command("import", tmp_path / "run.har", "-o", second, "--overwrite").exit_code == 0
    cassette = read_cassette(second)
    assert [each.conversation for each in cassette.exchanges] == ["conv-1"] * 8
    assert build.kinds(build.replay(cassette, *requests("openinference-gemini"))) == []
    for old in ("The weather", "0.2"):
        changed = requests("openinference-gemini", old, old + "5")
        assert build.kinds(build.replay(cassette, *changed))[0] == ("changed", 1)


def test_the_helper_is_answered_and_a_new_prompt_is_accepted(cli):
    agent, prompt = ["python", str(SAMPLES / "agent.py"), "helper"], {"SYSTEM": "You plan tours."}
    assert cli("import", SAMPLES / "openinference-chat.jsonl.gz", "-o", "run.jsonl").code == 0
    suite = f'[[run]]\nname = "run"\ncassette = "run.jsonl"\ncommand = {json.dumps(agent)}\n'
    (cli.folder / "wiretape.toml").write_text(suite)
    accepted = cli("accept", "--yes", env=prompt)
    assert accepted.code == 0 and "system prompt" in accepted.out + accepted.err, accepted.err
    result = cli.replay(agent, env=prompt)
    assert (result.code, result.out) == (0, "It is sunny 2.\nIt is sunny 4.\n"), result.err
    assert "8 of 8" in result.err and "only what the spans held was compared" in result.err
