"""A scripted stand-in for a model. It greets no two users alike, and refunds any order."""

import json
import random
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def answer(last: dict[str, Any]) -> dict[str, Any]:
    if last["role"] == "tool":
        return {"role": "assistant", "content": f"I have refunded {last['content']}."}
    order = re.search(r"[A-Z]\d\d", last["content"])
    if order is None:
        greeting = f"Hello! Your case is {random.randrange(10**6)}. Which order is it about?"
        return {"role": "assistant", "content": greeting}
    function = {"name": "refund", "arguments": json.dumps({"order": order[0]})}
    call = {"id": f"call_{random.getrandbits(64):016x}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        choice = {"index": 0, "message": answer(request["messages"][-1]), "finish_reason": "stop"}
        usage = {"prompt_tokens": 300 * len(request["messages"]), "completion_tokens": 20}
        reply = {"object": "chat.completion", "model": request["model"], "usage": usage}
        body = json.dumps(reply | {"choices": [choice]}).encode()
        time.sleep(0.2)  # So that conversations overlap, as they do with a real model.
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    port = int(sys.argv[1]) if sys.argv[1:] else 8769
    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
