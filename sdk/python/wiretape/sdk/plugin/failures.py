"""Writes wiretape's problems into a test's report."""

import sysconfig
from collections.abc import Generator
from typing import Any

import pytest

from .cassette import TestProblem
from .summary import attach_causes


def fail(report: pytest.TestReport, problems: list[TestProblem], *, is_late: bool = False) -> None:
    """Make the report a failure that tells the problems, if there are any.

    `is_late` is for problems of earlier attempts, whose own reports were dropped.
    """
    if not problems:
        return
    if all(problem.causes for problem in problems):
        attach_causes(report, problems, is_late=is_late)
    for problem in problems:
        _add_text(report, problem.with_advice())
        report.outcome = "failed"
    vars(report).pop("wasxfail", None)


def with_short_traceback(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Let pytest make the report, with only the user's frames in its traceback.

    This is for an error that follows from a refused call. The client's frames then tell nothing,
    and pytest would take up to a second for each failure to format an SDK's source.
    """
    error, flags = call.excinfo, item.config.option
    if error is None or not isinstance(error.value, Exception) or flags.tbstyle != "auto":
        return (yield)
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(flags, "tbstyle", "no")
        report = yield
    if report.failed:
        report.longrepr = error.getrepr(style="short", tbfilter=_users_frames)
    return report


def _users_frames(error: pytest.ExceptionInfo[BaseException]) -> Any:
    own = error.traceback.filter(lambda frame: not _is_library(str(frame.path)))
    return own or error.traceback[-1:]


def _is_library(path: str) -> bool:
    if "site-packages" in path or "wiretape/sdk/" in path:
        return True
    return path.startswith(sysconfig.get_path("stdlib"))


def _add_text(report: pytest.TestReport, text: str) -> None:
    if not report.failed:
        report.longrepr = text
    elif add_section := getattr(report.longrepr, "addsection", None):
        add_section("wiretape", text)
    else:
        report.longrepr = f"{report.longrepr}\n\n{text}"
