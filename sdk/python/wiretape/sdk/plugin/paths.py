"""Reads a test's marker, and names the cassette of each test and fixture."""

import hashlib
import inspect
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

_LONGEST_NAME = 120


@dataclass(frozen=True)
class MarkerOptions:
    """The marker's arguments. The proxy checks their values."""

    path: str | os.PathLike[str] | None = None
    expect: object = None
    allow_unused: bool | None = None
    order: str | None = None
    exact: bool | None = None
    ignore: str | Sequence[str] | None = None
    results: str | None = None
    keep_going: bool | None = None

    def ignore_rules(self) -> Sequence[str]:
        if isinstance(self.ignore, str):
            return [self.ignore]
        return self.ignore or []


def options_of(item: pytest.Item | pytest.Collector) -> MarkerOptions:
    """Merge the markers of a test, its class and its module. Raise TypeError for a wrong one."""
    arguments: dict[str, object] = {}
    for marker in item.iter_markers("wiretape"):
        given = inspect.signature(MarkerOptions).bind(*marker.args, **marker.kwargs).arguments
        arguments = given | arguments
    return MarkerOptions(**arguments)  # pyright: ignore[reportArgumentType]


def cassette_of(item: pytest.Item, options: MarkerOptions) -> Path:
    """Return the path of a test's cassette."""
    if options.path is not None:
        return item.path.parent / options.path
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    name = ".".join([*classes, item.name])
    return _cassette_path(item.path, name)


def cassette_of_fixture(fixturedef: Any, request: Any, parameters: Sequence[str]) -> Path:
    """Return the cassette of a wider fixture's setup, whichever test is the first to use it."""
    node, root = request.node, request.config.rootpath
    source = Path(inspect.getfile(inspect.unwrap(fixturedef.func)))
    if root not in source.parents or "site-packages" in source.relative_to(root).parts:
        source = root / "installed-plugins.py"
    name = f"fixture.{fixturedef.argname}"
    if fixturedef.argname in fixturedef.argnames:  # It wraps a fixture of the same name.
        place = f"{source.relative_to(root)} {fixturedef.func.__qualname__}"
        name += f"-{_digest(place)}"
    for parent in node.listchain():
        if isinstance(parent, pytest.Class | pytest.Item):
            name += f".{parent.name}"
    if parameters:
        name += f"[{'-'.join(parameters)}]"
    if request.scope in ("class", "module"):
        return _cassette_path(node.path, name)
    return _cassette_path(source, name)


def _cassette_path(module: Path, name: str) -> Path:
    safe = safe_name(name)[:_LONGEST_NAME]
    parameters = name.partition("[")[2]
    # Some file systems take `[A]` and `[a]` for one name.
    if safe != name or parameters != parameters.lower():
        safe += f"-{_digest(name)}"
    return module.parent / "cassettes" / module.stem / f"{safe}.jsonl"


def safe_name(name: str) -> str:
    """Replace each character that may not be safe in a file's name."""
    return re.sub(r"[^A-Za-z0-9_.\[\]-]", "_", name)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
