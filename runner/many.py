"""Does many runs at once, on one warm proxy."""

import os
import resource
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress

from .process import signals

_OWN_FILES = 64
_FILES_OF_A_RUN = 32
"""About ten open files are its port, its seal and its output. The rest is for its connections."""
_USUAL_LIMIT = 1024


def default_jobs() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parallel[Job, Result](
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    at_once: int,
    should_stop: Callable[[], bool] = lambda: False,
) -> Iterator[Result]:
    """Yield `work(job)` for each job, as it finishes. `work` usually calls `running.run`.

    After Ctrl-C or SIGTERM, or once `should_stop` says so, no further job begins, and those under
    way still yield. Call `signals.raise_if_signalled` once you have kept what is finished.
    Agents must have `output="captured"`.
    """
    at_once = _make_room_for(at_once)
    under_way: set[Future[Result]] = set()
    with signals.deferred(), ThreadPoolExecutor(at_once) as pool:
        for job in jobs:
            if signals.was_signalled() or should_stop():
                break
            under_way.add(pool.submit(work, job))
            if len(under_way) >= at_once:
                yield from _next_results(under_way)
        while under_way:
            yield from _next_results(under_way)


def _make_room_for(runs: int) -> int:
    """Raise the limit on open files as far as is allowed, and return how many runs fit in it."""
    wanted = max(_OWN_FILES + runs * _FILES_OF_A_RUN, _USUAL_LIMIT)
    limit, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY or limit >= wanted:
        return runs
    if ceiling != resource.RLIM_INFINITY:
        wanted = min(wanted, ceiling)
    with suppress(OSError, ValueError):  # macOS has a lower ceiling than it reports.
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, ceiling))
        limit = wanted
    return max(1, min(runs, (limit - _OWN_FILES) // _FILES_OF_A_RUN))


def _next_results[Result](under_way: set[Future[Result]]) -> Iterator[Result]:
    for future in wait(under_way, return_when=FIRST_COMPLETED).done:
        under_way.remove(future)
        # A job that a signal met before its agent started has nothing to tell.
        if not isinstance(future.exception(), SystemExit):
            yield future.result()
