"""Calls an MCP server's tools side by side. The first argument chooses the transport."""

import asyncio
import os
import sys

from mcp import Client
from mcp.client.sse import sse_client
from trip import DAYS

CALLS = [
    ("weather", {"city": "Jeju"}),
    ("weather", {"city": "Busan"}),
    ("ferries", {"city": "Jeju", "days": DAYS}),
]


async def call(client, tool, arguments):
    async def on_progress(progress, total, message):
        heard.append(message)

    heard = []
    result = await client.call_tool(tool, arguments, progress_callback=on_progress)
    assert heard == [f"{tool} {arguments['city']}"], f"{tool} got the progress of {heard}"
    return result.content[0].text


async def main(transport, url):
    server = sse_client(f"{url}/sse") if transport == "sse" else f"{url}/mcp"
    mode = "auto" if transport == "stateless" else "legacy"
    async with Client(server, mode=mode, read_timeout_seconds=15) as client:
        offered = {tool.name for tool in (await client.list_tools()).tools}
        calls = [call(client, tool, arguments) for tool, arguments in CALLS if tool in offered]
        print("; ".join(await asyncio.gather(*calls)))


asyncio.run(main(sys.argv[1], os.environ["MCP_SERVER"]))
