from pathlib import Path
from typing import Any

import click

from ...runner.spec import Agent
from ...runner.surroundings.site import FileOptions
from ...traffic.cassette.rotation import Rotation
from ...traffic.errors import WiretapeError
from ...traffic.inbound import Inbound
from .. import options, running
from ..destination import destination


@click.command("record")
@destination
@options.overwrite
@click.option(
    "--reuse",
    is_flag=True,
    help="Replace CASSETTE, and pay only for model calls that no earlier recording of it holds.",
)
@options.contract
@options.recording
@options.inbound
@options.conversation_from
@options.files
@click.option(
    "--repeat",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="Record N runs into the folder that CASSETTE names.",
)
@options.jobs
@options.max_cost
@options.port
@options.agent
def command(
    path: Path,
    port: int,
    words: tuple[str, ...],
    overwrite: bool,
    reuse: bool,
    contract: Path | None,
    inbound: tuple[Inbound, ...],
    rotation: Rotation | None,
    files: FileOptions,
    repeat: int | None,
    jobs: int,
    max_cost: float | None,
    **flags: Any,
) -> int:
    """Run COMMAND behind the proxy and record its calls.

    Exits with the agent's own exit code. With --repeat, it exits with 0 if every run was recorded.
    """
    if reuse and (repeat or rotation):
        raise WiretapeError(
            "--reuse is for one cassette, and does not go with --repeat or a folder"
        )
    if repeat:
        if port:
            raise WiretapeError("--port does not go with --repeat: each run gets a free port")
        if inbound:
            raise WiretapeError("--inbound does not go with --repeat: a service runs until stopped")
        from ..repeating import record_repeatedly  # It loads what a price is read from.

        agent = Agent(words, files, output="captured")
        return record_repeatedly(
            path, agent, flags, repeat, jobs, max_cost, overwrite=overwrite, contract=contract
        )
    if max_cost is not None:
        raise WiretapeError("--max-cost goes with --repeat")
    if rotation and files.are_given:
        raise WiretapeError("--workspace and --reset need a cassette, and do not go with a folder")
    agent = Agent(words, files)
    return running.record(
        path,
        agent,
        port,
        flags,
        overwrite=overwrite or reuse,
        reuse=reuse,
        contract=contract,
        inbound=inbound,
        rotation=rotation,
    )
