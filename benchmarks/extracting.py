"""Extract each conversation of a busy service, and see what `extract` costs in a large folder.

    uv run --group test python benchmarks/extracting.py each [--users 50] [fastapi|node]...
    uv run --group test python benchmarks/extracting.py growth

each    records users who all talk at once to a service that is not instrumented. One in five
        begins with "Hello", and one in five with the same question. Each conversation has to
        extract, replay green, and hold no other user's text.
growth  times one `extract` from 100,000 exchanges against one from 10,000.

The model is a scripted stand-in. Node's packages are installed under .benchmarks/.
Exits 1 if a target is missed.
"""

import json
import os
import random
import re
import resource
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import click
from peers import PROGRAMS, ROOT
from services import free_port

from wiretape.traffic.cassette.folder import moved_in_time, read_recording
from wiretape.traffic.cassette.lines import cassette_lines
from wiretape.traffic.cassette.model import Cassette, Exchange

WIRETAPE = [sys.executable, "-m", "wiretape.cli"]
NODE_PACKAGES = ["ai@6.0.347", "@ai-sdk/openai@3.0.141", "zod@4.6.7"]
WITHOUT_A_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))
SEGMENT = 2000


class StandIn(BaseHTTPRequestHandler):
    """A model, and the shop's API. No two of the model's answers are alike."""

    def do_GET(self) -> None:
        self.answer([json.dumps({"order": self.path[8:], "status": "shipped"})])

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/login":
            self.answer([json.dumps({"access_token": secrets.token_urlsafe(30)})])
        else:
            self.answer(self.events(json.loads(body)["messages"][-1]), "text/event-stream")

    def events(self, last: dict[str, Any]) -> Iterator[str]:
        order = re.search(r"order (\w+)", last["content"]) if last["role"] == "user" else None
        words = f"Answer {random.getrandbits(32)} to: {last['content']}".split()
        deltas: list[Any] = [{"role": "assistant", "content": f"{word} "} for word in words]
        if order:
            function = {"name": "look_up", "arguments": json.dumps({"order": order[1]})}
            call = {"index": 0, "id": f"call_{secrets.token_hex(12)}", "type": "function"}
            deltas = [{"role": "assistant", "tool_calls": [call | {"function": function}]}]
        head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "object": "chat.completion.chunk"}
        head |= {"created": int(time.time()), "model": "gpt-4o-mini"}
        time.sleep(random.uniform(0.3, 0.8))
        for delta in [*deltas, {}]:
            finish = None if delta else "tool_calls" if order else "stop"
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            yield f"data: {json.dumps(head | {'choices': choices})}\n\n"
            time.sleep(0.04)
        yield "data: [DONE]\n\n"

    def answer(self, pieces: Iterator[str] | list[str], kind: str = "application/json") -> None:
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece.encode())

    def log_message(self, *_: Any) -> None:
        pass


