from pathlib import Path

import click

from ...trajectory.state import changes, snapshot
from .. import options, reading, terminal
from ..output import print_result
from ..views.state import snapshot_lines


@click.command("state")
@options.cassette
@reading.reader
@click.option("--at", "step", metavar="STEP", help="A number or correlation ID. Default: the last.")
@click.option("--changes", "only_changes", is_flag=True, help="Only what that step changed.")
@options.as_json
def command(
    path: Path, reader: reading.Reader, step: str | None, only_changes: bool, as_json: bool
) -> int:
    """Show what each agent knew at a step."""
    trajectory = reader.run(path)
    call = trajectory.call(str(len(trajectory.calls)) if step is None else step)
    found = changes(trajectory, call) if only_changes else snapshot(trajectory, call)
    if trajectory.cassette.closing is None:
        terminal.warn("this recording was cut off: it is partial, and the run may have gone on")
    reading.warn_of_gaps(trajectory)
    lines = snapshot_lines(found, len(trajectory.calls), only_changes=only_changes)
    print_result(found.as_json, lines, as_json=as_json)
    return 0
