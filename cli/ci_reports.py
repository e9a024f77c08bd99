"""`--junit`, `--markdown` and `--github`. Its imports are late, as most runs ask for none.

Annotations go to stdout, or to stderr for a replay and with `--json`.
"""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..traffic.errors import WiretapeError
from .output import check_output, opening, write_output

if TYPE_CHECKING:
    from ..reports.ci.cases import CaseGroup

_OPENINGS = (b'<testsuites name="wiretape"', b"<!-- wiretape -->", b'{\n  "verdict": ')


@dataclass(frozen=True)
class CiReports:
    junit: Path | None = None
    markdown: Path | None = None
    github: bool = False

    @property
    def wanted(self) -> bool:
        return bool(self.junit or self.markdown or self.github)

    @contextmanager
    def gathering(
        self, command: str, others: Iterable[Path | None], *, err: bool
    ) -> Generator[list["CaseGroup"]]:
        """Writes the groups that its block adds, or else why the block did not finish.

        `others` are the files that the command reads or writes itself.
        """
        self._prepare([path for path in others if path])
        groups: list[CaseGroup] = []
        try:
            yield groups
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            if self.wanted:
                from ..reports.ci.cases import could_not_run

                with suppress(WiretapeError):  # The first error is the one to tell.
                    self._write([*groups, could_not_run(command, _reason(error))], err)
            raise
        self._write(groups, err)

    def _prepare(self, others: list[Path]) -> None:
        for path in filter(None, (self.junit, self.markdown)):
            check_output(path, others)
            if os.path.realpath(path) in map(os.path.realpath, others):
                raise WiretapeError(f"cannot write {path}: this command is given it twice")
            others.append(path)

    def _write(self, groups: list["CaseGroup"], err: bool) -> None:
        if self.markdown:
            from ..reports.markdown.cases import markdown

            write_markdown(self.markdown, markdown(groups))
        if self.github:
            from ..reports.ci.github import annotations

            for line in annotations(groups, Path(os.environ.get("GITHUB_WORKSPACE", "."))):
                click.echo(line, err=err)
        if self.junit:  # Last, so that it is not left green by a failure to write the others.
            from ..reports.ci.junit import junit

            write_output(self.junit, junit(groups).encode())


def _reason(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return "it was stopped by a signal"
    return str(error) if isinstance(error, WiretapeError) else repr(error)


def _report_file(context: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
    if path and not context.resilient_parsing:
        discard_earlier(path)
    return path


# Eager, so that the earlier file is gone even if another option is refused.
REPORT_FILE: dict[str, Any] = {
    "type": click.Path(path_type=Path),
    "metavar": "FILE",
    "is_eager": True,
    "callback": _report_file,
}


def report_options(function: Callable[..., int]) -> Any:
    """Add three options, which reach the command as `reports`."""

    @wraps(function)
    def command(junit: Path | None, markdown: Path | None, github: bool, **others: Any) -> int:
        return function(reports=CiReports(junit, markdown, github), **others)

    options = (
        click.option("--junit", help="Write the results as JUnit XML.", **REPORT_FILE),
        click.option(
            "--markdown", help="Write them as Markdown, or add to a job summary.", **REPORT_FILE
        ),
        click.option("--github", is_flag=True, help="Print GitHub Actions annotations."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def discard_earlier(path: Path) -> None:
    """Remove an earlier run's report, which must not pass for this one's. Leave other files."""
    with suppress(OSError):  # `check_output` names the cause.
        if _is_job_summary(path) or not opening(path).startswith(_OPENINGS):
            return
        path.write_bytes(b"")
        if not path.is_symlink():
            path.unlink()


def write_markdown(path: Path, text: str) -> None:
    """Write the file. Add to a job summary, as a step's other commands write there too."""
    if not _is_job_summary(path):
        write_output(path, text.encode())
        return
    try:
        with path.open("ab") as file:
            file.write(b"\n" + text.encode())
    except OSError as error:
        raise WiretapeError(f"cannot write {path}: {error.strerror}") from None


def _is_job_summary(path: Path) -> bool:
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return bool(summary) and os.path.realpath(summary) == os.path.realpath(path)
