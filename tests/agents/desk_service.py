"""A service with the things that a replay has to follow. $CHANGE names a change to it."""

import asyncio
import itertools
import json
import os
import secrets
import sys
import uuid

import aiohttp
from aiohttp import web

CHANGE, UPSTREAM = os.environ.get("CHANGE", ""), os.environ["UPSTREAM"]
numbers, chats, token, tasks = itertools.count(1), {}, [], []


async def call(path, body):
    async with aiohttp.ClientSession() as session:
        if not token:  # All users share one login.
            async with session.post(f"{UPSTREAM}/login") as answer:
                token.append((await answer.json())["access_token"])
        headers = {"authorization": f"Bearer {token[0]}"}
        async with session.post(UPSTREAM + path, json=body, headers=headers) as answer:
            return await answer.json()


async def say(chat, text):
    chat["messages"].append({"role": "user", "content": text})
    prompt = {"role": "system", "content": "Be kind." if CHANGE == "prompt" else "Be brief."}
    body = {"model": "m", "messages": [prompt, *chat["messages"]]}
    message = (await call("/v1/chat/completions", body))["choices"][0]["message"]
    chat["messages"].append(message)
    if "sure?" in text if CHANGE == "early" else text == "yes":
        await call("/refund", {"request_id": chat["key"], "chat_id": chat["id"]})
    return message["content"]


async def begin(request):
    if request.headers.get("x-api-key") != os.environ["DESK_API_KEY"]:
        raise web.HTTPUnauthorized
    number = next(numbers)
    chat = chats[number] = {"id": number, "messages": [], "key": str(uuid.uuid4())}
    chat["cookie"] = secrets.token_urlsafe(24)
    order = 18 if CHANGE == "order" else 17
    response = web.json_response({"id": number, "session_id": chat["key"], "order_id": order})
    response.set_cookie("sessionid", chat["cookie"])
    return response


async def chat_of(request):
    chat = chats[int(request.match_info["number"])]
    assert request.cookies["sessionid"] == chat["cookie"]
    assert request.query["session"] == chat["key"]
    return chat


async def write_later():
    await asyncio.sleep(2)
    await call("/email", {})


async def plain(request):
    reply = await say(await chat_of(request), (await request.json())["text"])
    if CHANGE == "later":
        tasks.append(asyncio.create_task(write_later()))
    if CHANGE == "crash":
        os._exit(3)
    reply = reply.upper() if CHANGE == "reply" else reply
    return web.json_response({"reply": reply})


def pieces(text):
    size = int(os.environ.get("PIECE", 3))
    text = text[:-1] if CHANGE == "stream" else text
    yield from ({"delta": text[at : at + size]} for at in range(0, len(text), size))
    yield {"done": True, "message_id": str(uuid.uuid4())}


async def stream(request):
    reply = await say(await chat_of(request), (await request.json())["text"])
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for piece in pieces(reply):
        await response.write(f"data: {json.dumps(piece)}\n\n".encode())
        await asyncio.sleep(0)
    return response


async def socket(request):
    chat, connection = await chat_of(request), web.WebSocketResponse()
    await connection.prepare(request)
    ticket = str(uuid.uuid4())
    await connection.send_json({"thread_id": ticket})
    async for message in connection:
        assert message.json()["thread_id"] == ticket
        for piece in pieces(await say(chat, message.json()["text"])):
            await connection.send_json(piece)
    return connection


app = web.Application()
app.router.add_post("/chats", begin)
app.router.add_post("/chats/{number}/plain", plain)
app.router.add_post("/chats/{number}/stream", stream)
app.router.add_get("/chats/{number}/socket", socket)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None)
