import json
from pathlib import Path
from typing import Any

import click

from ...runner.harness.serving import PROTOCOL, HarnessSpec, serve_harness
from ...runner.spec import Agent, ExternalAgent
from ...session.plan import FolderOptions
from ...settings.file import load_settings
from ...traffic.cassette.rotation import Rotation
from ...traffic.errors import WiretapeError
from ...traffic.inbound import Inbound
from .. import options, running, terminal
from ..ci_reports import CiReports
from ..destination import destination
from ..views.recording import print_passed_hosts


@click.group("serve")
def command() -> None:
    """Record or replay an agent that is started elsewhere.

    Prints the variables that the agent needs, and runs until Ctrl-C or SIGTERM.
    """


@command.command("record")
@destination
@options.overwrite
@options.contract
@options.recording
@options.inbound
@options.conversation_from
@options.port
@options.host
def serve_record(
    path: Path,
    port: int,
    host: str | None,
    overwrite: bool,
    contract: Path | None,
    inbound: tuple[Inbound, ...],
    rotation: Rotation | None,
    **flags: Any,
) -> int:
    """Record until stopped.

    If CASSETTE is a folder, as in staging/, it rotates and can be left running.
    """
    agent = running.served_agent(host)
    return running.record(
        path,
        agent,
        port,
        flags,
        overwrite=overwrite,
        contract=contract,
        inbound=inbound,
        rotation=rotation,
    )


@command.command("replay")
@options.cassette
@options.replaying
@options.port
@options.host
def serve_replay(
    path: Path,
    port: int,
    host: str | None,
    report: Path | None,
    expect: Path | None,
    contract: Path | None,
    reports: CiReports,
    **flags: Any,
) -> int:
    """Replay until stopped, then give the verdict."""
    files = running.ReplayFiles(report, expect, contract, reports)
    return running.replay(path, running.served_agent(host), port, flags, files)


@command.command("control")
@click.option(
    "--root",
    required=True,
    type=options.FILE,
    metavar="FOLDER",
    help="The folder that all cassettes must be in.",
)
@click.option(
    "--outside",
    type=click.Choice(["refuse", "pass"], case_sensitive=False),
    default="refuse",
    help="What becomes of a call when no cassette is in use. By default it is refused.",
)
@click.option("--dummy-keys", is_flag=True, help="Set dummies for the keys that are not set.")
@click.option("--piped", is_flag=True, hidden=True, help="For the pytest plugin.")
@click.option("--protocol", type=int, default=1, hidden=True, help="The version that is needed.")
@click.option("--outside-log", type=int, hidden=True, help="The plugin's file descriptor.")
@options.recording
@options.port
@options.host
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
def serve_control(
    root: Path,
    outside: str,
    dummy_keys: bool,
    piped: bool,
    protocol: int,
    outside_log: int | None,
    port: int,
    host: str | None,
    words: tuple[str, ...],
    **flags: Any,
) -> int:
    """Let a test harness start and finish cassettes through the control API.

    With COMMAND, it runs that harness and stops when it ends.
    """
    if host and words:
        raise click.UsageError("--host is for a harness that runs elsewhere: give no COMMAND")
    if protocol > PROTOCOL or (piped and protocol != PROTOCOL):
        raise WiretapeError(
            f"this client needs version {protocol} of the control API, and this wiretape has "
            f"version {PROTOCOL}. Install both from the same clone."
        )
    harness = running.served_agent(host)
    if piped:
        harness = ExternalAgent(lambda variables: click.echo(json.dumps(variables)), is_piped=True)
    elif words:
        harness = Agent(words)
    settings = load_settings().with_flags(**flags)
    folder = FolderOptions(root.resolve(), settings, outside == "pass", outside_log)
    result = serve_harness(HarnessSpec(folder, harness, port, dummy_keys, terminal.warn_once))

    from ..views.replay import print_findings

    if not piped:
        print_passed_hosts(settings.passed)
    refused = [each.outside for each in result.ports if each.outside]
    for verdict in refused:
        print_findings(verdict, Path("(no cassette)"))
    if failed := sum(each.failed for each in result.ports):
        terminal.say(f"{failed} of the cassettes did not match", "red")
    if refused or failed:
        return 1
    return result.exit_code or 0
