"""Calls that must stay live, and calls that must not go unchecked."""

import json
import socket
import sys
import threading

import pytest

from harness.cli import script
from harness.upstream import Upstream
from wiretape.settings.file import load_settings
from wiretape.traffic.errors import WiretapeError

ONE_CALL = script('call("/a")')
APP = """
import threading, uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
mode = os.environ.get("MODE", "")
def ask(text):
    messages = [{"role": "user", "content": text}]
    return call("/v1/chat/completions", {"model": "m", "messages": messages})
class App(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/ask":
            [ask(text) for text in ("ba" if mode == "swapped" else "ab")]
        body = {"/new": uuid.uuid4().hex}.get(self.path, "5" if mode == "broken" else "4")
        self.send_response(500 if mode == "crashes" else 200)
        self.end_headers()
        self.wfile.write(body.encode())
    def log_message(self, *_):
        pass
server = ThreadingHTTPServer(("127.0.0.1", 0), App, bind_and_activate=False)
server.server_bind()
app = f"http://127.0.0.1:{server.server_port}"
def start():
    if mode != "absent":
        server.server_activate()
        threading.Thread(target=server.serve_forever, daemon=True).start()
"""
TUNNEL = """
import socket
def connect():
    port = int(os.environ["WIRETAPE_URL"].split(":")[2])
    return socket.create_connection(("127.0.0.1", port), 20)
def tunnel(first):
    link = connect()
    link.sendall(b"CONNECT %s HTTP/1.1\\r\\n\\r\\n" % os.environ["DATABASE"].encode())
    while link.recv(1) + link.recv(3, socket.MSG_PEEK) != b"\\r\\n\\r\\n":
        pass
    link.recv(3)
    link.sendall(first)
    return link.recv(5)
"""


@pytest.fixture
def database(cli):
    """A server that speaks first, and no HTTP. The list holds its connections."""
    links = []

    def greet():
        while True:
            try:
                links.append(server.accept()[0])
                links[-1].sendall(b"hello")
            except OSError:
                return

    with socket.create_server(("127.0.0.1", 0)) as server:
        cli.env["DATABASE"] = f"127.0.0.1:{server.getsockname()[1]}"
        threading.Thread(target=greet, daemon=True).start()
        yield links
    for link in links:
        link.close()


def test_app_under_test_answers_for_itself_and_its_model_calls_are_replayed(cli, upstream):
    agent = script(APP + 'start(); sys.exit(call(app + "/ask") == "200 5")')
    green = cli.round_trip(agent)
    assert [each["call"][-4:] for each in green.report["own_servers"]] == ["/ask"]
    assert (green.report["notes"], "none live" in green.err) == ([], False)
    assert "answered by the run's own server: GET" in green.err
    assert cli.replay(agent, env={"MODE": "broken"}).code == 1
    assert cli.replay(agent, env={"MODE": "crashes"}).kinds == ["unexpected"]
    assert cli.replay(agent, env={"MODE": "swapped"}).kinds == ["out_of_order"]


def test_stand_in_is_still_matched_and_is_not_answered_for_unless_asked(cli):
    agent = script(APP + 'start(); print(call(app + os.environ.get("WHAT", "/sum")))')
    cli.record(agent)
    absent = cli.replay(agent, env={"MODE": "absent"})
    assert (absent.code, absent.kinds, absent.out) == (1, ["missing"], "")
    assert cli.replay(agent, env={"WHAT": "/other"}).code == 1
    (cli.folder / "wiretape.toml").write_text("replay_own_servers = true")
    for mode in ("crashes", "absent"):
        assert cli.replay(agent, env={"MODE": mode}).out == "200 4\n"


def test_app_that_crashes_before_it_listens_is_not_answered_for(cli):
    serves = 'assert mode != "crashes"; start(); print(app, flush=True); input()'
    (cli.folder / "app.py").write_text(f"import os\n{APP}\n{serves}")
    agent = script("""
        import pathlib, subprocess
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        app = subprocess.Popen([sys.executable, "app.py"], **pipes)
        last = pathlib.Path(os.environ["LAST_ADDRESS"])
        if address := app.stdout.readline().strip():
            last.write_text(address)
        try:
            print(call(last.read_text() + "/sum"))
        except OSError:
            print("swallowed")
        app.communicate("\\n")
    """)
    cli.env["LAST_ADDRESS"] = str(cli.folder.parent / "address")
    cli.record(agent)
    crashed = cli.replay(agent, env={"MODE": "crashes"})
    assert (crashed.code, crashed.kinds, crashed.out) == (1, ["missing"], "swallowed\n")
    assert "the run had started one" in crashed.err
    (cli.folder / "wiretape.toml").write_text("replay_own_servers = true")
    assert cli.replay(agent, env={"MODE": "crashes"}).out == "200 4\n"
    (cli.folder / "wiretape.toml").unlink()
    assert cli.replay(agent).code == 0


