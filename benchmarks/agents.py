"""Record other people's agents on one machine, and replay them on another with no settings.

    uv run python benchmarks/agents.py [--runs N] [AGENT...]

Each agent mends a small repository, told what to do by a scripted stand-in for a model. The replays
have another folder, home, user, host name and date, one more commit, and a slower test. Three more
replays change the prompt, a file and a tool's argument.

Exits 1 unless every replay was green and every change was named in a single root finding.

Needs Linux with user namespaces, git, npm and uv. Only the installation uses the network.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from third_party import harness, install
from third_party.changes import CHANGES, Change
from third_party.harness import Cell
from third_party.table import AGENTS, Agent
from third_party.trial import Options, RecordingError, Trial

AGENTS_BY_NAME = {agent.name: agent for agent in AGENTS}


def replay_unchanged(trial: Trial, runs: int) -> Cell:
    green = 0
    for number in range(1, runs + 1):
        problem = trial.replay(f"replay-{number}").why_not_green()
        click.echo(f"{trial.agent.name}, replay {number}: {problem or 'green'}", err=True)
        if not problem:
            green += 1
    return Cell(f"{green} of {runs}", green == runs)


def replay_changed(trial: Trial, change: Change) -> Cell:
    replay = trial.replay("changed-" + change.name.replace(" ", "-"), change)
    problem = replay.why_not_caught(change)
    roots = len(replay.root_findings)
    if problem:
        return Cell(f"MISSED: {problem} ({roots})", False)
    return Cell(f"caught ({roots})", roots == 1)


def measure(agent: Agent, options: Options, runs: int, keep: Path | None) -> list[Cell]:
    """Run one agent's trial, and return its row of the table."""
    name = Cell(agent.name)
    with harness.folders(agent.name, keep) as (scratch, output):
        trial = Trial(agent, options, scratch, output)
        try:
            trial.record()
        except RecordingError as error:
            return [name, harness.not_recorded(error, output)]
        row = [name, replay_unchanged(trial, runs)]
        for change in CHANGES:
            row.append(replay_changed(trial, change))
        return row


def print_table(rows: list[list[Cell]]) -> None:
    headings = ["Agent", "Green replays"]
    for change in CHANGES:
        headings.append(f"Changed {change.name}")
    harness.print_table(headings, rows)
    click.echo("\nThe number of root findings is in brackets.")


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(AGENTS_BY_NAME)), metavar="[AGENT]...")
@click.option("--runs", type=click.IntRange(1), default=20, help="Replays of each. Default: 20.")
@harness.jobs_option
@harness.keep_option
@harness.wiretape_option
@click.option(
    "--cassette",
    metavar="PATH",
    default="run.jsonl",
    help="Where to record, inside the small repository. Default: run.jsonl.",
)
@harness.install_dir_option
def main(
    names: tuple[str, ...],
    runs: int,
    jobs: int,
    keep: Path | None,
    wiretape: str,
    cassette: str,
    install_dir: Path,
) -> None:
    options = Options(harness.find_program(wiretape), install_dir, cassette)
    harness.check_programs()
    agents = [AGENTS_BY_NAME[name] for name in dict.fromkeys(names or AGENTS_BY_NAME)]

    install.install_pytest(install_dir / "pytest")
    for agent in agents:
        install.install_agent(agent, install_dir / agent.name)
    harness.leave_network()

    started = time.monotonic()
    with ThreadPoolExecutor(jobs) as pool:
        rows = list(pool.map(lambda agent: measure(agent, options, runs, keep), agents))
    print_table(rows)
    click.echo(f"It took {time.monotonic() - started:.0f} s.", err=True)
    if not harness.all_passed(rows):
        sys.exit(1)


if __name__ == "__main__":
    main()
