"""Drift as a user meets it: the exit code, the terminal and the report."""

import json
import threading

from harness import secrets
from harness.cli import PROGRAM, script

PATHS = script("[print(call(path)) for path in argv]")


def test_swallowed_mismatch_still_fails_and_names_path_and_values(cli, upstream):
    agent = script("""
        reply = send("/deployments", {"window_minutes": int(argv[0])})
        print(json.dumps([reply.status, reply.headers["x-should-retry"], json.load(reply)]))
    """)
    cli.record([*agent, "60"])
    result = cli.replay([*agent, "120"])

    assert (result.code, result.report["verdict"], result.report["exit_code"]) == (1, "mismatch", 0)
    [finding] = result.report["findings"]
    assert (finding["kind"], finding["step"]) == ("changed", 1)
    assert finding["exchange"] == cli.lines()[0]["id"]
    [difference] = finding["differences"]
    assert difference.items() >= {"path": "$.window_minutes", "recorded": 60, "actual": 120}.items()
    for expected in ("step 1", "$.window_minutes", "recorded  60", "actual    120", "--overwrite"):
        assert expected in result.err
    status, retry, body = result.json
    assert (status, retry, body["error"]["code"]) == (400, "false", "replay_mismatch")
    assert "60 → 120" in body["message"]


def test_skipped_repeated_and_swapped_calls(cli, upstream):
    cli.record([*PATHS, "/a", "/b"])
    assert cli.replay([*PATHS, "/a"]).kinds == ["missing"]
    assert cli.replay([*PATHS, "/a"], "--allow-unused").code == 0
    assert cli.replay([*PATHS, "/a", "/a", "/b"]).kinds == ["exhausted"]
    swapped = cli.replay([*PATHS, "/b", "/a"])
    assert (swapped.code, swapped.kinds) == (1, ["out_of_order"])
    assert cli.replay([*PATHS, "/b", "/a"], "--order", "any").code == 0


def test_call_started_before_its_predecessor_is_out_of_order(cli, upstream):
    cli.record([*PATHS, "/a", "/b"])
    agent = script("""
        early = begin("/b")
        # The proxy takes connections in turn, so it has read that one when it answers this one.
        call(os.environ["WIRETAPE_URL"] + "/_wiretape/none")
        call("/a")
        early.getresponse()
    """)
    assert cli.replay(agent).kinds == ["out_of_order"]


def test_request_sent_as_the_agent_exits_is_still_a_finding(cli, upstream):
    cli.record([*PATHS, "/a"])
    agent = script("""
        call("/a")
        begin("/b")
        os._exit(0)
    """)
    assert cli.replay(agent).kinds == ["unexpected"]


HIGHEST_FIRST = """
    for answer in as_answered([begin("/work", {"n": int(n)}) for n in argv[0]]):
        print(json.loads(answer)["n"], end="")
        open(f"got-{json.loads(answer)['n']}", "w").close()
"""


def staggered(cli, upstream, count):
    """Answer `count` overlapping requests, each once the agent has the answer of the next `n`."""
    together = threading.Barrier(count)

    @upstream.on("/work")
    def work(handler):
        n = handler.seen.json["n"]
        together.wait(20)
        while n + 1 < count and not (cli.folder / f"got-{n + 1}").exists():
            if upstream.stopping.wait(0.005):
                return
        handler.reply({"n": n})


def test_parallel_calls_get_their_own_answers_in_recorded_completion_order(cli, upstream):
    staggered(cli, upstream, 5)
    agent = script(HIGHEST_FIRST)
    assert cli.record([*agent, "01234"]).out == "43210"
    replayed = cli.replay([*agent, "20413"], "--grace", "60")
    assert (replayed.code, replayed.out, replayed.report["notes"]) == (0, "43210", [])


def test_concurrent_calls_made_one_by_one_are_held_then_answered_with_a_note(cli, upstream):
    staggered(cli, upstream, 3)
    cli.record([*script(HIGHEST_FIRST), "012"])
    one_by_one = script('[begin("/work", {"n": n}).getresponse().read() for n in range(3)]')
    result = cli.replay(one_by_one, "--grace", "0.2")
    assert result.code == 0
    assert len(result.report["notes"]) == 1
    assert "was held 0.2 s" in result.err


