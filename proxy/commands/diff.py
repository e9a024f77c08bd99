from pathlib import Path

import click

from ...replay.cassette.reader import read_cassette
from ...replay.matching.rules import Rule
from ...replay.settings import load_settings
from ...replay.wire import jsontree
from ...trajectory.build import build_trajectory
from ...trajectory.diff import diff
from .. import options
from ..views.diff import diff_lines


@click.command("diff")
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE)
@options.ignore
@click.option("--exact/--no-exact", default=None, help="Count UUIDs, paths, ports and the clock.")
@click.option("--all", "whole", is_flag=True, help="Print every difference.")
@click.option("--json", "as_json", is_flag=True, help="Print every difference as JSON.")
def command(
    a: Path, b: Path, ignore: list[Rule], exact: bool | None, whole: bool, as_json: bool
) -> int:
    """Show where two recorded runs part, and all that changed."""
    settings = load_settings().with_flags(ignore=ignore, exact=exact)
    old, new = (build_trajectory(read_cassette(path), settings) for path in (a, b))
    result = diff(old, new, settings)
    if as_json:
        click.echo(jsontree.dumps(result.as_json()))
    else:
        click.echo("\n".join(diff_lines(result, a, b, whole=whole)))
    return 0 if result.verdict == "same" else 1
