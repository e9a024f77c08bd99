"""Runs an agent that is a service: waits for its port, plays its clients, and stops it."""

import asyncio
import re
import time

from ...proxy.port import Port
from ...session.session import ActiveSession
from ...traffic.errors import WiretapeError
from ...traffic.text import first_few
from ..process.child import LONGEST_STOP
from ..process.launching import Launch
from ..spec import Agent
from ..surroundings.listeners import listener_on
from .ports import service_ports
from .stopping import LONGEST_WAIT

_LONGEST_START = 60
"""Seconds."""
_POLL = 0.02


def drive(launch: Launch, port: Port, active: ActiveSession) -> None:
    """Send the recorded requests, and then stop the service, unless it has ended by itself."""
    from ...session.inbound.driver import Driver  # noqa: PLC0415 - most runs are of no service.

    assert launch.child
    assert isinstance(launch.agent, Agent)
    child, checks = launch.child, active.session.replayer.inbound
    deadline = time.monotonic() + (launch.agent.timeout or float("inf"))
    ports = _live_ports(launch, service_ports(active.session.plan), deadline)
    if isinstance(ports, str):
        checks.why_not_sent = ports
    else:
        driving = port.engine.start(Driver(active, ports).run())
        while not driving.done() and child.is_running() and time.monotonic() < deadline:
            time.sleep(_POLL)
        if not child.is_running():  # Let it see the connections break.
            port.engine.run(asyncio.sleep(10 * _POLL))
        if not driving.cancel():
            driving.result()
        checks.why_not_sent = "the service ended first"
    _let_live_calls_finish(port, active, deadline)
    began = time.monotonic()
    child.stop(has_timed_out=began >= deadline)
    if time.monotonic() - began >= LONGEST_STOP:
        active.session.mode.note(f"the service was killed {LONGEST_STOP} s after SIGTERM")


def _let_live_calls_finish(port: Port, active: ActiveSession, deadline: float) -> None:
    """Wait for what the service asked after its last reply. An update has to record all of it."""

    async def are_under_way() -> bool:
        return bool(port.in_flight)

    deadline = min(deadline, time.monotonic() + LONGEST_WAIT)
    while active.session.live and time.monotonic() < deadline and port.engine.run(are_under_way()):
        time.sleep(10 * _POLL)


def _live_ports(launch: Launch, recorded: list[int], deadline: float) -> dict[int, int] | str:
    """Wait until the service listens. Return its port for each recorded one, or else why not."""
    assert launch.child
    assert isinstance(launch.agent, Agent)
    named = " ".join([*launch.agent.command, launch.environment.get("PORT", "")])
    others = [int(n) for n in re.findall(r"\b\d{2,5}\b", named) if len(recorded) == 1]
    deadline = min(deadline, time.monotonic() + _LONGEST_START)
    while True:
        live = {port: _first_of_the_run(launch, [port, *others]) for port in recorded}
        missing = [port for port in recorded if live[port] is None]
        if not missing:
            return {port: live[port] or port for port in recorded}
        if not launch.child.is_running() or time.monotonic() >= deadline:
            break
        time.sleep(_POLL)
    where = f"port {first_few(missing)}"
    if any(listener_on(launch.family, port) == "other" for port in missing):
        raise WiretapeError(
            f"another process listens on {where}, and wiretape sends requests only to the service "
            "that it has started. Stop that process, or name a free port in the command."
        )
    if launch.child.is_running():
        return f"the service did not listen on {where} within {_LONGEST_START} s"
    return f"the service ended before it listened on {where}"


def _first_of_the_run(launch: Launch, ports: list[int]) -> int | None:
    return next((port for port in ports if listener_on(launch.family, port) == "run"), None)
