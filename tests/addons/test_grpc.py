"""gRPC with the real library at both ends. These also guard `mitm/http2_streams.py`."""

import base64
import json
import re
import sys
from pathlib import Path

import pytest

from harness import secrets
from harness.cli import ROOT
from harness.grpc_shop import Shop, agent

EVERY_SHAPE = """
    reply, call = method("Echo").with_call({"sku": "A-1"}, compression=grpc.Compression.Gzip)
    print(reply, [tuple(pair) for pair in call.initial_metadata() + call.trailing_metadata()])
    print(list(method("Count", "unary_stream")({"to": 3})))
    print(method("Join", "stream_unary")(iter([{"n": 1}, {}, {"n": 3}])))
    print(method("Join", "stream_unary")(iter([])))
    for name in ("Echo", "Greet"):
        outbox = queue.Queue()
        replies = method(name, "stream_stream")(iter(outbox.get, None))
        if name == "Greet":
            print(next(replies))
        for word in ("one", "two"):
            outbox.put({"word": word})
            print(next(replies))
        outbox.put(None)
        print(list(replies), replies.code().name)
    attempt(lambda: method("Fail")({"why": "gone"}))
    attempt(lambda: [print(each) for each in method("Stumble", "unary_stream")({"n": 1})])
    print(len(method("Echo")({"big": "x y" * 100_000})))
"""
STREAM = """
    words = [{"word": word} for word in env("WORDS", "a b c").split()]
    attempt(lambda: print(method("Join", "stream_unary")(iter(words))))
"""
H2_SERVER = """
const server = require("http2").createServer((request, response) => {
  response.setHeader("content-type", request.url.slice(1));
  response.addTrailers({ rows: "7" });
  response.end("hi");
}).listen(0, "127.0.0.1", () => console.log(`${server.address().port}`));
"""
H2_CLIENT = """
const { once } = require("events"), path = `127.0.0.1:${process.env.PORT}`;
const { hostname, port } = new URL(process.env.HTTP_PROXY);
const tunnel = require("net").connect(port, hostname);
tunnel.write(`CONNECT ${path} HTTP/1.1\\r\\nhost: ${path}\\r\\n\\r\\n`);
tunnel.once("data", async () => {
  const link = require("http2").connect(`http://${path}`, { createConnection: () => tunnel });
  for (const kind of ["text/plain", "text/event-stream"]) {
    const stream = link.request({ ":path": `/${kind}` });
    const parts = await Promise.all(["response", "data", "trailers"].map((e) => once(stream, e)));
    console.log(parts[0][0]["content-type"], `${parts[1][0]}`, parts[2][0].rows);
  }
  link.destroy();
});
"""


def open_shop(cli, certificates=None):
    server = Shop(certificates and certificates[1])
    cli.upstreams.append(server)
    cli.env["SHOP"] = server.address
    if certificates:
        cli.env |= {"TLS": "1", "SSL_CERT_FILE": str(certificates[0])}
    return server


@pytest.fixture
def shop(cli):
    return open_shop(cli)


@pytest.mark.parametrize("secure", [False, True])
def test_every_shape_of_call_replays_as_it_runs_without_wiretape(cli, certificates, secure):
    open_shop(cli, certificates if secure else None)
    trust = {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(certificates[0])}
    plain = cli(program=agent(EVERY_SHAPE), env=trust)
    assert "NOT_FOUND 100% nö gone [('details-bin'" in plain.out, plain.err
    replayed = cli.round_trip(agent(EVERY_SHAPE))
    assert replayed.out == plain.out
    assert not replayed.report["notes"]
    shown = cli("show", "run.jsonl").out
    assert '2 gRPC shop.Shop/Count {"1":{"1":"to","2":{"2":' in shown
    assert '→ {"1":{"1":"sku","2":{"3":"A-1"}}}' in shown
    assert "error: gRPC NOT_FOUND: 100% nö gone" in shown


def test_changed_field_is_named_by_number_and_the_client_is_told(cli, shop):
    source = agent("""attempt(lambda: method("Echo")({"amount": int(env("AMOUNT", 5))}))""")
    cli.record(source)
    assert len(cli.lines()) == 1
    changed = cli.replay(source, env={"AMOUNT": "500"})
    assert (changed.code, changed.kinds) == (1, ["changed"])
    [difference] = changed.report["findings"][0]["differences"]
    assert difference["summary"] == "field 1.2.2 changed"
    assert (difference["recorded"], difference["actual"]) == (5, 500)
    assert changed.out.startswith("FAILED_PRECONDITION wiretape: trajectory mismatch at step 1")


def test_extra_dropped_changed_or_swapped_message_fails(cli, shop):
    cli.record(agent(STREAM))
    for words in ("a b c d", "a b", "a x c", "a c b"):
        result = cli.replay(agent(STREAM), "--order", "any", env={"WORDS": words})
        assert result.code == 1, words
        assert result.out.startswith("FAILED_PRECONDITION wiretape: trajectory mismatch"), words


