"""`scan` and `redact`."""

import base64
import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from harness import build, secrets
from harness.build import cassette, request, response
from harness.cli import ROOT, script
from harness.tool_loop import saved, wiretape
from wiretape.cli.main import main
from wiretape.traffic.cassette.lines import cassette_lines
from wiretape.traffic.cassette.model import Closing, Event, Header
from wiretape.traffic.cassette.reader import read_cassette
from wiretape.traffic.redaction.cleaner import Cleaner
from wiretape.traffic.redaction.scan import scan

ADDRESS, OTHER, CARD = "ada.l@example.org", "bo@example.org", "4111 1111 1111 1111"
DIGITS, KEY = CARD.replace(" ", ""), secrets.openai_key()
VALUES = [
    (ADDRESS, "email"),
    ("josé@example.org", "email"),
    (CARD, "card"),
    (DIGITS, "card"),
    ("3782-822463-10005", "card"),
    ("/home/ada/notes.txt", "home"),
    ("C:\\Users\\Ada L\\notes.txt", "home"),
    (KEY, "credential"),
]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def stream(text):
    pieces = ({"delta": {"content": text[n : n + 3]}} for n in range(0, len(text), 3))
    return "".join(f"data: {json.dumps(piece)}\n\n" for piece in pieces)


def answered(body):
    return cassette((request(), response(body)))


PLACES = {
    "request $.a[0]": lambda v: cassette(request({"a": [f"see\n{v} now"]})),
    "request $.a.b": lambda v: cassette(request({"a": json.dumps({"b": f"see\n{v}"})})),
    "request $.file": lambda v: cassette(request({"file": encoded(f"it is {v}, you see")})),
    "request $.mime": lambda v: cassette(
        request({"mime": base64.encodebytes(f"{'so ' * 17}{v} ok".encode()).decode()})
    ),
    "request headers.x-note": lambda v: cassette(request(x_note=v)),
    "response $.a": lambda v: answered({"a": f"see\n{v}"}),
    "response body": lambda v: answered(stream(f"see\n{v} now")),
    "event events[0].data.a": lambda v: replace(
        cassette(), events=(Event("state", data={"a": v}),)
    ),
    "header command[1]": lambda v: replace(cassette(), header=Header(command=("run", v))),
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(recorded, *args):
        (tmp_path / "run.jsonl").write_bytes(b"\n".join(cassette_lines(recorded)) + b"\n")
        return CliRunner().invoke(main, args)

    return invoke


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("value", "kind"), VALUES, ids=[kind for _, kind in VALUES])
def test_each_kind_is_found_in_each_place_and_masked_with_no_drift(value, kind, place):
    recorded = PLACES[place](value)
    assert [(f"{e.part} {e.path}", e.kind) for e in scan(recorded, {})] == [(place, kind)]
    copy = Cleaner({}).cassette(recorded)
    assert scan(copy, {}) == []
    assert build.replay(copy, *(x.request for x in recorded.exchanges))["findings"] == []


@pytest.mark.parametrize(
    "body",
    [
        {"id": DIGITS, "traceId": DIGITS, "created": int(DIGITS), "x": f"0.{DIGITS}"},
        {"a": f"call_{DIGITS} /orders/{DIGITS} {DIGITS}7 4111 1111 1111 1112"},
        {"a": "git@github.com:a/b icon@2x.png react@18.2.0 https://__REDACTED__@example.org"},
        {"a": "https://example.org/home/about /home/runner/work /Users/Shared/x"},
        {"password": "__REDACTED__", "max_tokens": 5, "a": encoded("nothing to see here")},
    ],
)
def test_look_alikes_are_no_finding(body):
    assert scan(cassette((request(body), response(body))), {}) == []


def test_the_examples_are_clean():
    paths = list((ROOT / "examples").glob("*/*.jsonl"))
    assert paths
    assert [found for path in paths for found in scan(read_cassette(path), {})] == []


def test_resent_history_is_reported_once():
    turns = [[ADDRESS], [ADDRESS, "b"], ["system", ADDRESS, "b", OTHER]]
    found = scan(cassette(*(request({"messages": turn}) for turn in turns)), {})
    assert [(each.step, each.path) for each in found] == [
        (1, "$.messages[0]"),
        (3, "$.messages[3]"),
    ]


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_no_value_is_printed_even_from_a_key_or_a_url(run, flags):
    url = f"{build.URL}/{ADDRESS.replace('@', '%40')}?card={CARD.replace(' ', '+')}"
    body = {ADDRESS: {KEY: CARD}, "a": json.dumps({ADDRESS: {"to": OTHER}})}
    result = run(cassette((request(body, url), response(body))), "scan", "run.jsonl", *flags)
    assert result.exit_code == 1
    assert "url" in result.stdout
    assert not [part for part in ("ada.l", "bo@", "4111", KEY[8:]) if part in result.output]


def test_the_users_patterns_are_found_and_masked(run, tmp_path):
    (tmp_path / "wiretape.toml").write_text("redact = ['EMP-\\d+']")
    recorded = cassette(request({"a": "ask EMP-1234"}))
    result = run(recorded, "scan", "run.jsonl")
    assert result.stdout == "run.jsonl: step 1 request $.a: match of a redact pattern\n"
    assert run(recorded, "redact", "run.jsonl", "-o", "copy.jsonl").exit_code == 0
    assert "EMP-" not in (tmp_path / "copy.jsonl").read_text()


