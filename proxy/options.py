"""The arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

type _Decorator = Callable[[Any], Any]

FILE = click.Path(path_type=Path)


def together(*decorators: _Decorator) -> _Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _routes(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write it as NAME=URL")
    return {name: url for name, _, url in (value.partition("=") for value in values)}


cassette = click.argument("path", metavar="CASSETTE", type=FILE)
agent = click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
port = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The proxy's port. By default, any free one.",
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace an existing cassette.")

recording = together(
    overwrite,
    click.option(
        "--via",
        type=click.Choice(["both", "proxy", "base-url"]),
        default="both",
        help="How the agent is pointed at the proxy. By default, both ways.",
    ),
    click.option(
        "--route",
        "named_routes",
        multiple=True,
        metavar="NAME=URL",
        callback=_routes,
        help="Serve URL at $WIRETAPE_URL/NAME.",
    ),
)

replaying = together(
    click.option("--report", type=FILE, metavar="FILE", help="Write the verdict as JSON."),
    click.option("--allow-unused", is_flag=True, help="Let the agent leave recorded calls out."),
    click.option(
        "--order",
        type=click.Choice(["recorded", "any"]),
        default="recorded",
        help="Whether calls must keep their recorded order. By default they must.",
    ),
    click.option(
        "--pace",
        type=click.Choice(["fast", "recorded"]),
        default="fast",
        help="Answer at once (the default), or as slowly as the upstream did.",
    ),
    click.option(
        "--grace",
        type=click.FloatRange(0, 3600),
        default=2.0,
        metavar="SECONDS",
        help="How long an early concurrent call is held for its predecessors. Default: 2.",
    ),
)
