import os
from pathlib import Path

import click

from ...replay.cassette.reader import read_cassette
from ...replay.settings import load_settings
from ...replay.text import plural
from ...replay.wire.jsontree import Json
from ...trajectory.scan import scan
from .. import options, terminal
from ..output import print_json
from ..views.scan import print_exposures


@click.command("scan")
@click.argument("paths", metavar="CASSETTE...", type=options.FILE, nargs=-1, required=True)
@options.as_json
def command(paths: tuple[Path, ...], as_json: bool) -> int:
    """Look for credentials and personal data.

    It names each place and never prints the value. Scanning is best effort.
    """
    patterns = load_settings().redact
    scanned = [(path, scan(read_cassette(path), os.environ, patterns)) for path in paths]
    count = sum(len(found) for _, found in scanned)
    if as_json:
        cassettes: list[Json] = [
            {"path": str(path), "findings": [each.as_json() for each in found]}
            for path, found in scanned
        ]
        print_json({"clean": not count, "cassettes": cassettes})
    elif count:
        for path, found in scanned:
            print_exposures(path, found)
        cure = "For a cleaned copy: wiretape redact CASSETTE -o COPY"
        terminal.say(f"{plural(count, 'finding')}. {cure}", "red")
    else:
        terminal.say(f"found nothing in {plural(len(paths), 'cassette')}")
    return 1 if count else 0
