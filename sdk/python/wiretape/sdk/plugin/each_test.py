"""Gives each marked test its cassette, and puts what went wrong into the test's reports."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import pytest
from _pytest.runner import runtestprotocol

from .attempts import TestAttempt, TestAttempts
from .cassette import TestCassette, TestProblem
from .failures import fail, with_short_traceback
from .fixtures import WiderFixtures
from .hints import where_else
from .outside import OutsideCalls
from .paths import MarkerOptions, cassette_of, options_of
from .proxy import ProxyError
from .settings import OFFLINE_MODES
from .threads import ThreadGuard
from .unused import UnusedCassettes
from .vcr_tests import VcrAnswers, has_vcr_marker, imported_paths, keep_vcr_away

_SCOPE_MISMATCH = "function scoped fixture wiretape with a"
_WIDER_FIXTURES = (
    "wiretape: `wiretape` is for one test. A wider fixture gets a cassette by asking for "
    "`wiretape_class`, `wiretape_module`, `wiretape_package` or `wiretape_session`."
)


class EachTest:
    def __init__(
        self,
        fixtures: WiderFixtures,
        outside: OutsideCalls,
        threads: ThreadGuard,
        unused: UnusedCassettes,
        vcr: VcrAnswers,
    ) -> None:
        self._fixtures, self._outside = fixtures, outside
        self._threads, self._unused, self._vcr = threads, unused, vcr
        self._services, self._settings = fixtures.services, fixtures.services.settings
        self._test: TestAttempt | None = None
        self._attempts: TestAttempts | None = None
        self._cut_off: TestAttempts | None = None
        """Those of the test that ended the run, as `pytest.exit` does."""
        self._had_problems = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._outside.switch_to(item.nodeid)
        self._outside.take_refusals()  # Earlier ones are not this test's. They fail the run.
        attempts = TestAttempts(item)
        try:
            if self._needs_a_survey(item):
                self._attempts = TestAttempts(item, is_survey=True)
                # With its parent as the next, only the test's own fixtures are torn down.
                runtestprotocol(item, log=False, nextitem=cast(pytest.Item, item.parent))
            self._attempts = attempts
            result = yield
        except BaseException:
            self._cut_off = attempts
            raise
        finally:
            self._had_problems |= attempts.has_mismatch
            self._outside.switch_to("between or after the tests")
            self._attempts = None
        if report := attempts.report_of_hidden():
            item.ihook.pytest_runtest_logreport(report=report)
        return result

    def forget_attempts(self) -> None:
        """Have the next run of a test stand by itself, and not as a retry."""
        self._attempts = None

    def hidden_by_exit(self) -> list[str]:
        """Tell what `pytest.exit(returncode=0)` would hide. Ask after the last teardown."""
        if self._cut_off is None:
            return []
        name = self._cut_off.item.nodeid
        if problems := self._cut_off.hidden_problems():
            return [f"In {name}:", *"\n".join(each.text for each in problems).splitlines()]
        return [f"A test did not match before {name} ended the run."] if self._had_problems else []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._attempts:
            self._attempts.note_logged(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._attempts_at(item).count += 1
        if has_vcr_marker(item) and self.wants_cassette(item):
            keep_vcr_away(item)
        return (yield)

    @pytest.fixture(autouse=True)
    def _wiretape_cassette(self, request: pytest.FixtureRequest) -> Iterator[None]:
        """Keep the cassette in use inside the wider fixtures, and around the test's own."""
        item: pytest.Item = request.node  # pyright: ignore
        attempts = self._attempts_at(item)
        test = self._test = attempts.start()
        self._threads.begin(item.nodeid)
        if self.wants_cassette(item):
            self.start_cassette(request)
        yield
        self._threads.end()
        if test.cassette:
            attempts.keep_unreported(test)
            self._look_for_old_cassettes(test, test.cassette)
            test.failed |= attempts.has_mismatch
            test.problem = test.cassette.finish(test.ending, test.error or "")

    def start_cassette(self, request: pytest.FixtureRequest) -> TestCassette:
        """Return the running test's cassette. Start it, if it is not yet in use."""
        test = self._test
        assert test
        if test.cassette:
            return test.cassette
        self._threads.cassette_started()
        attempts = self._attempts_at(test.item)
        try:
            options = options_of(test.item)
            test.cassette = TestCassette(
                self._services,
                test.item.nodeid,
                _choose_path(test, request, options),
                self._settings.mode,
                options,
                earlier=attempts.earlier(),
                is_survey=attempts.is_survey,
            )
        except TypeError as error:
            reason = f"wiretape: the marker's arguments are wrong: {error}"
        except ProxyError as error:
            reason = str(error)
        else:
            if test.cassette.last_attempt:
                attempts.fail_last(test.cassette.last_attempt)
            return test.cassette
        self._threads.end()
        pytest.fail(reason, pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        test = self._test
        if test is None:
            return (yield)
        test.ran = test.stopped_early = True
        try:
            result = yield
            test.stopped_early = False
            return result
        except (Exception, pytest.fail.Exception) as error:
            if not isinstance(error, pytest.exit.Exception | pytest.xfail.Exception):
                test.error = f"{type(error).__name__}: {error}"
            raise
        finally:
            if test.cassette:
                test.problem = test.cassette.check()
                if test.problem:
                    self._look_for_old_cassettes(test, test.cassette)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Put each problem into the report itself, where no `xfail` or `skip` can absorb it."""
        test = self._test
        if test and test.problem and test.problem.causes and not test.problem.excuses:
            report = yield from with_short_traceback(item, call)
        else:
            report = yield
        test = self._test  # A plugin may have made more attempts within this hook.
        # Nobody sees the reports of a survey, so these problems wait for the next.
        is_survey = self._attempts and self._attempts.is_survey
        problems = [] if is_survey else self._problems_around(item, report)
        if test is None or test.item is not item:
            self._fail(item, report, problems)
            return report
        problems += self._own_problems(test, report, has_failed=bool(problems))
        self._fail(item, report, problems)
        self._note_result(test, report)
        if messages := self._services.proxy.messages():
            report.sections.append((f"Captured wiretape {report.when}", messages))
        if report.when == "teardown":
            self._test = None
        return report

    def _needs_a_survey(self, item: pytest.Item) -> bool:
        """Ask whether the test must first run offline, to show where it has to go live."""
        mode = self._settings.mode
        if mode in OFFLINE_MODES or not self.wants_cassette(item):
            return False
        try:
            path = cassette_of(item, options_of(item))
            return self._services.proxy.post("tests/survey", path=str(path), mode=mode)
        except (TypeError, ProxyError):
            return False  # Starting its cassette fails too, and tells why.

    def _attempts_at(self, item: pytest.Item) -> TestAttempts:
        # A plugin may run a test without the hook `pytest_runtest_protocol`.
        if self._attempts is None or self._attempts.item is not item:
            self._attempts = TestAttempts(item)
        return self._attempts

    def _fail(
        self, item: pytest.Item, report: pytest.TestReport, problems: list[TestProblem]
    ) -> None:
        fail(report, problems)
        self._attempts_at(item).note(report, problems)

    def _look_for_old_cassettes(self, test: TestAttempt, cassette: TestCassette) -> None:
        """Ask while the cassette is in use, because only then does the proxy know its calls."""
        if cassette.is_missing:
            test.old_cassettes = cassette.best_fits(self._unused.before_renaming(cassette.path))

    def wants_cassette(self, item: pytest.Item) -> bool:
        if item.get_closest_marker("wiretape") or "wiretape" in getattr(item, "fixturenames", ()):
            return True
        return self._settings.takes_vcr_marker and has_vcr_marker(item)

    def _problems_around(self, item: pytest.Item, report: pytest.TestReport) -> list[TestProblem]:
        """List what went wrong in this phase outside the test's own cassette."""
        problems, self._fixtures.problems = self._fixtures.problems, []
        if report.when == "setup":
            for name, problem in self._fixtures.broken.items():
                is_used = name in getattr(item, "fixturenames", ())
                if is_used and not report.skipped and problem not in problems:
                    problems.append(problem)
            if report.failed and _SCOPE_MISMATCH in report.longreprtext:
                problems.append(TestProblem(_WIDER_FIXTURES))
        if refusals := self._outside.take_refusals():
            problems.append(TestProblem(refusals))
        # While a suite moves over test by test, the unmarked ones may stay with VCR.py.
        unchecked = self._vcr.take()
        if unchecked and (self._settings.takes_vcr_marker or self.wants_cassette(item)):
            problems.append(TestProblem(unchecked))
        return problems

    def _own_problems(
        self, test: TestAttempt, report: pytest.TestReport, *, has_failed: bool
    ) -> list[TestProblem]:
        """List what went wrong in this phase with the test's own cassette."""
        problem, test.problem = test.problem, None
        if problem is None or test.cassette is None:
            return []
        if "failure" in problem.excuses and (has_failed or report.failed):
            # The test stopped early for a reason of its own, and that is what the user must see.
            if report.when == "call":
                report.sections.append(("wiretape", problem.text))
            return []
        if test.excuses(problem, has_stopped=report.skipped or test.failed or test.skipped):
            return []
        if problem.remedy == "record":
            return [self._with_hint(problem, test, test.cassette.path)]
        return [problem]

    def _with_hint(self, problem: TestProblem, test: TestAttempt, missing: Path) -> TestProblem:
        folder = test.item.config.invocation_params.dir
        hint = where_else(missing, test.imported_paths, test.old_cassettes, folder)
        if not hint:
            return problem
        causes = {key + hint: f"{text}\n{hint}" for key, text in problem.causes.items()}
        return replace(problem, text=f"{problem.text}\n{hint}", causes=causes)

    def _note_result(self, test: TestAttempt, report: pytest.TestReport) -> None:
        is_xfail = hasattr(report, "wasxfail")
        test.reported |= report.when == "call"
        test.failed |= report.failed or (report.skipped and is_xfail)
        test.skipped |= report.skipped and not is_xfail
        if report.failed and test.failure is None:
            test.failure = report.longreprtext
        if test.cassette and test.cassette.if_it_fails and report.failed and report.when == "call":
            report.sections.append(("wiretape", test.cassette.if_it_fails))


def _choose_path(test: TestAttempt, request: pytest.FixtureRequest, options: MarkerOptions) -> Path:
    """Return the test's own path, unless only a cassette that came from VCR.py exists."""
    own = cassette_of(test.item, options)
    if options.path is not None or own.exists() or not has_vcr_marker(test.item):
        return own
    test.imported_paths = imported_paths(request, test.item)
    return next(filter(Path.exists, test.imported_paths), own)
