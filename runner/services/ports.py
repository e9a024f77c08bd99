"""The ports of a service whose cassette is replayed."""

import fcntl
import os
from collections.abc import Generator
from contextlib import ExitStack, contextmanager

from ...proxy.mcp.address import token_folder
from ...session.plan import Plan
from ...traffic.errors import WiretapeError
from ...traffic.inbound import port_of
from ..spec import Agent, ExternalAgent


def service_ports(plan: Plan) -> list[int]:
    """List the ports at which the cassette's clients reached the service."""
    return sorted({port_of(each.request.url) for each in plan.cassette.exchanges if each.inbound})


@contextmanager
def turn_on_its_ports(plan: Plan, agent: Agent | ExternalAgent) -> Generator[None]:
    """Wait until no other run uses the service's ports. Only one service can listen on each."""
    ports = service_ports(plan)
    if ports and not isinstance(agent, Agent):
        raise WiretapeError(
            f"{plan.path} holds inbound requests, which wiretape sends only to a service that it "
            "starts itself: use `wiretape replay CASSETTE -- COMMAND`"
        )
    with ExitStack() as stack:
        for port in ports:
            lock = os.open(f"{token_folder()}-port-{port}", os.O_CREAT | os.O_NOFOLLOW, 0o600)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
