"""Triages an incident: three local tools gather the facts, and a model rates them.

This is the fixed variant. It sends the very same requests as the buggy one.
"""

import json
import os
import sys
from typing import Any
from urllib.request import Request, urlopen

from wiretape.sdk import outcome, span, state, tool

SEVERITIES = [f"P{level}" for level in range(4)]


@tool
def get_alert(alert_id: str) -> dict[str, Any]:
    print("running get_alert", file=sys.stderr)
    return {"id": alert_id, "service": "checkout", "summary": "Payments are failing"}


@tool
def get_metrics(service: str, window_minutes: int) -> dict[str, Any]:
    print("running get_metrics", file=sys.stderr)
    return {"error_rate": 0.62, "failed_requests": 310 * window_minutes}


@tool
def get_deploys(service: str) -> list[dict[str, Any]]:
    print("running get_deploys", file=sys.stderr)
    return [{"version": "4.18.0", "minutes_ago": 12}]


def rate(facts: dict[str, Any]) -> dict[str, Any]:
    messages = [
        {"role": "system", "content": "Rate the incident. Answer in JSON, with `severity`."},
        {"role": "user", "content": json.dumps(facts, sort_keys=True)},
    ]
    body = json.dumps({"model": "stand-in", "messages": messages}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urlopen(Request(url, body, {"content-type": "application/json"})) as response:
        return json.loads(json.load(response)["choices"][0]["message"]["content"])


def decide(rating: dict[str, Any]) -> dict[str, Any]:
    level = int(rating["severity"][1])
    return {"severity": SEVERITIES[level], "escalation_required": level == 0}


def main() -> None:
    with span("gather facts"):
        alert = get_alert("INC-4127")
        metrics = get_metrics(alert["service"], window_minutes=60)
        deploys = get_deploys(alert["service"])
    state("suspect", f"deploy {deploys[0]['version']}")
    result = decide(rate({"alert": alert, "metrics": metrics, "deploys": deploys}))
    outcome(result)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
