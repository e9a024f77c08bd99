"""A service on FastAPI and pydantic-ai. It makes up each chat's ID, and streams its replies."""

import json
import os
import uuid
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Any

import httpx
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from pydantic_ai import Agent

SHOP = os.environ["SHOP_URL"]
app, agent = FastAPI(), Agent("openai-chat:gpt-4o-mini", instructions="You are a shop's help desk.")
shop = httpx.AsyncClient(base_url=SHOP, timeout=60)
histories: dict[str, list[Any]] = {}


@agent.tool_plain
async def look_up(order: str) -> str:
    """Find an order."""
    if "authorization" not in shop.headers:  # All users share one login.
        token = (await shop.post("/login")).json()["access_token"]
        shop.headers["authorization"] = f"Bearer {token}"
    return (await shop.get(f"/orders/{order}")).text


@app.post("/chat")
async def chat(body: dict[str, str]) -> StreamingResponse:
    name = body.get("chat_id") or str(uuid.uuid4())

    async def events() -> AsyncIterator[str]:
        async with agent.run_stream(body["message"], message_history=histories.get(name)) as run:
            async for text in run.stream_text(delta=True):
                yield f"data: {json.dumps({'delta': text})}\n\n"
        histories[name] = run.all_messages()
        yield f"data: {json.dumps({'chat_id': name, 'at': datetime.now(UTC).isoformat()})}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")
