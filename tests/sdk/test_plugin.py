"""Real pytest runs, in a folder of their own."""

import socket
import sys
import textwrap
import time
from xml.etree import ElementTree

import pytest

from harness.models import openai_chat

PYTEST = [sys.executable, "-m", "pytest", "-p", "wiretape.sdk.plugin", "-p", "no:cacheprovider"]
PRELUDE = """
import os, threading, urllib.request
import pytest

CHANGED = "CHANGED" in os.environ

def call(path):
    try:
        return urllib.request.urlopen(os.environ["UPSTREAM"] + path).read()
    except OSError:
        return None
"""


class Suite:
    def __init__(self, cli):
        self.cli, self.folder = cli, cli.folder
        cli.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        (self.folder / "pytest.ini").write_text("[pytest]\nwiretape = true\n")

    def write(self, source, name="test_it.py"):
        (self.folder / name).write_text(PRELUDE + textwrap.dedent(source))

    def run(self, *args, code=0, **env):
        """`problems` has the text of each failure, by test and by `failure` or `error`."""
        result = self.cli("--junitxml=out.xml", *args, program=PYTEST, env=env)
        assert result.code == code, result.out + result.err
        cases = ElementTree.parse(self.folder / "out.xml").iter("testcase") if code < 2 else ()
        result.problems = {
            (case.get("name"), each.tag): each.text
            for case in cases
            for each in case
            if each.tag in ("failure", "error")
        }
        return result

    def record(self, *args, mode="once", **how):
        return self.run(f"--wiretape-record-mode={mode}", *args, **how)

    def cassettes(self):
        return {path.name: path.read_text() for path in self.folder.glob("cassettes/*/*")}


@pytest.fixture
def suite(cli, upstream):
    return Suite(cli)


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
        return [line for line in suite.run(*args).out.splitlines() if line.endswith(".jsonl")]

    deleted = "cassettes/test_deleted/test_a.jsonl"
    assert listed("-k", "TestOne") == [deleted, "cassettes/test_it/test_gone.jsonl"]
    assert listed("test_it.py::TestOne") == [deleted]


def test_switched_off_it_changes_nothing_and_no_marked_test_goes_live(suite, upstream):
    (suite.folder / "pytest.ini").write_text("[pytest]\n")
    suite.write("""
        import sys

        def test_plain():
            assert "WIRETAPE_URL" not in os.environ
            assert "wiretape.sdk.plugin_runner" not in sys.modules

        @pytest.mark.wiretape
        def test_marked(): call("/a")
        def test_fixture(wiretape): call("/a")
    """)
    problems = suite.run(code=1).problems
    assert problems.keys() == {("test_marked", "error"), ("test_fixture", "error")}
    assert all("Pass --wiretape" in text for text in problems.values())
    assert not upstream.connections


def test_bad_settings_are_usage_errors(suite):
    assert "new_episodes" in suite.run("-o", "wiretape_record_mode=often", code=4).err
    (suite.folder / "wiretape.toml").write_text("no_such_setting = 1")
    assert "no_such_setting" in suite.run(code=4).err


def test_proxy_does_not_outlive_a_killed_pytest(suite):
    suite.write("""
        def test_killed(wiretape):
            with open("port", "w") as file:
                file.write(wiretape.url.rpartition(":")[2])
            os.kill(os.getpid(), 9)
    """)
    assert suite.cli(program=PYTEST).code == -9
    address = ("127.0.0.1", int((suite.folder / "port").read_text()))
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
            bridge = [sys.executable, "-m", "wiretape.proxy", "mcp", "s", "--", *SERVER, result]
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
