"""Has `dataclasses` compile each method when it is first called, and not when its class is made.

wiretape and mitmproxy define some 300 dataclasses, and a run calls few of their methods. Python
3.12 compiles each of them by itself, which is a fifth of the start-up. From 3.13 on a class's
methods are compiled together, and `dataclasses` is left as it is.
"""

import dataclasses
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

type _Method = Callable[..., Any]


def install() -> None:
    if sys.version_info[:2] == (3, 12):
        module: Any = dataclasses
        module._create_fn = partial(_late_method, module._create_fn)


def _late_method(create: Callable[..., _Method], name: str, *how: Any, **more: Any) -> _Method:
    compiled = cache(partial(create, name, *how, **more))

    def stand_in(self: object, /, *args: Any, **kwargs: Any) -> Any:
        method = compiled()
        method.__qualname__ = stand_in.__qualname__
        for owner in type(self).__mro__:
            if vars(owner).get(name) is stand_in:
                setattr(owner, name, method)
        return method(self, *args, **kwargs)

    stand_in.__name__ = name
    return stand_in