def test_request_whose_client_left_while_held_uses_up_nothing(cli, upstream):
    staggered(cli, upstream, 2)
    cli.record([*script(HIGHEST_FIRST), "01"])
    gives_up = """
    held = begin("/work", {"n": 0})
    call(os.environ["WIRETAPE_URL"] + "/_wiretape/none")
    held.close()
    call(os.environ["WIRETAPE_URL"] + "/_wiretape/none")"""
    result = cli.replay([*script(gives_up + HIGHEST_FIRST), "01"], "--grace", "60")
    assert (result.code, result.out) == (0, "10")


def test_key_in_the_query_is_a_credential_only_on_a_providers_route(cli, upstream):
    agent = script("""
        print(call(os.environ["GOOGLE_GEMINI_BASE_URL"] + "/v1beta/models?key=" + os.environ["K"]))
        print(call("/cache?key=" + argv[0]))
    """)
    key = secrets.google_key()
    cli.record([*agent, "user:1"], "--route", f"gemini={upstream.url}", env={"K": key})
    assert upstream.seen[0].target == f"/v1beta/models?key={key}"
    assert key not in cli.cassette.read_text()

    green = cli.replay([*agent, "user:1"], env={"K": "dummy"})
    assert (green.code, green.report["redacted"]) == (0, [{"step": 1, "path": "query.key"}])
    red = cli.replay([*agent, "user:2"], env={"K": key})
    assert red.kinds == ["changed"]
    assert key not in red.err + json.dumps(red.report)


def test_terminal_escapes_in_a_request_print_as_text(cli, upstream):
    agent = script('call("/a", {argv[0]: argv[0]})')
    cli.record([*agent, "plain"])
    result = cli.replay([*agent, "\x1b[2J\x9b\u202e"])
    assert result.code == 1
    assert not set(result.err) & set("\x1b\x9b\u202e")


def test_nothing_goes_upstream_when_a_hook_raises(cli, upstream):
    cli.record([*PATHS, "/a"])
    broken = (
        "from wiretape.replay.replayer import Replayer; Replayer.claim = lambda *_: 1 / 0\n"
        "from wiretape.cli.main import main; main()"
    )
    result = cli.replay([*PATHS, "/a"], program=[PROGRAM[0], "-c", broken])
    assert (result.code, result.report["verdict"]) == (2, "unknown")
    assert "ZeroDivisionError" in result.err
    assert "Traceback" not in result.err


def test_client_that_distrusts_the_ca_is_a_finding(cli, tls_upstream):
    cli.record([*PATHS, "/a"])
    agent = script("""
        import ssl, urllib.request
        call("/a")
        try:
            no_roots = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            urllib.request.urlopen(os.environ["UPSTREAM"], context=no_roots)
        except OSError:
            pass
    """)
    result = cli.replay(agent)
    assert result.kinds == ["unexpected"]
    assert "TLS handshake" in result.err


def test_call_that_timed_out_keeps_its_place_in_the_order(cli, upstream):
    @upstream.on("/slow")
    def never_answer(handler):
        (cli.folder / "arrived").touch()
        handler.rfile.read(1)
        (cli.folder / "left").touch()

    agent = script("""
        for path in argv:
            connection = begin(path)
            if path == "/slow":
                wait_for("arrived")
                connection.close()
                wait_for("left")
            else:
                connection.getresponse().read()
    """)
    cli.record([*agent, "/ready", "/slow", "/b"])
    assert cli.replay([*agent, "/ready", "/b", "/slow"]).kinds == ["out_of_order"]


def test_body_that_is_the_recorded_one_byte_for_byte_still_needs_its_address(cli, upstream):
    agent = script("""
        import urllib.request
        sent = urllib.request.Request(os.environ["UPSTREAM"] + argv[0], argv[1].encode())
        urllib.request.urlopen(sent).read()
    """)
    cli.record([*agent, "/refund", '{"all":true}'])
    assert cli.replay([*agent, "/refund", '{"all":true}']).code == 0
    assert cli.replay([*agent, "/delete", '{"all":true}']).kinds == ["unexpected", "missing"]
    assert cli.replay([*agent, "/refund", '{"all":1}']).kinds == ["changed"]


def test_agent_sees_the_headers_as_the_server_spelled_them(cli, upstream):
    @upstream.on("/page")
    def page(handler):
        handler.send_response(200)
        for name, value in (("X-Next-Page", "2"), ("Content-Length", "0"), ("ETag", "a")):
            handler.send_header(name, value)
        handler.end_headers()

    agent = script("print([name for name in send('/page').headers if name != 'Connection'])")
    recorded = cli.record(agent).out
    assert "'X-Next-Page', 'Content-Length', 'ETag'" in recorded
    assert cli.replay(agent).out == recorded
