"""Lets a service's calls finish before its recorder stops."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from ...proxy.inbound import InboundPort
from ...proxy.port import Port
from ...session.inbound.timers import LONGEST_TIMER, running_timers
from ...session.plan import Mode
from ...session.session import ActiveSession
from ...traffic.text import plural
from ..process import signals
from ..process.launching import Launch
from ..spec import Agent

LONGEST_WAIT = 20
"""With the 9 seconds of `process/signals.py`, this fits the 30 that Kubernetes gives a pod."""
_QUIET = 1.0
"""Seconds with no call, after which a service that was busy is taken to have finished its turn."""


def finishing_calls(
    launch: Launch, active: ActiveSession, port: Port, fronts: Sequence[InboundPort]
) -> AbstractContextManager[None]:
    """Have a signal within the block wait for the calls, if a service is being recorded."""
    plan = active.session.plan
    is_service = fronts or plan.rotation or not isinstance(launch.agent, Agent)
    if plan.mode is not Mode.RECORD or not is_service:
        return nullcontext()
    return signals.first(lambda: port.engine.run(_let_calls_finish(active, port, fronts)))


def _last_timer(active: ActiveSession) -> float:
    """Return when the service's timers will have run out. A replay would see their calls."""
    left = (each.due - time.time() for each in running_timers(active.session.context.environment))
    return max((time.monotonic() + each for each in left if each <= LONGEST_TIMER), default=0)


async def _let_calls_finish(
    active: ActiveSession, port: Port, fronts: Sequence[InboundPort]
) -> None:
    """Take no new client, and go on serving the service's own calls until all is quiet."""
    await asyncio.gather(*(front.stop_listening() for front in fronts))
    active.is_stopping = True
    ports = [each.in_flight for each in (port, *fronts)]
    deadline, last_busy, has_said = time.monotonic() + LONGEST_WAIT, 0.0, False
    timers_due = _last_timer(active)
    while True:
        now, calls = time.monotonic(), sum(map(len, ports))
        last_busy = now if calls else max(last_busy, *(each.last_message for each in ports))
        if now - last_busy < _QUIET:
            timers_due = _last_timer(active)
        is_quiet = now - max(last_busy, timers_due) >= _QUIET
        if is_quiet or now >= deadline or signals.was_signalled_again():
            break
        if calls and not has_said:
            has_said = True
            active.session.context.warn(
                f"waiting up to {LONGEST_WAIT} s for {plural(calls, 'call')} to finish. "
                "Another signal stops at once."
            )
        await asyncio.sleep(0.02)
    if calls:
        active.session.context.warn(f"cut off {plural(calls, 'call')} that had not finished")
    if recorder := active.session.mode.recorder:
        recorder.cut_off()  # Else the closing of the ports would pass for a server's failure.
