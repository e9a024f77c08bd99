"""A recording run, from the command line's options to its exit code."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ..replay.cassette.model import Cassette, Header
from ..replay.cassette.writer import CassetteWriter
from ..replay.errors import WiretapeError
from ..replay.routes import Routes, configured_routes
from ..replay.settings import Settings
from ..replay.text import plural
from . import terminal
from .checking import Check
from .run import Launch, Run

if TYPE_CHECKING:
    from ..addons.session import Session

_BYPASSED = """\
The agent made no call, or its client bypassed the proxy and went to the network.
  Node before 22.21  fetch ignores proxy variables: use $WIRETAPE_URL/to/https/HOST/PATH
  aiohttp            pass trust_env=True to ClientSession
  any other client   let it read HTTPS_PROXY, or a base URL such as $OPENAI_BASE_URL"""


def record(
    path: Path, launch: Launch, settings: Settings, *, overwrite: bool, contract: Path | None
) -> int:
    check = contract and Check(contract, settings)
    run = Run(launch, online=True)
    routes = configured_routes(run.environment, settings.routes)
    header = Header(
        command=launch.command, cwd=working_folder(path, launch), via=settings.via, routes=routes
    )
    with CassetteWriter(path, overwrite=overwrite) as writer:
        began = time.monotonic()
        with run.started(header, needs_outcome=True):
            from ..addons.session import Deck, Session
            from ..replay.recorder import Recorder

            recorder = Recorder(writer, header, settings, run.environment, began)
            session = Session(Routes(routes), terminal.warn_once, recorder=recorder)
            exit_code = run.serve(Deck(session))
        cassette = recorded(session, path, exit_code)
        if cassette.exchanges:
            writer.finish(cassette)
            terminal.say(f"recorded {plural(len(cassette.exchanges), 'exchange')} to {path}")
            return 1 if check and not check.holds(path, cassette) else exit_code or 0
        terminal.warn("NOTHING WAS RECORDED: no request came through the proxy.")
        terminal.detail(_BYPASSED)
        if path.exists():
            terminal.detail(f"The older {path} is left as it was.")
            return exit_code or 2
        if not exit_code:  # An agent that failed to start leaves nothing in the next try's way.
            writer.finish(cassette)
        return exit_code or (2 if check else 0)


def recorded(session: "Session", path: Path, exit_code: int | None) -> Cassette:
    assert session.recorder
    if session.failure:
        reason = session.recorder.redact(session.failure)
        raise WiretapeError(f"the recording failed, and {path} was not written: {reason}")
    if session.outcome:
        session.recorder.event(session.outcome)
    return session.recorder.close(exit_code)


def working_folder(cassette: Path, launch: Launch) -> str | None:
    """As seen from the cassette, so that it holds in any checkout."""
    return os.path.relpath(Path.cwd(), cassette.resolve().parent) if launch.command else None
