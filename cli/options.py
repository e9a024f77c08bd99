"""The arguments and options that several commands share."""

import math
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ..runner.many import default_jobs
from ..runner.surroundings.site import FileOptions
from ..settings.file import conversation_source
from ..settings.rules import Rule, parse_rules
from ..traffic.errors import WiretapeError
from ..traffic.inbound import Inbound, parse_inbound
from ..traffic.passing import parse_entry
from ..traffic.user_names import names_in
from .ci_reports import REPORT_FILE, report_options

type _Decorator = Callable[[Any], Any]

FILE = click.Path(path_type=Path)


class Amount(click.FloatRange):
    """A number within limits. click's own range lets `nan` through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number", param, ctx)
        return number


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


def _rules(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> list[Rule]:
    try:
        return parse_rules(values)
    except ValueError as error:
        raise WiretapeError(f"--ignore: {error}") from None


def _hosts(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    try:
        hosts = names_in(*values)
        for host in hosts:
            parse_entry(host)
    except ValueError as error:
        raise WiretapeError(f"--pass: {error}") from None
    return hosts


def _sources(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(source for value in values for source in conversation_source(value))
    except ValueError as error:
        raise WiretapeError(f"--conversation-from: {error}") from None


def _inbound(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[Inbound, ...]:
    try:
        return tuple(map(parse_inbound, values))
    except ValueError as error:
        raise WiretapeError(f"--inbound: {error}") from None


def files(function: Callable[..., int]) -> Any:
    """Add two options, which reach the command as `files`."""

    @wraps(function)
    def command(workspace: Path | None, reset: str | None, **others: Any) -> int:
        return function(files=FileOptions(workspace, reset), **others)

    return together(
        click.option(
            "--workspace",
            type=FILE,
            metavar="DIR",
            help="Run the agent in a fresh copy of DIR, and watch what it changes there.",
        ),
        click.option(
            "--reset",
            metavar="COMMAND",
            help="Run this shell command before the agent, and watch what the agent changes.",
        ),
    )(command)


ci_reports = report_options
cassette = click.argument("path", metavar="CASSETTE", type=FILE)
agent = click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
port = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The proxy's port. By default, any free one.",
)
host = click.option(
    "--host", metavar="ADDRESS", help="Listen here, not on loopback. Needs $WIRETAPE_TOKEN."
)
html = click.option(
    "--html", type=FILE, metavar="FILE", help="Also write one page that opens offline."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 256),
    default=default_jobs,
    metavar="N",
    help="How many agents run at once. By default, one for each core.",
)
max_cost = click.option(
    "--max-cost",
    type=Amount(0, 1e9),
    metavar="USD",
    help="Stop before the live model calls cost more than this.",
)
expect = click.option(
    "--expect", type=FILE, metavar="FILE", help="JSON with the fields that the result must have."
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace an existing cassette.")

ignore = click.option(
    "--ignore",
    multiple=True,
    metavar="RULE",
    callback=_rules,
    help="Leave out a host, a /path, a $.json.path or a regex:PATTERN. Repeatable.",
)

passed = click.option(
    "--pass",
    "passed",
    multiple=True,
    metavar="HOST[:PORT]",
    callback=_hosts,
    help="Keep this host live: its calls are neither recorded nor matched. Repeatable.",
)

seal = click.option(
    "--seal/--no-seal",
    default=None,
    help="Take the connections of clients that do not use the proxy. On by default.",
)

route = click.option(
    "--route",
    "routes",
    multiple=True,
    metavar="NAME=URL",
    callback=_routes,
    help="Serve URL at $WIRETAPE_URL/NAME.",
)
inbound = click.option(
    "--inbound",
    multiple=True,
    metavar="PORT=URL",
    callback=_inbound,
    help="Stand in front of the service at URL too, and record what its clients send to PORT.",
)
conversation_from = click.option(
    "--conversation-from",
    multiple=True,
    metavar="PLACE",
    callback=_sources,
    help="Where a conversation's ID stands: a header's name, a cookie:NAME, a $.json.path, or a "
    "regex:PATTERN for the URL. Repeatable. By default X-Correlation-ID, else the trace ID, else "
    "a usual place such as /threads/37 or thread_id.",
)
contract = click.option(
    "--check", "contract", type=FILE, metavar="FILE", help="Hold the run to this contract."
)

# An option that is not given is None, which leaves the settings file's value standing.
results = click.option(
    "--results",
    type=click.Choice(["text", "verdicts"], case_sensitive=False),
    help="Compare the text of each tool's result (the default), or only its verdict: "
    "the error flag, the exit status and the test counts.",
)

keep_going = click.option(
    "--keep-going/--no-keep-going",
    default=None,
    help="Answer a changed request all the same, so that one failed run lists every difference.",
)

recording = together(
    click.option(
        "--via",
        type=click.Choice(["both", "proxy", "base-url"], case_sensitive=False),
        help="How the agent is pointed at the proxy. By default, both ways.",
    ),
    route,
    ignore,
    passed,
    seal,
)

matching = together(
    click.option(
        "--allow-unused/--no-allow-unused",
        default=None,
        help="Let the agent leave recorded calls out.",
    ),
    click.option(
        "--order",
        type=click.Choice(["recorded", "any"], case_sensitive=False),
        help="Whether calls must keep their recorded order. By default they must.",
    ),
    click.option("--exact/--no-exact", default=None, help="Let no value differ but by a rule."),
    results,
    ignore,
    passed,
    seal,
    click.option(
        "--grace",
        type=Amount(0, 3600),
        metavar="SECONDS",
        help="How long an early concurrent call is held for its predecessors. Default: 2.",
    ),
)

replaying = together(
    click.option("--report", help="Write the verdict as JSON.", **REPORT_FILE),
    expect,
    contract,
    matching,
    keep_going,
    click.option(
        "--pace",
        type=click.Choice(["fast", "recorded"], case_sensitive=False),
        help="Answer at once (the default), or as slowly as the upstream did.",
    ),
    ci_reports,
)
