"""Collects the parts of a message while a provider's module reads them."""

from dataclasses import dataclass, field, replace

from .step import Attachment, Message, Reply, Role, ToolCall, ToolResult

MEDIA = {"image": "image", "audio": "audio", "video": "video", "document": "file"}
"""The kind of attachment that each of these common words stands for."""

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "model": "assistant",
    "chatbot": "assistant",
    "tool": "tool",
    "function": "tool",
}


@dataclass(slots=True)
class Parts:
    texts: list[str] = field(default_factory=list[str])
    thoughts: list[str] = field(default_factory=list[str])
    attachments: list[Attachment] = field(default_factory=list[Attachment])
    calls: list[ToolCall] = field(default_factory=list[ToolCall])
    results: list[ToolResult] = field(default_factory=list[ToolResult])
    hosted_calls: list[ToolCall] = field(default_factory=list[ToolCall])
    """These and their results belong to the `Reply`, and not to its message."""
    hosted_results: list[ToolResult] = field(default_factory=list[ToolResult])

    def as_message(self, role: str, separator: str = "\n") -> Message:
        """Join the parts. `role` is the provider's own word."""
        text = separator.join(filter(None, self.texts))
        neutral_role = _ROLES.get(role.lower(), "user")
        if self.results and not (text or self.attachments or self.calls):
            neutral_role = "tool"
        return Message(
            role=neutral_role,
            text=text,
            reasoning=separator.join(filter(None, self.thoughts)),
            attachments=tuple(self.attachments),
            tool_calls=tuple(self.calls),
            tool_results=tuple(self.results),
        )

    def in_reply(self, reply: Reply) -> Reply:
        """Add the hosted tools, and the message unless it is empty. Nothing separates its parts."""
        message = self.as_message("assistant", separator="")
        return replace(
            reply,
            message=None if message == Message("assistant") else message,
            hosted_calls=tuple(self.hosted_calls),
            hosted_results=tuple(self.hosted_results),
        )

    def as_result(
        self, call_id: str | None, name: str | None, is_error: bool = False
    ) -> ToolResult:
        text = "\n".join(filter(None, self.texts))
        return ToolResult(call_id, name, text, is_error, tuple(self.attachments))
