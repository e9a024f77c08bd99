"""Finds the cassettes whose tests are gone.

A fixture's are unused once its module no longer uses it, and not when only a parameter is gone.
"""

import difflib
import os
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pytest

from .paths import MarkerOptions, cassette_of, options_of, safe_name
from .vcr_tests import has_vcr_marker, imported_name

_MOST_CANDIDATES = 50
_FIXTURE_NAME = re.compile(r"fixture\.(\w+)")


class UnusedCassettes:
    """Watches collection, which sees every test before any is deselected or skipped."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._items: list[pytest.Item] = []
        self._folders: set[Path] = set()
        self._modules: set[Path] = set()
        self._broken_modules: set[Path] = set()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not report.passed:
            self._broken_modules.add(collector.path)
        elif isinstance(collector, pytest.Module):
            self._modules.add(collector.path)
        elif isinstance(collector, pytest.Directory):
            self._folders.add(collector.path)
        return report

    @cached_property
    def paths(self) -> list[Path]:
        """List the cassettes that surely have no test. Ask only when collection is over."""
        unused: list[Path] = []
        for cassette in self._not_claimed:
            if self._is_surely_unused(cassette):
                unused.append(cassette)
        return unused

    def before_renaming(self, missing: Path) -> list[Path]:
        """List the cassettes that a test may have had under an older name, the likeliest first."""
        candidates: list[Path] = []
        for cassette in self._not_claimed:
            if _FIXTURE_NAME.match(cassette.name):
                continue
            if cassette in self.paths or self._name_is_gone(cassette):
                candidates.append(cassette)

        def likeness(cassette: Path) -> float:
            names = difflib.SequenceMatcher(None, cassette.stem, missing.stem)
            return names.ratio() + (cassette.parent == missing.parent) / 2

        return sorted(candidates, key=likeness, reverse=True)[:_MOST_CANDIDATES]

    @cached_property
    def _not_claimed(self) -> list[Path]:
        """List the cassettes that no collected test has, and that no file beside them names."""
        claimed = set(self._claimed())
        vcr_names = {imported_name(item) for item in self._items if has_vcr_marker(item)}
        found: list[Path] = []
        for folder in sorted(self._folders):
            cassettes = set(folder.glob("cassettes/*/*.jsonl")) - claimed
            if not cassettes:
                continue
            # A module that was not collected may name a cassette in its marker.
            sources = b"\n".join(path.read_bytes() for path in folder.glob("*.py"))
            for cassette in sorted(cassettes):
                names = map(os.fsencode, (cassette.name, f"{cassette.stem}.yaml"))
                if cassette.name not in vcr_names and not any(name in sources for name in names):
                    found.append(cassette)
        return found

    def _claimed(self) -> Iterator[Path]:
        for item in self._items:
            yield cassette_of(item, MarkerOptions())
            with suppress(TypeError):
                yield Path(os.path.normpath(cassette_of(item, options_of(item))))

    def _is_surely_unused(self, cassette: Path) -> bool:
        module = _module_of(cassette)
        fixture = _FIXTURE_NAME.match(cassette.name)
        if fixture and self._has_fixture(module, fixture[1]):
            return False
        is_test_file = any(map(module.match, self._config.getini("python_files")))
        if fixture and not is_test_file:  # It defines a fixture for a package or the session.
            return module.exists() or module.name == "conftest.py"
        return self._was_collected_whole(module) or (is_test_file and not module.exists())

    def _was_collected_whole(self, module: Path) -> bool:
        # `--lf` and `FILE::TEST` leave tests out of collection itself.
        if self._config.getoption("lf", False) or any("::" in arg for arg in self._config.args):
            return False
        return module in self._modules and module not in self._broken_modules

    def _has_fixture(self, module: Path, name: str) -> bool:
        """Tell whether one of the module's tests uses the fixture, or its source names it."""
        for item in self._items:
            if item.path == module and name in map(safe_name, getattr(item, "fixturenames", ())):
                return True
        return name in _words_in(module)

    def _name_is_gone(self, cassette: Path) -> bool:
        """Tell whether the test's name has left a module that was collected, maybe only in part."""
        module = _module_of(cassette)
        names = cassette.stem.partition("[")[0].split(".")
        return module in self._modules and not _words_in(module).issuperset(names)


def _module_of(cassette: Path) -> Path:
    return cassette.parents[2] / f"{cassette.parent.name}.py"


def _words_in(module: Path) -> set[str]:
    if not module.is_file():
        return set()
    return set(map(safe_name, re.findall(r"\w+", module.read_text(errors="replace"))))
