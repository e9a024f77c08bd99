"""No credential is written, nothing else is touched, and a redacted run still matches."""

import base64
import json
import re
from dataclasses import replace

import pytest

from harness import secrets
from harness.build import URL, cassette, kinds, replay, request, response
from wiretape.session.recording.recorder import Recorder
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.lines import cassette_lines
from wiretape.traffic.cassette.model import Chunk, Closing, Header
from wiretape.traffic.cassette.writer import CassetteWriter
from wiretape.traffic.redaction.redactor import Redactor
from wiretape.traffic.redaction.stand_ins import STAND_IN
from wiretape.traffic.wire import eventstream

SECRET = secrets.token()
FORM = "application/x-www-form-urlencoded"


def redacted(*calls, environment=None, patterns=()):
    redactor, recorded = Redactor(environment or {}, patterns), cassette(*calls)
    return replace(recorded, exchanges=tuple(map(redactor.exchange, recorded.exchanges)))


def on_disk(recorded):
    return b"\n".join(cassette_lines(recorded)).decode()


def upload(value):
    part = f'--b\r\nContent-Disposition: form-data; name="api_key"\r\n\r\n{value}\r\n--b--\r\n'
    return request(part, content_type="multipart/form-data; boundary=b")


@pytest.mark.parametrize(
    "make",
    [
        lambda s: request(authorization=f"Bearer {s}"),
        lambda s: request(x_api_key=s),
        lambda s: request(x_goog_api_key=s),
        lambda s: request(x_amz_security_token=s),
        lambda s: request(cookie=f"theme=dark; session={s}"),
        lambda s: request(url=f"{URL}?q=1&api_key={s}"),
        lambda s: request(url=f"{URL}?token={s}"),
        lambda s: request(url=f"https://me:{s}@tools.example/"),
        lambda s: request(f"grant_type=x&client_secret={s}", content_type=FORM),
        lambda s: request({"login": {"password": s}}),
        lambda s: request({"db": f"Use postgres://app:{s}@db.example/main please"}),
        lambda s: request({"link": f"See https://a.example/?x=1&access_token={s}&y=2."}),
        lambda s: request({"arguments": json.dumps({"apiKey": s})}),
        lambda s: request({"a": json.dumps({"b": json.dumps({"password": s + '"\\'})})}),
        lambda s: request({"result": str({"client_secret": s})}),
        lambda s: request(f"<Result><SessionToken>{s}</SessionToken></Result>"),
        lambda s: request({"location": f"/back#access_token={s}"}),
        lambda s: request(f"grant_type=authorization_code&code={s}", content_type=FORM),
        upload,
    ],
)
def test_credential_is_not_written_and_any_other_matches_in_its_place(make):
    recorded = redacted(make(SECRET))
    assert SECRET not in on_disk(recorded)
    assert kinds(replay(recorded, make("dummy"))) == []
    assert kinds(replay(recorded, make(SECRET))) == []


@pytest.mark.parametrize("name", secrets.key_shapes())
def test_well_known_key_shapes_in_requests_and_replies(name):
    key = secrets.key_shapes()[name]
    body = {"text": f"The key:\n{key}\nKeep it safe."}
    recorded = redacted((request(body), response(body)))
    assert max(key.split("\n"), key=len)[-20:] not in on_disk(recorded)
    stored = json.loads(recorded.exchanges[0].response.body)["text"]
    assert STAND_IN.sub("*", stored) == "The key:\n*\nKeep it safe."
    assert kinds(replay(recorded, request(body))) == []


@pytest.mark.parametrize(
    "body",
    [
        {"max_tokens": 5, "next_page_token": SECRET, "idempotency_key": SECRET},
        {"token": "ETH", "key": "user:1", "other": {"token": "0x" + "ab12" * 10}},
        {"properties": {"password": {"type": "string"}}, "required": ["password"]},
        {"type": "thinking", "signature": SECRET * 5, "thoughtSignature": SECRET},
        {"code": "connect(password=password, api_key=os.environ['KEY'])"},
        {"text": "This is a test of the task-queue-and-scheduler-design in sk-learn."},
    ],
)
def test_what_is_no_credential_stays(body):
    call = (request(body), response(body))
    assert redacted(call, environment={"OPENAI_API_KEY": "test"}) == cassette(call)


def test_placeholder_hides_no_drift_beside_it():
    recorded = redacted(request({"text": f"Use {secrets.openai_key()}", "password": "a"}))
    live = request({"text": "Use dummy and delete it all", "password": "b"})
    assert kinds(replay(recorded, live)) == [("changed", 1)]
    assert kinds(replay(recorded, request({"text": "Use dummy"}))) == [("changed", 1)]


def test_value_of_a_credential_variable_is_masked_in_any_spelling():
    value = 'p@ss/"word" 2024'
    call = (request({"a": value}, url=f"{URL}?a=p%40ss%2F%22word%22+2024"), response({"b": value}))
    assert "2024" not in on_disk(redacted(call, environment={"DB_PASSWORD": value}))


def test_set_cookie_keeps_its_name_and_attributes():
    recorded = redacted((request(), response(set_cookie=f"id={SECRET}; Path=/; HttpOnly")))
    assert (
        recorded.exchanges[0].response.headers[0][1] == "id=__REDACTED__secret1__; Path=/; HttpOnly"
    )


def test_finding_holds_no_live_credential():
    key = secrets.openai_key()
    live = request({"n": 2, "note": f"{key} {SECRET}", "password": "hunter2"}, x_api_key=SECRET)
    report = json.dumps(replay(cassette(request({"n": 1})), live))
    assert "$.password" in report
    assert not any(secret in report for secret in (key, SECRET, "hunter2"))


