import gzip
import json
from dataclasses import replace
from datetime import datetime

import pytest
from mitmproxy.io import FlowReader

from harness import build
from wiretape.reports.har import har as as_har
from wiretape.traffic.cassette.model import Chunk, Document, Exchange, Request, Response
from wiretape.traffic.cassette.reader import read_cassette
from wiretape.traffic.cassette.writer import CassetteWriter


def entry(path="a", started="12:00:00.100", time=50, request=None, **response):
    return {
        "startedDateTime": f"2026-03-10T{started}Z",
        "time": time,
        "request": {"method": "GET", "url": f"https://tools.example/{path}"} | (request or {}),
        "response": {"status": 200} | response,
    }


def har(*entries, **log):
    return {"log": {"entries": list(entries)} | log}


def get(path):
    return build.request(url=f"https://tools.example/{path}", method="GET")


def test_entries_are_put_in_start_order_and_that_order_is_enforced(imported):
    cassette = imported(har(entry("b", "12:00:01.600"), entry("a")))
    assert [(e.request.url[-1], e.start, e.end) for e in cassette.exchanges] == [
        ("a", 0, 0.05),
        ("b", 1.5, 1.55),
    ]
    assert build.kinds(build.replay(cassette, get("b"), get("a")))[0][0] == "out_of_order"


@pytest.mark.parametrize(
    "source",
    [
        har(entry("a", "12:00:00"), entry("b", "12:00:01")),
        har(entry("a", time=-1), entry("b", "12:00:01.100", time=0)),
        har(entry("a"), entry("b", "noon")),
        har(entry("a"), entry("b", "15:00:00.100"), _recordingName="added to later"),
    ],
)
def test_doubtful_times_enforce_no_order(imported, source):
    cassette = imported(source)
    assert [(e.start, e.end) for e in cassette.exchanges] == [(None, None)] * 2
    assert build.kinds(build.replay(cassette, get("b"), get("a"))) == []


def test_what_a_browser_leaves_out_is_reported(imported, warnings):
    cassette = imported(
        har(
            entry(request={"url": "data:image/png;base64,AAAA"}),
            entry(request={"url": "wss://tools.example/"}, status=101),
            entry(status=0, _error="net::ERR_FAILED"),
            entry(content={"size": 900}),
            entry(request={"method": "PUT", "bodySize": 12}),
        )
    )
    assert (cassette.exchanges[0].ending, cassette.exchanges[0].error) == (
        "failed",
        "net::ERR_FAILED",
    )
    assert warnings[0].startswith("step 2: the source did not keep the response's body")
    assert warnings[1].startswith("step 3: the source did not keep the request's body")
    assert warnings[2].startswith("left out 2 items")


PACKED = gzip.compress("é".encode()).hex()
GZIP = [{"name": "Content-Encoding", "value": "gzip"}]


@pytest.mark.parametrize(
    ("content", "headers", "body"),
    [
        ({"text": json.dumps([PACKED[:8], PACKED[8:]])}, GZIP, "é".encode()),
        ({"text": json.dumps(["c3", "a9"]), "_isBinary": True}, [], "é".encode()),
        ({"text": '["c3", "a9"]'}, GZIP, b'["c3", "a9"]'),
        ({"text": "AP8=", "encoding": "base64"}, [], b"\0\xff"),
        ({"text": "é", "mimeType": "text/html; charset=iso-8859-1"}, [], b"\xe9"),
    ],
)
def test_each_spelling_of_a_body(imported, content, headers, body):
    assert imported(har(entry(content=content, headers=headers))).exchanges[0].response.body == body


def test_a_form_is_rebuilt_from_its_parameters(imported):
    params = [{"name": "q", "value": "a b"}, {"name": "r", "value": "c%26d"}]
    posted = {"mimeType": "application/x-www-form-urlencoded", "params": params}
    request = imported(har(entry(request={"postData": posted}))).exchanges[0].request
    assert request.body == b"q=a+b&r=c%26d"


@pytest.fixture
def exported(tmp_path, command):
    def run(cassette):
        with CassetteWriter(tmp_path / "run.jsonl", overwrite=True) as writer:
            writer.finish(cassette)
        assert command("export", "har", writer.path, "-o", tmp_path / "run.har").exit_code == 0
        return tmp_path / "run.har"

    return run


