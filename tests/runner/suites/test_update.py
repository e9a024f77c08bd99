"""`wiretape update` and `record --repeat`."""

import os
import shlex
import signal
import threading
from unittest import mock

import pytest

from harness import secrets
from harness.cli import ROOT

POLICY = ("Keep your answers short.", "Keep your answers short. Make customers happy.")


def test_only_what_drifted_goes_live_and_only_from_its_first_difference(shop):
    before = shop.files()
    shop.edit("agent.py", "lost in the post", "found")
    [estimate] = shop("update --dry-run --json")["estimates"]
    assert (estimate["name"], estimate["from_step"], estimate["calls"]) == ("angry", 2, 1)
    assert (shop.live_calls, shop.files()) == (0, before)

    report = shop("update --json")
    assert (report["updated"], shop.live_calls) == (["angry"], 1)
    assert report["cost"] == estimate["cost"] > 0
    assert [name for name, text in shop.files().items() if text != before[name]] == ["angry.jsonl"]
    shop("test angry")


def test_change_in_behaviour_is_named_before_the_wording(shop):
    shop.edit("prompt.txt", *POLICY)
    (shop.folder / "cassettes/opening-hours.jsonl").unlink()
    out = shop("update --html update.html")
    assert "`refund`" in (shop.folder / "update.html").read_text()
    assert out.index("up to 6 live calls") < out.index("refund") < out.index("customers happy")
    assert shop.live_calls == 7
    shop("test --html test.html")
    page = (shop.folder / "test.html").read_text()
    assert " passed." in page and 'id="run-1"' in page


def test_stale_steps_stay_stale_until_they_are_asked_again(shop):
    shop.edit("prompt.txt", *POLICY)
    shop("accept angry --yes")
    shop.edit("agent.py", "lost in the post", "found")
    shop("update angry")
    assert (shop.live_calls, shop.files()["angry.jsonl"].count(b'"stale":true')) == (1, 1)
    assert "refund" in shop("update angry --stale")
    assert (shop.live_calls, b'"stale"' in shop.files()["angry.jsonl"]) == (2, False)


def test_from_start_replays_nothing(shop):
    shop.edit("agent.py", "lost in the post", "found")
    shop("update angry shipped --from-start")
    assert shop.live_calls == 2


def test_call_that_skips_another_goes_live(shop):
    script = (
        "import os, urllib.request\n"
        "for path in open('paths').read().split():\n"
        "    urllib.request.urlopen(os.environ['UPSTREAM'] + path).read()"
    )
    shop.upstream.fallback = lambda handler: handler.reply({})
    shop.add_run("paths", script)
    for paths, live in (("/a /write /read", 3), ("/a /read /write", 2)):
        (shop.folder / "paths").write_text(paths)
        assert (shop("update paths --json")["updated"], shop.live_calls) == (["paths"], live)
    shop("test paths")


def test_refused_key_stops_at_once_and_replaces_nothing(shop):
    before = shop.files()
    shop.edit("prompt.txt", *POLICY)
    shop.upstream.fallback = lambda handler: handler.reply({"error": "wrong key"}, 401)
    assert "refused the key" in shop("update", code=2)
    assert (shop.live_calls, shop.files()) == (1, before)


def test_outage_that_the_agent_swallows_does_not_become_the_cassette(shop):
    script = (
        "import contextlib, os, urllib.request\n"
        "for attempt in range(2):\n"
        "    with contextlib.suppress(OSError):\n"
        "        urllib.request.urlopen(os.environ['UPSTREAM'] + open('path').read()).read()\n"
        "        break"
    )
    shop.add_run("stock", script)

    def update(path, statuses, code):
        (shop.folder / "path").write_text(path)
        shop.upstream.fallback = lambda handler: handler.reply({}, statuses.pop(0))
        return shop("update stock --from-start", code)

    update("/a", [200], code=0)
    before = shop.files()["stock.jsonl"]
    assert "/b got the status 503" in update("/b", [503, 429], code=2)
    assert (shop.files()["stock.jsonl"], "stock.jsonl.new" in shop.files()) == (before, True)
    update("/b", [503, 200], code=0)
    shop("test stock")


SENDS_A_FILE = (
    "import json, os, urllib.request\n"
    "body = json.dumps({'text': open('settings.txt').read(), 'raw': open('raw.txt').read()})\n"
    "urllib.request.urlopen(os.environ['UPSTREAM'] + '/check', body.encode()).read()"
)


@pytest.mark.parametrize(
    "form", ["MAGIC={}\nmode: dry\n", "mode: dry\n# Do not share.\nMAGIC={}\n"]
)
def test_secret_stays_masked_on_a_machine_that_lacks_its_variable(shop, form):
    in_text, whole = secrets.token(), secrets.token()[::-1]
    shop.upstream.fallback = lambda handler: handler.reply({})
    shop.add_run("file", SENDS_A_FILE)
    (shop.folder / "settings.txt").write_text(form.format(in_text))
    (shop.folder / "raw.txt").write_text(whole)
    with mock.patch.dict(os.environ, MAGIC_PASSWORD=in_text, RAW_PASSWORD=whole):
        shop("update file")
    shop.edit("settings.txt", "dry", "wet")
    written = shop("test file --json", code=1), shop("update file"), shop.files()
    assert "wet" in written[1]
    assert in_text not in repr(written) and whole not in repr(written)
    shop("test file")