def test_secret_learned_late_leaves_the_earlier_lines_and_the_command(tmp_path):
    path = tmp_path / "run.jsonl"
    command = ("agent", "--api-key", "short", f"--session={SECRET}", "-H", "X-Api-Key: abc")
    command += ("run --password short",)
    with CassetteWriter(path, overwrite=False) as writer:
        recorder = Recorder(writer, Header(command=command), Settings(), {})
        for call in (request({"items": [f"first {SECRET}"]}), request(authorization=SECRET)):
            take = recorder.begin(call)
            recorder.head(take, response(), sized=True)
            recorder.chunk(take, SECRET.encode())
            recorder.end(take)
        writer.finish(recorder.close(Closing(0)))
    assert [file.name for file in tmp_path.iterdir()] == ["run.jsonl"]
    assert not any(secret in path.read_text() for secret in (SECRET, "short", ": abc"))


def in_three(text):
    return text[:9], text[9:30], text[30:]


DELTAS = {
    "openai": lambda piece: {"id": "c", "choices": [{"index": 0, "delta": {"content": piece}}]},
    "anthropic": lambda piece: {"index": 1, "delta": {"type": "x", "partial_json": piece}},
    "gemini": lambda piece: {"candidates": [{"content": {"parts": [{"text": piece}]}}]},
}


@pytest.mark.parametrize("shape", DELTAS)
@pytest.mark.parametrize("frame", ["data: {}\n\n", "data: {}\r\n\r\n", "{}\n"])
@pytest.mark.parametrize(
    "text", [f"Use {secrets.openai_key()} now", f'{{"password": "{SECRET}"}}'], ids=["key", "field"]
)
def test_secret_split_over_deltas_leaves_no_piece_and_the_stream_parses(shape, frame, text):
    events = [frame.format(json.dumps(DELTAS[shape](p))).encode() for p in in_three(text)]
    streamed = replace(response(b"".join(events)), chunks=tuple(Chunk(len(e)) for e in events))

    stored = redacted((request(), streamed)).exchanges[0].response

    masked = Redactor({}).text(text)
    end = STAND_IN.search(masked).end()
    pieces = [masked[:end], "", masked[end:]]
    if text.startswith("{"):
        pieces[:2] = pieces[0][:9], pieces[0][9:]
    expected = [frame.format(json.dumps(DELTAS[shape](piece))).encode() for piece in pieces]
    assert [data for data, _ in stored.pieces()] == expected


@pytest.mark.parametrize("wrapped", [False, True])
def test_secret_in_bedrock_frames_leaves_their_checksums_valid(wrapped):
    payloads = [json.dumps({"delta": {"text": p}}).encode() for p in in_three(secrets.openai_key())]
    if wrapped:
        payloads = [b'{"bytes":"%s"}' % base64.b64encode(payload) for payload in payloads]
    body = eventstream.join(eventstream.Frame(b"", payload) for payload in payloads)

    from botocore.eventstream import EventStreamBuffer

    buffer = EventStreamBuffer()
    buffer.add_data(redacted((request(), response(body))).exchanges[0].response.body)
    events = [json.loads(message.payload) for message in buffer]
    if wrapped:
        events = [json.loads(base64.b64decode(event["bytes"])) for event in events]
    assert [event["delta"]["text"] for event in events] == ["__REDACTED__secret1__", "", ""]


def test_oauth_leaves_nothing_on_disk_and_replays_with_dummies():
    access = secrets.token()

    def login(secret):
        return request(f"grant_type=client_credentials&client_secret={secret}", content_type=FORM)

    def use(token):
        return request(
            {"note": f"got {token}"}, f"{URL}?t={token}", authorization=f"Bearer {token}"
        )

    recorded = redacted((login(SECRET), response({"access_token": access})), use(access))
    assert SECRET not in on_disk(recorded)
    assert access not in on_disk(recorded)
    handed_out = json.loads(replay(recorded, login("dummy"))["replies"][0])["access_token"]
    assert kinds(replay(recorded, login("dummy"), use(handed_out))) == []


def test_users_own_patterns_keep_bodies_valid_and_the_run_green():
    patterns = (
        re.compile(r"\S+@\S+\.example"),
        re.compile(r"\b4711\d{4}\b"),
        re.compile("Ada King"),
    )
    body = {"to": "ada@mail.example", "n": 47110001, "text": "Dear Ada King,\nno. 47110001"}
    live = request(body, url=f"{URL}?who=Ada+King")
    recorded = redacted((live, response(body)), patterns=patterns)

    assert not re.search("ada|Ada|47110001", on_disk(recorded))
    assert json.loads(recorded.exchanges[0].response.body) == {
        "to": "__REDACTED__secret2__",
        "n": 0,
        "text": "Dear __REDACTED__secret1__,\nno. __REDACTED__secret3__",
    }
    assert kinds(replay(recorded, live, redact=patterns)) == []
    drifted = request(body | {"text": "Bye Ada King,\nno. 47110001"}, url=live.url)
    report = replay(recorded, drifted, redact=patterns)
    assert kinds(report) == [("changed", 1)]
    assert "Ada" not in json.dumps(report)


def test_form_that_holds_raw_binary_is_redacted_on_both_sides_of_it():
    body = b"password=hunter2xyz&file=a b\0\xff&api_key=hunter3xyz"
    masked = Redactor({}).request(request(body, content_type=FORM)).body
    assert masked == b"password=__REDACTED__secret1__&file=a b\0\xff&api_key=__REDACTED__secret2__"
