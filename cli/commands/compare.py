from pathlib import Path

import click

from ...reports.experiments.compare import compare_outline
from ...reports.html.experiment import ExperimentPage
from ...settings.file import load_settings
from ...trajectory.compare.comparison import compare
from ...trajectory.compare.confirming import confirmation
from ...trajectory.compare.files import cassette_or_error, cassettes_in, two_folders
from ...trajectory.compare.judging import read_criteria
from .. import experiments, options, terminal
from ..output import check_output
from ..progress import with_progress


@click.command("compare")
@click.argument("paths", metavar="PATH...", type=options.FILE, nargs=-1, required=True)
@experiments.judging
@options.html
@options.conversation_from
@options.as_json
def command(
    paths: tuple[Path, ...],
    expect: Path | None,
    contract: Path | None,
    html: Path | None,
    conversation_from: tuple[str, ...],
    as_json: bool,
) -> int:
    """Rank what tells failed runs from passed ones.

    A PATH is a cassette or a folder of them. Two folders are compared with each other. In a
    service's recording each conversation is a run, which failed if it had an error.
    """
    criteria = read_criteria(expect, contract)
    files = cassettes_in(paths)
    if html:
        check_output(html, filter(None, (*files, expect, contract)))
    cassettes = ((f, cassette_or_error(f)) for f in with_progress(files, len(files), "reading"))
    settings = load_settings().with_flags(conversation_from=conversation_from)
    page = ExperimentPage()
    on_run = page.add if html else None
    comparison = compare(cassettes, criteria, settings, two_folders(paths), on_run=on_run)
    for run in comparison.left_out:
        terminal.warn(f"left out {run.title}: {run.judgement.reason}")
    given = {"--expect": expect, "--check": contract}
    judge_flags = [word for flag, file in given.items() if file for word in (flag, str(file))]
    confirm = confirmation(comparison, judge_flags)
    report = comparison.as_json() | {"confirm": confirm and confirm.command}
    outline = compare_outline(comparison, confirm)
    experiments.show(report, outline, as_json=as_json, html=None)
    if html:
        experiments.write_page(html, page.written(outline))
    return 1 if comparison.ranking.stories else 0
