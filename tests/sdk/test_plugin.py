"""Real pytest runs, in a folder of their own."""

import socket
import time
from pathlib import Path

import pytest

from harness.models import openai_chat
from harness.pytest_suite import PYTEST


def test_fifty_tests_replay_on_two_workers_in_random_order(suite, upstream):
    upstream.on("/v1/chat/completions")(openai_chat)
    suite.write(
        """
        import random

        assert os.environ["OPENAI_API_KEY"] and os.environ["WIRETAPE_URL"]

        def pytest_collection_modifyitems(items):
            random.Random(os.environ["SEED"]).shuffle(items)
        """,
        "conftest.py",
    )
    suite.write("""
        import openai

        client, async_client = openai.OpenAI(), openai.AsyncOpenAI()
        pytestmark = pytest.mark.wiretape

        def question(n):
            return {"model": "m", "messages": [{"role": "tool", "content": f"{n}C"}]}

        @pytest.mark.parametrize("n", range(40))
        def test_sync(n):
            answer = client.chat.completions.create(**question(n))
            assert f" {n}C " in answer.choices[0].message.content

        @pytest.fixture(scope="session")
        async def one_loop(anyio_backend):
            yield

        @pytest.fixture(scope="session")
        def anyio_backend():
            return "asyncio"

        @pytest.mark.anyio
        @pytest.mark.parametrize("n", range(40, 50))
        async def test_async(n, one_loop):
            answer = await async_client.chat.completions.create(**question(n))
            assert f" {n}C " in answer.choices[0].message.content
    """)
    plugins = ["-p", "xdist.plugin", "-p", "anyio.pytest_plugin"]
    suite.record(*plugins, SEED="1", OPENAI_API_KEY="test", OPENAI_BASE_URL=f"{upstream.url}/v1")
    assert len(suite.cassettes()) == len(upstream.seen) == 50
    (suite.folder / "cassettes/test_it/test_old.jsonl").touch()
    before = upstream.connections
    out = suite.run(*plugins, "-n2", SEED="2").out
    assert "50 passed" in out
    assert out.count(".jsonl") == out.count("test_old.jsonl") == 1
    assert upstream.connections == before


def test_findings_fail_the_phase_they_arose_in(suite, upstream):
    suite.write("""
        pytestmark = pytest.mark.wiretape

        @pytest.fixture
        def account():
            call("/open")
            yield
            call("/close")

        @pytest.fixture
        def drifting():
            yield
            call(f"/close?changed={CHANGED}")

        def test_unchanged(account): assert call("/a")
        def test_swallowed(): call(f"/a?changed={CHANGED}")
        def test_left_out(account): CHANGED or call("/a")
        def test_only_call_left_out(): CHANGED or call("/a")
        def test_teardown(drifting): call("/a")

        @pytest.mark.xfail(CHANGED, reason="known")
        def test_xfail(): assert call(f"/a?changed={CHANGED}")

        def test_skips_on_error(): call(f"/a?changed={CHANGED}") or pytest.skip()
        def test_skips_early(): pytest.skip() if CHANGED else call("/a")
        def test_always_skips(): pytest.skip()

        @pytest.mark.wiretape(allow_unused=True)
        def test_allowed(): call("/a"), CHANGED or call("/b")

        @pytest.mark.wiretape("own.jsonl", expect={"severity": "P0"})
        def test_outcome(wiretape, account):
            assert wiretape.path.name == "own.jsonl"
            assert wiretape.mode == ("replay" if CHANGED else "record")
            wiretape.outcome({"severity": "P1" if CHANGED else "P0"})

        if CHANGED:
            def test_new(): call("/a")

            @pytest.mark.wiretape(alow_unused=True)
            def test_typo(): call("/a")
    """)
    suite.record()
    before = upstream.connections
    problems = suite.run(code=1, CHANGED="1").problems
    expected = {
        ("test_swallowed", "failure"): "changed  step 1",
        ("test_left_out", "failure"): "step 2",
        ("test_only_call_left_out", "failure"): "delete its cassette:\n  rm ",
        ("test_teardown", "error"): "changed  step 2",
        ("test_xfail", "failure"): "changed  step 1",
        ("test_skips_on_error", "failure"): "changed  step 1",
        ("test_outcome", "failure"): "$.severity",
        ("test_new", "failure"): "--wiretape-record-mode=once",
        ("test_typo", "error"): "alow_unused",
    }
    assert problems.keys() == expected.keys()
    for key, text in expected.items():
        assert text in problems[key]
    assert "--wiretape-accept" not in str(problems)
    assert upstream.connections == before
    assert suite.cli("show", "cassettes/test_it/test_unchanged.jsonl").code == 0


