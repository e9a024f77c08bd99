"""From a recording of a service with several users to a test of one conversation."""

import asyncio
import itertools
import json
import re
import secrets
import shutil
import signal
import socket
import sys
import threading
import time
from types import SimpleNamespace
from urllib.request import urlopen

import aiohttp
import pytest

from harness.cli import AGENTS, ROOT, Wiretape
from harness.upstream import Upstream

USERS = ("ann", "bob", "cyd")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(process, port):
    while process.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
        time.sleep(0.05)


def scripted_upstream():
    """A scripted stand-in for a model, which never answers twice alike."""
    server, counter, together = Upstream(), itertools.count(), threading.Barrier(len(USERS))
    server.on("/login")(lambda handler: handler.reply({"access_token": secrets.token_urlsafe(30)}))

    @server.on("/v1/chat/completions")
    def answer(handler):
        last = handler.seen.json["messages"][-1]["content"]
        if last == "hello":
            together.wait(30)
        time.sleep(0.05)
        message = {"role": "assistant", "content": f"answer {next(counter)} to {last}."}
        handler.reply({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

    return server


async def talk(url, user, key):
    jar, headers = aiohttp.CookieJar(unsafe=True), {"x-correlation-id": user, "x-api-key": key}
    async with aiohttp.ClientSession(url, cookie_jar=jar, headers=headers) as session:

        async def post(kind, text):
            async with session.post(address.format(kind), json={"text": text}) as response:
                assert response.status == 200
                await response.read()

        chat = await (await session.post("/chats")).json()
        address = f"/chats/{chat['id']}/{{}}?session={chat['session_id']}"
        if user == "first":
            await post("plain", "I log the service in")
            return
        await post("plain", "hello")
        await post("stream", f"I am {user}-the-customer, are you sure?")
        await post("plain", "yes")
        async with session.ws_connect(address.format("socket")) as connection:
            greeting = await connection.receive_json()
            await connection.send_json(greeting | {"text": f"bye from {user}-the-customer"})
            while "done" not in await connection.receive_json():
                pass


async def all_users(url, key):
    await talk(url, "first", key)
    await asyncio.gather(*(talk(url, user, key) for user in USERS))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, wiretape_home):
    cli, upstream = Wiretape(tmp_path_factory.mktemp("service"), wiretape_home), scripted_upstream()
    cli.env["UPSTREAM"] = upstream.url
    port, front, key = free_port(), free_port(), secrets.token_urlsafe(24)
    service = [sys.executable, str(AGENTS / "desk_service.py"), str(port)]
    flags = ["--inbound", f"{front}=http://127.0.0.1:{port}"]
    process = cli.start("record", "all.jsonl", *flags, "--", *service, env={"DESK_API_KEY": key})
    try:
        wait_for(process, port)
        asyncio.run(all_users(f"http://127.0.0.1:{front}", key))
    finally:
        process.send_signal(signal.SIGTERM)
        result = cli.finish(process)
    assert result.code == 0, result.err
    extracted = cli(
        "extract", "all.jsonl", "--conversation", "bob", "-o", "run.jsonl", "--", *service
    )
    assert extracted.code == 0, extracted.err
    yield SimpleNamespace(folder=cli.folder, service=service, upstream=upstream, key=key)
    upstream.stop()


@pytest.fixture
def service(cli, recorded):
    """The command that starts it. `run.jsonl` is the conversation of bob."""
    shutil.copytree(recorded.folder, cli.folder, dirs_exist_ok=True)
    cli.env["UPSTREAM"] = recorded.upstream.url
    run = f'name = "bob"\ncassette = "run.jsonl"\ncommand = {json.dumps(recorded.service)}\n'
    (cli.folder / "wiretape.toml").write_text(f"[[run]]\n{run}")
    return recorded.service


def test_the_how_to_goes_from_red_to_green(cli):
    shutil.copytree(ROOT / "examples/service", cli.folder, dirs_exist_ok=True)
    text = "".join(
        re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs/how-to/services.md").read_text())
    )
    text = text.replace("stand_in.py &", "stand_in.py 8769 &")
    for port in ("8000", "8080", "8769"):
        text = text.replace(port, str(free_port()))
    result = cli(text, program=["bash", "-ec"], env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert result.code == 0, result.out + result.err
    assert "actual    1998" in result.out
    assert re.findall(r"1 (?:failed|passed)", result.out) == ["1 failed", "1 passed"]
    customers = re.findall(r"customer 10\d\d", (cli.folder / "refund.jsonl").read_text())
    assert set(customers) == {"customer 1037"}


NODE_SERVICE = """
const later = () => fetch(process.env.MAIL).catch(() => {});
require("node:http").createServer((_, reply) => {
  setTimeout(later, 1500);
  reply.end();
}).listen(process.argv[1], "127.0.0.1");
"""


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_call_of_a_timer_is_recorded_after_the_signal_and_is_found_if_new(cli, upstream):
    port, front = free_port(), free_port()
    service, cli.env["MAIL"] = ["node", "-e", NODE_SERVICE, str(port)], f"{upstream.url}/mail"
    process = cli.start(
        "record", "run.jsonl", "--inbound", f"{front}=127.0.0.1:{port}", "--", *service
    )
    try:
        wait_for(process, port)
        urlopen(f"http://127.0.0.1:{front}").close()
    finally:
        process.send_signal(signal.SIGTERM)
        cli.finish(process)
    lines = cli.cassette.read_text().splitlines(keepends=True)
    assert [line["request"]["url"] for line in cli.lines()][1:] == [cli.env["MAIL"]]
    cli.cassette.write_text("".join(line for line in lines if "/mail" not in line))
    result = cli.replay(service, "--grace", "0.2")
    assert (result.code, first_finding(result)) == (1, ("unexpected", [])), result.err


def first_finding(result):
    finding = result.report["findings"][0]
    return finding["kind"], [each["path"] for each in finding["differences"]]


def test_a_service_becomes_a_test(cli, service, recorded):
    """One test, as each worker that got a part of it would have to record the service again."""
    calls = len(recorded.upstream.seen)
    for check in (
        it_holds_one_user_and_the_shared_login,
        it_replays_with_new_ids_and_other_pieces,
        the_whole_recording_replays,
        each_change_is_found,
        a_new_reply_can_be_expected_or_accepted,
    ):
        check(cli, service)
    assert len(recorded.upstream.seen) == calls
    assert recorded.key not in (cli.folder / "all.jsonl").read_text()
    an_update_goes_live_from_the_change(cli, service)
    assert len(recorded.upstream.seen) > calls


def it_holds_one_user_and_the_shared_login(cli, service):
    text = cli.cassette.read_text()
    assert "bob-the-customer" in text
    assert not any(other in text for other in ("ann-the", "cyd-the", "I log the service in"))
    paths = [
        line["request"]["url"].rpartition("/")[2] for line in cli.lines() if "inbound" not in line
    ]
    assert paths == ["login", *["completions"] * 3, "refund", "completions"]
    unknown = cli("extract", "all.jsonl", "--conversation", "bobb", "-o", "new.jsonl")
    assert (unknown.code, "Near it: bob" in unknown.err) == (2, True)


def it_replays_with_new_ids_and_other_pieces(cli, service):
    result = cli.replay(service, env={"PIECE": "5"})
    assert result.code == 0, result.err
    kinds = {each["kind"] for each in result.report["tolerated"]}
    assert kinds >= {"uuid", "counter", "the pieces of a stream"}


def the_whole_recording_replays(cli, service):
    result = cli("replay", "all.jsonl", "--", *service)
    assert result.code == 0, result.err


def each_change_is_found(cli, service):
    for change, expected in {
        "order": ("outcome", ["$.order_id"]),
        "stream": ("outcome", ["$[0].delta"]),
        "early": ("out_of_order", []),
        "later": ("unexpected", []),
        "crash": ("outcome", ["status"]),
    }.items():
        result = cli.replay(service, "--grace", "0.2", env={"CHANGE": change})
        assert (result.code, first_finding(result)) == (1, expected), result.err


def a_new_reply_can_be_expected_or_accepted(cli, service):
    changed = {"CHANGE": "stream"}
    assert cli("accept", "--yes", env={"CHANGE": "crash"}).code == 1
    assert cli("accept", "--yes", env=changed).code == 0
    assert cli("test", env=changed).code == 0
    (cli.folder / "expect.json").write_text('{"done": false}')
    result = cli.replay(service, "--expect", "expect.json", env=changed)
    assert first_finding(result) == ("outcome", ["$.done"])


def an_update_goes_live_from_the_change(cli, service):
    changed = {"CHANGE": "prompt", "DESK_API_KEY": secrets.token_urlsafe(24)}
    cli.cassette.write_text(cli.cassette.read_text().replace('"hello"', '"hi"'))
    result = cli("update", env=changed)
    assert result.code == 0, result.out + result.err
    assert sum("inbound" in line for line in cli.lines()) == 6
    result = cli.replay(service, env=changed)
    assert result.code == 0, result.err
