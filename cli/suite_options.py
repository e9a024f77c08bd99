"""The arguments and options that `test`, `accept` and `update` share."""

import re

import click

from ..runner.suites.suite import DEFAULT_TIMEOUT
from .options import Amount, as_json, jobs, results, together


def _shard(_: click.Context, __: click.Parameter, value: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write it as I/N, with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


shard = click.option(
    "--shard", default="1/1", metavar="I/N", callback=_shard, help="Take only part I of N parts."
)

suite = together(
    click.argument("names", metavar="[NAME]...", nargs=-1),
    jobs,
    click.option(
        "--timeout",
        type=Amount(0, 1e6, min_open=True),
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help=f"Stop a run that has no timeout of its own after this. Default: {DEFAULT_TIMEOUT}.",
    ),
    results,
    as_json,
)
