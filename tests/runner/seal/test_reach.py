"""The seal holds for each way to start an agent, and when something around it ends."""

import json
import shlex
import shutil
import subprocess
import sys
import time

import pytest

from harness.cli import PROGRAM, ROOT, script
from harness.refund_clients import CURL, NODES, PYTHON_CLIENTS

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")

REFUND = ["sh", "-c", CURL]
PYTEST = [sys.executable, "-m", "pytest", "--wiretape", "-q", "-p", "no:cacheprovider"]
TESTS = f"""
import os, subprocess, httpx, pytest
pytestmark = pytest.mark.wiretape
def test_in_process():
    httpx.post(os.environ["URL"], json={{"amount": os.environ["AMOUNT"]}}, trust_env=False)
def test_child():
    few = {{name: os.environ[name] for name in ("URL", "AMOUNT", "CURL_CA_BUNDLE")}}
    subprocess.run({REFUND!r}, env=few)
"""
NODE_TESTS = f"""
import {{test}} from "node:test";
import {{execFile, spawn, spawnSync}} from "node:child_process";
import {{once}} from "node:events";
import {{Worker}} from "node:worker_threads";
import assert from "node:assert";
const [shell, ...words] = {json.dumps(REFUND)};
const post = "fetch(process.env.URL, {{method: 'POST', body: process.env.AMOUNT}})";
test("child", () => new Promise((done) => execFile(shell, words, () => done())));
test("waited for", () => assert.equal(spawnSync(shell, words).status, 0));
test("thread", () => once(new Worker(post, {{eval: true}}), "exit"));
test("absent", async () => assert.equal((await once(spawn("no-such"), "error"))[0].code, "ENOENT"));
"""


@pytest.fixture
def tool(cli, tls_upstream):
    cli.env |= {"URL": f"{tls_upstream.url}/refund", "AMOUNT": "5"}
    return tls_upstream


def wait_for(path):
    while not path.exists() or not path.read_text():
        time.sleep(0.02)
    return path.read_text()


def test_suite_update_and_fork(cli, tool):
    run = f"[[run]]\nname = 'a'\ncassette = 'run.jsonl'\ncommand = {json.dumps(REFUND)}"
    (cli.folder / "wiretape.toml").write_text(run)
    more = {"AMOUNT": "500"}
    assert (cli("update").code, cli("test").code, cli("test", env=more).code) == (0, 0, 1)
    frozen = cli(
        "fork", "run.jsonl", "--at", "1", "--live", "llm", "-o", "b.jsonl", "--", *REFUND, env=more
    )
    assert (frozen.code, len(tool.seen)) == (1, 1), frozen.err
    assert (cli("update", env=more).code, cli("test", env=more).code) == (0, 0)
    assert [seen.json["amount"] for seen in tool.seen] == [5, 500]


@pytest.mark.parametrize("flags", [[], ["-n", "1"]], ids=["alone", "xdist"])
def test_pytest_and_the_processes_of_its_tests(cli, tool, flags):
    (cli.folder / "test_refund.py").write_text(TESTS)
    recorded = cli(*flags, "--wiretape-record-mode=once", program=PYTEST)
    assert (recorded.code, len(tool.seen), "not watched" in recorded.out) == (0, 2, False), (
        recorded.out
    )
    assert cli(*flags, program=PYTEST).code == 0
    changed = cli(*flags, program=PYTEST, env={"AMOUNT": "500"})
    assert ("2 failed" in changed.out, len(tool.seen)) == (True, 2), changed.out


def test_pytest_is_sealed_if_xdist_starts_no_worker_after_all(cli, tool):
    (cli.folder / "test_refund.py").write_text(TESTS)
    result = cli(
        "-n", "auto", "-k", "child", program=PYTEST, env={"PYTEST_XDIST_AUTO_NUM_WORKERS": "0"}
    )
    assert (result.code, tool.connections) == (1, 0), result.out


def test_pytest_without_the_kernel_covers_itself_and_says_what_it_missed(cli, tool):
    (cli.folder / "test_refund.py").write_text(TESTS)
    cli.env["WIRETAPE_KERNEL"] = "0"
    assert cli("-k", "in_process", "--wiretape-record-mode=once", program=PYTEST).code == 0
    changed = cli("-k", "in_process", program=PYTEST, env={"AMOUNT": "500"})
    assert (changed.code, len(tool.seen), "not watched" in changed.out) == (1, 1, True)


def test_program_that_ran_pytest_has_its_network_back(cli, tool):
    (cli.folder / "test_nothing.py").write_text("def test_nothing(): assert True")
    source = f"import os, pytest; pytest.main({PYTEST[3:]}); os.system({CURL!r})"
    result = cli(
        program=[sys.executable, "-c", source], env={"CURL_CA_BUNDLE": cli.env["SSL_CERT_FILE"]}
    )
    assert ("1 passed" in result.out, len(tool.seen)) == (True, 1), result.out + result.err


