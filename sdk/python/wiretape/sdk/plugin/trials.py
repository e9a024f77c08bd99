"""`--wiretape-model`: runs each test until the program has had enough, and prints its table."""

from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import pytest
from _pytest.runner import runtestprotocol

from .cassette import Services, TestProblem
from .each_test import EachTest
from .failures import fail
from .program import Executable
from .proxy import ProxyError
from .summary import SummarySection, ask_for_summary

_NO_VERDICT = 2


@dataclass(frozen=True)
class _Run:
    reports: list[pytest.TestReport]
    end: Any
    """What the program made of it. `None` if it was no trial."""

    @property
    def badness(self) -> int:
        if self.end and self.end["passed"] is None and self.end["reason"]:
            return 1
        has_failed = any(report.failed for report in self.reports)
        return 2 if has_failed or (self.end and self.end["passed"] is False) else 0


class ModelTrials:
    def __init__(
        self, program: Executable, root: Path, services: Services, tests: EachTest
    ) -> None:
        self._program, self._root, self._services, self._tests = program, root, services, tests
        self._sections: list[Any] = []
        try:
            services.proxy.post("tests/trial", **services.settings.trial or {})
        except ProxyError as error:
            raise pytest.UsageError(str(error)) from None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        assert self._services.settings.trial
        workers = getattr(session.config, "workerinput", {}).get("workercount", 1)
        self._services.settings.trial["proxies"] = workers

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: Any) -> bool | None:
        """Report each test once, by its worst run."""
        if not self._tests.wants_cassette(item):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        worst = latest = self._run(item)
        while latest.end and latest.end["more"]:
            latest = self._run(item)
            worst = max(worst, latest, key=lambda run: run.badness)
        reports = _as_judged(item, worst)
        last = _tear_down_the_rest(item, nextitem)
        for report in [*reports, last] if last.failed else reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        result = yield
        if hasattr(session.config, "workerinput") or session.config.option.collectonly:
            return result
        status = session.exitstatus
        is_cut_off = status == pytest.ExitCode.INTERRUPTED or bool(session.shouldfail)
        trial = {"trial": self._services.settings.trial, "run_folder": self._services.run_folder}
        told = ask_for_summary(self._program, self._root, **trial, is_cut_off=is_cut_off)
        self._sections = told["sections"]
        if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            session.exitstatus = told.get("exit_code", _NO_VERDICT) or status
        return result

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for section in self._sections:
            SummarySection(**section).write(terminalreporter)

    def _run(self, item: pytest.Item) -> _Run:
        self._tests.forget_attempts()
        self._services.last_trial = None
        vars(item).get("_report_sections", []).clear()
        if "_instance" in vars(item):  # A method must not find what its last run left on `self`.
            del vars(item)["_instance"]
            vars(item)["_obj"] = None
        # With its parent as the next, only the test's own fixtures are torn down.
        reports = runtestprotocol(item, log=False, nextitem=cast(pytest.Item, item.parent))
        return _Run(reports, self._services.last_trial)


def _as_judged(item: pytest.Item, run: _Run) -> list[pytest.TestReport]:
    if not run.end or not run.badness:
        return run.reports
    text = f"wiretape: with the model {run.end['model']}: {run.end['reason']}"
    failed = [report for report in run.reports if report.failed]
    body = run.reports[-2]  # Its setup, if it got no further.
    if run.badness == 1:
        for report in failed:
            report.outcome, report.longrepr = "passed", None
        body.outcome, body.longrepr = "skipped", (str(item.path), (item.location[1] or 0) + 1, text)
    elif run.end["passed"] is False:
        fail(failed[0] if failed else body, [TestProblem(text)])
    return run.reports


def _tear_down_the_rest(item: pytest.Item, nextitem: pytest.Item | None) -> pytest.TestReport:
    """End the wider fixtures that the next test has no use for."""
    state = vars(item.session)["_setupstate"]
    call = pytest.CallInfo[None].from_call(
        lambda: state.teardown_exact(nextitem), "teardown", (KeyboardInterrupt,)
    )
    return item.ihook.pytest_runtest_makereport(item=item, call=call)
