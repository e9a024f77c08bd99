"""What it costs to record a service into a folder.

    uv run python benchmarks/services.py streams [--seconds 600] [--streams 200]
    uv run python benchmarks/services.py first_chunk [--calls 20]

The clients, the service and a scripted stand-in for a model share this process. `streams` reads
the recorder's memory from /proc, so it needs Linux. Each part exits 1 if it misses its bound.
"""

import asyncio
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import click
from stand_in import WORDS

from wiretape.traffic.cassette.folder import segments_in
from wiretape.traffic.cassette.reader import read_cassette

THINKING, PAUSE, CHUNKS, TURNS = 0.5, 0.2, 50, 4
"""The stand-in thinks for 500 ms, and then sends six words five times a second."""
DONE = b"data: [DONE]\n\n"

type Answer = Callable[[bytes], AsyncIterator[bytes]]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as bound:
        return bound.getsockname()[1]


async def serve(answer: Answer, port: int) -> asyncio.Server:
    """Serve an event stream for each request."""

    async def take(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(EOFError, ConnectionError, asyncio.CancelledError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                length = int(head.partition(b"content-length:")[2].split()[0])
                body = await reader.readexactly(length)
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n")
                writer.write(b"transfer-encoding: chunked\r\n\r\n")
                async for chunk in answer(body):
                    writer.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                writer.write(b"0\r\n\r\n")

    return await asyncio.start_server(take, "127.0.0.1", port, backlog=1024)


async def post(port: int, path: str, body: bytes, headers: str = "") -> AsyncIterator[bytes]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        head = f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\n{headers}"
        head += f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        writer.write(head.encode() + body)
        if not (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200"):
            raise ConnectionError("the answer was no 200")
        while size := int(await reader.readline(), 16):
            yield (await reader.readexactly(size + 2))[:-2]
        await reader.readline()


def model(chunks: int) -> Answer:
    async def answer(_: bytes) -> AsyncIterator[bytes]:
        name = f"chatcmpl-{uuid.uuid4().hex}"
        await asyncio.sleep(THINKING)
        for _number in range(chunks):
            choice = {"index": 0, "delta": {"content": " ".join(random.choices(WORDS, k=6))}}
            event = {"id": name, "object": "chat.completion.chunk", "choices": [choice]}
            yield b"data: %s\n\n" % json.dumps(event).encode()
            await asyncio.sleep(PAUSE)
        yield DONE

    return answer


def service(port: int, path: str) -> Answer:
    """Return a service that relays its model's stream."""
    return lambda body: post(port, path, body)


@dataclass
class Rig:
    folder: Path
    recorder: subprocess.Popen[bytes]
    front: int
    service: int
    proxy: int
    model: int

    @property
    def path_by_proxy(self) -> str:
        return f"/to/http/127.0.0.1:{self.model}/v1/chat/completions"

    def megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.recorder.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.recorder.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def run[T](self, chunks: int, work: Callable[[], Awaitable[T]]) -> T:
        async def with_servers() -> T:
            with (
                closing(await serve(model(chunks), self.model)),
                closing(await serve(service(self.proxy, self.path_by_proxy), self.service)),
            ):
                return await work()

        return asyncio.run(with_servers())


@contextmanager
def recording() -> Generator[Rig]:
    front, own, proxy, upstream = (free_port() for _ in range(4))
    command = [sys.executable, "-m", "wiretape.cli", "serve", "record", "staging/"]
    command += ["--port", str(proxy), "--inbound", f"{front}=http://127.0.0.1:{own}"]
    with tempfile.TemporaryDirectory() as work:
        recorder = subprocess.Popen(command, cwd=work, stdout=subprocess.PIPE)
        try:
            assert recorder.stdout
            recorder.stdout.readline()
            with socket.create_connection(("127.0.0.1", front)) as probe:
                probe.sendall(b"GET /_wiretape/health HTTP/1.1\r\nhost: a\r\n\r\n")
                probe.recv(1000)
            yield Rig(Path(work, "staging"), recorder, front, own, proxy, upstream)
        finally:
            recorder.terminate()
            recorder.wait()


async def converse(port: int, until: float, counts: Counter[str]) -> None:
    """Be one user after another, each with a token, a cookie and a few turns."""
    await asyncio.sleep(random.uniform(0, CHUNKS * PAUSE))
    while time.monotonic() < until:
        headers = f"authorization: Bearer {os.urandom(24).hex()}\r\n"
        headers += f"cookie: session={os.urandom(16).hex()}\r\nx-correlation-id: {uuid.uuid4()}\r\n"
        messages = [{"role": "system", "content": " ".join(WORDS * 30)}]
        for _ in range(TURNS):
            if time.monotonic() >= until:
                return
            messages.append({"role": "user", "content": " ".join(random.choices(WORDS, k=30))})
            body = json.dumps({"model": "gpt-4o-mini", "messages": messages, "stream": True})
            counts["turns"] += 1
            with suppress(OSError, EOFError, ValueError):
                chunks = [chunk async for chunk in post(port, "/chat", body.encode(), headers)]
                counts["whole"] += is_whole(b"".join(chunks))
            reply = " ".join(random.choices(WORDS, k=6 * CHUNKS))
            messages.append({"role": "assistant", "content": reply})


def is_whole(stream: bytes) -> bool:
    return stream.endswith(DONE) and stream.count(b"data: ") == CHUNKS + 1


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("streams")
@click.option("--seconds", default=600)
@click.option("--streams", "users", default=200)
def streams(seconds: int, users: int) -> None:
    counts, memory = Counter[str](), list[float]()
    with recording() as rig:

        async def load() -> None:
            until = time.monotonic() + seconds
            clients = asyncio.gather(*(converse(rig.front, until, counts) for _ in range(users)))
            while time.monotonic() < until:
                memory.append(rig.megabytes())
                await asyncio.sleep(1)
            await clients

        rig.run(CHUNKS, load)
        cores = rig.cpu_seconds() / seconds
        rig.recorder.terminate()
        code, segments = rig.recorder.wait(), segments_in(rig.folder)
        for path in segments:
            for each in read_cassette(path).exchanges:
                if each.ending == "complete" and each.response and is_whole(each.response.body):
                    counts["inbound" if each.inbound else "outbound"] += 1
    first, last = max(memory[:60]), max(memory[-60:])
    by_minute = " ".join(f"{max(memory[n : n + 60]):.0f}" for n in range(0, len(memory), 60))
    click.echo(f"{users} streams for {seconds} s: {counts['turns']} turns, {counts['whole']} whole")
    click.echo(f"recorded whole: {counts['inbound']} inbound, {counts['outbound']} outbound")
    click.echo(f"{len(segments)} segments; the recorder took {cores:.2f} cores")
    click.echo(f"most MB in each minute: {by_minute}. Last to first: {last / first:.2f}")
    is_complete = all(counts[name] == counts["turns"] for name in ("whole", "inbound", "outbound"))
    sys.exit(0 if is_complete and code == 0 and last <= 1.2 * first else 1)


@main.command("first_chunk")
@click.option("--calls", default=20)
def first_chunk(calls: int) -> None:
    with recording() as rig:
        ways = {
            "direct": (rig.model, "/v1/chat/completions"),
            "by the proxy": (rig.proxy, rig.path_by_proxy),
            "by the inbound port, the service and the proxy": (rig.front, "/chat"),
        }
        times: dict[str, list[float]] = {name: [] for name in ways}

        async def measure() -> None:
            for name in [*ways] * calls:
                began = time.perf_counter()
                arrivals = [time.perf_counter() async for _ in post(*ways[name], b"{}")]
                times[name].append(arrivals[0] - began)

        rig.run(1, measure)
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, median in medians.items():
        click.echo(f"{name}: {median * 1000:.1f} ms, {median / medians['direct']:.3f}×")
    sys.exit(0 if max(medians.values()) <= 1.05 * medians["direct"] else 1)


if __name__ == "__main__":
    main()
