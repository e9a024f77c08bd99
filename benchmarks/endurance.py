"""The reliability tests, at a length that is too slow for CI.

    uv run python benchmarks/endurance.py kills [--count 50]
    uv run python benchmarks/endurance.py load [--replays 100]
    uv run python benchmarks/endurance.py fuzz [--seconds 200]

Each exits 1 on a failure.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Generator
from contextlib import chdir, contextmanager
from itertools import count
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness.cli import Wiretape
from harness.upstream import Upstream
from reliability import fuzzing, kills, load

LONGEST_CASE = 10


@contextmanager
def rig() -> Generator[tuple[Wiretape, Upstream]]:
    with tempfile.TemporaryDirectory() as folder:
        cli, upstream = Wiretape(Path(folder), Path(folder, "home")), Upstream()
        cli.upstreams.append(upstream)
        cli.env["UPSTREAM"] = upstream.url
        yield cli, upstream


@contextmanager
def busy_cores() -> Generator[None]:
    spin = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(spin) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def _hang(*_: object) -> None:
    raise RuntimeError(f"a case took more than {LONGEST_CASE} s")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("kills")
@click.option("--count", "times", type=click.IntRange(1, 1000), default=50, show_default=True)
def kill(times: int) -> None:
    chance = random.Random(1)
    with rig() as (cli, upstream):
        finished = [
            kills.kill_once(cli, upstream, after_calls=0, delay=chance.uniform(0, 1.5))
            for _ in range(times)
        ]
    click.echo(
        f"{times} kills, {sum(map(bool, finished))} of them after the first answer: all "
        f"{sum(finished):,} finished exchanges were kept, and the older cassette was intact"
    )


@main.command("load")
@click.option("--replays", type=click.IntRange(2, 1000), default=100, show_default=True)
def streams(replays: int) -> None:
    with rig() as (cli, upstream):
        load.record(cli, upstream)
        for _ in range(replays - replays // 2):
            load.replay(cli)
        with busy_cores():
            for _ in range(replays // 2):
                load.replay(cli)
    click.echo(
        f"{load.STREAMS} concurrent streams: {replays} replays gave the same answers and verdict, "
        f"{replays // 2} of them with every core busy"
    )


@main.command()
@click.option("--seconds", type=click.IntRange(1, 3600), default=200, help="For each parser.")
@click.option("--seed", type=int, default=0, help="That of the first case.")
def fuzz(seconds: int, seed: int) -> None:
    os.environ["WIRETAPE_DEBUG"] = "1"
    signal.signal(signal.SIGALRM, _hang)
    failures = Counter[str]()
    for name, case in fuzzing.CASES.items():
        outcomes, deadline = Counter[str](), time.monotonic() + seconds
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for number in count(seed):
                if time.monotonic() > deadline:
                    break
                signal.alarm(LONGEST_CASE)
                try:
                    outcomes[
                        "read" if case(random.Random(number), Path(folder)) else "refused"
                    ] += 1
                except Exception as error:
                    outcomes["FAILED"] += 1
                    place = str(traceback.extract_tb(error.__traceback__)[-1])
                    failures[place] += 1
                    if failures[place] == 1:
                        click.echo(f"{name}, seed {number}:\n{traceback.format_exc(-4)}", err=True)
        signal.alarm(0)
        click.echo(f"{name}: {outcomes.total():,} cases, {dict(outcomes)}")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
