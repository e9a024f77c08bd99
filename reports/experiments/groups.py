"""The table of means that `compare` and `sweep` both show."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...trajectory import figures
from ...trajectory.compare.describing import p_value
from ...trajectory.compare.runs import Group
from ...trajectory.compare.statistics import Estimate
from .outline import Cell, Table


def group_table(groups: Sequence[Group]) -> Table:
    header = ["mean, 95% interval", "runs", "pass rate", "cost", "tokens", "time"]
    return Table(header, [_row(group) for group in groups])


def stated_p(p: float) -> str:
    return f"p = {p_value(p)}".replace("= <", "< ")


def _row(group: Group) -> list[Cell]:
    runs = dict.fromkeys(group.runs)
    count = f"{group.size - group.unknown} of {group.size}" if group.unknown else str(group.size)
    basis = f"{group.passed} passed, {group.failed} failed"
    if group.unknown:
        basis += f", {group.unknown} not judged"
    pass_rate = _cell(group.pass_rate, "{:.0%}".format)
    pass_rate = replace(pass_rate, share=group.pass_rate, tone="good", basis=basis, runs=runs)
    measured = dict.fromkeys(r for r in group.runs if r.judgement.passed is not None) or runs
    return [
        Cell(group.name),
        Cell(count, runs=runs),
        Cell("") if group.is_one_sided else pass_rate,
        replace(_cell(group.cost, figures.dollars), runs=measured),
        replace(_cell(group.tokens, "{:,.0f}".format), runs=measured),
        replace(_cell(group.seconds, figures.seconds), runs=measured),
    ]


def _cell(estimate: Estimate | None, shown: Callable[[float], str]) -> Cell:
    if estimate is None:
        return Cell("unknown")
    if estimate.low is None or estimate.high is None:
        return Cell(shown(estimate.value))
    return Cell(shown(estimate.value), f"{shown(estimate.low)}–{shown(estimate.high)}")
