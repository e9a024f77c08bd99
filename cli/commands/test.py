"""The CI reports and the page are slow to load, so they are imported only when asked for."""

import time
from contextlib import chdir
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...replay.verdict.causes import SharedCause
from ...replay.verdict.findings import Finding
from ...reports.terminal.findings import problem_lines, shared_lines
from ...reports.terminal.style import unstyled
from ...runner import advice
from ...runner.process import signals
from ...runner.suites.attempts import Attempt, attempt_all, offline_plan
from ...runner.suites.suite import load_suite
from ...runner.suites.testing import Tally, stale_steps, status_of
from ...traffic.errors import WiretapeError
from ...traffic.wire.jsontree import Json
from .. import options, suite_options
from ..ci_reports import CiReports
from ..output import check_output, print_json, write_output
from ..progress import with_progress
from ..views.suite import problems_json, tally_lines, verdicts_only_lines

if TYPE_CHECKING:
    from ...reports.html.suite import SuitePage
    from ..views.suite_cases import SuiteCases


@click.command("test")
@suite_options.suite
@options.keep_going
@suite_options.shard
@options.ci_reports
@options.html
def command(
    names: tuple[str, ...],
    jobs: int,
    timeout: float,
    shard: tuple[int, int],
    as_json: bool,
    reports: CiReports,
    html: Path | None,
    **flags: Any,
) -> int:
    """Replay the [[run]] entries of the settings, or the named ones.

    A difference that many runs share is told once.
    """
    began, tally = time.monotonic(), Tally()
    as_reported: list[Json] = []
    page = _begin_page(html) if html else None
    with reports.gathering("test", [html], err=as_json) as groups:
        suite = load_suite(timeout, **flags)
        runs = suite.chosen(names, shard)
        if not runs:
            raise WiretapeError(f"shard {shard[0]}/{shard[1]} is empty: there are too few runs")
        cases = _begin_cases(suite.folder) if reports.wanted else None
        with chdir(suite.folder):
            attempts = attempt_all(runs, offline_plan, jobs)
            for attempt in with_progress(attempts, len(runs), "replaying"):
                problems = tally.add(attempt)
                if as_json:
                    as_reported.append(_run_json(attempt, problems))
                if cases:
                    cases.add(attempt, problems)
                if page:
                    from ..views.suite_page import add_to_page

                    add_to_page(page, attempt, problems)
        signals.raise_if_signalled()
        shared = tally.problems.rarest_first()
        if cases:
            groups.append(cases.as_group(shared))
    if html and page:
        *notes, _ = unstyled(tally_lines(tally, runs, 0))
        notes += unstyled(verdicts_only_lines(runs))
        write_output(html, page.written(shared, [n.removeprefix("wiretape: ") for n in notes]))
    if as_json:
        print_json(_as_json(tally, shared, as_reported))
        return tally.exit_code
    keeps_going = any(run.settings.keep_going for run in runs)
    for line in chain(*map(shared_lines, shared)) if keeps_going else problem_lines(shared):
        click.echo(line)
    if tally.has_unseen_steps:
        click.echo(f"\n{advice.for_unseen_steps(advice.COMMAND_LINE)}")
    if cure := advice.for_changes(tally.remedies, advice.COMMAND_LINE):
        click.echo(f"\n{cure}")
    if shared:
        click.echo()
    click.echo("\n".join(tally_lines(tally, runs, time.monotonic() - began)))
    return tally.exit_code


def _begin_cases(folder: Path) -> "SuiteCases":
    from ..views.suite_cases import SuiteCases

    return SuiteCases(folder)


def _begin_page(html: Path) -> "SuitePage":
    """Replace an earlier run's page at once, so that it cannot pass for this one's."""
    from ...reports.html.page import error_page
    from ...reports.html.suite import SuitePage

    check_output(html)
    write_output(html, error_page("test", "It did not finish. Its output says why."))
    return SuitePage()


def _run_json(attempt: Attempt, problems: list[Finding]) -> Json:
    result = attempt.result
    fields: dict[str, Json] = {
        "name": attempt.run.name,
        "status": status_of(problems),
        "cassette": str(attempt.run.cassette),
        "error": attempt.error,
    }
    if result:
        fields |= result.as_json()
        fields["seconds"] = round(result.seconds, 3)
        fields["timed_out"] = result.timed_out
        fields["stale_steps"] = stale_steps(result)
    return fields


def _as_json(tally: Tally, problems: list[SharedCause], runs: list[Json]) -> Json:
    return {
        "passed": tally.statuses["pass"],
        "failed": tally.statuses["fail"],
        "unknown": tally.statuses["unknown"],
        "problems": problems_json(problems),
        "runs": sorted(runs, key=str),
    }
