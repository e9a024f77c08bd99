import base64
import codecs
import gzip
import json
import re
import zlib
from pathlib import Path

import brotli
import pytest
import yaml

from harness import build, secrets
from wiretape.traffic.cassette.lines import cassette_lines
from wiretape.traffic.cassette.model import Chunk, Document, Request
from wiretape.traffic.redaction.secrets import PLACEHOLDER
from wiretape.traffic.wire import eventstream

SAMPLES = Path(__file__).parent / "samples"
JSON_TYPE = (("content-type", "application/json"),)
SAVED_AS = {
    "plain": lambda data: data,
    "windows": lambda data: codecs.BOM_UTF8 + b"\r\n" + data.replace(b"\n", b"\r\n") + b"\r\n",
    "gzip": gzip.compress,
    "zlib": zlib.compress,
}


def call(answer="{}", answer_headers=None, **request):
    return {
        "request": {"method": "POST", "uri": build.URL, "body": None, "headers": {}} | request,
        "response": {
            "status": {"code": 200},
            "headers": answer_headers,
            "body": {"string": answer},
        },
    }


def vcr(*calls):
    return yaml.safe_dump({"interactions": list(calls), "version": 1})


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.iterdir()))
def test_every_dialect_gives_the_same_exchange(imported, warnings, name, saved_as):
    cassette = imported(SAVED_AS[saved_as]((SAMPLES / name).read_bytes()))
    [exchange] = cassette.exchanges
    url, body = "https://tools.example/weather?units=metric", {"city": "Zürich", "days": 2}
    assert exchange.request == Request("POST", url, JSON_TYPE, Document(body))
    response = exchange.response
    assert (response.status, json.loads(response.body)) == (201, {"sky": "clear"})
    assert tuple(pair for pair in response.headers if pair[0] != "date") == JSON_TYPE
    assert name.startswith(cassette.header.source)
    assert (exchange.end is not None) == name.startswith("har")
    assert (cassette.closing.exit_code, warnings) == (None, [])


@pytest.mark.parametrize("name", ["vcrpy.yaml", "ruby-vcr.yml"])
def test_a_coarse_date_dates_the_run_but_not_the_calls(imported, name):
    cassette = imported((SAMPLES / name).read_bytes())
    assert cassette.header.recorded_at == build.RECORDED_AT
    assert cassette.exchanges[0].start is None


def test_no_order_is_enforced_but_drift_is_still_found(imported):
    cassette = imported(vcr(call(body='{"n": 1}'), call(body='{"n": 2}')))
    one, two, three = (build.request({"n": n}) for n in (1, 2, 3))
    assert build.kinds(build.replay(cassette, two, one)) == []
    assert build.kinds(build.replay(cassette, one, three)) == [("changed", 2)]
    assert build.kinds(build.replay(cassette, two)) == [("missing", 1)]


@pytest.mark.parametrize(
    ("coding", "compress"),
    [("gzip", gzip.compress), ("br", brotli.compress), ("ENCODING-XXX", gzip.compress)],
)
def test_a_compressed_body_is_stored_plain_and_redacted(imported, coding, compress):
    packed = compress(f"use {secrets.openai_key()}".encode())
    response = imported(vcr(call(packed, {"Content-Encoding": [coding]}))).exchanges[0].response
    assert (response.body, response.headers) == (f"use {PLACEHOLDER}secret1__".encode(), ())


@pytest.mark.parametrize("coding", ["gzip", "dcb"])
def test_a_body_that_stays_compressed_keeps_its_header(imported, warnings, coding):
    cassette = imported(vcr(call(b"\x1f\x8b\xff\xff\xff", {"Content-Encoding": [coding]})))
    assert cassette.exchanges[0].response.headers == (("content-encoding", coding),)
    assert "could not be decompressed" in warnings[0]


FRAMES = [eventstream.join([eventstream.Frame(b"", data)]) for data in (b"{}", b"[1]")]


@pytest.mark.parametrize("stated", ["true", "filtered", "missing"])
@pytest.mark.parametrize(
    ("kind", "events"),
    [
        ("text/event-stream", [b"event: a\r\ndata: 1\r\n\r\n", b": ping\n\n", b"data: [DONE]"]),
        ("application/x-ndjson", [b'{"n": 1}\n', b'{"n": 2}\n']),
        ("application/vnd.amazon.eventstream", FRAMES),
    ],
)
def test_a_stream_gets_a_chunk_for_each_event(imported, kind, events, stated):
    headers = {"true": {"Content-Type": kind}, "filtered": {"Content-Type": "XXX"}}.get(stated)
    response = imported(vcr(call(b"".join(events), headers))).exchanges[0].response
    assert response.chunks == tuple(Chunk(len(event), None) for event in events)
    assert response.headers == ((("content-type", kind),) if headers else ())


def test_parsed_bodies_keep_their_values(imported):
    body = {
        "day": "2026-03-10",
        "no": "no",
        "e": "1e5",
        "big": 2**70,
        "x": 1e-05,
        "t": [True, None],
    }
    text = vcr(call(parsed_body=body)).replace("'2026-03-10'", "2026-03-10")
    assert imported(text).exchanges[0].request.body == Document(body)


