"""What one span holds of a call to a model, in either convention."""

from dataclasses import dataclass, field
from typing import Literal

from ...providers import anthropic, openai_chat
from ...providers.shapes import Object, at, obj
from ...providers.step import Message, Reply, Tool
from ...wire.jsontree import Json
from .otlp import Span

type Gap = Literal["hidden", "cut", "dropped", "unanswered"]
"""Why the messages or the reply are missing: a switch, one of two limits, or no reply came."""


@dataclass(eq=False)
class ModelCall:
    span: Span
    model: str | None = None
    """The one that was asked for."""
    instructions: list[str] = field(default_factory=list[str])
    """The pieces of a system prompt that came apart from the messages."""
    messages: list[Message] = field(default_factory=list[Message])
    tools: list[Tool] | None = None
    """`None` if the span does not tell."""
    parameters: Object = field(default_factory=dict[str, Json])
    is_whole: bool = False
    """Whether the span has the request itself, and so every parameter."""
    reply: Reply = field(default_factory=Reply)
    result_values: dict[str | None, Json] = field(default_factory=dict[str | None, Json])
    """By the call's ID, the results that the span has as values, and not as the model read them."""
    gap: Gap | None = None


def read_tool(definition: Json) -> Tool:
    """Read a tool's definition. Instrumentations keep it in its provider's layout."""
    if at(definition, "input_schema") is not None:
        return anthropic.read_tool(definition)
    tool = openai_chat.read_tool(definition)
    schema = obj(definition, "parameters_json_schema") or obj(definition, "inputSchema")
    return Tool(tool.name, tool.description, tool.parameters or schema or None)
