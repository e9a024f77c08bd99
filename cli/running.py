"""What `record`, `replay` and `serve` share: from their flags to a run, and its output."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..certs.authority import home
from ..runner.running import run
from ..runner.spec import Agent, ExternalAgent, RunSpec
from ..session.plan import Mode, Plan, read_for_replay
from ..settings.file import load_settings
from ..traffic.cassette.rotation import Rotation
from ..traffic.errors import WiretapeError
from ..traffic.inbound import Inbound
from ..traffic.wire.jsontree import Json
from . import terminal
from .ci_reports import CiReports
from .output import check_output, write_json
from .views.recording import print_folder, print_recording, start_lines

if TYPE_CHECKING:
    from ..trajectory.contracts.model import Contract


@dataclass(frozen=True)
class ReplayFiles:
    """The files that a replay reads and writes beside its cassette."""

    report: Path | None
    expect: Path | None
    contract: Path | None
    reports: CiReports


def record(
    path: Path,
    agent: Agent | ExternalAgent,
    port: int,
    flags: dict[str, Any],
    *,
    overwrite: bool,
    contract: Path | None,
    inbound: tuple[Inbound, ...],
    rotation: Rotation | None,
    reuse: bool = False,
) -> int:
    if rotation and contract:
        raise WiretapeError("--check needs a cassette. For a folder, use `wiretape check`")
    settings = load_settings().with_flags(**flags)
    plan = Plan(
        Mode.RECORD,
        settings,
        path,
        overwrite=overwrite,
        saves_empty=True,
        rotation=rotation,
        answer_cache=home() / "answers" if reuse else None,
    )
    rules = read_contract(contract)
    if isinstance(agent, ExternalAgent):
        agent = served_agent(agent.host, start_lines(plan, inbound, agent.host))
    else:
        for line in start_lines(plan, inbound, None):
            terminal.say(line)
    result = run(RunSpec(plan, agent, port, contract=rules, warn=terminal.warn, inbound=inbound))
    if health := result.session.health:
        print_folder(result, health)
        return result.exit_code or (2 if health.lost or health.errors else 0)
    print_recording(result)
    if result.session.why_not_saved:
        return result.exit_code or 2
    if not result.session.cassette.exchanges and (contract or not result.session.saved):
        return result.exit_code or 2
    return result.status


def replay(
    path: Path, agent: Agent | ExternalAgent, port: int, flags: dict[str, Any], files: ReplayFiles
) -> int:
    inputs = [each for each in (path, files.expect, files.contract) if each]
    # The settings are loaded within, so that a fault in them is reported like any other.
    with files.reports.gathering("replay", [*inputs, files.report], err=True) as groups:
        if files.report:
            check_output(files.report, inputs)
            if files.report.is_file() and not files.report.is_symlink():
                files.report.unlink()  # An earlier run's verdict must not pass for this one's.
        settings = load_settings().with_flags(**flags)
        expected, contract = read_expected(files.expect), read_contract(files.contract)
        plan = Plan(Mode.REPLAY, settings, path, read_for_replay(path))
        result = run(RunSpec(plan, agent, port, expected, contract, terminal.warn))

        from .views.replay import print_replay

        if files.report:
            from ..runner.suites.problems import end_of_stderr

            stderr = end_of_stderr(result) if result.exit_code else ()
            write_json(files.report, {**result.as_json(), "stderr": [*stderr]})
        print_replay(result)
        if files.reports.wanted:
            from ..reports.ci.cases_of import check_cases, replay_cases

            groups.append(replay_cases(path, result.verdict, result.exit_code))
            if contract:
                groups.append(check_cases(path, result.session.cassette, result.contract or []))
        return result.status


def served_agent(host: str | None, notes: Sequence[str] = ()) -> ExternalAgent:
    """Return an agent that the user starts, with the variables that this prints."""

    def print_variables(variables: dict[str, str]) -> None:
        exports = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        click.echo("\n".join(exports))
        without_token = variables["WIRETAPE_URL"].partition("/~")[0]
        terminal.say(f"listening on {without_token}. Stop it with Ctrl-C or SIGTERM.")
        for note in notes:
            terminal.say(note)

    return ExternalAgent(print_variables, host)


def read_contract(path: Path | None) -> "Contract | None":
    if path is None:
        return None
    from ..trajectory.contracts.checking import load_contract

    return load_contract(path)


def read_expected(path: Path | None) -> Json:
    if path is None:
        return None
    from ..replay.verdict.outcome import read_expectation

    return read_expectation(path)