def test_app_may_start_slowly_and_make_up_ids_but_has_to_start(cli):
    waits = """
for attempt in range(9):
    if attempt == int(os.environ["AFTER"]):
        start()
    try:
        call(app + "/health")
        break
    except OSError:
        pass
else:
    sys.exit(3)
call(app + "/orders/" + call(app + "/new")[4:])
"""
    agent = script(APP + waits)
    cli.record(agent, env={"AFTER": "2"})
    slower = cli.replay(agent, env={"AFTER": "5"})
    assert slower.code == 0, slower.err
    assert cli.replay(agent, env={"AFTER": "0", "MODE": "absent"}).code == 1


def test_app_that_a_pytest_suite_starts_answers_for_itself(cli):
    source = f"import os, pytest, urllib.request\n{APP}\n" + (
        "@pytest.mark.wiretape\n"
        "def test_sum():\n"
        "    start()\n"
        "    assert urllib.request.urlopen(app + '/sum').read() == b'4'\n"
    )
    (cli.folder / "test_app.py").write_text(source)
    program = [sys.executable, "-m", "pytest", "--wiretape", "-q", "-p", "no:cacheprovider"]
    recorded = cli("--wiretape-record-mode=once", program=program)
    assert recorded.code == 0, recorded.out
    broken = cli(program=program, env={"MODE": "broken"})
    assert (broken.code, "b'5' == b'4'" in broken.out) == (1, True), broken.out


def test_passed_hosts_stay_live_and_are_listed(cli, tls_upstream, database):
    agent = script(
        TUNNEL
        + 'call(os.environ["OTHER"]); print(call("/a")[:3], tunnel(b""), tunnel(b"\\0\\1"))\n'
        + 'print(call(os.environ["WIRETAPE_URL"] + "/to/https/" + os.environ["UPSTREAM"][8:])[:3])'
    )

    cli.upstreams.append(other := Upstream())
    cli.env["OTHER"] = other.url
    host = tls_upstream.url.removeprefix("https://")
    (cli.folder / "wiretape.toml").write_text(f'pass = ["{cli.env["DATABASE"]}"]')
    recorded = cli.record(agent, "--pass", host)
    assert (len(cli.lines()), host in recorded.err) == (1, True)

    replayed = cli("replay", "run.jsonl", "--report", "r.json", "--pass", host, "--", *agent)
    assert (replayed.code, replayed.out) == (0, "200 b'hello' b'hello'\n200\n"), replayed.err
    assert (len(tls_upstream.seen), len(other.seen), len(database)) == (4, 1, 4)
    passed = json.loads((cli.folder / "r.json").read_text())["passed"]
    assert passed == [{"host": cli.env["DATABASE"], "count": 2}, {"host": host, "count": 2}]
    assert (host in replayed.err, "none live" in replayed.err) == (True, False)
    assert cli.replay(agent).code == 1  # The cassette does not remember the flag.


def test_pytest_lists_the_calls_to_passed_hosts(cli, upstream):
    cli.upstreams.append(other := Upstream())
    host = other.url.removeprefix("http://")
    (cli.folder / "wiretape.toml").write_text(f'pass = ["{host}"]')
    (cli.folder / "test_live.py").write_text(
        "import pytest, urllib.request\n"
        "@pytest.mark.wiretape\n"
        "def test_both():\n"
        f"    urllib.request.urlopen('{upstream.url}/a').read()\n"
        f"    urllib.request.urlopen('{other.url}/b').read()\n"
    )
    program = [sys.executable, "-m", "pytest", "--wiretape", "-q", "-p", "no:cacheprovider"]
    for mode in ("once", "none"):
        result = cli(f"--wiretape-record-mode={mode}", program=program)
        assert (result.code, f"1  test_live.py::test_both  {host}" in result.out) == (0, True)
    assert (len(upstream.seen), len(other.seen)) == (1, 2)


