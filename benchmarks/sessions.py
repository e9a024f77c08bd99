"""Record long sessions of coding agents in real projects, and replay them with only a workspace.

    uv run python benchmarks/sessions.py [--runs N] [--changes N] [--project NAME] [AGENT...]

Each agent finds and mends a planted bug, told what to do by a scripted stand-in for a model. It is
replayed in place, and in a fresh clone with the cassette committed and another folder, home, user,
date, file system and Python.

Further replays in a clone each have one real change, drawn by a seed. Most are of a small agent
whose code can be changed too: `own-inside` has it in the workspace, and `own-outside` does not.

Exits 1 unless every unchanged replay was green, and every changed one was red with a root finding
that shows the change or names its file.

Needs Linux with user namespaces, git, ripgrep, npm and uv. Only the installation uses the network.
"""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import click
from third_party import harness, install
from third_party.harness import Cell
from third_party.replies import Json
from third_party.sessions import changes, own
from third_party.sessions.changes import Outcome
from third_party.sessions.projects import PROJECTS, Project
from third_party.sessions.tools import TOOLS
from third_party.sessions.trial import Session, why_not_green
from third_party.table import AGENTS, Agent
from third_party.trial import RecordingError

THIRD_PARTY = [agent for agent in AGENTS if agent.name in TOOLS]
AGENTS_BY_NAME = {agent.name: agent for agent in [*THIRD_PARTY, own.INSIDE, own.OUTSIDE]}
HEADINGS = ["Agent", "Project", "Tool calls", "Green in place", "Green in a fresh clone"]
CHANGE_HEADINGS = ["Change", "Red", "Named", "Named only by its file"]
OWN_SHARE = 10
"""The small agent is quick, so it gets this many changes for each one of another agent's."""

type Outcomes = list[tuple[str, Outcome]]


def count_green(session: Session, replay: Callable[[str], Json], label: str, runs: int) -> Cell:
    green = 0
    for number in range(1, runs + 1):
        problem = why_not_green(replay(f"{label}-{number}"))
        click.echo(f"{session.name}, {label} {number}: {problem or 'green'}", err=True)
        if not problem:
            green += 1
    return Cell(f"{green} of {runs}", green == runs)


def measure(session: Session, runs: int) -> list[Cell]:
    """Run one session, and return its row of the table."""
    row = [Cell(session.agent.name), Cell(session.project.name)]
    try:
        row.append(Cell(str(session.record())))
    except RecordingError as error:
        return [*row, harness.not_recorded(error, session.output)]
    row.append(count_green(session, session.replay_in_place, "in-place", runs))
    row.append(count_green(session, session.replay_in_a_clone, "clone", runs))
    return row


def try_changes(session: Session, count: int, seed: int) -> Outcomes:
    outcomes: Outcomes = []
    for number, (kind, change) in enumerate(changes.draw(session, count, seed), 1):
        outcome = change.outcome(session.replay_in_a_clone(f"change-{number}", change.make))
        what = f"{kind}: {change.summary}"
        click.echo(f"{session.name}, change {number}: {outcome}: {what}", err=True)
        outcomes.append((kind, outcome))
    return outcomes


def rows_by_kind(outcomes: Outcomes) -> list[list[Cell]]:
    by_kind = defaultdict[str, Counter[Outcome]](Counter)
    for kind, outcome in sorted(outcomes):
        by_kind[kind][outcome] += 1
    by_kind["all"] = Counter(outcome for _, outcome in outcomes)
    rows = []
    for kind, counts in by_kind.items():
        total = counts.total()
        red, named = total - counts["not red"], counts["shown"] + counts["file"]
        cells = [Cell(f"{count} of {total}", count == total) for count in (red, named)]
        rows.append([Cell(kind), *cells, Cell(str(counts["file"]))])
    return rows


def deal(count: int, pairs: list[tuple[Agent, Project]]) -> Counter[int]:
    """Share the changes out among the sessions, by their places in the list."""
    turns = list(range(len(pairs)))
    turns += [turn for turn in turns if pairs[turn][0] not in THIRD_PARTY] * (OWN_SHARE - 1)
    return Counter(islice(cycle(turns), count))


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(AGENTS_BY_NAME)), metavar="[AGENT]...")
@click.option(
    "--project",
    "project_names",
    multiple=True,
    type=click.Choice(list(PROJECTS)),
    help="Work only in this project.",
)
@click.option("--runs", type=click.IntRange(1), default=10, help="Replays of each. Default: 10.")
@click.option(
    "--changes",
    "change_count",
    type=click.IntRange(0),
    default=144,
    help="Changed replays, over all sessions. Default: 144.",
)
@click.option("--seed", type=int, default=1, help="Chooses the changes. Default: 1.")
@harness.jobs_option
@harness.keep_option
@harness.wiretape_option
@harness.install_dir_option
def main(
    names: tuple[str, ...],
    project_names: tuple[str, ...],
    runs: int,
    change_count: int,
    seed: int,
    jobs: int,
    keep: Path | None,
    wiretape: str,
    install_dir: Path,
) -> None:
    wiretape = harness.find_program(wiretape)
    harness.check_programs()
    harness.find_program("rg")
    agents = [AGENTS_BY_NAME[name] for name in dict.fromkeys(names or AGENTS_BY_NAME)]
    projects = [PROJECTS[name] for name in dict.fromkeys(project_names or PROJECTS)]

    install.install_projects(install_dir)
    for agent in agents:
        if agent in THIRD_PARTY:
            install.install_agent(agent, install_dir / agent.name)
    harness.leave_network()

    def run(agent: Agent, project: Project, count: int) -> tuple[list[Cell], Outcomes]:
        kind = Session if agent in THIRD_PARTY else own.OwnSession
        with harness.folders(f"{agent.name}-{project.name}", keep) as (scratch, output):
            session = kind(agent, project, wiretape, install_dir, scratch, output)
            row = measure(session, runs)
            # Where an unchanged replay is red too, a red one would prove nothing.
            return row, try_changes(session, count, seed) if row[-1].passed else []

    started = time.monotonic()
    pairs = [(a, p) for a in agents for p in projects if a in THIRD_PARTY or p in own.PROJECTS]
    counts = deal(change_count, pairs)
    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda n: run(*pairs[n], counts[n]), range(len(pairs))))
    rows = [row for row, _ in results]
    harness.print_table(HEADINGS, rows)
    if outcomes := [outcome for _, some in results for outcome in some]:
        click.echo()
        harness.print_table(CHANGE_HEADINGS, changed := rows_by_kind(outcomes))
        rows += changed
    click.echo(f"It took {time.monotonic() - started:.0f} s.", err=True)
    if not harness.all_passed(rows):
        sys.exit(1)


if __name__ == "__main__":
    main()
