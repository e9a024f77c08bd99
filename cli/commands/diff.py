from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from ...reports.ci.cases import could_not_run
from ...reports.ci.cases_of import diff_cases
from ...reports.html.page import error_page
from ...reports.html.review import ReviewPage
from ...reports.markdown.cases import markdown
from ...reports.review.cases import review_cases
from ...reports.review.markdown import review_markdown
from ...reports.terminal.review import review_lines
from ...settings.file import load_settings
from ...settings.model import Settings
from ...settings.rules import Rule
from ...traffic.cassette.reader import read_cassette
from ...traffic.errors import WiretapeError
from ...traffic.text import first_few
from ...trajectory.build import build_trajectory
from ...trajectory.diff.comparing import diff
from ...trajectory.review.folders import CassettePair, folder_pairs
from ...trajectory.review.git import git_pairs
from ...trajectory.review.reviewing import review
from .. import options
from ..ci_reports import CiReports, write_markdown
from ..output import check_output, print_result, write_output
from ..views.diff import diff_lines


@dataclass(frozen=True)
class _Job:
    """The command's arguments."""

    paths: tuple[Path, ...]
    revision: str | None
    ignore: list[Rule]
    exact: bool | None
    whole: bool
    as_json: bool
    html: Path | None
    reports: CiReports

    @property
    def title(self) -> str:
        if self.revision is None:
            return f"{self.paths[0]} → {self.paths[1]}"
        return f"{first_few(self.paths)} since {self.revision}"

    def settings(self) -> Settings:
        return load_settings().with_flags(ignore=self.ignore, exact=self.exact)


@click.command("diff")
@click.argument("paths", metavar="A B | --git REV PATH...", nargs=-1, type=options.FILE)
@click.option("--git", "revision", metavar="REV", help="Compare PATH... with this git revision.")
@options.ignore
@click.option("--exact/--no-exact", default=None, help="Count UUIDs, paths, ports and the clock.")
@click.option("--all", "whole", is_flag=True, help="Print every difference.")
@click.option("--json", "as_json", is_flag=True, help="Print every difference as JSON.")
@click.option(
    "--html", type=options.FILE, metavar="FILE", help="Write a suite's changes as one page."
)
@options.ci_reports
def command(**arguments: Any) -> int:
    """Show what changed between two runs, or across a suite.

    A and B are two cassettes, or two folders of them. For folders and for --git, changes in
    behaviour come first, and a change that many cassettes share is told once.
    """
    job = _Job(**arguments)
    if job.revision is not None and not job.paths:
        raise click.UsageError("give the cassettes or folders to compare with the revision")
    if job.revision is None and len(job.paths) != 2:
        raise click.UsageError("give two cassettes, two folders, or --git REV and some paths")

    if job.revision is None and not any(path.is_dir() for path in job.paths):
        verdict = _compare_runs(job)
    else:
        verdict = _compare_suites(job)
    return 0 if verdict == "same" else 1


def _compare_runs(job: _Job) -> str:
    if job.html:
        raise WiretapeError(
            "--html is for folders and --git. "
            "For two cassettes, use: wiretape export html A --against B -o FILE"
        )
    a, b = job.paths
    with job.reports.gathering("diff", job.paths, err=job.as_json) as suites:
        settings = job.settings()
        old = build_trajectory(read_cassette(a), settings)
        new = build_trajectory(read_cassette(b), settings)
        result = diff(old, new, settings)
        print_result(result.as_json, diff_lines(result, a, b, whole=job.whole), as_json=job.as_json)
        if job.reports.wanted:
            suites.append(diff_cases(a, b, result))
    return result.verdict


def _compare_suites(job: _Job) -> str:
    # A review has a Markdown form of its own. The other reports are written from cases.
    markdown_file, reports = job.reports.markdown, replace(job.reports, markdown=None)
    outputs = [path for path in (markdown_file, job.html) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise WiretapeError(f"cannot write {job.html}: this command is given it twice")
    for output in outputs:
        check_output(output, job.paths)

    with reports.gathering("diff", (*job.paths, *outputs), err=job.as_json) as suites:
        try:
            settings = job.settings()
            page = ReviewPage(settings)
            result = review(page.noting(_pairs(job)) if job.html else _pairs(job), settings)
        except WiretapeError as error:
            # Write why there is no review, so that an earlier one does not pass for it.
            if markdown_file:
                write_markdown(markdown_file, markdown([could_not_run("diff", str(error))]))
            if job.html:
                write_output(job.html, error_page("diff", str(error)))
            raise
        print_result(result.as_json, review_lines(result, whole=job.whole), as_json=job.as_json)
        if markdown_file:
            write_markdown(markdown_file, review_markdown(result, job.title))
        if job.html:
            write_output(job.html, page.written(result, f"diff {job.title}"))
        if reports.wanted:
            folder = job.paths[1] if job.revision is None else Path()
            suites.append(review_cases(result, job.title, folder))
    return result.verdict


def _pairs(job: _Job) -> Iterator[CassettePair]:
    if job.revision is not None:
        return git_pairs(job.revision, job.paths)
    for path in job.paths:
        if path.is_file():
            raise WiretapeError(f"{path} is a file. Give two cassettes or two folders.")
    return folder_pairs(*job.paths)
