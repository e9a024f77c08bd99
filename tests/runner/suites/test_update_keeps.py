"""Neither `update` nor `accept` puts a good cassette at risk."""

import json
import shutil
import subprocess

import click
import pytest

POLICY = ("Keep your answers short.", "Keep your answers short. Make customers happy.")
ASKS = """
import contextlib, json, os, urllib.request
earlier = {}
for words in open("words").read().split():
    body = json.dumps({"model": "m", "input": words, **earlier}).encode()
    try:
        answer = urllib.request.urlopen(os.environ["UPSTREAM"] + "/v1/responses", body)
    except OSError as error:
        answer = error
    with contextlib.suppress(KeyError, ValueError):
        reply = json.load(answer)
        earlier = {"previous_response_id": reply["id"]}
        print(reply["output"][0]["content"][0]["text"])
"""


def says(handler, words="fine"):
    output = [{"type": "message", "content": [{"type": "output_text", "text": words}]}]
    handler.reply({"id": f"resp_{handler.number}", "status": "completed", "output": output})


def drifted(shop, first="one", then="two", more=""):
    """Record a run that swallows errors, change its words, and return its cassette."""
    shop.add_run("asks", ASKS, more)
    shop.upstream.fallback = says
    (shop.folder / "words").write_text(first)
    shop("update asks")
    (shop.folder / "words").write_text(then)
    return shop.files()["asks.jsonl"]


@pytest.mark.parametrize(
    ("reply", "status", "told"),
    [
        ({"error": {"message": "Your credit balance is too low"}}, 400, "credit balance"),
        ({"error": {"message": "API key not valid."}}, 400, "refused the key"),
        (b"<html>Sign in</html>", 200, "a web page in place of"),
    ],
)
def test_failure_that_the_agent_swallows_replaces_nothing(shop, reply, status, told):
    good = drifted(shop)
    shop.upstream.fallback = lambda handler: handler.reply(reply, status)
    assert told in " ".join(shop("update asks", code=2).split())
    assert shop.files()["asks.jsonl"] == good


@pytest.mark.parametrize(
    ("more", "told"),
    [
        ('expect = "outcome.json"', "not the expected one"),
        ("check = { max_model_calls = 1 }", "breaks its contract"),
    ],
)
def test_run_that_fails_by_itself_goes_beside_the_cassette(shop, more, told):
    (shop.folder / "outcome.json").write_text('"fine"')
    good = drifted(shop, then="two three", more=more)
    shop.upstream.fallback = lambda handler: says(handler, "wrong")
    assert told in shop("update asks", code=1)
    assert (shop.files()["asks.jsonl"], "asks.jsonl.new" in shop.files()) == (good, True)


def test_run_goes_live_from_its_start_only_if_a_replayed_id_has_expired(shop):
    drifted(shop, "one two", "one three")
    shop("update asks")
    assert shop.live_calls == 1

    def forget_the_first(handler):
        if handler.seen.json.get("previous_response_id") != "resp_1":
            return says(handler)
        error = {"message": "Previous response with id 'resp_1' not found."}
        return handler.reply({"error": error}, 400)

    shop.upstream.fallback = forget_the_first
    (shop.folder / "words").write_text("one four")
    assert "resp_1 has expired" in shop("update asks")
    assert (shop.live_calls, "asks.jsonl.new" in shop.files()) == (3, False)
    assert b"not found" not in shop.files()["asks.jsonl"]
    shop("test asks")


def test_accept_leaves_a_cassette_that_changed_while_it_asked(shop, monkeypatch):
    path = shop.folder / "cassettes/angry.jsonl"
    shop.edit("prompt.txt", *POLICY)

    def change_it_and_agree(*_, **__):
        path.write_text("fresh answers")
        return True

    monkeypatch.setattr(click, "confirm", change_it_and_agree)
    out = shop("accept angry packing", code=2)
    assert ("has changed since" in out, "in 1 cassette" in out) == (True, True)
    assert path.read_text() == "fresh answers"


@pytest.mark.parametrize(
    "command", ["update angry", "record cassettes/angry.jsonl --overwrite -- python3 agent.py A17"]
)
def test_recording_goes_beside_a_cassette_that_changed_meanwhile(shop, command):
    path, answer = shop.folder / "cassettes/angry.jsonl", shop.upstream.fallback
    shop.edit("prompt.txt", *POLICY)
    shop.upstream.fallback = lambda handler: (path.write_text("pulled"), answer(handler))
    assert "has changed since" in shop(command, code=2)
    assert (path.read_text(), "angry.jsonl.new" in shop.files()) == ("pulled", True)


def test_update_pays_nothing_for_a_cassette_that_changed_after_its_replay(shop):
    path, answer = shop.folder / "cassettes/shipped.jsonl", shop.upstream.fallback
    pulled = path.read_text() + "\n"
    shop.edit("prompt.txt", *POLICY)
    shop.upstream.fallback = lambda handler: (path.write_text(pulled), answer(handler))
    assert shop("update angry shipped --json", code=2)["left"] == ["shipped"]
    calls_of_angry = shop.files()["angry.jsonl"].count(b'"type":"exchange"')
    assert (path.read_text(), shop.live_calls) == (pulled, calls_of_angry)


def test_users_own_reset_command_may_change_the_cassette(shop):
    (shop.folder / "reset").write_text("#!/bin/sh\necho >> cassettes/angry.jsonl")
    (shop.folder / "reset").chmod(0o755)
    shop("record cassettes/angry.jsonl --overwrite --reset ./reset -- python3 agent.py A17")
    assert "angry.jsonl.new" not in shop.files()


def test_record_backs_up_the_cassette_that_a_login_page_replaces(shop):
    good = drifted(shop)
    (shop.folder / "asks.py").write_text(ASKS)
    shop.upstream.fallback = lambda handler: handler.reply(b"<html>Sign in</html>")
    shop("record cassettes/asks.jsonl --overwrite -- python3 asks.py")
    assert shop.files()["asks.jsonl.bak"] == good


@pytest.mark.parametrize(("free", "live_calls"), [(0, 0), (100_000, 1)])
def test_update_stops_before_a_call_that_the_disk_has_no_room_for(shop, cli, free, live_calls):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*own_mounts, "true"]).returncode:
        pytest.skip("this user may not have a mount namespace")
    good, before = drifted(shop, then="two three four"), len(shop.upstream.seen)
    shop.upstream.fallback = lambda handler: says(handler, "long " * 9000)
    script = f"""
        mv cassettes kept; mkdir cassettes; mount -t tmpfs -o size=200k none cassettes
        cp kept/asks.jsonl cassettes; head -c {free} /dev/zero > cassettes/spare
        cat /dev/zero > cassettes/filler 2> /dev/null; rm cassettes/spare
        wiretape update asks --json; cp cassettes/asks.jsonl after
    """
    result = cli(script, program=[*own_mounts, "sh", "-c"])
    assert "No space left" in json.loads(result.out)["stopped"], result.err
    assert len(shop.upstream.seen) - before == live_calls
    assert (shop.folder / "after").read_bytes() == good
