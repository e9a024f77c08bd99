from pathlib import Path
from typing import Any

import click

from ...replay.rewriting.fork import Live
from ...reports.html.experiment import experiment_page
from ...runner.experiments.bisecting import Bisection
from ...runner.experiments.keeping import unused_path
from ...runner.experiments.search import MOST_FORKS, REPEATS
from ...runner.experiments.trials import Trials, load_scenario
from ...runner.spec import Agent
from ...runner.surroundings.site import FileOptions
from ...settings.file import load_settings
from ...traffic import validation
from ...traffic.cassette.versions import version_of
from ...traffic.errors import WiretapeError
from ...trajectory.compare.judging import read_criteria
from .. import experiments, options
from ..output import check_output, print_result
from ..views.bisect import bisect_lines, bisect_outline


@click.command("bisect")
@options.cassette
@experiments.judging
@experiments.judge_command
@click.option(
    "--live",
    type=click.Choice(["all", "llm"], case_sensitive=False),
    default="all",
    help="Which calls of a fork go live: all (the default), or model calls only.",
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    default=REPEATS,
    metavar="N",
    help=f"Fork at most N times at any one step. Default: {REPEATS}.",
)
@click.option(
    "--max-forks",
    type=click.IntRange(1, 10_000),
    default=MOST_FORKS,
    metavar="N",
    help=f"Fork at most N times in all. Default: {MOST_FORKS}.",
)
@options.max_cost
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="NEW",
    help="Where to keep the rescued run. Default: rescued-1.jsonl, or the next free number.",
)
@options.overwrite
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 256),
    default=1,
    metavar="N",
    help="How many forks run at once. More than 1 is faster, and makes more live calls.",
)
@experiments.timeout
@options.html
@options.as_json
@options.route
@options.files
@options.matching
@options.agent
def command(
    path: Path,
    expect: Path | None,
    contract: Path | None,
    judge_command: str | None,
    live: Live,
    repeats: int,
    max_forks: int,
    max_cost: float | None,
    output: Path | None,
    overwrite: bool,
    jobs: int,
    timeout: float,
    html: Path | None,
    as_json: bool,
    words: tuple[str, ...],
    files: FileOptions,
    **flags: Any,
) -> int:
    """Find the step after which a failed run could no longer be rescued.

    It forks the run at different steps, LIVE, until the evidence is clear.
    """
    agent = Agent(words, files, output="captured", timeout=timeout)
    settings = load_settings().with_flags(**flags)
    criteria = read_criteria(expect, contract)
    scenario = load_scenario(str(path), path, settings, agent, criteria, judge_command)
    output = output or unused_path(Path(), "rescued")
    check_output(output, [path], is_cassette=True)
    if output.exists() and not overwrite:
        raise WiretapeError(f"{output} already exists. Pass --overwrite to replace it.")
    if html:
        if html.resolve() == output.resolve():
            raise WiretapeError(f"cannot write {html}: this command is given it twice")
        check_output(html, filter(None, (path, expect, contract)))
    trials = Trials([scenario], jobs, max_cost, experiments.MESSAGES)
    result = Bisection(scenario, trials, live, repeats, max_forks).run(output, version_of(output))
    lines = bisect_lines(result, path, live)
    print_result(lambda: validation.as_json(result), lines, as_json=as_json)
    if html:
        outline = bisect_outline(result, path, scenario.recorded, live)
        experiments.write_page(html, experiment_page(outline))
    return experiments.finish(result.stopped, 2 if result.verdict == "unknown" else 0)
