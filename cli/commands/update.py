from contextlib import chdir
from pathlib import Path
from typing import Any

import click

from ...reports.experiments.outline import stopped_early
from ...reports.html.review import ReviewPage
from ...reports.terminal.findings import problem_lines
from ...reports.terminal.review import review_lines
from ...runner.policy import AskedLive
from ...runner.process import signals
from ...runner.suites.suite import load_suite
from ...runner.suites.updating import Survey, Update
from .. import options, suite_options, terminal
from ..output import check_output, print_json, write_output
from ..progress import with_progress
from ..views.suite import verdicts_only_lines
from ..views.update import estimate_lines, summary_lines, survey_json, update_json


@click.command("update")
@suite_options.suite
@click.option("--dry-run", is_flag=True, help="Only estimate the live calls and their cost.")
@options.max_cost
@click.option("--stale", is_flag=True, help="Also go live from each run's first accepted step.")
@click.option(
    "--from-start", is_flag=True, help="Record a run that needs an update anew, replaying nothing."
)
@click.option(
    "--live",
    type=click.Choice(["all", "llm"], case_sensitive=False),
    default="all",
    help="Which calls go live: all (the default), or model calls only. Tools then answer from the "
    "cassette, or from a [[stub]].",
)
@options.html
def command(
    names: tuple[str, ...],
    jobs: int,
    timeout: float,
    as_json: bool,
    dry_run: bool,
    max_cost: float | None,
    stale: bool,
    from_start: bool,
    live: AskedLive,
    html: Path | None,
    **flags: Any,
) -> int:
    """Record the runs that are missing, and go live from where others drifted.

    A run that matches costs nothing, and its file does not change. A model call whose request is
    unchanged keeps its answer, unless you pass --stale or --from-start. It ends with what changed
    in behaviour. Exits with 1 if a run fails, and with 2 if it had to stop.
    """
    if html and dry_run:
        raise click.UsageError("a dry run changes nothing, so --html has nothing to show")
    if html:
        check_output(html)
    suite = load_suite(timeout, **flags)
    survey = Survey(refreshes_stale=stale, from_start=from_start, live=live)
    runs = suite.chosen(names)
    with chdir(suite.folder):
        survey.replay(suite, runs, jobs, with_progress)
        for each in (*verdicts_only_lines(runs), *estimate_lines(survey, whole=dry_run)):
            click.echo(each, err=as_json or not dry_run)
        if dry_run:
            _print_problems(survey, err=as_json)
            if as_json:
                print_json(survey_json(survey))
            return survey.exit_code
        update = Update(survey, suite.settings, max_cost)
        page = ReviewPage(suite.settings, survey.failed)
        changed = update.run(jobs, with_progress, page.noting if html else iter)

    for warning in dict.fromkeys(update.warnings):
        terminal.warn(warning)
    _print_problems(survey, err=as_json)
    for each in summary_lines(survey, update):
        click.echo(each, err=as_json)
    if as_json:
        print_json({**update_json(survey, update), "review": changed.as_json()})
    elif update.saved or any(changed.failed.values()):
        click.echo("\n".join(["", *review_lines(changed)]))
    if html:
        warnings = [*stopped_early(update.budget.stopped), *dict.fromkeys(update.warnings)]
        causes = survey.problems.rarest_first()
        write_output(html, page.written(changed, "update", warnings, causes))
    signals.raise_if_signalled()
    return update.exit_code


def _print_problems(survey: Survey, *, err: bool) -> None:
    problems = survey.problems.rarest_first()
    if problems:
        click.echo("\n".join([*problem_lines(problems), ""]), err=err)
