from pathlib import Path

import click

from ...trajectory.blame.trail import blame
from .. import options, reading, terminal
from ..output import print_result
from ..views.blame import blame_lines


@click.command("blame")
@options.cassette
@reading.reader
@click.argument("text")
@click.option("--json", "as_json", is_flag=True, help="Print the origin and the hops as JSON.")
def command(path: Path, reader: reading.Reader, text: str, as_json: bool) -> int:
    """Find where TEXT first appeared in a run, and how it travelled.

    A tool's answer is followed on to the arguments that asked for it. Letter case is ignored.
    Exits 1 if the text appears nowhere.
    """
    trajectory = reader.run(path, priced=False)
    found = blame(trajectory, text)
    reading.warn_of_gaps(trajectory)
    if trajectory.cassette.closing is None:
        terminal.warn("this recording was cut off")
    print_result(found.as_json, blame_lines(found), as_json=as_json)
    return 0 if found.origin else 1
