from dataclasses import replace
from pathlib import Path

import click

from ...reports.ci.cases_of import check_cases
from ...reports.terminal.contract import contract_lines
from ...traffic.errors import WiretapeError
from ...traffic.text import plural
from ...traffic.validation import validated
from ...traffic.wire.jsontree import Json
from ...trajectory.contracts.cassettes import check_recording
from ...trajectory.contracts.checking import Contract, RuleResult, load_contract, passed
from ...trajectory.model import Trajectory
from .. import options, reading, terminal
from ..ci_reports import CiReports
from ..output import print_json


@click.command("check")
@click.argument("paths", metavar="CASSETTE...", type=options.FILE, nargs=-1, required=True)
@click.option("--contract", "file", type=options.FILE, metavar="FILE", help="Rules in TOML.")
@click.option(
    "--require-tool", multiple=True, metavar="NAME", help="It must be called. Repeatable."
)
@click.option("--forbid-tool", multiple=True, metavar="NAME", help="It must not be. Repeatable.")
@click.option("--max-tokens", type=int, metavar="N", help="Input and output tokens together.")
@click.option("--max-cost", type=float, metavar="DOLLARS", help="The cost of all model calls.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@reading.reader
@options.ci_reports
def command(
    paths: tuple[Path, ...],
    file: Path | None,
    require_tool: tuple[str, ...],
    forbid_tool: tuple[str, ...],
    max_tokens: int | None,
    max_cost: float | None,
    as_json: bool,
    reader: reading.Reader,
    reports: CiReports,
) -> int:
    """Hold recorded runs to a contract.

    A rule that lacks its data is unknown, and does not pass. In a service's folder or cassette,
    each conversation is a run.
    """
    with reports.gathering("check", (*paths, file), err=as_json) as groups:
        contract = load_contract(file) if file else Contract()
        flags = {
            "require_tools": (*contract.require_tools, *require_tool),
            "forbid_tools": (*contract.forbid_tools, *forbid_tool),
            "max_tokens": contract.max_tokens if max_tokens is None else max_tokens,
            "max_cost": contract.max_cost if max_cost is None else max_cost,
        }
        validated(Contract, flags, "the command line")
        contract = replace(contract, **flags)
        if contract == Contract():
            raise WiretapeError(
                "there is no rule to check. Give --contract FILE, --require-tool, --forbid-tool, "
                "--max-tokens or --max-cost."
            )
        checked: list[tuple[str, dict[str, Json], list[RuleResult]]] = []
        for path in paths:
            recording = reader.recording(path, priced=contract.max_cost is not None)
            for run, results in check_recording(recording, contract, reader.conversation):
                title = reading.title(path, run)
                checked.append(
                    (title, {"path": str(path), "conversation": run.conversation}, results)
                )
                if reports.wanted:
                    groups.append(replace(check_cases(path, run.cassette, results), subject=title))
            if reader.conversation is None and (rest := recording.rest()):
                _warn_of_the_rest(path, rest)
        holds = all(passed(results) for _, _, results in checked)
        if as_json:
            cassettes: list[Json] = [
                {**place, "passed": passed(found), "results": [r.as_json() for r in found]}
                for _, place, found in checked
            ]
            print_json({"passed": holds, "cassettes": cassettes})
        else:
            for title, _, results in checked:
                click.echo("\n".join(contract_lines(title, results)))
    return 0 if holds else 1


def _warn_of_the_rest(path: Path, rest: Trajectory) -> None:
    if made := sum(not call.turn for call in rest.calls):
        terminal.warn(
            f"{path} has {plural(made, 'call')} in no conversation: "
            "see `show --conversation unassigned`"
        )
