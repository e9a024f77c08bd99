import shlex
from pathlib import Path

import click

from ....reports.pytest_file import pytest_file
from ....runner.workflows.regression import regression_test
from ....traffic.errors import WiretapeError
from ... import options, terminal
from ...output import check_output, write_output
from . import output_option


@click.command("pytest")
@options.cassette
@output_option
@click.option(
    "--expect", type=options.FILE, help="JSON with the fields that the outcome should have."
)
@click.option("--overwrite", is_flag=True, help="Replace the test if it exists.")
@click.argument("words", nargs=-1, metavar="[-- COMMAND...]")
def command(
    path: Path, output: Path, expect: Path | None, overwrite: bool, words: tuple[str, ...]
) -> int:
    """Write a regression test that replays the cassette.

    It runs the recorded command in its recorded folder, or COMMAND in the current one.
    """
    test = regression_test(path, output, expect, words)
    check_output(output, filter(None, (path, expect)))
    if output.exists() and not overwrite:
        raise WiretapeError(f"{output} exists: pass --overwrite to replace it")
    write_output(output, pytest_file(test).encode())
    terminal.say(f"wrote {output}, which runs: {shlex.join(test.command)}")
    if test.pinned and test.is_of_a_service:
        terminal.warn(
            "it pins the recorded replies, which may be the bug. "
            "Say what the last one should hold with --expect FILE, or edit the test."
        )
    elif test.pinned:
        what = (
            "exit code (there is no outcome)" if test.expected is None else "outcome and exit code"
        )
        terminal.warn(
            f"it pins the recorded {what}, which may be the bug. "
            "Say what should happen with --expect FILE, or edit the test."
        )
    return 0
