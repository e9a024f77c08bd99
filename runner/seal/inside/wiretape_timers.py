"""Shows wiretape each sleep of a service's own code. `session/inbound/timers.py` reads it."""

from __future__ import annotations

import functools
import itertools
import os
import sys
import threading
import time
from contextlib import contextmanager, suppress

from wiretape_trust import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

_SHORTEST = 0.1
_numbers = itertools.count()


def show_timers() -> None:
    time.sleep = _Sleep(time.sleep)
    _show_threads(threading.Timer)
    after_import({"asyncio": _show_tasks})


class _Sleep:
    """Is no function, as one would turn into a method where a class keeps `time.sleep`."""

    def __init__(self, sleep: Any) -> None:
        functools.update_wrapper(self, sleep)
        self._sleep = sleep

    def __call__(self, seconds: Any) -> None:
        with _shown(seconds, _caller()):
            self._sleep(seconds)


def _show_threads(timer: Any) -> None:
    start, run = timer.start, timer.run

    def start_and_note_the_caller(self: Any) -> None:
        self.wiretape_caller = _caller()
        start(self)

    def run_shown(self: Any) -> None:
        with _shown(self.interval, getattr(self, "wiretape_caller", None)):
            run(self)

    timer.start, timer.run = start_and_note_the_caller, run_shown


def _show_tasks(asyncio: Any) -> None:
    sleep = asyncio.sleep

    @functools.wraps(sleep)
    async def sleep_shown(delay: Any, result: Any = None, **more: Any) -> Any:
        with _shown(delay, _caller()):
            return await sleep(delay, result, **more)

    asyncio.sleep = sleep_shown


def _caller() -> str | None:
    """Name the line that sleeps, unless it is a library's."""
    frame: Any = sys._getframe(1).f_back  # pyright: ignore[reportPrivateUsage]
    while frame and str(frame.f_globals.get("__name__")).startswith("anyio."):
        frame = frame.f_back
    if frame is None or "-packages" in frame.f_code.co_filename:
        return None
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


@contextmanager
def _shown(seconds: Any, caller: str | None) -> Generator[None]:
    if caller is None or not isinstance(seconds, (int, float)) or seconds < _SHORTEST:
        yield
        return
    name = f"{os.getpid()}-{next(_numbers)} {seconds} {caller}"
    path = os.path.join(os.environ.get("WIRETAPE_TIMERS", os.devnull), name)
    with suppress(OSError):
        os.close(os.open(path, os.O_CREAT))
    try:
        yield
    finally:
        with suppress(OSError):
            os.unlink(path)
