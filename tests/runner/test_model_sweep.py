"""`sweep --model`, from the command line down to the bytes that a server gets."""

import json
import signal
import socket
import sys
import threading
import time

import httpx
from websockets.sync.server import serve

from harness.cli import script
from harness.refund_desk import refund_desk, stand_in
from harness.upstream import Upstream

PLAIN = [sys.executable, "plain.py"]
AGENT = ["--", *PLAIN]


def test_sweep_tries_each_model_calls_no_tool_and_keeps_its_key_at_home(cli, upstream):
    refund_desk(cli, upstream)
    assert cli("record", "run.jsonl", *AGENT).code == 0
    recorded, local = cli.cassette.read_bytes(), Upstream()
    cli.upstreams.append(local)
    local.endpoints["/local/chat/completions"] = stand_in()
    upstream.seen.clear()
    models = ["--model", "gpt-4o", "--model", f"never@{local.url}/local", "--model", "gpt-4o=stray"]
    files = ["-o", "kept", "--html", "page.html", "--markdown", "table.md", "--json"]
    result = cli("sweep", "run.jsonl", *models, "--repeats", 1, *files, *AGENT)
    rows = {
        each["name"]: (each["passed"], each["failed"], each["unknown"])
        for each in result.json["variants"]
    }
    assert (result.code, rows) == (2, {"gpt-4o": (1, 0, 0), "never": (0, 1, 0), "stray": (0, 0, 1)})
    assert (result.json["baseline"], result.json["too_few"]) == ("gpt-4o", True)
    assert (
        '/refund?order=1, with query.order: "1" → "99"'
        in next(r for r in result.json["runs"] if r["passed"] is None)["reason"]
    )
    skipped = result.json["changes"][0]
    assert skipped["summary"] == "the model leaves out a call to `refund`"
    assert "a model call was removed" not in [each["summary"] for each in result.json["changes"]]
    assert skipped["runs"] == ["kept/never/run-1.jsonl"]
    assert {seen.target for seen in upstream.seen} == {"/v1/chat/completions"}
    [sent] = local.seen
    assert sent.json["model"] == "never" and "made-up" not in str(sent)
    assert cli.cassette.read_bytes() == recorded
    for name in ("page.html", "table.md"):
        assert "1 of 1 test failed, perhaps by chance" in (cli.folder / name).read_text()
    assert "left out kept/stray/run-1.jsonl" in cli("compare", "kept").err


ON_A_SOCKET = script("""
    from websockets.sync.client import connect
    send("/v1/chat/completions", {"model": "m", "messages": [{"role": "user", "content": "hi"}]})
    with connect(os.environ["SOCKET"]) as socket:
        socket.send('{"type": "response.create"}')
        socket.recv(10)
""")


def realtime(connection):
    said = {"type": "message", "content": [{"type": "output_text", "text": "hi"}]}
    response = {"id": "r", "status": "completed", "output": [said]}
    for _ in connection:
        connection.send(json.dumps({"type": "response.done", "response": response}))


def test_a_model_on_a_socket_is_never_counted_as_another(cli, upstream):
    refund_desk(cli, upstream)
    with serve(realtime, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cli.env["SOCKET"] = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/realtime?model=voice"
        cli.record(ON_A_SOCKET)
    models = ["--model=bare", "--model=voice=new-voice", "--model=m=new-chat"]
    tried = cli("sweep", "run.jsonl", *models, "--repeats=1", "--json", "--", *ON_A_SOCKET).json
    runs = {each["model"]: each for each in tried["runs"]}
    assert [runs[name]["passed"] for name in ("bare", "new-voice", "new-chat")] == [
        None,
        None,
        True,
    ]
    assert "several models (m, voice)" in runs["bare"]["reason"]
    assert "to voice over a WebSocket" in runs["new-voice"]["reason"]
    # The socket's recorded answer came after its question, as it did in the recording.
    assert (tried["live_calls"], tried["changes"]) == (1, [])


SERVICE = """
import json, os, sys, urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

def call(path, body):
    sent = urllib.request.Request(os.environ["UPSTREAM"] + path, json.dumps(body).encode())
    sent.add_header("content-type", "application/json")
    return json.load(urllib.request.urlopen(sent))

class Desk(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        try:
            answer = call("/v1/chat/completions", asked | {"model": "gpt-4o"})
            answer["choices"][0]["message"]["tool_calls"]
            status, done = 200, call("/refund?order=1", {})["ok"]
        except KeyError:
            status, done = 500, False
        except OSError:
            status, done = 200, False
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"done": done}).encode())

HTTPServer(("127.0.0.1", int(sys.argv[1])), Desk).serve_forever()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_a_services_clients_are_neither_live_calls_nor_steps(cli, upstream):
    refund_desk(cli, upstream)
    (cli.folder / "service.py").write_text(SERVICE)
    (cli.folder / "done.json").write_text('{"done": true}')
    port, front = free_port(), free_port()
    service = ["--", sys.executable, "service.py", port]
    process = cli.start(
        "record", "run.jsonl", "--inbound", f"{front}=http://127.0.0.1:{port}", *service
    )
    try:
        while process.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
            time.sleep(0.05)
        # Its client speaks a model's API too, which must not be taken for a call to one.
        body = {"model": "desk", "messages": [{"role": "user", "content": "refund 1"}]}
        httpx.post(
            f"http://127.0.0.1:{front}/v1/chat/completions", json=body, timeout=60, trust_env=False
        )
    finally:
        process.send_signal(signal.SIGTERM)
        assert cli.finish(process).code == 0

    flags = ["--repeats", 1, "--expect", "done.json", "--json", "-o", "kept"]
    tried = cli("sweep", "run.jsonl", "--model", "good", "--model", "never", *flags, *service)
    rows = [(each["name"], each["passed"], each["failed"]) for each in tried.json["variants"]]
    assert (rows, tried.json["live_calls"]) == ([("good", 1, 0), ("never", 0, 1)], 2)

    faults = cli("faults", "run.jsonl", "--fault", 500, "--json", *service)
    trials = [(each["step"], each["survived"]) for each in faults.json["trials"]]
    assert trials == [(2, False), (3, False)]
    assert "another reply at step 1" in faults.json["trials"][0]["reason"]

    (cli.folder / "done.json").write_text('{"done": false}')
    flags = ["--expect", "done.json", "--repeats", 1, "--json"]
    forks = cli("bisect", "run.jsonl", *flags, *service).json["forks"]
    assert sorted((each["step"], each["passed"]) for each in forks) == [(2, False), (3, False)]


def test_update_counts_a_run_that_failed_and_what_it_spent(cli, upstream):
    refund_desk(cli, upstream)
    (cli.folder / "wiretape.toml").write_text(
        f'[[run]]\nname = "a"\ncommand = {json.dumps(PLAIN)}\n'
    )
    assert cli("update").code == 0
    result = cli("update", env={"MODEL": "never"})
    assert result.code == 1 and "1 run failed; 1 of 1 run changed, 1 in behaviour" in result.out
    assert "failed runs: 1 model call, 1,000 tokens" in result.out