def test_only_a_passing_test_replaces_its_cassette(suite, upstream):
    suite.write("""
        def test_passes(wiretape): call("/a"), CHANGED and call("/new")
        def test_fails(wiretape): call("/a"), CHANGED and call("/new") and pytest.fail()
        def test_skips(wiretape): call("/a"), CHANGED and call("/new") and pytest.skip()
        def test_unmarked(): assert call("/unmarked")
    """)

    def renewed():
        return {name for name, text in suite.cassettes().items() if "/new" in text}

    suite.cli.env["PYTEST_ADDOPTS"] = "--wiretape-outside=pass"
    suite.record()
    upstream.seen.clear()
    suite.record(mode="new_episodes", code=1, CHANGED="1")
    assert [seen.target for seen in upstream.seen] == ["/new"] * 3 + ["/unmarked"]
    assert renewed() == {"test_passes.jsonl"}
    suite.record("--wiretape-keep-failed", mode="rewrite", code=1, CHANGED="1")
    assert renewed() == {"test_passes.jsonl", "test_fails.jsonl"}
    assert len(suite.cassettes()) == 3
    assert "/unmarked" not in str(suite.cassettes())


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_thread_that_outlived_its_test_is_refused_and_named(suite, upstream, workers):
    suite.write("""
        from concurrent.futures import ThreadPoolExecutor

        pool, go, left = ThreadPoolExecutor(1), threading.Event(), []

        def late():
            go.wait()
            call("/late")

        def test_thread(wiretape):
            call("/a")
            left.append(threading.Thread(target=late))
            left[0].start()

        def test_queued_job(wiretape):
            call("/a")
            pool.submit(go.wait)
            pool.submit(late)

        def test_next(wiretape):
            go.set()
            left[0].join()
            assert pool.submit(call, "/own").result()
    """)
    result = suite.record("-p", "xdist.plugin", workers, code=1)
    assert not result.problems
    assert "test_it.py::test_thread had ended" in result.out
    assert "test_it.py::test_queued_job had ended" in result.out
    assert [seen.target for seen in upstream.seen] == ["/a", "/a", "/own"]
    assert "/late" not in str(suite.cassettes())


def test_names_are_unique_and_only_cassettes_without_a_test_are_listed(suite):
    suite.write("""
        @pytest.mark.parametrize("text", ["a/b", "a:b", "A", "a", "../" * 99])
        def test_text(wiretape, text): call("/a")

        class TestOne:
            def test_same(self, wiretape): call("/a")

        class TestTwo:
            def test_same(self, wiretape): call("/a")
    """)
    suite.write("pytest.skip(allow_module_level=True)", "test_skipped.py")
    suite.record()
    assert len({name.lower() for name in suite.cassettes()}) == 7
    for name in ("test_it/test_gone", "test_deleted/test_a", "test_skipped/test_a", "shared/a"):
        path = suite.folder / "cassettes" / f"{name}.jsonl"
        path.parent.mkdir(exist_ok=True)
        path.touch()

    def listed(*args):
        out = suite.run("--collect-only", *args).out
        return [line for line in out.splitlines() if line.endswith(".jsonl")]

    deleted = "cassettes/test_deleted/test_a.jsonl"
    assert listed("-k", "TestOne") == [deleted, "cassettes/test_it/test_gone.jsonl"]
    assert listed("test_it.py::TestOne") == [deleted]


def test_switched_off_it_changes_nothing_and_no_marked_test_goes_live(cold_suite, upstream):
    (cold_suite.folder / "pytest.ini").write_text("[pytest]\n")
    cold_suite.write("""
        import sys

        def test_plain():
            assert "WIRETAPE_URL" not in os.environ
            assert "wiretape.sdk.plugin.runner" not in sys.modules

        @pytest.mark.wiretape
        def test_marked(): call("/a")
        def test_fixture(wiretape): call("/a")
    """)
    problems = cold_suite.run(code=1).problems
    assert problems.keys() == {("test_marked", "error"), ("test_fixture", "error")}
    assert all("Pass --wiretape" in text for text in problems.values())
    assert not upstream.connections


