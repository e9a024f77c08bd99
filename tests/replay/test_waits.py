"""A replayed client is spared the waits that its replies ask for, and a retry is told of."""

from datetime import timedelta

import pytest

from harness.build import RECORDED_AT, cassette, request, response
from harness.cli import script
from harness.models import anthropic_messages, openai_chat
from harness.tool_loop import saved
from wiretape.replay.replayer import Replayer
from wiretape.settings.model import Settings

NOW = RECORDED_AT + timedelta(seconds=2)
EPOCH = int(RECORDED_AT.timestamp())
ASK, WAITED = request({"q": "x"}), [(0.1, 0.2), (6.3, 6.4), (6.5, 6.6)]


def replayed(reply, then=None, now=None, spans=WAITED, **settings):
    """The refusal as it is served, and the verdict after a retry and one more request."""
    recorded = cassette((ASK, reply), ASK, request(then or {}), spans=spans)
    replayer = Replayer(recorded, Settings(**settings), {}, now=lambda: NOW, hurries=True)
    served = []
    for live in (ASK, ASK, request(now or then or {})):
        index = replayer.claim(live)
        served.append(replayer.refuse(live) if index is None else replayer.serve(index))
    return served[0], replayer.verdict()


@pytest.mark.parametrize(
    ("name", "recorded", "short"),
    [
        ("retry-after", "6", "0"),
        ("retry-after", "5.5", "0.0"),
        ("retry-after", "Tue, 10 Mar 2026 12:00:06 GMT", "Tue, 10 Mar 2026 12:00:02 GMT"),
        ("retry-after", "soon", "soon"),
        ("retry-after-ms", "6000", "1"),
        ("x-ms-retry-after-ms", "6000", "1"),
        ("x-amz-retry-after", "6000", "1"),
        ("x-ratelimit-reset", str(EPOCH + 6), str(EPOCH + 2)),
        ("x-ratelimit-reset", f"{EPOCH + 6}000", f"{EPOCH + 2}000"),
        ("x-ratelimit-reset-tokens", "1m6.5s", "0m0.0s"),
        ("anthropic-ratelimit-tokens-reset", "2026-03-10T12:00:06Z", "2026-03-10T12:00:02Z"),
        ("ratelimit", '"day";r=0;t=6', '"day";r=0;t=0'),
        ("x-ratelimit-limit", "6", "6"),
    ],
)
def test_header_is_cut_short_in_its_own_form(name, recorded, short):
    reply = response(status=429, **{name: recorded})
    served, verdict = replayed(reply, {name: recorded}, {name: short})
    assert (served.headers, verdict.name) == (((name, short),), "match")
    assert any("cut short" in note for note in verdict.notes) == (short != recorded)


@pytest.mark.parametrize(
    ("status", "recorded", "short"),
    [
        (429, '{"retryDelay": "6s", "code": 6}', '{"retryDelay": "0s", "code": 6}'),
        (429, '{"parameters":{"retry_after":6}}', '{"parameters":{"retry_after":0}}'),
        (429, "Please try again in 5.8s.", "Please try again in 0.0s."),
        (200, '{"device_code":"d","interval":6}', '{"device_code":"d","interval":0}'),
        (200, '{"text":"wait 6 seconds","interval":6}', '{"text":"wait 6 seconds","interval":6}'),
    ],
)
def test_body_is_cut_short(status, recorded, short):
    served, verdict = replayed(response(recorded, status), {"saw": recorded}, {"saw": short})
    assert (served.body.decode(), verdict.name) == (short, "match")


def test_event_stream_is_opened_again_at_once():
    stream = response("retry: 6000\ndata: retry: 6000\n\n", content_type="text/event-stream")
    assert replayed(stream)[0].body == b"retry: 1\ndata: retry: 6000\n\n"


@pytest.mark.parametrize(
    ("then", "now", "name"),
    [
        ({"waited": 6}, {"waited": 0}, "match"),
        ({"sleep_ms": 6000}, {"sleep_ms": 0}, "match"),
        ({"log": "Slept for 6.0 s"}, {"log": "Slept for 0.0 s"}, "match"),
        ({"waited": 6}, {"waited": 1}, "mismatch"),
        ({"waited": 9}, {"waited": 0}, "mismatch"),
        ({"log": "wait 6 s, refund 60"}, {"log": "wait 0 s, refund 0"}, "mismatch"),
        ({"quantity": 6}, {"quantity": 0}, "mismatch"),
    ],
)
def test_only_the_wait_itself_may_differ(then, now, name):
    _, verdict = replayed(response(status=429, retry_after="6"), then, now)
    assert verdict.name == name
    assert name == "mismatch" or [each.reason for each in verdict.tolerated] == ["wait"]


