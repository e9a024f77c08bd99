from pathlib import Path
from typing import Any

import click

from ...reports.terminal.findings import finding_lines, last_few
from ...reports.terminal.style import style
from ...runner.result import RunResult
from ...runner.services.extracting import Extracted, extract
from ...runner.spec import Agent
from ...runner.suites.problems import end_of_stderr
from ...runner.surroundings.site import FileOptions
from ...settings.file import load_settings
from ...traffic.text import plural
from .. import options, terminal
from ..output import check_output


@click.command("extract")
@click.argument("source", metavar="RECORDING", type=options.FILE)
@click.option("--conversation", required=True, metavar="ID", help="As `wiretape show` lists it.")
@click.option(
    "-o", "--output", required=True, type=options.FILE, metavar="NEW", help="The new cassette."
)
@options.overwrite
@options.conversation_from
@options.ignore
@options.passed
@options.seal
@options.files
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
def command(
    source: Path,
    conversation: str,
    output: Path,
    overwrite: bool,
    files: FileOptions,
    words: tuple[str, ...],
    **flags: Any,
) -> int:
    """Write one conversation of a folder or a cassette as a cassette of its own.

    COMMAND starts the service, offline, and what it asks for is the conversation. Without one,
    this takes the exchanges that carry the ID.
    """
    check_output(output, [source], is_cassette=True)
    settings = load_settings().with_flags(**flags)
    agent = Agent(words, files, output="captured") if words else None
    found = extract(
        source, conversation, output, settings, agent, overwrite=overwrite, warn=terminal.warn
    )
    return _print(found, output)


def _print(found: Extracted, output: Path) -> int:
    if found.cassette is None:
        assert found.run
        terminal.say(f"the service did not go through {found.conversation} as recorded", "red")
        _print_findings(found.run)
        has_a_hint = any(finding.hint for finding in found.run.verdict.findings[:1])
        advice = "" if has_a_hint else " Start the version of the service that was recorded."
        terminal.detail(f"\nNothing was written.{advice}")
        return 1
    for note in found.notes:
        terminal.warn(note)
    inbound = sum(each.inbound for each in found.cassette.exchanges)
    calls = plural(len(found.cassette.exchanges) - inbound, "call")
    what = f"{plural(inbound, 'inbound request')} and {calls}" if inbound else calls
    terminal.say(f"wrote {found.conversation} to {output}: {what}")
    if found.run is None:
        return 0
    if found.run.verdict.name == "match":
        terminal.say("it replays green", "green")
        return 0
    terminal.say("it does not replay green", "red")
    _print_findings(found.run)
    return 1


def _print_findings(run: RunResult) -> None:
    lines = list(finding_lines(run.verdict.findings, has_report_flag=False))
    if run.verdict.doubt:
        lines.append(f"  {style(run.verdict.doubt)}")
    if run.exit_code or not run.verdict.served:
        lines += ["", *(style(f"    │ {line}", dim=True) for line in last_few(end_of_stderr(run)))]
    terminal.detail("\n".join(lines))
