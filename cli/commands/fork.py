from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ...replay.rewriting.fork import Fault, Fork, Live
from ...replay.rewriting.patches import patched
from ...runner.running import run
from ...runner.spec import Agent, RunSpec
from ...runner.surroundings.site import FileOptions
from ...session.plan import Mode, Plan, read_for_replay
from ...settings.file import load_settings
from ...traffic.cassette.model import Cassette
from ...traffic.errors import WiretapeError
from ...trajectory.model import step_number
from .. import options, terminal
from ..output import check_output
from ..running import read_contract, read_expected
from ..views.fork import announcement, print_fork


@click.command("fork")
@options.cassette
@click.option("--at", "step", required=True, metavar="STEP", help="Replay the steps before it.")
@click.option(
    "-o", "--output", required=True, type=options.FILE, metavar="NEW", help="The new cassette."
)
@options.overwrite
@click.option(
    "--live",
    type=click.Choice(["all", "llm", "none"], case_sensitive=False),
    default="all",
    help="Which calls go live from there: all (the default), model calls only, or none.",
)
@click.option(
    "--patch",
    "patches",
    multiple=True,
    metavar="CHANGE",
    help="Change STEP's recorded reply: '$.path=VALUE' or 'OLD=>NEW'. Repeatable.",
)
@click.option(
    "--fault",
    type=click.Choice(["429", "500", "timeout", "cut"], case_sensitive=False),
    help="Answer STEP with this fault.",
)
@click.option(
    "--times", type=click.IntRange(1), default=1, metavar="N", help="Fault its retries too."
)
@options.expect
@options.contract
@options.route
@options.files
@options.matching
@options.agent
def command(
    path: Path,
    step: str,
    output: Path,
    overwrite: bool,
    live: Live,
    patches: tuple[str, ...],
    fault: Fault | None,
    times: int,
    expect: Path | None,
    contract: Path | None,
    words: tuple[str, ...],
    files: FileOptions,
    **flags: Any,
) -> int:
    """Replay up to a step, change something, and go on live.

    The new cassette replays by itself. CASSETTE is never changed.
    """
    if times > 1 and not fault:
        raise WiretapeError("--times goes with --fault")
    parent, settings = read_for_replay(path), load_settings().with_flags(**flags)
    fork = Fork(step_number(parent, step) - 1, live, bool(patches or fault), fault, times)
    if fork.answers_at and parent.exchanges[fork.at].inbound:
        raise WiretapeError(
            f"step {fork.at + 1} is an inbound request, which the service itself answers. "
            "--patch and --fault are for the calls that it makes."
        )
    check_output(output, [path], is_cassette=True)
    cassette = _with_patches(parent, fork.at, patches)
    plan = Plan(Mode.FORK, settings, output, cassette, overwrite, fork=fork, forked_from=path)
    expected, rules = read_expected(expect), read_contract(contract)
    terminal.warn(announcement(fork))
    agent = Agent(words, files)
    result = run(RunSpec(plan, agent, expected=expected, contract=rules, warn=terminal.warn))
    print_fork(result)
    if result.session.why_not_saved:
        raise WiretapeError(result.session.why_not_saved)
    if not result.session.saved:
        return result.status or 2
    return result.status


def _with_patches(cassette: Cassette, index: int, patches: tuple[str, ...]) -> Cassette:
    exchanges = list(cassette.exchanges)
    for patch in patches:
        reply = patched(exchanges[index].response, patch)
        exchanges[index] = replace(exchanges[index], response=reply)
    return replace(cassette, exchanges=tuple(exchanges))
