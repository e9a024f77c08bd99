"""The pytest plugin's entry point. Every suite loads it, so the rest is imported only when on."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .plugin_tape import Tape

_RUNNER = "wiretape-runner"
_MODES = {
    "none": "replay",
    "once": "once",
    "new_episodes": "extend",
    "all": "record",
    "rewrite": "record",
}
_OFF = (
    "this test uses wiretape, but the plugin is off, so its calls would go live. "
    "Pass --wiretape, or set `wiretape = true` in pytest's configuration."
)


def pytest_addoption(parser: pytest.Parser) -> None:
    switch = "give each test that is marked `wiretape` a cassette"
    mode = "when to record; by default none, which only replays"
    group = parser.getgroup("wiretape")
    group.addoption("--wiretape", action="store_true", help=switch)
    group.addoption("--wiretape-record-mode", choices=list(_MODES), help=mode)
    group.addoption(
        "--wiretape-keep-failed", action="store_true", help="save what failed tests recorded, too"
    )
    parser.addini("wiretape", switch, type="bool", default=False)
    parser.addini("wiretape_record_mode", mode, default="none")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before any conftest file, since one may build a client as it is imported."""
    config, options = early_config, early_config.known_args_namespace
    try:
        is_on = options.wiretape or config.getini("wiretape")
    except (TypeError, ValueError) as error:
        raise pytest.UsageError(f"wiretape must be true or false: {error}") from None
    if not is_on or options.help or options.version:
        return
    mode = options.wiretape_record_mode or config.getini("wiretape_record_mode").lower()
    if mode not in _MODES:
        raise pytest.UsageError(f"wiretape_record_mode is {mode!r}; use {', '.join(_MODES)}")

    from .plugin_runner import Runner

    runner = Runner(config, _MODES[mode], keep_failed=options.wiretape_keep_failed)
    config.pluginmanager.register(runner, _RUNNER)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "wiretape(path=None, expect=None, allow_unused=None, order=None, exact=None, ignore=None): "
        "replay this test's calls from a cassette, and fail it if they differ",
    )


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("wiretape") and not item.config.pluginmanager.has_plugin(_RUNNER):
        pytest.fail(_OFF, pytrace=False)


@pytest.fixture
def wiretape(request: pytest.FixtureRequest) -> "Tape":
    """Gives the test a cassette, as the marker does. Has `path`, `mode`, `url` and `outcome()`."""
    runner = request.config.pluginmanager.get_plugin(_RUNNER)
    if runner is None:
        pytest.fail(_OFF, pytrace=False)
    return runner.load()
