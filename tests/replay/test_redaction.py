"""No credential is written, nothing else is touched, and a redacted run still matches."""

import json
from dataclasses import replace

import pytest

from harness import secrets
from harness.build import URL, cassette, kinds, replay, request, response
from wiretape.replay.cassette.lines import cassette_lines
from wiretape.replay.cassette.model import Header
from wiretape.replay.cassette.writer import CassetteWriter
from wiretape.replay.recorder import Recorder
from wiretape.replay.redaction.redactor import Redactor

SECRET = secrets.token()
FORM = "application/x-www-form-urlencoded"


def redacted(*calls, environment=None):
    redactor, recorded = Redactor(environment or {}), cassette(*calls)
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
        lambda s: request({"file": f"DEBUG=1\nSERVICE_TOKEN={s}\n"}),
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
    expected = {"text": "The key:\n__REDACTED__\nKeep it safe."}
    assert json.loads(recorded.exchanges[0].response.body) == expected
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
    assert recorded.exchanges[0].response.headers[0][1] == "id=__REDACTED__; Path=/; HttpOnly"


def test_finding_holds_no_live_credential():
    key = secrets.openai_key()
    live = request({"n": 2, "note": f"{key} {SECRET}", "password": "hunter2"}, x_api_key=SECRET)
    report = json.dumps(replay(cassette(request({"n": 1})), live))
    assert "$.password" in report
    assert not any(secret in report for secret in (key, SECRET, "hunter2"))


def test_secret_learned_late_leaves_the_earlier_lines_and_the_command(tmp_path):
    path = tmp_path / "run.jsonl"
    command = ("agent", "--api-key", "short", f"--session={SECRET}", "-H", "X-Api-Key: abc")
    with CassetteWriter(path, overwrite=False) as writer:
        recorder = Recorder(writer, Header(command=command), {})
        for call in (request({"items": [f"first {SECRET}"]}), request(authorization=SECRET)):
            take = recorder.begin(call)
            recorder.head(take, 200, (), sized=True)
            recorder.chunk(take, SECRET.encode())
            recorder.end(take)
        writer.finish(recorder.close(0))
    assert [file.name for file in tmp_path.iterdir()] == ["run.jsonl"]
    assert not any(secret in path.read_text() for secret in (SECRET, "short", ": abc"))
