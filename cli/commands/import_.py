import re
from pathlib import Path

import click

from ...settings.file import load_settings
from ...traffic.errors import WiretapeError
from ...traffic.importers.folders import find_recordings
from ...traffic.importers.importer import Importer
from ...traffic.text import plural
from .. import options, terminal
from ..output import check_output

_NO_TIMING = "so a replay will not check the order of calls"


@click.command("import")
@click.argument("source", metavar="FILE|DIR", type=options.FILE)
@click.option(
    "-o",
    "--output",
    required=True,
    type=options.FILE,
    metavar="CASSETTE|DIR",
    help="Where to write.",
)
@click.option(
    "--fill",
    multiple=True,
    metavar="NAME=VALUE",
    help="Put VALUE where a URL holds the source's <NAME>. Repeatable.",
)
@options.overwrite
def command(source: Path, output: Path, fill: tuple[str, ...], overwrite: bool) -> int:
    """Make cassettes from another tool's recordings.

    FILE is from VCR.py, Ruby VCR, go-vcr or mitmproxy, or is a HAR, or holds
    OpenTelemetry spans as OTLP. Its content tells which.
    DIR is searched at any depth, and its layout is kept. Credentials are redacted on the way in.
    """
    importer = Importer(load_settings().redact, _parse_fills(fill), overwrite, terminal.warn)
    if source.is_dir():
        _import_folder(importer, source, output)
        return 0
    check_output(output, [source], is_cassette=True)
    done = importer.file(source, output)
    terminal.say(f"imported {plural(done.exchanges, 'exchange')} ({done.format}) to {output}")
    if not done.has_timing:
        terminal.say(f"the source has no timing, {_NO_TIMING}")
    return 0


def _import_folder(importer: Importer, folder: Path, output: Path) -> None:
    if output.exists() and not output.is_dir():
        raise WiretapeError(f"{folder} is a folder, so -o must be one too, and {output} is not")
    recordings, others = find_recordings(folder)
    if not recordings:
        raise WiretapeError(
            f"{folder} holds no recording: "
            "no .yaml, .yml, .json, .har, .mitm, .flow, .pb, .gz or .zip"
        )
    done = importer.files(recordings, folder, output, lambda why: terminal.say(why, "red"))
    exchanges = plural(sum(each.exchanges for each in done), "exchange")
    terminal.say(f"imported {plural(len(done), 'recording')} with {exchanges} to {output}")
    if without_timing := sum(not each.has_timing for each in done):
        terminal.say(f"there is no timing in {without_timing} of them, {_NO_TIMING}")
    if others:
        terminal.say(f"left out {plural(len(others), 'file')} of other types, such as {others[0]}")
    if failed := len(recordings) - len(done):
        raise WiretapeError(f"{failed} of {plural(len(recordings), 'file')} could not be imported")


def _parse_fills(words: tuple[str, ...]) -> dict[str, str]:
    fills: dict[str, str] = {}
    for word in words:
        given = re.fullmatch(r"<?([\w -]+)>?=(\S+)", word)
        if given is None:
            raise WiretapeError("--fill takes NAME=VALUE, as in API_BASE=https://api.openai.com/v1")
        fills[given[1]] = given[2]
    return fills
