"""What `bisect` found, as lines for a terminal and as the outline of a page."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...replay.rewriting.fork import Live
from ...reports.experiments.outline import (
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
from ...reports.terminal.layout import columns, fit, table
from ...reports.terminal.style import style, unstyled
from ...runner.experiments.bisecting import BisectResult
from ...traffic.text import plural, printable
from ...trajectory.compare.judging import Judgement
from ...trajectory.compare.runs import summarise
from ...trajectory.model import Trajectory

_HEADER = ("live from step", "passed", "failed", "unknown")


def bisect_lines(result: BisectResult, cassette: Path, live: Live) -> Iterator[str]:
    counts = Counter((fork.step, fork.passed) for fork in result.forks)
    rows: list[list[str]] = []
    for step in sorted({step for step, _ in counts}):
        numbers = [str(counts[step, passed] or "") for passed in (True, False, None)]
        rows.append([str(step), *numbers])
    if rows:
        yield from table([list(_HEADER), *rows])
        yield ""
    yield from _conclusion(result)
    yield from _doubts(result, live)
    if result.rescued:
        yield ""
        yield "A rescued run is kept. To see what it did otherwise:"
        yield printable("  " + shlex.join(["wiretape", "diff", str(cassette), str(result.rescued)]))


def bisect_outline(
    result: BisectResult, cassette: Path, recorded: Trajectory, live: Live
) -> Outline:
    failed = summarise(str(cassette), recorded, Judgement(False))
    headline, *details = unstyled(_conclusion(result))
    if result.outline:  # The terminal's lines are cut to its width.
        details = [result.outline.title, *result.outline.lines]
    live_here = "The fork went live here. The steps before it were replayed."
    marks = {f.run: [StepMark(f.step, "live from here", "warn", live_here)] for f in result.forks}
    if result.step:
        marks[failed] = [StepMark(result.step, "doomed", "bad", headline)]
    rows: list[list[Cell]] = []
    for step in sorted({fork.step for fork in result.forks}):
        cells = [Cell(str(step), opens=(failed, step))]
        for passed, tone in TONES.items():
            own = [f.run for f in result.forks if f.step == step and f.passed is passed]
            cells.append(counting(dict.fromkeys(own), tone))
        rows.append(cells)
    where = Cell(
        f"Step {result.step}" if result.step else cassette.name, opens=(failed, result.step)
    )
    forks = dict.fromkeys(fork.run for fork in result.forks)
    sections = [
        Section(quote="\n".join(map(str.strip, details))),
        Section("Forks", Table(_HEADER, rows)),
    ]
    return Outline(
        f"bisect of {cassette.name}",
        headline.removesuffix("."),
        sections,
        totals=[("The failed run", where), *by_judgement(forks)],
        warnings=[*stopped_early(result.stopped), *_doubts(result, live)],
        marks=marks,
    )


def _doubts(result: BisectResult, live: Live) -> Iterator[str]:
    if unknown := [fork for fork in result.forks if fork.passed is None]:
        count, first = plural(len(unknown), "fork"), unknown[0]
        yield printable(f"{count} could not be judged. At step {first.step}, {first.reason}")
        if live == "llm":
            yield "A frozen tool answers only its recorded calls. Try --live all."
    elif result.verdict in ("likely", "unknown"):
        yield "More forks would tell: see --repeats, --max-forks and --max-cost."


def _conclusion(result: BisectResult) -> Iterator[str]:
    confidence = f"{min(result.confidence or 0, 0.99):.0%} confidence"
    if result.outline:
        verb = "doomed" if result.verdict == "found" else "probably doomed"
        yield style(f"Step {result.step} {verb} the run ({confidence}).", bold=True)
        for line in (result.outline.title, *result.outline.lines[-4:]):
            yield f"  {fit(line, columns() - 2)}"
    elif result.verdict == "never":
        yield style(f"No single step doomed the run ({confidence}).", bold=True)
        reasons = Counter(fork.reason for fork in result.forks if fork.passed is False)
        for reason, count in reasons.most_common(3):
            yield printable(f"  {plural(count, 'fork')} failed: {reason}")
        yield "No fork passed. Look for a bug in the application, a tool, the prompt or the judge."
    elif result.verdict == "chance":
        yield style("No single step doomed the run.", bold=True)
        yield "Given the very same answers, it sometimes passes. The cause is not in its calls."
    elif result.verdict == "gradual":
        yield style(f"No single step doomed the run ({confidence}).", bold=True)
        yield "The chance to pass fades over many steps."
    else:
        yield style("These forks do not settle which step doomed the run.", bold=True)
        if any(fork.passed for fork in result.forks):
            yield f"The likeliest steps are {', '.join(map(str, result.likeliest_steps))}."
