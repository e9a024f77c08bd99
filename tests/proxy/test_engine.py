"""What wiretape assumes of mitmproxy's insides, and the start-up that it gains by that."""

import inspect
import json
import sys

import pytest

from harness.cli import script
from harness.tool_loop import saved, tool_loop

PROBE = """
import json, sys
import wiretape.proxy.port
from mitmproxy import command_lexer
try:
    command_lexer.expr.parse_string("a")
except RuntimeError as error:
    print(error, file=sys.stderr)
print(json.dumps(list(sys.modules)))
import pyparsing
assert pyparsing.__file__
"""


def test_unused_parts_are_not_loaded_and_say_so_if_they_are_reached(cli):
    result = cli(program=[sys.executable, "-c", PROBE])
    assert result.code == 0, result.err
    loaded = {name.partition(".")[0] for name in json.loads(result.out)}
    assert loaded.isdisjoint({"flask", "ldap3", "aioquic", "pyparsing", "ruamel", "pydantic"})
    assert "mitmproxy now uses pyparsing" in result.err


def test_agent_is_started_before_the_slow_imports(cli):
    saved(cli.cassette, tool_loop())
    probe = (
        "import json, subprocess, sys\n"
        "def start(*_, **__): sys.exit(print(json.dumps(list(sys.modules))))\n"
        "subprocess.Popen = start\n"
        "from wiretape.cli.main import main; main()"
    )
    result = cli.replay(["true"], program=[sys.executable, "-c", probe])
    loaded = json.loads(result.out.splitlines()[0])  # The seal may start a process as it closes.
    assert "wiretape.runner.process.launching" in loaded
    assert {"mitmproxy", "asyncio", "pydantic", "wiretape.replay.replayer"}.isdisjoint(loaded)


def test_mitmproxy_still_has_what_is_replaced_or_reached_into():

    # isort: split
    from mitmproxy import http
    from mitmproxy.addons import proxyserver, tlsconfig
    from mitmproxy.proxy import mode_servers, server

    assert "master.addons.handle_lifecycle(hook)" in inspect.getsource(mode_servers)
    assert "if __debug__:\n\n        def __post_init__" in inspect.getsource(http.MessageData)
    assert "self.max_conns = collections.defaultdict" in inspect.getsource(server)
    assert "self.connections[connection_id] = handler" in inspect.getsource(proxyserver)
    assert "self.certstore.get_cert" in inspect.getsource(tlsconfig)


SHORTCUTS = """
from wiretape.mitm import shortcuts
from mitmproxy import http, options
def seen():
    headers = http.Headers([(b"A", b"1"), (b"b", b"\\xff"), (b"a", b"2"), (b"\\xfe", b"3")])
    values = [headers.get_all(name) for name in ("a", b"A", "B", "c", "\\udcfe")]
    chosen = options.Options(http2=False, ignore_hosts=["a"])
    chosen.ignore_hosts.append("a copy was changed")
    return values, {name: getattr(chosen, name) for name in chosen.keys()}, hasattr(chosen, "no")
before = seen()
shortcuts.install()
assert seen() == before
"""

LATE_METHODS = """
import dataclasses, inspect
from wiretape.cli import late_methods
def seen():
    @dataclasses.dataclass(frozen=True, order=True, slots=True)
    class Point:
        x: int
        self: list = dataclasses.field(default_factory=list, hash=False)
    class Below(Point):
        pass
    found = [repr(Below(1, self=[2])), Point(1) < Point(2), Point(1) == Point(1), hash(Point(1))]
    for wrong in (Point, lambda: setattr(Point(1), "x", 2), lambda: delattr(Point(1), "x")):
        try:
            wrong()
        except (TypeError, AttributeError) as error:
            found.append(repr(error))
    return found, str(inspect.signature(Point)), dataclasses.replace(Point(1), x=2).x
before = seen()
late_methods.install()
assert seen() == before and len(before[0]) == 7
"""


@pytest.mark.parametrize("probe", [SHORTCUTS, LATE_METHODS], ids=["mitmproxy", "dataclasses"])
def test_what_is_patched_for_speed_gives_the_same_results(cli, probe):
    result = cli(program=[sys.executable, "-c", probe])
    assert result.code == 0, result.err


WORKERS = script("""
    import urllib.request
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    def post(url, name, /, **body):
        token = {"authorization": "Bearer " + os.environ["WIRETAPE_TOKEN"]}
        asked = urllib.request.Request(f"{url}/_wiretape/{name}", json.dumps(body).encode(), token)
        return json.load(direct.open(asked))
    def get(url, path):
        try:
            direct.open(url + "/to/http/" + os.environ["UPSTREAM"][7:] + path).read()
        except OSError:
            pass
    first = os.environ["WIRETAPE_URL"]
    a, b = (post(first, "workers/start")["url"] for _ in "ab")
    verdicts = []
    for mode, paths in (("record", ("/a", "/b")), ("replay", ("/a", "/a"))):
        post(a, "cassettes/start", path="a.jsonl", mode=mode)
        post(b, "cassettes/start", path="b.jsonl", mode=mode)
        get(a, paths[0]), get(b, paths[1])
        verdicts += [post(url, "cassettes/finish", discard=mode == "replay") for url in (a, b)]
    post(a, "cassettes/start", path="b.jsonl")
    post(a, "cassettes/start", path="a.jsonl", replace=True)
    get(a, "/a")
    verdicts.append(post(a, "cassettes/finish"))
    post(b, "workers/stop", url=b)
    print(json.dumps([each["verdict"] for each in verdicts]))
""")


def test_each_worker_has_a_cassette_of_its_own_and_a_dead_test_fails_alone(cli, upstream):
    result = cli("serve", "control", "--root", ".", "--", *WORKERS)
    assert result.json == ["recorded", "recorded", "match", "mismatch", "match"], result.err
    assert (result.code, "1 of the cassettes did not match" in result.err) == (1, True)
    assert len(upstream.seen) == 2
