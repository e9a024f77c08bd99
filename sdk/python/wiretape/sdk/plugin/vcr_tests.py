"""Lets a suite move over from VCR.py, all at once or test by test."""

from collections.abc import Mapping
from functools import wraps
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest

from .importing import after_import
from .printing import printable

# Where each base URL leads if the user has not set it. `traffic/routes.py` has the same addresses.
DEFAULT_BASE_URLS = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    "OLLAMA_HOST": "http://127.0.0.1:11434",
}
# The fixtures by which pytest-recording and pytest-vcr give a marked test its cassette.
_VCR_FIXTURES = ("vcr", "_vcr_marker")
_NOT_IN_VCR_NAMES = str.maketrans(dict.fromkeys("<>?%*:|\"'/\\", "-"))
_VCR_SUFFIXES = (".yaml", ".yml", ".json", ".yaml.gz")
_ANSWERED_BY_VCR = (
    "wiretape: VCR.py answered a call from {files}, so wiretape did not check it. "
    "Remove the `use_cassette` from the test or its fixture, and convert that file with "
    "`wiretape import`. Then name the new file in `@pytest.mark.wiretape(path=...)`."
)


def has_vcr_marker(item: pytest.Item) -> bool:
    return item.get_closest_marker("vcr") is not None


def take_vcr_marker(config: pytest.Config) -> None:
    """Switch pytest-recording off, and keep its markers known once it is uninstalled."""
    config.option.disable_recording = True
    config.addinivalue_line("markers", "vcr: the same as `wiretape`; its arguments are ignored")
    config.addinivalue_line("markers", "default_cassette(name): the name of the test's cassette")


def keep_vcr_away(item: pytest.Item) -> None:
    """Stop VCR.py's plugins from answering this test's calls before the proxy sees them."""
    # pytest does not set up a fixture that already has a value here.
    values: dict[str, object] = getattr(item, "funcargs", {})
    for name in _VCR_FIXTURES:
        values[name] = None


def imported_name(item: pytest.Item) -> str:
    """Return the name of the test's VCR.py cassette, as it is after `wiretape import`."""
    marker = item.get_closest_marker("default_cassette")
    if marker and marker.args:
        return str(marker.args[0]).removesuffix(".yaml") + ".jsonl"
    name = item.name
    if test_class := getattr(item, "cls", None):
        name = f"{test_class.__name__}.{name}"
    return name.translate(_NOT_IN_VCR_NAMES) + ".jsonl"


def imported_paths(request: pytest.FixtureRequest, item: pytest.Item) -> list[Path]:
    """List the places where `wiretape import` may have put the test's cassette."""
    # pytest-recording has a folder for each module, and pytest-vcr has one for all.
    folders = [item.path.parent / "cassettes" / item.path.stem, item.path.parent / "cassettes"]
    try:
        own_folder = request.getfixturevalue("vcr_cassette_dir")
    except pytest.FixtureLookupError:
        pass
    else:
        folders = [Path(own_folder).absolute(), folders[0]]
    return [folder / imported_name(item) for folder in folders]


def not_yet_imported(paths: list[Path]) -> Path | None:
    """Return the VCR.py cassette from which `wiretape import` would make one of `paths`."""
    for path in paths:
        for suffix in _VCR_SUFFIXES:
            if path.with_suffix(suffix).is_file():
                return path.with_suffix(suffix)
    return None


class RealAddresses:
    """Shows VCR.py the provider's address in place of wiretape's base URL.

    VCR.py matches on the URL, so a test that stays with it would find nothing in its cassette.
    Taking our variables away for that test would not do: a client that was built earlier keeps our
    URL, and one that is built then and shared would go round the proxy in later tests.
    """

    def __init__(
        self, ours: Mapping[str, str], users: Mapping[str, str], patches: pytest.MonkeyPatch
    ) -> None:
        """`ours` has the proxy's variables, and `users` the environment before they were set."""
        self._patches = patches
        self._real: dict[str, str] = {}
        for name in (*DEFAULT_BASE_URLS, *ours):
            real = users.get(name) or DEFAULT_BASE_URLS.get(name)
            if real and ours.get(name, "").startswith(ours["WIRETAPE_URL"] + "/"):
                if "://" not in real:
                    real = f"http://{real}"
                self._real.setdefault(ours[name], real.rstrip("/"))

    def show_to_vcr(self) -> None:
        after_import("vcr.request", self._patch)

    def _patch(self, module: Any) -> None:
        request_class = module.Request
        original = request_class.__init__

        @wraps(original)
        def init(request: Any, *args: Any, **kwargs: Any) -> None:
            original(request, *args, **kwargs)
            self._readdress(request)

        self._patches.setattr(request_class, "__init__", init)

    def _readdress(self, request: Any) -> None:
        for ours, real in self._real.items():
            if str(request.uri).startswith(ours + "/"):
                request.uri = real + str(request.uri).removeprefix(ours)
                if "host" in request.headers:
                    request.headers["host"] = urlsplit(real).netloc
                return


class VcrAnswers:
    """Notes the calls that VCR.py answers. The proxy never sees them, so nothing checks them."""

    def __init__(self, patches: pytest.MonkeyPatch) -> None:
        self._patches = patches
        self._files: set[str] = set()
        after_import("vcr.cassette", self._patch)

    def take(self) -> str | None:
        """Describe what VCR.py has answered since this was last asked."""
        files, self._files = self._files, set()
        if not files:
            return None
        return _ANSWERED_BY_VCR.format(files=printable(", ".join(sorted(files))))

    def _patch(self, module: Any) -> None:
        original = module.Cassette.play_response

        @wraps(original)
        def play_response(cassette: Any, *args: Any, **kwargs: Any) -> Any:
            self._files.add(str(getattr(cassette, "_path", "its cassette")))
            return original(cassette, *args, **kwargs)

        self._patches.setattr(module.Cassette, "play_response", play_response)
