"""Plans a trip with three agents: a planner, which delegates to a flight and a hotel agent.

With --planner-slip, the planner's own code looks an airport up in a table that has a wrong row.
"""

import json
import sys
from collections.abc import Callable
from inspect import signature
from typing import Any
from urllib.request import Request, urlopen

from openai import OpenAI

HOTEL_API = "http://127.0.0.1:8766"
CITIES = {"CJU": "Jinan" if "--planner-slip" in sys.argv else "Jeju", "TNA": "Jinan"}

client = OpenAI()


def describe(tool: Callable[..., str]) -> dict[str, Any]:
    properties = {name: {"type": "string"} for name in signature(tool).parameters}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": schema}
    return {"type": "function", "function": function}


def run(role: str, task: str, *tools: Callable[..., str]) -> str:
    by_name = {tool.__name__: tool for tool in tools}
    messages = [{"role": "system", "content": role}, {"role": "user", "content": task}]
    while True:
        answer = client.chat.completions.create(
            model="gpt-4o-mini", messages=messages, tools=[describe(tool) for tool in tools]
        )
        reply = answer.choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            result = by_name[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def search_flights(city: str) -> str:
    """List the flights from Seoul to a city."""
    return json.dumps([{"flight": "KE1201", "to": city, "departs": "09:05", "usd": 84}])


def book_hotel(city: str) -> str:
    """Book a room for two nights."""
    body = json.dumps({"city": city, "nights": 2}).encode()
    request = Request(f"{HOTEL_API}/bookings", body, {"content-type": "application/json"})
    with urlopen(request) as response:
        return response.read().decode()


def ask_flight_agent(city: str) -> str:
    """Have the flight agent find a flight."""
    role = "You are the flight agent. Pick one flight and name its airport."
    return run(role, f"Find a flight from Seoul to {city}.", search_flights)


def ask_hotel_agent(airport: str) -> str:
    """Have the hotel agent book a room near an airport, given by its code."""
    role = "You are the hotel agent. Book one room."
    return run(role, f"Book two nights in {CITIES[airport]}.", book_hotel)


role = "You are the planner. Get a flight, then a hotel where it lands."
print(run(role, "Plan a weekend in Jeju, from Seoul.", ask_flight_agent, ask_hotel_agent))