def test_cancelling_a_stream_is_not_finishing_it(cli, shop):
    source = agent("""
        outbox = queue.Queue()
        replies = method("Echo", "stream_stream")(iter(outbox.get, None))
        outbox.put({"n": 1})
        next(replies)
        replies.cancel() if env("CANCEL") else outbox.put(None)
        attempt(lambda: list(replies))
    """)
    cancel = {"CANCEL": "1"}
    cli.record(source)
    assert "was cancelled" in cli.replay(source, env=cancel).report["findings"][0]["message"]
    cli.record(source, "--overwrite", env=cancel)
    assert cli.replay(source, env=cancel).code == 0
    assert "left it open" in cli.replay(source).report["findings"][0]["message"]


def test_messages_after_the_servers_error_are_noted_and_earlier_ones_checked(cli, shop):
    source = agent("""
        outbox = queue.Queue()
        for why in env("WHY", "a").split():
            outbox.put({"why": why})
        attempt(lambda: method("Fail", "stream_unary")(iter(outbox.get, None)))
    """)
    cli.record(source)
    # Put the error off, so that the second message comes before it.
    cli.cassette.write_text(
        re.sub(r'"chunks":\[\[[\d.]+', '"chunks":[[1.5', cli.cassette.read_text())
    )
    more = cli.replay(source, "--pace", "recorded", env={"WHY": "a b"})
    assert more.code == 0, more.err
    assert "later messages were not checked" in more.report["notes"][0]
    assert cli.replay(source, env={"WHY": "x"}).code == 1


def test_parallel_calls_and_streams_keep_their_own_answers(cli, shop):
    source = agent("""
        import threading
        together = threading.Barrier(4)
        def words(n):
            yield {"n": n}
            together.wait()
            yield {"word": "same"}
        order = sorted(range(4), reverse=bool(env("REVERSE")))
        print(sorted(parallel(lambda n: (n, method("Join", "stream_unary")(words(n))), order)))
    """)
    recorded = cli.record(source)
    replayed = cli.replay(source, env={"REVERSE": "1"})
    assert (replayed.code, replayed.out) == (0, recorded.out), replayed.err


def test_open_stream_does_not_hide_the_order_of_other_calls(cli, shop):
    source = agent("""
        outbox = queue.Queue()
        replies = method("Echo", "stream_stream")(iter(outbox.get, None))
        for word in env("WORDS", "check refund").split():
            outbox.put({})
            next(replies)
            attempt(lambda: method("Count")({"to": 1, "word": word}))
        outbox.put(None)
        list(replies)
    """)
    cli.round_trip(source)
    assert "out_of_order" in cli.replay(source, env={"WORDS": "refund check"}).kinds


def test_map_order_and_compression_may_differ_but_not_a_maps_values(cli, shop):
    source = agent("""
        entries = [pack({key: value}) for key, value in zip(env("KEYS"), env("VALUES"))]
        how = grpc.Compression.Gzip if env("GZIP") else None
        attempt(lambda: method("Echo")(b"".join(entries) + pack({"z": "z" * 500}), compression=how))
    """)
    cli.record(source, env={"KEYS": "ab", "VALUES": "12"})
    shuffled = cli.replay(source, env={"KEYS": "ba", "VALUES": "21", "GZIP": "1"})
    assert shuffled.code == 0, shuffled.err
    assert "1 spelling" in shuffled.err
    assert cli.replay(source, env={"KEYS": "ba", "VALUES": "12"}).kinds == ["changed"]


def test_made_up_ids_and_times_are_tolerated_and_come_back_live(cli, shop):
    source = agent("""
        from datetime import UTC, datetime
        first = {"id": str(uuid.uuid4())}
        later = {"id": env("ID") or str(uuid.uuid4()), "at": datetime.now(UTC).isoformat()}
        replies = method("Echo", "stream_stream")(iter([first, later]))
        attempt(lambda: print(list(map(json.loads, replies)) == [first, later]))
    """)
    assert cli.round_trip(source).out == "True\n"
    constant = {"ID": "7f9c2ba4-e88f-4a1b-9c3d-5e6f7a8b9c0d"}
    assert cli.replay(source, env=constant).kinds[0] == "changed"


def test_secrets_stay_out_and_masked_replies_still_parse(cli, shop):
    key, password, token = secrets.openai_key(), secrets.token(14), secrets.token(24)
    binary = secrets.token(20)
    source = agent("""
        key, password, token, binary = open("given.txt").read().split()
        metadata = [("authorization", f"Bearer {token}"), ("x-api-key-bin", binary.encode())]
        message = {"note": f"use {key} now", "db": {"password": password}}
        print(method("Echo")(message, metadata=metadata))
        attempt(lambda: method("Fail")({"why": key}))
        print(method("Echo", read=bytes)(b"\\xff\\xff" + key.encode()))
        inner = b"B" + bytes([len(key)]) + key.encode()  # Its tag and length are both printable.
        print(method("Echo", read=bytes)(b"\\n" + bytes([len(inner)]) + inner))
    """)
    (cli.folder / "given.txt").write_text(f"{key} {password} {token} {binary}")
    recorded = cli.record(source)
    stored = cli.cassette.read_text()
    for secret in (key, password, token, binary):
        assert secret not in stored
        assert secret.encode().hex() not in stored
        assert base64.b64encode(secret.encode()).decode()[:16] not in stored
    replayed = cli.replay(source)
    assert (replayed.code, replayed.out) == (0, recorded.out), replayed.err


