"""Which cassette belongs to which test, and which belong to none."""

import hashlib
import inspect
import os
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

_LONGEST_NAME = 120


@dataclass(frozen=True)
class Options:
    """The marker's arguments. The proxy checks their values."""

    path: str | os.PathLike[str] | None = None
    expect: object = None
    allow_unused: bool | None = None
    order: str | None = None
    exact: bool | None = None
    ignore: str | Sequence[str] | None = None


def options_of(item: pytest.Item) -> Options:
    """A test's marker adds to its class's and its module's. Raises TypeError."""
    arguments: dict[str, object] = {}
    for marker in item.iter_markers("wiretape"):
        given = inspect.signature(Options).bind(*marker.args, **marker.kwargs).arguments
        arguments = given | arguments
    return Options(**arguments)  # pyright: ignore[reportArgumentType]


def cassette_of(item: pytest.Item, options: Options) -> Path:
    if options.path is not None:
        return item.path.parent / options.path
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    name = ".".join([*classes, item.name])
    safe = re.sub(r"[^A-Za-z0-9_.\[\]-]", "_", name)[:_LONGEST_NAME]
    parameters = name.partition("[")[2]
    # Some file systems take `[A]` and `[a]` for one name.
    if safe != name or parameters != parameters.lower():
        safe += "-" + hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
    return item.path.parent / "cassettes" / item.path.stem / f"{safe}.jsonl"


class Orphans:
    """Watches collection, which sees tests before any is deselected or skipped."""

    def __init__(self) -> None:
        self._items: list[pytest.Item] = []
        self._folders: set[Path] = set()
        self._modules: set[Path] = set()
        self._incomplete: set[Path] = set()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not report.passed:
            self._incomplete.add(collector.path)
        elif isinstance(collector, pytest.Module):
            self._modules.add(collector.path)
        elif isinstance(collector, pytest.Directory):
            self._folders.add(collector.path)
        return report

    def find(self, config: pytest.Config) -> Iterator[Path]:
        used: set[Path] = set()
        for item in self._items:
            used.add(cassette_of(item, Options()))
            with suppress(TypeError):
                used.add(Path(os.path.normpath(cassette_of(item, options_of(item)))))
        # These two leave tests out of collection itself.
        is_partial = config.getoption("lf", False) or any("::" in arg for arg in config.args)
        complete = set[Path]() if is_partial else self._modules - self._incomplete
        for folder in self._folders:
            unused = set(folder.glob("cassettes/*/*.jsonl")) - used
            # A module that was not collected may name one in its marker.
            sources = [path.read_bytes() for path in folder.glob("*.py")] if unused else []
            for cassette in unused:
                module = folder / f"{cassette.parent.name}.py"
                is_deleted = not module.exists() and any(
                    module.match(pattern) for pattern in config.getini("python_files")
                )
                is_named = any(os.fsencode(cassette.name) in source for source in sources)
                if (module in complete or is_deleted) and not is_named:
                    yield cassette