def varied():
    kind = (("content-type", "text/event-stream"), ("vary", "a"), ("vary", "b"))
    stream = Response(200, kind, "data: é\n\n".encode(), 0.2, (Chunk(7, 0.3), Chunk(3, 0.4)))
    labelled = replace(build.request({"n": 2**70}), route="tools")
    exchanges = (
        Exchange("x1", labelled, stream, 0.100001, 0.5, "open", agent="planner"),
        Exchange("x2", build.request(b"\xff\0"), build.response(b"\x89PNG"), 0.6, 0.7, parent="x1"),
        Exchange("x3", get("a?q=1&q=2"), None, 0.8, 0.9, "failed", "refused"),
        Exchange("x4", get("b"), build.response(b"", 204)),
    )
    return replace(build.cassette(), exchanges=exchanges)


@pytest.mark.parametrize("partial", [False, True])
def test_an_export_imports_back_to_the_same_exchanges(exported, command, tmp_path, partial):
    original = replace(varied(), closing=None) if partial else varied()
    assert command("import", exported(original), "-o", tmp_path / "back.jsonl").exit_code == 0
    back = read_cassette(tmp_path / "back.jsonl")
    assert back.exchanges == original.exchanges
    assert (back.header.recorded_at, back.closing is None) == (build.RECORDED_AT, partial)


def test_an_export_has_the_fields_that_har_requires_and_no_others(exported):
    def standard(fields):
        return {key for key in fields if not key.startswith("_")} - {"comment", "postData"}

    log = json.loads(exported(varied()).read_bytes())["log"]
    assert (standard(log), log["version"]) == ({"version", "creator", "entries"}, "1.2")
    both = {"httpVersion", "cookies", "headers", "headersSize", "bodySize"}
    for item in log["entries"]:
        assert standard(item) == {
            "startedDateTime",
            "time",
            "request",
            "response",
            "cache",
            "timings",
        }
        assert standard(item["request"]) == both | {"method", "url", "queryString"}
        assert standard(item["response"]) == both | {
            "status",
            "statusText",
            "content",
            "redirectURL",
        }
        assert sum(item["timings"].values()) == pytest.approx(item["time"])
        assert datetime.fromisoformat(item["startedDateTime"]).tzinfo


def test_mitmproxy_reads_an_export(exported):
    with exported(varied()).open("rb") as file:
        flows = list(FlowReader(file).stream())
    assert [flow.response.status_code for flow in flows] == [200, 200, 0, 204]
    assert flows[1].response.content == b"\x89PNG"


def test_tool_calls_and_channels_come_back_from_an_export(imported, warnings):
    tool = Request("CALL", "tool://local/refund", body=Document({"order": 7}))
    socket = Request("GET", "wss://chat.example/live")
    message = Request("SEND", "wss://chat.example/live", body=b"hello")
    with_trailers = replace(build.response(b"ok"), trailers=(("grpc-status", "0"),))
    exchanges = (
        Exchange("x1", tool, build.response({"ok": True}), conversation="conv-1"),
        Exchange("x2", socket, Response(101, body=b"data: hi\n\n"), inbound=True),
        Exchange("x3", message, Response(202)),
        Exchange("x4", Request("GET", "mcp://files/"), Response(200)),
        Exchange("x5", get("a"), with_trailers),
    )
    assert imported(as_har(replace(build.cassette(), exchanges=exchanges))).exchanges == exchanges
    assert warnings == []


@pytest.mark.parametrize(
    ("value", "text", "body"),
    [(["a", 2], "", b"f=a&f=2"), ({"a": 1}, "f=x", b"f=x"), ({"name": "a.pdf"}, "", b"")],
)
def test_a_posted_field_need_not_be_text(imported, warnings, value, text, body):
    params = [{"name": "f", "value": value}]
    posted = {"mimeType": "application/x-www-form-urlencoded", "params": params, "text": text}
    cassette = imported(har(entry(request={"method": "POST", "postData": posted})))
    assert cassette.exchanges[0].request.body == body
    assert any("did not keep the request's body" in each for each in warnings) == (not body)


def test_a_stale_exchange_stays_stale(imported):
    run = build.cassette(build.request({"a": 1}))
    run = replace(run, exchanges=(replace(run.exchanges[0], stale=True),))
    assert imported(as_har(run)).exchanges[0].stale