def test_what_is_not_http_is_listed_in_a_local_tunnel_and_a_finding_on_the_port(
    cli, upstream, database
):
    junk = """
call("/a")
print(parallel(tunnel, [b"", b"\\0\\1"]))
bad_address, no_host = b"GET http://[/ HTTP/1.1\\r\\n\\r\\n", b"GET / HTTP/1.0\\r\\n\\r\\n"
for line in (b"NONSENSE\\r\\n", bad_address, no_host):
    link = connect()
    link.sendall(line)
    print(link.recv(12))
"""
    agent = script(TUNNEL + junk)
    recorded = cli.record(agent)
    assert recorded.out.startswith("[b'hello', b'hello']")
    assert ("not HTTP, so live" in recorded.err, "cannot be parsed" in recorded.err) == (True, True)
    replayed = cli.replay(agent)
    assert replayed.out == "[b'hello', b'hello']\n" + "b'HTTP/1.1 400'\n" * 3
    assert [finding["count"] for finding in replayed.report["findings"]] == [3]
    assert [each["count"] for each in replayed.report["local"]] == [2]
    isolated = cli.replay(agent, "--isolate")
    assert (isolated.out.split("\n")[0], len(database)) == ("[b'', b'']", 4)


@pytest.mark.parametrize(("sent_in_time", "verdict"), [(1000, "mismatch"), (0, "match")])
def test_upload_that_starts_as_a_test_ends_is_never_live(cli, upstream, sent_in_time, verdict):
    cli.record(ONE_CALL)
    harness = f"""
def control(name, body):
    token = {{"Authorization": "Bearer " + os.environ["WIRETAPE_TOKEN"]}}
    return json.load(send(os.environ["WIRETAPE_URL"] + "/_wiretape/cassettes/" + name, body, token))
control("start", {{"path": "run.jsonl"}})
call("/a")
head = f"POST {{os.environ['UPSTREAM']}}/big HTTP/1.1\\r\\ncontent-length: 8000000\\r\\n\\r\\n"
data, link = head.encode() + bytes(8_000_000), connect()
link.sendall(data[:{sent_in_time}])
print(control("finish", {{}})["verdict"])
link.sendall(data[{sent_in_time}:])
print(link.recv(12))
"""
    agent = script(TUNNEL + harness)
    result = cli("serve", "control", "--root", ".", "--outside", "pass", "--", *agent)
    assert result.out == f"{verdict}\nb'HTTP/1.1 400'\n", result.err
    assert (result.code != 0, len(upstream.seen)) == (True, 1)


def test_leftover_process_fails_the_replay_only_if_it_tries_a_call(cli, upstream):
    agent = script("""
        import signal
        call("/a")
        signal.signal(signal.SIGTERM, lambda *_: (argv and call("/late"), os._exit(0)))
        if os.fork() == 0:
            time.sleep(30)
    """)
    cli.record(ONE_CALL)
    idle, busy = cli.replay(agent), cli.replay([*agent, "calls"])
    assert (idle.code, "left processes running" in idle.report["notes"][0]) == (0, True)
    assert (busy.code, busy.kinds) == (1, ["unexpected"])


@pytest.mark.parametrize(
    "text",
    [
        "[ tool ]\nwiretape.redact = ['x']",
        "tool = { wiretape = { redact = ['x'] } }",
        '["tool"]\n"wir\\u0065tape".redact = [\'x\']',
    ],
)
def test_settings_are_read_however_the_toml_spells_them(tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(text)
    assert [each.pattern for each in load_settings(tmp_path).redact] == ["x"]


def test_broken_pyproject_stops_a_run_only_if_it_holds_our_settings(tmp_path):
    (tmp_path / ".git").mkdir()
    for foreign in ("[tool]\nbroken = = 1", "needs = ['wiretape'\n[", "tool = 1 # wiretape"):
        (tmp_path / "pyproject.toml").write_text(foreign)
        assert load_settings(tmp_path).redact == ()
    (tmp_path / "pyproject.toml").write_text("[ tool ]\nwiretape.redact = [")
    with pytest.raises(WiretapeError, match="not valid TOML"):
        load_settings(tmp_path)


@pytest.mark.parametrize("entry", ["http://db.example", "db:99999", "*", ""])
def test_bad_host_to_pass_is_refused(tmp_path, entry):
    (tmp_path / "wiretape.toml").write_text(f'pass = ["{entry}"]')
    with pytest.raises(WiretapeError, match="is not HOST or HOST:PORT" if entry else "no name"):
        load_settings(tmp_path)
