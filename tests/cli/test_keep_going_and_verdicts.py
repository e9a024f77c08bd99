"""`--keep-going` and `--results`, from a flag, a setting, a suite and pytest's marker."""

import json
import sys
import threading

import pytest

from harness.cli import script
from harness.pytest_suite import Suite

TALK = """
def talk(*results):
    messages = [{"role": "user", "content": "Go."}]
    for n, result in enumerate(results):
        call = {"id": f"c{n}", "type": "function", "function": {"name": "sh", "arguments": "{}"}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": result})
        body = json.dumps({"model": "m", "messages": messages}).encode()
        url = os.environ["UPSTREAM"] + "/v1/chat/completions"
        urllib.request.urlopen(urllib.request.Request(url, body)).read()
"""
AGENT = f"""import json, os, urllib.request
{TALK}
def run():
    word, ending = os.environ.get("WORD", "old"), os.environ.get("ENDING", "3 passed")
    talk(*[f"{{word}} {{n}}" for n in range(7)], ending)
"""
NEW = {"WORD": "new"}
ONLY_VERDICTS = "only the verdicts of tool results were compared"


@pytest.fixture
def agent(cli, upstream):
    reply = {"choices": [{"message": {"role": "assistant", "content": "On."}}]}
    upstream.on("/v1/chat/completions")(lambda handler: handler.reply(reply))
    (cli.folder / "talking.py").write_text(AGENT)
    return [sys.executable, "-c", "import talking; talking.run()"]


def test_replay_lists_every_difference_or_compares_only_verdicts(cli, upstream, agent):
    cli.record(agent)
    before = upstream.connections
    assert "--keep-going" in cli.replay(agent, env=NEW).err

    going = cli.replay(agent, "--keep-going", env=NEW)
    assert (going.code, going.kinds, going.report["served"]) == (1, ["changed"] * 7, 8)
    assert ("new 6" in going.err, "--keep-going" in going.err) == (True, False)
    assert (going.report["results"], upstream.connections) == ("text", before)

    green = cli.replay(agent, "--results", "verdicts", "--junit", "out.xml", env=NEW)
    assert (green.code, green.report["results"]) == (0, "verdicts")
    assert ONLY_VERDICTS in green.err.splitlines()[-1]
    assert ONLY_VERDICTS in (cli.folder / "out.xml").read_text()
    failing = NEW | {"ENDING": "1 failed, 2 passed"}
    assert cli.replay(agent, "--results", "verdicts", env=failing).code == 1


def test_answers_are_still_held_in_order_after_a_changed_request(cli, upstream):
    agent = script("""
        send("/first", {"word": argv[0]})
        slow = begin("/slow")
        if argv[0] == "old":
            call("/quick")
        slow.getresponse().read()
    """)
    is_done = threading.Event()
    upstream.on("/quick")(lambda handler: (handler.reply({}), is_done.set()))
    upstream.on("/slow")(lambda handler: (is_done.wait(10), handler.reply({})))
    cli.record([*agent, "old"])
    result = cli.replay([*agent, "new"], "--keep-going", "--grace", "0.05")
    assert result.kinds == ["changed", "missing"]
    assert any("was held" in note for note in result.report["notes"])


def test_suite_takes_both_and_update_still_goes_live_at_the_difference(cli, upstream, agent):
    run = f'[[run]]\nname = "talk"\ncommand = {json.dumps(agent)}\nkeep_going = true\n'
    (cli.folder / "wiretape.toml").write_text(run)
    assert cli("update").code == 0
    going = cli("test", env=NEW)
    assert (going.code, going.out.count("actual    ")) == (1, 1)
    assert "--keep-going" in cli("test", "--no-keep-going", env=NEW).out
    green = cli("test", "--results", "verdicts", env=NEW)
    assert (green.code, ONLY_VERDICTS in green.out.splitlines()[-1]) == (0, True)
    assert cli("accept", "--yes", env=NEW).code == 1

    upstream.seen.clear()
    assert (cli("update", env=NEW).code, len(upstream.seen)) == (0, 8)


def test_pytest_takes_both_and_its_marker_wins(cli, upstream, agent):
    suite = Suite(cli)
    suite.write("""
        from talking import run

        def test_plain(wiretape): run()

        @pytest.mark.wiretape(results="text", keep_going=True)
        def test_marked(): run()
    """)
    suite.record()
    result = suite.run("--wiretape-results=verdicts", code=1, **NEW)
    assert list(result.problems) == [("test_marked", "failure")]
    assert "new 6" in result.problems["test_marked", "failure"]
    assert f"{ONLY_VERDICTS}, in 1 cassette" in result.out

    upstream.seen.clear()
    suite.record("--wiretape-keep-going", mode="failed", **NEW)
    assert len(upstream.seen) == 16
