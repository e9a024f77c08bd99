"""The agents that are timed. Each prints a hash of its answers, which a replay has to equal.

agent.py conversation TURNS | small COUNT | one_call 1
"""

import hashlib
import os
import random
import sys
from collections.abc import Iterator

BASE = os.environ["OPENAI_BASE_URL"]
HEADERS = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
SENTENCE = "the order was shipped to a depot near Jeju and its invoice lists seven parcels"
WORDS = SENTENCE.split()


def conversation(turns: int) -> Iterator[str]:
    """Resends its history: 200 turns make 37 MB of requests out of 0.37 MB of text."""
    import httpx

    rng = random.Random(1)
    messages = [{"role": "system", "content": "You keep the books."}]
    with httpx.Client(headers=HEADERS, timeout=120) as client:
        for _ in range(turns):
            messages.append({"role": "user", "content": " ".join(rng.choices(WORDS, k=172))})
            body = {"model": "gpt-4o-mini", "messages": messages}
            reply = client.post(f"{BASE}/chat/completions", json=body).raise_for_status()
            messages.append(reply.json()["choices"][0]["message"])
            yield messages[-1]["content"]


def small(count: int) -> Iterator[str]:
    import httpx

    with httpx.Client(headers=HEADERS, timeout=120) as client:
        for n in range(count):
            body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": f"{n:06}?"}]}
            yield client.post(f"{BASE}/chat/completions", json=body).raise_for_status().text


def one_call(_: int) -> Iterator[str]:
    from openai import OpenAI

    messages = [{"role": "user", "content": "Hello?"}]
    yield OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages).to_json()


def main(workload: str, size: str) -> None:
    answers = {"conversation": conversation, "small": small, "one_call": one_call}[workload]
    print("answers", hashlib.sha256("".join(answers(int(size))).encode()).hexdigest())


if __name__ == "__main__":
    main(*sys.argv[1:])
