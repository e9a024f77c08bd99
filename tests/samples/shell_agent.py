"""The agent of the frozen workspace run. It must stay as it is."""

import json
import os
import subprocess
from urllib.request import Request, urlopen

messages = [{"role": "user", "content": "Look around."}]
while True:
    body = json.dumps({"model": "m", "messages": messages}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urlopen(Request(url, body, {"content-type": "application/json"})) as answer:
        message = json.load(answer)["choices"][0]["message"]
    if not message.get("tool_calls"):
        break
    messages.append(message)
    for call in message["tool_calls"]:
        command = json.loads(call["function"]["arguments"])["command"]
        printed = subprocess.getoutput(command)
        print(printed)
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": printed})
