"""Serves a launched agent's port until the agent ends. Importing this loads mitmproxy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from ..proxy.inbound import InboundPort
from ..proxy.port import Endpoint, Port, Upstreams
from ..replay.verdict.outcome import from_stdout
from ..session.finishing import RunEnd
from ..session.own_servers import LiveServers, PortOwner
from ..session.session import ActiveSession, Session
from ..traffic.wire.jsontree import Json
from .process import signals
from .process.child import Child
from .process.launching import Launch
from .process.output import Printed
from .services.driving import drive
from .services.ports import service_ports
from .services.stopping import finishing_calls
from .spec import Agent
from .surroundings.listeners import has_other_udp_server, listener_at, listener_on

_LEFTOVERS = "the agent left processes running; wiretape stopped them, so later calls were not seen"


@dataclass(frozen=True)
class Ended:
    exit_code: int | None = None
    timed_out: bool = False
    printed: Printed = field(default_factory=Printed)


def serve_session(launch: Launch, session: Session) -> Ended:
    async def verdict_so_far(_: object) -> Json:
        return session.mode.verdict(RunEnd()).as_json()

    endpoints = {"GET verdict": verdict_so_far} if session.mode.is_offline else {}
    ended = serve(launch, ActiveSession(session), endpoints)
    if launch.seal.failure:
        session.fail(launch.seal.failure)
    # What the agent reported wins over what it printed, and a service prints only its log.
    if session.seen.outcome is None and not (launch.inbound or service_ports(session.plan)):
        session.seen.outcome = from_stdout(ended.printed.stdout)
    return ended


def serve(launch: Launch, active: ActiveSession, endpoints: Mapping[str, Endpoint]) -> Ended:
    port = Port(launch.listener, active, upstreams_of(launch), endpoints)
    port.engine.run(port.open())
    launch.seal.attach(launch.listener.port, port)
    fronts = [InboundPort(port.engine, bound, to, active) for to, bound in launch.inbound.items()]
    for front in fronts:
        port.engine.run(front.open())
    try:
        if isinstance(launch.agent, Agent):
            assert launch.child
            if active.session.mode.replays and service_ports(active.session.plan):
                drive(launch, port, active)
            with finishing_calls(launch, active, port, fronts):
                launch.child.wait(launch.agent.timeout)
            _hear_leftovers(launch.child, active, port)
        elif launch.agent.is_piped:
            port.engine.run(port.serve_pipe())
        else:
            with finishing_calls(launch, active, port, fronts):
                signals.wait_for_one()
    finally:
        for front in fronts:
            port.engine.run(front.close())
        port.engine.run(port.close())
    if launch.child is None or launch.output is None:
        return Ended()
    return Ended(launch.child.exit_code, launch.child.timed_out, launch.output.finish())


def upstreams_of(launch: Launch) -> Upstreams:
    servers = LiveServers(
        launch.settings.passed,
        partial(_owner_of, launch),
        lambda host, port: listener_at(launch.family, host, port),
        lambda port: has_other_udp_server(launch.family, port),
    )
    return Upstreams(not launch.offline, servers, launch.proxies, launch.trust)


def _owner_of(launch: Launch, port: int) -> PortOwner:
    if not isinstance(launch.agent, Agent) and not launch.agent.is_piped:
        return "other"  # `serve` starts nothing, so no server is its own.
    return listener_on(launch.family, port)


def _hear_leftovers(child: Child, active: ActiveSession, port: Port) -> None:
    """End what the agent left running while the proxy still listens, so that no call is missed."""
    had_leftovers = child.has_leftovers()
    if not had_leftovers and not child.has_daemons():
        return
    port.engine.run(port.drain())
    if had_leftovers and child.has_leftovers():
        active.session.mode.note(_LEFTOVERS)
    active.agent_has_ended = True
    child.end_leftovers()
