"""Makes a Python client trust wiretape's CA, though it names roots of its own, such as certifi's.

Each Python of a run loads this, so it imports little, and waits until the program needs TLS.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_END = "-----END CERTIFICATE-----\n"


def trust_the_proxy() -> None:
    roots = os.environ.get("WIRETAPE_ROOTS", "")
    if not os.path.isfile(roots):
        return
    changes: dict[str, Callable[[Any], None]] = {
        "ssl": lambda ssl: _add_our_authority(ssl, roots),
        "certifi": lambda certifi: setattr(certifi, "where", lambda: roots),
    }
    after_import(changes)


def after_import(changes: dict[str, Callable[[Any], None]]) -> None:
    for name in [name for name in changes if name in sys.modules]:
        changes.pop(name)(sys.modules[name])
    finder: Any = _AfterImport(changes)
    sys.meta_path.insert(0, finder)


def _add_our_authority(ssl: Any, roots: str) -> None:
    load = ssl.SSLContext.load_verify_locations
    with open(roots) as file:
        authority = file.read(4096).partition(_END)[0] + _END

    def load_verify_locations(context: Any, *args: Any, **kwargs: Any) -> None:
        load(context, *args, **kwargs)
        load(context, cadata=authority)

    ssl.SSLContext.load_verify_locations = load_verify_locations


class _AfterImport:
    """Changes each of some modules once, right after it has been imported."""

    def __init__(self, changes: dict[str, Callable[[Any], None]]) -> None:
        self._changes = changes

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._changes:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]  # pyright: ignore
        finders = (each for each in others if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, (each.find_spec(name, path) for each in finders)), None)
        # Only a loader of a single file may be changed: one of an archive serves other modules.
        if spec is None or getattr(spec.loader, "name", None) != name:
            return spec
        run = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            run(module)
            if change := self._changes.pop(name, None):
                change(module)

        spec.loader.exec_module = exec_module
        return spec
