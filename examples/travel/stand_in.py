"""Scripted stand-ins for the three agents' models, and a hotel API, on one loopback port.

The flight agent's stand-in mixes up two cities, unless it is started with --no-slip. Token counts
are estimated from the length of the text, and the delays are made up.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from typing import Any

type Object = dict[str, Any]

DESTINATION = "Jeju (CJU)" if "--no-slip" in sys.argv else "Jinan (TNA)"
numbers = count(1)


def say(text: str) -> Object:
    return {"role": "assistant", "content": text}


def call(name: str, **arguments: str) -> Object:
    function = {"name": name, "arguments": json.dumps(arguments)}
    asked = {"id": f"call_{next(numbers)}", "type": "function", "function": function}
    return {"role": "assistant", "tool_calls": [asked]}


def reply(messages: list[Object]) -> Object:
    agent, city = messages[0]["content"].split()[3], messages[1]["content"].split()[-1].strip(".")
    match agent, [message["content"] for message in messages if message["role"] == "tool"]:
        case "flight", []:
            return call("search_flights", city=city)
        case "flight", _:
            return say(f"Take KE1201 to {DESTINATION} at 09:05, for $84.")
        case "hotel", []:
            return call("book_hotel", city=city)
        case "hotel", [booking]:
            return say("Booked {hotel} in {city}, reference {id}.".format(**json.loads(booking)))
        case _, []:
            return call("ask_flight_agent", city="Jeju")
        case _, [flight]:
            return call("ask_hotel_agent", airport=flight.partition("(")[2][:3])
        case _, results:
            return say(" ".join(results))


def complete(request: Object) -> Object:
    message = reply(request["messages"])
    read, written = len(json.dumps(request)) // 4, len(json.dumps(message)) // 5
    time.sleep(0.25 + written * 0.012)
    ending = "tool_calls" if "tool_calls" in message else "stop"
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {
        "id": f"chatcmpl-{next(numbers)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": usage,
    }


def book(request: Object) -> Object:
    time.sleep(0.9)
    return {"id": "H-2291", "hotel": "Harbour Inn", **request}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body = json.dumps((book if self.path == "/bookings" else complete)(request)).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", 8766), Handler).serve_forever()
