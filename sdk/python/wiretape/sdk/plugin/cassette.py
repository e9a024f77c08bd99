"""One cassette in use. The program decides what becomes of it, in `runner/harness/`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .environment import set_variables
from .paths import MarkerOptions
from .proxy import ProxyError, ProxyProcess
from .settings import FLAGS, PluginSettings


@dataclass(frozen=True)
class TestProblem:
    """Why a test fails, as the program words it."""

    text: str
    advice: str = ""
    causes: Mapping[str, str] = field(default_factory=dict[str, str])
    """The text of each difference behind it, by a key that other tests may share."""
    remedy: str | None = None
    excuses: Sequence[str] = ()
    """Whether a `failure` of the test's own, or even a `skip`, makes it no news."""

    def with_advice(self) -> str:
        return f"{self.text}\n\n{self.advice}" if self.advice else self.text


@dataclass
class Services:
    """What all the cassettes of one pytest process share."""

    proxy: ProxyProcess
    settings: PluginSettings
    run_folder: str | None = None
    """Where the proxies of a run that writes cassettes leave files for each other."""
    notes: list[object] = field(default_factory=list[object])
    """What the program wants to hear of again, when it sums up."""
    last_trial: object = None
    """What the program made of the test that last ran with another model."""


class TestCassette:
    """What the `wiretape` fixture gives."""

    def __init__(
        self,
        services: Services,
        name: str,
        path: Path,
        mode: str,
        options: MarkerOptions,
        **about: object,
    ) -> None:
        """Start the cassette. That of a wider fixture may interrupt that of a test."""
        self._services, self._proxy = services, services.proxy
        settings, of_fixture = services.settings, "fixture" in about
        cassette = {
            "path": str(path),
            "mode": mode,
            "allow_unused": options.allow_unused,
            "order": options.order,
            "exact": options.exact,
            "results": settings.results if options.results is None else options.results,
            "keep_going": settings.keep_going if options.keep_going is None else options.keep_going,
            "ignore": options.ignore_rules(),
            "nested": of_fixture,
            "live": settings.live,
            "keep_failed": settings.keep_failed,
            "contract": str(settings.contract) if settings.contract and not of_fixture else None,
        }
        started = None
        while started is None:  # Another worker is using the cassette.
            started = self._proxy.post(
                "tests/start",
                name=name,
                process=os.getpid(),
                cassette=cassette,
                flags=FLAGS,
                run_folder=services.run_folder,
                is_named=options.path is not None,
                expect=options.expect,
                trial=None if of_fixture else settings.trial,
                **about,
            )
        self.path, self.url = path, self._proxy.url
        self.mode: str = started["mode"]
        """`replay`, `record`, `extend`, `update` or `accept`."""
        self.is_missing: bool = started["is_missing"]
        self.if_it_fails: str = started["if_it_fails"]
        self.last_attempt: str = started["last_attempt"]
        """Why the attempt before this one fails the test, if only its retry shows that."""
        self.went_live = self.was_saved = False
        self.teardown_mode = mode
        self._restore_variables = set_variables(self._variables(started))

    def outcome(self, value: object) -> None:
        """Report the run's result, which is held to the marker's `expect` or the recording."""
        self._proxy.post("outcome", value=value)

    def check(self) -> TestProblem | None:
        """Judge the calls so far. The test's teardown may still make more."""
        try:
            return _problem_in(self._proxy.post("tests/check"))
        except ProxyError as error:
            return TestProblem(str(error))

    def best_fits(self, others: list[Path]) -> list[Path]:
        """Choose the cassettes that would have answered the most of the calls so far."""
        try:
            counts = self._proxy.post("cassettes/fit", paths=list(map(str, others)))["answered"]
        except ProxyError:  # The proxy is lost, which `finish` tells.
            return []
        most = max([*counts, 1])
        return [path for path, count in zip(others, counts, strict=True) if count == most]

    def finish(self, ending: str, error: str = "") -> TestProblem | None:
        """End the cassette, and return any problem that `check` has not told."""
        self._restore_variables()
        try:
            answer = self._proxy.post("tests/finish", ending=ending, error=error)
        except ProxyError as failure:
            return TestProblem(str(failure))
        self.went_live, self.was_saved = answer["went_live"], answer["was_saved"]
        self.teardown_mode = answer["teardown_mode"]
        self._services.notes += answer["notes"]
        self._services.last_trial = answer["trial"] or self._services.last_trial
        return _problem_in(answer)

    def _variables(self, started: Any) -> dict[str, str]:
        """Choose the dummy keys that the user has not set, and the CA variables that are ours."""
        variables: dict[str, str] = {}
        for name, dummy in started["environment"].items():
            if not os.environ.get(name):
                variables[name] = dummy
        for name, bundle in started["trust"].items():
            if self._proxy.has_set(name):
                variables[name] = bundle
        return variables


def _problem_in(answer: Any) -> TestProblem | None:
    return answer["problem"] and TestProblem(**answer["problem"])