def test_secrets_that_did_not_change_are_no_part_of_the_review(shop):
    issued = secrets.openai_key()
    shop.upstream.fallback = lambda handler: handler.reply({"api_key": issued})
    shop.add_run("file", SENDS_A_FILE)
    lines = [f"{name}_PASSWORD={secrets.token()}{name}" for name in "ABCD"]
    (shop.folder / "settings.txt").write_text("\n".join([*lines, "PORT=8080"]))
    (shop.folder / "raw.txt").write_text("")
    shop("update file")
    shop.edit("settings.txt", "8080", "9090")
    review = shop("update file --json")["review"]
    [change] = review["changes"]
    assert "9090" in repr(change) and "secret6" not in repr(change)
    assert b"D_PASSWORD=__REDACTED__secret4__" in shop.files()["file.jsonl"]


def test_token_from_a_login_is_masked_in_what_a_crash_prints(shop):
    token = secrets.token()
    shop.upstream.fallback = lambda handler: handler.reply({"access_token": token})
    script = "import os, urllib.request as r; assert 0, r.urlopen(os.environ['UPSTREAM']).read()"
    shop.add_run("login", script)
    out = shop("update login", code=1)
    assert "__REDACTED__" in out and token not in out


def test_missing_key_stops_at_once_and_replaces_nothing(shop):
    before = shop.files()
    shop.edit("prompt.txt", *POLICY)
    shop.edit(
        "agent.py", '"application/json"', '"application/json", "k": os.environ["GROQ_API_KEY"]'
    )
    assert "GROQ_API_KEY" in shop("update", code=2)
    assert (shop.live_calls, shop.files()) == (0, before)


def test_max_cost_stops_in_time(shop):
    shop.edit("prompt.txt", *POLICY)
    report = shop("update --max-cost 0.0005 -j 1 --json", code=2)
    assert 0 < report["cost"] <= 0.0005
    assert (report["updated"], report["left"]) == (
        ["angry", "opening-hours"],
        ["packing", "shipped"],
    )


def test_unknown_cost_cannot_pass_for_none(shop):
    shop.edit("agent.py", "gpt-4o-mini", "house-model")
    assert "is unknown, so --max-cost cannot be kept" in shop("update --max-cost 5", code=2)
    assert shop.live_calls == 1


def test_broken_agent_is_not_recorded(shop):
    before = shop.files()
    shop.edit("agent.py", "    reply = ask_model(messages)\n    while", "    1 / 0\n    while")
    assert "ZeroDivisionError" in shop("update angry", code=1)
    assert shop.files() == before


def test_agent_that_changes_the_project_needs_a_workspace(shop):
    shop.edit("agent.py", "    messages = [", '    open("log", "a").write("x")\n    messages = [')
    shop.edit("prompt.txt", *POLICY)
    assert "changed the project's files (log)" in shop("update angry", code=2)
    assert shop.upstream.connections == 0


def test_interrupted_update_leaves_each_cassette_whole(shop, cli):
    before, asked = shop.files(), threading.Event()
    shop.edit("prompt.txt", *POLICY)
    answer = shop.upstream.fallback

    def hang_in_the_third_run(handler):
        if handler.number <= 4:
            return answer(handler)
        asked.set()
        return handler.server.stopping.wait()

    shop.upstream.fallback = hang_in_the_third_run
    process = cli.start("update", "-j", "1")
    assert asked.wait(60)
    process.send_signal(signal.SIGINT)
    result = cli.finish(process)
    assert (result.code, "angry, opening-hours" in result.out) == (130, True), result.err
    changed = {name for name, text in shop.files().items() if text != before.get(name)}
    assert changed == {"angry.jsonl", "opening-hours.jsonl", "packing.jsonl.new"}


def test_repeat_adds_runs_to_a_folder(shop):
    assert "recorded 3 runs to runs" in shop("record runs --repeat 3 -- python3 agent.py A17")
    shop("record runs --repeat 1 -- python3 agent.py A17")
    names = sorted(path.name for path in (shop.folder / "runs").iterdir())
    assert names == [f"run-00{n}.jsonl" for n in (1, 2, 3, 4)]
    assert "exited with 1" in shop("record other --repeat 9 -- python3 agent.py", code=2)
    assert "names a file" in shop("record a.jsonl --repeat 2 -- true", code=2)


def test_walk_through_in_the_manual(shop, cli):
    text = (ROOT / "docs/how-to/suites.md").read_text()
    script = "".join(part.partition("```")[0] for part in text.split("```sh\n")[1:])
    git = shlex.join(["git", "-c", "user.name=a", "-c", "user.email=a@example.com"])
    result = cli(f"git init -q; git add .; {git} commit -qm a\n{script}", program=["sh", "-ec"])
    assert result.code == 0, result.out + result.err
    assert "refund" in result.out
