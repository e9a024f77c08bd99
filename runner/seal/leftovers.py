"""Answers for the processes that outlive a run: a daemon of the agent, or pytest itself.

A filter cannot be taken off, and with nobody to answer, each call that it pauses would fail. So a
small process stays until they are gone. After a replay it keeps them off the network.
"""

import errno
import io
import os
import select
import subprocess
import sys
import time
from contextlib import suppress

from .call import PausedCall, stat_of

_START_TIME = 19


def hand_over(listener: io.FileIO, free_process: int, *, is_shut_in: bool) -> None:
    """Start that process, if need be. `free_process`, and what starts later, is not shut in."""
    waiting = select.poll()
    waiting.register(listener, select.POLLHUP)
    if waiting.poll(0):
        return
    now = int(time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK"))
    free_from = 0 if not is_shut_in else now if free_process else sys.maxsize
    subprocess.Popen(
        [sys.executable, "-I", "-m", __name__, str(free_process), str(free_from)],
        stdin=listener,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={},
        start_new_session=True,
    )


def _answer_until_all_are_gone(free_process: int, free_from: int) -> None:
    listener = io.FileIO(0)
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        with suppress(FileNotFoundError):
            call = PausedCall(listener)
            if free_from and _reaches_out(call) and not _is_free(call, free_process, free_from):
                call.fail(errno.ENETUNREACH)
            else:
                call.let_through()


def _reaches_out(call: PausedCall) -> bool:
    with suppress(OSError):
        if call.name == "connect":
            return call.transport in ("tcp", "datagram")
        return call.name in ("sendto", "sendmsg", "sendmmsg") and call.transport == "datagram"
    return False


def _is_free(call: PausedCall, free_process: int, free_from: int) -> bool:
    with suppress(OSError):
        return call.pid == free_process or int(stat_of(call.pid)[_START_TIME]) >= free_from
    return False


if __name__ == "__main__":
    _answer_until_all_are_gone(*map(int, sys.argv[1:]))
