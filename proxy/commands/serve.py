from pathlib import Path
from typing import Any

import click

from ...replay.settings import load_settings
from .. import options
from ..recording import record
from ..replaying import replay
from ..run import Launch


@click.group("serve")
def command() -> None:
    """Record or replay an agent that is started elsewhere.

    Prints the variables that the agent needs, and runs until Ctrl-C or SIGTERM.
    """


@command.command("record")
@options.cassette
@options.recording
@options.port
def serve_record(path: Path, port: int, overwrite: bool, **flags: Any) -> int:
    """Record until stopped."""
    return record(path, Launch((), port), load_settings().with_flags(**flags), overwrite=overwrite)


@command.command("replay")
@options.cassette
@options.replaying
@options.port
def serve_replay(path: Path, port: int, report: Path | None, **flags: Any) -> int:
    """Replay until stopped, then give the verdict."""
    return replay(path, Launch((), port), load_settings().with_flags(**flags), report)
