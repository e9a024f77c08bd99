"""The user's settings. docs/reference/settings.md lists them."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..traffic.cassette.model import Request, Response, Via
from ..traffic.passing import host_and_port, parse_entry, passing_entry
from ..traffic.side_traffic import ACCEPTED, side_traffic
from ..traffic.validation import FORBID_EXTRA
from .rules import Rule
from .stubs import Stub


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    cached: float | None = None

    def __post_init__(self) -> None:
        if not all(0 <= price < 1e9 for price in (self.input, self.output, self.cached or 0)):
            raise ValueError("a price cannot be negative")


@dataclass(frozen=True)
class Settings:
    __pydantic_config__ = FORBID_EXTRA

    via: Via = "both"
    routes: dict[str, str] = field(default_factory=dict[str, str])
    redact: tuple[re.Pattern[str], ...] = ()
    ignore: tuple[Rule, ...] = ()
    stubs: tuple[Stub, ...] = field(default=(), metadata={"alias": "stub"})
    passed: tuple[str, ...] = field(default=(), metadata={"alias": "pass"})
    seal: bool = True
    replay_own_servers: bool = False
    match_headers: tuple[str, ...] = ()
    record_side_traffic: bool = False
    exact: bool = False
    results: Literal["text", "verdicts"] = "text"
    keep_going: bool = False
    allow_unused: bool = False
    order: Literal["recorded", "any"] = "recorded"
    pace: Literal["fast", "recorded"] = "fast"
    grace: float = 2.0
    conversation_from: tuple[str, ...] = ()
    inbound_headers: dict[str, str] = field(default_factory=dict[str, str])
    prices: dict[str, Price] = field(default_factory=dict[str, Price])

    def __post_init__(self) -> None:
        if not 0 <= self.grace <= 3600:
            raise ValueError("grace must be from 0 to 3600 seconds")
        for entry in self.passed:
            parse_entry(entry)

    def with_flags(self, **flags: Any) -> "Settings":
        """Apply the flags that were given. Rules, routes and passed hosts add to the file's."""
        given = {name: value for name, value in flags.items() if value is not None}
        given["ignore"] = (*self.ignore, *given.get("ignore", ()))
        given["conversation_from"] = given.get("conversation_from") or self.conversation_from
        given["routes"] = self.routes | given.get("routes", {})
        given["passed"] = tuple(dict.fromkeys([*self.passed, *given.get("passed", ())]))
        return replace(self, **given)

    def side_traffic(self, request: Request) -> tuple[Rule | str, Response] | None:
        """Say why this call is no part of the trajectory, and what replay answers it with."""
        if self.passed and (address := host_and_port(request.url)):
            if entry := passing_entry(self.passed, *address):
                return f"pass {entry}", ACCEPTED
        for rule in self.ignore:
            if rule.is_whole_call and rule.applies_to(request.url):
                return rule, ACCEPTED
        known = None if self.record_side_traffic else side_traffic(request)
        return known and (known.name, known.answer)