def test_bad_settings_are_usage_errors(suite):
    assert "new_episodes" in suite.run("-o", "wiretape_record_mode=often", code=4).err
    assert "refuse or pass" in suite.run("-o", "wiretape_outside=no", code=4).err
    assert "seconds" in suite.run("-o", "wiretape_timeout=nan", code=4).err
    (suite.folder / "wiretape.toml").write_text("no_such_setting = 1")
    assert "no_such_setting" in suite.run(code=4).err


def test_proxy_does_not_outlive_a_killed_pytest(cold_suite):
    cold_suite.write("""
        def test_killed(wiretape):
            with open("port", "w") as file:
                file.write(wiretape.url.rpartition(":")[2])
            os.kill(os.getpid(), 9)
    """)
    assert cold_suite.cli(program=PYTEST).code == -9
    address = ("127.0.0.1", int((cold_suite.folder / "port").read_text()))
    with pytest.raises(ConnectionError):
        for _ in range(600):
            socket.create_connection(address).close()
            time.sleep(0.05)


def test_stdio_server_started_with_a_bare_environment_is_on_the_cassette(suite):
    suite.write("""
        import json, subprocess, sys
        SERVER = ["sh", "-c", 'touch started; read line; echo "$0"; read line']

        @pytest.mark.wiretape
        def test_mcp():
            result = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {}})
            bridge = [sys.executable, "-m", "wiretape.cli", "mcp", "s", "--", *SERVER, result]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(bridge, env={"PATH": os.environ["PATH"]}, **pipes) as server:
                ping = {"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"a": CHANGED}}
                print(json.dumps(ping), file=server.stdin, flush=True)
                server.stdout.readline()
    """)
    suite.record()
    (suite.folder / "started").unlink()
    assert "$.params.a" in suite.run(code=1, CHANGED="1").problems["test_mcp", "failure"]
    assert not (suite.folder / "started").exists()


OUTSIDE = """
    from wiretape.sdk import tool

    call("/import")

    @pytest.fixture(scope="module")
    def shared():
        call("/open")
        yield
        call("/close")

    def test_first(shared): pass
    def test_dropped(): call("/a?key=hush"), call("/a")
    def test_local_tool(): assert tool(lambda: 1)() == 1

    def test_telemetry():
        headers = {"User-Agent": "langsmith-py/0.1"}
        url = os.environ["UPSTREAM"] + "/info"
        urllib.request.urlopen(urllib.request.Request(url, headers=headers))

    @pytest.mark.xfail
    def test_last(): assert call("/b")
"""


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_live_calls_are_counted_by_who_made_them(suite, upstream, workers):
    suite.write(OUTSIDE)
    out = suite.run("--wiretape-outside=pass", "-p", "xdist.plugin", workers).out
    assert "live calls outside any cassette: 6 " in out
    assert "side traffic sent live outside any cassette: 1 " in out
    assert len(upstream.seen) == 7
    assert f"2  test_it.py::test_dropped  GET {upstream.url}/a\n" in out
    assert f"1  import of test_it.py  GET {upstream.url}/import" in out
    assert f"1  fixture shared of test_it.py  GET {upstream.url}/open" in out
    assert f"1  teardown of fixture shared of test_it.py  GET {upstream.url}/close" in out


def test_refused_call_fails_its_test_though_the_error_is_swallowed(suite, upstream):
    suite.write(OUTSIDE)
    result = suite.run(code=1)
    assert result.problems.keys() == {
        ("test_first", "error"),
        ("test_dropped", "failure"),
        ("test_last", "failure"),
        ("test_last", "error"),
    }
    assert "fixture shared" in result.problems["test_first", "error"]
    assert "--wiretape-outside=pass" in result.problems["test_dropped", "failure"]
    only_import = suite.run("-p", "xdist.plugin", "-n1", "-k", "local_tool", code=1)
    assert not only_import.problems
    assert "refused calls outside any cassette: 1 " in only_import.out
    assert not upstream.connections


