"""An agent with a shell tool, and a stand-in for a model that asks for given commands."""

import json
import sys

from harness.cli import AGENTS

AGENT = [sys.executable, str(AGENTS / "shell_agent.py")]


def ask_for(cli, upstream, *commands):
    def model(handler):
        step = len(handler.seen.json["messages"]) // 2
        message = {"role": "assistant", "content": "Done."}
        if step < len(commands):
            function = {"name": "bash", "arguments": json.dumps({"command": commands[step]})}
            call = {"id": f"call_{step}", "type": "function", "function": function}
            message = {"role": "assistant", "tool_calls": [call]}
        handler.reply({"choices": [{"message": message}]})

    upstream.fallback = model
    cli.env["OPENAI_BASE_URL"] = f"{upstream.url}/v1"
