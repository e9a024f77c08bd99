"""Loads mitmproxy without the parts that wiretape never uses. That saves 0.2 s of 0.66 s.

`mitmproxy.addons` imports every built-in addon, and with them Flask and an LDAP client. Registering
that package without running it leaves its modules importable.

Three more libraries are imported for features that we cannot reach: QUIC (we listen on TCP alone),
the command prompt's parser, and the options file. Stand-ins take their place while mitmproxy loads.
A stand-in that is used after that raises an error, and other code gets the real libraries.

What is loaded by then stays for good, so the garbage collector skips it. That saves 40 ms.
"""

import gc
import importlib
import importlib.util
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

LEFT_OUT = ("aioquic", "pyparsing", "ruamel")
_NEEDED = ("master", "addons.next_layer", "addons.proxyserver", "addons.tlsconfig")

_is_loading = False


def load_mitmproxy() -> None:
    global _is_loading
    if "mitmproxy.master" in sys.modules:
        return
    addons = importlib.util.find_spec("mitmproxy.addons")
    assert addons
    sys.modules[addons.name] = importlib.util.module_from_spec(addons)
    finder = _StandInFinder()
    sys.meta_path.insert(0, finder)
    _is_loading = True
    gc.disable()
    try:
        for name in _NEEDED:
            importlib.import_module(f"mitmproxy.{name}")
    finally:
        gc.freeze()
        gc.enable()
        _is_loading = False
        sys.meta_path.remove(finder)
        for name in finder.made:
            del sys.modules[name]


class _StandIn(type):
    """Lets a module subclass, call and combine what it imported while it is being defined."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        cls._refuse_unless_loading()
        return _StandIn(f"{cls.__name__}.{name}", (), {})

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        cls._refuse_unless_loading()
        return cls

    def _refuse_unless_loading(cls) -> None:
        if not _is_loading:
            raise RuntimeError(f"mitmproxy now uses {cls.__name__}, which wiretape leaves out")


class _StandInFinder:
    def __init__(self) -> None:
        self.made: list[str] = []

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in LEFT_OUT:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        self.made.append(module.__name__)
        vars(module)["__getattr__"] = partial(getattr, _StandIn(module.__name__, (), {}))
