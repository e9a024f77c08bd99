"""The tools on a real MCP server, on loopback."""

import asyncio
import socket
import threading
from contextlib import contextmanager

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

from .tool_api import LATENCY, result


async def weather(city: str, context: Context) -> str:
    return await _run(context, "weather", city)


async def ferries(city: str, days: int, context: Context) -> str:
    return await _run(context, "ferries", city, days)


async def _run(context, tool, city, days=None):
    await context.report_progress(0, 1, f"{tool} {city}")
    await asyncio.sleep(LATENCY[tool, city])
    return result(tool, city, days)


@contextmanager
def serve(transport):
    """Yields the server's origin."""
    tools = MCPServer("trip", log_level="ERROR")
    tools.add_tool(weather)
    tools.add_tool(ferries)
    app = tools.sse_app() if transport == "sse" else tools.streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