@pytest.fixture
def wider(suite, upstream):
    """A suite whose fixtures get a new answer each time they go live, as from a model."""
    upstream.on("/new")(lambda handler: handler.reply(b"%d" % len(upstream.seen)))
    suite.write(
        """
        @pytest.fixture(scope="session")
        def account(wiretape_session):
            number = call("/new").decode()
            yield number
            os.environ.get("KEEP") or call(f"/close/{number}?changed={CHANGED}")
        """,
        "conftest.py",
    )
    suite.write("""
        @pytest.fixture(scope="module", params=["a", "b"])
        def model(request): return request.param

        @pytest.fixture(scope="module")
        def index(model, wiretape_module): call(f"/index/{model}?changed={CHANGED}")

        @pytest.fixture(scope="class")
        def late(wiretape_class): return call("/late")

        @pytest.mark.parametrize("n", range(4))
        def test_account(account, wiretape, n): assert call(f"/use/{account}")

        def test_index(index): pass
        def test_index_again(index): pass

        class TestLate:
            def test_late(self, request, wiretape):
                assert call("/before") and request.getfixturevalue("late") and call("/after")
    """)
    return suite


def test_wider_fixtures_are_recorded_once_and_replay_for_any_selection(wider, upstream):
    wider.record("-p", "xdist.plugin", "-n2")
    paths = [seen.target.split("/")[1] for seen in upstream.seen]
    assert [paths.count(each) for each in ("new", "close", "index")] == [1, 1, 2]
    assert {name for name in wider.cassettes() if name.startswith("fixture")} == {
        "fixture.account.jsonl",
        "fixture.account.teardown.jsonl",
        "fixture.index[a].jsonl",
        "fixture.index[b].jsonl",
        "fixture.late.TestLate.jsonl",
    }
    before = upstream.connections
    gone = ["cassettes/conftest/fixture.old.jsonl", "cassettes/test_it/fixture.old.teardown.jsonl"]
    for name in gone:
        (wider.folder / name).touch()
    out = wider.record("-k", "again or 3").out
    assert [line for line in out.splitlines() if line.endswith(".jsonl")] == gone

    problems = wider.run(code=1, CHANGED="1").problems
    teardowns = [text for text in problems.values() if "teardown of fixture account" in text]
    setups = [text for text in problems.values() if "setup of fixture index" in text]
    assert (len(teardowns), len(setups)) == (1, 4)
    assert not any(name.startswith("test_account") for name, _ in problems)
    assert upstream.connections == before


def test_wider_fixtures_follow_the_record_mode(wider, upstream):
    wider.write("def test_guess(guess): pass\n@pytest.fixture(scope='module')\n"
                "def guess(wiretape): pass", "test_guess.py")  # fmt: skip
    problems = wider.run("-k", "guess or again", code=1).problems
    assert "`wiretape_module`" in problems["test_guess", "error"]
    assert "there is no cassette" in problems["test_index_again[a]", "error"]
    wider.record("-k", "account", KEEP="1")
    upstream.seen.clear()
    wider.record("-k", "account", mode="new_episodes")
    assert [seen.target for seen in upstream.seen] == ["/close/1?changed=False"]

    teardown = wider.folder / "cassettes/conftest/fixture.account.teardown.jsonl"
    teardown.write_text("damaged")
    assert teardown.name in str(
        wider.run("-k", "account", "--wiretape-outside=pass", code=1).problems
    )
    assert len(upstream.seen) == 1
    assert f"rm {teardown}" in wider.record("-k", "account", mode="rewrite", code=1, KEEP="1").out
    teardown.unlink()

    teardown.with_name("fixture.account.jsonl").write_text("damaged")
    problems = wider.run("-k", "account", code=1).problems
    assert ["fixture.account.jsonl" in text for text in problems.values()] == [True] * 4


def test_hung_proxy_is_an_error_and_no_token_file_is_left(suite):
    suite.write("""
        import glob, signal

        def test_hangs(wiretape, request):
            [path] = glob.glob(f"/tmp/wiretape-{os.getuid()}/{os.getpid()}-*")
            with open("token_file", "w") as file:
                file.write(path)
            proxy = request.config.pluginmanager.get_plugin("wiretape-runner")._proxy
            proxy._timeout = 0.2  # A short setting would also hurry the proxy's start.
            proxy._process.send_signal(signal.SIGSTOP)
            wiretape.outcome("more than a pipe holds" * 10_000)

        def test_next(wiretape): pass
    """)
    problems = suite.record(code=2).problems
    assert "silent for 0.2 s" in problems["test_hangs", "failure"]
    assert "wiretape_timeout" in problems["test_next", "error"]
    assert not Path((suite.folder / "token_file").read_text()).exists()
