"""Read the user's `[[stub]]` tables, which answer a tool that may not go live."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..traffic.validation import FORBID_EXTRA
from .rules import Rule


@dataclass(frozen=True)
class Stub:
    """`tool`, or `host` and `path`, choose the calls. `method` and `arguments` narrow them."""

    __pydantic_config__ = FORBID_EXTRA

    tool: str | None = None
    host: str | None = None
    path: str | None = None
    method: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict[str, Any])
    result: Any = None
    status: int | None = None

    def __post_init__(self) -> None:
        if bool(self.tool) == bool(self.host or self.path):
            raise ValueError("a stub needs either a tool, or a host and a path")
        if self.tool and (self.method or self.status is not None):
            raise ValueError("method and status go with a host and a path, not with a tool")
        if self.status is not None and not 200 <= self.status <= 599:
            raise ValueError("status must be from 200 to 599")
        try:
            json.dumps([self.arguments, self.result], allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("JSON has no dates, times, inf or nan: put it in quotes") from None
        _ = self.addresses

    def __str__(self) -> str:
        name = f"tool `{self.tool}`" if self.tool else f"{self.host or ''}{self.path or ''}"
        arguments = json.dumps(self.arguments, ensure_ascii=False) if self.arguments else None
        return " ".join(filter(None, [self.method, name, arguments]))

    @cached_property
    def addresses(self) -> list[Rule]:
        """Read its host and path as those of an `ignore` rule are read."""
        return [] if self.tool else Rule(self.host, self.path).as_meant()
