"""Keeps of each run what a comparison of many needs, and sums up a group of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...settings.model import Settings
from ...traffic.providers.shapes import as_text
from ...traffic.text import clip
from ...traffic.validation import NOT_IN_JSON
from ...traffic.wire import utf8
from ...traffic.wire.jsontree import Json
from ..model import Call, Trajectory
from ..tools import result_text
from .judging import Judgement
from .statistics import Estimate, mean, rate
from .traits import stable_name

_LONGEST_LINE = 300


@dataclass(frozen=True, slots=True)
class StepOutline:
    title: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Origin:
    """The recording that a run of an experiment departs from, and how to compare the two."""

    recorded: Trajectory
    settings: Settings


@dataclass(frozen=True, eq=False)
class RunSummary:
    name: str
    judgement: Judgement
    cost: float | None = None
    tokens: int | None = None
    seconds: float | None = None
    trajectory: Trajectory | None = None
    """For a page. `None` if it left no recording, or if it is not kept."""
    conversation: str | None = None
    """Its ID, if `name` is the path of a recording that holds other runs too."""
    origin: Origin | None = None

    @property
    def title(self) -> str:
        return f"{self.name}, conversation {self.conversation}" if self.conversation else self.name

    def as_json(self) -> dict[str, Json]:
        fields: dict[str, Json] = {"path": self.name}
        return fields | {"conversation": self.conversation} if self.conversation else fields


@dataclass(frozen=True)
class Group:
    name: str
    runs: Sequence[RunSummary] = field(metadata=NOT_IN_JSON)
    is_one_sided: bool = field(metadata=NOT_IN_JSON)
    """Whether its runs were picked for how they ended, so that its pass rate tells nothing."""
    size: int = field(metadata={"serialization_alias": "runs"})
    passed: int
    failed: int
    unknown: int
    pass_rate: Estimate | None
    cost: Estimate | None
    tokens: Estimate | None
    seconds: Estimate | None


def judged(runs: Sequence[RunSummary], passed: bool | None) -> list[RunSummary]:
    return [run for run in runs if run.judgement.passed is passed]


def group_of(name: str, runs: Sequence[RunSummary], *, is_one_sided: bool = False) -> Group:
    passed, failed = judged(runs, True), judged(runs, False)
    # A run that could not be judged is in no mean, as one that was cut short looks cheap.
    whole = passed + failed or runs
    return Group(
        name,
        runs,
        is_one_sided,
        size=len(runs),
        passed=len(passed),
        failed=len(failed),
        unknown=len(judged(runs, None)),
        pass_rate=rate(len(passed), len(passed) + len(failed)),
        cost=mean([run.cost for run in whole]),
        tokens=mean([run.tokens for run in whole]),
        seconds=mean([run.seconds for run in whole]),
    )


def summarise(
    name: str, trajectory: Trajectory, judgement: Judgement, origin: Origin | None = None
) -> RunSummary:
    totals = trajectory.totals
    return RunSummary(
        name=name,
        judgement=judgement,
        cost=None if totals.without_cost or totals.unassigned else totals.cost,
        tokens=None if totals.without_usage or totals.unassigned else totals.tokens,
        seconds=trajectory.duration,
        trajectory=trajectory,
        conversation=trajectory.conversation,
        origin=origin,
    )


def outline_of(trajectory: Trajectory, call: Call) -> StepOutline:
    lines: list[str] = []
    if call.kind == "model":
        lines += [f"{each.role}: {each.text}" for each in call.new_messages if each.text]
        if call.reply and call.reply.text:
            lines.append(call.reply.text)
    else:
        request = call.exchange.request
        lines.append(f"{request.url} {utf8.decode(request.content)}")
        if result := result_text(call):
            lines.append(f"→ {result}")
    if call.error:
        lines.append(f"error: {call.error}")
    lines = list(map(_shown, lines))
    for use in trajectory.tools_asked_by(call):
        lines.append(f"{use.name}({_shown(use.arguments)})")
        if use.result is not None:
            lines.append(f"→ {_shown(use.result)}")
    return StepOutline(stable_name(call), tuple(lines))


def _shown(value: Json) -> str:
    return clip(as_text(value), _LONGEST_LINE)
