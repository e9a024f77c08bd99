"""What tools print loses its secrets by its structure, keeps the rest, and still replays."""

import base64
import json

import pytest

from harness import secrets, tool_outputs
from harness.build import kinds, replay, request, response
from harness.machines import argument, result
from harness.redacting import on_disk, redacted
from wiretape.replay.rewriting.fork import first_step_to_go_live, unfit_to_send
from wiretape.traffic.redaction.redactor import Redactor
from wiretape.traffic.redaction.scan import scan

PASSWORD = "Tr0ub4dor" + "!xK9m2"
EVERY_TOOL = pytest.mark.parametrize("name", tool_outputs.TEMPLATES)


@EVERY_TOOL
def test_output_loses_its_secrets_and_nothing_else(name):
    assert tool_outputs.faults(tool_outputs.build(name)) == ([], [])


@EVERY_TOOL
def test_output_of_a_local_tool_replays_with_the_same_secrets_or_new_ones(name):
    output = tool_outputs.build(name)
    renewed = output.text
    for old, new in zip(output.secrets, tool_outputs.build(name, 1).secrets, strict=True):
        renewed = renewed.replace(old, new)
    shown = [str, json.loads] if tool_outputs.is_json(output.text) else [str]
    for show in shown:
        run = redacted(result(show(output.text)))
        assert scan(run, {}) == [] or {found.kind for found in scan(run, {})} == {"email"}
        assert kinds(replay(run, result(show(output.text)))) == []
        if "¦" not in tool_outputs.TEMPLATES[name]:  # A table's padding follows its values.
            assert kinds(replay(run, result(show(renewed)))) == []


@EVERY_TOOL
def test_reply_that_the_agent_passes_on_replays(name):
    text = tool_outputs.build(name).text
    run = redacted((request(), response(text)), result(text))
    got = replay(run, request())["replies"][0]
    got = got if isinstance(got, str) else got.decode()
    assert tool_outputs.is_json(got) == tool_outputs.is_json(text)
    assert kinds(replay(run, request(), result(got))) == []


def test_change_beside_a_secret_cell_is_seen():
    table = f"user,password,team\nada,{PASSWORD},%s\n"
    assert kinds(replay(redacted(result(table % "ops")), result(table % "dev"))) == [("changed", 1)]


def test_value_that_is_no_longer_marked_sensitive_is_a_change():
    def output(**fields):
        return result({"conn": {"sensitive": True, "value": PASSWORD} | fields})

    assert kinds(replay(redacted(output()), output(value=""))) == [("changed", 1)]
    assert kinds(replay(redacted(output()), output(sensitive=False))) == [("changed", 1)]


def test_stored_object_stays_one_for_the_agent_that_parses_it():
    stored = {"username": "app", "port": 5432, "stripe": PASSWORD}
    run = redacted((request(), response({"SecretString": json.dumps(stored)})))
    got = json.loads(json.loads(replay(run, request())["replies"][0])["SecretString"])
    assert got == stored | {"stripe": "__REDACTED__secret1__"}


def test_stored_address_loses_only_its_password():
    stored = {"Type": "SecureString", "Value": f"postgres://app:{PASSWORD}@db/main"}
    run = redacted((request(), response(stored)))
    assert "postgres://app:__REDACTED__secret1__@db/main" in on_disk(run)


def test_secret_in_base64_can_be_decoded_and_used_but_not_sent_upstream():
    encoded = base64.b64encode(PASSWORD.encode()).decode()
    secret = (request(), response({"kind": "Secret", "data": {"db": encoded}}))
    run = redacted(secret, argument(note=PASSWORD))
    assert PASSWORD not in on_disk(run) and encoded not in on_disk(run)
    got = json.loads(replay(run, request())["replies"][0])["data"]["db"]
    plain = base64.b64decode(got, validate=True).decode()
    assert kinds(replay(run, request(), argument(note=plain))) == []
    assert unfit_to_send(argument(copy=got))
    assert first_step_to_go_live(redacted(secret, argument(copy=encoded)).exchanges, 1) == 0


