from pathlib import Path

import click

from ....reports.steps.lines import steps
from ... import options, reading
from ...output import check_output, write_output


@click.command("steps")
@options.cassette
@reading.reader
@click.option(
    "-o", "--output", type=options.FILE, metavar="PATH", help="Where to write. By default, stdout."
)
def command(path: Path, reader: reading.Reader, output: Path | None) -> int:
    """Print the steps as text without times or fresh IDs, for `git diff`."""
    trajectory = reader.run(path, priced=False)
    text = steps(trajectory, reader.settings).encode()
    if trajectory.conversation:
        reading.warn_of_gaps(trajectory)
    if output:
        check_output(output, [path])
        write_output(output, text)
    else:
        click.echo(text, nl=False)
    return 0
