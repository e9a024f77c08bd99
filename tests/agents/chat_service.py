"""A small chat service on FastAPI, which knows nothing of wiretape. Its argument is its port."""

import os
import sys

import httpx
import uvicorn
from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.responses import StreamingResponse

app = FastAPI()
model = httpx.AsyncClient(base_url=os.environ["UPSTREAM"], timeout=30)


@app.post("/chat")
async def chat(request: Request):
    """Ask the model twice, and stream the second answer."""
    question = await request.json()
    await model.post("/plan", json=question)

    async def answer():
        async with model.stream("POST", "/answer", json=question) as reply:
            async for piece in reply.aiter_bytes():
                yield piece

    return StreamingResponse(answer(), media_type="text/event-stream")


@app.post("/login")
async def login(response: Response):
    response.set_cookie("session", "c" + "9Xq2LmT7vB4nR8sK1dW5", httponly=True)
    return {"ticket": "t" + "4Hj8PzQ1wE6rY3uN9aS7"}


@app.get("/healthz")
async def healthz():
    return "ok"


@app.websocket("/ws")
async def talk(socket: WebSocket):
    await socket.accept(subprotocol="bearer")
    async for text in socket.iter_text():
        await socket.send_text(text.upper())


uvicorn.run(app, port=int(sys.argv[1]), log_level="error", timeout_keep_alive=60)