def test_key_in_a_urls_path_is_masked_and_the_call_replays():
    key = secrets.token(32, "0123456789abcdef")
    call = request(url=f"https://rates.example/v6/{key}/latest/USD")
    run = redacted(call)
    assert key not in on_disk(run)
    assert kinds(replay(run, call)) == []
    assert replay(run, request(url=call.url.replace("USD", "EUR")))["verdict"] != "match"


def test_headers_that_name_the_account_are_masked():
    account = {"openai_organization": "acme-labs", "anthropic_organization_id": secrets.token()}
    stored = on_disk(redacted((request(), response(**account))))
    assert not any(value in stored for value in account.values())


@pytest.mark.parametrize(
    ("cookie", "is_kept"),
    [
        *(("lang=en", True), ("locale=de-DE", True), ("tz=Europe/Berlin", True), ("page=2", True)),
        *(("sid=abc", False), ("session=1", False), ("s=k3j9x2", False), ("u=4711081", False)),
    ],
)
def test_cookie_is_kept_only_if_it_is_a_setting(cookie, is_kept):
    run = redacted((request(), response(set_cookie=f"{cookie}; Path=/")))
    assert (cookie in on_disk(run)) == is_kept


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("my password is sunshine.", "sunshine"),
        ("Log in with the password hunter22 please", "hunter22"),
        ("Mein Passwort ist Sommer2026!", "Sommer2026"),
        ("The password for ada was changed to 'x9!kLm2p'.", "x9!kLm2p"),
        ("my password is expired.", None),
        ("my password is always rejected", None),
        ("The password is hashed with Argon2id.", None),
        ("The password was changed on 2026-01-02: ticket OPS-1234", None),
    ],
)
def test_sentence_gives_a_password_only_if_the_word_looks_the_part(text, secret):
    expected = text.replace(secret, "__REDACTED__secret1__") if secret else text
    assert Redactor({}).text(text).rstrip("!") == expected.rstrip("!")


def test_table_inside_a_binary_upload_loses_its_secret():
    table = f"user,password,team\nada,{PASSWORD},ops\n".encode()
    masked = Redactor({}).request(request(b"\xff\0" + table + b"\0\xfe")).body
    assert masked == b"\xff\0user,password,team\nada,__REDACTED__secret1__,ops\n\0\xfe"


KEY_ID = "AK" + "IA" + "Q7" * 8
AWS_SECRET = base64.b64encode(bytes(range(200, 230))).decode()
SHORT_KEY = "x7Kq" + "9ZbT2m" + "Wv4RcJ8n"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        (f"ACCESSKEY\t{KEY_ID}\t2024-01-01T00:00:00+00:00\t@\tActive\tbob", AWS_SECRET),
        (f"{KEY_ID},@", AWS_SECRET),
        (f"{KEY_ID.replace('K', 'S')}\t2024-01-01\t{AWS_SECRET}\t@", AWS_SECRET[::-1] * 4),
        ("Password for the [elastic] user successfully reset.\nNew value: @", SHORT_KEY),
        ("The password was changed. The new value is @", PASSWORD),
        ("[('user', 'password'), ('bob', '@')]", SHORT_KEY),
        ("('id', 'password', 'age')\n(1, '@', None)\n", PASSWORD),
        ('{"client_token": "@"}', SHORT_KEY),
    ],
    ids=range(8),
)
def test_secret_is_told_by_its_row_or_by_the_sentence_before(template, secret):
    text = template.replace("@", secret)
    assert not any(secret in stored for stored in tool_outputs.as_stored(text).values())
    run = redacted(result(text))
    assert kinds(replay(run, result(text))) == []
    assert kinds(replay(run, result(template.replace("@", secret.swapcase())))) == []


@pytest.mark.parametrize(
    "text",
    [
        "fields = (('username', 'password'), ('first_name', 'last_name'))",
        "The password policy was changed.\nNew value: min12chars",
        "Password expiry was changed.\nNew value: 2027-01-01",
        '{"client_token": "deploy2026march"}',
        f'{{"card_token": "{SHORT_KEY}"}}',
    ],
)
def test_look_alike_of_such_a_secret_is_kept(text):
    assert Redactor({}).text(text) == text
