import os
from dataclasses import asdict
from pathlib import Path

import click

from ...settings.file import load_settings
from ...traffic.cassette.reader import read_cassette
from ...traffic.errors import CassetteError
from ...traffic.redaction.scan import Exposure, scan
from ...traffic.text import plural
from ...traffic.wire.jsontree import Json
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
    scanned: list[tuple[Path, list[Exposure]]] = []
    for path in paths:
        try:
            scanned.append((path, scan(read_cassette(path), os.environ, patterns)))
        except CassetteError as error:  # One bad file must not hide what the others hold.
            terminal.say(f"error: {error}", "red")
    unreadable = len(paths) - len(scanned)
    count = sum(len(found) for _, found in scanned)
    if as_json:
        cassettes: list[Json] = [
            {"path": str(path), "findings": [asdict(each) for each in found]}
            for path, found in scanned
        ]
        print_json({"clean": not count and not unreadable, "cassettes": cassettes})
    elif count:
        for path, found in scanned:
            print_exposures(path, found)
        advice = "For a cleaned copy: wiretape redact CASSETTE -o COPY"
        terminal.say(f"{plural(count, 'finding')}. {advice}", "red")
    elif not unreadable:
        terminal.say(f"found nothing in {plural(len(paths), 'cassette')}")
    if unreadable:
        return 2
    return 1 if count else 0
