"""Ctrl-C, SIGTERM and SIGHUP.

With no agent running, they end the command at once. Else they are passed on to the agents, and each
run gets time to save its cassette and give its verdict. After SIGTERM that time is limited.
The recorder of a service first lets its calls finish.

Python runs the handlers in the main thread. Runs in other threads only register here.
"""

import os
import signal
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress

AGENT_SECONDS = 4
"""How long an agent may take to end after SIGTERM, before it is killed."""
SAVING_SECONDS = 5
"""How long wiretape may take after that."""
_CLEANING_SECONDS = 3
_ECHO_SECONDS = 1
"""A wrapper may pass on a SIGTERM that its whole group got. That is no second request to stop."""
_GAVE_UP = (
    b"wiretape: stopped by SIGTERM before it could finish. "
    b"A recording's calls so far are in its .partial file.\n"
)


class Watch:
    """Stands for work that a signal must not cut short."""

    def __init__(self) -> None:
        self.send: Callable[[int], None] | None = None

    def pass_on_to(self, send: Callable[[int], None]) -> None:
        self.send = send
        for number in list(_received):  # It came while the agent was being started.
            send(number)


_watches: set[Watch] = set()
_received: list[int] = []
_first_steps: list[Callable[[], None]] = []
_first_step_began = float("-inf")


def take_over() -> None:
    """Install the handlers. Call this once, in the main thread."""
    signal.signal(signal.SIGINT, _on_signal)
    signal.signal(signal.SIGTERM, _on_signal)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, _on_signal)


@contextmanager
def deferred() -> Generator[Watch]:
    """Have each signal within the block noted and passed on, so that it raises nothing."""
    watch = Watch()
    _watches.add(watch)
    try:
        yield watch
    finally:
        _watches.discard(watch)


@contextmanager
def first(step: Callable[[], None]) -> Generator[None]:
    """Take this step at the first signal within `deferred`, and only then pass the signal on."""
    _first_steps.append(step)
    try:
        yield
    finally:
        _first_steps.remove(step)


def was_signalled_again() -> bool:
    return len(_received) > 1


def was_signalled() -> bool:
    return bool(_received)


def raise_if_signalled() -> None:
    """End a command that was told to stop, before it starts another agent."""
    if _received:
        raise SystemExit(128 + _received[0])


def wait_for_one() -> None:
    """Wait for a signal, within `deferred`."""
    while not _received:
        time.sleep(0.02)


def _on_signal(number: int, _: object) -> None:
    global _first_step_began
    if number == signal.SIGTERM and time.monotonic() < _first_step_began + _ECHO_SECONDS:
        return
    is_first = number not in _received
    _received.append(number)
    if not _watches:
        _exit(number)
    if len(_received) == 1:
        for step in list(_first_steps):
            _first_step_began = time.monotonic()
            step()  # Another signal runs this handler again, within the step.
    _pass_on(number)
    if number == signal.SIGTERM and is_first:
        _after(AGENT_SECONDS, _kill_agents)


def _pass_on(number: int) -> None:
    for watch in list(_watches):
        if watch.send:
            watch.send(number)


def _kill_agents() -> None:
    _pass_on(signal.SIGKILL)
    _after(SAVING_SECONDS, _give_up)


def _give_up() -> None:
    with suppress(OSError):
        os.write(2, _GAVE_UP)
    _exit(signal.SIGTERM)


def _exit(number: int) -> None:
    """Leave by an exception, so that drafts and temporary folders are removed on the way."""
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    _after(_CLEANING_SECONDS, lambda: os._exit(128 + number))
    raise SystemExit(128 + number)


def _after(seconds: int, action: Callable[[], None]) -> None:
    def on_alarm(*_: object) -> None:
        action()

    signal.signal(signal.SIGALRM, on_alarm)
    signal.alarm(seconds)
