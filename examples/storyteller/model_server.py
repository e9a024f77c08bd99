"""Serves a small real model behind an OpenAI-compatible endpoint. Needs torch and transformers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer, TextIteratorStreamer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForCausalLM.from_pretrained(NAME)


def sample(request: dict[str, Any]) -> TextIteratorStreamer:
    prompt = tokenizer.apply_chat_template(
        request["messages"], add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    words = TextIteratorStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
    settings = {"temperature": request["temperature"], "max_new_tokens": request["max_tokens"]}
    arguments = {**prompt, **settings, "do_sample": True, "streamer": words}
    threading.Thread(target=model.generate, kwargs=arguments).start()
    return words


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        streaming, words = request.get("stream"), sample(request)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streaming else "application/json")
        self.end_headers()
        if streaming:
            for word in filter(None, words):
                chunk = {"model": NAME, "choices": [{"index": 0, "delta": {"content": word}}]}
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
            self.wfile.write(b"data: [DONE]\n\n")
        else:
            message = {"role": "assistant", "content": "".join(words)}
            reply = {"model": NAME, "choices": [{"index": 0, "message": message}]}
            self.wfile.write(json.dumps(reply).encode())


HTTPServer(("127.0.0.1", 8765), Handler).serve_forever()
