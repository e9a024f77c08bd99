"""The question and tools that the agents share. The last argument goes to `ferries`."""

import json
import os
import sys
from urllib.request import Request, urlopen

QUESTION = "Can I sail from Busan to Jeju?"
DAYS = int(sys.argv[-1])


def weather(city: str) -> str:
    """The weather in a city."""
    return _post("weather", city=city)


def ferries(city: str) -> str:
    """The coming ferries to a city."""
    return _post("ferries", city=city, days=DAYS)


def _post(tool, **arguments):
    url, body = f"{os.environ['UPSTREAM']}/tools/{tool}", json.dumps(arguments).encode()
    with urlopen(Request(url, body, {"content-type": "application/json"})) as response:
        return json.load(response)["result"]
