"""What `sweep` found: whether one variant passes more often than all the others."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import computed_field

from ...traffic.text import plural
from ...trajectory.compare.runs import Group, judged
from ...trajectory.compare.statistics import SIGNIFICANT, fisher
from .groups import group_table, stated_p
from .outline import Outline, Section, by_judgement, stopped_early


@dataclass(frozen=True)
class SweepResult:
    variants: list[Group]
    """The highest pass rate first."""
    live_calls: int
    spent: float | None
    stopped: str | None

    @computed_field
    @property
    def p(self) -> float | None:
        """Test the leader against its closest rival, if they can be compared.

        The tests need no correction for their number, as the leader has to win all of them.
        """
        if len(self.variants) < 2 or not self.is_judged:
            return None
        leader, *others = [(each.passed, each.passed + each.failed) for each in self.variants]
        return max(fisher(*leader, *other) for other in others)

    @computed_field
    @property
    def winner(self) -> str | None:
        return self.variants[0].name if self.p is not None and self.p <= SIGNIFICANT else None

    @property
    def is_judged(self) -> bool:
        return all(each.pass_rate for each in self.variants)


def sweep_outline(result: SweepResult, file: str, texts: Sequence[tuple[str, str]] = ()) -> Outline:
    """`texts` are the varied file and then its variants, each with its name."""
    notes: list[str] = []
    for group in result.variants:
        if unknown := judged(group.runs, None):
            count, reason = plural(len(unknown), "run"), unknown[0].judgement.reason
            notes.append(f"{count} of {group.name} could not be judged: {reason}")
    means = Section(table=group_table(result.variants), notes=notes)
    whole = Section(notes=["Cost and tokens are those of a whole run, with its replayed steps."])
    return Outline(
        f"sweep of {file}",
        _headline(result),
        [means],
        appendix=[whole, Section("The variants", texts=texts)],
        totals=by_judgement(dict.fromkeys(run for each in result.variants for run in each.runs)),
        warnings=[*stopped_early(result.stopped), *_too_few(result)],
    )


def _too_few(result: SweepResult) -> list[str]:
    """Warn if not even a perfect lead could have stood out."""
    leader, *others = [each.passed + each.failed for each in result.variants]
    if all(fisher(leader, leader, 0, other) <= SIGNIFICANT for other in others):
        return []
    return ["The judged runs are too few for any variant to win. Raise --repeats."]


def _headline(result: SweepResult) -> str:
    if len(result.variants) < 2:
        return "No winner: there is only one variant"
    if result.p is None:
        return "No winner: a variant has no run that could be judged"
    p = stated_p(result.p)
    if result.winner:
        return f"{result.winner} passes more often than every other ({p})"
    return f"No winner: chance could explain the lead ({p})"
