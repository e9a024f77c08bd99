"""A chat service on pydantic-ai or openai-agents, which passes no conversation's ID on.

So that a benchmark can mark the result, each outbound call has the ID in `x-truth`, as hex.
"""

import os
import sys
from contextvars import ContextVar

import agents
import httpx
import pydantic_ai
import uvicorn
from fastapi import FastAPI, Header
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

SDK, PORT = sys.argv[1], int(sys.argv[2])
UPSTREAM = os.environ["UPSTREAM"]
SYSTEM = "You are a support agent."

truth = ContextVar("truth", default="")
histories = {}
app = FastAPI()
shop = httpx.AsyncClient(base_url=UPSTREAM, timeout=60)


def marked() -> dict[str, str]:
    return {"x-truth": truth.get().encode().hex()}


async def look_up(order: str) -> str:
    """Look an order up."""
    return (await shop.get(f"/orders/{order}", headers=marked())).raise_for_status().text


async def opening_hours() -> str:
    """Tell when the shop is open."""
    return (await shop.get("/hours", headers=marked())).text


client = AsyncOpenAI(base_url=f"{UPSTREAM}/v1", api_key="none")
agents.set_tracing_disabled(True)


async def with_pydantic_ai(message: str, history: list) -> tuple[str, list]:
    model = OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(openai_client=client))
    agent = pydantic_ai.Agent(model, instructions=SYSTEM, tools=[look_up, opening_hours])
    settings = {"extra_headers": marked()}
    result = await agent.run(message, message_history=history, model_settings=settings)
    return result.output, result.all_messages()


async def with_openai_agents(message: str, history: list) -> tuple[str, list]:
    agent = agents.Agent(
        "support",
        instructions=SYSTEM,
        model=agents.OpenAIChatCompletionsModel("gpt-4o-mini", client),
        model_settings=agents.ModelSettings(extra_headers=marked()),
        tools=[agents.function_tool(look_up), agents.function_tool(opening_hours)],
    )
    result = await agents.Runner.run(agent, [*history, {"role": "user", "content": message}])
    return result.final_output, result.to_input_list()


@app.post("/chat")
async def chat(body: dict, x_correlation_id: str = Header()) -> dict[str, str]:
    truth.set(x_correlation_id)
    run = with_pydantic_ai if SDK == "pydantic-ai" else with_openai_agents
    history = histories.get(x_correlation_id, [])
    reply, histories[x_correlation_id] = await run(body["message"], history)
    return {"reply": reply}


uvicorn.run(app, port=PORT, log_level="critical")
