"""Two hundred streams that are all open at once."""

import json
import threading

from harness.cli import script

STREAMS, CHUNKS = 200, 5
AGENT = script(f"""
    print(json.dumps(parallel(lambda n: call("/stream", {{"n": n}}, timeout=80), range({STREAMS}))))
""")


def chunks(n):
    return [f"data: stream {n} part {part}\n\n" for part in range(CHUNKS)]


EXPECTED = [f"200 {''.join(chunks(n))}" for n in range(STREAMS)]


def record(cli, upstream):
    everyone = threading.Barrier(STREAMS)

    @upstream.on("/stream")
    def _(handler):
        def once_all_are_open():
            first, *rest = chunks(handler.seen.json["n"])
            yield first
            everyone.wait(60)
            yield from rest

        handler.stream(once_all_are_open(), pause=0.01)

    assert json.loads(cli.record(AGENT).out) == EXPECTED
    kept = [(line["request"]["json"]["n"], line["response"]["text"]) for line in cli.lines()]
    assert sorted(kept) == [(n, "".join(chunks(n))) for n in range(STREAMS)]


def replay(cli):
    replayed = cli.replay(AGENT)
    assert (replayed.code, replayed.report["verdict"]) == (0, "match"), replayed.err
    assert json.loads(replayed.out) == EXPECTED
