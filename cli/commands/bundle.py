import os
from pathlib import Path

import click

from ...reports.terminal.contract import contract_lines
from ...runner.workflows.bundling import make_bundle
from ...settings.file import load_settings
from ...traffic.cassette.reader import read_cassette
from ...traffic.redaction.scan import scan
from ...traffic.text import plural
from ...trajectory.build import build_trajectory
from ...trajectory.contracts.checking import load_contract
from .. import options, terminal
from ..output import check_output, write_output
from ..views.scan import print_exposures


@click.command("bundle")
@options.cassette
@click.option(
    "-o", "--output", required=True, type=options.FILE, metavar="FILE.zip", help="Where to write."
)
@options.contract
@click.option("--allow-secrets", is_flag=True, help="Pack it even if it holds a credential.")
def command(path: Path, output: Path, contract: Path | None, allow_secrets: bool) -> int:
    """Pack a cassette, its page and check results in a zip.

    The same input gives the same bytes. `verify` checks it against its manifest of hashes.
    """
    cassette, settings = read_cassette(path), load_settings()
    rules = load_contract(contract) if contract else None
    found = scan(cassette, os.environ, settings.redact)
    print_exposures(path, found, err=True)
    if not allow_secrets and any(each.kind == "credential" for each in found):
        advice = "Bundle a copy from `wiretape redact`, or pass --allow-secrets."
        terminal.say(f"not bundled: {path} holds a credential. {advice}", "red")
        return 1
    check_output(output, filter(None, (path, contract)))
    bundled = make_bundle(path, build_trajectory(cassette, settings), rules)
    if bundled.fault:
        terminal.warn(f"`verify` will report {path} as changed: {bundled.fault}")
    if bundled.checks:
        terminal.detail("\n".join(contract_lines(path, bundled.checks.results)))
    write_output(output, bundled.archive)
    despite = f", despite {plural(len(found), 'finding')}" if found else ""
    terminal.say(f"wrote {output}{despite}")
    return 1 if bundled.checks and not bundled.checks.passed else 0