def test_aliases_are_followed(imported):
    same = call(body="ping")
    text = vcr(same, same)
    assert "*id" in text
    first, second = imported(text).exchanges
    assert (first.request.body, second.request.body) == (b"ping", b"ping")
    assert first.id != second.id


def test_a_secret_learned_late_leaves_the_earlier_exchanges(imported):
    late, own = secrets.token(), secrets.token()
    first = call(f"take {late}", body=json.dumps({"notes": [f"{late} and {own}"]}))
    second = call(headers={"Authorization": [f"Bearer {late}"]})
    cassette = imported(vcr(first, second), {"SHOP_API_KEY": own})
    written = b"".join(cassette_lines(cassette)).decode()
    assert late not in written and own not in written
    assert cassette.closing.credentials == ("SHOP_API_KEY",)


def test_the_users_patterns_are_masked(imported):
    recorded = imported(vcr(call("EMP-1234")), patterns=[re.compile(r"EMP-\d+")])
    assert recorded.exchanges[0].response.body == f"{PLACEHOLDER}secret1__".encode()


@pytest.mark.parametrize("mark", ["<API_KEY>", "[FILTERED]", "DUMMY", "X-KEY-XXX", "**REDACTED**"])
def test_the_sources_mark_for_a_secret_matches_a_live_one(imported, mark):
    url = "https://tools.example/bot{}/send?token={}"
    cassette = imported(vcr(call(uri=url.format("<BOT_TOKEN>", mark), body=f'{{"key": "{mark}"}}')))
    live = build.request({"key": "dummy"}, url.format("123:abc", "dummy"))
    assert build.replay(cassette, live)["answers"] == [1]


def test_other_marks_are_no_wildcards(imported, warnings):
    url = "https://tools.example/{}/run?key=user:1"
    cassette = imported(vcr(call(uri=url.format("<REGION>"), body='{"note": "REDACTED"}')))
    assert "<REGION>" in warnings[0]
    assert PLACEHOLDER.encode() not in b"".join(cassette_lines(cassette))


def test_a_lost_request_body_is_warned_of_and_matches_no_body(imported, warnings):
    text = vcr(call(), call(headers={"Content-Length": ["8"]}), call(body="FILE"))
    cassette = imported(text.replace("FILE", "!!python/object:httpx.Stream {}"))
    assert [warning[:56] for warning in warnings] == [
        "steps 2, 3: the source did not keep the request's body, "
    ]
    assert build.replay(cassette, build.request({"a": 1}))["answers"] == [None]


def test_a_body_stored_as_a_mapping_is_json(imported):
    assert imported(vcr(call(body={"state": 1}))).exchanges[0].request.body == Document(
        {"state": 1}
    )


def test_go_vcr_rebuilds_a_form_without_the_query(imported):
    headers = {"Content-Type": ["application/x-www-form-urlencoded"]}
    request = {"url": f"{build.URL}?v=1", "method": "POST", "headers": headers}
    request["form"] = {"v": ["1"], "q": ["a b"]}
    assert imported(vcr({"request": request, "response": {"code": 200}})).exchanges[
        0
    ].request.body == (b"q=a+b")


def test_ruby_text_returns_to_its_encoding(imported):
    interaction = call()
    interaction["response"]["body"] = {"encoding": "ISO-8859-1", "string": "Zürich"}
    assert imported({"http_interactions": [interaction]}).exchanges[0].response.body == b"Z\xfcrich"


@pytest.mark.parametrize(
    ("body", "content"),
    [
        ({"type": "json", "content": {"a": 1}}, b'{"a":1}'),
        ({"type": "text", "content": "hi"}, b"hi"),
        ({"type": "binary", "content": "ff00"}, b"\xff\x00"),
        ({"type": "none"}, b""),
    ],
)
def test_cassetter_says_what_each_body_is(imported, warnings, body, content):
    asked = {"method": "POST", "uri": "https://tools.example/", "body": body}
    interaction = {"request": asked, "response": {"status": 200, "body": body}}
    [exchange] = imported({"interactions": [interaction]}).exchanges
    assert (exchange.request.content, exchange.response.body, warnings) == (content, content, [])


def port_of_ruby_vcr(sent="", **response):
    request = {"method": "post", "uri": "https://tools.example/a", "body": sent}
    return {"http_interactions": [{"request": request, "response": response}]}


@pytest.mark.parametrize("status", [{"status_code": 201}, {"status": {"status_code": "201"}}])
def test_betamax_and_r_keep_the_status_elsewhere(imported, status):
    assert imported(port_of_ruby_vcr(**status)).exchanges[0].response.status == 201


def test_a_body_that_r_only_describes_is_reported(imported, warnings):
    upload = {"fields": {"file": {"path": "a.pdf", "type": "application/pdf"}}}
    imported(port_of_ruby_vcr(upload, status=200, body={"on_disk": "b.pdf"}))
    assert [each.split("keep the ")[1][:8] for each in warnings] == ["request'", "response"]


def test_the_packed_bodies_of_r_are_read(imported, warnings):
    body = {"raw_gzip": base64.b64encode(zlib.compress(b"\x89PNG")).decode()}
    cassette = imported(port_of_ruby_vcr({"string": "", "file": False}, status=200, body=body))
    assert (cassette.exchanges[0].response.body, warnings) == (b"\x89PNG", [])
