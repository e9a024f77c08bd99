"""One scenario an agent: how to record it, and what a green and a red replay look like."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness import secrets

from . import stand_ins, tool_api

DAYS, OTHER_DAYS = 2, 5
ANSWER = "sun in Jeju; wind in Busan; 6 ferries to Jeju"

_NO_SIDE_TRAFFIC = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}
_KEYS = ("OPENAI_API_KEY", "GEMINI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


@dataclass(frozen=True)
class Scenario:
    agent: str
    model: Callable | None = None
    mcp_transport: str | None = None
    traits: tuple[str, ...] = ()
    """Text that the cassette must hold, or the run no longer shows what it is here for."""
    overlaps: bool = True
    """google-genai runs tools in turn; over SSE, a POST ends before its tool does."""

    def command(self, days=DAYS):
        script = Path(__file__).parent / "agents" / f"on_{self.agent}.py"
        return [sys.executable, script, *filter(None, [self.mcp_transport]), str(days)]

    def record(self, cli, upstream):
        """Base URLs and keys are set for this run alone: a replay gets neither."""
        upstream.endpoints |= dict.fromkeys(["/tools/weather", "/tools/ferries"], tool_api.endpoint)
        upstream.fallback = self.model or upstream.fallback
        cli.env |= _NO_SIDE_TRAFFIC | {"UPSTREAM": upstream.url}
        live = {"OPENAI_BASE_URL": f"{upstream.url}/v1", "GOOGLE_GEMINI_BASE_URL": upstream.url}
        live |= {name: secrets.token() for name in _KEYS}
        with ExitStack() as servers:
            if self.mcp_transport:
                from .mcp_server import serve  # Slow to import.

                cli.env["MCP_SERVER"] = servers.enter_context(serve(self.mcp_transport))
            return cli.record(self.command(), env=live)


def is_green(replayed, recorded):
    return (replayed.code, replayed.out) == (0, recorded.out)


def is_red(drifted):
    """Whether the replay failed with the changed argument, and only that, as its root cause."""
    if drifted.code != 1 or drifted.kinds[:1] != ["changed"]:
        return False
    differences = drifted.report["findings"][0]["differences"]
    found = [(d["path"].rpartition(".")[2], d["recorded"], d["actual"]) for d in differences]
    return found == [("days", DAYS, OTHER_DAYS)]


SCENARIOS = {
    "langgraph": Scenario("langgraph", stand_ins.openai_chat),
    "pydantic-ai": Scenario("pydantic_ai", stand_ins.gemini, traits=("pyd_ai_",)),
    "openai-agents": Scenario(
        "openai_agents", stand_ins.openai_responses, traits=("agents-sdk:run:",)
    ),
    "google-genai": Scenario("google_genai", stand_ins.gemini, overlaps=False),
    "boto3": Scenario("boto3", stand_ins.bedrock, traits=("vnd.amazon.eventstream",)),
    "mcp-stateless": Scenario("mcp", None, "stateless", ("server/discover", "progressToken")),
    "mcp-session": Scenario("mcp", None, "session", ("mcp-session-id", "progressToken")),
    "mcp-sse": Scenario("mcp", None, "sse", ("?session_id=", "progressToken"), overlaps=False),
}
