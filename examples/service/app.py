"""A tea shop's refund desk, for many users at once. It knows nothing of wiretape.

It has one bug, in `in_cents`.
"""

import json
from collections import defaultdict
from typing import Any

from fastapi import FastAPI, Header
from openai import AsyncOpenAI
from pydantic import BaseModel

PRICES = {"A17": 12.50, "B42": 19.99, "C08": 7.25}
PROMPT = {"role": "system", "content": "You are a tea shop's refund desk. Be brief."}
ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS: Any = [{"type": "function", "function": {"name": "refund", "parameters": ORDER}}]

app = FastAPI()
model = AsyncOpenAI()
histories: dict[str, list[Any]] = defaultdict(lambda: [PROMPT])


class Question(BaseModel):
    message: str


def in_cents(dollars: float) -> int:
    return int(dollars * 100)  # 19.99 becomes 1998. The fix is `round`.


@app.post("/chat")
async def chat(question: Question, x_correlation_id: str = Header()) -> dict[str, Any]:
    history = histories[x_correlation_id]
    history.append({"role": "user", "content": question.message})
    refunded = 0
    while True:
        answer = await model.chat.completions.create(
            model="gpt-4o-mini", messages=history, tools=TOOLS
        )
        message = answer.choices[0].message
        history.append(message.model_dump(exclude_none=True))
        if not message.tool_calls:
            return {"reply": message.content, "refunded_cents": refunded}
        for call in history[-1]["tool_calls"]:
            price = PRICES[json.loads(call["function"]["arguments"])["order"]]
            refunded += in_cents(price)
            history.append({"role": "tool", "tool_call_id": call["id"], "content": f"${price:.2f}"})
