"""Puts pytest's own process under the seal, and with it each process that a test starts.

The files that do so come with the program, in `runner/seal/inside/`.
"""

import json
import os
import sys
from importlib import import_module
from importlib.machinery import FileFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import pytest


class PytestSeal:
    def __init__(self, config: pytest.Config, variables: dict[str, str], port: int) -> None:
        """Change `variables`, which come from the proxy, to what this process is to set."""
        how = json.loads(variables.pop("WIRETAPE_SEAL"))
        self._is_on, self._folder = how["on"], how["folder"]
        self._address, self._port = how["socket"], port
        self._membership: Any = None
        self._cover: Any = None
        if not self._is_on:
            return
        # The program was started without the PYTHONPATH of the tests.
        paths = [self._folder, os.environ.get("PYTHONPATH")]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        # A filter on xdist's controller would keep its workers from having their own.
        if not _may_start_workers(config) and self.join():
            variables["WIRETAPE_INSIDE"] = ""

    def join(self) -> bool:
        """Have the kernel watch this process, unless that was tried. Tell whether it does."""
        address, self._address = self._address, None
        if address:
            membership = self._load("wiretape_joining").Membership(address, self._port)
            self._membership = membership if membership.join() else None
        return self._membership is not None

    def cover_from_inside(self) -> None:
        """Do what a new Python would do at its start. Call this once the variables are set."""
        if not self._is_on:
            return
        self._load("wiretape_trust").trust_the_proxy()
        if self._membership is None:
            self._cover = self._load("wiretape_cover")
            self._cover.cover()

    def end(self, *, is_free: bool) -> None:
        """Call this before the proxy stops. `is_free` gives this process the network back."""
        if self._membership:
            self._membership.leave(is_free=is_free)
        if self._cover and is_free:
            self._cover.uncover()

    def _load(self, name: str) -> Any:
        sys.path_importer_cache[self._folder] = FileFinder(self._folder, (_Uncounted, [".py"]))
        sys.path.insert(0, self._folder)
        try:
            return import_module(name)
        finally:
            sys.path.remove(self._folder)


class _Uncounted(SourceFileLoader):
    """Keeps a module out of coverage.py's report, which leaves out one whose file is in <>."""

    def exec_module(self, module: ModuleType) -> None:
        module.__file__ = f"<wiretape>/{module.__name__}.py"
        super().exec_module(module)


def _may_start_workers(config: pytest.Config) -> bool:
    flags = config.known_args_namespace
    has_workers = getattr(flags, "numprocesses", None) or getattr(flags, "tx", None)
    is_worker = os.environ.get("PYTEST_XDIST_WORKER") and sys.argv[0] == "-c"
    return bool(has_workers) and not is_worker
