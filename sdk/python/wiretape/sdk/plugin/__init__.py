"""The pytest plugin: its options, its marker and its fixtures.

Every suite loads this file, so the other files are imported only when the plugin is on.
`runner.py` has the hooks that run then. The plugin imports only pytest and the standard library.
"""

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .cassette import TestCassette
    from .fixtures import FixtureCassette

# Each record mode, and the control API's name for it.
RECORD_MODES = {
    "none": "replay",
    "once": "once",
    "failed": "update",
    "stale": "refresh",
    "new_episodes": "extend",
    "all": "record",
    "rewrite": "record",
}
LIVE_CHOICES = ("all", "llm")
OUTSIDE_CHOICES = ("refuse", "pass")
UNUSED_CHOICES = ("warn", "fail", "delete")

_RUNNER = "wiretape-runner"
_IS_OFF = (
    "this test uses wiretape, but the plugin is off, so its calls would go live. "
    "Pass --wiretape, or set `wiretape = true` in pytest's configuration."
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("wiretape")

    about = "give each test that is marked `wiretape` a cassette"
    group.addoption("--wiretape", action="store_true", help=about)
    parser.addini("wiretape", about, type="bool", default=False)

    about = "when to record; by default none, which only replays"
    group.addoption("--wiretape-record-mode", choices=list(RECORD_MODES), help=about)
    parser.addini("wiretape_record_mode", about, default="none")

    about = "offline: keep the recorded answers, and save the changed prompts, tools and parameters"
    group.addoption("--wiretape-accept", action="store_true", help=about)

    about = "which calls go live when recording: all (the default), or llm for model calls only"
    group.addoption("--wiretape-live", choices=LIVE_CHOICES, help=about)
    parser.addini("wiretape_live", about, default="all")

    about = "save what failed tests recorded, too"
    group.addoption("--wiretape-keep-failed", action="store_true", help=about)

    about = "compare the text of each tool's result (the default), or only its verdict"
    group.addoption("--wiretape-results", choices=("text", "verdicts"), help=about)

    about = "answer a changed request all the same, so that a failed test lists every difference"
    group.addoption("--wiretape-keep-going", action="store_true", default=None, help=about)

    about = "try [OLD=]NEW[@URL[#VARIABLE]] as the model, LIVE, with tools offline; repeatable"
    group.addoption("--wiretape-model", action="append", metavar="MODEL", help=about)

    about = "how often each model is tried on each test; by default 10"
    group.addoption("--wiretape-repeats", type=int, metavar="N", help=about)

    about = "stop trying models before they cost more than this"
    group.addoption("--wiretape-max-cost", type=float, metavar="USD", help=about)

    about = "keep each run of a model in this folder"
    group.addoption("--wiretape-output", metavar="DIR", help=about)

    about = "also write the table of models to a .json, .md or .html file; repeatable"
    group.addoption("--wiretape-report", action="append", metavar="FILE", help=about)

    about = "a contract that the calls of each test must keep"
    group.addoption("--wiretape-contract", metavar="FILE", help=about)
    parser.addini("wiretape_contract", about, default="")

    about = "what to do with a call when no cassette is in use; by default refuse"
    group.addoption("--wiretape-outside", choices=OUTSIDE_CHOICES, help=about)
    parser.addini("wiretape_outside", about, default="refuse")

    about = "what to do with a cassette whose test is gone; by default warn"
    group.addoption("--wiretape-unused", choices=UNUSED_CHOICES, help=about)
    parser.addini("wiretape_unused", about, default="warn")

    about = "treat the marker `vcr` as `wiretape`, and keep VCR.py away from those tests"
    group.addoption("--wiretape-vcr", action="store_true", help=about)
    parser.addini("wiretape_vcr", about, type="bool", default=False)

    parser.addini("wiretape_timeout", "seconds to wait for wiretape's proxy", default="60")
    parser.addini("wiretape_program", "the path of the `wiretape` program", default="")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Start the proxy before any conftest.py is imported, because one may build a client."""
    if not _is_on(early_config):
        return
    if pytest.version_tuple[0] in (6, 7):
        raise pytest.UsageError("wiretape needs pytest 8 or later: pip install -U pytest")

    from .runner import Runner
    from .settings import read_settings

    runner = Runner(early_config, read_settings(early_config))
    early_config.pluginmanager.register(runner, _RUNNER)


def _is_on(config: pytest.Config) -> bool:
    flags = config.known_args_namespace
    if flags.help or flags.version:
        return False
    if flags.wiretape or flags.wiretape_vcr or flags.wiretape_accept or flags.wiretape_model:
        return True
    # Someone who asks for a check must not get a green run in which it was not made.
    if flags.wiretape_contract or flags.wiretape_unused or flags.wiretape_outside == "refuse":
        return True
    try:
        return bool(config.getini("wiretape"))
    except (TypeError, ValueError) as error:
        raise pytest.UsageError(f"wiretape must be true or false: {error}") from None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "wiretape(path=None, expect=None, allow_unused=None, order=None, exact=None, ignore=None, "
        "results=None, keep_going=None): "
        "replay this test's calls from a cassette, and fail it if they differ",
    )


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("wiretape") and not item.config.pluginmanager.has_plugin(_RUNNER):
        pytest.fail(_IS_OFF, pytrace=False)


@pytest.fixture
def wiretape(request: pytest.FixtureRequest) -> "TestCassette":
    """Give the test a cassette, as the marker does. Has `path`, `mode`, `url` and `outcome()`."""
    return _runner(request).start_cassette(request)


def _fixture_cassette(request: pytest.FixtureRequest) -> "FixtureCassette":
    """Give a cassette to the fixture that asks for this one. Has `path`, `mode` and `url`."""
    return _runner(request).fixture_cassette


wiretape_class = pytest.fixture(_fixture_cassette, scope="class", name="wiretape_class")
wiretape_module = pytest.fixture(_fixture_cassette, scope="module", name="wiretape_module")
wiretape_package = pytest.fixture(_fixture_cassette, scope="package", name="wiretape_package")
wiretape_session = pytest.fixture(_fixture_cassette, scope="session", name="wiretape_session")


def _runner(request: pytest.FixtureRequest) -> Any:
    runner = request.config.pluginmanager.get_plugin(_RUNNER)
    if runner is None:
        pytest.fail(_IS_OFF, pytrace=False)
    return runner
