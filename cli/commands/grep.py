from pathlib import Path
from typing import get_args

import click

from ...traffic import validation
from ...traffic.text import printable
from ...traffic.wire.jsontree import Json
from ...trajectory.blame.passages import Source
from ...trajectory.blame.trail import find_text
from ...trajectory.service.recording import recording_paths, runs_in
from .. import options, reading, terminal
from ..output import print_json
from ..views.blame import match_lines


@click.command("grep")
@click.argument("text")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=options.FILE)
@click.option(
    "--source",
    "sources",
    multiple=True,
    type=click.Choice(get_args(Source.__value__), case_sensitive=False),
    help="Look only at what came from this source. Repeatable.",
)
@click.option("-l", "--names", is_flag=True, help="Print only the names of the cassettes.")
@reading.reader
@options.as_json
def command(
    text: str,
    paths: tuple[Path, ...],
    sources: tuple[str, ...],
    names: bool,
    reader: reading.Reader,
    as_json: bool,
) -> int:
    """Find TEXT in what was said in many runs.

    Each PATH is a cassette or a folder of them. In a service's recording each conversation is a
    run. Letter case is ignored. Exits 1 if the text appears nowhere.
    """
    recordings = ((path, reader.recording(path, priced=False)) for path in recording_paths(paths))
    is_found = False
    matches: list[Json] = []
    for path, run in runs_in(recordings, reader.conversation):
        sightings = find_text(run, text)
        if run.cassette.closing is None:
            terminal.warn(f"the recording {reading.title(path, run)} was cut off")
        if sources:
            sightings = [each for each in sightings if each.source in sources]
        if not sightings:
            continue
        is_found = True
        if as_json:
            place = {"cassette": str(path), "conversation": run.conversation}
            matches += [{**place, **validation.as_json(each)} for each in sightings]
        elif names:
            click.echo(printable(reading.title(path, run)))
        else:
            click.echo("\n".join(match_lines(reading.title(path, run), sightings)))
    if as_json:
        print_json({"text": text, "matches": matches})
    return 0 if is_found else 1
