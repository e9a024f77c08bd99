"""One run of a coding agent that has each thing that the viewer must show well."""

import base64
import json
import struct
import zlib
from dataclasses import replace

from harness.build import cassette, request, response
from harness.trace import asks, says, told, turn, user
from wiretape.traffic.cassette.files import FileContent, describe_change, files_event

LONG_NAME = "mcp__company_knowledge_base__search_all_archived_support_tickets_by_customer"
MCP = "https://tools.example/mcp"
STEPS = {
    "initialize": 1,
    "tools/list": 2,
    "picture": 3,
    "binary": 4,
    "first turn": 5,
    "long result": 6,
    "failed call": 7,
    "after the failure": 8,
    "token limit": 9,
    "filtered": 10,
    "stale": 11,
}


def png(width, height):
    def chunk(kind, data):
        checksum = zlib.crc32(kind + data)
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", checksum)

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    rows = chunk(b"IDAT", zlib.compress((b"\0" + b"\x80" * width) * height))
    return b"\x89PNG\r\n\x1a\n" + header + rows + chunk(b"IEND", b"")


def lines(word, count):
    return "".join(f"{word} line {n}\n" for n in range(count))


def mcp_call(number, method, result, **fields):
    asked = {"jsonrpc": "2.0", "id": number, "method": method, **fields}
    answer = json.dumps({"jsonrpc": "2.0", "id": number, "result": result})
    stream = response(f"event: message\ndata: {answer}\n\n", content_type="text/event-stream")
    return request(asked, MCP), stream


def ending(call, finish_reason):
    sent, answer = call
    body = json.loads(answer.body)
    body["choices"][0]["finish_reason"] = finish_reason
    return sent, response(body)


def conversation():
    """Return the calls from "first turn" to "stale"."""
    encoded = base64.b64encode(png(30, 300)).decode()
    task = [
        {"type": "text", "text": f"Mend the walrus.\n{lines('reminder', 200)}Then run the tests."},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded}"}},
        {"type": "image_url", "image_url": {"url": "https://pictures.example/never.png"}},
    ]
    messages = []

    def say(new_messages, reply, **options):
        messages.extend(new_messages)
        call = turn(lines("rule", 300), messages, reply, tools=["read_log"], **options)
        messages.append(reply)
        return call

    log = f"{lines('early', 500)}needle in the log\n{lines('late', 500)}"
    weather = json.dumps({"city": "서울", "note": "C:\\users"})
    deploy = asks(deploy={"script": "make\nmake install"}) | {"content": "I saw the needle."}
    return [
        say([user(task)], asks(read_log={}, **{LONG_NAME: {}})),
        say([told("read_log", log), told(LONG_NAME, weather)], deploy),
        (request({}, "https://ci.example/deploy?to=big%20blue"), response("no room", 503)),
        say([told("deploy", "no room")], says("It failed.")),
        ending(say([user("Why?")], says("Because the"), model="gpt-4o"), "length"),
        ending(say([user("Go on.")], says("I")), "content_filter"),
        say([user("Sum up.")], says(f"All is said.\n{lines('summary', 80)}")),
    ]


def everyday_run():
    server = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "logs", "version": "1.2"}}
    server["capabilities"] = {"tools": {"listChanged": True}, "logging": {}}
    client = {"protocolVersion": "2025-06-18", "clientInfo": {"name": "editor", "version": "3"}}
    tools = [
        {"name": "read_log", "description": "Read the log.", "inputSchema": {"title": "ostrich"}},
        {"name": "deploy", "description": "Ship it.", "inputSchema": {}},
    ]
    calls = [
        mcp_call(1, "initialize", server, params=client),
        mcp_call(2, "tools/list", {"tools": tools}),
        (request(url="https://files.example/a.png", method="GET"), response(png(40, 20))),
        (request(url="https://files.example/a.bin", method="GET"), response(b"\0\1\2\xff")),
        *conversation(),
    ]
    spans = [(n, n + 0.1) for n in range(len(calls))]
    spans[STEPS["failed call"] - 1] = (5.2, 6.9)
    run = cassette(*calls, spans=spans)
    changes = [
        describe_change("calc.py", FileContent("a - b\n"), FileContent("a + b  # <b>\n")),
        describe_change("old.txt", FileContent("gone\n"), None),
    ]
    *fresh, last = run.exchanges
    exchanges = (*fresh, replace(last, stale=True))
    return replace(run, exchanges=exchanges, events=(files_event(changes),))
