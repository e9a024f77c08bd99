"""Names the files that are easily taken for a recording, so that a refusal says what they are."""

import re

_START_BYTES = 256 * 1024
_A_RECORDING = re.compile(
    rb'[\s{"-]*(version: \d\s+)?((http_)?interactions|log|resourceSpans)"?\s*:'
)
_NO_REQUESTS = (
    "which holds neither the system prompt and tools that the model was sent, nor any HTTP. "
    "Record the agent instead: wiretape record run.jsonl -- {program}"
)
_SESSION_LOGS = (
    ("Gemini CLI", "gemini", (rb'"sessionId"\s*:', rb'"projectHash"\s*:')),
    ("Claude Code", "claude", (rb'"(parentUuid|leafUuid|parent_tool_use_id)"\s*:',)),
    ("Codex", "codex", (rb'"type"\s*:\s*"(session_meta|response_item|thread\.started)"',)),
    ("OpenCode", "opencode", (rb'"sessionID"\s*:\s*"ses_',)),
    ("Aider", "aider", (rb"\A\s*# aider chat started",)),
    ("a coding agent", "AGENT", (rb'"(?i:session_?id)"\s*:', rb'"(assistant|tool_use|tool_call)"')),
)
"""The agent, its program, and the patterns that are all found near the start of its log."""


def what_it_is(data: bytes) -> str | None:
    """Describe a file that no reader took, if it is of a known kind."""
    start = data[:_START_BYTES]
    if _A_RECORDING.match(start):  # A damaged one, whose bodies may hold anything.
        return None
    if re.search(rb'"context"\s*:\s*\{\s*"trace_id"\s*:\s*"0x', start):
        return (
            "it is what OpenTelemetry's console exporter prints, and not OTLP. "
            "Save the spans with a collector's file exporter"
        )
    for agent, program, patterns in _SESSION_LOGS:
        if all(re.search(pattern, start) for pattern in patterns):
            return f"it is a session log of {agent}, {_NO_REQUESTS.format(program=program)}"
    return None
