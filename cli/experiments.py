"""What `compare`, `bisect`, `sweep` and `faults` share: their options, and their output."""

from pathlib import Path

import click

from ..reports.experiments.markdown import outline_markdown
from ..reports.experiments.outline import Outline
from ..reports.experiments.terminal import outline_text
from ..reports.html.experiment import experiment_page
from ..runner.experiments.messages import Messages
from ..runner.process import signals
from ..runner.suites.suite import DEFAULT_TIMEOUT
from ..traffic.wire.jsontree import Json
from . import options, terminal
from .output import print_json, write_output
from .progress import with_progress

MESSAGES = Messages(terminal.say, terminal.warn, with_progress)

judging = options.together(
    click.option(
        "--expect",
        type=options.FILE,
        metavar="FILE",
        help="JSON with the fields that the outcome of a passed run has.",
    ),
    click.option(
        "--check",
        "contract",
        type=options.FILE,
        metavar="FILE",
        help="A contract that a passed run meets.",
    ),
)
judge_command = click.option(
    "--judge",
    "judge_command",
    metavar="COMMAND",
    help="A shell command that exits with 0 after a passed run. It reads the agent's stdout.",
)
timeout = click.option(
    "--timeout",
    type=options.Amount(0, 1e6, min_open=True),
    default=DEFAULT_TIMEOUT,
    metavar="SECONDS",
    help=f"Stop a run after this, and count it as failed. Default: {DEFAULT_TIMEOUT}.",
)


def show(
    report: Json,
    outline: Outline,
    *,
    as_json: bool,
    html: Path | None,
    markdown: Path | None = None,
) -> None:
    if as_json:
        print_json(report)
    else:
        click.echo(outline_text(outline))
    if html:
        write_page(html, experiment_page(outline))
    if markdown:
        write_output(markdown, outline_markdown(outline).encode())
        terminal.say(f"wrote {markdown}")


def write_page(path: Path, page: bytes) -> None:
    write_output(path, page)
    terminal.say(f"wrote {path}")


def finish(stopped: str | None, code: int) -> int:
    """Say why it stopped early, if it did. Return the exit code."""
    if stopped:
        terminal.say(f"stopped early, because {stopped}", "red")
    signals.raise_if_signalled()
    return 2 if stopped else code
