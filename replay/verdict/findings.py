"""The one model of a result: whatever goes wrong in a run is a `Finding`. Reports render it.

A replay's findings stand in its `Verdict`, whose JSON form is the `--report` file.
"""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple, get_args

from ...traffic.cassette.local import tool_name
from ...traffic.cassette.model import Request
from ...traffic.text import clip, excerpts, printable
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json
from ..difference import ABSENT, Difference, Side, spell
from ..matching.reasons import Tolerated

type Kind = Literal["changed", "unexpected", "exhausted", "missing", "out_of_order", "outcome"]
"""How a run differs from its cassette."""
type Mishap = Literal["crash", "timeout", "contract", "not saved", "could not run"]
"""What else keeps a run of a suite from passing."""

_LONG_TEXT = 160
_LONG_VALUE = 500
_MOST_LINES = 50


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind | Mishap
    message: str
    method: str = ""
    url: str = ""
    exchange: str | None = None
    step: int | None = None
    differences: tuple[Difference, ...] = ()
    count: int = 1
    """How often the agent made this request, its retries included."""
    follows: bool = False
    """Whether an earlier finding explains it."""
    hint: str | None = None
    changed_files: tuple[str, ...] = ()
    """The files that the run did not start with as its recording did."""
    details: tuple[str, ...] = ()
    """Lines that are quoted with it, such as the end of the agent's stderr."""
    not_accepted: str | None = None
    """Why `accept` does not take it."""

    @property
    def is_mishap(self) -> bool:
        return self.kind in get_args(Mishap.__value__)

    @property
    def is_about_files(self) -> bool:
        return any(difference.path[0] == "files" for difference in self.differences)

    @property
    def is_about_reported_result(self) -> bool:
        """Whether the agent reported another result than its recording did."""
        is_reported = any(difference.path[0] == "outcome" for difference in self.differences)
        return is_reported or self.is_about_a_reply

    @property
    def is_about_a_reply(self) -> bool:
        """Whether a service answered its client otherwise than in the recording."""
        return self.kind == "outcome" and self.step is not None

    @property
    def is_about_expectation(self) -> bool:
        """Whether the result is held to what the user expects, and not to the recording."""
        return self.kind == "outcome" and not (self.is_about_files or self.is_about_reported_result)

    @property
    def subject(self) -> str:
        """Name what it is about, in words that hold for any cassette."""
        if self.is_about_files:
            return "the run's files"
        if self.is_about_a_reply:
            return f"the service's reply to {name_of_call(self.method, self.url)}"
        if self.kind == "outcome":
            return "the agent's result"
        return name_of_call(self.method, self.url)

    @property
    def headline(self) -> str:
        if self.kind == "outcome" and not self.is_about_a_reply:
            return self.subject
        step = f"step {self.step}" if self.step else "a new call"
        return f"{step}, {self.subject}"

    def as_json(self) -> dict[str, Json]:
        return {
            "kind": self.kind,
            "exchange": self.exchange,
            "step": self.step,
            "method": self.method,
            "url": self.url,
            "message": self.message,
            "differences": [difference_json(difference) for difference in self.differences],
            "count": self.count,
            "follows": self.follows,
            "hint": self.hint,
            "changed_files": list(self.changed_files),
        }


def name_of_call(method: str, url: str) -> str:
    name = tool_name(Request(method, url))
    return f"tool `{name}`" if name else f"{method} {clip(url, 200)}"


class LiveUse(NamedTuple):
    """A place that a run reached, and for which no cassette answered."""

    way: Literal["passed", "own server", "local"]
    where: str
    process: str | None = None


@dataclass(frozen=True, slots=True)
class MaskedValue:
    """A value that could only be compared with a placeholder."""

    step: int | None
    path: str


@dataclass(frozen=True, slots=True)
class PassedHost:
    """A host that `--pass` names, and how many calls and tunnels went to it."""

    host: str
    count: int


@dataclass(frozen=True, slots=True)
class OwnServerCall:
    """A call that a server of the run answered, and how often."""

    call: str
    count: int


@dataclass(frozen=True, slots=True)
class LocalConnection:
    """Connections to this machine that carried no HTTP, such as a database's."""

    address: str
    process: str | None
    count: int


