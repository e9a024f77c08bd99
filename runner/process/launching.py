"""Binds a port and starts the agent, pointed at it. None of this needs mitmproxy."""

import os
import signal
import socket
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime

from ...certs.trust import prepare_trust
from ...proxy.listener import Listener, listen
from ...proxy.mcp.address import Address, published
from ...replay.reasons.evidence import Evidence
from ...replay.reasons.starting_point import held_against
from ...settings.model import Settings
from ...traffic.cassette.model import Header, Machine
from ...traffic.inbound import Inbound
from ...traffic.proxies import Proxies
from ..seal.seal import Seal
from ..spec import Agent, ExternalAgent
from ..surroundings.listeners import is_others_socket, listens_below
from ..surroundings.site import Site
from ..surroundings.zone import in_recorded_zone
from . import signals
from .child import Child
from .environment import proxy_variables
from .output import AgentOutput


class Launch:
    def __init__(
        self,
        agent: Agent | ExternalAgent,
        site: Site,
        port: int,
        settings: Settings,
        *,
        offline: bool,
        only_replays: bool,
    ) -> None:
        """A test harness is never `offline`, as any test may record, but it may only replay."""
        self.agent, self.settings, self.offline = agent, settings, offline
        self._site = site
        self.notes = site.notes
        self._stack = ExitStack()
        self.child: Child | None = None
        self.output: AgentOutput | None = None
        self.listener = Listener.bind(getattr(agent, "host", None), port)
        self._stack.callback(lambda: self.listener.socket.close())
        self.environment = self._agents_environment()
        self.dotenv = site.dotenv(self.environment)
        reaches_out = not offline or bool(settings.passed)
        self.proxies = Proxies(self.environment) if reaches_out else None
        self.trust = prepare_trust(self.environment, online=reaches_out)
        self.seal = Seal(
            lambda path: is_others_socket(self.family, path),
            is_wanted=settings.seal,
            is_isolated=isinstance(agent, Agent) and agent.isolate,
            shuts_leftovers_in=only_replays,
        )
        self._stack.callback(self.seal.close)
        self._for_runner: dict[str, str] = {}
        self.inbound: dict[Inbound, socket.socket] = {}

    def listen_for_clients(self, inbound: Inbound) -> None:
        """Bind a port in front of the agent. It is on the proxy's address, unless it names one."""
        bound = listen(inbound.host or self.listener.host or "127.0.0.1", inbound.port)
        self.inbound[inbound] = self._stack.enter_context(bound)

    @property
    def family(self) -> int:
        """The process that the run's own servers descend from."""
        if isinstance(self.agent, ExternalAgent):
            return os.getppid()  # Whatever started us is the likeliest to start the agent too.
        if self.child and self.agent.output == "captured":
            return self.child.pid  # Our other children are other runs.
        return os.getpid()

    def start(
        self,
        header: Header,
        keys: Mapping[str, str],
        warn: Callable[[str], None],
        *,
        needs_outcome: bool,
        with_git: bool,
    ) -> Evidence:
        """Start the agent, and return what was known just before."""
        if isinstance(self.agent, ExternalAgent) and self.agent.is_piped:
            self._for_runner = self.seal.open_to_runner()
        elif isinstance(self.agent, ExternalAgent):
            self.seal.leave_to_user(is_on_this_machine=self.agent.host is None)
        variables = self.variables_for(self.listener, header) | dict(keys)
        evidence = self._site.evidence(self.environment, self._listens_on, with_git=with_git)
        recorded = header.machine or Machine()
        if not self.offline or (recorded.files or recorded.workspace):
            evidence = self._site.with_starting_point(
                evidence, self.environment, may_record=not self.offline
            )
            evidence = held_against(header, evidence)
        evidence = replace(evidence, began=datetime.now().astimezone())
        if isinstance(self.agent, Agent):
            evidence, zone = in_recorded_zone(header, evidence)
            variables |= zone
        address = Address(self.listener.url, self.listener.token)
        self._stack.enter_context(published(address, self.family, warn))
        if isinstance(self.agent, ExternalAgent):
            if not self.agent.is_piped:
                self._stack.enter_context(signals.deferred())
            self.agent.on_ready(variables)
            return evidence
        self._start_child(self.agent, variables, needs_outcome=needs_outcome)
        if self.agent.output == "captured":  # Tells this run from the others of this process.
            self._stack.enter_context(published(address, self.family, warn))
        return evidence

    def variables_for(self, listener: Listener, header: Header) -> dict[str, str]:
        """Return the variables that point a process at this port."""
        variables = proxy_variables(
            listener.url,
            listener.proxy_url,
            header,
            self.trust,
            self.environment,
            is_sealed=self.seal.is_on,
        )
        variables = {name: value for name, value in variables.items() if name not in header.unset}
        variables |= {"WIRETAPE_TOKEN": listener.token, **self._for_runner}
        if "WIRETAPE_ROOTS" in variables:
            # With the seal off, Node still needs it: its HTTP clients use no proxy by themselves.
            variables["WIRETAPE_INSIDE"] = "1" if self.seal.is_on else "node"
        if header.hash_seed and not self.environment.get("PYTHONHASHSEED"):
            variables["PYTHONHASHSEED"] = header.hash_seed
        return variables

    def close(self) -> None:
        """End the agent and whatever it left running."""
        self._stack.close()

    def _start_child(self, agent: Agent, variables: dict[str, str], *, needs_outcome: bool) -> None:
        output = self.output = AgentOutput(agent.output, needs_outcome=needs_outcome)
        self._stack.callback(output.close)
        watch = self._stack.enter_context(signals.deferred())
        signals.raise_if_signalled()

        def start(has_kernel: bool) -> Child:
            environment = self.environment | variables
            if has_kernel:
                del environment["WIRETAPE_INSIDE"]
            site = self._site
            copy = site.copy.scratch if site.copy else None
            return Child(site.command, site.folder, environment, output, copy)

        child = self.child = self.seal.start_agent(start, self.listener.port)
        self._stack.callback(child.end_processes)
        self.seal.on_failure = lambda: child.send_signal(signal.SIGKILL)
        watch.pass_on_to(child.send_signal)
        output.start()

    def _agents_environment(self) -> dict[str, str]:
        """Return ours, less what an earlier `serve` on this port left in the shell."""
        ours = (f"{self.listener.url}/", f"{self.listener.proxy_url}/")
        environment = {k: v for k, v in os.environ.items() if not f"{v}/".startswith(ours)}
        environment.pop("WIRETAPE_SEAL", None)  # It is that of a test runner above us.
        if isinstance(self.agent, Agent):
            environment |= self.agent.variables
        environment = self._site.environment(environment)
        environment["WIRETAPE_TOKEN"] = self.listener.token
        return environment

    def _listens_on(self, port: int) -> bool:
        return port == self.listener.port or listens_below(self.family, port)
