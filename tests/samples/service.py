"""The service of the frozen segment. It must stay as it is."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import Request, urlopen


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        said = self.rfile.read(int(self.headers["content-length"])).decode()
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": said}]})
        with urlopen(Request("http://127.0.0.1:8767/v1/chat/completions", body.encode())) as answer:
            text = json.load(answer)["choices"][0]["message"]["content"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())


HTTPServer(("127.0.0.1", 8768), Handler).serve_forever()
