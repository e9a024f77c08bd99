"""Plays 50 users at once. All of them begin with "Hello", and number 37 runs into the bug."""

import json
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

URL = sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8080"
WITHOUT_A_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def say(user: int, message: str) -> dict[str, object]:
    headers = {"content-type": "application/json", "x-correlation-id": f"conv-{user}"}
    body = json.dumps({"message": message}).encode()
    with WITHOUT_A_PROXY.open(urllib.request.Request(f"{URL}/chat", body, headers)) as response:
        return json.load(response)


def talk(user: int) -> dict[str, object]:
    order = "B42" if user == 37 else ("A17", "C08")[user % 2]
    say(user, "Hello")
    return say(user, f"I am customer {1000 + user}. Please refund order {order}.")


def wait_for_the_service() -> None:
    for _ in range(300):
        with suppress(OSError), WITHOUT_A_PROXY.open(f"{URL}/docs"):
            return
        time.sleep(0.2)


wait_for_the_service()
with ThreadPoolExecutor(50) as pool:
    print("conv-37 was told:", list(pool.map(talk, range(1, 51)))[36])
