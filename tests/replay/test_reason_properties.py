"""In a request full of values that may differ, a change to one meaningful token never passes."""

import json
import random
import re
import uuid
from dataclasses import replace
from datetime import timedelta

import pytest

from harness.build import RECORDED_AT, cassette
from harness.machines import HERE, IN_CI, LAPTOP, THERE, chat, in_ci, reasons
from wiretape.replay.replayer import Replayer
from wiretape.settings.model import Settings

TENANT = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
OTHER_TENANT = "1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4e07"
# What stands in braces varies by itself. Everything else has a meaning.
TEXTS = {
    "system": (
        "You work in {folder} for tenant " + TENANT + ". Today is {date}, time {time}.\n"
        "Notes go to {home}/notes/v2 and scratch files to {temp}/build. Run {run}.\n"
        "Wait 10s between 3 tries. The freeze began 2025-11-04 09:00 PST. Order 1765432109."
    ),
    "call": "cd {folder}/src && psql localhost:5432 -c 'select 42' && attach {note} --port 8000",
    "tests": "rootdir: {folder}\ntests/test_cart.py ..F\n2 failed, 10 passed in {seconds}s",
    "files": (
        "-rw-r--r-- 1 {owner} 385 {listed} cart.py\n-rw-r--r-- 1 {owner} 912 {listed} till.py\n"
        "saved {note} of 77 bytes, sha256 9f86d081884c7d65, served on 127.0.0.1:{port}"
    ),
}
TOKEN = re.compile(r"\{\w+\}|" + TENANT + r"|[A-Za-z]+|\d")


def varying(source, folder, home, owner, moment):
    return {
        "folder": folder,
        "home": home,
        "owner": owner,
        "date": moment.strftime("%B %d, %Y"),
        "time": moment.isoformat(),
        "listed": moment.strftime("%b %d %H:%M"),
        "temp": f"/tmp/tmp{source.getrandbits(24):06x}_9",
        "run": uuid.UUID(int=source.getrandbits(128), version=4),
        "note": f"note_a7{source.randbytes(5).hex()}",
        "seconds": f"{source.uniform(0, 59):.2f}",
        "port": source.randrange(33000, 60000),
    }


def conversation(texts, values):
    text = {name: template.format(**values) for name, template in texts.items()}
    call = {"id": "c1", "function": {"name": "sh", "arguments": json.dumps({"run": text["call"]})}}
    return chat(
        {"role": "system", "content": text["system"]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": text["tests"]},
        {"role": "tool", "tool_call_id": "c2", "content": json.dumps({"out": text["files"]})},
    )


def edits_of(token, source):
    if token == TENANT:
        return [OTHER_TENANT, TENANT[:-1] + "8"]
    if token.isdigit():
        return [str((int(token) + source.randrange(1, 10)) % 10), token * 2]
    return [source.choice(["dev", "runner", "shop", "checkout", "EST"]), token + "s"]


@pytest.mark.parametrize("seed", range(6))
def test_no_change_to_a_meaningful_token_passes(seed):
    source = random.Random(seed)
    now = RECORDED_AT + timedelta(days=seed * 11, seconds=source.randrange(3, 9000))
    then = varying(source, HERE, "/home/dev", "dev staff", RECORDED_AT)
    live = varying(source, THERE, "/home/runner", "runner docker", now)
    machine = replace(LAPTOP, constants=(TENANT,))

    recorded = conversation(TEXTS, then)
    unchanged = in_ci(recorded, conversation(TEXTS, live), machine, now=now)
    assert reasons(unchanged) == "clock minted place tool_noise"

    def is_answered(texts):
        run = cassette(recorded, machine=machine)
        replayer = Replayer(run, Settings(), {}, evidence=IN_CI, now=lambda: now)
        return replayer.claim(conversation(texts, live)) is not None

    assert is_answered(TEXTS)
    passed = []
    for name, text in TEXTS.items():
        for token in TOKEN.finditer(text):
            for edit in edits_of(token[0], source) if token[0][0] != "{" else ():
                changed = text[: token.start()] + edit + text[token.end() :]
                if is_answered(TEXTS | {name: changed}):
                    passed.append((token[0], changed))
    assert passed == []
