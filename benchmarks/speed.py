"""Time wiretape and its peers side by side, as whole commands.

    uv run python benchmarks/speed.py [--runs N] [PART...]

The first run installs the peers from PyPI under .benchmarks/. Exits 1 if a target is missed.
"""

import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import click
from peers import ROOT, SUITES, Bench, Measured, Mode, Workload

CONVERSATION = ("conversation", 200)


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    target: str = ""
    is_met: bool = True


class Race:
    def __init__(self, bench: Bench, runs: int) -> None:
        self.bench, self.runs = bench, runs
        self._answers: dict[Workload, str] = {}

    def once(self, peer: str, mode: Mode, workload: Workload) -> Measured:
        """Also holds the agent's answers to those that it gets with no recorder."""
        if workload not in self._answers:
            is_suite = workload[0] in SUITES
            self._answers[workload] = (
                f"{workload[1]} passed"
                if is_suite
                else re.findall(r"answers \w+", self.bench.run("agent", mode, workload).output)[0]
            )
        measured = self.bench.run(peer, mode, workload)
        if self._answers[workload] not in measured.output:
            raise click.ClickException(f"{peer} gave other answers:\n{measured.output[-2000:]}")
        return measured

    def medians(self, peers: Sequence[str], mode: Mode, workload: Workload) -> list[float]:
        """After one recording that is not timed, they take turns, so a busy moment slows all."""
        for peer in peers:
            self.once(peer, "record", workload)
        runs = self.runs * (1 if workload[0] in ("conversation", "small") else 3)  # Short is noisy.
        turns = [[self.once(peer, mode, workload).seconds for peer in peers] for _ in range(runs)]
        return [median(times) for times in zip(*turns, strict=True)]

    def against(
        self, work: str, mode: Mode, workload: Workload, targets: dict[str, float | None]
    ) -> Iterator[Row]:
        ours, *theirs = self.medians(["wiretape", *targets], mode, workload)
        for (peer, target), seconds in zip(targets.items(), theirs, strict=True):
            name = "the agent alone" if peer == "agent" else peer
            measured = f"{ours / seconds:.2f}× {name} ({ours:.2f} s, {seconds:.2f} s)"
            is_met = target is None or ours <= target * seconds
            yield Row(work, measured, f"{target}×" if target else "", is_met)


def conversation(race: Race) -> Iterator[Row]:
    peers = ("wiretape", "Timefork", "mitmdump")
    for peer in peers:
        race.once(peer, "record", CONVERSATION)
    ours, *theirs = (race.bench.stored_bytes(peer, CONVERSATION) / 1e6 for peer in peers)
    sizes = ", ".join(f"{peer} {size:.1f}" for peer, size in zip(peers[1:], theirs, strict=True))
    yield Row("200 turns: the cassette", f"{ours:.2f} MB ({sizes})", "1 MB", ours <= 1)
    targets = {"Timefork": 0.7, "mitmdump": 0.7, "bare addon": None}
    yield from race.against("200 turns: replay", "replay", CONVERSATION, targets)
    targets = {"Timefork": 0.8, "mitmdump": None}
    yield from race.against("200 turns: record", "record", CONVERSATION, targets)


def one_call(race: Race) -> Iterator[Row]:
    return race.against("one `openai` call: replay", "replay", ("one_call", 1), {"agent": 1.25})


def small(race: Race) -> Iterator[Row]:
    work = "2,000 small requests: replay"
    return race.against(work, "replay", ("small", 2000), {"bare addon": 1.3})


def plugin(race: Race) -> Iterator[Row]:
    for suite, clients in zip(SUITES, ("one client", "a client each"), strict=True):
        work = f"100 one-call tests, {clients}: replay"
        yield from race.against(work, "replay", (suite, 100), {"pytest-recording": 1.25})


def scale(race: Race) -> Iterator[Row]:
    for mode in ("record", "replay"):
        turns = [
            [race.once("wiretape", mode, ("small", count)) for count in (2000, 20_000)]
            for _ in range(min(race.runs, 3))
        ]
        few, many = (median(run.seconds for run in runs) for runs in zip(*turns, strict=True))
        memory = max(run.megabytes for _, run in turns)
        measured = f"{many / few:.1f}× ({many:.1f} s, {few:.1f} s), {memory:.0f} MB"
        is_met = many <= 12 * few and memory < 300
        yield Row(f"20,000 requests against 2,000: {mode}", measured, "12×, 300 MB", is_met)


def in_process(race: Race) -> Iterator[Row]:
    """These take minutes, so each runs once."""
    [ours] = race.medians(["wiretape"], "replay", CONVERSATION)
    for peer in ("cassetter", "VCR.py"):
        race.once(peer, "record", CONVERSATION)
        size = race.bench.stored_bytes(peer, CONVERSATION) / 1e6
        seconds = race.once(peer, "replay", CONVERSATION).seconds
        figures = f"{ours:.2f} s, {seconds:.1f} s from {size:.0f} MB"
        yield Row("200 turns: replay", f"{ours / seconds:.3f}× {peer} ({figures})")


PARTS = {part.__name__: part for part in (conversation, one_call, small, plugin, scale, in_process)}


@click.command(help=__doc__)
@click.option("--runs", type=click.IntRange(1, 100), default=7, show_default=True)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(runs: int, parts: tuple[str, ...]) -> None:
    all_met = True
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(ROOT / ".benchmarks", Path(scratch))
        bench.install()
        race = Race(bench, runs)
        click.echo("| Work | Measured | Target, at most |\n|---|---|---|")
        for row in (row for name in parts or PARTS for row in PARTS[name](race)):
            missed = "" if row.is_met else " **missed**"
            click.echo(f"| {row.work} | {row.measured} | {row.target}{missed} |")
            all_met &= row.is_met
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
