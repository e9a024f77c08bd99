"""What `faults` found: what became of a run under each fault at each step."""

from dataclasses import dataclass, field

from ...replay.rewriting.fork import Fault
from ...traffic.text import first_few, plural
from ...traffic.validation import NOT_IN_JSON
from ...trajectory.compare.runs import RunSummary
from .outline import (
    TONES,
    Cell,
    Outline,
    Section,
    StepMark,
    Table,
    by_judgement,
    counting,
    stopped_early,
)

_WORDS = {True: "survived", False: "failed", None: "unknown"}


@dataclass(frozen=True)
class FaultTrial:
    step: int
    fault: Fault
    survived: bool | None
    call: str
    repeated: bool
    """Whether a tool's call was sent again, though the first may have had its effect."""
    reason: str
    run: RunSummary = field(metadata=NOT_IN_JSON)
    faulted_at: int = field(metadata=NOT_IN_JSON)
    """The step of `run` that met the fault."""
    repeated_at: int | None = field(metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class FaultsResult:
    faults: list[Fault] = field(metadata=NOT_IN_JSON)
    trials: list[FaultTrial]
    """By step, and then in the order of `faults`."""
    stopped: str | None

    @property
    def is_fine(self) -> bool:
        return all(trial.survived and not trial.repeated for trial in self.trials)


def faults_outline(result: FaultsResult, cassette: str) -> Outline:
    by_step: dict[tuple[int, str], dict[Fault, FaultTrial]] = {}
    by_reason: dict[str, list[str]] = {}
    for trial in result.trials:
        by_step.setdefault((trial.step, trial.call), {})[trial.fault] = trial
        if trial.reason:
            by_reason.setdefault(trial.reason, []).append(trial.run.name)
    rows: list[list[Cell]] = []
    for (step, call), trials in by_step.items():
        cells = [_cell(trials.get(fault)) for fault in result.faults]
        rows.append([Cell(str(step)), Cell(call), *cells])
    table = Table(["step", "call", *result.faults], rows, long_column=1)
    reasons = [Section(first_few(names, 4), quote=reason) for reason, names in by_reason.items()]
    sections = [Section(table=table), *reasons]
    totals = by_judgement({trial.run: trial.faulted_at for trial in result.trials}, "Survived")
    twice = {trial.run: trial.repeated_at for trial in result.trials if trial.repeated}
    return Outline(
        f"faults in {cassette}",
        _headline(result.trials),
        sections,
        totals=[*totals, ("Sent twice", counting(twice, "warn"))],
        warnings=stopped_early(result.stopped),
        marks={trial.run: _marks(trial) for trial in result.trials},
    )


def _marks(trial: FaultTrial) -> list[StepMark]:
    first, again = trial.faulted_at, trial.repeated_at
    marks = [StepMark(first, "fault", "warn", f"The fault was made here: {trial.fault}.")]
    if again:
        meaning = f"It repeats step {first}, whose answer was lost. Both may have had their effect."
        marks.append(StepMark(again, "sent twice", "bad", meaning))
    return marks


def _cell(trial: FaultTrial | None) -> Cell:
    if trial is None:
        return Cell("not tried")
    text = _WORDS[trial.survived] + (", sent twice" if trial.repeated else "")
    tone = "warn" if trial.survived and trial.repeated else TONES[trial.survived]
    return Cell(
        text, look="pill", tone=tone, opens=(trial.run, trial.repeated_at or trial.faulted_at)
    )


def _headline(trials: list[FaultTrial]) -> str:
    results = [trial.survived for trial in trials]
    text = f"The agent survived {results.count(True)} of {plural(len(trials), 'fault')}"
    if unknown := results.count(None):
        text += f"; {unknown} unknown"
    if repeated := sum(trial.repeated for trial in trials):
        text += f"; in {repeated}, a tool may have had its effect twice"
    return text
