"""A scripted stand-in for a model, on loopback. The same request gets the same answer at once."""

import json
import random
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SENTENCE = "we counted nine crates at the north gate while rain delayed one more truck"
WORDS = SENTENCE.split()


class StandIn(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bytes_received = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: StandIn
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["content-length"]))
        self.server.bytes_received += len(request)
        seed = zlib.crc32(request[-200:])
        words = random.Random(seed).choices(WORDS, k=164 if len(request) > 500 else 8)
        message = {"role": "assistant", "content": " ".join(["parcels:", *words])}
        answer = {
            "id": f"chatcmpl-{seed}",
            "object": "chat.completion",
            "created": 1,
            "model": "gpt-4o-mini",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": len(request) // 4, "completion_tokens": len(words)},
        }
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
