"""Measure what 20,000 ignored files in `node_modules` add to a one-call `replay --workspace .`.

    uv run python benchmarks/workspaces.py [--runs N] [--files N]

Each figure is CPU time, user and system, of the command and its children. The first run has to copy
the files, and later runs use that copy again. Exits 1 if their median ratio is above 1.5.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import click

from wiretape.traffic.cassette.model import Cassette, Closing, Exchange, Header, Request, Response
from wiretape.traffic.cassette.writer import CassetteWriter

TARGET = 1.5
URL = "http://api.example/hello"
AGENT = f"import urllib.request; urllib.request.urlopen({URL!r}).read()"
FILES_IN_A_FOLDER = 10


def make_project(folder: Path, files: int) -> Path:
    folder.mkdir()
    (folder / ".gitignore").write_text("node_modules/\n")
    for number in range(files):
        package, name = divmod(number, 4 * FILES_IN_A_FOLDER)
        part = ("", "lib", "lib/util", "test")[name // FILES_IN_A_FOLDER]
        file = folder / "node_modules" / f"package-{package}" / part / f"file-{name}.js"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"module.exports = {number};\n" * 50)
    with CassetteWriter(folder / "run.jsonl", overwrite=False) as writer:
        call = Exchange("hello", Request("GET", URL), Response(200))
        writer.finish(Cassette(Header(), (call,), closing=Closing(0)))
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    for words in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Start")):
        subprocess.run(["git", *words], cwd=folder, check=True)
    return folder


def cpu_of_a_replay(project: Path) -> float:
    replay = ("-m", "wiretape.cli", "replay", "run.jsonl", "--workspace", ".")
    environment = os.environ | {"WIRETAPE_HOME": str(project.parent / "state")}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *replay, "--", sys.executable, "-c", AGENT]
    subprocess.run(command, cwd=project, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@click.command(help=__doc__)
@click.option("--runs", default=7)
@click.option("--files", default=20_000)
def main(runs: int, files: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        large, small = make_project(Path(scratch, "a"), files), make_project(Path(scratch, "b"), 0)
        cpu_of_a_replay(small)  # This makes the CA.
        first = cpu_of_a_replay(large)
        pairs = [(cpu_of_a_replay(small), cpu_of_a_replay(large)) for _ in range(runs)]
    without, later = (median(side) for side in zip(*pairs, strict=True))
    click.echo(f"without the files  {without:.2f} s")
    click.echo(f"first run          {first:.2f} s  {first / without:.2f}x")
    click.echo(f"later runs         {later:.2f} s  {later / without:.2f}x")
    sys.exit(later / without > TARGET)


if __name__ == "__main__":
    main()
