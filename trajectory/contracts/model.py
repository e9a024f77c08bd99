"""A contract as its file spells it, and what checking one gives."""

import json
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Ge, MinLen
from pydantic import AfterValidator, AllowInfNan, StrictBool, StrictFloat, StrictInt, computed_field

from ...traffic.text import first_few
from ...traffic.user_names import checked
from ...traffic.user_patterns import as_meant
from ...traffic.validation import FORBID_EXTRA, as_json
from ...traffic.wire.fieldpath import FieldPath
from ...traffic.wire.jsontree import Json

type Status = Literal["pass", "fail", "unknown"]

Name = Annotated[str, MinLen(1), AfterValidator(checked)]
Pattern = Annotated[str, AfterValidator(as_meant)]
Count = Annotated[StrictInt, Ge(0)]
Number = Annotated[StrictFloat, AllowInfNan(False)]
Amount = Annotated[Number, Ge(0)]


@dataclass(frozen=True)
class OrderRule:
    first: Name
    then: Name


@dataclass(frozen=True)
class ArgumentRule:
    tool: Name
    path: Annotated[str, MinLen(1)]
    equals: Any = None
    one_of: tuple[Any, ...] | None = None
    matches: Pattern | None = None
    not_matches: Pattern | None = None
    min: Number | None = None
    max: Number | None = None

    def __post_init__(self) -> None:
        _ = self.place  # Raises if `path` is not one.
        conditions = (self.equals, self.one_of, self.matches, self.not_matches, self.min, self.max)
        if all(condition is None for condition in conditions):
            raise ValueError("give one of equals, one_of, matches, not_matches, min, max")
        try:
            json.dumps([self.equals, self.one_of], allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("equals and one_of take JSON values: put a date in quotes") from None

    @property
    def place(self) -> FieldPath:
        return FieldPath(self.path if self.path.startswith("$") else f"$.{self.path}")


@dataclass(frozen=True)
class Contract:
    __pydantic_config__ = FORBID_EXTRA

    require_tools: tuple[Name, ...] = ()
    forbid_tools: tuple[Name, ...] = ()
    max_calls: dict[Name, Count] = field(default_factory=dict[str, int])
    order: tuple[OrderRule, ...] = ()
    arguments: tuple[ArgumentRule, ...] = ()
    allowed_models: tuple[Name, ...] | None = None
    allowed_hosts: tuple[Name, ...] | None = None
    exit_code: StrictInt | None = None
    no_errors: StrictBool = False
    max_steps: Count | None = None
    max_model_calls: Count | None = None
    max_tool_calls: Count | None = None
    max_duration: Amount | None = None
    max_tokens: Count | None = None
    max_cost: Amount | None = None
    no_stale: StrictBool = False


@dataclass(frozen=True, slots=True)
class RuleResult:
    rule: str = field(default="", kw_only=True)
    """Its key in a contract, which `check` fills in."""
    subject: str
    """What the rule was given, such as a tool's name or a ceiling."""
    status: Status
    message: str
    steps: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.rule} {self.subject}".strip()

    @property
    def located_message(self) -> str:
        """The message, with the steps that broke the rule."""
        if self.status == "pass" or not self.steps:
            return self.message
        first, *rest = self.steps
        others = f" (also at {first_few(rest, 5)})" if rest else ""
        return f"step {first}: {self.message}{others}"

    @computed_field
    @property
    def step(self) -> int | None:
        return self.steps[0] if self.steps else None

    def as_json(self) -> dict[str, Json]:
        return as_json(self)
