"""Tools that may not go live: the cassette answers them in any order, and then a stub."""

import json
import sys
import tomllib
from dataclasses import replace

import pytest
from click.testing import CliRunner

from wiretape.cli.main import main
from wiretape.replay.answering.made_up import json_response
from wiretape.replay.answering.stubs import how_to_stub, stub_for, stubbed_answer
from wiretape.reports.markdown.run import run_markdown
from wiretape.settings.file import settings_from
from wiretape.settings.model import Settings
from wiretape.traffic.cassette.lines import cassette_lines
from wiretape.traffic.cassette.model import Cassette, Closing, Document, Exchange, Header, Request
from wiretape.traffic.errors import WiretapeError
from wiretape.trajectory.build import build_trajectory
from wiretape.trajectory.review.reviewing import changes_between, review

SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {"content": [{"type": "text", "text": f"real {asked['params']['arguments']['n']}"}]}
    print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
AGENT = """
import json, os, subprocess, sys, urllib.request
from wiretape.sdk import tool

@tool
def refund(n):
    open("ran", "a").close()
    return f"real {n}"

words = [sys.executable, "-m", "wiretape.cli", "mcp", "shop", "--", sys.executable, "server.py"]
server = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
for id, n in enumerate(map(int, sys.argv[1:])):
    params = {"name": "stock", "arguments": {"n": n}}
    call = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
    print(json.dumps(call), file=server.stdin, flush=True)
    answer = json.loads(server.stdout.readline())
    assert answer["id"] == id
    order = json.load(urllib.request.urlopen(f"{os.environ['UPSTREAM']}/orders/{n}"))
    print(answer["result"]["content"][0]["text"], order["path"], refund(n))
server.stdin.close()
server.wait()
"""
STUBS = """
[[stub]]
tool = "stock"
result = "none left"
[[stub]]
path = "/orders/*"
result = { path = "made up" }
[[stub]]
tool = "refund"
result = "stubbed"
[[stub]]
tool = "spare"
"""


def test_each_kind_of_tool_answers_in_any_order_again_and_from_a_stub(cli, upstream):
    for name, text in {"server.py": SERVER, "agent.py": AGENT, "wiretape.toml": STUBS}.items():
        (cli.folder / name).write_text(text)
    agent, fork = [sys.executable, "agent.py"], ["fork", "run.jsonl", "--at=1", "--live=llm"]
    cli.record([*agent, 1, 2])
    for name in ("server.py", "ran"):
        (cli.folder / name).unlink()
    upstream.seen.clear()

    forked = cli(*fork, "-o", "new.jsonl", "--", *agent, 2, 3, 1, 2)
    one, two = "real 1 /orders/1 real 1", "real 2 /orders/2 real 2"
    assert forked.out.splitlines() == [two, "none left made up stubbed", one, two], forked.err
    assert forked.code == 0 and not upstream.seen and not (cli.folder / "ran").exists()
    assert "3 calls answered by a stub" in forked.err
    assert "no call was answered by the stub for tool `spare`\n" in forked.err
    assert cli.replay([*agent, 1, 3]).code == 1, "a plain replay uses no stub"

    (cli.folder / "new.jsonl").replace(cli.cassette)
    (cli.folder / "wiretape.toml").unlink()
    assert [n for n, line in enumerate(cli.lines(), 1) if line.get("stubbed")] == [5, 6, 7]
    replayed = cli.replay([*agent, 2, 3, 1, 2])
    assert (replayed.code, replayed.out) == (0, forked.out), replayed.err
    assert "a stub, and no real tool, gave the answer of step 5, 6, 7" in replayed.err


def test_every_view_marks_a_stubbed_answer(tmp_path):
    stubbed = Exchange("a", refund(amount=40), json_response(True), 0, 1, stubbed=True)
    path = tmp_path / "run.jsonl"
    cassette = Cassette(Header(), (stubbed,), closing=Closing(0, 1))
    path.write_bytes(b"".join(line + b"\n" for line in cassette_lines(cassette)))
    marks = {
        "show FILE": "[stubbed]",
        "show FILE --json": '"stubbed": true',
        "state FILE": "a stub gave this answer",
        "diff FILE FILE": "B has 1 stubbed step",
        "blame FILE true": "came from a stub",
        "grep true FILE": "tool [stubbed]",
        "export steps FILE": "(stubbed)",
    }
    for words, mark in marks.items():
        shown = CliRunner().invoke(main, words.replace("FILE", str(path)).split())
        assert mark in shown.output, words
    assert "stubbed: 200" in run_markdown(build_trajectory(cassette, Settings()), "run")
    assert review([("run", None, cassette)], Settings()).stubbed == {"run": 1}
    real = Exchange("a", refund(amount=40), json_response(False), 0, 1)
    runs = [
        build_trajectory(replace(cassette, exchanges=(each,)), Settings())
        for each in (real, stubbed)
    ]
    [change] = changes_between(*runs, Settings())
    assert change.summary.endswith("changed [stubbed]")


def stubs(text):
    return settings_from(tomllib.loads(text), "wiretape.toml").stubs


def refund(**arguments):
    return Request("CALL", "tool://local/refund", body=Document(arguments))


def test_the_stub_that_names_most_arguments_wins_and_then_the_last():
    known = stubs("""stub = [
        { tool = "refund", arguments = { amount = 1 }, result = "one" },
        { tool = "refund", result = "of the file" },
        { tool = "refund", result = "of the run" },
        { host = "HTTPS://Shop.test", method = "get", arguments = { id = 7 }, status = 404 },
    ]""")
    results = [stub_for(refund(amount=n, why="late"), known).result for n in (1, 1.0, 2, True)]
    assert results == ["one", "one", "of the run", "of the run"]
    order = Request("GET", "https://shop.test/orders?id=7")
    assert stubbed_answer(stub_for(order, known), order).status == 404
    assert not stub_for(Request("GET", "https://shop.test/orders?id=8"), known)
    assert not stub_for(Request("DELETE", order.url), known)


@pytest.mark.parametrize("call", [refund(amount=40), Request("POST", "http://a.test:81/it's[1]?q")])
def test_the_stub_to_paste_answers_the_call(call):
    pasted = how_to_stub(call, stubs('[[stub]]\ntool = "Refnud"')).partition("\n")[2]
    assert json.loads(stubbed_answer(stub_for(call, stubs(pasted)), call).body) == {"ok": True}
    assert ("`Refnud`. Is that misspelt?" in pasted) == (call.method == "CALL")


def test_a_tools_stub_is_said_not_to_fit_its_http_call():
    cure = how_to_stub(Request("POST", "http://a.test/refund"), stubs('[[stub]]\ntool = "refund"'))
    assert "tool `refund` fits an MCP or frozen tool, and no HTTP call" in cure


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("result = 1", "needs either a tool, or a host"),
        ('tool = "a"\nresutl = 1', "stub.1.resutl: unknown key; the keys here are tool"),
        ('tool = "a"\nstatus = 404', "not with a tool"),
        ('tool = "a"\nresult = 2025-01-01', "put it in quotes"),
        ('path = "/a?b=1"', "has a query"),
    ],
)
def test_a_bad_stub_is_named(table, reason):
    with pytest.raises(WiretapeError, match=reason):
        stubs(f"[[stub]]\n{table}")
