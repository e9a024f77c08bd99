"""What trying models showed: one table, the tests that got worse, and what changed in behaviour."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...traffic.text import first_few, plural
from ...trajectory import figures
from ...trajectory.compare.models import BehaviourChange, ModelRun, ModelsResult, TestScore
from ...trajectory.compare.runs import judged
from .groups import group_table, stated_p
from .outline import Cell, Outline, Section, Table, by_judgement

_MOST_CHANGES = 10
_MOST_REASONS = 10


def models_outline(result: ModelsResult) -> Outline:
    sections = [
        _table(result),
        _failed("Tests that got worse", result.worse, result),
        _failed("Tests that failed, perhaps by chance", result.in_doubt, result),
        _behaviour(result),
        _unknown(result),
    ]
    sections = [
        each
        for each in sections
        if each.notes or each.linked_notes or (each.table and each.table.rows)
    ]
    return Outline(
        f"trial of {first_few(result.models)}",
        _headline(result),
        sections,
        totals=by_judgement(dict.fromkeys(run.summary for run in result.runs)),
    )


def _table(result: ModelsResult) -> Section:
    means = group_table(result.variants)
    rows: list[list[Cell]] = []
    for group, (name, _, rate, *amounts) in zip(result.variants, means.rows, strict=True):
        runs = Cell(str(group.size), runs=dict.fromkeys(group.runs))
        unknown = Cell(str(group.unknown), runs=dict.fromkeys(judged(group.runs, None)))
        rows.append([name, runs, rate, unknown, *amounts])
    header = [*means.header[:3], "not judged", *means.header[3:]]
    cost = "of unknown cost" if result.spent is None else f"for {figures.dollars(result.spent)}"
    notes = [f"It made {plural(result.live_calls, 'live call')}, {cost}."]
    if stubbed := sum(run.stubbed > 0 for run in result.runs):
        notes.append(f"{plural(stubbed, 'run')} had an answer from a stub.")
    for model, tests in result.left_out.items():
        notes.append(
            f"{model} was not tried on {plural(len(tests), 'test')} with no call to the model "
            f"that it replaces: {first_few(tests)}."
        )
    return Section(table=Table(header, rows), notes=notes)


def _failed(title: str, scores: list[TestScore], result: ModelsResult) -> Section:
    rows: list[list[Cell]] = []
    for score in scores:
        failed = [run for run in _named(result, score.runs) if run.passed is False]
        count = _count(f"{score.failed} of {score.passed + score.failed}", failed)
        rows.append([Cell(score.model), count, Cell(score.test)])
    return Section(title, Table(["model", "failed", "test"], rows))


def _behaviour(result: ModelsResult) -> Section:
    rows: list[list[Cell]] = []
    for change in result.changes[:_MOST_CHANGES]:
        runs = _named(result, change.runs)
        failed = [run for run in runs if run.passed is False]
        counts = [_count_at(change, str(len(each)), each) for each in (runs, failed)]
        tests = _count_at(change, str(len(change.tests)), runs)
        summary = f"{change.summary}, in {first_few(change.tests)}"
        rows.append([Cell(change.model), tests, *counts, Cell(summary, look="sentence")])
    more = len(result.changes) - len(rows)
    table = Table(["model", "tests", "runs", "failed", "change from the recording"], rows)
    return Section("Behaviour", table, notes=[f"and {more} more, in the JSON"] if more else [])


def _unknown(result: ModelsResult) -> Section:
    by_reason = defaultdict[tuple[str, str], list[ModelRun]](list)
    for run in result.runs:
        if run.passed is None:
            by_reason[run.model, run.reason].append(run)
    notes: list[Cell] = []
    for (model, reason), runs in by_reason.items():
        tests = first_few(sorted({run.test for run in runs}), 10)
        notes.append(_count(f"{plural(len(runs), 'run')} of {model} in {tests}: {reason}", runs))
    more = len(notes) - _MOST_REASONS
    rest = [f"and {more} more, in the JSON"] if more > 0 else []
    return Section("Not judged", linked_notes=notes[:_MOST_REASONS], notes=rest)


def _named(result: ModelsResult, names: Iterable[str]) -> list[ModelRun]:
    wanted = set(names)
    return [run for run in result.runs if run.name in wanted]


def _count(text: str, runs: Sequence[ModelRun]) -> Cell:
    return Cell(text, runs=dict.fromkeys(run.summary for run in runs))


def _count_at(change: BehaviourChange, text: str, runs: Sequence[ModelRun]) -> Cell:
    """Count runs that open at the step of a change."""

    def step_in(run: ModelRun) -> int | None:
        return next((each.step for each in run.changes if each.summary == change.summary), None)

    return Cell(text, runs={run.summary: step_in(run) for run in runs})


def _headline(result: ModelsResult) -> str:
    sentences = [f"Stopped early, because {result.stopped.rstrip('.')}"] if result.stopped else []
    if not any(each.pass_rate for each in result.variants):
        return ". ".join([*sentences, "No run could be judged"])
    sentences.append(_on_the_tests(result))
    if result.in_doubt and not any(run.is_baseline for run in result.runs):
        sentences.append("Try the recorded model too, to see whether it fails as often")
    if unknown := sum(each.unknown for each in result.variants):
        sentences.append(f"{plural(unknown, 'run')} could not be judged")
    if result.winner and result.p is not None:
        p = stated_p(result.p)
        sentences.append(f"On these tests {result.winner} passes more often than every other ({p})")
    elif result.too_few:
        aim = "name a winner" if len(result.models) > 1 else "be sure of the pass rate"
        sentences.append(f"The runs are too few to {aim}")
    elif result.p is not None:
        sentences.append(f"No winner: chance could explain any lead ({stated_p(result.p)})")
    return ". ".join(sentences)


def _on_the_tests(result: ModelsResult) -> str:
    tried = plural(len({each.test for each in result.tests if each.passed or each.failed}), "test")
    worse = {each.test for each in result.worse}
    is_only_the_recorded = list(result.models) == [result.baseline]
    in_doubt = {each.test for each in result.in_doubt} - worse
    more = f", and {len(in_doubt)} more failed, perhaps by chance" if in_doubt else ""
    if worse and not is_only_the_recorded:
        return f"{len(worse)} of {tried} got worse{more}"
    if worse:
        return f"The cassettes are no longer true: {len(worse)} of {tried} failed live{more}"
    if in_doubt:
        return f"{len(in_doubt)} of {tried} failed, perhaps by chance"
    if result.exit_code or not is_only_the_recorded:
        return f"{tried} ran, and none got worse"
    if result.changes:
        return (
            f"{tried} ran, and none got worse, but some runs did not behave as their cassettes do"
        )
    return f"The cassettes are still true in {tried}"
