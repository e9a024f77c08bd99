"""How often `compare` and `bisect` find a planted cause, beside Timefork on the same trials.

uv run python benchmarks/causes.py compare|bisect|growth [--timefork PYTHON]

PYTHON is that of an environment with `timefork==0.3.3`.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean, mode
from typing import Any

import click
from causes_bisect import AGENTS, STEPS, FailedRun

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness.planted_causes import CAUSES, PlantedRun, names_the_cause, trial
from harness.tool_loop import saved
from wiretape.runner.experiments.search import MOST_FORKS, REPEATS, Search
from wiretape.settings.model import Price, Settings
from wiretape.traffic.errors import WiretapeError
from wiretape.trajectory.compare.comparison import compare
from wiretape.trajectory.compare.judging import PassCriteria

SETTINGS = Settings(prices={"*": Price(1, 1)})
trials_option = click.option("--trials", default=100, show_default=True)
seed_option = click.option("--seed", default=1000, show_default=True, help="Of the first trial.")
timefork_option = click.option("--timefork", metavar="PYTHON")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("compare")
@trials_option
@seed_option
@timefork_option
@click.option("--runs", default=20, show_default=True)
@click.option("--noisy", is_flag=True, help="Let the cause and the failure part now and then.")
def compare_command(trials: int, seed: int, timefork: str | None, runs: int, noisy: bool) -> None:
    """Count the trials whose first suspect is the cause, and the alarms where there is none."""
    causes = [list(CAUSES)[n % len(CAUSES)] for n in range(trials)] + [None] * trials
    totals, ours, theirs = Counter[str](), Counter[str](), Counter[str]()
    all_made = [trial(seed + n, cause, runs, noisy=noisy) for n, cause in enumerate(causes)]
    steps = [None] * len(causes)
    if timefork:
        steps = _ask_timefork(timefork, "suspects", [_as_replies(made) for made in all_made])
    for cause, made, step in zip(causes, all_made, steps, strict=True):
        suspects = _suspects(made)
        hit, their_hit = bool(suspects), step is not None
        if cause:
            hit = hit and names_the_cause(suspects[0], cause)
            # Timefork names a step and words. The step alone counts for it.
            their_hit = step == mode([run.cause_step for run in made if run.cause_step] or [0])
        for row in (cause, "all causes") if cause else ("no cause: alarms",):
            totals[row] += 1
            ours[row] += hit
            theirs[row] += their_hit
    click.echo("| Cause | Trials | wiretape | Timefork |\n|---|---|---|---|")
    for row in (*CAUSES, "all causes", "no cause: alarms"):
        click.echo(f"| {row} | {totals[row]} | {ours[row]} | {theirs[row] if timefork else ''} |")


@main.command("bisect")
@trials_option
@seed_option
@timefork_option
def bisect_command(trials: int, seed: int, timefork: str | None) -> None:
    """Count the right answers on a simulated run of 30 steps, and what they cost."""
    seeds = range(seed, seed + trials)
    click.echo("| Agent | Search | Right | Forks | Live calls |\n|---|---|---|---|---|")
    for agent in AGENTS:
        scores = {"wiretape": [_bisected(FailedRun(agent, each)) for each in seeds]}
        for repeats in (1, 3, 5, 8) if timefork else ():
            tasks = [(agent, each, repeats) for each in seeds]
            scores[f"Timefork -r {repeats}"] = _ask_timefork(timefork, "bisect", tasks)
        for name, rows in scores.items():
            right, forks, calls = (fmean(column) for column in zip(*rows, strict=True))
            click.echo(f"| {agent} | {name} | {right:.0%} | {forks:.0f} | {calls:.0f} |")


@main.command("growth")
def growth_command() -> None:
    """Give the CPU time of the whole command on 100 and on 1,000 runs."""
    seconds: dict[int, float] = {}
    for runs in (20, 100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            for number, run in enumerate(trial(0, "argument", runs)):
                saved(Path(folder, f"{number}.jsonl"), run.cassette)
            before = _cpu_of_children()
            command = [sys.executable, "-m", "wiretape.cli", "compare", folder, "--json"]
            output = subprocess.run(command, stdout=subprocess.PIPE).stdout
            seconds[runs] = _cpu_of_children() - before
        if not names_the_cause(json.loads(output)["suspects"][0], "argument"):
            raise click.ClickException(f"the cause was not found in {runs} runs")
        click.echo(f"{runs} runs: {seconds[runs]:.1f} s")
    click.echo(f"1,000 runs take {seconds[1000] / seconds[100]:.1f}× the time of 100")


def _suspects(made: list[PlantedRun]) -> Any:
    cassettes = [(Path(str(number)), run.cassette) for number, run in enumerate(made)]
    try:
        return compare(cassettes, PassCriteria(), SETTINGS).as_json()["suspects"]
    except WiretapeError:  # No run failed.
        return []


def _bisected(run: FailedRun) -> tuple[bool, int, int]:
    search = Search(range(1, STEPS + 1), REPEATS)
    while run.forks < MOST_FORKS and (steps := search.next_steps()):
        search.add(steps[0], run.fork(steps[0]))
    answer = search.answer()
    return run.score(None if answer == "never" else answer or "unsure")


def _as_replies(made: list[PlantedRun]) -> list[dict[str, Any]]:
    runs: list[dict[str, Any]] = []
    for run in made:
        replies = [(e.response.status, e.response.body.decode()) for e in run.cassette.exchanges]
        runs.append({"failed": run.failed, "replies": replies})
    return runs


def _ask_timefork(python: str, job: str, tasks: list[Any]) -> list[Any]:
    command = [python, str(Path(__file__).with_name("causes_timefork.py")), job]
    environment = {"PATH": os.environ["PATH"], "DO_NOT_TRACK": "1"}
    text = json.dumps(tasks)
    return json.loads(subprocess.check_output(command, input=text, text=True, env=environment))


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