def test_a_host_that_was_only_looked_up_or_tried_is_found_and_masked(run, tmp_path):
    (tmp_path / "wiretape.toml").write_text("redact = ['acme']")
    closing = Closing(0, lookups={"db.acme.test": ()}, unreachable=("mq.acme.test:5672",))
    recorded = replace(cassette(request()), closing=closing)
    result = run(recorded, "scan", "run.jsonl")
    assert (result.exit_code, result.stdout.count("run.jsonl: end ")) == (1, 2)
    assert run(recorded, "redact", "run.jsonl", "-o", "copy.jsonl").exit_code == 0
    assert "acme" not in result.output + (tmp_path / "copy.jsonl").read_text()


def test_redact_replaces_neither_the_original_nor_an_older_copy(run, tmp_path):
    recorded = answered({"a": ADDRESS})
    assert run(recorded, "redact", "run.jsonl", "-o", "run.jsonl", "--overwrite").exit_code == 2
    assert ADDRESS in (tmp_path / "run.jsonl").read_text()
    arguments = ("redact", "run.jsonl", "-o", "copy.jsonl")
    codes = [run(recorded, *arguments, *more).exit_code for more in ((), (), ("--overwrite",))]
    assert codes == [0, 2, 0]


def test_a_value_that_repeats_itself_is_found_across_deltas():
    assert [each.kind for each in scan(answered(stream("42" * 8)), {})] == ["card"]


def test_text_that_a_stream_repeats_keeps_its_words():
    event = f"data: {json.dumps({'text': f'mail {ADDRESS}'})}\n\n"
    body = Cleaner({}).cassette(answered(event * 3)).exchanges[0].response.body
    assert body.decode() == event.replace(ADDRESS, "__REDACTED__email1__") * 3


@pytest.mark.parametrize(
    ("recorded", "drifted"),
    [
        (ADDRESS, "nobody"),
        (ADDRESS, f"{ADDRESS},{OTHER}"),
        (f"pay {CARD} 5", f"pay {CARD} 6"),
        ("/home/ada/a.txt", "/home/ada/old/a.txt"),
        (encoded(f"key {KEY} read"), encoded(f"key {KEY} write")),
        ({ADDRESS: 1, OTHER: 2}, {ADDRESS: 1, OTHER: 3}),
        ({KEY: 1}, {KEY: 2}),
        ({"card": int(DIGITS)}, {"card": 7}),
        (json.dumps({"card": int(DIGITS), "n": 1}), json.dumps({"card": int(DIGITS), "n": 2})),
    ],
    ids=range(9),
)
def test_drift_beside_a_masked_value_is_caught(recorded, drifted):
    copy = Cleaner({}).cassette(cassette(request({"a": recorded})))
    assert copy.exchanges[0].request != request({"a": recorded})
    assert build.replay(copy, request({"a": recorded}))["answers"] == [1]
    assert build.replay(copy, request({"a": drifted}))["answers"] == [None]


def test_findings_against_a_cleaned_copy_show_only_the_drift():
    def call(word):
        text = f"{OTHER} {CARD} /home/ada/x {word}"
        return request({ADDRESS: 1, "same": encoded(f"{KEY} {ADDRESS}"), "text": text})

    copy = Cleaner({}).cassette(cassette(call("one")))
    masked = "__REDACTED__email0__ __REDACTED__card0__ /home/__REDACTED__home0__/x"
    stored = copy.exchanges[0].request.body.value["text"]
    assert build.changes(build.replay(copy, call("two"))) == [("$.text", stored, f"{masked} two")]


def test_a_file_that_is_no_cassette_hides_no_finding(tmp_path):
    (tmp_path / "data.jsonl").write_text('{"row": 1}\n')
    path = saved(tmp_path / "run.jsonl", cassette(request({"to": ADDRESS})))
    result = wiretape("scan", tmp_path / "data.jsonl", path)
    assert (result.exit_code, "e-mail address" in result.stdout) == (2, True)


def test_redact_says_when_it_seals_an_edited_cassette(tmp_path):
    path = saved(tmp_path / "run.jsonl", cassette(request({"n": "one"})))
    assert "verify" not in wiretape("redact", path, "-o", tmp_path / "a").stderr
    path.write_text(path.read_text().replace("one", "two"))
    assert "fails `verify`" in wiretape("redact", path, "-o", tmp_path / "b").stderr


def test_a_redacted_copy_replays_green_against_the_unchanged_agent(cli, upstream):
    upstream.on("/chat")(lambda h: h.stream(stream(f"I wrote to {ADDRESS}.").splitlines(True)))
    cli.env |= {"NOTE": f"Bill {ADDRESS} on {CARD} from /home/ada/bill.txt", "SUM": "5"}
    cli.env["FILE"] = encoded(f"use {KEY} here")
    agent = script("""
        said = [os.environ["NOTE"] + " for $" + os.environ["SUM"], os.environ["FILE"]]
        events = send("/chat", {"messages": said}).read().decode().split("data: ")[1:]
        said.append("".join(json.loads(event)["delta"]["content"] for event in events))
        call("/log", {"messages": said})
    """)
    upstream.on("/log")(lambda h: h.reply({}))
    cli.record(agent)
    original = cli.cassette.rename(cli.folder / "original.jsonl")
    before = original.read_bytes()
    assert cli.env["FILE"].encode() not in before
    found = cli("scan", original, "--json").json["cassettes"][0]["findings"]
    assert {each["kind"] for each in found} == {"email", "card", "home"}
    assert cli("redact", original, "-o", cli.cassette).code == 0
    assert original.read_bytes() == before
    copy = cli.cassette.read_text()
    assert not [value for value in (ADDRESS, CARD, "/ada/", cli.env["FILE"]) if value in copy]
    assert cli("scan", cli.cassette).code == 0
    assert (replayed := cli.replay(agent)).code == 0, replayed.err
    assert cli.replay(agent, env={"SUM": "6"}).kinds[0] == "changed"
