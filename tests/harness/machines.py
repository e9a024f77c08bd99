"""A laptop that records and a CI runner that replays, for the tests that need no socket."""

from dataclasses import replace

from harness.build import cassette, replay, request
from wiretape.replay.reasons.evidence import Evidence
from wiretape.traffic.cassette.model import Machine

CHAT = "https://llm.example/v1/chat/completions"
HERE, THERE = "/home/dev/src/shop", "/home/runner/work/shop/checkout"
LAPTOP = Machine(
    folder=(HERE,),
    home=("/home/dev",),
    temp=("/tmp",),
    user=("dev",),
    host=("oak",),
    system=("darwin",),
    shell=("zsh",),
    branch=("main",),
    commits=("b2" * 20 + " Add a cart", "a1" * 20 + " Start"),
)
RUNNER = Machine(
    folder=(THERE,),
    home=("/home/runner",),
    temp=("/scratch",),
    user=("runner",),
    host=("vm-7",),
    system=("linux",),
    shell=("bash",),
    branch=("HEAD",),
    commits=("c3" * 20 + " Add the cassette", *LAPTOP.commits),
)
IN_CI = Evidence(RUNNER, cassette_path="cassettes/run.jsonl")


def chat(*messages, **fields):
    return request({"model": "m", "messages": list(messages), **fields}, CHAT)


def said(text):
    return chat({"role": "user", "content": text})


def result(text):
    return chat({"role": "tool", "tool_call_id": "call_1", "content": text})


def argument(**arguments):
    return request(arguments)


def in_ci(recorded, live, machine=LAPTOP, *, evidence=None, **settings):
    """Each side is one call or a list of them."""
    recorded, live = (side if isinstance(side, list) else [side] for side in (recorded, live))
    evidence = replace(IN_CI, **(evidence or {}))
    return replay(cassette(*recorded, machine=machine), *live, evidence=evidence, **settings)


def reasons(report):
    """The reasons that made it green, or "red"."""
    if report["findings"]:
        return "red"
    return " ".join(sorted({each["reason"] for each in report["tolerated"]}))
