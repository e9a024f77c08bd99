from pathlib import Path
from typing import Any

import click

from ...replay.rewriting.fork import Fault
from ...reports.experiments.faults import faults_outline
from ...runner.experiments.faulting import FAULTS, FaultTests
from ...runner.experiments.trials import Trials, load_scenario
from ...runner.spec import Agent
from ...runner.surroundings.site import FileOptions
from ...settings.file import load_settings
from ...traffic import validation
from ...trajectory.compare.judging import read_criteria
from .. import experiments, options
from ..output import check_output


@click.command("faults")
@options.cassette
@click.option(
    "--fault",
    "chosen",
    multiple=True,
    type=click.Choice(FAULTS, case_sensitive=False),
    help="Try only this fault. Repeatable.",
)
@click.option(
    "--times", type=click.IntRange(1), default=1, metavar="N", help="Fault a step's retries too."
)
@click.option(
    "--expect",
    type=options.FILE,
    metavar="FILE",
    help="JSON with the fields of the outcome that count. By default, all that was recorded.",
)
@options.jobs
@experiments.timeout
@options.html
@options.as_json
@options.files
@options.matching
@options.agent
def command(
    path: Path,
    chosen: tuple[Fault, ...],
    times: int,
    expect: Path | None,
    jobs: int,
    timeout: float,
    html: Path | None,
    as_json: bool,
    words: tuple[str, ...],
    files: FileOptions,
    **flags: Any,
) -> int:
    """Try a 429, a 500, a timeout and a cut reply at each step, offline.

    The agent survives a fault if it still reaches the recorded outcome.
    """
    agent = Agent(words, files, output="captured", timeout=timeout)
    settings = load_settings().with_flags(**flags)
    scenario = load_scenario(str(path), path, settings, agent, read_criteria(expect, None))
    if html:
        check_output(html, filter(None, (path, expect)))
    trials = Trials([scenario], jobs, None, experiments.MESSAGES)
    result = FaultTests(scenario, trials, chosen, times).run()
    outline = faults_outline(result, path.name)
    experiments.show(validation.as_json(result), outline, as_json=as_json, html=html)
    return experiments.finish(result.stopped, 0 if result.is_fine else 1)
