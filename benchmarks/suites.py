"""Measure `test`, `accept` and `update` on large suites.

    uv run python benchmarks/suites.py [--runs N] [speed|memory|review]...

speed   30 and 100 three-call runs with -j 2, beside the agents alone and `timefork ci`
memory  wiretape's peak memory at 1,000 runs, against 100
review  200 runs, one changed sentence, and one change in behaviour planted among them

The first run installs Timefork from PyPI under .benchmarks/. Exits 1 if a target is missed.
"""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.server import ThreadingHTTPServer
from pathlib import Path
from statistics import median

import click
from peers import PROGRAMS, ROOT, Bench
from speed import Row

ENVIRONMENTS = ROOT / ".benchmarks"
WIRETAPE = str(ENVIRONMENTS / "wiretape/bin/wiretape")
TIMEFORK = str(ENVIRONMENTS / "Timefork/bin/timefork")
PYTHON = str(ENVIRONMENTS / "agent/bin/python")
AGENT = [PYTHON, str(PROGRAMS / "agent.py"), "conversation", "3"]
EXAMPLE = ROOT / "examples/support"
SCREEN = 30
"""Lines."""


class Project:
    def __init__(self, folder: Path, upstream: str) -> None:
        self.folder = folder
        folder.mkdir()
        self._environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder.parent),
            "DO_NOT_TRACK": "1",
            "OPENAI_API_KEY": "benchmark-key",
            "OPENAI_BASE_URL": f"{upstream}/v1",
            "TIMEFORK_UPSTREAM_OPENAI": upstream,
        }

    def write_suite(self, commands: Sequence[Sequence[str]]) -> None:
        tables = [
            f'[[run]]\nname = "run-{number}"\ncommand = {json.dumps(command)}\n'
            for number, command in enumerate(commands)
        ]
        (self.folder / "wiretape.toml").write_text("\n".join(tables))

    def run(self, *command: str, code: int = 0) -> str:
        done = subprocess.run(
            command, cwd=self.folder, env=self._environment, capture_output=True, text=True
        )
        if done.returncode != code:
            raise click.ClickException(f"{command[:3]} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def run_many(self, command: Sequence[str], count: int, at_once: int = 2) -> None:
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(lambda _: self.run(*command), range(count)))


def speed(bench: Bench, scratch: Path, runs: int) -> Iterator[Row]:
    for size in (30, 100):
        yield from _race(bench, scratch, runs, size)


def _race(bench: Bench, scratch: Path, runs: int, size: int) -> Iterator[Row]:
    folders = (scratch / f"{name}-{size}" for name in ("ours", "theirs"))
    ours, theirs = (Project(folder, bench.upstream.url) for folder in folders)
    ours.write_suite([AGENT] * size)
    ours.run(WIRETAPE, "update")
    theirs.run(TIMEFORK, "init")
    theirs.run_many([TIMEFORK, "record", "--", *AGENT], size, at_once=1)
    racers = {
        "wiretape": lambda: ours.run(WIRETAPE, "test", "-j", "2"),
        "the agents alone": lambda: ours.run_many(AGENT, size),
        "`timefork ci`": lambda: theirs.run(TIMEFORK, "ci", "-j", "2"),
    }
    times: dict[str, list[float]] = {name: [] for name in racers}
    for _ in range(runs):
        for name, racer in racers.items():
            received, began = bench.upstream.bytes_received, time.perf_counter()
            racer()
            times[name].append(time.perf_counter() - began)
            if (bench.upstream.bytes_received > received) != (name == "the agents alone"):
                raise click.ClickException(f"{name} did not replay")
    seconds = median(times["wiretape"])
    for name, target in (("the agents alone", 1.25), ("`timefork ci`", 0.45)):
        other = median(times[name])
        measured = f"{seconds / other:.2f}× {name} ({seconds:.1f} s, {other:.1f} s)"
        yield Row(
            f"`test -j 2`, {size} three-call runs",
            measured,
            f"{target}×",
            seconds <= target * other,
        )


