from pathlib import Path
from typing import Any

import click

from ...replay.settings import load_settings
from .. import options
from ..ci_reports import CiReports
from ..recording import record
from ..replaying import Demands, replay
from ..run import Launch


@click.group("serve")
def command() -> None:
    """Record or replay an agent that is started elsewhere.

    Prints the variables that the agent needs, and runs until Ctrl-C or SIGTERM.
    """


@command.command("record")
@options.cassette
@options.overwrite
@options.contract
@options.recording
@options.port
@options.host
def serve_record(
    path: Path, port: int, host: str | None, overwrite: bool, contract: Path | None, **flags: Any
) -> int:
    """Record until stopped."""
    return record(
        path,
        Launch((), port, host=host),
        load_settings().with_flags(**flags),
        overwrite=overwrite,
        contract=contract,
    )


@command.command("replay")
@options.cassette
@options.replaying
@options.port
@options.host
def serve_replay(
    path: Path,
    port: int,
    host: str | None,
    report: Path | None,
    expect: Path | None,
    contract: Path | None,
    reports: CiReports,
    **flags: Any,
) -> int:
    """Replay until stopped, then give the verdict."""
    return replay(
        path, Launch((), port, host=host), flags, Demands(report, expect, contract, reports)
    )


@command.command("control")
@click.option(
    "--root",
    required=True,
    type=options.FILE,
    metavar="FOLDER",
    help="The folder that all cassettes must be in.",
)
@click.option(
    "--outside",
    type=click.Choice(["refuse", "pass"]),
    default="refuse",
    help="What becomes of a call when no cassette is in use. By default it is refused.",
)
@click.option("--dummy-keys", is_flag=True, help="Set dummies for the keys that are not set.")
@click.option("--for-parent", is_flag=True, hidden=True, help="The harness is our parent.")
@options.recording
@options.port
@options.host
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
def serve_control(
    root: Path,
    outside: str,
    dummy_keys: bool,
    for_parent: bool,
    port: int,
    host: str | None,
    words: tuple[str, ...],
    **flags: Any,
) -> int:
    """Let a test harness start and finish cassettes through the control API.

    With COMMAND, it runs that harness and stops when it ends.
    """
    from ..library import serve_library

    if host and words:
        raise click.UsageError("--host is for a harness that runs elsewhere: give no COMMAND")

    settings, passes = load_settings().with_flags(**flags), outside == "pass"
    return serve_library(
        root,
        Launch(words, port, host=host, for_parent=for_parent),
        settings,
        passes=passes,
        dummy_keys=dummy_keys,
    )
