import os
from contextlib import chdir
from pathlib import Path
from typing import Any

import click

from ...reports.experiments.models import models_outline
from ...reports.experiments.sweep import sweep_outline
from ...runner.experiments.model_sweep import ModelSweep
from ...runner.experiments.sweeping import Sweep
from ...runner.experiments.trials import Scenario, Trials, load_scenario
from ...runner.experiments.variants import variants_in
from ...runner.spec import Agent
from ...runner.suites.suite import SuiteRun, load_suite
from ...runner.surroundings.site import FileOptions
from ...session.live.swapping import read_choices
from ...settings.file import load_settings
from ...settings.model import Settings
from ...traffic import validation
from ...traffic.errors import WiretapeError
from ...traffic.redaction.redactor import Redactor
from ...traffic.wire import utf8
from ...trajectory.compare.judging import read_criteria
from ...trajectory.compare.models import ModelsResult
from .. import experiments, options
from ..output import check_output


@click.command("sweep")
@click.argument("words", metavar="[CASSETTE -- COMMAND...]", nargs=-1)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="[OLD=]NEW[@URL[#VARIABLE]]",
    help="Try this model in place of the agent's, or of OLD. URL is another server of the same "
    "API, and VARIABLE holds its key. Repeatable.",
)
@click.option("--vary", type=options.FILE, metavar="FILE", help="The file with the prompt.")
@click.option(
    "--variants",
    "folder",
    type=options.FILE,
    metavar="DIR",
    help="A folder with a file for each version of it.",
)
@click.option(
    "--run", "names", multiple=True, metavar="NAME", help="Only this run of the suite. Repeatable."
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    default=10,
    metavar="N",
    help="How often each model or variant is tried on each run. Default: 10.",
)
@experiments.judging
@experiments.judge_command
@options.max_cost
@click.option("-o", "--output", type=options.FILE, metavar="DIR", help="Keep every run in DIR.")
@options.jobs
@experiments.timeout
@options.html
@click.option(
    "--markdown", type=options.FILE, metavar="FILE", help="Also write the table as Markdown."
)
@options.as_json
@options.route
@options.files
@options.matching
def command(
    words: tuple[str, ...],
    models: tuple[str, ...],
    vary: Path | None,
    folder: Path | None,
    names: tuple[str, ...],
    repeats: int,
    expect: Path | None,
    contract: Path | None,
    judge_command: str | None,
    max_cost: float | None,
    output: Path | None,
    jobs: int,
    timeout: float,
    html: Path | None,
    markdown: Path | None,
    as_json: bool,
    files: FileOptions,
    **flags: Any,
) -> int:
    """Try other models, or versions of a prompt file, LIVE.

    With --model only model calls go live, and it exits with 1 if a run got worse, or with 2 if it
    cannot tell. With --vary every call goes live, from the first that any version changes. With
    no CASSETTE it uses the suite. The agent runs in a copy, so no file of yours is changed.
    """
    if bool(vary) != bool(folder) or bool(vary) == bool(models):
        raise WiretapeError("give either --model, or --vary with --variants")
    choices = read_choices(models, os.environ)
    variants = [variant.absolute() for variant in variants_in(folder)] if folder else []
    given = read_criteria(expect, contract)
    home, runs = _runs(words, names, files, timeout)
    for report in filter(None, (html, markdown)):
        check_output(report, filter(None, (vary, expect, contract, *variants)))
    if output:
        check_output(output / "run.jsonl", is_cassette=True)
    file = vary and vary.absolute()
    if output and home != Path.cwd():
        output = output.absolute()

    with chdir(home):
        scenarios: list[Scenario] = []
        for run in runs:
            settings = run.settings.with_flags(**flags)
            criteria = given.or_else(run.expected, run.contract)
            scenarios.append(
                load_scenario(run.name, run.cassette, settings, run.agent, criteria, judge_command)
            )
        trials = Trials(scenarios, jobs, max_cost, experiments.MESSAGES)
        if file:
            result = Sweep(scenarios, variants, trials).run(file, repeats, output)
        else:
            result = ModelSweep(scenarios, choices, trials).run(repeats, output)
    if result is None:
        return experiments.finish(trials.stopped, 2)
    if isinstance(result, ModelsResult):
        outline, code = models_outline(result), result.exit_code
    else:
        assert file
        texts = _texts([file, *variants], scenarios[0].settings) if html else ()
        outline, code = sweep_outline(result, file.name, texts), 0 if result.is_judged else 2
    report = validation.as_json(result)
    experiments.show(report, outline, as_json=as_json, html=html, markdown=markdown)
    return experiments.finish(result.stopped, code)


def _texts(files: list[Path], settings: Settings) -> list[tuple[str, str]]:
    """Read the files for the page, which must hold no secret that a cassette would not."""
    redactor = Redactor(os.environ, settings.redact)
    return [(file.name, redactor.text(utf8.decode(file.read_bytes()))) for file in files]


def _runs(
    words: tuple[str, ...], names: tuple[str, ...], files: FileOptions, timeout: float
) -> tuple[Path, list[SuiteRun]]:
    """Return the folder to work in, and the runs: the one on the command line, or the suite's."""
    if not words:
        suite = load_suite(timeout)
        runs = suite.chosen(names)
        if files.are_given:
            raise WiretapeError("a suite takes `workspace` and `reset` from its [[run]] tables")
        return suite.folder, runs
    if len(words) < 2 or names:
        raise WiretapeError("give CASSETTE -- COMMAND for one run, or --run NAME for a suite's")
    path, agent = Path(words[0]), Agent(words[1:], files, output="captured", timeout=timeout)
    return Path.cwd(), [SuiteRun(path.stem, path, agent, load_settings(), None, None)]