def memory(bench: Bench, scratch: Path, _: int) -> Iterator[Row]:
    project = Project(scratch / "memory", bench.upstream.url)
    calls = 'for n in 1 2 3; do curl -sf "$OPENAI_BASE_URL/chat/completions" -d @body.json; done'
    messages = [{"role": "user", "content": "Count the crates. " * 1000}]
    (project.folder / "body.json").write_text(json.dumps({"model": "m", "messages": messages}))
    project.write_suite([["sh", "-ec", calls]])
    project.run(WIRETAPE, "update")
    for number in range(1, 1000):
        cassettes = project.folder / "cassettes"
        shutil.copy(cassettes / "run-0.jsonl", cassettes / f"run-{number}.jsonl")
    # A process starts with its parent's peak memory, so a small parent stands between.
    meter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peaks: list[float] = []
    for count in (100, 1000):
        project.write_suite([["sh", "-ec", calls]] * count)
        printed = project.run(PYTHON, "-c", meter, WIRETAPE, "test", "-j", "2")
        peaks.append(int(printed.split()[-1]) / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
    few, many = peaks
    measured = f"{many / few:.2f}× ({many:.0f} MB, {few:.0f} MB)"
    yield Row("`test`, memory at 1,000 runs against 100", measured, "1.25×", many <= 1.25 * few)


def review(_: Bench, scratch: Path, __: int) -> Iterator[Row]:
    handler = runpy.run_path(str(EXAMPLE / "stand_in.py"))["Handler"]
    calls: list[object] = []
    handler.log_message = lambda *arguments: calls.append(arguments)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    project = Project(scratch / "review", f"http://127.0.0.1:{server.server_port}")
    for name in ("agent.py", "prompt.txt"):
        shutil.copy(EXAMPLE / name, project.folder)
    questions = [f"Customer {number} asks after A17." for number in range(200)]
    questions[137] = "B42 never came!"
    project.write_suite([[PYTHON, "agent.py", question] for question in questions])
    project.run(WIRETAPE, "update")
    commit = "git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a"
    project.run("sh", "-ec", commit)
    with (project.folder / "prompt.txt").open("a") as prompt:
        prompt.write("Make customers happy.\n")

    lines = len(project.run(WIRETAPE, "test", code=1).splitlines())
    yield Row(
        "`test`, 200 runs that share a change", f"{lines} lines", str(SCREEN), lines <= SCREEN
    )
    before = len(calls)
    project.run(WIRETAPE, "accept", "--yes")
    project.run(WIRETAPE, "test")
    yield Row("`accept`, the same", f"{len(calls) - before} live calls", "0", len(calls) == before)
    for name, printed in (
        ("`update`", project.run(WIRETAPE, "update", "--stale")),
        ("`diff --git`", project.run(WIRETAPE, "diff", "--git", "HEAD", "cassettes", code=1)),
    ):
        first = printed.partition("Behaviour\n")[2].splitlines()[:2]
        is_first = "refund" in first[0] and "run-137" in first[1]
        lines = len(printed.splitlines())
        measured = f"{lines} lines, the planted change {'first' if is_first else 'not first'}"
        yield Row(
            f"{name}, one change in 200 runs", measured, str(SCREEN), is_first and lines <= SCREEN
        )


PARTS = {"speed": speed, "memory": memory, "review": review}


@click.command(help=__doc__)
@click.option("--runs", type=click.IntRange(1, 100), default=3, show_default=True)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(runs: int, parts: tuple[str, ...]) -> None:
    all_met = True
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(ENVIRONMENTS, Path(scratch))
        bench.install()
        click.echo("| Work | Measured | Target, at most |\n|---|---|---|")
        for name in parts or PARTS:
            for row in PARTS[name](bench, Path(scratch), runs):
                missed = "" if row.is_met else " **missed**"
                click.echo(f"| {row.work} | {row.measured} | {row.target}{missed} |")
                all_met &= row.is_met
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