@dataclass(frozen=True, slots=True)
class Verdict:
    findings: tuple[Finding, ...]
    """The root cause comes first."""
    recorded: int
    served: int
    notes: tuple[str, ...] = ()
    redacted: tuple[MaskedValue, ...] = ()
    tolerated: tuple[Tolerated, ...] = ()
    unused_rules: tuple[str, ...] = ()
    doubt: str | None = None
    """Why the absence of findings proves nothing."""
    passed: tuple[PassedHost, ...] = ()
    own_servers: tuple[OwnServerCall, ...] = ()
    local: tuple[LocalConnection, ...] = ()
    unwatched: tuple[str, ...] = ()
    """What may have connected unseen."""
    results: Literal["text", "verdicts"] = "text"
    """How much of each tool's result was compared."""
    kept_going: bool = False
    """Whether changed requests were answered, so as to list every difference."""
    from_spans: bool = False
    """Whether the cassette was imported from spans, which hold only a part of each request."""

    @property
    def live(self) -> Counter[LiveUse]:
        uses = Counter({LiveUse("passed", each.host): each.count for each in self.passed})
        for own in self.own_servers:
            uses[LiveUse("own server", own.call)] = own.count
        for local in self.local:
            uses[LiveUse("local", local.address, local.process)] = local.count
        return uses

    @property
    def name(self) -> Literal["match", "mismatch", "unknown"]:
        if self.findings:
            return "mismatch"
        return "unknown" if self.doubt else "match"

    def as_json(self) -> dict[str, Json]:
        bindings = [each for each in self.tolerated if each.reason in ("minted", "clock")]
        return {
            "verdict": self.name,
            "findings": [finding.as_json() for finding in self.findings],
            "recorded": self.recorded,
            "served": self.served,
            "results": self.results,
            "from_spans": self.from_spans,
            "doubt": self.doubt,
            "notes": list(self.notes),
            "redacted": [asdict(each) for each in self.redacted],
            "tolerated": [{"reason": t.reason, **tolerated_json(t)} for t in self.tolerated],
            "bindings": [tolerated_json(each) for each in bindings],
            "unused_rules": list(self.unused_rules),
            "passed": [asdict(each) for each in self.passed],
            "own_servers": [asdict(each) for each in self.own_servers],
            "local": [asdict(each) for each in self.local],
            "sealed": not self.unwatched,
            "unwatched": list(self.unwatched),
        }


def tolerated_json(tolerated: Tolerated) -> dict[str, Json]:
    recorded, actual = tolerated.recorded, tolerated.actual
    if max(len(recorded), len(actual)) > _LONG_VALUE:
        recorded, actual = excerpts(recorded, actual)
    return {
        "kind": tolerated.kind,
        "recorded": recorded,
        "actual": actual,
        "step": tolerated.step,
        "path": jsontree.format_path(tolerated.path),
    }


def sides(difference: Difference) -> tuple[Side, Side]:
    """Return the two values, with long texts cut down to where they differ."""
    recorded, actual = difference.recorded, difference.actual
    if isinstance(recorded, str) and isinstance(actual, str):
        if max(len(recorded), len(actual)) > _LONG_TEXT:
            return excerpts(recorded, actual, difference.tolerated)
    return recorded, actual


def one_line(difference: Difference) -> str:
    recorded, actual = sides(difference)
    path = printable(jsontree.format_path(difference.path))
    return f"{path}: {spell(recorded, 200)} → {spell(actual, 200)}"


def difference_json(difference: Difference) -> dict[str, Json]:
    recorded, actual = sides(difference)
    change = "added" if recorded is ABSENT else "removed" if actual is ABSENT else "changed"
    return {
        "path": jsontree.format_path(difference.path),
        "change": change,
        "summary": difference.summary,
        "call": difference.call,
        "lines": _lines_json(difference),
        "recorded": _reportable(recorded),
        "actual": _reportable(actual),
    }


def _lines_json(difference: Difference) -> Json:
    if (lines := difference.changed_lines) is None:
        return None
    old, new = ([clip(line, _LONG_VALUE) for line in side[:_MOST_LINES]] for side in lines)
    return {"recorded": [*old], "actual": [*new]}


def _reportable(side: Side) -> Json:
    return None if side is ABSENT else jsontree.standard(side)
