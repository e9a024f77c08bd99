"""The Python helper, in real agents behind the real proxy."""

import asyncio
import inspect
import os
import shutil
import socket
import sys
from dataclasses import replace

import pytest

from harness.cli import ROOT, script
from wiretape import sdk
from wiretape.replay.matching.order import Schedule
from wiretape.sdk import helper
from wiretape.traffic.cassette.model import Exchange, Request, Response

EVERY_KIND = """
import asyncio, json, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from helper import tool

def ran():
    print("BODY", file=sys.stderr)

class Quota(Exception):
    def __init__(self, *, left):
        super().__init__("over quota")
        self.left = left

@tool
def pair(a, b=2, *more, **named):
    ran()
    return {a: (b, 2**70, "\\ud800")}

class Store:
    @tool(ignore=["lock"])
    def get(self, key, lock):
        ran()
        return pair(key)

@tool
def fail(how):
    ran()
    if how == "own": raise Quota(left=0)
    if how == "key": {}["x"]
    if how == "file": open("absent")
    if how == "bytes": b"\\xff".decode()
    return {1}

@tool
async def nap(seconds):
    ran()
    await asyncio.sleep(seconds)
    return seconds

barrier = threading.Barrier(3)

@tool
def meet(n):
    ran()
    barrier.wait()
    return n

async def naps():
    done = []
    async def one(seconds):
        done.append(await nap(seconds))
    await asyncio.gather(one(0.4), one(0.01), one(0.2))
    try:
        await asyncio.wait_for(nap(60), 0.5)
    except asyncio.TimeoutError:
        done.append("gave up")
    return done

print(ascii(pair(1) if sys.argv[1:] else pair(b=2, a=1)), ascii(Store().get("k", barrier)))
for how in ("own", "key", "file", "bytes", "set", object):
    try:
        fail(how)
    except (Quota, KeyError, FileNotFoundError, UnicodeDecodeError, TypeError) as error:
        print(type(error).__name__, error, vars(error), getattr(error, "errno", ""))
print(asyncio.run(naps()), list(ThreadPoolExecutor(3).map(meet, range(3))))
"""


def test_a_copied_helper_replays_every_kind_of_tool_without_its_body(cli):
    shutil.copy(ROOT / "sdk/python/wiretape/sdk/helper.py", cli.folder)
    (cli.folder / "agent.py").write_text(EVERY_KIND)
    agent = [os.environ.get("OLDEST_PYTHON", sys.executable), "-S", "agent.py"]
    recorded, replayed = cli.record(agent), cli.replay([*agent, "positional"])
    assert (replayed.code, replayed.out) == (0, recorded.out), replayed.err
    assert "BODY" in recorded.err and "BODY" not in replayed.err
    for text in (
        f"{{'1': [2, {2**70}, ",
        "Quota over quota {'left': 0}",
        "FileNotFoundError [Errno 2] No such file or directory: 'absent' {} 2",
        "the result of tool `fail` is not JSON-serialisable: {1}",
        "argument `how` of tool `fail` is not JSON-serialisable: <class 'object'>",
        "[0.01, 0.2, 0.4, 'gave up'] [0, 1, 2]",
    ):
        assert text in replayed.out


def test_a_frozen_body_may_make_calls_and_drift_around_it_still_fails(cli, upstream):
    agent = script("""
        from wiretape.sdk import ReplayMismatchError, WiretapeError, state, tool
        @tool
        def fetch(path):
            print("BODY")
            return call(path)
        try:
            fetch(argv[0])
        except ReplayMismatchError:
            print("mismatch")
        if argv[1:]:
            call("/after")
        os.environ["WIRETAPE_TOKEN"] = "wrong"
        try:
            state("plan", 1)
        except WiretapeError as error:
            print(error, file=__import__("sys").stderr)
    """)
    assert "Bearer $WIRETAPE_TOKEN" in cli.record([*agent, "/a", "more"]).err
    same = cli.replay([*agent, "/a", "more"])
    assert (same.code, same.out) == (0, ""), same.err
    drifted = cli.replay([*agent, "/b"])
    assert (drifted.kinds, drifted.out) == (["changed", "missing"], "mismatch\n")


