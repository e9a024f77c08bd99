from pathlib import Path

import click

from ....reports.markdown.run import run_markdown
from ....traffic.text import plural
from ... import options, reading, terminal
from ...ci_reports import write_markdown
from ...output import check_output
from . import output_option


@click.command("markdown")
@options.cassette
@reading.reader
@output_option
def command(path: Path, reader: reading.Reader, output: Path) -> int:
    """Write the run as Markdown, for a pull request or a job summary."""
    trajectory = reader.run(path)
    reading.warn_of_gaps(trajectory)
    check_output(output, [path])
    write_markdown(output, run_markdown(trajectory, reading.title(path, trajectory)))
    terminal.say(f"wrote {plural(len(trajectory.calls), 'step')} to {output}")
    return 0
