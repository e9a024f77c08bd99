"""Cassettes for fixtures of a wider scope than one test.

A cassette belongs to one fixture, so it does not matter which tests are selected. The setup and
the teardown have one each, so that other xdist workers can replay the setup as soon as one has
recorded it. They must: all tests have to be recorded with the value that they will get on replay.

It is recorded once a run for each value of its parameters, and saved unless its setup raised. A
finding in the setup is an error of each test that uses it, and one in the teardown of the last.
"""

import json
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import pytest

from .cassette import Services, TestCassette, TestProblem
from .outside import OutsideCalls
from .paths import cassette_of_fixture, options_of
from .proxy import ProxyError

_ASKS_FOR_CASSETTE = {"wiretape_class", "wiretape_module", "wiretape_package", "wiretape_session"}


class WiderFixtures:
    """Wraps the setup and the teardown of each fixture that outlives a test."""

    def __init__(self, services: Services, outside: OutsideCalls) -> None:
        self.services = services
        self.in_use: list[TestCassette] = []
        self.problems: list[TestProblem] = []
        """What goes into the report of the phase that is running."""
        self.broken: dict[str, TestProblem] = {}
        """What went wrong in a setup, by fixture. It fails each test that uses the fixture."""
        self._outside = outside
        self._parameters: dict[str, list[str]] = {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, Any]:
        if request.scope == "function":
            return (yield)
        parameters = self._note_parameters(fixturedef, request)
        caller = f"fixture {fixturedef.argname} of {request.node.nodeid or 'the session'}"
        cassettes = None
        if _ASKS_FOR_CASSETTE.intersection(fixturedef.argnames):
            path = cassette_of_fixture(fixturedef, request, parameters)
            cassettes = _SetupAndTeardown(self, fixturedef, request.node, path)
        teardown = ExitStack()

        def begin_teardown() -> None:
            teardown.enter_context(self._calls_from(f"teardown of {caller}"))
            if cassettes:
                teardown.enter_context(cassettes.teardown())

        # Finalizers run last to first, so the fixture's own run between our two.
        request.addfinalizer(teardown.close)
        try:
            with self._calls_from(caller), ExitStack() as setup:
                if cassettes:
                    setup.enter_context(cassettes.setup())
                return (yield)
        finally:
            request.addfinalizer(begin_teardown)

    @contextmanager
    def _calls_from(self, caller: str) -> Generator[None]:
        before = self._outside.switch_to(caller)
        try:
            yield
        finally:
            self._outside.switch_to(before)

    def _note_parameters(self, fixturedef: Any, request: Any) -> list[str]:
        """Return the fixture's own parameter, after those of the fixtures that it is built on."""
        parameters: list[str] = []
        for name in fixturedef.argnames:
            parameters += self._parameters.get(name, [])
        if hasattr(request, "param"):
            parameters.append(_parameter_name(request))
        self._parameters[fixturedef.argname] = parameters
        return parameters


class FixtureCassette:
    """What `wiretape_module` and its like give: `path`, `mode` and `url` of the cassette in use."""

    def __init__(self, fixtures: WiderFixtures) -> None:
        self._fixtures = fixtures
        self.url = fixtures.services.proxy.url

    @property
    def path(self) -> Path:
        return self._in_use().path

    @property
    def mode(self) -> str:
        return self._in_use().mode

    def _in_use(self) -> TestCassette:
        if not self._fixtures.in_use:
            reason = "wiretape: no wider fixture is being set up or torn down. Ask for `wiretape`."
            pytest.fail(reason, pytrace=False)
        return self._fixtures.in_use[-1]


class _SetupAndTeardown:
    """The two cassettes of one fixture. A part that makes no call has no file."""

    def __init__(self, fixtures: WiderFixtures, fixturedef: Any, node: Any, path: Path) -> None:
        self._fixtures, self._fixturedef, self._node = fixtures, fixturedef, node
        self._name: str = fixturedef.argname
        self._paths = {"setup": path, "teardown": path.with_suffix(".teardown.jsonl")}
        self._teardown_mode: str | None = None
        """The program names it, once the setup has had its cassette."""
        self._ending = "passed"

    @contextmanager
    def setup(self) -> Generator[None]:
        try:
            cassette = self._start("setup", self._fixtures.services.settings.mode)
        except ProxyError as error:
            with self._failing(str(error)):
                yield
            return
        try:
            yield
        except BaseException as error:
            is_skipped = isinstance(error, pytest.skip.Exception | KeyboardInterrupt)
            self._ending = "skipped" if is_skipped else "failed"
            raise
        finally:
            if problem := self._finish("setup"):
                self._fixtures.broken[self._name] = problem
            self._teardown_mode = cassette.teardown_mode

    @contextmanager
    def teardown(self) -> Generator[None]:
        self._fixtures.broken.pop(self._name, None)
        if self._teardown_mode is None:
            yield
            return
        try:
            self._start("teardown", self._teardown_mode)
        except ProxyError as error:
            self._report("teardown", TestProblem(str(error)))
            with self._offline():
                yield
            return
        yield
        self._finish("teardown")

    def _start(self, part: str, mode: str) -> TestCassette:
        try:
            options = replace(options_of(self._node), path=None, expect=None)
        except TypeError as error:
            raise ProxyError(f"wiretape: the marker's arguments are wrong: {error}") from None
        services, path = self._fixtures.services, self._paths[part]
        fixture = {"is_setup": part == "setup", "parts": [*map(str, self._paths.values())]}
        cassette = TestCassette(services, self._name, path, mode, options, fixture=fixture)
        self._fixtures.in_use.append(cassette)
        return cassette

    def _finish(self, part: str) -> TestProblem | None:
        problem = self._fixtures.in_use.pop().finish(self._ending)
        return problem and self._report(part, problem)

    def _report(self, part: str, problem: TestProblem) -> TestProblem:
        where = f"in the {part} of fixture {self._name}:"
        told = replace(problem, text=f"wiretape: {where}\n{problem.text}")
        self._fixtures.problems.append(told)
        return told

    @contextmanager
    def _failing(self, reason: str) -> Generator[None]:
        """Fail in place of the fixture, so that pytest keeps the error for all of its tests."""

        def fail(*_: object, **__: object) -> NoReturn:
            pytest.fail(reason, pytrace=False)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(self._fixturedef, "func", fail)
            yield

    @contextmanager
    def _offline(self) -> Generator[None]:
        """Refuse the calls of a teardown whose cassette cannot be used, because it runs anyway."""
        proxy, path = self._fixtures.services.proxy, str(self._paths["setup"])
        with suppress(ProxyError):  # If the proxy has ended, no call gets through it.
            proxy.post("cassettes/start", path=path, mode="refuse", nested=True)
        yield
        with suppress(ProxyError):
            proxy.post("cassettes/finish", discard=True)


def _parameter_name(request: Any) -> str:
    if isinstance(request.param, str):
        return request.param
    try:
        return json.dumps(request.param)
    except (TypeError, ValueError):
        return f"{request.fixturename}{request.param_index}"
