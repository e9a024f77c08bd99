"""`wiretape export pytest`: works out what a regression test runs, and what it expects."""

import os
from pathlib import Path

from ...replay.verdict.outcome import read_expectation
from ...reports.pytest_file import Regression
from ...session.plan import read_for_replay
from ...traffic.cassette.model import Header
from ...traffic.errors import WiretapeError
from ...traffic.redaction.secrets import PLACEHOLDER
from ...traffic.wire import jsontree
from ...trajectory.compare.judging import recorded_ending


def regression_test(
    path: Path, output: Path, expect: Path | None, words: tuple[str, ...]
) -> Regression:
    """Describe the test at `output`. With no `words`, it runs what was recorded, where it was."""
    cassette = read_for_replay(path)
    recorded_folder = path.resolve().parent / (cassette.header.cwd or ".")
    folder = Path.cwd()
    if not words:
        folder = recorded_folder
        words = _recorded_command(cassette.header, path)
    if expect:
        expected, exit_code = read_expectation(expect), 0
    else:
        expected, exit_code = recorded_ending(cassette)
    if not jsontree.identical(expected, jsontree.standard(expected)):
        raise WiretapeError(
            f"{expect or path} has a number in its outcome that a Python float does not hold, "
            "such as NaN: name the other fields with --expect"
        )
    if not os.path.isdir(folder):
        raise WiretapeError(f"{path} was recorded in {folder}, which is gone: give -- COMMAND")
    workspace = cassette.header.workspace
    if workspace:  # It was named from the recorded folder, which may not be this one.
        workspace = os.path.relpath(recorded_folder / workspace, folder)
    return Regression(
        name=output.stem,
        cassette=_relative_to_test(output, path),
        folder=_relative_to_test(output, folder),
        command=words,
        expected=expected,
        exit_code=exit_code,
        pinned=not expect,
        workspace=workspace,
        is_of_a_service=cassette.is_of_a_service,
    )


def _recorded_command(header: Header, path: Path) -> tuple[str, ...]:
    if not header.command:
        raise WiretapeError(f"{path} holds no command: give one, as in `-- python agent.py`")
    if any(PLACEHOLDER in word for word in header.command):
        raise WiretapeError(
            f"the command in {path} was redacted: give one, as in `-- python agent.py`"
        )
    return header.command


def _relative_to_test(test: Path, target: Path) -> str:
    return Path(os.path.relpath(target.resolve(), test.resolve().parent)).as_posix()
