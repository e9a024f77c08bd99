from pathlib import Path

import click

from ...settings.file import load_settings
from ...traffic.cassette.folder import read_recording
from ...trajectory.review.stats import stats
from ...trajectory.service.recording import recording_paths
from .. import options
from ..output import print_result
from ..views.stats import stats_lines


@click.command("stats")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=options.FILE)
@click.option("--all", "whole", is_flag=True, help="Print every row.")
@options.as_json
def command(paths: tuple[Path, ...], whole: bool, as_json: bool) -> int:
    """Add up steps, time, tokens and cost, by cassette, model and tool.

    Each PATH is a cassette or a folder of them.
    """
    settings = load_settings()
    cassettes = ((str(path), read_recording(path)) for path in recording_paths(paths))
    result = stats(cassettes, settings)
    print_result(result.as_json, stats_lines(result, whole=whole), as_json=as_json)
    return 0
