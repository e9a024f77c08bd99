"""`serve control`: one proxy for a test harness, with a port for each of its workers."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...session.credentials import dummy_credentials
from ...session.dotenv_routes import with_unset_for_live
from ...session.plan import NOTHING_RECORDED, FolderOptions, RunContext
from ...traffic.cassette.model import Header
from ...traffic.errors import WiretapeError
from ...traffic.routes import configured_routes
from ..process.launching import Launch
from ..spec import Agent, ExternalAgent
from ..surroundings.project import Project
from ..surroundings.site import Site

if TYPE_CHECKING:
    from .folder import FolderResult

PROTOCOL = 5
"""The version of the control API. It goes up when the API gains something that a client needs."""


@dataclass(frozen=True)
class HarnessSpec:
    options: FolderOptions
    harness: Agent | ExternalAgent
    port: int
    dummy_keys: bool
    warn: Callable[[str], None]


@dataclass(frozen=True)
class HarnessResult:
    exit_code: int | None
    ports: "list[FolderResult]"


def serve_harness(spec: HarnessSpec) -> HarnessResult:
    settings = spec.options.settings
    command = spec.harness.command if isinstance(spec.harness, Agent) else ()
    site = Site(Path.cwd(), Project([Path.cwd()], command), command)
    launch = Launch(
        spec.harness, site, spec.port, settings, offline=False, only_replays=spec.dummy_keys
    )
    with closing(launch):
        launch.seal.on_failure = lambda: _give_up(launch, spec)
        environment, dotenv = launch.environment, launch.dotenv
        header = Header(via=settings.via, routes=configured_routes(environment, settings.routes))
        may_go_live = spec.options.passes_outside or not spec.dummy_keys
        if may_go_live:
            header = with_unset_for_live(header, dotenv, environment, settings.routes)
        keys: dict[str, str] = {}
        if spec.dummy_keys:
            keys = dummy_credentials(NOTHING_RECORDED, environment, dotenv, may_go_live=may_go_live)
        evidence = launch.start(header, keys, spec.warn, needs_outcome=False, with_git=True)

        from .workers import Workers

        context = RunContext(
            header, environment, spec.warn, evidence, launch.seal.state, dotenv, may_go_live
        )
        workers = Workers(launch, spec.options, context, keys)
        exit_code = workers.serve()
        if launch.seal.failure:
            raise WiretapeError(launch.seal.failure)
        return HarnessResult(exit_code, workers.results())


def _give_up(launch: Launch, spec: HarnessSpec) -> None:
    """End at once, so that the runner which started us finds its proxy gone, and fails."""
    spec.warn(launch.seal.failure or "")
    os._exit(2)