@pytest.mark.parametrize(
    "how",
    [
        {"then": {"note": "the server said 6"}},
        {"then": {"waited": 6}, "exact": True},
        {"spans": [(0.1, 0.2), (0.21, 0.3), (0.4, 0.5)]},
    ],
)
def test_wait_is_kept_where_the_agent_did_not_wait_or_a_change_could_not_be_told(how):
    served, verdict = replayed(response(status=429, retry_after="6"), **how)
    assert (served.headers, verdict.name) == ((("retry-after", "6"),), "match")


SLEEPER = """
    slept, sleep = [], time.sleep
    time.sleep = lambda s: (s > 0.01 and slept.append(s), sleep(min(s, 0.6)))
    base = os.environ["UPSTREAM"]
"""
SDKS = script(f"""{SLEEPER}
    import anthropic, openai, urllib3
    ask = dict(model="m", messages=[dict(role="user", content="hi")])
    openai.OpenAI(base_url=base, api_key="made-up").chat.completions.create(**ask)
    anthropic.Anthropic(base_url=base, api_key="made-up").messages.create(max_tokens=9, **ask)
    urllib3.ProxyManager(os.environ["HTTP_PROXY"]).request("GET", base + "/plain", retries=1)
    print(slept)
""")
PASSES_IT_ON = script(f"""{SLEEPER}
    from wiretape.sdk import outcome
    wait = int(send("/own").headers["retry-after"])
    time.sleep(wait)
    call("/own"), call("/log", dict(text="rate limited for %d s" % wait))
    outcome(dict(waited=wait))
    print(slept)
""")


@pytest.fixture
def limited(upstream):
    answers = {"/chat/completions": openai_chat, "/v1/messages": anthropic_messages}
    plain = upstream.fallback

    def refuses_once(handler):
        path = handler.seen.target
        if path != "/log" and [seen.target for seen in upstream.seen].count(path) == 1:
            return handler.reply({}, 429, retry_after=6)
        return answers.get(path, plain)(handler)

    upstream.fallback = refuses_once


def test_real_clients_do_not_wait_and_the_recording_tells_of_their_retries(cli, limited):
    recorded = cli.record(SDKS)
    assert recorded.json == [6, 6, 6]
    assert "step 2 is the SDK's own retry of step 1, which got the status 429" in recorded.err
    assert "step 6 is a retry of step 5" in recorded.err
    replayed = cli.replay(SDKS)
    assert (replayed.code, replayed.json) == (0, []), replayed.err
    assert "step 1 asks for a wait of 6 s, which was cut short" in replayed.err
    assert "SDK's own retry" in replayed.err


def test_agent_that_passes_the_wait_on_replays_green(cli, limited):
    cli.record(PASSES_IT_ON)
    (cli.folder / "expect.json").write_text('{"waited": 6}')
    for flags in ((), ("--expect", "expect.json")):
        fast = cli.replay(PASSES_IT_ON, *flags)
        assert (fast.code, fast.json) == (0, []), fast.err
        assert "1 wait" in fast.err
    assert cli.replay(PASSES_IT_ON, "--pace", "recorded").json == [6]


def test_retry_that_comes_early_keeps_its_place_among_other_calls(cli, limited):
    agent = script("""
        def retries(): time.sleep(min(int(send("/own").headers["retry-after"]), 0.8)), call("/own")
        def works(): time.sleep(0.4), call("/log")
        parallel(lambda each: each(), [retries, works])
    """)
    cli.record(agent)
    replayed = cli.replay(agent, "--grace", "0.1")
    assert replayed.code == 0, replayed.err


def test_calls_that_swap_after_a_short_wait_are_still_out_of_order(cli, upstream):
    urls = [f"{upstream.url}/{name}" for name in ("own", "backup", "delete")]
    own, *others = (request(url=url, method="GET") for url in urls)
    spans = [(0.1, 0.2), (0.55, 0.6), (0.65, 0.7)]
    saved(
        cli.cassette, cassette((own, response({}, 429, retry_after_ms="300")), *others, spans=spans)
    )
    agent = script("""
        time.sleep(int(send("/own").headers["retry-after-ms"]) / 1000)
        for path in argv: call(path)
    """)
    swapped = cli.replay([*agent, "/delete", "/backup"])
    assert swapped.kinds == ["out_of_order"] and "cut short" in swapped.err
