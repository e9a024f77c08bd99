"""Forks: part replay, part live, into a cassette of their own."""

import json

import pytest

from harness import secrets
from harness.build import response
from harness.cli import script
from wiretape.replay.rewriting.patches import patched
from wiretape.traffic.errors import WiretapeError

CHAT = "/v1/chat/completions"
AGENT = script(f"""
    def model(text):
        body = {{"model": "m", "messages": [{{"role": "user", "content": text}}]}}
        key = {{"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
        return json.load(send("{CHAT}", body, key)).get("number")
    print(model("plan"), model(argv[0]), json.load(send("/tool", {{"n": argv[1]}})).get("number"))
""")


@pytest.fixture
def parent(cli, upstream):
    """Runs a fork, and checks that the parent is left as it was."""
    cli.env["OPENAI_API_KEY"] = secrets.token()

    def fork(agent, *flags, **how):
        before = cli.cassette.read_bytes()
        upstream.seen[:] = [None] * 100
        result = cli(
            "fork", "run.jsonl", "-o", "new.jsonl", "--overwrite", *flags, "--", *agent, **how
        )
        assert cli.cassette.read_bytes() == before
        result.live = [seen.target for seen in upstream.seen[100:]]
        return result

    return fork


def test_fork_goes_live_from_its_step_and_the_new_cassette_replays_alone(cli, parent):
    cli.record([*AGENT, "old", "1"])
    forked = parent([*AGENT, "new", "2"], "--at", "2")
    assert (forked.code, forked.out, forked.live) == (0, "1 101 102\n", [CHAT, "/tool"])
    assert "from step 2 every call goes LIVE" in forked.err
    assert "1 call replayed, 2 went live" in forked.err

    sha256 = cli.lines("end")[0]["sha256"]
    (cli.folder / "new.jsonl").replace(cli.cassette)
    assert cli.lines("header")[0]["parent"] == {
        "cassette": "run.jsonl",
        "step": 2,
        "sha256": sha256,
    }
    replayed = cli.replay([*AGENT, "new", "2"])
    assert (replayed.code, replayed.out) == (0, forked.out)


def test_live_llm_keeps_tools_frozen_and_drift_before_the_step_keeps_all_offline(cli, parent):
    cli.record([*AGENT, "old", "1"])
    early = parent([*AGENT, "new", "1"], "--at", "3")
    assert (early.code, early.live, (cli.folder / "new.jsonl").exists()) == (1, [], False)
    frozen = parent([*AGENT, "new", "1"], "--at", "2", "--live", "llm")
    assert (frozen.code, frozen.out, frozen.live) == (0, "1 101 3\n", [CHAT])
    unrecorded = parent([*AGENT, "new", "2"], "--at", "2", "--live", "llm")
    assert (unrecorded.code, unrecorded.live) == (1, [CHAT])
    assert "$.n" in unrecorded.err


def test_patch_bad_input_and_dummy_key(cli, parent):
    cli.record([*AGENT, "old", "1"])
    changed = parent([*AGENT, "old", "1"], "--at", "2", "--patch", "$.number=77")
    assert (changed.out, changed.live) == ("1 77 101\n", ["/tool"])
    for flags, cause in [
        (["--at", "9"], "there is no step 9"),
        (["--at", "1", "--patch", "$.absent=1"], "does not apply"),
        (["--at", "1", "-o", "run.jsonl"], "input"),
    ]:
        refused = parent(AGENT, *flags)
        assert (refused.code, cause in refused.err) == (2, True)
    keyless = parent([*AGENT, "new", "1"], "--at", "2", "--live", "llm", env={"OPENAI_API_KEY": ""})
    assert (keyless.code, keyless.live, "dummy key" in keyless.err) == (2, [], True)


def test_placeholder_from_a_replayed_reply_is_never_sent(cli, upstream, parent):
    upstream.on("/login")(lambda h: h.reply({"access_token": secrets.token()}))
    agent = script('call("/a", headers={"X-Auth": json.load(send("/login"))["access_token"]})')
    cli.record(agent)
    result = parent(agent, "--at", "2")
    assert (result.code, result.live, "redacted value" in result.err) == (2, [], True)


RETRYING = script("""
    for attempt in range(int(argv[0])):
        try:
            reply = send("/a", timeout=float(argv[1]))
            if reply.status == 200 and reply.read():
                sys.exit()
            print(reply.status)
        except Exception as error:
            print(type(error).__name__)
    sys.exit("gave up")
""")


def test_agent_that_mishandles_a_rate_limit_fails_and_passes_once_fixed(cli, parent):
    cli.record([*RETRYING, "1", "30"])
    flags = "--at", "1", "--fault", "429", "--times", "2"
    assert parent([*RETRYING, "1", "30"], *flags).code == 1
    swallowed = parent(script('call("/a")'), *flags, "--live", "none")
    assert (swallowed.code, "did not try it again" in swallowed.err) == (1, True)
    fixed = parent([*RETRYING, "3", "30"], *flags)
    assert (fixed.code, fixed.out, fixed.live) == (0, "429\n429\n", ["/a"])


@pytest.mark.parametrize(
    ("fault", "seen"), [("500", "500"), ("cut", "IncompleteRead"), ("timeout", "TimeoutError")]
)
def test_fault_with_nothing_live_is_recorded_as_it_happened(cli, parent, fault, seen):
    cli.record([*RETRYING, "1", "30"])
    agent = [*RETRYING, "2", "3" if fault == "timeout" else "30"]
    forked = parent(agent, "--at", "1", "--fault", fault, "--live", "none")
    assert (forked.code, forked.out, forked.live) == (0, f"{seen}\n", [])
    (cli.folder / "new.jsonl").replace(cli.cassette)
    replayed = cli.replay(agent)
    assert (replayed.code, replayed.out) == (0, forked.out)


def test_patches_reach_into_strings_and_across_deltas():
    held = response({"content": json.dumps({"severity": "P1"})})
    assert json.loads(json.loads(patched(held, "$.content.severity=P0").body)["content"]) == {
        "severity": "P0"
    }
    stream = response('data: {"text": "to Ji"}\n\ndata: {"text": "nan."}\n\n')
    assert (
        patched(stream, 'Jinan=>"Jeju"').body
        == b'data: {"text": "to \\"Jeju\\""}\n\ndata: {"text": "."}\n\n'
    )
    with pytest.raises(WiretapeError, match="is a stream"):
        patched(stream, "$.text=1")
