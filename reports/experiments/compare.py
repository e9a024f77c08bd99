"""Outlines what `compare` found."""

from collections.abc import Iterator
from dataclasses import replace

from ...trajectory.compare.comparison import Comparison
from ...trajectory.compare.confirming import Confirmation
from ...trajectory.compare.describing import describe, p_value
from ...trajectory.compare.ranking import Suspect
from ...trajectory.compare.statistics import Estimate
from .groups import group_table
from .outline import Cell, Look, Outline, Section, Table, by_judgement

_MOST_DEPARTURES = 5


def compare_outline(comparison: Comparison, confirmation: Confirmation | None) -> Outline:
    ranking = comparison.ranking
    headline = "Nothing stands out"
    if ranking.stories:
        headline = f"Top suspect: {describe(ranking.stories[0].cause)}"
    sections = [Section(table=group_table(comparison.groups)), *_suspects(comparison)]
    if comparison.departures:
        sections.append(_departures(comparison))
    if confirmation:
        command, explanation = confirmation.command, confirmation.explanation
        sections.append(Section("To confirm the first:", command=command, notes=[explanation]))
    appendix = [
        Section(notes=[f"Each p-value is corrected for {ranking.candidates:,} candidates."])
    ]
    if left_out := comparison.left_out:
        rows = [
            [Cell(run.title, opens=(run, None)), Cell(run.judgement.reason)] for run in left_out
        ]
        appendix.append(Section("Left out", Table(["run", "why"], rows)))
    return Outline(
        "compare",
        headline,
        sections,
        ends_with_headline=False,
        appendix=appendix,
        totals=by_judgement(dict.fromkeys([*comparison.runs, *left_out])),
        warnings=[] if comparison.has_enough_runs else [_advice(comparison)],
    )


def _suspects(comparison: Comparison) -> Iterator[Section]:
    ranking = comparison.ranking
    among = f"among {ranking.candidates:,} candidates"
    header = ["", "", comparison.failed.name, comparison.passed.name, "p"]
    rows: list[list[Cell]] = []
    for number, story in enumerate(ranking.stories, 1):
        rows.append(_row(comparison, story.cause, f"{number}. ", "strong"))
        rows += [_row(comparison, effect, "   + ", "effect") for effect in story.effects]
    if rows:
        heading = f"Suspects {among} (+ comes with it, or after it)"
        yield Section(heading, Table(header, rows, long_column=1))
    else:
        yield Section(f"Nothing stands out {among}.", notes=[_advice(comparison)])
    if leads := [_row(comparison, lead, "", "") for lead in ranking.leads]:
        yield Section("Could be chance; more runs would tell", Table(header, leads, long_column=1))


def _departures(comparison: Comparison) -> Section:
    failed = sum(run.judgement.passed is False for run in comparison.runs)
    rows: list[list[Cell]] = []
    for each in comparison.departures[:_MOST_DEPARTURES]:
        verb = "leaves out" if each.is_left_out else "adds"
        count = Cell(f"{len(each.runs)} of {failed}", runs=dict.fromkeys(each.runs))
        rows.append([count, Cell(f"the model {verb} a call to `{each.tool}`")])
    header = ["failed runs", "unlike every passed run of the same task"]
    return Section("What the failed runs did otherwise", Table(header, rows))


def _row(comparison: Comparison, suspect: Suspect, prefix: str, look: Look) -> list[Cell]:
    cells = [
        Cell(prefix + suspect.trait.kind, look="pill"),
        Cell(describe(suspect), look=look),
    ]
    for group, tone in ((comparison.failed, "bad"), (comparison.passed, "good")):
        runs = comparison.runs_behind(suspect, group)
        share = Estimate(len(runs) / group.size, None, None)
        count = Cell(f"{len(runs)}/{group.size}", share=share, tone=tone, runs=runs)
        cells.append(replace(count, among=group.runs, sought=_sought(suspect)))
    return [*cells, Cell(p_value(suspect.p))]


def _sought(suspect: Suspect) -> str:
    """Give the text by which a suspect can be found in a run, if it has one."""
    trait = suspect.trait
    if trait.relation not in ("is", "contains") or not isinstance(trait.parsed_value, str):
        return ""
    return suspect.words or trait.parsed_value


def _advice(comparison: Comparison) -> str:
    if not comparison.has_enough_runs:
        return "These runs are too few to rule out chance. Record about 20, with 4 or more failed."
    return "Record more runs, or try `wiretape bisect` on a failed one."
