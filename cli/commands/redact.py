from pathlib import Path

import click

from ...settings.file import load_settings
from ...traffic.redaction.cleaned_copy import write_cleaned_copy
from ...traffic.text import plural
from .. import options, terminal
from ..output import check_output
from ..views.scan import print_exposures


@click.command("redact")
@options.cassette
@click.option(
    "-o", "--output", required=True, type=options.FILE, metavar="COPY", help="Where to write."
)
@options.overwrite
def command(path: Path, output: Path, overwrite: bool) -> int:
    """Write a copy without what `scan` finds.

    The copy replays like the original, which is left alone.
    """
    patterns = load_settings().redact
    check_output(output, [path], is_cassette=True)
    found, left = write_cleaned_copy(
        path, output, patterns, overwrite=overwrite, warn=terminal.warn
    )
    if left:
        print_exposures(output, left, err=True)
        terminal.say(
            f"wrote {output}, but {plural(len(left), 'finding')} could not be masked", "red"
        )
        return 1
    terminal.say(f"wrote {output} with {plural(len(found), 'finding')} masked")
    return 0
