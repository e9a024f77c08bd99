"""Record each framework's agent once, replay it many times, then change one tool argument.

    uv run python benchmarks/stability.py [--replays N] [AGENT...]

Exits 1 unless every replay was green and every change was caught.
"""

import sys
import tempfile
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from frameworks.scenarios import OTHER_DAYS, SCENARIOS, is_green, is_red

from harness.cli import Wiretape
from harness.upstream import Upstream


def measure(name: str, replays: int, folder: Path) -> tuple[int, bool]:
    """How many replays were green, and whether the change was caught."""
    scenario, cli, upstream = SCENARIOS[name], Wiretape(folder, folder / "home"), Upstream()
    cli.upstreams.append(upstream)
    try:
        recorded = scenario.record(cli, upstream)
        runs = [cli.replay(scenario.command()) for _ in range(replays)]
        drifted = cli.replay(scenario.command(OTHER_DAYS))
    finally:
        upstream.stop()
    alarms = [run for run in runs if not is_green(run, recorded)]
    if alarms:
        click.echo(f"{name}, first false alarm:\n{alarms[0].out}{alarms[0].err}", err=True)
    if not is_red(drifted):
        click.echo(f"{name}, with the changed argument:\n{drifted.err}", err=True)
    return replays - len(alarms), is_red(drifted)


@click.command(help=__doc__)
@click.option("--replays", type=click.IntRange(1, 1000), default=20, show_default=True)
@click.argument("agents", nargs=-1, type=click.Choice(list(SCENARIOS)))
def main(replays: int, agents: tuple[str, ...]) -> None:
    stable = True
    click.echo(f"{'agent':<16}{'green':<12}changed argument")
    for name in agents or SCENARIOS:
        with tempfile.TemporaryDirectory() as folder:
            green, caught = measure(name, replays, Path(folder))
        click.echo(f"{name:<16}{f'{green}/{replays}':<12}{'caught' if caught else 'NOT CAUGHT'}")
        stable &= caught and green == replays
    sys.exit(0 if stable else 1)


if __name__ == "__main__":
    main()
