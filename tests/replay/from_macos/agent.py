"""Tells the model about its machine in the words of four coding agents, then runs its commands."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import Request, urlopen

prompt = Path(__file__).with_name("prompt.txt").read_text()
prompt = prompt.format(
    folder=os.getcwd(),
    home=Path.home(),
    temp=tempfile.gettempdir(),
    platform=sys.platform,
    version=f"{os.uname().sysname} {os.uname().release}",
    shell=os.path.basename(os.environ["SHELL"]),
)
messages = [{"role": "user", "content": prompt}]
while True:
    body = json.dumps({"model": "m", "messages": messages}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urlopen(Request(url, body, {"content-type": "application/json"})) as answer:
        message = json.load(answer)["choices"][0]["message"]
    if not message.get("tool_calls"):
        break
    [call] = message["tool_calls"]
    command = json.loads(call["function"]["arguments"])["command"]
    done = subprocess.run(
        [os.environ["SHELL"], "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    result = f"{done.stdout.decode()}Exit code {done.returncode}"
    messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": result}]
