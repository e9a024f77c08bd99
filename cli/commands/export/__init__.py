"""One module for each format."""

import click

from ...command_group import PackageGroup
from ...options import FILE

output_option = click.option(
    "-o", "--output", required=True, type=FILE, metavar="PATH", help="Where to write."
)


@click.group("export", cls=PackageGroup, package=__name__)
def command() -> None:
    """Write a cassette in another format."""
