"""Count how many of a service's calls are given to the right conversation, and time the reading.

    python benchmarks/attribution.py [FOLDER]

Fifty users talk to a FastAPI service at once, for three turns. A scripted stand-in plays the model.
Ten users open with the same words, and all end with the same. The recordings stay in FOLDER.
"""

import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from wiretape.settings.model import Settings
from wiretape.traffic.cassette.folder import moved_in_time, read_recording
from wiretape.traffic.cassette.model import Cassette, header
from wiretape.trajectory.build import build_trajectory

USERS = 50
SERVICE = Path(__file__).parent / "programs" / "support_service.py"


class StandIn(BaseHTTPRequestHandler):
    """With `varies`, no two replies have the same words or IDs. Without, all that can be are."""

    protocol_version = "HTTP/1.1"
    varies = True

    def do_GET(self) -> None:
        self.answer({"at": self.path, "state": "shipped"}, 500 if "A137" in self.path else 200)

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]
        mark = uuid.uuid4().hex[:8] if self.varies else "1"
        message = {"role": "assistant", "content": f"Glad to help, ticket {mark}."}
        tool = None
        if last["role"] == "tool":
            message["content"] = f"I found {last['content']}, ticket {mark}."
        elif order := re.search(r"A\d+", last["content"]):
            tool = {"name": "look_up", "arguments": json.dumps({"order": order[0]})}
        elif "open" in last["content"]:
            tool = {"name": "opening_hours", "arguments": "{}"}
        if tool:
            call = {"id": f"call_{mark}", "type": "function", "function": tool}
            message |= {"content": None, "tool_calls": [call]}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        reply = {"id": f"chat-{mark}", "object": "chat.completion", "created": 1}
        self.answer(reply | {"model": "gpt-4o-mini", "choices": [choice], "usage": usage})

    def answer(self, body: object, status: int = 200) -> None:
        time.sleep(random.uniform(0.05, 0.3))
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(port: int, process: subprocess.Popen[bytes]) -> None:
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    sys.exit("the service did not start")


def talk(client: httpx.Client, user: int) -> None:
    first = f"Hi, this is customer number {user}. When are you open?"
    for message in (
        "Hello, I need help" if user < 10 else first,
        f"Where is my order A{100 + user}?",
        "Thanks!",
    ):
        headers = {"X-Correlation-ID": f"conv-{user}"}
        client.post("/chat", json={"message": message}, headers=headers)


def record(path: Path, sdk: str, upstream: str) -> None:
    front, back = free_port(), free_port()
    command = [sys.executable, "-m", "wiretape.cli", "record", path]
    command += ["--inbound", f"{front}=http://127.0.0.1:{back}"]
    command += ["--", sys.executable, SERVICE, sdk, str(back)]
    process = subprocess.Popen(command, env=os.environ | {"UPSTREAM": upstream})
    try:
        wait_for(back, process)
        url = f"http://127.0.0.1:{front}"
        limits = httpx.Limits(max_keepalive_connections=0)
        client = httpx.Client(base_url=url, timeout=120, trust_env=False, limits=limits)
        with client, ThreadPoolExecutor(USERS) as pool:
            list(pool.map(talk, [client] * USERS, range(USERS)))
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait()


def marks(cassette: Cassette) -> dict[tuple[str, str], int]:
    counts = Counter()
    for call in build_trajectory(cassette, Settings(), priced=False).calls:
        if truth := bytes.fromhex(header(call.exchange.request.headers, "x-truth")).decode():
            mark = "right" if call.conversation == truth else "wrong"
            if call.conversation is None:
                mark = "unassigned" if truth in call.may_belong_to else "lost"
            counts[call.kind, mark] += 1
    return dict(sorted(counts.items()))


def seconds_to_read(cassette: Cassette, size: int) -> float:
    """Time a recording of the same traffic over and over, each time from other users."""
    length = max(exchange.end for exchange in cassette.exchanges) + 1
    exchanges = []
    while len(exchanges) < size:
        turn = len(exchanges) // len(cassette.exchanges)
        for each in cassette.exchanges:
            name = each.inbound and f"{header(each.request.headers, 'x-correlation-id')}.{turn}"
            moved = moved_in_time(each, turn * length)
            exchanges.append(replace(moved, id=f"{each.id}.{turn}", conversation=name or None))
    began = time.process_time()
    build_trajectory(replace(cassette, exchanges=tuple(exchanges[:size])), Settings(), priced=False)
    return time.process_time() - began


def main(folder: Path) -> None:
    server = Server(("127.0.0.1", 0), StandIn)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for sdk in ("pydantic-ai", "openai-agents"):
        for StandIn.varies in (True, False):
            path = folder / f"{sdk}-{'varied' if StandIn.varies else 'canned'}.jsonl"
            if not path.exists():
                record(path, sdk, f"http://127.0.0.1:{server.server_port}")
            cassette = read_recording(path)
            print(path.stem, marks(cassette), flush=True)
    small, large = (seconds_to_read(cassette, size) for size in (10_000, 100_000))
    print(f"100,000 exchanges take {large:.0f} s, {large / small:.1f} times as long as 10,000")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))
