from pathlib import Path

import click

from ....reports.har import har
from ....traffic.text import plural
from ... import options, reading, terminal
from ...output import check_output, write_json
from . import output_option


@click.command("har")
@options.cassette
@reading.reader
@output_option
def command(path: Path, reader: reading.Reader, output: Path) -> int:
    """Write the exchanges as HAR 1.2, for a browser's network panel."""
    if reader.conversation is None:
        cassette = reader.recording(path).cassette
    else:
        trajectory = reader.run(path, priced=False)
        reading.warn_of_gaps(trajectory)
        cassette = trajectory.cassette
    check_output(output, [path])
    write_json(output, har(cassette))
    terminal.say(f"wrote {plural(len(cassette.exchanges), 'exchange')} to {output}")
    return 0
