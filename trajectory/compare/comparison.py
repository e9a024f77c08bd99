"""Compares many runs: reads them one by one, splits them in two, and ranks the suspects."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...settings.model import Settings
from ...traffic.cassette.model import Cassette
from ...traffic.errors import CassetteError, WiretapeError
from ...traffic.text import plural
from ...traffic.validation import as_json
from ...traffic.wire.jsontree import Json
from ..model import Trajectory
from ..service.recording import Recording
from .describing import describe
from .judging import Judgement, PassCriteria
from .ranking import Ranker, Ranking, Suspect
from .runs import Group, RunSummary, group_of, judged, summarise
from .statistics import SIGNIFICANT, fisher
from .table import TraitTable, run_set
from .tool_habits import Departure, ToolsAsked, departures
from .traits import traits_of


@dataclass(frozen=True)
class Comparison:
    runs: list[RunSummary]
    """Run N of the table is `runs[N]`."""
    table: TraitTable
    failed: Group
    """Of two folders, the one that passes less often."""
    passed: Group
    left_out: list[RunSummary]
    ranking: Ranking
    departures: Sequence[Departure] = ()
    """What the failed runs did otherwise, if the top suspect is a model."""

    @property
    def groups(self) -> list[Group]:
        return [self.failed, self.passed, group_of("all", self.runs)]

    @property
    def has_enough_runs(self) -> bool:
        """Tell whether even a perfect split could stand out."""
        failed, passed = self.failed.size, self.passed.size
        return fisher(failed, failed, 0, passed) <= SIGNIFICANT / 10

    def runs_behind(self, suspect: Suspect, group: Group) -> dict[RunSummary, int | None]:
        """Give the group's runs that the suspect holds for, each with the step where it shows."""
        moments, members = self.table.moments(suspect.trait), set(group.runs)
        found: dict[RunSummary, int | None] = {}
        for number, run in enumerate(self.runs):
            if suspect.runs >> number & 1 and run in members:
                found[run] = moments[number].step if number in moments else None
        return found

    def as_json(self) -> dict[str, Json]:
        stories = self.ranking.stories
        suspects: list[Json] = [self._suspect_json(story.cause, None) for story in stories]
        for index, story in enumerate(stories):
            suspects += [self._suspect_json(effect, index) for effect in story.effects]
        return {
            "suspects": suspects,
            "leads": [self._suspect_json(lead, None) for lead in self.ranking.leads],
            "departures": [
                {"tool": d.tool, "left_out": d.is_left_out, "runs": [r.as_json() for r in d.runs]}
                for d in self.departures
            ],
            "candidates": self.ranking.candidates,
            "groups": [as_json(group) for group in self.groups],
            "left_out": [{**r.as_json(), "reason": r.judgement.reason} for r in self.left_out],
        }

    def _suspect_json(self, suspect: Suspect, follows: int | None) -> Json:
        behind = self.runs_behind(suspect, self.failed)
        return {
            "kind": suspect.trait.kind,
            "subject": suspect.trait.subject,
            "relation": suspect.trait.relation,
            "value": suspect.words or suspect.trait.parsed_value,
            "absent": suspect.absent,
            "failed": suspect.failed,
            "passed": suspect.passed,
            "p": suspect.p,
            "follows": follows,
            "text": describe(suspect),
            "runs": [{**run.as_json(), "step": step} for run, step in behind.items()],
        }


def compare(
    cassettes: Iterable[tuple[Path, Cassette | CassetteError]],
    criteria: PassCriteria,
    settings: Settings,
    folders: Sequence[Path] = (),
    *,
    on_run: Callable[[RunSummary, Trajectory], None] | None = None,
) -> Comparison:
    """Split the runs by the criteria, or by which of two `folders` they are in.

    A cassette that could not be read is given as its error, and is left out. No trajectory is
    kept: `on_run` gets each as it is read.
    """
    table = TraitTable()
    runs: list[RunSummary] = []
    left_out: list[RunSummary] = []
    asked: list[ToolsAsked] = []
    for path, cassette in cassettes:
        if isinstance(cassette, CassetteError):
            left_out.append(RunSummary(str(path), Judgement(None, str(cassette).removesuffix("."))))
            continue
        for trajectory in Recording(cassette, settings).runs():
            run = summarise(str(path), trajectory, criteria.judge(trajectory))
            run = replace(run, trajectory=None)
            if on_run:
                on_run(run, trajectory)
            if run.judgement.passed is None and not (folders and cassette.closing):
                left_out.append(run)
                continue
            runs.append(run)
            asked.append(ToolsAsked.of(trajectory))
            table.add_run(traits_of(trajectory, settings))
    _check_count(runs, left_out)
    failed, passed = _by_folder(runs, folders) if folders else _by_judgement(runs)
    members = set(failed.runs)
    ranker = Ranker(table, run_set([n for n, run in enumerate(runs) if run in members]))
    ranking = ranker.rank()
    blames_a_model = any(story.cause.trait.kind == "model" for story in ranking.stories[:1])
    found = departures(runs, asked) if blames_a_model else []
    return Comparison(runs, table, failed, passed, left_out, ranking, found)


def _check_count(runs: list[RunSummary], left_out: list[RunSummary]) -> None:
    if len(runs) >= 2:
        return
    message = f"compare needs at least two runs, and has {len(runs)}."
    if not left_out:
        raise WiretapeError(f"{message} Record more with: wiretape record DIR --repeat 20 -- CMD")
    first = left_out[0]
    raise WiretapeError(
        f"{message} {plural(len(left_out), 'run')} could not be judged, "
        f"such as {first.title}: {first.judgement.reason}."
    )


def _by_judgement(runs: list[RunSummary]) -> tuple[Group, Group]:
    failed, passed = judged(runs, False), judged(runs, True)
    if not failed:
        sign = "an error" if runs[0].conversation else "the exit code"
        raise WiretapeError(
            f"no run failed: all {len(runs)} passed, so there is nothing to tell apart. "
            f"If {sign} does not show the failure, give --expect FILE or --check FILE."
        )
    if not passed:
        raise WiretapeError(
            f"no run passed: all {len(runs)} failed, so there is nothing to tell apart. "
            f"The first is {failed[0].title}: {failed[0].judgement.reason}."
        )
    group = partial(group_of, is_one_sided=True)
    return group("failed", failed), group("passed", passed)


def _by_folder(runs: list[RunSummary], folders: Sequence[Path]) -> tuple[Group, Group]:
    groups: list[Group] = []
    for folder in folders:
        inside = [run for run in runs if Path(run.name).is_relative_to(folder)]
        if not inside:
            raise WiretapeError(f"{folder} holds no finished run of its own")
        groups.append(group_of(str(folder), inside))
    first, second = groups
    if first.pass_rate and second.pass_rate and first.pass_rate.value < second.pass_rate.value:
        return first, second
    return second, first
