"""Keeps an agent's daemons within reach, where a process may read only its descendants.

wiretape then adopts them, and so has to do what `init` would: take note of their end. Until that is
done, one that has ended still seems to be there.
"""

import os
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from .call import field_in
from .inside.wiretape_filter import adopt_orphans, only_ancestors_may_read

agents: set[int] = set()
"""The sealed processes that wiretape started itself. Their runs wait for them."""
starting = threading.Lock()
"""Held from an agent's start until it is in `agents`."""

_PAUSE = 0.05


@cache
def keep_within_reach() -> None:
    if only_ancestors_may_read():
        adopt_orphans()
        threading.Thread(target=_take_note_of_ends, name="orphans", daemon=True).start()


def _take_note_of_ends() -> None:
    ours = _filter_count("self")
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    while True:
        time.sleep(_PAUSE)
        with starting, suppress(OSError):
            for pid in set(map(int, children.read_text().split())) - agents:
                if _filter_count(pid) > ours:  # Else it is a helper of ours, such as git.
                    os.waitpid(pid, os.WNOHANG)


def _filter_count(pid: int | str) -> int:
    return int(field_in(f"/proc/{pid}/status", b"Seccomp_filters"))
