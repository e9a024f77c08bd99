"""The tools behind every agent. Of three parallel calls, the first asked is the last answered."""

import time

CALLS = [("weather", "Jeju"), ("weather", "Busan"), ("ferries", "Jeju")]
LATENCY = dict(zip(CALLS, (0.16, 0.12, 0.08), strict=True))


def result(tool, city, days=None):
    if tool == "ferries":
        return f"{days * 3} ferries to {city}"
    return f"{'sun' if city == 'Jeju' else 'wind'} in {city}"


def endpoint(handler):
    tool, arguments = handler.seen.target.rpartition("/")[2], handler.seen.json
    time.sleep(LATENCY[tool, arguments["city"]])
    handler.reply({"result": result(tool, **arguments)})
