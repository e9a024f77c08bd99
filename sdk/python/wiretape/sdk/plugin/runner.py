"""The hooks of a pytest run that has the plugin on: start the proxy, and sum up at the end.

`each_test.py` gives each test its cassette, and `fixtures.py` each fixture of a wider scope.
"""

import os
import shutil
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .ca_bundles import load_bundles_late
from .cassette import Services, TestCassette
from .each_test import EachTest
from .environment import set_variables
from .fixtures import FixtureCassette, WiderFixtures
from .outside import OutsideCalls
from .program import find_program
from .proxy import ProxyError, ProxyProcess
from .seal import PytestSeal
from .settings import PluginSettings
from .summary import Summary, SummarySection
from .threads import ThreadGuard
from .trials import ModelTrials
from .unused import UnusedCassettes
from .vcr_tests import RealAddresses, VcrAnswers, take_vcr_marker

_UNUSED = "cassettes whose tests are gone"
_LATE_REQUESTS = "FAILED: refused requests from threads that outlived their test"
_LOST_PROXY = "It ended before the tests did. No call went live after that, and none was checked."
_COULD_NOT_RUN = 2


class Runner:
    def __init__(self, config: pytest.Config, settings: PluginSettings) -> None:
        self._settings = settings
        program = find_program(settings.program, config.rootpath)
        try:
            self._proxy = ProxyProcess(program, config.rootpath, settings)
        except ProxyError as error:
            raise pytest.UsageError(str(error)) from None
        self._patches = pytest.MonkeyPatch()
        RealAddresses(self._proxy.variables, os.environ, self._patches).show_to_vcr()
        self._seal = PytestSeal(config, self._proxy.variables, self._proxy.port)
        self._restore_variables = set_variables(self._proxy.variables)
        self._seal.cover_from_inside()
        load_bundles_late(self._patches)

        self._threads = ThreadGuard(self._proxy.port, self._patches)
        self._outside = OutsideCalls(self._proxy)
        self._unused = UnusedCassettes(config)
        self._services = Services(self._proxy, settings)
        self._fixtures = WiderFixtures(self._services, self._outside)
        vcr = VcrAnswers(self._patches)
        self._tests = EachTest(self._fixtures, self._outside, self._threads, self._unused, vcr)
        self.fixture_cassette = FixtureCassette(self._fixtures)

        self._unused_names: set[str] = set()
        self._unused_title = _UNUSED
        self._late_requests: set[str] = set()
        self._hidden_by_exit: list[str] = []
        self._has_stopped = False
        self._lost_proxy = False
        self._summary = Summary(program, config.rootpath, self._services, self._outside)
        for plugin in (self._fixtures, self._tests, self._unused):
            config.pluginmanager.register(plugin)
        config.add_cleanup(self._stop)
        if settings.trial:
            trials = ModelTrials(program, config.rootpath, self._services, self._tests)
            config.pluginmanager.register(trials)

    def start_cassette(self, request: pytest.FixtureRequest) -> TestCassette:
        return self._tests.start_cassette(request)

    def pytest_configure(self, config: pytest.Config) -> None:
        if self._settings.takes_vcr_marker:
            take_vcr_marker(config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if not hasattr(session.config, "workerinput"):
            session.config.pluginmanager.register(self._summary)
        if self._settings.mode != "replay" or self._settings.trial:
            self._services.run_folder = _run_folder(session.config)
        # xdist's controller needed the variables for its conftest files. Workers have their own.
        if session.config.pluginmanager.has_plugin("dsession"):
            self._stop()
        else:  # xdist may have been asked for workers, and start none, as with --pdb.
            self._seal.join()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["wiretape_run_folder"] = self._services.run_folder

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        before = self._outside.switch_to(f"import of {collector.nodeid or '.'}")
        try:
            return (yield)
        finally:
            self._outside.switch_to(before)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Take over what an xdist worker has to tell."""
        # xdist calls this twice for a worker that was interrupted.
        told = getattr(node, "workeroutput", {}).pop("wiretape", None)
        if told:
            self._outside.calls += told["outside"]
            self._services.notes += told["notes"]
            self._unused_names.update(told["unused"])
            self._late_requests.update(told["late"])
            self._lost_proxy |= told["lost_proxy"]

    @pytest.hookimpl(trylast=True)  # After an interrupt, fixtures are torn down in this hook.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = session.config
        self._threads.wait()
        self._outside.read()
        self._late_requests.update(self._threads.refused)
        folder = config.invocation_params.dir
        if session.exitstatus != pytest.ExitCode.INTERRUPTED:
            self._unused_names.update(os.path.relpath(path, folder) for path in self._unused.paths)
        output = getattr(config, "workeroutput", None)
        if output is not None:
            output["wiretape"] = {
                "outside": self._outside.calls,
                "notes": self._services.notes,
                "unused": list(self._unused_names),
                "late": list(self._late_requests),
                "lost_proxy": self._proxy.has_ended(),
            }
            return
        has_failed = self._late_requests or self._outside.has_refused() or self._fixtures.problems
        if session.exitstatus == pytest.ExitCode.OK:
            self._hidden_by_exit = self._tests.hidden_by_exit()
        if has_failed or self._hidden_by_exit:
            _fail_run(session)
        if self._unused_names:
            self._deal_with_unused(session, folder)
        self._lost_proxy |= not self._has_stopped and self._proxy.has_ended()
        if self._lost_proxy:
            session.exitstatus = _COULD_NOT_RUN

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        fixture_problems = "\n".join(problem.with_advice() for problem in self._fixtures.problems)
        unused_colour = "red" if self._settings.unused == "fail" else "yellow"
        for section in (
            SummarySection(self._unused_title, sorted(self._unused_names), unused_colour),
            SummarySection("FAILED: fixtures", fixture_problems.splitlines(), "red"),
            SummarySection("FAILED: a test ended the run", self._hidden_by_exit, "red"),
            SummarySection(_LATE_REQUESTS, sorted(self._late_requests), "red"),
            SummarySection("FAILED: the proxy", [_LOST_PROXY] if self._lost_proxy else [], "red"),
        ):
            section.write(terminalreporter)

    def _deal_with_unused(self, session: pytest.Session, folder: Path) -> None:
        if self._settings.unused == "fail":
            self._unused_title = f"FAILED: {_UNUSED}"
            _fail_run(session)
        if self._settings.unused != "delete":
            return
        # A renamed test fails for lack of its cassette, which is among these.
        if session.exitstatus != pytest.ExitCode.OK or session.config.option.collectonly:
            self._unused_title = f"{_UNUSED}, kept until a run passes"
            return
        self._unused_title = f"deleted {_UNUSED}"
        for name in self._unused_names:
            (folder / name).unlink(missing_ok=True)

    def _stop(self) -> None:
        if self._has_stopped:
            return
        self._has_stopped = True
        self._outside.read()
        # Without the seal and our variables, the calls of a thread that still runs would go live.
        is_free = not self._threads.has_threads_left()
        self._seal.end(is_free=is_free)
        self._proxy.stop()
        self._patches.undo()
        if is_free:
            self._restore_variables()


def _fail_run(session: pytest.Session) -> None:
    if session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _run_folder(config: pytest.Config) -> str:
    """Return a folder that xdist's controller and workers share for this run."""
    if given := getattr(config, "workerinput", {}).get("wiretape_run_folder"):
        return given
    folder = tempfile.mkdtemp(prefix="wiretape-pytest-")
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    return folder
