"""Says how an agent is run: the header that a recording gets, or that a replay follows."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...session.dotenv_routes import with_unset_for_live, with_unset_for_replay
from ...session.plan import Plan, header_for_replay
from ...traffic.cassette.model import Header, Parent
from ...traffic.dotenv import Dotenv
from ...traffic.errors import WiretapeError
from ...traffic.routes import configured_routes
from ..spec import Agent, ExternalAgent


def header_for(
    plan: Plan, agent: Agent | ExternalAgent, environment: Mapping[str, str], dotenv: Dotenv
) -> Header:
    """Folders are relative, so that they hold in any checkout."""
    if plan.mode.is_offline:
        routes: dict[str, str] = {}
        with suppress(WiretapeError):  # A replay can do without them.
            routes = configured_routes(environment, plan.settings.routes)
        return with_unset_for_replay(header_for_replay(plan.cassette, routes), dotenv, environment)
    replayed = plan.cassette.header if plan.mode.replays else Header()
    command, folder, workspace = (), None, None
    if isinstance(agent, Agent):
        command = agent.command
        if plan.path:
            beside = plan.path.resolve() if plan.rotation else plan.path.resolve().parent
            folder = os.path.relpath(Path.cwd(), beside)
        workspace = agent.files.workspace and os.path.relpath(agent.files.workspace)
    # A fixed seed gives a Python set the same order in every run.
    seed = environment.get("PYTHONHASHSEED") or replayed.hash_seed or "0"
    header = Header(
        recorded_at=replayed.recorded_at,  # With the machine, it tells the agent's time zone.
        machine=replayed.machine,
        command=command,
        cwd=folder,
        workspace=workspace,
        hash_seed=seed if re.fullmatch("[0-9]{1,10}", seed) else None,
        via=replayed.via if plan.mode.replays else plan.settings.via,
        routes=replayed.routes | configured_routes(environment, plan.settings.routes),
        parent=_parent(plan),
        unset=replayed.unset,
    )
    if not plan.may_go_live:
        return with_unset_for_replay(header, dotenv, environment)
    return with_unset_for_live(header, dotenv, environment, plan.settings.routes)


def _parent(plan: Plan) -> Parent | None:
    if plan.fork is None or plan.forked_from is None:
        return None
    closing = plan.cassette.closing
    return Parent(plan.forked_from.name, plan.fork.at + 1, closing.sha256 if closing else None)