class Desk:
    """One service, in a folder of its own."""

    def __init__(self, kind: str, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        if kind == "node":
            packages = ROOT / ".benchmarks/desk"
            install = ["npm", "install", "--prefix", packages, "--no-audit", *NODE_PACKAGES]
            subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
            self.command = ["node", shutil.copy(PROGRAMS / "desk.mjs", packages), str(self.port)]
        else:
            shutil.copy(PROGRAMS / "desk.py", folder)
            self.command = [sys.executable, "-m", "uvicorn", "desk:app", "--port", str(self.port)]
        ThreadingHTTPServer.request_queue_size = 256
        self.upstream = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
        url = f"http://127.0.0.1:{self.upstream.server_port}"
        self.environment = os.environ | {"SHOP_URL": url, "DO_NOT_TRACK": "1"}
        self.live = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": secrets.token_hex(16)}

    def record(self, users: int) -> None:
        threading.Thread(target=self.upstream.serve_forever, daemon=True).start()
        front = free_port()
        flags = ["--inbound", f"{front}=http://127.0.0.1:{self.port}"]
        recorder = subprocess.Popen(
            [*WIRETAPE, "record", "staging/", *flags, "--", *self.command],
            cwd=self.folder,
            env=self.environment | self.live,
            stdout=subprocess.DEVNULL,
        )
        try:
            while recorder.poll() is None and not is_listening(self.port):
                time.sleep(0.1)
            with ThreadPoolExecutor(users) as pool:
                list(pool.map(lambda user: talk(front, user), range(users)))
        finally:
            recorder.terminate()
            recorder.wait()
            self.upstream.shutdown()
            self.upstream.server_close()

    def run(self, *words: str) -> str | None:
        """Return what it printed, if it failed."""
        command = [*WIRETAPE, *words, "--", *self.command]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        return done.stderr if done.returncode else None

    def extract(self, user: int, source: str = "staging") -> str | None:
        flags = ["--conversation", f"conv-{user}", "-o", f"{user}.jsonl", "--overwrite"]
        return self.run("extract", source, *flags)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def talk(port: int, user: int) -> None:
    name, body = f"customer{user}x", dict[str, Any]()
    first = ("Hello", "Where is order A17?", *[f"Good day, {name} here."] * 3)[user % 5]
    for message in (first, f"I am {name}. Where is order of{name}?", "Thank you."):
        headers = {"content-type": "application/json", "x-correlation-id": f"conv-{user}"}
        data = json.dumps(body | {"message": message}).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{port}/chat", data, headers)
        with WITHOUT_A_PROXY.open(request) as response:
            last = response.read().decode().rpartition("data: ")[2]
        body = {"chat_id": json.loads(last)["chat_id"]}


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("each")
@click.option("--users", default=50)
@click.argument("kinds", nargs=-1, type=click.Choice(["fastapi", "node"]))
def each(users: int, kinds: tuple[str, ...]) -> None:
    is_met = True
    for kind in kinds or ("fastapi", "node"):
        with tempfile.TemporaryDirectory() as folder:
            desk, extracted, green, alone = Desk(kind, Path(folder)), 0, 0, 0
            desk.record(users)
            for user in range(users):
                if problem := desk.extract(user):
                    click.echo(f"{kind}, conv-{user}:\n{problem}", err=True)
                    continue
                if problem := desk.run("replay", f"{user}.jsonl"):
                    click.echo(f"{kind}, conv-{user}:\n{problem}", err=True)
                text = (desk.folder / f"{user}.jsonl").read_text()
                named = set(re.findall(r"(?:customer|conv-)(\d+)", text))
                extracted, green = extracted + 1, green + (not problem)
                alone += named == {str(user)}
        click.echo(f"{kind}, of {users}: {extracted} extract, {green} green, {alone} alone")
        is_met &= extracted == green == alone == users
    sys.exit(0 if is_met else 1)


@main.command("growth")
def growth() -> None:
    with tempfile.TemporaryDirectory() as folder:
        desk, seconds = Desk("node", Path(folder)), list[float]()
        desk.record(50)
        recording = read_recording(desk.folder / "staging")
        for count in (10_000, 100_000):
            write_large_folder(recording, count, desk.folder / str(count))
            began = cpu_of_children()
            if problem := desk.extract(37, str(count)):
                raise click.ClickException(problem)
            seconds.append(cpu_of_children() - began)
    few, many = seconds
    click.echo(f"100,000 exchanges against 10,000: {many / few:.1f}× ({many:.1f} s, {few:.1f} s)")
    sys.exit(0 if many <= 12 * few else 1)


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def write_large_folder(recording: Cassette, count: int, folder: Path) -> None:
    """Repeat the recording with other users, and have the real ones come last."""
    rounds, length = count // len(recording.exchanges), recording.exchanges[-1].end or 0
    exchanges = [
        as_of_another_user(moved_in_time(each, number * (length + 1)), rounds - number)
        for number in range(rounds + 1)
        for each in recording.exchanges
    ][-count:]
    folder.mkdir()
    assert recording.header.recorded_at
    began = recording.header.recorded_at - timedelta(seconds=rounds * (length + 1))
    header = replace(recording.header, recorded_at=began, replica="one")
    for start in range(0, count, SEGMENT):
        part = replace(recording, header=header, exchanges=tuple(exchanges[start:][:SEGMENT]))
        (folder / f"{start:06}.jsonl").write_bytes(b"\n".join([*cassette_lines(part), b""]))


def as_of_another_user(exchange: Exchange, number: int) -> Exchange:
    if not number:
        return exchange
    pairs = exchange.request.headers
    headers = tuple((k, f"{v}-{number}" if k == "x-correlation-id" else v) for k, v in pairs)
    request = replace(exchange.request, headers=headers)
    return replace(exchange, id=f"{exchange.id}.{number}", request=request)


if __name__ == "__main__":
    main()