def test_otlp_is_side_traffic(cli, shop):
    source = agent("""
        export = method("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        print(export({"span": os.urandom(3).hex()}), method("Echo")({}))
    """)
    replayed = cli.round_trip(source)
    assert (shop.connections, len(cli.lines())) == (2, 1)
    assert replayed.report["notes"] == ["1 call answered locally and not checked: OpenTelemetry"]


def test_deadline_that_passed_passes_again(cli, shop):
    source = agent("""
        outbox = queue.Queue()
        outbox.put({})
        attempt(lambda: method("Join", "stream_unary")(iter(outbox.get, None), timeout=0.5))
    """)
    recorded, replayed = cli.record(source), cli.replay(source)
    assert replayed.code == 0, replayed.err
    assert recorded.out.split()[0] == replayed.out.split()[0] == "DEADLINE_EXCEEDED"


def test_injected_fault_is_a_status_and_replays(cli, shop):
    source = agent("""attempt(lambda: method("Echo")({}))""")
    cli.record(source)
    forked = cli("fork", "run.jsonl", "--at", 1, "--fault", 429, "-o", "f.jsonl", "--", *source)
    assert forked.out.startswith("RESOURCE_EXHAUSTED")
    replayed = cli("replay", "f.jsonl", "--", *source)
    assert (replayed.code, replayed.out) == (0, forked.out), replayed.err


def test_server_that_is_down_is_unavailable_in_both_phases(cli, shop):
    shop.stop()
    replayed = cli.round_trip(agent("""attempt(lambda: method("Echo")({}))"""))
    assert replayed.out.startswith("UNAVAILABLE wiretape:")
    assert cli.lines()[0]["ending"] == "failed"


def test_run_that_reached_no_server_does_not_replace_a_good_cassette(cli, shop):
    cli.record(agent(STREAM))
    good = cli.cassette.read_bytes()
    shop.stop()
    assert "reached no upstream" in cli.record(agent(STREAM), "--overwrite", code=2).err
    assert cli.cassette.read_bytes() == good


def test_update_keeps_the_replayed_calls_and_makes_the_changed_one(cli, shop):
    source = agent(STREAM + """    print(method("Echo")({"n": env("N", "1")}))""")
    cli.record(source)
    run = f'name = "run"\ncassette = "run.jsonl"\ncommand = {json.dumps(source)}'
    (cli.folder / "wiretape.toml").write_text(f"[[run]]\n{run}\n")
    updated = cli("update", env={"N": "2"})
    assert (updated.code, shop.connections) == (0, 3), updated.err
    replayed = cli.replay(source, env={"N": "2"})
    assert replayed.code == 0, replayed.err
    assert '{"word": "c"}' in replayed.out


def test_server_that_the_run_starts_answers_for_itself(cli):
    source = agent(f"""
        sys.path.append({str(Path(__file__).parents[1])!r})
        from harness.grpc_shop import Shop
        shop = Shop()
        channel = grpc.insecure_channel(shop.address)
        words = [{{"word": word}} for word in env("WORDS", "a b").split()]
        attempt(lambda: print(method("Join", "stream_unary")(iter(words)), shop.connections))
    """)
    cli.env["SHOP"] = "127.0.0.1:1"  # Never called: the agent replaces that channel.
    assert cli.round_trip(source).out.endswith(" 1\n")
    assert cli.replay(source, env={"WORDS": "a x"}).code == 1


def test_plain_http2_that_is_not_grpc_replays(cli):
    server = cli.start(program=["node", "-e", H2_SERVER])
    try:
        cli.env["PORT"] = server.stdout.readline().strip()
        recorded = cli.record(["node", "-e", H2_CLIENT])
    finally:
        server.kill()
        server.communicate()
    assert recorded.out == "text/plain hi 7\ntext/event-stream hi 7\n"
    replayed = cli.replay(["node", "-e", H2_CLIENT])
    assert (replayed.code, replayed.out) == (0, recorded.out), replayed.err


def test_commands_of_the_page_run(cli, shop):
    page = (ROOT / "docs/how-to/grpc.md").read_text()
    *program, text = agent(STREAM)
    launch = f"import os; os.execv({sys.executable!r}, {[*program, text]!r})"
    (cli.folder / "agent.py").write_text(launch)
    result = cli("".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page)), program=["sh", "-ec"])
    assert (result.code, shop.connections) == (0, 1), result.err
