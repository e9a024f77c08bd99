"""Imported before mitmproxy, to leave out the half of its start-up that wiretape never uses.

`mitmproxy.addons` imports every built-in addon, and with them Flask and an LDAP client. Registering
that package without running it leaves its modules importable. Three libraries are imported by
modules that we need, for features that we cannot reach: QUIC (we listen on TCP alone), the command
prompt's parser and the options file. Inert stand-ins take their place in this process.
"""

import importlib.util
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_UNUSED = ("aioquic", "pyparsing", "ruamel")


class _InertType(type):
    """Lets a module subclass, call and combine what it imported while it is being defined."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _InertType(name, (), {})

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls


class _StandIns:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name.startswith(_UNUSED) else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(getattr, _InertType(module.__name__, (), {}))


sys.meta_path.insert(0, _StandIns())
_addons = importlib.util.find_spec("mitmproxy.addons")
if _addons and _addons.name not in sys.modules:
    sys.modules[_addons.name] = importlib.util.module_from_spec(_addons)