@pytest.mark.parametrize("node", NODES)
def test_processes_and_threads_of_a_javascript_test(cli, tool, node):
    (cli.folder / "a.test.mjs").write_text(NODE_TESTS)
    launcher = [node, ROOT / "sdk/js/src/node-test/launch.js"]
    recorded = cli(program=launcher, env={"WIRETAPE_RECORD_MODE": "once"})
    assert (recorded.code, len(tool.seen)) == (0, 3), recorded.out + recorded.err
    assert cli(program=launcher).code == 0
    changed = cli(program=launcher, env={"AMOUNT": "500"})
    assert ("in 3 tests" in changed.err, len(tool.seen)) == (True, 3), changed.err


def test_run_ends_with_2_if_its_watcher_dies(cli, tool):
    cli.record(REFUND)
    dies = (
        "from wiretape.runner.seal.network import Network\n"
        "Network.handle = lambda *_: 1 / 0\n"
        "from wiretape.cli.__main__ import run; run()"
    )
    result = cli.replay(REFUND, program=[sys.executable, "-c", dies])
    assert (result.code, result.report["verdict"]) == (2, "unknown")
    assert "the seal's watcher died" in result.err


def test_agent_of_a_killed_wiretape_reaches_nothing(cli, tool):
    cli.record(REFUND)
    kills = f"kill -9 $PPID; while kill -0 $PPID; do sleep 0.02; done; {CURL}; echo $? > code"
    process = cli.start("replay", "run.jsonl", "--", "sh", "-c", kills)
    process.wait()
    assert (wait_for(cli.folder / "code"), len(tool.seen)) == ("7\n", 1)
    cli.finish(process)


def test_pytest_ends_with_2_if_its_watcher_dies(cli, tool):
    plugin = "pytestconfig.pluginmanager.get_plugin('wiretape-runner')"
    kills = f"def test_kills(pytestconfig):\n    {plugin}._proxy._process.kill()\n"
    swallows = f"def test_swallows():\n    import os; os.system({CURL!r})\n"
    (cli.folder / "test_dies.py").write_text(kills + swallows)
    result = cli(program=PYTEST)
    assert (result.code, tool.connections) == (2, 0), result.out


def test_daemon_of_a_replay_lives_on_and_stays_offline(cli, tool):
    cli.record(REFUND)
    daemon = f"""
import os, socket, time
while not os.path.exists("go"):
    time.sleep(0.02)
ours, theirs = socket.socketpair()
ours.sendmsg([b"works"])
refused = socket.socket().connect_ex(("127.0.0.1", {tool.server_port})) != 0
open("seen", "w").write(f"{{theirs.recv(5)}} {{refused}}")
"""
    starts = shlex.join(["setsid", "-f", sys.executable, "-c", daemon])
    assert cli.replay(["sh", "-c", f"{CURL}; {starts} >/dev/null 2>&1"]).code == 0
    (cli.folder / "go").touch()
    assert wait_for(cli.folder / "seen") == "b'works' True"


def test_sandbox_with_no_network_gets_none(cli, tool):
    sandbox = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*sandbox, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")
    result = cli("record", "run.jsonl", "--", *sandbox, *REFUND)
    assert (result.code, tool.connections) == (7, 0)


def test_no_seal_leaves_the_agent_alone_and_claims_nothing(cli, upstream):
    agent = script("""
        import urllib3
        call("/a")
        urllib3.request("GET", os.environ["UPSTREAM"] + "/live")
        print("NoNewPrivs:\\t0" in open("/proc/self/status").read())
    """)
    cli.record(agent, "--no-seal")
    result = cli("replay", "run.jsonl", "--no-seal", "--", *agent)
    assert (result.code, result.out, len(upstream.seen)) == (0, "True\n", 3)
    assert ("as the seal is off" in result.err, "none live" in result.err) == (True, False)


def test_run_within_a_run_is_covered_from_inside(cli, tool):
    agent = PYTHON_CLIENTS["urllib3"].prepare(cli.folder)
    inner = [*PROGRAM, "record", "inner.jsonl", "--", *agent]
    result = cli.record(inner)
    assert "another program already watches" in result.err
    assert "recorded 1 exchange to inner.jsonl" in result.err
    assert ([line["request"]["url"] for line in cli.lines()], len(tool.seen)) == (
        [cli.env["URL"]],
        1,
    )


def test_own_calls_of_a_stdio_server_are_not_recorded(cli, tool):
    server = f"{CURL} -k >/dev/null; cat"
    bridge = shlex.join([*PROGRAM, "mcp", "shop", "--", "sh", "-c", server])
    cli.round_trip(["sh", "-c", f"""echo '{{"jsonrpc":"2.0","method":"ping"}}' | {bridge}"""])
    assert (len(tool.seen), {line["request"]["url"] for line in cli.lines()}) == (
        1,
        {"mcp://shop/"},
    )
