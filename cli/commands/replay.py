from pathlib import Path
from typing import Any

import click

from ...runner.spec import Agent
from ...runner.surroundings.site import FileOptions
from .. import options, running
from ..ci_reports import CiReports


@click.command("replay")
@options.cassette
@options.replaying
@options.files
@click.option(
    "--isolate",
    is_flag=True,
    help="Refuse databases on loopback too, and run only where the kernel can watch.",
)
@options.port
@options.agent
def command(
    path: Path,
    port: int,
    isolate: bool,
    words: tuple[str, ...],
    report: Path | None,
    expect: Path | None,
    contract: Path | None,
    reports: CiReports,
    files: FileOptions,
    **flags: Any,
) -> int:
    """Run COMMAND offline against a cassette and give a verdict.

    Exits with 1 if the trajectory changed, and otherwise with the agent's own exit code.
    """
    agent = Agent(words, files, output="copied" if report else "shown", isolate=isolate)
    return running.replay(
        path, agent, port, flags, running.ReplayFiles(report, expect, contract, reports)
    )