def exchange(name, start, end, **fields):
    url = f"tool://local/{name}" if name.startswith("tool") else f"http://api.test/{name}"
    return replace(Exchange(name, Request("POST", url), Response(200), start, end), **fields)


@pytest.mark.parametrize(
    ("exchanges", "enclosed"),
    [
        ([exchange("tool", 1, 4), exchange("a", 2, 3), exchange("b", 5, 6)], {1}),
        ([exchange("tool", 1, 4), exchange("a", 2, 5)], set()),
        ([exchange("a", 0, 9), exchange("tool", 1, 4), exchange("b", 2, 3)], set()),
        ([exchange("tool", 1, 9), exchange("tool2", 2, 5), exchange("a", 3, 4)], set()),
        ([exchange("tool", 1, 9, ending="open"), exchange("a", 2, 3)], set()),
        ([exchange("tool", 1, 4), exchange("a", 2, 3, agent="other")], set()),
        (
            [exchange("tool", 1, 9), exchange("tool2", 2, 5), exchange("a", 3, 4, parent="tool")],
            {2},
        ),
    ],
)
def test_only_calls_within_a_lone_tool_are_taken_for_its_own(exchanges, enclosed):
    assert Schedule(exchanges, set(), enforced=True).made_by_tool == enclosed


def test_outside_wiretape_it_changes_nothing(monkeypatch):
    monkeypatch.delenv("WIRETAPE_URL", raising=False)
    thing = object()

    async def echo(value: object, times: int = 1) -> object:
        """Gives it back."""
        return value

    frozen = sdk.tool(echo)
    assert (inspect.signature(frozen), frozen.__doc__) == (inspect.signature(echo), echo.__doc__)
    assert inspect.iscoroutinefunction(frozen)
    with sdk.span("work", thing=thing):
        sdk.state("plan", thing)
        sdk.outcome(thing)
        assert asyncio.run(frozen(thing)) is thing


def test_the_body_does_not_run_when_wiretape_is_gone(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WIRETAPE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(sdk.WiretapeError, match="does not answer"):
            sdk.tool(lambda: pytest.fail("it ran"))()


@pytest.mark.parametrize(
    ("module", "name"), [("this", "Error"), ("builtins", "print"), ("builtins", "SystemExit")]
)
def test_only_a_loaded_exception_class_comes_back(module, name):
    error = helper._rebuilt({"module": module, "type": name, "message": "no"})
    assert (type(error), error.type_name, str(error)) == (sdk.ToolError, name, "no")
    assert "this" not in sys.modules


TWO_USERS = """
import asyncio, sys, uuid
from opentelemetry import trace
from wiretape.sdk import conversation, tool

@tool
async def look_up(order):
    return order

async def serve(order):
    with conversation(f"{sys.argv[1]}-{order}"):
        await asyncio.sleep(0)
        await look_up(order)

async def main():
    await asyncio.gather(serve(1), serve(2))
    span = trace.NonRecordingSpan(trace.SpanContext(int(sys.argv[1], 16), 1, False))
    with trace.use_span(span):
        await look_up(3)
    await look_up(4)

asyncio.run(main())
"""

TWO_USERS_IN_NODE = """
const { conversation, tool } = require(process.argv[1]);
const lookUp = tool("look_up", async ({ order }) => order);
const serve = (order) => conversation(`a-${order}`, () => lookUp({ order }));
(async () => {
  await Promise.all([serve(1), serve(2)]);
  await lookUp({ order: 3 });
})();
"""


def test_a_tool_carries_its_conversation_which_is_not_matched(cli):
    cli.record([sys.executable, "-c", TWO_USERS, "a"])
    names = [each["conversation"] for each in cli("show", "run.jsonl", "--json").json["exchanges"]]
    assert names == ["a-1", "a-2", f"{10:032x}", None]
    assert cli.replay([sys.executable, "-c", TWO_USERS, "b"]).code == 0


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_tool_in_node_carries_its_conversation(cli):
    cli.record(["node", "-e", TWO_USERS_IN_NODE, ROOT / "sdk/js/src/index.js"])
    assert sorted(line.get("conversation", "") for line in cli.lines()) == ["", "a-1", "a-2"]
